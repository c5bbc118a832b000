// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/levels.h"

#include <hwy/cache_control.h>

#include "simd/planar.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/acquisition/levels.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

constexpr std::size_t kPrefetchValues = 512;

struct Sums {
    V sum, energy, peak;
    std::size_t invalid_count;
};

/// Copies n values and sums them. With kValidate, invalid values become zero.
template <bool kValidate>
HWY_INLINE Sums copy_and_sum(const float* x, std::size_t n, float* out) {
    const V zero = hn::Zero(df);
    Sums even{zero, zero, zero, 0}, odd = even;
    const auto accumulate = [](V v, float* destination, Sums& sums) HWY_ATTR {
        if constexpr (kValidate) {
            const auto is_valid = hn::Abs(v) < splat(wifi::InputLevels::kMaxMagnitude);
            v = hn::IfThenElseZero(is_valid, v);
            sums.invalid_count += kWidth - hn::CountTrue(df, is_valid);
        }
        store(v, destination);
        sums.sum = sums.sum + v;
        sums.energy = sums.energy + v * v;
        sums.peak = hn::Max(sums.peak, hn::Abs(v));
    };
    std::size_t offset = 0;
    for (; offset + 2 * kWidth <= n; offset += 2 * kWidth) {
        hwy::Prefetch(x + std::min(offset + kPrefetchValues, n - 1));
        accumulate(load(x + offset), out + offset, even);
        accumulate(load(x + offset + kWidth), out + offset + kWidth, odd);
    }
    for (; offset < n; offset += kWidth) {
        float tail[kWidth]{};
        std::copy(x + offset, x + std::min(offset + kWidth, n), tail);
        accumulate(load(tail), out + offset, even);
    }
    return {even.sum + odd.sum, even.energy + odd.energy, hn::Max(even.peak, odd.peak),
            even.invalid_count + odd.invalid_count};
}

void copy_and_measure(const float* x, std::size_t n, float* out, wifi::InputLevels& levels) {
    // Any invalid value makes the energy NaN or huge.
    constexpr float kMaxEnergy =
        wifi::InputLevels::kMaxMagnitude * wifi::InputLevels::kMaxMagnitude / 2;
    Sums totals = copy_and_sum<false>(x, n, out);
    if (!hn::AllTrue(df, totals.energy < splat(kMaxEnergy))) totals = copy_and_sum<true>(x, n, out);
    const auto& [sum, energy, peak, invalid_count] = totals;
    float sums[kWidth];
    store(sum, sums);
    for (std::size_t i = 0; i < kWidth; i += 2)
        levels.sum += std::complex<double>(sums[i], sums[i + 1]);
    levels.energy += hn::GetLane(hn::SumOfLanes(df, energy));
    levels.invalid += invalid_count;

    constexpr float kPeakFraction = wifi::InputLevels::kPeakFraction;
    const float chunk_peak = hn::GetLane(hn::MaxOfLanes(df, peak));
    if (chunk_peak * kPeakFraction > levels.peak) levels.at_peak = 0;
    levels.peak = std::max(levels.peak, chunk_peak);
    if (chunk_peak > levels.peak * kPeakFraction) {
        const std::size_t padded_count = count_rows(n) * kLanes;
        std::fill(out + n, out + padded_count, 0.0f);
        levels.at_peak += count_above(out, padded_count, levels.peak * kPeakFraction);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(copy_and_measure);

void wifi::InputLevels::measure_and_copy(const Sample* x, std::size_t n, Sample* out) {
    samples += n;
    HWY_DYNAMIC_DISPATCH(copy_and_measure)
    (reinterpret_cast<const float*>(x), 2 * n, reinterpret_cast<float*>(out), *this);
}

}  // namespace agilephy
#endif
