// SPDX-License-Identifier: GPL-3.0-or-later
// Detects the L-STF by autocorrelation at a lag of 16 samples. DC and tones also correlate at that
// lag, so they are first projected out of each 16-sample block.
#pragma once

#include <array>
#include <vector>

#include "wifi/antennas.h"
#include "wifi/standard.h"

namespace agilephy::wifi {

/// The number of adjacent block pairs in a window, which spans kWindowPairs + 1 blocks.
constexpr std::size_t kWindowPairs = 8;
constexpr std::size_t kWindowSamples = (kWindowPairs + 1) * kStfPeriod;

/// Orthonormal blocks that span the tones; each is orthogonal to DC.
using ToneBasis = std::vector<std::array<Sample, kStfPeriod>>;

/// \param tones Frequencies in turns per sample.
ToneBasis build_tone_basis(const std::vector<double>& tones);

/// Detection metrics of consecutive windows, at a stride of one block.
struct AutocorrelationScan {
    static constexpr std::size_t kCapacity = 120;

    /// The squared correlation between a window and itself a block later, over its squared energy.
    alignas(64) float periodicity[kCapacity + kLanes];
    /// The same at the L-LTF's lag of 64 samples. It uses only every second sample.
    alignas(64) float ltf_periodicity[kCapacity + kLanes];
    /// Mean power without DC and tones.
    alignas(64) float power[kCapacity + kLanes];

    /// Computes the metrics of n <= kCapacity windows. The first window starts at x. Correlation
    /// and energy are summed over the antennas.
    void compute(const SampleView& x, std::size_t n, const PerAntenna<const ToneBasis*>& bases);
};

}  // namespace agilephy::wifi
