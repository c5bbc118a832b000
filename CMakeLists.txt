# SPDX-License-Identifier: GPL-3.0-or-later
# One build for `pip install` (the library and the command) and `cmake --install` (the blocks too).
cmake_minimum_required(VERSION 3.22)
project(gr-agilephy LANGUAGES C CXX)

option(AGILEPHY_IN_PLACE "Put the compiled modules beside the Python sources" OFF)
option(AGILEPHY_TESTS "Build the sanitizer program that the tests run" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
    set(AGILEPHY_PYTHON_DIR .)
else()
    # GNU Radio names the interpreter that it was built for, and where that looks for packages.
    list(APPEND CMAKE_PREFIX_PATH ${CMAKE_INSTALL_PREFIX})
    find_package(Gnuradio 3.10 REQUIRED)
    # Bindings see each other's classes only if they name their ABI alike, and conda's GNU Radio
    # leaves the compiler out of that name.
    file(STRINGS ${Gnuradio_DIR}/GrPybind.cmake nameless_abi REGEX "PYBIND11_BUILD_ABI=\"\"")
    if(nameless_abi)
        add_compile_definitions(PYBIND11_COMPILER_TYPE="" PYBIND11_BUILD_ABI="")
    endif()
    if(NOT Python_EXECUTABLE)
        set(Python_EXECUTABLE ${PYTHON_EXECUTABLE})
    endif()
    set(AGILEPHY_PYTHON_DIR ${GR_PYTHON_DIR})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# An extension module of the Python package at `package`, a path under python/.
function(agilephy_add_module name package)
    pybind11_add_module(${name} NO_EXTRAS ${ARGN})
    if(AGILEPHY_IN_PLACE)
        set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                 ${PROJECT_SOURCE_DIR}/python/${package})
    endif()
    if(SKBUILD)
        set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
    endif()
    install(TARGETS ${name} LIBRARY DESTINATION ${AGILEPHY_PYTHON_DIR}/${package})
endfunction()

add_subdirectory(lib)
add_subdirectory(fpga)

if(NOT SKBUILD)
    install(
        DIRECTORY python/
        DESTINATION ${AGILEPHY_PYTHON_DIR}
        PATTERN __pycache__ EXCLUDE
        PATTERN *.so EXCLUDE)
    configure_file(apps/agilephy.in agilephy @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/agilephy DESTINATION bin)
    # The programs get the interpreter that the blocks are built for, not the user's python3.
    set(PYTHON_EXECUTABLE ${Python_EXECUTABLE})
    file(GLOB programs apps/*.py)
    gr_python_install(PROGRAMS ${programs} DESTINATION bin)
    install(DIRECTORY grc/ DESTINATION share/gnuradio/grc/blocks)
    install(DIRECTORY examples/ DESTINATION share/gnuradio/examples/agilephy)
endif()
