// SPDX-License-Identifier: GPL-3.0-or-later
// Band-limited interpolation at arbitrary positions, between the sample clocks of two devices.
#pragma once

#include <cstddef>
#include <vector>

#include "simd/lanes.h"

namespace agilephy::virtual_usrp {

/// A polyphase windowed-sinc low-pass filter.
class Resampler {
   public:
    /// \param bandwidth  The two-sided -6 dB bandwidth over the input rate, at most 1. The inner
    ///                   82% of it has an error below -50 dB.
    explicit Resampler(double bandwidth);

    /// The number of input samples that are read on each side of a position.
    std::ptrdiff_t get_margin() const { return tap_count_ / 2 + 1; }

    /// Writes out[i] = in(position + i * step) for i < n. Positions are indices into `in`.
    void resample(const Sample* in, double position, double step, std::size_t n, Sample* out) const;

   private:
    std::size_t tap_count_, phase_count_;
    std::vector<float> taps_;  ///< [phase_count_ + 1][tap_count_][2]: each tap for I and for Q.
};

}  // namespace agilephy::virtual_usrp
