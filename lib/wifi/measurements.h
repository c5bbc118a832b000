// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "wifi/demodulation/data_fields.h"
#include "wifi/receive_options.h"
#include "wifi/received_ppdu.h"

namespace agilephy::wifi {

/// Sets the rate, timing, frequency, levels and CSI of a PPDU whose header and MPDUs are set. The
/// caller sets start_sample.
/// \param subchannel The index of the subchannel in which `preamble` was found.
/// \param received   The first run of DATA symbols. Unused if the header's LTFs are not trainable.
void set_measurements(const ReceiveOptions& options, std::size_t subchannel,
                      const Preamble& preamble, const DataWaveform& input,
                      const ReceivedField& received, ReceivedPpdu& ppdu);

}  // namespace agilephy::wifi
