// SPDX-License-Identifier: GPL-3.0-or-later
// Turns the parameters that a user chooses into the header of an HT or VHT PPDU.
#pragma once

#include <string>
#include <vector>

#include "wifi/ppdu/header.h"

namespace agilephy::wifi {

using MpduList = std::vector<std::string_view>;

/// agilephy.wifi.TxVector describes the fields.
struct TxVector {
    std::string format, coding;
    long mcs, bandwidth_mhz, guard_interval_ns, spatial_streams, group_id = 63;
};

/// Returns a header with the symbol sizes, for fit_payload or fit_mpdus to complete.
/// \throws std::invalid_argument naming the field that is out of range.
PpduHeader make_header(const TxVector& tx_vector);

/// Returns the header of the shortest PPDU that carries `octets` of PSDU.
/// \throws std::invalid_argument if no PPDU does.
PpduHeader fit_octets(PpduHeader header, long octets);

/// Returns the header of the PPDU that carries `mpdus`: as an A-MPDU, unless HT carries just one.
/// \throws std::invalid_argument if an MPDU or the whole is empty or too long.
PpduHeader fit_mpdus(PpduHeader header, const MpduList& mpdus);

/// Writes the PSDU that carries `mpdus`.
/// \param[in]  header The result of fit_mpdus for them.
/// \param[out] psdu   Caller's buffer of header.psdu_octets.
void write_psdu(const PpduHeader& header, const MpduList& mpdus, std::uint8_t* psdu);

/// Returns the largest length such that no PSDU up to it takes more than duration_ns, or 0.
std::size_t compute_max_psdu_octets(const PpduHeader& header, std::size_t duration_ns);

}  // namespace agilephy::wifi
