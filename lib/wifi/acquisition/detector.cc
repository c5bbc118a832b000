// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/detector.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/acquisition/detector.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

constexpr std::size_t kBufferBlocks = AutocorrelationScan::kCapacity + kWindowPairs + 2 * kLanes;

constexpr std::size_t kLtfLagBlocks = kFftSize / kStfPeriod;

/// The energy of each block, and its correlation with the next block and with that an L-LTF period
/// later.
struct alignas(64) BlockSums {
    float energy[kBufferBlocks], product_re[kBufferBlocks], product_im[kBufferBlocks];
    float ltf_product_re[kBufferBlocks], ltf_product_im[kBufferBlocks];
};

HWY_INLINE void add_block_sums(const Sample* x, std::size_t block_count, const ToneBasis& basis,
                               BlockSums& sums) {
    // The rounding residual of a removed component is periodic. These fractions of the component's
    // energy stay in the denominator, so that the residual does not trigger a detection.
    constexpr float kDcLeakage = 1e-9f, kToneLeakage = 1e-4f;
    alignas(64) float re[kStfPeriod][kBufferBlocks], im[kStfPeriod][kBufferBlocks];
    auto& [energy, product_re, product_im, ltf_product_re, ltf_product_im] = sums;

    std::size_t end = 0;
    for (; end < block_count; end += kWidth) {
        const Sample* block_starts[kWidth];
        for (std::size_t i = 0; i < kWidth; ++i)
            block_starts[i] = x + kStfPeriod * std::min(end + i, block_count - 1);
        C z[kStfPeriod], mean = splat(Sample{});
        for (std::size_t t = 0; t < kStfPeriod; t += 2) {
            gather_pair([&](std::size_t i) { return block_starts[i] + t; }, z[t], z[t + 1]);
            mean = add(mean, add(z[t], z[t + 1]));
        }
        mean = scale(mean, splat(1.0f / kStfPeriod));
        V sum = squared_magnitude(mean) * splat(kStfPeriod * kDcLeakage);
        for (const auto& tone : basis) {
            C projection = splat(Sample{});
            for (std::size_t t = 0; t < kStfPeriod; ++t) {
                projection = add(projection, mul_conj(sub(z[t], mean), splat(tone[t])));
            }
            for (std::size_t t = 0; t < kStfPeriod; ++t)
                z[t] = sub(z[t], mul(projection, splat(tone[t])));
            sum = sum + squared_magnitude(projection) * splat(kToneLeakage);
        }
        for (std::size_t t = 0; t < kStfPeriod; ++t) {
            const C residual = sub(z[t], mean);
            store(residual, re[t] + end, im[t] + end);
            sum = sum + squared_magnitude(residual);
        }
        store(load(energy + end) + sum, energy + end);
    }
    // The last vector of the next loop reads past the last block.
    for (std::size_t t = 0; t < kStfPeriod; ++t) store(splat(Sample{}), re[t] + end, im[t] + end);

    for (std::size_t b = 0; b < block_count; b += kWidth) {
        C sum = load(product_re + b, product_im + b),
          ltf_sum = load(ltf_product_re + b, ltf_product_im + b);
#pragma GCC unroll 2
        for (std::size_t t = 0; t < kStfPeriod; ++t) {
            const auto load_block = [&](std::size_t lag)
                                        HWY_ATTR { return load(re[t] + b + lag, im[t] + b + lag); };
            const C z = load_block(0);
            sum = add(sum, mul_conj(load_block(1), z));
            if (t % 2) ltf_sum = add(ltf_sum, mul_conj(load_block(kLtfLagBlocks), z));
        }
        store(sum, product_re + b, product_im + b);
        store(ltf_sum, ltf_product_re + b, ltf_product_im + b);
    }
}

/// The periodicity of the windows from w on, without the blocks that a pulse dominates.
HWY_INLINE V compute_masked_periodicity(const BlockSums& sums, std::size_t w) {
    constexpr float kMinPulseRatio = 4;
    const auto load_energy = [&](std::size_t b) HWY_ATTR { return load(sums.energy + w + b); };
    // A pulse covers at most one of these blocks, so their median is the background.
    const V first = load_energy(0), middle = load_energy(kWindowPairs / 2),
            last = load_energy(kWindowPairs),
            limit = hn::Clamp(middle, hn::Min(first, last), hn::Max(first, last)) *
                    splat(kMinPulseRatio);
    const auto mask_energy = [&](V energy)
                                 HWY_ATTR { return hn::IfThenElseZero(energy <= limit, energy); };
    C product = splat(Sample{});
    V energy = hn::Max(mask_energy(first), mask_energy(last));
    for (std::size_t b = 0; b < kWindowPairs; ++b) {
        const auto is_kept = hn::Max(load_energy(b), load_energy(b + 1)) <= limit;
        product = add(product, {hn::IfThenElseZero(is_kept, load(sums.product_re + w + b)),
                                hn::IfThenElseZero(is_kept, load(sums.product_im + w + b))});
        if (b) energy = energy + mask_energy(load_energy(b));
    }
    return squared_magnitude(scale(product, splat(1.0f) / hn::Max(energy, splat(1e-30f))));
}

void scan_windows(const SampleView& x, std::size_t n, const PerAntenna<const ToneBasis*>& bases,
                  AutocorrelationScan& scan) {
    BlockSums sums{};
    for (std::size_t a = 0; a < x.antennas; ++a)
        add_block_sums(x.x[a], n + kWindowPairs, *bases[a], sums);
    const auto& [energy, product_re, product_im, ltf_product_re, ltf_product_im] = sums;
    const V mean_factor = splat(1 / static_cast<float>(kWindowPairs * kStfPeriod * x.antennas));
    for (std::size_t w = 0; w < n; w += kWidth) {
        C product = load(product_re + w, product_im + w);
        V window_energy = hn::Max(load(energy + w), load(energy + w + kWindowPairs));
        V max_energy = window_energy;
        for (std::size_t b = w + 1; b < w + kWindowPairs; ++b) {
            product = add(product, load(product_re + b, product_im + b));
            window_energy = window_energy + load(energy + b);
            max_energy = hn::Max(max_energy, load(energy + b));
        }
        const V inverse = splat(1.0f) / hn::Max(window_energy, splat(1e-30f));
        V periodicity = squared_magnitude(scale(product, inverse));
        const auto may_have_pulse = max_energy * splat(3.0f) > window_energy;
        if (!hn::AllFalse(df, may_have_pulse)) {
            periodicity =
                hn::Max(periodicity,
                        hn::IfThenElseZero(may_have_pulse, compute_masked_periodicity(sums, w)));
        }
        store(periodicity, scan.periodicity + w);
        constexpr std::size_t kLtfPairs = kWindowPairs + 1 - kLtfLagBlocks;
        C ltf_product = splat(Sample{});
        for (std::size_t b = w; b < w + kLtfPairs; ++b)
            ltf_product = add(ltf_product, load(ltf_product_re + b, ltf_product_im + b));
        store(
            squared_magnitude(scale(ltf_product, inverse * splat(2.0f * kWindowPairs / kLtfPairs))),
            scan.ltf_periodicity + w);
        store(window_energy * mean_factor, scan.power + w);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(scan_windows);

namespace wifi {

void AutocorrelationScan::compute(const SampleView& x, std::size_t n,
                                  const PerAntenna<const ToneBasis*>& bases) {
    HWY_DYNAMIC_DISPATCH(scan_windows)(x, n, bases, *this);
}

ToneBasis build_tone_basis(const std::vector<double>& tones) {
    ToneBasis basis(1);
    basis[0].fill(0.25f);  // DC, of unit length.
    for (const double tone : tones) {
        const Sample step = phasor(tone);
        ToneBasis::value_type block{1.0f};
        for (std::size_t t = 1; t < kStfPeriod; ++t) block[t] = block[t - 1] * step;
        for (const auto& basis_vector : basis) {
            Sample projection;
            for (std::size_t t = 0; t < kStfPeriod; ++t)
                projection += block[t] * std::conj(basis_vector[t]);
            for (std::size_t t = 0; t < kStfPeriod; ++t) block[t] -= projection * basis_vector[t];
        }
        float energy = 0;
        for (const Sample z : block) energy += power(z);
        if (energy < 1e-4f) continue;  // Linearly dependent on the basis.
        const float scale = 1 / std::sqrt(energy);
        for (Sample& z : block) z *= scale;
        basis.push_back(block);
    }
    basis.erase(basis.begin());
    return basis;
}

}  // namespace wifi
}  // namespace agilephy
#endif
