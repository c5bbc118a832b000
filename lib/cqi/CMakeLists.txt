# SPDX-License-Identifier: GPL-3.0-or-later
agilephy_add_module(_kernels_cqi agilephy/cqi adaptive_predictor.cc feature_extractor.cc
                    tree_model.cc module.cc)
target_link_libraries(_kernels_cqi PRIVATE kernel_settings)
