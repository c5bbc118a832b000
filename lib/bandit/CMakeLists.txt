# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_bandit agilephy/bandit thompson.cc module.cc)
target_link_libraries(_kernels_bandit PRIVATE kernel_settings)
