// SPDX-License-Identifier: GPL-3.0-or-later
// The parameters, sizes and timing of an HT, VHT or HE PPDU (IEEE 802.11-2020, clauses 19 and 21;
// IEEE 802.11ax-2021, clause 27).
#pragma once

#include <algorithm>

#include "wifi/ppdu/codewords.h"
#include "wifi/ppdu/mcs.h"

namespace agilephy::wifi {

constexpr std::size_t kMaxStreams = 2;
constexpr std::size_t kServiceBits = 16;
constexpr std::size_t kMaxHtPsduOctets = 65535;
/// The longest PPDU that L-SIG can describe.
constexpr std::size_t kMaxLsigDurationNs = 5'484'000;
/// aPPDUMaxTime of HT, whose length does not depend on L-SIG.
constexpr std::size_t kMaxHtDurationNs = 10'000'000;

enum class HeaderStatus : std::uint8_t {
    kValid,
    kCrcError,
    kInvalid,         ///< A reserved value, a forbidden combination or an impossible length.
    kMultiUser,       ///< VHT MU, HE MU or HE trigger-based.
    kNoData,          ///< A sounding NDP.
    kTooManyStreams,  ///< More than kMaxStreams space-time streams.
    kTooWide,         ///< VHT over 80 MHz, or HE over 20 MHz.
    kUnsupported,     ///< HT MCS 32, unequal modulation or HE extended range.
};

struct PpduHeader {
    HeaderStatus status = HeaderStatus::kValid;

    // Signalled fields. They are set unless status is kCrcError; for kMultiUser, only the format,
    // lsig_length and VHT's bandwidth, guard interval and group ID are.
    Format format = Format::kHt;
    std::size_t lsig_length = 0;
    std::size_t bandwidth_mhz = 20;
    std::size_t mcs = 0;    ///< As signalled: HT's includes the stream count.
    std::size_t n_ss = 1;   ///< Spatial streams.
    std::size_t n_sts = 1;  ///< Space-time streams: more than n_ss with STBC.
    std::size_t guard_interval_ns = 800;
    bool ldpc = false;
    bool ldpc_extra_symbol = false;
    bool aggregated = true;   ///< The PSDU is an A-MPDU. Only HT can signal false.
    bool beamformed = false;  ///< Do not smooth the channel estimate. HT: smoothing bit is 0.
    std::size_t n_extension_ltf = 0;  ///< HT: HT-ELTFs, which follow the n_ltf data LTFs.
    std::size_t group_id = 63;        ///< VHT.
    std::size_t partial_aid = 0;      ///< VHT.
    std::size_t bss_color = 0;        ///< HE.
    bool dcm = false;                 ///< HE.
    std::size_t ltf_size = 1;         ///< An LTF lasts ltf_size * 3.2 us plus its guard interval.
    std::size_t midamble_period = 0;  ///< HE: 10 or 20 data symbols; 0 without midambles.
    std::size_t padding_factor = 4;   ///< HE: the pre-FEC padding factor a, 1 to 4.

    // Derived sizes. They are set only if status is kValid.
    std::size_t n_ltf = 1;
    std::size_t n_bpscs = 0;
    CodeRate rate = CodeRate::k1_2;
    std::size_t n_cbps = 0;  ///< Coded bits per symbol, over all streams.
    std::size_t n_dbps = 0;
    std::size_t n_es = 1;  ///< BCC encoders. Scrambled bit i belongs to encoder i % n_es.
    std::size_t n_sym = 0;
    /// The coded bits in the last symbol (with STBC, in each of the last two). The remaining bits
    /// of an HE symbol are post-FEC padding.
    std::size_t n_cbps_last = 0;
    std::size_t psdu_octets = 0;
    /// The scrambled bits that the code protects: SERVICE, the PSDU and, but for HT, under eight
    /// pad bits. With BCC, the six tail bits of each encoder follow them.
    std::size_t payload_bits = 0;
    CodewordLayout codewords;  ///< With LDPC.

    /// Whether an HT, VHT or HE SIG field has passed its CRC.
    bool has_ht_header() const {
        return format != Format::kNonHt && status != HeaderStatus::kCrcError;
    }
    /// The number of 20 MHz subchannels that the PPDU occupies, in a stream of `subchannel_count`.
    std::size_t count_subchannels(std::size_t subchannel_count) const {
        return std::min(bandwidth_mhz / 20, subchannel_count);
    }
    bool has_stbc() const { return n_sts > n_ss; }
    std::size_t count_tail_bits() const;
    /// m_STBC: the symbol count is a multiple of it.
    std::size_t get_symbol_multiple() const { return has_stbc() ? 2 : 1; }

    /// Times are from the start of L-STF, include guard intervals and are multiples of 50 ns.
    std::size_t get_symbol_ns() const {
        return (format == Format::kHe ? 12800 : 3200) + guard_interval_ns;
    }
    std::size_t get_ltf_guard_ns() const { return format == Format::kHe ? guard_interval_ns : 800; }
    std::size_t get_ltf_symbol_ns() const { return 3200 * ltf_size + get_ltf_guard_ns(); }
    std::size_t get_ltf_start_ns() const { return format == Format::kHe ? 36000 : 32000; }
    /// Each midamble repeats the n_ltf LTFs, and precedes data symbol (i + 1) * midamble_period.
    std::size_t count_midambles() const;
    std::size_t compute_symbol_start_ns(std::size_t symbol) const;
    /// The end of the last data symbol.
    std::size_t compute_duration_ns() const;
    /// The duration that L-SIG announces, which is known whatever the status.
    std::size_t compute_lsig_duration_ns() const { return 20000 + (lsig_length + 5) / 3 * 4000; }

    double compute_rate_mbps() const { return 1e3 * n_dbps / get_symbol_ns(); }
};

/// Sets n_ltf, n_bpscs, rate, n_cbps, n_dbps and n_es from the signalled fields.
/// \returns false if the standard excludes the combination.
bool derive_symbol_sizes(PpduHeader& header);

/// After derive_symbol_sizes, sets the other sizes of an HT PPDU that carries `psdu_octets` >= 1.
void derive_ht_data_sizes(PpduHeader& header, std::size_t psdu_octets);

/// After derive_symbol_sizes, sets the other sizes of a VHT or HE PPDU from the signalled n_sym,
/// ldpc_extra_symbol and padding_factor. \returns false if these leave no octet for a PSDU.
bool derive_data_sizes(PpduHeader& header, std::size_t n_sym);

/// Shortens a valid HT, VHT or HE PPDU to the data symbols, and the whole LDPC codewords, that end
/// by `time_ns`. Its PSDU can become empty.
void truncate_data_field(PpduHeader& header, std::size_t time_ns);

/// After derive_symbol_sizes, sets all sizes and lsig_length of the shortest HT or VHT PPDU that
/// carries `octets` >= 1. The caller checks the duration against kMaxLsigDurationNs.
void fit_payload(PpduHeader& header, std::size_t octets);

}  // namespace agilephy::wifi
