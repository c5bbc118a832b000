// SPDX-License-Identifier: GPL-3.0-or-later
// The state of a fading channel at one time, for the frame level.
#pragma once

#include <vector>

#include "air/propagation.h"

namespace agilephy {

/// The delay line of `Taps`, as a function of the time in seconds. It is immutable.
class DelayLine {
   public:
    /// \param amplitudes  [taps], 1 to kMaxTaps.
    /// \param phases      [taps][kLanes], in cycles at time 0.
    /// \param dopplers_hz [taps][kLanes].
    DelayLine(std::vector<float> amplitudes, std::vector<double> phases,
              std::vector<double> dopplers_hz);

    /// The complex gain of each tap at `time_s`.
    std::vector<Sample> compute_taps(double time_s) const;

   private:
    std::vector<float> amplitudes_;
    std::vector<double> phases_, dopplers_hz_;
};

constexpr std::size_t kOccupiedSubcarriers = 52;

/// Writes the gain of `taps` on the subcarriers -26 to 26, without DC, to response[0..52).
void compute_response(const std::vector<Sample>& taps, Sample* response);

/// The power of the intersymbol and intercarrier interference that `taps` cause, relative to the
/// transmitted power, with the best FFT window for a guard interval of `guard_samples`.
float compute_isi_power(const std::vector<Sample>& taps, int guard_samples);

}  // namespace agilephy
