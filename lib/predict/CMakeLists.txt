# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_predict agilephy/predict module.cc)
target_link_libraries(_kernels_predict PRIVATE kernel_settings)
