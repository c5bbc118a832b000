// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/tone_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/acquisition/tone_kernels.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

namespace {

constexpr std::size_t kExactPhasorRows = 32;  // Bounds the rounding error of the recursion.

/// Calls visit(row, lane, phasors) for the vectors that hold blocks [begin, end). The phasor of
/// block b is exp(2 pi j frequency b) in that range, and zero outside it.
template <class Visit>
HWY_INLINE void for_each_phasor(std::size_t begin, std::size_t end, double frequency,
                                const Visit& visit) {
    const std::size_t first_row = begin / kLanes;
    Sample row_phasor = first_row ? phasor(frequency * static_cast<double>(first_row * kLanes)) : 1;
    const Sample step = phasor(frequency * kLanes);
    ComplexRow lane_phasors;
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
        const V turns = hn::Iota(df, static_cast<float>(lane)) *
                        splat(static_cast<float>(wrap_turns(frequency)));
        store(compute_phasors(turns), lane_phasors, lane);
    }
    for (std::size_t row = first_row; row < count_rows(end); ++row, row_phasor *= step) {
        if (row % kExactPhasorRows == kExactPhasorRows - 1)
            row_phasor = phasor(frequency * static_cast<double>(row * kLanes));
        for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
            const V index = hn::Iota(df, 0.0f) + splat(static_cast<float>(row * kLanes + lane));
            const auto is_inside = hn::And(index >= splat(static_cast<float>(begin)),
                                           index < splat(static_cast<float>(end)));
            const C z = mul(load(lane_phasors, lane), splat(row_phasor));
            visit(row, lane,
                  C{hn::IfThenElseZero(is_inside, z.re), hn::IfThenElseZero(is_inside, z.im)});
        }
    }
}

HWY_INLINE void add_to_row(C value, ComplexRow& sums, std::size_t lane) {
    store(add(load(sums, lane), value), sums, lane);
}

}  // namespace

void run_split_into_tiles(const Sample* x, std::size_t tile_count, BlockTile* tiles) {
    for (std::size_t block = 0; block < tile_count * kLanes; block += kWidth) {
        for (std::size_t t = 0; t < kToneBlockSamples; t += 2) {
            C pair[2];
            gather_pair([&](std::size_t i) { return x + kToneBlockSamples * (block + i) + t; },
                        pair[0], pair[1]);
            for (std::size_t i = 0; i < 2; ++i)
                store(pair[i], tiles[block / kLanes][t + i], block % kLanes);
        }
    }
}

void run_merge_tiles(const BlockTile* tiles, std::size_t tile_count, Sample* x) {
    for (std::size_t block = 0; block < tile_count * kLanes; block += kWidth) {
        const BlockTile& tile = tiles[block / kLanes];
        for (std::size_t t = 0; t < kToneBlockSamples; t += 2) {
            scatter_pair(load(tile[t], block % kLanes), load(tile[t + 1], block % kLanes),
                         [&](std::size_t i) { return x + kToneBlockSamples * (block + i) + t; });
        }
    }
}

float run_downconvert_blocks(const BlockTile* tiles, std::size_t block_count,
                             const ToneBlock& reference, double frequency, ComplexRow* baseband) {
    ComplexRow sums{};
    for (std::size_t block = 0; block < block_count; block += kWidth) {
        C sum = splat(Sample{});
        for (const ComplexRow& row : tiles[block / kLanes])
            sum = add(sum, load(row, block % kLanes));
        const auto is_inside = hn::FirstN(df, std::min(kWidth, block_count - block));
        add_to_row({hn::IfThenElseZero(is_inside, sum.re), hn::IfThenElseZero(is_inside, sum.im)},
                   sums, block % kLanes);
    }
    const C mean = splat(Sample(sum_lanes(sums.re), sum_lanes(sums.im)) /
                         static_cast<float>(block_count * kToneBlockSamples));
    Row energies{};
    for_each_phasor(
        0, block_count, -frequency, [&](std::size_t row, std::size_t lane, C phasors) HWY_ATTR {
            C sum = splat(Sample{});
            V energy = hn::Zero(df);
            for (std::size_t t = 0; t < kToneBlockSamples; ++t) {
                const C z = sub(load(tiles[row][t], lane), mean);
                sum = add(sum, mul_conj(z, splat(reference[t])));
                energy = energy + squared_magnitude(z);
            }
            store(mul(sum, phasors), baseband[row], lane);
            store(load(energies.v + lane) + energy * squared_magnitude(phasors), energies.v + lane);
        });
    return sum_lanes(energies);
}

Sample run_compute_dtft(const ComplexRow* baseband, std::size_t begin, std::size_t end,
                        double frequency) {
    ComplexRow sums{};
    for_each_phasor(begin, end, -frequency,
                    [&](std::size_t row, std::size_t lane, C phasors) HWY_ATTR {
                        add_to_row(mul(load(baseband[row], lane), phasors), sums, lane);
                    });
    return {sum_lanes(sums.re), sum_lanes(sums.im)};
}

void run_subtract_tone(const ToneBlock& first_block, double frequency, std::size_t tile_count,
                       BlockTile* tiles) {
    for_each_phasor(0, tile_count * kLanes, frequency,
                    [&](std::size_t row, std::size_t lane, C phasors) HWY_ATTR {
                        for (std::size_t t = 0; t < kToneBlockSamples; ++t)
                            add_to_row(mul(phasors, splat(-first_block[t])), tiles[row][t], lane);
                    });
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_split_into_tiles);
HWY_EXPORT(run_merge_tiles);
HWY_EXPORT(run_downconvert_blocks);
HWY_EXPORT(run_compute_dtft);
HWY_EXPORT(run_subtract_tone);

namespace wifi {

void split_into_tiles(const Sample* x, std::size_t tile_count, BlockTile* tiles) {
    HWY_DYNAMIC_DISPATCH(run_split_into_tiles)(x, tile_count, tiles);
}

void merge_tiles(const BlockTile* tiles, std::size_t tile_count, Sample* x) {
    HWY_DYNAMIC_DISPATCH(run_merge_tiles)(tiles, tile_count, x);
}

float downconvert_blocks(const BlockTile* tiles, std::size_t block_count,
                         const ToneBlock& reference, double frequency, ComplexRow* baseband) {
    return HWY_DYNAMIC_DISPATCH(run_downconvert_blocks)(tiles, block_count, reference, frequency,
                                                        baseband);
}

Sample compute_dtft(const ComplexRow* baseband, std::size_t begin, std::size_t end,
                    double frequency) {
    return HWY_DYNAMIC_DISPATCH(run_compute_dtft)(baseband, begin, end, frequency);
}

void subtract_tone(const ToneBlock& first_block, double frequency, std::size_t tile_count,
                   BlockTile* tiles) {
    HWY_DYNAMIC_DISPATCH(run_subtract_tone)(first_block, frequency, tile_count, tiles);
}

}  // namespace wifi
}  // namespace agilephy
#endif
