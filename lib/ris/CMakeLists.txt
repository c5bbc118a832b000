# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_ris agilephy/ris exact_solver.cc module.cc rate_annealer.cc)
target_link_libraries(_kernels_ris PRIVATE kernel_settings)
