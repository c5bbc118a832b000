// SPDX-License-Identifier: GPL-3.0-or-later
// A scenario's channels as numbers. agilephy.air.virtual_usrp, run as a child process, parses and
// validates the file and draws the fading and the interference, as it does for the link simulator.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "virtual_usrp/history.h"

namespace agilephy::virtual_usrp {

/// The bandwidth of a channel, and the inverse of the spacing of its taps.
constexpr double kChannelBandwidthHz = 20e6;

/// The conditions of one channel from `start_s` to `end_s`, in medium time. Powers are relative to
/// full scale at the nominal gain, in kChannelBandwidthHz.
struct ChannelPeriod {
    double start_s = 0, end_s = kNever;
    double noise_power = 0, interference_power = 0, cfo_hz = 0;
    std::vector<double> tap_amplitudes;   ///< [taps], including the path loss; empty for no path.
    std::vector<double> ray_phases;       ///< [taps][kLanes], in cycles at time 0.
    std::vector<double> ray_dopplers_hz;  ///< [taps][kLanes].
    /// The times after start_s at which the interferer turns on and off, alternately.
    std::vector<double> interference_edges_s;
    double interference_cycle_s = 1;  ///< The edges repeat with this period.

    /// Whether the interferer is on at `time_s`. Lowers `change_s` to its next change.
    bool is_interfered(double time_s, double& change_s) const;
};

class Scenario {
   public:
    /// \param path  A scenario file, or empty for a clean channel at every frequency.
    /// \throws uhd::value_error with the parser's message if the file is invalid.
    explicit Scenario(const std::string& path);

    /// The conditions of the channel nearest to `frequency_hz`, if that frequency is within it.
    const ChannelPeriod& find_period(double frequency_hz, double time_s) const;
    /// The path from a device's transmitter to its own receiver.
    const ChannelPeriod& get_leakage_path() const { return leakage_; }
    std::uint32_t get_checksum() const { return checksum_; }

   private:
    struct Channel {
        double frequency_hz;
        std::vector<ChannelPeriod> periods;
    };
    std::vector<Channel> channels_;
    ChannelPeriod unlisted_, leakage_;
    std::uint32_t checksum_ = 0;
};

}  // namespace agilephy::virtual_usrp
