// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>

namespace agilephy::wifi {

/// agilephy.wifi.Receiver documents the options.
struct ReceiveOptions {
    double bandwidth_mhz = 20;  ///< Also the sample rate.
    bool keep_bad_fcs = false;
    bool keep_symbols = false;
    bool keep_undecoded = false;
    std::size_t antennas = 1;
    bool smooth_csi = true;
    bool real_time = true;  ///< See WorkBudget.

    /// The number of 20 MHz subchannels in the stream, or 1 for a narrower channel.
    std::size_t count_subchannels() const {
        return bandwidth_mhz > 20 ? static_cast<std::size_t>(bandwidth_mhz) / 20 : 1;
    }
};

}  // namespace agilephy::wifi
