// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/tx_vector.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "wifi/ppdu/ampdu.h"
#include "wifi/standard.h"

namespace agilephy::wifi {
namespace {

void check_field(bool is_valid, const char* requirement, long value) {
    if (!is_valid) throw std::invalid_argument(requirement + (", got " + std::to_string(value)));
}

void check_field(bool is_valid, const char* requirement, const std::string& value) {
    if (!is_valid) throw std::invalid_argument(requirement + (", got '" + value + "'"));
}

constexpr std::size_t get_max_psdu_octets(Format format) {
    return format == Format::kHt ? kMaxHtPsduOctets : 1'048'575;
}

std::size_t compute_duration_ns(PpduHeader header, std::size_t octets) {
    fit_payload(header, octets);
    return header.compute_duration_ns();
}

}  // namespace

PpduHeader make_header(const TxVector& tx_vector) {
    const auto& [format, coding, mcs, bandwidth_mhz, guard_interval_ns, streams, group_id] =
        tx_vector;
    const bool is_ht = format == "ht";
    check_field(is_ht || format == "vht", "format must be 'ht' or 'vht'", format);
    check_field(coding == "bcc" || coding == "ldpc", "coding must be 'bcc' or 'ldpc'", coding);
    check_field(mcs >= 0 && mcs <= (is_ht ? 15 : 9),
                is_ht ? "mcs must be 0 to 15 for HT" : "mcs must be 0 to 9 for VHT", mcs);
    check_field(bandwidth_mhz == 20 || bandwidth_mhz == 40 || (bandwidth_mhz == 80 && !is_ht),
                is_ht ? "bandwidth_mhz must be 20 or 40 for HT"
                      : "bandwidth_mhz must be 20, 40 or 80 for VHT",
                bandwidth_mhz);
    check_field(guard_interval_ns == 800 || guard_interval_ns == 400,
                "guard_interval_ns must be 800 or 400", guard_interval_ns);
    check_field(streams == 1 || streams == 2, "spatial_streams must be 1 or 2", streams);
    check_field(!is_ht || streams == 1 || mcs >= 8,
                "mcs must be 8 to 15 for two HT spatial streams", mcs);
    check_field(group_id == 0 || group_id == 63, "group_id must be 0 or 63", group_id);
    PpduHeader header;
    header.format = is_ht ? Format::kHt : Format::kVht;
    header.ldpc = coding == "ldpc";
    header.mcs = static_cast<std::size_t>(mcs);
    header.bandwidth_mhz = static_cast<std::size_t>(bandwidth_mhz);
    header.guard_interval_ns = static_cast<std::size_t>(guard_interval_ns);
    header.n_ss = header.n_sts = static_cast<std::size_t>(is_ht ? mcs / 8 + 1 : streams);
    header.group_id = static_cast<std::size_t>(group_id);
    check_field(derive_symbol_sizes(header), "mcs must be 0 to 8 for VHT at 20 MHz", mcs);
    return header;
}

PpduHeader fit_octets(PpduHeader header, long octets) {
    if (octets >= 1 && static_cast<std::size_t>(octets) <= get_max_psdu_octets(header.format)) {
        PpduHeader fitted = header;
        fit_payload(fitted, static_cast<std::size_t>(octets));
        if (fitted.compute_duration_ns() <= kMaxLsigDurationNs) return fitted;
    }
    throw std::invalid_argument(
        "at this rate, a PSDU must be 1 to " +
        std::to_string(compute_max_psdu_octets(header, kMaxLsigDurationNs)) +
        " bytes with its A-MPDU delimiters, since a PPDU lasts at most 5484 us" +
        (header.format == Format::kHt ? " and holds at most 65535 bytes" : "") + "; got " +
        std::to_string(octets));
}

PpduHeader fit_mpdus(PpduHeader header, const MpduList& mpdus) {
    if (mpdus.empty()) throw std::invalid_argument("a PPDU needs at least one MPDU, got none");
    header.aggregated = header.format != Format::kHt || mpdus.size() > 1;
    if (!header.aggregated) return fit_octets(header, static_cast<long>(mpdus[0].size()));
    const std::size_t max_octets = get_max_mpdu_octets(header.format);
    for (const auto mpdu : mpdus) {
        if (mpdu.empty() || mpdu.size() > max_octets) {
            throw std::invalid_argument("an MPDU in an A-MPDU must be 1 to " +
                                        std::to_string(max_octets) + " bytes, got " +
                                        std::to_string(mpdu.size()));
        }
    }
    return fit_octets(header, static_cast<long>(count_ampdu_octets(header.format, mpdus)));
}

void write_psdu(const PpduHeader& header, const MpduList& mpdus, std::uint8_t* psdu) {
    if (header.aggregated) return write_ampdu(header.format, mpdus, psdu, header.psdu_octets);
    std::memcpy(psdu, mpdus[0].data(), mpdus[0].size());
}

std::size_t compute_max_psdu_octets(const PpduHeader& header, std::size_t duration_ns) {
    duration_ns = std::min(duration_ns, kMaxLsigDurationNs);
    const std::size_t start_ns = header.compute_symbol_start_ns(0),
                      overhead_bits = kServiceBits + header.count_tail_bits();
    if (duration_ns < start_ns + header.get_symbol_ns()) return 0;
    const auto count_octets = [&](std::size_t n_sym) {
        return std::min((std::max(n_sym * header.n_dbps, overhead_bits) - overhead_bits) / 8,
                        get_max_psdu_octets(header.format));
    };
    const std::size_t n_sym = (duration_ns - start_ns) / header.get_symbol_ns(),
                      limit = count_octets(n_sym);
    if (!header.ldpc) return limit;
    // LDPC may add a symbol. In VHT that depends on the symbol count alone; in HT, on the length.
    std::size_t octets = count_octets(n_sym - 1);
    while (octets < limit && compute_duration_ns(header, octets + 1) <= duration_ns) {
        octets = header.format == Format::kHt ? octets + 1 : limit;
    }
    return octets;
}

}  // namespace agilephy::wifi
