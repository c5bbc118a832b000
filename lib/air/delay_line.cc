// SPDX-License-Identifier: GPL-3.0-or-later
#include "air/delay_line.h"

#include <array>
#include <limits>
#include <utility>

namespace agilephy {
namespace {

constexpr int kFftSize = 64;

using DftMatrix = std::array<std::array<Sample, kOccupiedSubcarriers>, kMaxTaps>;

DftMatrix make_dft_matrix() {
    constexpr int kHalf = kOccupiedSubcarriers / 2;
    DftMatrix matrix;
    for (std::size_t tap = 0; tap < kMaxTaps; ++tap) {
        for (int i = 0; i < 2 * kHalf; ++i) {
            const int subcarrier = i - kHalf + (i >= kHalf);
            matrix[tap][i] = std::polar(1.0, -kRadiansPerTurn * tap * subcarrier / kFftSize);
        }
    }
    return matrix;
}

}  // namespace

DelayLine::DelayLine(std::vector<float> amplitudes, std::vector<double> phases,
                     std::vector<double> dopplers_hz)
    : amplitudes_(std::move(amplitudes)),
      phases_(std::move(phases)),
      dopplers_hz_(std::move(dopplers_hz)) {}

std::vector<Sample> DelayLine::compute_taps(double time_s) const {
    float phases[kMaxTaps * kLanes];
    for (std::size_t ray = 0; ray < phases_.size(); ++ray) {
        const double phase = phases_[ray] + dopplers_hz_[ray] * time_s;
        phases[ray] = static_cast<float>(phase - std::rint(phase));
    }
    std::vector<Sample> taps(amplitudes_.size());
    compute_tap_gains({taps.size(), amplitudes_.data(), phases, phases}, taps.data());
    return taps;
}

void compute_response(const std::vector<Sample>& taps, Sample* response) {
    static const DftMatrix matrix = make_dft_matrix();
    std::fill_n(response, kOccupiedSubcarriers, Sample{});
    for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        const Sample gain = taps[tap];
        for (std::size_t i = 0; i < kOccupiedSubcarriers; ++i) response[i] += gain * matrix[tap][i];
    }
}

float compute_isi_power(const std::vector<Sample>& taps, int guard_samples) {
    const int tap_count = static_cast<int>(taps.size());
    if (tap_count <= guard_samples + 1) return 0;
    float best = std::numeric_limits<float>::infinity();
    for (int first = 0; first < std::min(tap_count - guard_samples, guard_samples); ++first) {
        float power = 0;
        for (int tap = 0; tap < tap_count; ++tap) {
            const int excess = std::max({first - tap, tap - first - guard_samples, 0});
            const float useful_amplitude = 1 - static_cast<float>(excess) / kFftSize;
            power += std::norm(taps[tap]) * (1 - useful_amplitude * useful_amplitude);
        }
        best = std::min(best, power);
    }
    return best;
}

}  // namespace agilephy
