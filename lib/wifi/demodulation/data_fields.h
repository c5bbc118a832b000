// SPDX-License-Identifier: GPL-3.0-or-later
// Locates, trains and transforms the symbols of a PPDU's DATA field.
#pragma once

#include "wifi/demodulation/preamble_decoder.h"
#include "wifi/impairments/corrector.h"

namespace agilephy::wifi {

/// The samples that hold the whole bandwidth of a PPDU.
struct DataWaveform {
    Waveform waveform;
    /// The delay of the FFT windows after the SIG field from where the preamble puts them.
    std::ptrdiff_t window_delay = 0;
    std::size_t oversampling = 1;  ///< The sample rate relative to that of the preamble's samples.
};

/// Whether the LTFs of an HT, VHT or HE PPDU can be measured in a stream of `stream_mhz` MS/s.
bool is_trainable(const PpduHeader& header, std::size_t stream_mhz);

/// The number of samples at 20 MS/s, from the PPDU's start, that DataDecoder reads.
std::size_t count_required_samples(const Preamble& preamble, std::size_t stream_mhz);

/// The SINR of a carrier at which an ideal receiver has about 10% PER.
float get_threshold_db(const Preamble& preamble);

/// The tolerated interference, relative to the signal.
float get_max_interference(const Preamble& preamble);

/// The DATA field in the frequency domain. HE midambles divide it into several fields, each with
/// its own channel estimate; otherwise there is one.
class DataFields {
   public:
    explicit DataFields(FieldDemodulator& demodulator) : demodulator_(demodulator) {}
    DataFields(const DataFields&) = delete;

    /// Trains and transforms each field of a PPDU with a valid header, and tracks its pilots.
    /// \param input Its CFO and window delay are corrected if they cause noticeable ICI or ISI.
    void transform(DataWaveform& input, const Preamble& preamble);

    /// Only estimates the first field's channel, from the LTFs of a PPDU that is_trainable().
    void train(const DataWaveform& input, const Preamble& preamble, bool smooth);

    /// The number of fields in the last transform().
    std::size_t size() const { return count_; }
    ReceivedField& operator[](std::size_t index) { return fields_[index]; }
    const ReceivedField& operator[](std::size_t index) const { return fields_[index]; }

    /// The changes to the samples that transform() and train() must allow for.
    Corrections corrections;

   private:
    void train_field(const DataWaveform& input, const Preamble& preamble, std::size_t ltf_start_ns,
                     float noise_ratio, ReceivedField& received);
    void retrain_non_ht_field(const Waveform& waveform, const Preamble& preamble);
    void measure_blanking(std::size_t field_count);
    std::size_t prepare_fields(const DataWaveform& input, const Preamble& preamble);

    FieldDemodulator& demodulator_;
    std::vector<ReceivedField> fields_{1};
    std::size_t count_ = 1;
    std::vector<Row> blanked_fractions_;  ///< [field][batch]
};

}  // namespace agilephy::wifi
