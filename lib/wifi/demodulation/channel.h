// SPDX-License-Identifier: GPL-3.0-or-later
// Estimation of the channel gain and the noise power on each carrier.
#pragma once

#include <optional>
#include <vector>

#include "wifi/demodulation/field.h"

namespace agilephy::wifi {

/// Keeps the weights finite when there is no noise.
constexpr float kMaxSnr = 1e6f;
/// Keeps the equalisers' factors finite on a carrier without signal.
constexpr float kMinSinr = 1e-9f;

using agilephy::sum_lanes;
inline Sample sum_lanes(const ComplexRow& row) { return {sum_lanes(row.re), sum_lanes(row.im)}; }

struct ChannelEstimate {
    std::size_t antennas = 0, streams = 0, carriers = 0;
    std::vector<Sample> gain;  ///< [antenna][space-time stream][carrier], tone rotation included.
    std::vector<float> noise;  ///< [antenna][carrier]
    /// The noise power on a carrier without narrowband interference.
    PerAntenna<float> noise_floor{};
    float carrier_snr = 0;       ///< The mean linear SNR of the carriers, summed over the antennas.
    float training_symbols = 0;  ///< The estimate's weight, as a number of known symbols.
    /// The index of a carrier whose interference is strong enough to corrupt the SIGNAL field.
    std::optional<std::size_t> jammed_carrier;
    /// The index of the carrier with the most interference, if that is an outlier above the noise.
    std::optional<std::size_t> noisiest_carrier;

    /// Sets the sizes, and clears the SNR and the interference.
    void reset(std::size_t antenna_count, std::size_t stream_count, std::size_t carrier_count);

    Sample* get_gains(std::size_t antenna, std::size_t stream = 0) {
        return &gain[(antenna * streams + stream) * carriers];
    }
    const Sample* get_gains(std::size_t antenna, std::size_t stream = 0) const {
        return &gain[(antenna * streams + stream) * carriers];
    }
    /// The mean over the carriers of the power that an antenna receives from all streams.
    float compute_signal_power(std::size_t antenna) const;
};

/// The lane of each symbol in the batch that holds the L-LTF and SIGNAL.
enum PreambleLane : std::size_t { kSignalLane, kFirstLtfLane, kSecondLtfLane, kPreambleLaneCount };

/// Estimates the channel from the L-LTF and SIGNAL symbols.
/// \param preamble  [antenna][carrier]
/// \param cfo_turns The carrier frequency offset in turns per sample.
/// \param[out] unsmoothed The least-squares gains, [antenna][carrier].
void estimate_non_ht_channel(const ComplexRow* preamble, std::size_t antennas, double cfo_turns,
                             ChannelEstimate& channel, Sample* unsmoothed);

/// Sums over the symbols of a field, on one carrier. X is the re-encoded point of each stream, and
/// E is the error of its prediction with the current estimate.
struct CarrierStatistics {
    PerAntenna<std::array<Sample, kMaxStreams>> error_correlation;  ///< E conj(X)
    PerAntenna<float> error_energy;                                 ///< |E|^2
    std::array<float, kMaxStreams> tx_energy;                       ///< |X|^2
    Sample tx_correlation;                                          ///< X[1] conj(X[0])
};

/// Updates `channel` from decision-directed statistics and the estimate of the training fields.
void refine_channel(const FieldLayout& layout, const ChannelEstimate& from_training,
                    const CarrierStatistics* statistics, std::size_t symbol_count,
                    ChannelEstimate& channel);

}  // namespace agilephy::wifi
