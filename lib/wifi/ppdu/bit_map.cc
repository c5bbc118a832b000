// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/ppdu/bit_map.h"

#include <tuple>

#include "wifi/cache.h"
#include "wifi/ppdu/carriers.h"
#include "wifi/standard.h"

namespace agilephy::wifi {
namespace {

/// IEEE 802.11-2020, Tables 21-17 and 21-19; IEEE 802.11ax-2021, Tables 27-35 and 27-36.
struct InterleaverSize {
    std::size_t n_col, n_rot, d_tm;
};

InterleaverSize get_interleaver_size(std::size_t n_sd) {
    if (n_sd == 52) return {13, 11, 4};
    if (n_sd == 108) return {18, 29, 6};
    return n_sd == 117 ? InterleaverSize{13, 29, 9} : InterleaverSize{26, 58, 9};
}

/// Returns the position of a stream's bit k after the BCC interleaver or the LDPC tone mapper.
std::size_t permute_bit(const PpduHeader& header, std::size_t stream, std::size_t k) {
    const std::size_t n_bpscs = header.n_bpscs, n_cbpss = header.n_cbps / header.n_ss,
                      n_sd = n_cbpss / n_bpscs;
    const auto [n_col, n_rot, d_tm] = get_interleaver_size(n_sd);
    if (header.ldpc) {
        if (header.format == Format::kHt) return k;
        const std::size_t point = k / n_bpscs;
        return (d_tm * (point % (n_sd / d_tm)) + point * d_tm / n_sd) * n_bpscs + k % n_bpscs;
    }
    const std::size_t j = interleave_bit(k, n_cbpss, n_bpscs, n_col);
    return (j + n_cbpss - 2 * stream * n_rot * n_bpscs) % n_cbpss;
}

/// Returns the table entry of bit `index` in the punctured output of a BCC encoder.
std::size_t depuncture_index(const PpduHeader& header, std::size_t encoder, std::size_t index) {
    const std::string_view mask = get_puncturing_mask(header.rate);
    const std::size_t kept_bits = get_numerator(header.rate) + 1,
                      encoder_bits = 2 * header.n_dbps / header.n_es;
    std::size_t position = 0;
    for (std::size_t i = 0; i < index % kept_bits; ++i) position = mask.find('1', position + 1);
    position += index / kept_bits * mask.size();
    return position < encoder_bits ? encoder * encoder_bits + position : kPadBit;
}

/// Appends the upper half of the carriers (IEEE 802.11ax-2021, 27.3.12.9).
void append_dcm_copies(std::size_t n_bpscs, std::size_t n_sd, BitMap& map) {
    for (std::size_t i = 0; i < n_sd * n_bpscs; ++i) {
        // 16-QAM swaps adjacent bits, QPSK conjugates, and BPSK negates every other carrier.
        const std::uint16_t entry =
            map[map.size() - n_sd * n_bpscs - i + (n_bpscs == 4 ? i ^ 1 : i)];
        const bool is_inverted = n_bpscs == 2 ? i % 2 : n_bpscs == 1 && (i + n_sd) % 2;
        map.push_back(is_inverted && entry != kPadBit ? entry | kInvertedBit : entry);
    }
}

BitMap make_bit_map(const PpduHeader& header) {
    const std::size_t n_cbpss = header.n_cbps / header.n_ss,
                      s = std::max<std::size_t>(header.n_bpscs / 2, 1);
    BitMap map;
    for (std::size_t stream = 0; stream < header.n_ss; ++stream) {
        const std::size_t first = map.size();
        map.resize(first + n_cbpss);
        for (std::size_t k = 0; k < n_cbpss; ++k) {
            // The stream parser deals blocks of s bits to the streams, from each encoder in turn.
            const std::size_t block = k / s, encoder = block % header.n_es,
                              index = (block / header.n_es * header.n_ss + stream) * s + k % s;
            map[first + permute_bit(header, stream, k)] = static_cast<std::uint16_t>(
                header.ldpc ? index : depuncture_index(header, encoder, index));
        }
        if (header.dcm) append_dcm_copies(header.n_bpscs, n_cbpss / header.n_bpscs, map);
    }
    return map;
}

}  // namespace

const BitMap& get_bit_map(const PpduHeader& header) {
    const std::tuple key{header.format, header.bandwidth_mhz, header.mcs,
                         header.n_ss,   header.ldpc,          header.dcm};
    return get_cached(key, [&] { return make_bit_map(header); });
}

const BitMap& get_signal_bit_map(std::size_t bandwidth_mhz) {
    PpduHeader header;
    header.format = Format::kVht;
    header.bandwidth_mhz = bandwidth_mhz;
    derive_symbol_sizes(header);
    return get_bit_map(header);
}

}  // namespace agilephy::wifi
