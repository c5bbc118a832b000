// SPDX-License-Identifier: GPL-3.0-or-later
// Decodes the fields that every 20 MHz subchannel repeats: L-LTF, L-SIG, and the HT, VHT or HE SIG.
#pragma once

#include "wifi/acquisition/synchronizer.h"
#include "wifi/demodulation/field_demodulator.h"
#include "wifi/impairments/pulses.h"
#include "wifi/viterbi.h"

namespace agilephy::wifi {

struct Preamble {
    SyncResult sync;
    ChannelEstimate channel;                                            ///< From the L-LTF.
    std::array<Sample, kMaxAntennas * kCarrierCount> unsmoothed_gains;  ///< Likewise.
    SignalField signal;  ///< L-SIG. `rate` is null unless it is valid.
    /// Set for every format. A 6 Mb/s PPDU counts as non-HT until decode_header() has run.
    PpduHeader header;
    /// The noise power in the HT, VHT or HE SIG, relative to the estimate in `channel`.
    float noise_ratio = 1;

    /// The linear SNR over the full 20 MHz, in which 12 of the 64 bins contain only noise.
    float compute_snr() const { return channel.carrier_snr * kCarrierCount / kFftSize; }
    Waveform make_waveform(const SampleView& x) const {
        return {x, sync.dc, sync.gain, sync.cfo_turns, compute_snr()};
    }
    /// The field of `symbols` non-HT symbols, where first_symbol = 0 is L-SIG.
    Field make_field(const Rate& rate, std::size_t first_symbol, std::size_t symbols) const;
    /// The samples from the PPDU's start that decode_header() reads; 0 if it need not run.
    std::size_t count_header_samples() const;
};

/// In all methods, x points just past the end of the detector's window.
class PreambleDecoder {
   public:
    /// Only synchronises. `x` becomes a copy without pulses, if it has any.
    SyncResult find_preamble(SampleView& x, TrainingField trigger);

    /// Synchronises, estimates the channel and decodes L-SIG.
    /// \param length The valid samples after x, at least kLookAheadSamples. It does not affect the
    ///               result, but if it covers the next two symbols, they share the FFT of L-SIG.
    void decode_signal(SampleView x, TrainingField trigger, std::ptrdiff_t length,
                       Preamble& preamble);

    /// After decode_signal(), identifies the format from the next symbols, and decodes its SIG
    /// field.
    void decode_header(SampleView x, Preamble& preamble);

   private:
    std::uint64_t decode_bits(std::size_t bit_count);
    std::uint64_t decode_he_sig_a(const Waveform& waveform, const Preamble& preamble);

    PreambleBlanker blanker_;
    FieldDemodulator demodulator_;
    ReceivedField received_;
    bool has_header_lanes_ = false;  ///< The two symbols after L-SIG follow the L-LTF in its batch.
    ViterbiDecoder viterbi_;
};

}  // namespace agilephy::wifi
