// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <array>
#include <cstdint>

#include "wifi/standard.h"
#include "wifi/tx_vector.h"

namespace agilephy::wifi {

/// The two training fields (17.3.3) before windowing, at the scale of Annex G.
const std::array<Sample, kPreambleSamples>& get_preamble();

struct TransmitOptions {
    double bandwidth_mhz = 20;
    double gain = 1;  ///< 1 is the scale of Annex G: 0.113 rms, over all chains.
    double pad_before_us = 0;
    double pad_after_us = 0;
};

/// Generates PPDUs: non-HT ones windowed as in Annex G, HT and VHT ones without windowing. Keeps no
/// state between frames, so threads may share one.
class Transmitter {
   public:
    static constexpr double kMaxPadUs = 1e6;

    /// \throws std::invalid_argument naming the option that is out of range.
    explicit Transmitter(const TransmitOptions& options);

    /// \throws std::invalid_argument for a length outside 1..4095 or an unsupported rate.
    SignalField make_header(std::size_t octets, double rate_mbps) const;

    /// The burst length: the PPDU, the one sample that windowing adds, and both paddings.
    std::size_t count_burst_samples(const SignalField& header) const {
        return pad_before_samples_ + header.count_samples() + 1 + pad_after_samples_;
    }

    std::size_t count_burst_samples(const PpduHeader& header) const {
        return pad_before_samples_ +
               header.compute_duration_ns() / kSampleNs * (header.bandwidth_mhz / 20) +
               pad_after_samples_;
    }

    /// \param[in]  psdu            header.octets octets, FCS included.
    /// \param[in]  scrambler_state 1..127; \throws std::invalid_argument otherwise.
    /// \param[out] burst           Caller's buffer of count_burst_samples(header).
    void modulate(const SignalField& header, const std::uint8_t* psdu, long scrambler_state,
                  Sample* burst) const;
    /// \param[in]  header  The result of fit_mpdus for `mpdus`.
    /// \param[out] bursts  One such buffer for each of the header.n_ss transmit chains.
    void modulate(const PpduHeader& header, const MpduList& mpdus, long scrambler_state,
                  Sample* const* bursts) const;

   private:
    double bandwidth_mhz_;
    float gain_;
    std::size_t pad_before_samples_, pad_after_samples_;
};

}  // namespace agilephy::wifi
