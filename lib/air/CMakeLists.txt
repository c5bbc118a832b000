# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_air agilephy/air module.cc delay_line.cc propagation.cc)
target_link_libraries(_kernels_air PRIVATE kernel_settings)
