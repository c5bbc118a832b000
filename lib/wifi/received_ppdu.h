// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "wifi/ppdu/ampdu.h"
#include "wifi/ppdu/header.h"
#include "wifi/standard.h"

namespace agilephy::wifi {

/// The receiver's output. agilephy.wifi.Frame has one entry for each MPDU, and documents the
/// measurements.
struct ReceivedPpdu {
    /// If its status is not kValid, the PPDU was not decoded and has no MPDUs. The status also
    /// reflects the receiver's bandwidth and antenna count.
    PpduHeader header;
    /// The stream's end or another preamble has cut it off. Such PPDUs are only counted.
    bool is_truncated = false;
    std::vector<std::uint8_t> octets;  ///< SERVICE and the PSDU.
    std::vector<Subframe> mpdus;       ///< Without aggregation, the whole PSDU.

    double rate_mbps = 0;
    std::size_t bandwidth_mhz = 0;
    std::size_t guard_interval_ns = 0;
    std::int64_t start_sample = 0;
    double offset_hz = 0;
    double duration_us = 0;
    float snr_db = 0;
    double cfo_hz = 0;
    float power_dbfs = 0;
    std::array<Sample, kCarrierCount> csi;
    std::size_t antennas = 0, csi_streams = 0;
    std::vector<Sample> data_csi;  ///< [antennas][csi_streams][carrier], or empty.
    std::vector<Sample> symbols;

    const std::uint8_t* get_psdu() const { return octets.data() + kServiceOctets; }
    std::size_t count_good_mpdus() const {
        return static_cast<std::size_t>(std::count_if(
            mpdus.begin(), mpdus.end(), [](const Subframe& mpdu) { return mpdu.fcs_ok; }));
    }
};

}  // namespace agilephy::wifi
