// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/ppdu/header.h"

#include "wifi/ppdu/carriers.h"
#include "wifi/standard.h"

namespace agilephy::wifi {
namespace {

/// One BCC encoder serves up to 600 Mb/s with the short guard interval.
constexpr std::size_t kMaxDataBitsPerEncoder = 2160;
/// N_SD,short of the 242-tone resource unit: the carriers in one of four symbol segments.
constexpr std::size_t kHeSegmentCarriers = 60;

constexpr std::size_t divide_rounding_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

/// The symbols that hold SERVICE, `octets` and the tail, before any LDPC extra symbol.
std::size_t count_initial_symbols(const PpduHeader& header, std::size_t octets) {
    const std::size_t multiple = header.get_symbol_multiple();
    return multiple * divide_rounding_up(kServiceBits + 8 * octets + header.count_tail_bits(),
                                         multiple * header.n_dbps);
}

std::size_t count_last_coded_bits(const PpduHeader& header, std::size_t padding_factor) {
    if (padding_factor == 4) return header.n_cbps;
    return padding_factor * kHeSegmentCarriers / (header.dcm ? 2 : 1) * header.n_ss *
           header.n_bpscs;
}

/// Sets the codewords and n_sym for payload_bits, adding the extra symbol where it is required.
void select_codewords(PpduHeader& header, std::size_t initial_symbols) {
    header.codewords =
        CodewordLayout::select(header.payload_bits, initial_symbols * header.n_cbps, header.rate);
    header.ldpc_extra_symbol = header.codewords.needs_extra_symbol();
    header.n_sym = initial_symbols + header.ldpc_extra_symbol * header.get_symbol_multiple();
    header.codewords.set_coded_bits(header.n_sym * header.n_cbps);
}

}  // namespace

std::size_t PpduHeader::count_tail_bits() const { return ldpc ? 0 : kTailBits * n_es; }

std::size_t PpduHeader::count_midambles() const {
    // No midamble precedes the last symbol (IEEE 802.11ax-2021, 27.3.12.16).
    return midamble_period && n_sym >= 2 ? (n_sym - 2) / midamble_period : 0;
}

std::size_t PpduHeader::compute_symbol_start_ns(std::size_t symbol) const {
    const std::size_t midambles =
        midamble_period ? std::min(symbol / midamble_period, count_midambles()) : 0;
    const std::size_t sig_b_ns = format == Format::kVht ? 4000 : 0;
    return get_ltf_start_ns() + ((1 + midambles) * n_ltf + n_extension_ltf) * get_ltf_symbol_ns() +
           sig_b_ns + symbol * get_symbol_ns();
}

std::size_t PpduHeader::compute_duration_ns() const { return compute_symbol_start_ns(n_sym); }

bool derive_symbol_sizes(PpduHeader& header) {
    const bool is_ht = header.format == Format::kHt, is_he = header.format == Format::kHe;
    const std::size_t index = is_ht ? header.mcs % 8 : header.mcs;
    if (index >= (is_he && header.ldpc ? 12 : 10)) return false;
    if (header.dcm && (index == 2 || index > 4)) return false;
    const std::size_t n_sd =
        get_carrier_layout(header.format, header.bandwidth_mhz).data_carriers.size();
    header.n_ltf = header.n_sts;
    header.n_bpscs = kModulations[index].n_bpscs;
    header.rate = kModulations[index].rate;
    header.n_cbps = n_sd / (header.dcm ? 2 : 1) * header.n_bpscs * header.n_ss;
    header.n_dbps = count_data_bits(header.n_cbps, header.rate);
    header.n_es = header.format == Format::kVht && !header.ldpc
                      ? divide_rounding_up(header.n_dbps, kMaxDataBitsPerEncoder)
                      : 1;
    // VHT excludes an MCS whose N_DBPS is fractional; HE rounds it down.
    return is_he || header.n_cbps % (get_numerator(header.rate) + 1) == 0;
}

void derive_ht_data_sizes(PpduHeader& header, std::size_t psdu_octets) {
    header.psdu_octets = psdu_octets;
    header.payload_bits = kServiceBits + 8 * psdu_octets;
    header.n_sym = count_initial_symbols(header, psdu_octets);
    header.n_cbps_last = header.n_cbps;
    if (header.ldpc) select_codewords(header, header.n_sym);
}

bool derive_data_sizes(PpduHeader& header, std::size_t n_sym) {
    const std::size_t multiple = header.get_symbol_multiple();
    if (n_sym == 0 || n_sym % multiple) return false;
    // The extra part is a whole symbol in VHT, and a quarter of one in HE.
    std::size_t initial_symbols = n_sym, initial_factor = header.padding_factor;
    if (header.ldpc_extra_symbol) {
        if (header.format == Format::kHe && initial_factor > 1) {
            --initial_factor;
        } else {
            initial_symbols -= multiple;
            initial_factor = 4;
        }
    }
    if (initial_symbols == 0) return false;
    const std::size_t initial_last_bits = count_last_coded_bits(header, initial_factor);
    const std::size_t data_bits = (initial_symbols - multiple) * header.n_dbps +
                                  multiple * count_data_bits(initial_last_bits, header.rate);
    if (data_bits < kServiceBits + 8 + header.count_tail_bits()) return false;
    header.n_sym = n_sym;
    header.n_cbps_last = count_last_coded_bits(header, header.padding_factor);
    header.payload_bits = data_bits - header.count_tail_bits();
    header.psdu_octets = (header.payload_bits - kServiceBits) / 8;
    if (header.ldpc) {
        header.codewords = CodewordLayout::select(
            data_bits, (initial_symbols - multiple) * header.n_cbps + multiple * initial_last_bits,
            header.rate);
        header.codewords.set_coded_bits((n_sym - multiple) * header.n_cbps +
                                        multiple * header.n_cbps_last);
    }
    return true;
}

void truncate_data_field(PpduHeader& header, std::size_t time_ns) {
    const std::size_t multiple = header.get_symbol_multiple();
    std::size_t n_sym = 0;
    // The last symbols, which may have post-FEC padding, are always dropped.
    while (n_sym + multiple < header.n_sym &&
           header.compute_symbol_start_ns(n_sym + multiple) <= time_ns)
        n_sym += multiple;
    header.n_sym = n_sym;
    header.n_cbps_last = header.n_cbps;
    const CodewordLayout& codewords = header.codewords;
    const std::size_t bits =
        header.ldpc
            ? codewords.get_extent(codewords.count_codewords(n_sym * header.n_cbps)).payload_offset
            : n_sym * header.n_dbps;
    const std::size_t overhead_bits = kServiceBits + header.count_tail_bits();
    header.psdu_octets =
        std::min(header.psdu_octets, (std::max(bits, overhead_bits) - overhead_bits) / 8);
    header.payload_bits = header.ldpc ? bits : kServiceBits + 8 * header.psdu_octets;
}

void fit_payload(PpduHeader& header, std::size_t octets) {
    if (header.format == Format::kHt) {
        derive_ht_data_sizes(header, octets);
    } else {
        header.n_sym = count_initial_symbols(header, octets);
        header.payload_bits = header.n_sym * header.n_dbps;
        if (header.ldpc) select_codewords(header, header.n_sym);
        derive_data_sizes(header, header.n_sym);
    }
    header.lsig_length = 3 * divide_rounding_up(header.compute_duration_ns() - 20000, 4000) - 3;
}

}  // namespace agilephy::wifi
