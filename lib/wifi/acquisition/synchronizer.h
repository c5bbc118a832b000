// SPDX-License-Identifier: GPL-3.0-or-later
// Estimates timing, carrier frequency offset and DC offset from an L-STF candidate.
#pragma once

#include "wifi/antennas.h"
#include "wifi/standard.h"

namespace agilephy::wifi {

/// The synchronizer reads this many samples before and after the end of the detector's window.
constexpr std::size_t kLookBackSamples = 224;
constexpr std::size_t kLookAheadSamples = 304;

enum class TrainingField { kShort, kLong };

/// Offsets are relative to the end of the detector's window.
struct SyncResult {
    enum class Outcome {
        kFrame,
        kMirrored,  ///< A preamble with its spectrum inverted: I and Q are swapped.
        kPeriodic,  ///< No preamble, but a persistent periodic signal: possibly a tone.
        kNoPreamble
    };

    Outcome outcome = Outcome::kNoPreamble;
    TrainingField trigger = TrainingField::kShort;
    bool is_endless = false;   ///< With kPeriodic: it is as periodic after the window as in it.
    std::ptrdiff_t start = 0;  ///< The frame's first sample, on its earliest strong path.
    std::size_t backoff = 0;   ///< The FFT window's advance into the guard interval, in samples.
    double cfo_turns = 0;      ///< The carrier frequency offset in turns per sample.
    float gain = 1;            ///< Normalises the samples to about unit power.
    float power = 0;           ///< The mean power of the L-LTF, without DC and before `gain`.
    float ltf_match = 0;       ///< The normalised correlation with the L-LTF on the strongest path.
    std::size_t delay_spread = 0;  ///< From the earliest strong path to the latest, in samples.
    PerAntenna<Sample> dc{};
    PerAntenna<float> noise_power{};  ///< Per sample, before `gain`.

    /// `power` without the noise.
    float compute_signal_power(std::size_t antennas) const {
        float noise_sum = 0;
        for (const float noise : noise_power) noise_sum += noise;
        return power - noise_sum / static_cast<float>(antennas);
    }
    /// The offset of the FFT window of the first L-LTF symbol.
    std::ptrdiff_t get_first_fft_offset() const {
        return start + static_cast<std::ptrdiff_t>(kStfSamples + kLtfGuardSamples - backoff);
    }
};

/// The antennas share their timing and carrier frequency offset.
/// \param trigger With kLong, the L-LTF follows the window, and the L-STF is not used.
SyncResult synchronize(const SampleView& window_end, TrainingField trigger);

/// Estimates the DC offset of a wide stream, from the L-STF that `sync` found in a subchannel.
PerAntenna<Sample> estimate_wide_dc(const SampleView& window_end, std::size_t subchannel_count,
                                    const SyncResult& sync);

/// The mean power without DC of n samples, summed over the antennas. n is a multiple of 16.
float measure_power(const SampleView& x, std::size_t n);

}  // namespace agilephy::wifi
