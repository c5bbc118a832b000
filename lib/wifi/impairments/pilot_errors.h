// SPDX-License-Identifier: GPL-3.0-or-later
// Tests the pilots of a field against the model of a constant channel in stationary noise.
#pragma once

#include "wifi/demodulation/tracker.h"

namespace agilephy::wifi {

struct PilotDiagnosis {
    /// The mean of |gain(symbol + 1) - gain(symbol)|^2 over the noise power. It is 0 unless the
    /// channel varies significantly.
    float fading_rate = 0;
    /// The gain's variance over the field relative to the signal power, on the pilot where it is
    /// least.
    float fading_depth = 0;
    bool has_noise_burst = false;  ///< Some symbols have significantly more noise than the mean.
};

/// \param batches [batch][antenna][carrier]
/// \param tracker After its pass over the pilots.
PilotDiagnosis diagnose_pilots(const Field& field, const ChannelEstimate& channel,
                               const ComplexRow* batches, const PhaseTracker& tracker);

}  // namespace agilephy::wifi
