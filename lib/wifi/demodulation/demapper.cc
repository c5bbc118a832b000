// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/demapper.h"

#include <cstring>

#include "wifi/ppdu/bit_map.h"
#include "wifi/viterbi.h"
#include "wifi/work_buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/demodulation/demapper.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;
using LlrRow = Demapper::LlrRow;

constexpr hn::Rebind<std::int8_t, Floats> d8;
constexpr hn::RebindToSigned<Floats> d32;

// LLRs are computed in 16 bits, of which three are fractional. Lanes i and 8 + i share a 32-bit
// word, so the rows of demap() hold the lanes in the order 0, 8, 1, 9, ...
constexpr std::size_t kHalfLanes = kLanes / 2;
constexpr float kFixedPointScale = 8;
constexpr hn::CappedTag<float, kHalfLanes> dh;
constexpr hn::Repartition<std::int16_t, decltype(dh)> d16;
constexpr hn::Rebind<std::int8_t, decltype(d16)> d16_bytes;
using HalfFloats = hn::Vec<decltype(dh)>;
using Words = hn::Vec<decltype(d16)>;

/// Rounds and interleaves two vectors whose values fit in 16 bits.
HWY_INLINE Words convert_to_words(HalfFloats even, HalfFloats odd) {
    const hn::RebindToSigned<decltype(dh)> di;
    const auto bias = hn::Set(dh, 12582912.0f);  // 1.5 * 2^23: the sum's low bits are the integer.
    return hn::OddEven(hn::BitCast(d16, hn::ShiftLeft<16>(hn::BitCast(di, odd + bias))),
                       hn::BitCast(d16, even + bias));
}

/// Calls operation(bits_per_axis), where the argument is a std::integral_constant.
template <class Operation>
HWY_INLINE void dispatch_modulation(std::size_t n_bpscs, const Operation& operation) {
    if (n_bpscs <= 2) return operation(std::integral_constant<std::size_t, 1>());
    if (n_bpscs == 4) return operation(std::integral_constant<std::size_t, 2>());
    if (n_bpscs == 6) return operation(std::integral_constant<std::size_t, 3>());
    if (n_bpscs == 8) return operation(std::integral_constant<std::size_t, 4>());
    operation(std::integral_constant<std::size_t, 5>());
}

/// Max-log LLRs of one axis of a carrier. With DCM, they are added to the rows.
/// \param weights, unit  The fixed-point weights of both halves, as floats and as integers.
template <std::size_t kBits, bool kDcm>
HWY_INLINE void compute_axis_llrs(const Row& axis, const HalfFloats (&weights)[2], Words unit,
                                  const std::uint16_t* bit_map, std::size_t lane,
                                  LlrRow* HWY_RESTRICT rows) {
    const auto scale_half = [&](std::size_t half) HWY_ATTR {
        const HalfFloats product = hn::Load(dh, axis.v + half * kHalfLanes + lane) * weights[half];
        return hn::Min(hn::Max(product, hn::Set(dh, -32767.0f)), hn::Set(dh, 32767.0f));
    };
    Words distance = convert_to_words(scale_half(0), scale_half(1));
#pragma GCC unroll 5
    for (std::size_t bit = 0; bit < kBits; ++bit) {
        if (bit)
            distance = hn::ShiftLeftSame(unit, static_cast<int>(kBits - bit)) - hn::Abs(distance);
        Words llr = hn::ShiftRight<3>(hn::SaturatedAdd(distance, hn::Set(d16, 4)));
        std::size_t index = bit_map[bit];
        if constexpr (kDcm) {
            if (index == kPadBit) continue;
            if (index & kInvertedBit) llr = hn::Neg(llr);
            index &= ~std::size_t{kInvertedBit};
            llr = llr + hn::PromoteTo(d16, hn::LoadU(d16_bytes, rows[index].v + 2 * lane));
        }
        hn::StoreU(hn::DemoteTo(d16_bytes, llr), d16_bytes, rows[index].v + 2 * lane);
    }
}

HWY_INLINE HalfFloats load_weights(float weight, std::size_t) { return hn::Set(dh, weight); }
HWY_INLINE HalfFloats load_weights(const Row& row, std::size_t lane) {
    return hn::Load(dh, row.v + lane);
}

template <std::size_t kBits, bool kDcm, class Weight>
HWY_INLINE void compute_llr_rows(const Field& field, const ComplexRow* points,
                                 const Weight* weights, LlrRow* HWY_RESTRICT rows) {
    constexpr float kMaxWeight = 32767 / ((1 << kBits) + 2);  // The constellation fits in 16 bits.
    const std::size_t carriers = field.layout->count_carriers(), n_bpscs = field.mapping.n_bpscs;
    const std::uint16_t* bit_map = field.mapping.bit_map;
    for (std::size_t s = 0; s < field.mapping.n_ss; ++s, points += carriers, weights += carriers) {
        for (const std::size_t c : field.layout->data_carriers) {
            const auto quantize_weights = [&](std::size_t lane) HWY_ATTR {
                return hn::Round(
                    hn::Min(load_weights(weights[c], lane) * hn::Set(dh, kFixedPointScale),
                            hn::Set(dh, kMaxWeight)));
            };
            for (std::size_t lane = 0; lane < kHalfLanes; lane += hn::Lanes(dh)) {
                const HalfFloats weight[]{quantize_weights(lane),
                                          quantize_weights(kHalfLanes + lane)};
                const Words unit = convert_to_words(weight[0], weight[1]);
                compute_axis_llrs<kBits, kDcm>(points[c].re, weight, unit, bit_map, lane, rows);
                if (kBits > 1 || n_bpscs > 1)
                    compute_axis_llrs<kBits, kDcm>(points[c].im, weight, unit, bit_map + kBits,
                                                   lane, rows);
            }
            bit_map += n_bpscs;
        }
    }
}

/// Interleaves four vectors in units of Narrow, and then of Wide, which is twice as large.
template <class Narrow, class Wide, class D>
HWY_INLINE void interleave4(D d, hn::Vec<D> (&v)[4]) {
    const hn::Repartition<Narrow, D> dn;
    const hn::Repartition<Wide, D> dw;
    const auto a = hn::BitCast(dn, v[0]), b = hn::BitCast(dn, v[1]), c = hn::BitCast(dn, v[2]),
               e = hn::BitCast(dn, v[3]);
    const auto ab0 = hn::BitCast(dw, hn::InterleaveLower(dn, a, b)),
               ab1 = hn::BitCast(dw, hn::InterleaveUpper(dn, a, b)),
               ce0 = hn::BitCast(dw, hn::InterleaveLower(dn, c, e)),
               ce1 = hn::BitCast(dw, hn::InterleaveUpper(dn, c, e));
    v[0] = hn::BitCast(d, hn::InterleaveLower(dw, ab0, ce0));
    v[1] = hn::BitCast(d, hn::InterleaveUpper(dw, ab0, ce0));
    v[2] = hn::BitCast(d, hn::InterleaveLower(dw, ab1, ce1));
    v[3] = hn::BitCast(d, hn::InterleaveUpper(dw, ab1, ce1));
}

/// Transposes a tile of 16 x 16 LLRs in each 128-bit block, from read(i) to write(i, vector).
template <class D, class Read, class Write>
HWY_INLINE void transpose_tiles(D d, const Read& read, const Write& write) {
    hn::Vec<D> quads[4][4];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) {
        hn::Vec<D> v[4]{read(4 * i), read(4 * i + 1), read(4 * i + 2), read(4 * i + 3)};
        interleave4<std::int8_t, std::int16_t>(d, v);
#pragma GCC unroll 4
        for (std::size_t k = 0; k < 4; ++k) quads[k][i] = v[k];
    }
#pragma GCC unroll 4
    for (std::size_t k = 0; k < 4; ++k) {
        interleave4<std::int32_t, std::int64_t>(d, quads[k]);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 4; ++i) write(4 * k + i, quads[k][i]);
    }
}

/// Calls transpose(d, first_row) for tiles that cover n_rows. The last may overlap the previous
/// one.
template <class Transpose>
HWY_INLINE void for_each_tile(std::size_t n_rows, const Transpose& transpose) {
    const auto transpose_all = [&](auto d) HWY_ATTR {
        const std::size_t width = hn::Lanes(d);
        for (std::size_t row = 0; row < n_rows; row += width)
            transpose(d, std::min(row, n_rows - width));
    };
    if (n_rows >= hn::Lanes(hn::ScalableTag<std::int8_t>())) {
        transpose_all(hn::ScalableTag<std::int8_t>());
    } else {
        transpose_all(hn::Full128<std::int8_t>());
    }
}

/// Limits the rows of demap(), and transposes them to the first n symbols of n_rows LLRs each.
HWY_INLINE void write_symbols(const LlrRow* HWY_RESTRICT rows, std::size_t n_rows, std::size_t n,
                              std::int8_t* HWY_RESTRICT symbols) {
    for_each_tile(n_rows, [=](auto d, std::size_t first) HWY_ATTR {
        const auto read = [=](std::size_t i) HWY_ATTR {
            return load_blocks(d,
                               [=](std::size_t block) { return rows[first + 16 * block + i].v; });
        };
        transpose_tiles(d, read, [=](std::size_t i, auto v) HWY_ATTR {
            const std::size_t symbol = i / 2 + i % 2 * kHalfLanes;
            if (symbol >= n) return;
            hn::StoreU(hn::Min(hn::Max(v, hn::Set(d, -kMaxLlr)), hn::Set(d, kMaxLlr)), d,
                       symbols + symbol * n_rows + first);
        });
    });
}

/// Transposes n symbols of n_rows LLRs each to rows with the lanes in natural order.
HWY_INLINE void read_symbols(const std::int8_t* HWY_RESTRICT symbols, std::size_t n_rows,
                             std::size_t n, LlrRow* HWY_RESTRICT rows) {
    for_each_tile(n_rows, [=](auto d, std::size_t first) HWY_ATTR {
        const auto read = [=](std::size_t i) HWY_ATTR {
            return hn::LoadU(d, symbols + std::min(i, n - 1) * n_rows + first);
        };
        transpose_tiles(d, read, [=](std::size_t i, auto v) HWY_ATTR {
            store_blocks(v, d, [=](std::size_t block) { return rows[first + 16 * block + i].v; });
        });
    });
}

template <class Weight>
HWY_INLINE void demap_batch(const Field& field, const ComplexRow* points, const Weight* weights,
                            std::size_t n, LlrRow* rows, const LlrBuffers& llrs) {
    const BitMapping& mapping = field.mapping;
    dispatch_modulation(mapping.n_bpscs, [&](auto bits) HWY_ATTR {
        if constexpr (bits <= 2) {
            if (mapping.dcm) return compute_llr_rows<bits, true>(field, points, weights, rows);
        }
        compute_llr_rows<bits, false>(field, points, weights, rows);
    });
    const std::size_t n_rows = mapping.llrs_per_symbol / mapping.n_es;
    for (std::size_t encoder = 0; encoder < mapping.n_es; ++encoder)
        write_symbols(rows + encoder * n_rows, n_rows, n, llrs[encoder]);
}

void run_demap(const Field& field, const ComplexRow* points, const float* weights, std::size_t n,
               LlrRow* rows, const LlrBuffers& llrs) {
    demap_batch(field, points, weights, n, rows, llrs);
}

void run_demap_per_symbol(const Field& field, const ComplexRow* points, const Row* weights,
                          std::size_t n, LlrRow* rows, const LlrBuffers& llrs) {
    demap_batch(field, points, weights, n, rows, llrs);
}

/// Gray mapping (Figure 17-10): a 0 in the first bit negates the level, and a 0 in a later bit
/// selects the outer half.
template <std::size_t kBits>
HWY_INLINE V map_axis(const LlrRow* rows, const std::uint16_t* bit_map, std::size_t lane) {
    V level = splat(1.0f);
#pragma GCC unroll 5
    for (std::size_t i = 1; i <= kBits; ++i) {
        const std::size_t bit = kBits - i, index = bit_map[bit];
        if (kBits == 1 && index == kPadBit) return hn::Zero(df);
        const auto llr = hn::PromoteTo(d32, hn::LoadU(d8, rows[index % kInvertedBit].v + lane));
        level = hn::Xor(level, hn::And(hn::BitCast(df, llr), hn::SignBit(df)));
        if (kBits <= 2 && index & kInvertedBit) level = hn::Neg(level);
        if (bit) level = splat(static_cast<float>(1 << (kBits - bit))) - level;
    }
    return level;
}

void run_remap(const Field& field, const LlrBuffers& llrs, std::size_t n, LlrRow* rows,
               ComplexRow* points) {
    const BitMapping& mapping = field.mapping;
    const std::size_t n_rows = mapping.llrs_per_symbol / mapping.n_es, n_bpscs = mapping.n_bpscs;
    for (std::size_t encoder = 0; encoder < mapping.n_es; ++encoder)
        read_symbols(llrs[encoder], n_rows, n, rows + encoder * n_rows);
    dispatch_modulation(n_bpscs, [&](auto bits) HWY_ATTR {
        const V k_mod = splat(compute_k_mod(n_bpscs));
        const std::uint16_t* bit_map = mapping.bit_map;
        for (std::size_t s = 0; s < mapping.n_ss; ++s) {
            ComplexRow* const out = points + s * field.layout->count_carriers();
            for (const std::size_t c : field.layout->data_carriers) {
                for (std::size_t lane = 0; lane < n; lane += kWidth) {
                    const C z{
                        map_axis<bits>(rows, bit_map, lane),
                        n_bpscs > 1 ? map_axis<bits>(rows, bit_map + bits, lane) : hn::Zero(df)};
                    store(scale(z, k_mod), out[c], lane);
                }
                bit_map += n_bpscs;
            }
        }
    });
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_demap);
HWY_EXPORT(run_demap_per_symbol);
HWY_EXPORT(run_remap);

namespace wifi {

// The rows of punctured bits are never written, and stay erasures.
void Demapper::reset(const Field& field) {
    const std::size_t n_rows = field.mapping.llrs_per_symbol;
    std::memset(ensure_size(rows_, n_rows), 0, n_rows * sizeof(LlrRow));
}

void Demapper::demap(const Field& field, const ComplexRow* points, const float* weights,
                     std::size_t n, const LlrBuffers& llrs) {
    if (field.mapping.dcm) reset(field);
    HWY_DYNAMIC_DISPATCH(run_demap)(field, points, weights, n, rows_.data(), llrs);
}

void Demapper::demap(const Field& field, const ComplexRow* points, const Row* weights,
                     std::size_t n, const LlrBuffers& llrs) {
    if (field.mapping.dcm) reset(field);
    HWY_DYNAMIC_DISPATCH(run_demap_per_symbol)(field, points, weights, n, rows_.data(), llrs);
}

void Demapper::remap(const Field& field, const LlrBuffers& llrs, std::size_t n,
                     ComplexRow* points) {
    HWY_DYNAMIC_DISPATCH(run_remap)(field, llrs, n, rows_.data(), points);
}

}  // namespace wifi
}  // namespace agilephy
#endif
