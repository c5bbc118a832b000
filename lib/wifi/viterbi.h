// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "wifi/bcc_inverter.h"

namespace agilephy::wifi {

/// Largest magnitude of an LLR. Positive favours a 1; zero is an erasure.
constexpr std::int8_t kMaxLlr = 63;

/// Soft decoder of the K = 7 code (IEEE 802.11-2020, 17.3.5.6), from state 0 to state 0.
///
/// If the hard decisions are a codeword, that is the maximum-likelihood result, and the trellis
/// search is skipped. Otherwise each of 16 SIMD lanes searches one overlapping segment.
class ViterbiDecoder {
   public:
    /// Returns the buffer for `llr_count` input LLRs, ordered A0 B0 A1 B1 ..., with zeros for the
    /// punctured bits. It is valid until the next call.
    std::int8_t* reserve_input(std::size_t llr_count);

    /// Decodes n_bits, LSB first, from 2 * (n_bits + 6) LLRs, which include the tail. Overwrites
    /// the later LLRs. The result has zeros up to the next octet, and is valid until the next call.
    const std::uint8_t* decode(std::size_t n_bits, CodeRate rate);

   private:
    void search_trellis(std::size_t step_count, CodeRate rate);

    BccInverter inverter_;
    std::vector<std::int8_t> llrs_;
    std::vector<std::int16_t> metrics_;
    std::vector<std::uint8_t> states_, octets_;
};

}  // namespace agilephy::wifi
