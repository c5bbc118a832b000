// SPDX-License-Identifier: GPL-3.0-or-later
#include "air/propagation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "air/propagation.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

/// Samples between tap updates: 3.2 us, far below the coherence time at the highest Doppler.
constexpr std::size_t kBlock = 64;
constexpr hn::RebindToUnsigned<Floats> du;
using Words = hn::Vec<decltype(du)>;

HWY_INLINE Sample compute_tap_gain(const Taps& taps, std::size_t tap, float sample_index) {
    Row re, im;
    for (std::size_t ray = 0; ray < kLanes; ray += kWidth) {
        const std::size_t i = tap * kLanes + ray;
        store(
            compute_phasors(load(taps.phases + i) + load(taps.dopplers + i) * splat(sample_index)),
            re.v + ray, im.v + ray);
    }
    return Sample{sum_lanes(re), sum_lanes(im)} * taps.amplitudes[tap];
}

void run_compute_tap_gains(const Taps& taps, Sample* gains) {
    for (std::size_t tap = 0; tap < taps.count; ++tap) gains[tap] = compute_tap_gain(taps, tap, 0);
}

void run_fade(const Sample* in, std::size_t n, const Taps& taps, double cfo, Sample* out) {
    float re[kMaxTaps + kBlock]{}, im[kMaxTaps + kBlock]{};
    Sample gains[kMaxTaps], block[kBlock]{};
    float* const interleaved = reinterpret_cast<float*>(block);
    for (std::size_t start = 0; start < n; start += kBlock) {
        const std::size_t count = std::min(kBlock, n - start);
        std::copy_n(in + start, count, block);
        std::copy_n(re + kBlock, kMaxTaps, re);
        std::copy_n(im + kBlock, kMaxTaps, im);
        for (std::size_t i = 0; i < kBlock; i += kWidth) {
            C z;
            hn::LoadInterleaved2(df, interleaved + 2 * i, z.re, z.im);
            store(z, re + kMaxTaps + i, im + kMaxTaps + i);
        }
        for (std::size_t tap = 0; tap < taps.count; ++tap) {
            gains[tap] = compute_tap_gain(taps, tap, static_cast<float>(start));
        }
        const V cfo_phase = splat(static_cast<float>(wrap_turns(cfo * start)));
        for (std::size_t i = 0; i < kBlock; i += kWidth) {
            C sum = splat(Sample{});
            for (std::size_t tap = 0; tap < taps.count; ++tap) {
                const std::size_t source_index = kMaxTaps + i - tap;
                sum = add(sum, mul(load(re + source_index, im + source_index), splat(gains[tap])));
            }
            const V index = hn::Iota(df, static_cast<float>(i));
            sum = mul(sum, compute_phasors(cfo_phase + index * splat(static_cast<float>(cfo))));
            hn::StoreInterleaved2(sum.re, sum.im, df, interleaved + 2 * i);
        }
        std::copy_n(block, count, out + start);
    }
}

/// The MurmurHash3 finalizer: a bijection in which each input bit affects every output bit.
HWY_INLINE Words hash_words(Words x) {
    x = hn::Xor(x, hn::ShiftRight<16>(x)) * hn::Set(du, 0x85ebca6bu);
    x = hn::Xor(x, hn::ShiftRight<13>(x)) * hn::Set(du, 0xc2b2ae35u);
    return hn::Xor(x, hn::ShiftRight<16>(x));
}

/// Maps random words to floats that are uniform in (0, 1].
HWY_INLINE V to_uniform(Words x) {
    const auto top = hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(x));
    return (hn::ConvertTo(df, top) + splat(1.0f)) * splat(0x1p-24f);
}

void run_add_noise(Sample* samples, std::size_t n, float power, std::uint64_t seed) {
    const Words low = hn::Set(du, static_cast<std::uint32_t>(seed));
    const Words high = hn::Set(du, static_cast<std::uint32_t>(seed >> 32));
    Sample noise[kBlock];
    for (std::size_t start = 0; start < n; start += kBlock) {
        for (std::size_t i = 0; i < kBlock; i += kWidth) {  // The Box-Muller transform.
            const Words first =
                hash_words(hn::Iota(du, static_cast<std::uint32_t>(start + i)) + low);
            const Words second = hash_words(hn::Xor(first, high));
            const V magnitude = hn::Sqrt(hn::Abs(hn::Log(df, to_uniform(second))) * splat(power));
            const C z = scale(compute_phasors(to_uniform(first)), magnitude);
            hn::StoreInterleaved2(z.re, z.im, df, reinterpret_cast<float*>(noise + i));
        }
        const std::size_t count = std::min(kBlock, n - start);
        for (std::size_t i = 0; i < count; ++i) samples[start + i] += noise[i];
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_compute_tap_gains);
HWY_EXPORT(run_fade);
HWY_EXPORT(run_add_noise);

void compute_tap_gains(const Taps& taps, Sample* gains) {
    HWY_DYNAMIC_DISPATCH(run_compute_tap_gains)(taps, gains);
}

void fade(const Sample* in, std::size_t n, const Taps& taps, double cfo, Sample* out) {
    HWY_DYNAMIC_DISPATCH(run_fade)(in, n, taps, cfo, out);
}

void add_noise(Sample* samples, std::size_t n, float power, std::uint64_t seed) {
    HWY_DYNAMIC_DISPATCH(run_add_noise)(samples, n, power, seed);
}

}  // namespace agilephy
#endif
