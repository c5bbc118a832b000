// SPDX-License-Identifier: GPL-3.0-or-later
// Per-sample kernels of the channel model. They are stateless and thread-safe.
#pragma once

#include <cstdint>

#include "simd/lanes.h"

namespace agilephy {

constexpr std::size_t kMaxTaps = 64;

/// A tapped delay line. A tap's gain at sample i is its amplitude times the sum, over kLanes rays,
/// of exp(2 pi j (phase + i * doppler)).
struct Taps {
    std::size_t count;        ///< 1 to kMaxTaps, spaced by one sample.
    const float* amplitudes;  ///< [count].
    const float* phases;      ///< [count][kLanes], in cycles.
    const float* dopplers;    ///< [count][kLanes], in cycles per sample.
};

/// Filters in[0..n) with `taps`, shifts it by `cfo` cycles per sample, and writes out[0..n).
/// The tap gains are updated every 64 samples.
void fade(const Sample* in, std::size_t n, const Taps& taps, double cfo, Sample* out);

/// Writes the gain of each tap at sample 0 to gains[0..taps.count).
void compute_tap_gains(const Taps& taps, Sample* gains);

/// Adds complex Gaussian noise of mean `power` to samples[0..n). Equal seeds give equal noise.
void add_noise(Sample* samples, std::size_t n, float power, std::uint64_t seed);

}  // namespace agilephy
