// SPDX-License-Identifier: GPL-3.0-or-later
// Converts channel estimates to the scale and phase reference that users see: the output of this
// project's transmitter has unit gain, and delay is relative to the PPDU's first sample.
#pragma once

#include "wifi/demodulation/data_fields.h"

namespace agilephy::wifi {

/// Converts the 52 gains of one antenna of a non-HT estimate.
void compute_non_ht_csi(const Sample* gains, const SyncResult& sync, Sample* csi);

/// Returns the gains of an HT, VHT or HE estimate, [antenna][stream][carrier], without the tone
/// rotation and the standard's cyclic shifts.
/// \param reference_offset The offset of the first LTF's FFT window.
std::vector<Sample> compute_data_csi(const ChannelEstimate& channel,
                                     std::ptrdiff_t reference_offset, const DataWaveform& input,
                                     const Preamble& preamble);

/// Returns the mean power of `csi` over that in one of the PPDU's 20 MHz subchannels.
float compute_power_ratio(const std::vector<Sample>& csi, const PpduHeader& header,
                          std::size_t subchannel);

}  // namespace agilephy::wifi
