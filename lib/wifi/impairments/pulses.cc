// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/pulses.h"

#include <numeric>

#include "wifi/standard.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kBlockSamples = 16;  // At 20 MS/s.
// The background of a block is measured on this many blocks, from this distance, on each side.
constexpr std::size_t kBackgroundBlocks = 5, kBackgroundDistance = 4;
// OFDM blocks exceed this multiple of their mean energy with p < 1e-5.
constexpr float kMinPulseRatio = 4;
// A pulse is the interval with the greatest sum of (relative power - this).
constexpr float kMinSampleRatio = 3;

/// The energy of n samples, a multiple of 16.
float compute_energy(const Sample* x, std::size_t n, Sample dc) {
    using Vector = float __attribute__((vector_size(16), aligned(4), may_alias));
    const Vector offsets{dc.real(), dc.imag(), dc.real(), dc.imag()};
    const auto* values = reinterpret_cast<const Vector*>(x);
    Vector sums[2]{};
    for (const Vector* const end = values + n / 2; values != end; values += 8) {
        for (std::size_t i = 0; i < 8; ++i)
            sums[i % 2] += (values[i] - offsets) * (values[i] - offsets);
    }
    const Vector sum = sums[0] + sums[1];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/// Kadane's algorithm. \param background The mean power of a sample, summed over the antennas.
Interval locate_pulse(const SampleView& x, const PerAntenna<Sample>& dc, Interval range,
                      float background) {
    Interval best{range.begin, range.begin};
    float sum = 0, max_sum = 0;
    for (std::ptrdiff_t t = range.begin, begin = t; t < range.end; ++t) {
        float sample_power = 0;
        for (std::size_t a = 0; a < x.antennas; ++a) sample_power += power(x.x[a][t] - dc[a]);
        sum += sample_power - kMinSampleRatio * background;
        if (sum > max_sum) {
            max_sum = sum;
            best = {begin, t + 1};
        } else if (sum <= 0) {
            sum = 0;
            begin = t + 1;
        }
    }
    return best;
}

}  // namespace

SampleView SampleCopy::assign(const SampleView& x, Interval range) {
    origin_ = std::max<std::ptrdiff_t>(-range.begin, 0);
    SampleView view{x.antennas, {}};
    for (std::size_t a = 0; a < x.antennas; ++a) {
        ensure_size(samples_[a], static_cast<std::size_t>(origin_ + range.end));
        std::copy(x.x[a] + range.begin, x.x[a] + range.end, get_samples(a) + range.begin);
        view.x[a] = get_samples(a);
    }
    return view;
}

/// The greater of the median energies before and after a block; infinite if there is neither.
float PulseDetector::estimate_background(std::size_t block) const {
    constexpr std::size_t kReach = kBackgroundDistance + kBackgroundBlocks - 1;
    const auto find_median = [&](std::size_t first) {
        float values[kBackgroundBlocks];
        std::copy_n(&energies_[first], kBackgroundBlocks, values);
        std::sort(values, values + kBackgroundBlocks);
        return values[kBackgroundBlocks / 2];
    };
    const bool has_earlier = block >= kReach, has_later = block + kReach < energies_.size();
    if (!has_earlier && !has_later) return HUGE_VALF;
    return std::max(has_earlier ? find_median(block - kReach) : 0,
                    has_later ? find_median(block + kBackgroundDistance) : 0);
}

const std::vector<Interval>& PulseDetector::find_pulses(const SampleView& x,
                                                        const PerAntenna<Sample>& dc,
                                                        Interval range, std::size_t oversampling) {
    const std::size_t size = kBlockSamples * oversampling,
                      count = static_cast<std::size_t>(range.end - range.begin) / size;
    // The blocks end with the range.
    const auto get_offset = [&](std::size_t block) {
        return range.end - static_cast<std::ptrdiff_t>((count - block) * size);
    };
    energies_.assign(count, 0);
    for (std::size_t a = 0; a < x.antennas; ++a) {
        for (std::size_t b = 0; b < count; ++b)
            energies_[b] += compute_energy(x.x[a] + get_offset(b), size, dc[a]);
    }
    pulses_.clear();
    for (std::size_t b = 0; b < count; ++b) {
        // Two neighbours reject almost all blocks, before any median is computed.
        const float earlier = b >= kBackgroundDistance ? energies_[b - kBackgroundDistance] : 0,
                    later =
                        b + kBackgroundDistance < count ? energies_[b + kBackgroundDistance] : 0;
        if (!(energies_[b] > kMinPulseRatio / 2 * std::max(earlier, later))) continue;
        const float background = estimate_background(b);
        if (!(energies_[b] > kMinPulseRatio * background)) continue;
        const std::size_t end = std::min(b + kBackgroundDistance, count);
        const std::ptrdiff_t begin = std::max(get_offset(b) - static_cast<std::ptrdiff_t>(size),
                                              pulses_.empty() ? range.begin : pulses_.back().end);
        const Interval pulse =
            locate_pulse(x, dc, {begin, get_offset(end)}, background / static_cast<float>(size));
        if (pulse.end > pulse.begin) pulses_.push_back(pulse);
        b = end - 1;
    }
    return pulses_;
}

SampleView PreambleBlanker::blank_pulses(const SampleView& x, Interval range) {
    pulses_ = detector_.find_pulses(x, {}, range, 1);
    if (pulses_.empty()) return x;
    antennas_ = x.antennas;
    const SampleView blanked = copy_.assign(x, range);
    for (std::size_t a = 0; a < x.antennas; ++a) {
        Sample* const samples = copy_.get_samples(a);
        std::ptrdiff_t count = range.end - range.begin;
        for (const auto [begin, end] : pulses_) {
            std::fill(samples + begin, samples + end, Sample{});
            count -= end - begin;
        }
        const Sample mean = std::accumulate(samples + range.begin, samples + range.end, Sample{}) /
                            static_cast<float>(std::max<std::ptrdiff_t>(count, 1));
        for (const auto [begin, end] : pulses_) std::fill(samples + begin, samples + end, mean);
    }
    return blanked;
}

void PreambleBlanker::restore_ltf(Interval periodic, const PerAntenna<Sample>& dc,
                                  double cfo_turns) {
    constexpr std::ptrdiff_t kPeriod = kFftSize;
    for (const auto [begin, end] : pulses_) {
        for (std::ptrdiff_t t = std::max(begin, periodic.begin); t < std::min(end, periodic.end);
             ++t) {
            const std::ptrdiff_t step = t + kPeriod < periodic.end ? kPeriod : -kPeriod;
            const Sample rotation = phasor(-cfo_turns * static_cast<double>(step));
            for (std::size_t a = 0; a < antennas_; ++a) {
                Sample* const samples = copy_.get_samples(a);
                samples[t] = (samples[t + step] - dc[a]) * rotation + dc[a];
            }
        }
    }
}

}  // namespace agilephy::wifi
