// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/measurements.h"

#include "wifi/acquisition/channelizer.h"
#include "wifi/demodulation/csi.h"

namespace agilephy::wifi {
namespace {

float convert_to_db(float ratio) { return 10 * std::log10(ratio); }

/// The time to the end of the last data symbol, or for an undecoded PPDU the time in L-SIG.
std::size_t compute_duration_ns(const Preamble& preamble) {
    const PpduHeader& header = preamble.header;
    return header.format != Format::kNonHt && header.status == HeaderStatus::kValid
               ? header.compute_duration_ns()
               : preamble.signal.count_samples() * kSampleNs;
}

}  // namespace

void set_measurements(const ReceiveOptions& options, std::size_t subchannel,
                      const Preamble& preamble, const DataWaveform& input,
                      const ReceivedField& received, ReceivedPpdu& ppdu) {
    const PpduHeader& header = ppdu.header;
    const SyncResult& sync = preamble.sync;
    const std::size_t count = options.count_subchannels(), width = header.count_subchannels(count);
    const double clock_ratio = std::min(options.bandwidth_mhz / 20, 1.0);
    ppdu.rate_mbps = header.compute_rate_mbps() * clock_ratio;
    ppdu.bandwidth_mhz =
        static_cast<std::size_t>(static_cast<double>(header.bandwidth_mhz) * clock_ratio);
    ppdu.duration_us = static_cast<double>(compute_duration_ns(preamble)) / 1e3 / clock_ratio;
    ppdu.guard_interval_ns =
        static_cast<std::size_t>(static_cast<double>(header.guard_interval_ns) / clock_ratio);
    ppdu.offset_hz = get_subchannel_center(subchannel / width * width, count, width) *
                     options.bandwidth_mhz * 1e6;
    ppdu.cfo_hz = sync.cfo_turns * 20e6 * clock_ratio;
    ppdu.antennas = options.antennas;

    const ChannelEstimate& channel = ppdu.count_good_mpdus() ? received.channel : received.training;
    const Sample* const non_ht_gains = !options.smooth_csi ? preamble.unsmoothed_gains.data()
                                       : header.format == Format::kNonHt
                                           ? channel.get_gains(0)
                                           : preamble.channel.get_gains(0);
    if (header.format == Format::kNonHt) {
        ppdu.csi_streams = 1;
        ppdu.data_csi.resize(ppdu.antennas * kCarrierCount);
        for (std::size_t a = 0; a < ppdu.antennas; ++a)
            compute_non_ht_csi(non_ht_gains + a * kCarrierCount, sync,
                               &ppdu.data_csi[a * kCarrierCount]);
        std::copy_n(ppdu.data_csi.begin(), kCarrierCount, ppdu.csi.begin());
    } else {
        compute_non_ht_csi(non_ht_gains, sync, ppdu.csi.data());
    }
    float power_ratio = 1;  // Of the mean over the PPDU's subchannels to the one that was measured.
    if (is_trainable(header, 20 * count)) {
        ppdu.csi_streams = channel.streams;
        ppdu.data_csi = compute_data_csi(channel, received.field.reference_offset, input, preamble);
        if (width > 1) power_ratio = compute_power_ratio(ppdu.data_csi, header, subchannel % width);
    }
    ppdu.snr_db = convert_to_db(preamble.compute_snr() * power_ratio);
    ppdu.power_dbfs = convert_to_db(sync.power * power_ratio * static_cast<float>(width));
}

}  // namespace agilephy::wifi
