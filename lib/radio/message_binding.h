// SPDX-License-Identifier: GPL-3.0-or-later
// PMT conversions and output ports for the Python blocks. GNU Radio's bindings need one call and
// one wrapper object for each PMT node, and one Python number for each element of a vector.
#pragma once

#include <pybind11/pybind11.h>

namespace agilephy::radio {

void bind_messages(pybind11::module_& module);

}  // namespace agilephy::radio
