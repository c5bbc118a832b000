// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>

#include "simd/lanes.h"

namespace agilephy::wifi {

/// Level statistics of all input samples, inside and outside frames.
struct InputLevels {
    /// Larger values would overflow the receiver's sums, and are treated like NaN.
    static constexpr float kMaxMagnitude = 1e15f;
    /// A value above this fraction of the peak is at the peak, as are both 127 and -128 in 8 bits.
    static constexpr float kPeakFraction = 0.99f;

    std::uint64_t samples = 0;
    std::uint64_t invalid = 0;  ///< I or Q values that were NaN, infinite or too large.
    std::uint64_t at_peak = 0;  ///< I or Q values within 1% of the peak; many indicate clipping.
    float peak = 0;
    double energy = 0;
    std::complex<double> sum;

    /// Measures n samples while copying them, with zero in place of invalid values.
    /// `out` must have a capacity of n + 8 samples.
    void measure_and_copy(const Sample* x, std::size_t n, Sample* out);
};

}  // namespace agilephy::wifi
