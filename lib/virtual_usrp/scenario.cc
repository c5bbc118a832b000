// SPDX-License-Identifier: GPL-3.0-or-later
#include "virtual_usrp/scenario.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <string_view>

#include <uhd/exception.hpp>

#include "air/propagation.h"

namespace agilephy::virtual_usrp {
namespace {

constexpr std::string_view kMagic = "agilephy-channels-1\n";
/// 35 dB below an 802.11 frame: FRAME_POWER and UNITY_GAIN_SNR_DB of the Python packages.
constexpr double kDefaultNoisePower = 52.0 / (64 * 64) * 3.1623e-4;
constexpr double kLeakageGain = 0.316;  // -10 dB. Assumed.

/// Returns the standard output of the resolver.
std::string run_resolver(const std::string& path) {
    int descriptors[2];
    if (pipe2(descriptors, O_CLOEXEC)) throw uhd::os_error(std::strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, descriptors[1], STDOUT_FILENO);
    // -P keeps the working directory out of the module search path.
    const char* const arguments[]{AGILEPHY_PYTHON, "-P",   "-m", "agilephy.air.virtual_usrp",
                                  path.c_str(),    nullptr};
    pid_t process_id;
    const int error = posix_spawn(&process_id, arguments[0], &actions, nullptr,
                                  const_cast<char* const*>(arguments), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(descriptors[1]);
    std::string output;
    char buffer[1 << 14];
    while (const ssize_t count = read(descriptors[0], buffer, sizeof buffer)) {
        if (count > 0) output.append(buffer, count);
        if (count < 0 && errno != EINTR) break;
    }
    close(descriptors[0]);
    if (error) {
        throw uhd::os_error(std::string("cannot run " AGILEPHY_PYTHON " to read the scenario: ") +
                            std::strerror(error));
    }
    while (waitpid(process_id, nullptr, 0) < 0 && errno == EINTR) continue;
    return output;
}

/// Reads the float64 values of encode_scenario().
class ValueReader {
   public:
    explicit ValueReader(std::string_view bytes) : bytes_(bytes) {}

    double read_number() { return read_values(1)[0]; }
    std::vector<double> read_array() { return read_values(read_number()); }

   private:
    std::vector<double> read_values(std::size_t count) {
        if (count > bytes_.size() / sizeof(double)) {
            throw uhd::runtime_error("the output of agilephy.air.virtual_usrp is truncated");
        }
        std::vector<double> values(count);
        bytes_.remove_prefix(
            bytes_.copy(reinterpret_cast<char*>(values.data()), count * sizeof(double)));
        return values;
    }

    std::string_view bytes_;
};

ChannelPeriod read_period(ValueReader& reader) {
    ChannelPeriod period;
    for (double* field :
         {&period.start_s, &period.end_s, &period.noise_power, &period.interference_power,
          &period.cfo_hz, &period.interference_cycle_s}) {
        *field = reader.read_number();
    }
    for (auto* field : {&period.tap_amplitudes, &period.ray_phases, &period.ray_dopplers_hz,
                        &period.interference_edges_s}) {
        *field = reader.read_array();
    }
    const std::size_t tap_count = period.tap_amplitudes.size();
    UHD_ASSERT_THROW(tap_count <= kMaxTaps && period.ray_phases.size() == tap_count * kLanes &&
                     period.ray_dopplers_hz.size() == tap_count * kLanes);
    return period;
}

/// A path without fading that has the amplitude gain `gain`.
ChannelPeriod make_flat_path(double gain) {
    ChannelPeriod path;
    path.tap_amplitudes = {gain / kLanes};
    path.ray_phases = path.ray_dopplers_hz = std::vector<double>(kLanes);
    return path;
}

}  // namespace

bool ChannelPeriod::is_interfered(double time_s, double& change_s) const {
    const std::vector<double>& edges_s = interference_edges_s;
    if (edges_s.empty()) return false;
    const double cycle_time_s = std::fmod(time_s - start_s, interference_cycle_s);
    const auto next_edge = std::upper_bound(edges_s.begin(), edges_s.end(), cycle_time_s);
    const double edge_s = next_edge == edges_s.end() ? interference_cycle_s : *next_edge;
    change_s = std::min(change_s, time_s + edge_s - cycle_time_s);
    return (next_edge - edges_s.begin()) % 2;
}

Scenario::Scenario(const std::string& path)
    : unlisted_(path.empty() ? make_flat_path(1) : ChannelPeriod{}),
      leakage_(make_flat_path(kLeakageGain)) {
    unlisted_.noise_power = kDefaultNoisePower;
    if (path.empty()) return;
    const std::string output = run_resolver(path);
    if (output.rfind(kMagic, 0) != 0) {
        throw uhd::value_error(
            output.empty() ? AGILEPHY_PYTHON " -m agilephy.air.virtual_usrp failed on " + path
                           : output);
    }
    ValueReader reader(std::string_view(output).substr(kMagic.size()));
    checksum_ = reader.read_number();
    channels_.resize(reader.read_number());
    for (Channel& channel : channels_) {
        channel.frequency_hz = reader.read_number();
        channel.periods.resize(reader.read_number());
        for (ChannelPeriod& period : channel.periods) period = read_period(reader);
    }
}

const ChannelPeriod& Scenario::find_period(double frequency_hz, double time_s) const {
    const Channel* nearest = nullptr;
    double min_distance_hz = kChannelBandwidthHz / 2;
    for (const Channel& channel : channels_) {
        const double distance_hz = std::abs(channel.frequency_hz - frequency_hz);
        if (distance_hz <= min_distance_hz) {
            nearest = &channel;
            min_distance_hz = distance_hz;
        }
    }
    if (!nearest) return unlisted_;
    return *std::partition_point(
        nearest->periods.begin(), nearest->periods.end() - 1,
        [&](const ChannelPeriod& period) { return period.end_s <= time_s; });
}

}  // namespace agilephy::virtual_usrp
