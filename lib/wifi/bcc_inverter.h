// SPDX-License-Identifier: GPL-3.0-or-later
// Decodes the convolutional code without a trellis, if the hard decisions contain no error.
#pragma once

#include <vector>

#include "wifi/ppdu/mcs.h"

namespace agilephy::wifi {

/// Output A (0) or B (1) of the encoder, whose seven input bits are the low bits of `bits`, oldest
/// lowest (IEEE 802.11-2020, Figure 17-8).
constexpr unsigned compute_bcc_output(unsigned bits, std::size_t output) {
    return static_cast<unsigned>(__builtin_parity(bits & (output ? 0171 : 0133)));
}

/// Each input bit of the encoder is the XOR of a fixed set of nearby transmitted bits. The inverter
/// applies this feedforward inverse, re-encodes the result, and compares it with the hard
/// decisions.
class BccInverter {
   public:
    /// \param llrs 2 * (n_bits + 6) LLRs, A0 B0 A1 B1 ..., then a readable margin of 128. Positive
    ///             favours a 1. Those of punctured bits are ignored.
    /// \returns null unless the signs are the codeword of n_bits and a tail of zeros. Otherwise
    /// those bits, LSB first, with zeros up to the next octet, valid until the next call.
    const std::uint8_t* invert(const std::int8_t* llrs, std::size_t n_bits, CodeRate rate);

   private:
    std::vector<std::uint64_t> bits_;
};

}  // namespace agilephy::wifi
