// SPDX-License-Identifier: GPL-3.0-or-later
// Decision-directed reconstruction of samples that the ADC clipped.
#pragma once

#include <optional>

#include "wifi/antennas.h"
#include "wifi/fft.h"

namespace agilephy::wifi {

/// Returns the magnitude at which the I and Q values of n samples are clipped, or nullopt.
std::optional<float> detect_clip_level(const SampleView& x, std::size_t n);

/// Transforms n <= 16 symbols like compute_fft, after replacing each clipped value with its
/// prediction. Samples that equal `dc` were blanked, and are replaced too.
/// \param[in,out] batch The predicted carriers, then the result.
void restore_clipped_samples(const FftPlan& plan, const Sample* const* symbols, std::size_t n,
                             float clip_level, Sample dc, const Sample* window, ComplexRow* batch);

}  // namespace agilephy::wifi
