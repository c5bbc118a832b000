// SPDX-License-Identifier: GPL-3.0-or-later
// How a DATA field is divided into LDPC codewords (IEEE 802.11-2020, 19.3.11.7.5).
#pragma once

#include "wifi/ppdu/mcs.h"

namespace agilephy::wifi {

/// One codeword as transmitted: payload bits, parity bits, then a cyclic repetition of both.
struct CodewordExtent {
    std::size_t payload_offset;  ///< In the scrambled payload, which starts with SERVICE.
    std::size_t coded_offset;    ///< In the coded bits of the DATA field.
    std::size_t payload_bits;    ///< The other information bits are shortened: known zeros.
    std::size_t parity_bits;     ///< The other parity bits are punctured.
    std::size_t repeated_bits;

    std::size_t count_coded_bits() const { return payload_bits + parity_bits + repeated_bits; }
};

struct CodewordLayout {
    CodeRate rate = CodeRate::k1_2;
    std::size_t n_codewords = 0;     ///< N_CW.
    std::size_t codeword_bits = 0;   ///< L_LDPC: 648, 1296 or 1944.
    std::size_t payload_bits = 0;    ///< N_pld.
    std::size_t shortened_bits = 0;  ///< N_shrt, over all codewords.
    std::size_t punctured_bits = 0;  ///< N_punc, likewise.
    std::size_t repeated_bits = 0;   ///< N_rep, likewise.

    /// Selects the codewords for N_pld = payload_bits >= 1 and N_avbits = coded_bits (Table 19-16).
    static CodewordLayout select(std::size_t payload_bits, std::size_t coded_bits, CodeRate rate);

    /// Whether so much is punctured that the PPDU needs an extra symbol or symbol segment.
    bool needs_extra_symbol() const;
    /// Recomputes puncturing and repetition for a larger N_avbits, keeping the codewords.
    void set_coded_bits(std::size_t coded_bits);

    CodewordExtent get_extent(std::size_t index) const;
    /// The number of whole codewords in the first `coded_bits` of the field.
    std::size_t count_codewords(std::size_t coded_bits) const;
};

}  // namespace agilephy::wifi
