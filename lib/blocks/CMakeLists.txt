# SPDX-License-Identifier: GPL-3.0-or-later
if(NOT SKBUILD)
    agilephy_add_module(_blocks gnuradio/agilephy module.cc receiver.cc transmitter.cc)
    target_link_libraries(_blocks PRIVATE kernels gnuradio::gnuradio-runtime)
endif()
