// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/ml_detector.h"

#include <limits>

#include "wifi/demodulation/equalizer.h"
#include "wifi/viterbi.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/demodulation/ml_detector.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

constexpr std::size_t kMaxLevels = 32;  // On one axis of 1024-QAM.

/// The squared distance from `index` to the nearest integer from 0 to `max_index`.
HWY_INLINE V compute_slicer_error(V index, V max_index) {
    const V error = index - hn::Round(hn::Min(hn::Max(index, hn::Zero(df)), max_index));
    return error * error;
}

/// Writes the LLRs of one Gray-coded axis from the minimum metrics of `window` levels, which start
/// at `first_index`. A bit that is the same on all these levels saturates.
HWY_INLINE void write_axis_llrs(const V* metrics, V first_index, std::size_t window,
                                std::size_t bit_count, std::size_t lane, Row* llrs) {
    const hn::RebindToSigned<Floats> di;
    const V infinite = splat(std::numeric_limits<float>::max()), limit = splat(float{kMaxLlr});
    const auto first = hn::ConvertTo(di, first_index);
    for (std::size_t bit = 0; bit < bit_count; ++bit) {
        // Adding `run` to the index moves its Gray-coded bit to the value 2 * run.
        const int run = 1 << (bit_count - 1 - bit);
        V zero_minimum = infinite, one_minimum = infinite;
        auto index = first + hn::Set(di, run);
        for (std::size_t i = 0; i < window; ++i, index = index + hn::Set(di, 1)) {
            const auto is_one = hn::RebindMask(df, hn::TestBit(index, hn::Set(di, 2 * run)));
            zero_minimum = hn::Min(zero_minimum, hn::IfThenElse(is_one, infinite, metrics[i]));
            one_minimum = hn::Min(one_minimum, hn::IfThenElse(is_one, metrics[i], infinite));
        }
        const V llr = zero_minimum - one_minimum;
        const V clamped = hn::Min(hn::Max(llr, hn::Neg(limit)), limit);
        store(hn::Round(hn::IfThenZeroElse(hn::IsNaN(llr), clamped)), llrs[bit].v + lane);
    }
}

/// Enumerates the points of one stream, and slices the other stream for each of them.
void detect_stream(const MlDetector::StreamModel& model, const ComplexRow* matched,
                   std::size_t axis_bits, std::size_t n, Row* llrs) {
    const std::size_t window = model.window;
    const auto max_level = static_cast<float>((1 << axis_bits) - 1);
    const V max_index = splat(max_level), slicer_weight = splat(4 * model.other_energy);
    const float curvature = model.energy - model.other_energy * power(model.leakage);
    // The level with index i is 2 * i - max_level.
    const auto find_first_index = [&](V gradient) HWY_ATTR {
        const float max_first = max_level + 1 - static_cast<float>(window);
        const V first = gradient * splat(0.25f / curvature) + splat(max_first / 2);
        return hn::Round(
            hn::Min(hn::IfThenElseZero(first > hn::Zero(df), first), splat(max_first)));
    };
    for (std::size_t lane = 0; lane < n; lane += kWidth) {
        const C other = load(matched[model.other_row], lane);
        const C gradient = sub(scale(load(matched[model.row], lane), splat(2 * model.energy)),
                               mul_conj(other, splat(2 * model.other_energy * model.leakage)));
        const C other_index = scale(add(other, {max_index, max_index}), splat(0.5f));
        const C first{find_first_index(gradient.re), find_first_index(gradient.im)};
        V re_minima[kMaxLevels], im_minima[kMaxLevels], im_metrics[kMaxLevels];
        C im_leakages[kMaxLevels];
        V level = first.im + first.im - max_index;
        for (std::size_t q = 0; q < window; ++q, level = level + splat(2.0f)) {
            im_minima[q] = splat(std::numeric_limits<float>::max());
            im_metrics[q] = (splat(curvature) * level - gradient.im) * level;
            im_leakages[q] = scale(splat(model.leakage * Sample(0, 0.5f)), level);
        }
        level = first.re + first.re - max_index;
        for (std::size_t i = 0; i < window; ++i, level = level + splat(2.0f)) {
            const V re_metric = (splat(curvature) * level - gradient.re) * level;
            const C partial_index = sub(other_index, scale(splat(model.leakage * 0.5f), level));
            V minimum = splat(std::numeric_limits<float>::max());
            for (std::size_t q = 0; q < window; ++q) {
                const C index = sub(partial_index, im_leakages[q]);
                const V error = compute_slicer_error(index.re, max_index) +
                                compute_slicer_error(index.im, max_index);
                const V metric = re_metric + im_metrics[q] + error * slicer_weight;
                minimum = hn::Min(minimum, metric);
                im_minima[q] = hn::Min(im_minima[q], metric);
            }
            re_minima[i] = minimum;
        }
        write_axis_llrs(re_minima, first.re, window, axis_bits, lane, llrs);
        write_axis_llrs(im_minima, first.im, window, axis_bits, lane, llrs + axis_bits);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(detect_stream);

namespace wifi {
namespace {

constexpr std::size_t kMaxBitsPerPoint = 10;
// MMSE detection is reliable if the LLR at one unit from a decision boundary exceeds this, in nats.
constexpr float kReliableLlr = 8;
// ML detection has little gain if MMSE detection keeps this fraction of a stream's SNR.
constexpr float kOrthogonalSinrRatio = 0.8f;
// Points whose zero-forcing metric exceeds this many nats are not searched.
constexpr float kMaxSearchedMetric = 7;

/// \param unit_llr The zero-forcing LLR at one unit from a decision boundary, in nats.
std::size_t select_window(float unit_llr, std::size_t level_count) {
    std::size_t window = 2;
    while (window < level_count &&
           !(unit_llr * static_cast<float>(window * window) > 4 * kMaxSearchedMetric))
        ++window;
    return window;
}

}  // namespace

void MlDetector::set_channel(const Field& field, const ChannelEstimate& channel,
                             const std::vector<float>& mmse_sinr, float llr_per_sinr) {
    const std::size_t n = channel.carriers, n_bpscs = field.mapping.n_bpscs;
    const auto& data_carriers = field.layout->data_carriers;
    const float k_mod = compute_k_mod(n_bpscs);
    antennas_ = channel.antennas;
    models_.clear();
    factors_.assign(channel.gain.size(), {});
    matched_.resize(kMaxStreams * n);
    for (std::size_t i = 0; i < data_carriers.size(); ++i) {
        const std::size_t c = data_carriers[i];
        float snr[kMaxStreams]{kMinSinr, kMinSinr};
        Sample cross;
        for (std::size_t a = 0; a < antennas_; ++a) {
            const float inverse_noise = 1 / channel.noise[a * n + c];
            for (std::size_t s = 0; s < kMaxStreams; ++s)
                snr[s] += power(channel.get_gains(a, s)[c]) * inverse_noise;
            cross +=
                channel.get_gains(a, 0)[c] * std::conj(channel.get_gains(a, 1)[c]) * inverse_noise;
        }
        for (std::size_t s = 0; s < kMaxStreams; ++s, cross = std::conj(cross)) {
            for (std::size_t a = 0; a < antennas_; ++a) {
                factors_[(s * antennas_ + a) * n + c] = std::conj(channel.get_gains(a, s)[c]) /
                                                        (channel.noise[a * n + c] * snr[s] * k_mod);
            }
            const float sinr = mmse_sinr[s * n + c];
            if (4 * k_mod * k_mod * sinr > kReliableLlr || sinr > kOrthogonalSinrRatio * snr[s])
                continue;
            models_.push_back(
                {s * n + c, (1 - s) * n + c, (s * data_carriers.size() + i) * n_bpscs,
                 snr[s] * llr_per_sinr / 4, snr[1 - s] * llr_per_sinr / 4, cross / snr[1 - s],
                 select_window(4 * k_mod * k_mod * (snr[s] - power(cross) / snr[1 - s]),
                               std::size_t{1} << n_bpscs / 2)});
        }
    }
}

double MlDetector::compute_symbol_cost() const {
    constexpr double kModelCost = 25, kPointCost = 0.9;
    double cost = 0;
    for (const StreamModel& model : models_)
        cost += kModelCost + kPointCost * static_cast<double>(model.window * model.window);
    return cost;
}

void MlDetector::refine_llrs(const Field& field, const ComplexRow* y, std::size_t n,
                             const PhaseRotation& rotation, const LlrBuffers& llrs) {
    const BitMapping& mapping = field.mapping;
    const std::size_t carriers = field.layout->count_carriers(),
                      llrs_per_encoder = mapping.llrs_per_symbol / mapping.n_es;
    for (std::size_t s = 0; s < kMaxStreams; ++s) {
        combine_inputs(field.layout->fft, y, &factors_[s * antennas_ * carriers], antennas_, n,
                       rotation, &matched_[s * carriers]);
    }
    for (const StreamModel& model : models_) {
        Row rows[kMaxBitsPerPoint];
        HWY_DYNAMIC_DISPATCH(detect_stream)(model, matched_.data(), mapping.n_bpscs / 2, n, rows);
        for (std::size_t bit = 0; bit < mapping.n_bpscs; ++bit) {
            const std::size_t index = mapping.bit_map[model.first_bit + bit];
            std::int8_t* const out = llrs[index / llrs_per_encoder] + index % llrs_per_encoder;
            for (std::size_t lane = 0; lane < n; ++lane)
                out[lane * llrs_per_encoder] = static_cast<std::int8_t>(rows[bit][lane]);
        }
    }
}

}  // namespace wifi
}  // namespace agilephy
#endif
