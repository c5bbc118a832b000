// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/ppdu/signal_fields.h"

#include <algorithm>

namespace agilephy::wifi {
namespace {

struct BitField {
    unsigned offset, width;

    constexpr std::size_t get(std::uint64_t bits) const {
        return static_cast<std::size_t>(bits >> offset & ((1u << width) - 1));
    }
    constexpr std::uint64_t pack(std::uint64_t value) const { return value << offset; }
};

namespace ht {  // Table 19-11.
constexpr BitField kMcs{0, 7}, kBandwidth{7, 1}, kLength{8, 16}, kSmoothing{24, 1},
    kNotSounding{25, 1}, kReserved{26, 1}, kAggregation{27, 1}, kStbc{28, 2}, kLdpc{30, 1},
    kShortGi{31, 1}, kExtensionStreams{32, 2}, kCrc{34, 8};
constexpr std::size_t kMaxEqualModulationMcs = 31, kMaxMcs = 76;
}  // namespace ht

namespace vht {  // Table 21-12.
constexpr BitField kBandwidth{0, 2}, kStbc{3, 1}, kGroupId{4, 6}, kNsts{10, 3}, kPartialAid{13, 9},
    kShortGi{24, 1}, kDisambiguation{25, 1}, kLdpc{26, 1}, kExtraSymbol{27, 1}, kMcs{28, 4},
    kBeamformed{32, 1}, kCrc{34, 8};
/// With TXOP_PS_NOT_ALLOWED, which only an access point may clear.
constexpr std::uint64_t kReservedBits = 1ull << 2 | 1ull << 22 | 1ull << 23 | 1ull << 33;
}  // namespace vht

namespace he {  // Table 27-18.
constexpr BitField kIsSingleUser{0, 1}, kMcs{3, 4}, kDcm{7, 1}, kBssColor{8, 6}, kBandwidth{19, 2},
    kGiAndLtf{21, 2}, kNsts{23, 3}, kDopplerNsts{23, 2}, kMidamblePeriod{25, 1}, kLdpc{33, 1},
    kExtraSegment{34, 1}, kStbc{35, 1}, kBeamformed{36, 1}, kPaddingFactor{37, 2},
    kDisambiguation{39, 1}, kDoppler{41, 1}, kCrc{42, 4};
constexpr std::size_t kGuardIntervalsNs[]{800, 800, 1600, 3200}, kLtfSizes[]{1, 2, 2, 4};
}  // namespace he

/// The CRC field covers all the bits before it.
bool is_crc_valid(std::uint64_t bits, BitField crc) {
    return crc.get(bits) == crc.get(crc.pack(compute_crc8(bits, crc.offset)));
}

std::uint64_t append_crc(std::uint64_t bits, BitField crc) {
    return bits | crc.pack(compute_crc8(bits, crc.offset));
}

HeaderStatus read_ht_sig(std::uint64_t bits, PpduHeader& header) {
    using namespace ht;
    if (!is_crc_valid(bits, kCrc)) return HeaderStatus::kCrcError;
    header.mcs = kMcs.get(bits);
    header.bandwidth_mhz = 20 << kBandwidth.get(bits);
    header.beamformed = !kSmoothing.get(bits);
    header.aggregated = kAggregation.get(bits);
    header.ldpc = kLdpc.get(bits);
    header.guard_interval_ns = kShortGi.get(bits) ? 400 : 800;
    if (header.mcs > kMaxMcs) return HeaderStatus::kInvalid;
    if (header.mcs > kMaxEqualModulationMcs) return HeaderStatus::kUnsupported;
    const std::size_t n_ess = kExtensionStreams.get(bits);
    header.n_ss = header.mcs / 8 + 1;
    header.n_sts = header.n_ss + kStbc.get(bits);
    header.n_extension_ltf = n_ess == 3 ? 4 : n_ess;
    if (header.n_sts > 2 * header.n_ss || header.n_sts + n_ess > 4) return HeaderStatus::kInvalid;
    if (kLength.get(bits) == 0) return HeaderStatus::kNoData;
    if (header.n_sts > kMaxStreams) return HeaderStatus::kTooManyStreams;
    derive_symbol_sizes(header);
    derive_ht_data_sizes(header, kLength.get(bits));
    return header.compute_duration_ns() <= kMaxHtDurationNs ? HeaderStatus::kValid
                                                            : HeaderStatus::kInvalid;
}

/// Sets the sizes of a VHT or HE PPDU, whose symbol count follows from the duration in L-SIG.
/// \param surplus_symbols  1 if the padding up to that duration is as long as a symbol, else 0.
HeaderStatus derive_sizes_from_lsig(PpduHeader& header, std::size_t max_bandwidth_mhz,
                                    std::size_t surplus_symbols) {
    if (header.bandwidth_mhz > max_bandwidth_mhz) return HeaderStatus::kTooWide;
    if (header.n_sts > kMaxStreams) return HeaderStatus::kTooManyStreams;
    if (!derive_symbol_sizes(header)) return HeaderStatus::kInvalid;
    const std::size_t symbol_ns = header.get_symbol_ns(),
                      overhead_ns = header.compute_symbol_start_ns(0) + surplus_symbols * symbol_ns;
    if (header.compute_lsig_duration_ns() < overhead_ns) return HeaderStatus::kInvalid;
    std::size_t data_ns = header.compute_lsig_duration_ns() - overhead_ns;
    if (header.midamble_period && data_ns >= 2 * symbol_ns) {
        const std::size_t midamble_ns = header.n_ltf * header.get_ltf_symbol_ns();
        data_ns -= (data_ns - 2 * symbol_ns) / (header.midamble_period * symbol_ns + midamble_ns) *
                   midamble_ns;
    }
    if (data_ns < symbol_ns) return HeaderStatus::kNoData;
    return derive_data_sizes(header, data_ns / symbol_ns) &&
                   header.compute_duration_ns() <= header.compute_lsig_duration_ns()
               ? HeaderStatus::kValid
               : HeaderStatus::kInvalid;
}

HeaderStatus read_vht_sig_a(std::uint64_t bits, PpduHeader& header) {
    using namespace vht;
    if (!is_crc_valid(bits, kCrc)) return HeaderStatus::kCrcError;
    header.bandwidth_mhz = 20 << kBandwidth.get(bits);
    header.guard_interval_ns = kShortGi.get(bits) ? 400 : 800;
    header.group_id = kGroupId.get(bits);
    if (header.group_id != 0 && header.group_id != 63) return HeaderStatus::kMultiUser;
    header.n_ss = header.n_sts = kNsts.get(bits) + 1;
    header.partial_aid = kPartialAid.get(bits);
    header.ldpc = kLdpc.get(bits);
    header.ldpc_extra_symbol = header.ldpc && kExtraSymbol.get(bits);
    header.mcs = kMcs.get(bits);
    header.beamformed = kBeamformed.get(bits);
    if (kStbc.get(bits)) {
        if (header.n_sts % 2) return HeaderStatus::kInvalid;
        header.n_ss /= 2;
    }
    return derive_sizes_from_lsig(header, 80, kShortGi.get(bits) & kDisambiguation.get(bits));
}

HeaderStatus read_he_sig_a(std::uint64_t bits, PpduHeader& header) {
    using namespace he;
    if (!is_crc_valid(bits, kCrc)) return HeaderStatus::kCrcError;
    if (header.lsig_length % 3 == 0) return HeaderStatus::kInvalid;
    if (header.lsig_length % 3 == 2 || !kIsSingleUser.get(bits)) return HeaderStatus::kMultiUser;
    header.mcs = kMcs.get(bits);
    header.bss_color = kBssColor.get(bits);
    header.bandwidth_mhz = 20 << kBandwidth.get(bits);
    header.guard_interval_ns = kGuardIntervalsNs[kGiAndLtf.get(bits)];
    header.ltf_size = kLtfSizes[kGiAndLtf.get(bits)];
    header.n_ss = header.n_sts = (kDoppler.get(bits) ? kDopplerNsts : kNsts).get(bits) + 1;
    if (kDoppler.get(bits)) header.midamble_period = 10 << kMidamblePeriod.get(bits);
    header.ldpc = kLdpc.get(bits);
    header.ldpc_extra_symbol = header.ldpc && kExtraSegment.get(bits);
    header.beamformed = kBeamformed.get(bits);
    header.padding_factor = (kPaddingFactor.get(bits) + 3) % 4 + 1;
    if (kDcm.get(bits) && kStbc.get(bits)) {
        // Both bits together signal 4x HE-LTF with a 0.8 us guard interval, and neither feature.
        if (header.ltf_size != 4) return HeaderStatus::kInvalid;
        header.guard_interval_ns = 800;
    } else if (kStbc.get(bits)) {
        if (header.n_sts != 2) return HeaderStatus::kInvalid;
        header.n_ss = 1;
    } else {
        header.dcm = kDcm.get(bits);
    }
    return derive_sizes_from_lsig(header, 20, kDisambiguation.get(bits));
}

PpduHeader make_header(Format format, std::size_t lsig_length) {
    PpduHeader header;
    header.format = format;
    header.lsig_length = lsig_length;
    return header;
}

}  // namespace

std::uint8_t compute_crc8(std::uint64_t bits, std::size_t bit_count) {
    unsigned state = 0xff;
    for (std::size_t i = 0; i < bit_count; ++i) {
        state = state >> 1 ^ ((state ^ bits >> i) & 1 ? 0xe0 : 0);  // x^8 + x^2 + x + 1, reflected.
    }
    return static_cast<std::uint8_t>(~state);
}

PpduHeader parse_ht_sig(std::uint64_t bits, std::size_t lsig_length) {
    PpduHeader header = make_header(Format::kHt, lsig_length);
    header.status = read_ht_sig(bits, header);
    return header;
}

std::uint64_t pack_ht_sig(const PpduHeader& header) {
    using namespace ht;
    return append_crc(kMcs.pack(header.mcs) | kBandwidth.pack(header.bandwidth_mhz == 40) |
                          kLength.pack(header.psdu_octets) | kSmoothing.pack(!header.beamformed) |
                          kNotSounding.pack(1) | kReserved.pack(1) |
                          kAggregation.pack(header.aggregated) |
                          kStbc.pack(header.n_sts - header.n_ss) | kLdpc.pack(header.ldpc) |
                          kShortGi.pack(header.guard_interval_ns == 400),
                      kCrc);
}

PpduHeader parse_vht_sig_a(std::uint64_t bits, std::size_t lsig_length) {
    PpduHeader header = make_header(Format::kVht, lsig_length);
    header.status = read_vht_sig_a(bits, header);
    return header;
}

std::uint64_t pack_vht_sig_a(const PpduHeader& header) {
    using namespace vht;
    const bool is_short_gi = header.guard_interval_ns == 400;
    return append_crc(kReservedBits | kBandwidth.pack(header.bandwidth_mhz / 40) |
                          kStbc.pack(header.has_stbc()) | kGroupId.pack(header.group_id) |
                          kNsts.pack(header.n_sts - 1) | kPartialAid.pack(header.partial_aid) |
                          kShortGi.pack(is_short_gi) |
                          kDisambiguation.pack(is_short_gi && header.n_sym % 10 == 9) |
                          kLdpc.pack(header.ldpc) | kExtraSymbol.pack(header.ldpc_extra_symbol) |
                          kMcs.pack(header.mcs) | kBeamformed.pack(header.beamformed),
                      kCrc);
}

PpduHeader parse_he_sig_a(std::uint64_t bits, std::size_t lsig_length, bool is_extended_range) {
    PpduHeader header = make_header(Format::kHe, lsig_length);
    header.status = is_extended_range ? HeaderStatus::kUnsupported : read_he_sig_a(bits, header);
    return header;
}

VhtSigB pack_vht_sig_b(std::size_t ampdu_octets, std::size_t bandwidth_mhz) {
    // Table 21-14: the length in units of four octets, then reserved ones.
    constexpr std::size_t kLengthBits[]{17, 19, 21}, kBitsBeforeTail[]{20, 21, 23};
    const std::size_t index = bandwidth_mhz / 40, bit_count = kBitsBeforeTail[index];
    const auto bits = static_cast<std::uint32_t>((ampdu_octets + 3) / 4) |
                      ((1u << bit_count) - (1u << kLengthBits[index]));
    return {bits, bit_count + 6, compute_crc8(bits, bit_count)};
}

}  // namespace agilephy::wifi
