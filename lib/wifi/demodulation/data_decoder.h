// SPDX-License-Identifier: GPL-3.0-or-later
// Decodes the DATA field of a PPDU whose preamble is known.
#pragma once

#include "wifi/demodulation/data_fields.h"
#include "wifi/demodulation/payload_decoder.h"
#include "wifi/impairments/pilot_errors.h"
#include "wifi/received_ppdu.h"

namespace agilephy::wifi {

class DataDecoder {
   public:
    /// Decodes with the training's channel estimate and pilot phase tracking. If an FCS fails,
    /// corrects the impairments of which there is evidence: pulses, I/Q imbalance, noise bursts and
    /// fading. It also re-encodes the decisions, restores clipped samples, re-estimates the channel
    /// and the phase from all carriers, and retries. Sets ppdu.octets, ppdu.mpdus and, on request,
    /// ppdu.symbols.
    /// \param input Its CFO and window delay are corrected if they cause noticeable ICI or ISI.
    /// Its samples may be replaced with a corrected copy, valid until the next call.
    /// \param budget Is charged for each pass, and can stop the retries.
    /// \returns the number of samples at 20 MS/s, from the PPDU's start, that decoded without
    /// error.
    std::size_t decode(DataWaveform& input, const Preamble& preamble, bool keep_symbols,
                       WorkBudget& budget, ReceivedPpdu& ppdu);

    /// Only estimates the channel from the LTFs of a PPDU that is_trainable().
    void train(const DataWaveform& input, const Preamble& preamble, bool smooth) {
        fields_.train(input, preamble, smooth);
    }

    /// The last PPDU's first run of symbols, with the estimates of the last attempt.
    const ReceivedField& get_field() const { return fields_[0]; }

   private:
    /// The arguments of decode(), and the outcome of its last attempt.
    struct Attempt {
        DataWaveform& input;
        const Preamble& preamble;
        bool keep_symbols;
        WorkBudget& budget;
        ReceivedPpdu& ppdu;
        LlrBuffers llrs;
        DataWaveform original_input;
        PilotDiagnosis diagnosis{};
        std::size_t count = 0;
        bool allows_retry = false;   ///< WorkBudget::allows_retry() before the first attempt.
        float max_sinr = 0;          ///< Over the fields, of FieldDemodulator::demap().
        std::size_t failures = 0;    ///< Of LDPC codewords.
        bool is_converging = false;  ///< Fewer codewords failed than in the attempt before.
        bool is_intact = false;      ///< The PSDU has no error.
    };

    enum class Demodulation {
        kMmse,
        kRetry,      ///< With ML detection of two streams.
        kPerSymbol,  ///< With each symbol's noise.
        kFading      ///< With each symbol's noise and channel.
    };

    void charge_pass(const Attempt& attempt, double cost) const;
    bool decode_fields(Attempt& attempt, Demodulation demodulation);
    LlrBuffers get_llrs(const Attempt& attempt, std::size_t field) const;
    bool correct_samples(Attempt& attempt);
    void retry(Attempt& attempt);
    bool retry_with_decisions(Attempt& attempt);
    bool find_mpdus(const PpduHeader& header, ReceivedPpdu& ppdu) const;

    FieldDemodulator demodulator_;
    DataFields fields_{demodulator_};
    SampleCorrector corrector_;
    PayloadDecoder payload_decoder_;
    std::vector<std::uint8_t> previous_octets_;
};

}  // namespace agilephy::wifi
