// SPDX-License-Identifier: GPL-3.0-or-later
// The per-sample loops of the tone canceller. They work on blocks of eight samples, with one block
// in each lane. Frequencies are in turns per block.
#pragma once

#include <array>
#include <vector>

#include "simd/lanes.h"

namespace agilephy::wifi {

constexpr std::size_t kToneBlockSamples = 8;
using ToneBlock = std::array<Sample, kToneBlockSamples>;

/// Sixteen consecutive blocks. Row t holds sample t of each.
using BlockTile = std::array<ComplexRow, kToneBlockSamples>;

/// Transposes tile_count * 128 samples to tiles, and back.
void split_into_tiles(const Sample* x, std::size_t tile_count, BlockTile* tiles);
void merge_tiles(const BlockTile* tiles, std::size_t tile_count, Sample* x);

/// Removes the mean, correlates each block with `reference`, and shifts the result down by
/// `frequency`.
/// \param[out] baseband One value for each block, then zeros up to the end of the row.
/// \returns the energy of the blocks without their mean.
float downconvert_blocks(const BlockTile* tiles, std::size_t block_count,
                         const ToneBlock& reference, double frequency, ComplexRow* baseband);

/// The sum of baseband[b] exp(-2 pi j frequency b) over begin <= b < end.
Sample compute_dtft(const ComplexRow* baseband, std::size_t begin, std::size_t end,
                    double frequency);

/// Subtracts first_block exp(2 pi j frequency b) from each block b.
void subtract_tone(const ToneBlock& first_block, double frequency, std::size_t tile_count,
                   BlockTile* tiles);

}  // namespace agilephy::wifi
