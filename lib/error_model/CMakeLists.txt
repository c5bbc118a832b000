# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_error_model agilephy/wifi module.cc)
target_link_libraries(_kernels_error_model PRIVATE kernel_settings)
