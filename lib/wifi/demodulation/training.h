// SPDX-License-Identifier: GPL-3.0-or-later
// Channel estimation from the HT-LTF, VHT-LTF and HE-LTF.
#pragma once

#include "wifi/impairments/iq_imbalance.h"

namespace agilephy::wifi {

/// The most space-time streams whose training can be separated.
constexpr std::size_t kMaxTrainedStreams = 4;

/// The number of LTF symbols that train n_sts <= kMaxTrainedStreams streams.
constexpr std::size_t count_training_symbols(std::size_t n_sts) { return n_sts == 3 ? 4 : n_sts; }

/// Returns the transform of an LTF symbol in a stream of `stream_mhz` MS/s. The result is cached.
const FftPlan& get_training_fft_plan(const PpduHeader& header, std::size_t stream_mhz);

/// Estimates the gains on all carriers of the DATA field. Their phase refers to the first LTF.
/// \param ltfs          [antenna][carrier of get_training_fft_plan], one LTF symbol per lane.
/// \param symbol_turns  The phase that the carrier frequency offset adds per LTF symbol.
/// \param noise         The noise power of each antenna on a carrier of the DATA field.
/// \param images        If not null, the transmit images, which are removed from the gains.
void estimate_trained_channel(const PpduHeader& header, const ComplexRow* ltfs,
                              std::size_t antennas, double symbol_turns,
                              const PerAntenna<float>& noise, const TransmitImages* images,
                              ChannelEstimate& channel);

/// The carriers on which the LTF, or the L-LTF of a non-HT PPDU, separates the streams.
struct TrainingTones {
    const GainSmoother& smoother;
    const std::vector<Sample>& mirror;  ///< See ImbalanceEstimator::start().
};
TrainingTones get_training_tones(const PpduHeader& header);

/// Writes the least-squares gains of one stream on those tones, without tone rotation.
/// \param ltfs One antenna's carriers, with the LTF symbols from `first_lane` on.
void measure_tone_gains(const PpduHeader& header, const ComplexRow* ltfs, std::size_t first_lane,
                        double symbol_turns, std::size_t stream, Sample* gains);

}  // namespace agilephy::wifi
