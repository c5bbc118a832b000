// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <vector>

namespace agilephy::wifi {

/// Grows a reused buffer to at least n elements, and returns its data. It never shrinks.
template <class T>
T* ensure_size(std::vector<T>& buffer, std::size_t n) {
    if (buffer.size() < n) buffer.resize(n);
    return buffer.data();
}

}  // namespace agilephy::wifi
