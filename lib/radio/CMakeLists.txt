# SPDX-License-Identifier: GPL-3.0-or-later
# These modules depend on the ABI of GNU Radio or UHD, so they are built only from source.
if(SKBUILD)
    return()
endif()
add_library(sample_stream STATIC sample_stream.cc)
target_include_directories(sample_stream PUBLIC ..)
target_compile_options(sample_stream PUBLIC -Wall -Wextra)

agilephy_add_module(_runtime gnuradio/agilephy message_binding.cc runtime_module.cc sample_ports.cc)
target_link_libraries(_runtime PRIVATE sample_stream gnuradio::gnuradio-runtime)

find_package(UHD 4.3 QUIET)
if(UHD_FOUND)
    agilephy_add_module(_usrp agilephy/radio usrp_module.cc usrp_stream.cc)
    target_include_directories(_usrp SYSTEM PRIVATE ${UHD_INCLUDE_DIRS})
    target_link_libraries(_usrp PRIVATE sample_stream ${UHD_LIBRARIES})
endif()
