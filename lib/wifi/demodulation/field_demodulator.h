// SPDX-License-Identifier: GPL-3.0-or-later
// From the samples of a field to the LLRs of its coded bits, for every format.
#pragma once

#include <tuple>

#include "wifi/impairments/channel_tracker.h"
#include "wifi/impairments/iq_imbalance.h"
#include "wifi/demodulation/demapper.h"
#include "wifi/demodulation/equalizer.h"
#include "wifi/demodulation/ml_detector.h"

namespace agilephy::wifi {

/// A field in the frequency domain, and the estimates that belong to it.
struct ReceivedField {
    Field field;
    ChannelEstimate training;         ///< From the training symbols alone.
    ChannelEstimate channel;          ///< The current estimate.
    std::vector<ComplexRow> batches;  ///< [batch][antenna][carrier]
    PhaseTracker tracker;
    unsigned qbpsk_lanes = 0;  ///< A mask of the first batch's symbols that are QBPSK.

    /// The offset of a symbol's FFT window in the waveform.
    std::ptrdiff_t get_window_offset(std::size_t symbol) const {
        return field.offset + tracker.get_window_shift(symbol / kLanes) +
               static_cast<std::ptrdiff_t>(symbol * field.symbol_samples);
    }
    ComplexRow* get_batch(std::size_t index) {
        return &batches[index * channel.antennas * channel.carriers];
    }
};

/// How LLRs are scaled: to a fixed range for the Viterbi decoder, or to their true value for LDPC.
enum class LlrScale { kViterbi, kLdpc };

/// How two spatial streams are separated.
enum class Detection { kMmse, kMaximumLikelihood };

/// Holds only work buffers, so one object serves any number of fields.
class FieldDemodulator {
   public:
    /// Transforms the FFT windows at n <= 16 offsets to the first batch, [antenna][carrier].
    void transform_windows(const Waveform& waveform, const FftPlan& plan,
                           const std::ptrdiff_t* offsets, std::size_t n,
                           std::vector<ComplexRow>& batches);

    /// Tracks the pilots of a field that is already transformed.
    void track_pilots(const Waveform& waveform, ReceivedField& received);

    /// Transforms all symbols of the field and tracks their pilots.
    void transform_and_track(const Waveform& waveform, ReceivedField& received);

    /// Subtracts the transmitter's image, as predicted from the equalised points, from a tracked
    /// field, and tracks its pilots again.
    void cancel_transmit_images(const Waveform& waveform, ReceivedField& received,
                                const TransmitImages& images);

    /// Writes the LLRs of all symbols. Returns the square of the carriers' mean SINR amplitude.
    /// \param[out] points If not null, the equalised data carriers are appended, as
    ///                    [symbol][stream][carrier].
    float demap(ReceivedField& received, LlrScale scale, LlrBuffers llrs,
                std::vector<Sample>* points = nullptr, Detection detection = Detection::kMmse);

    /// Like demap() with MMSE detection, but weights each symbol by its own noise.
    /// \param fading_rate See PilotDiagnosis. Unless it is 0, the channel is tracked.
    float demap_per_symbol(const Waveform& waveform, ReceivedField& received, float fading_rate,
                           LlrScale scale, LlrBuffers llrs, std::vector<Sample>* points);

    const MlDetector& get_ml_detector() const { return ml_detector_; }

    /// The power on each axis of a BPSK or QBPSK symbol, relative to the noise power on that axis.
    struct AxisPowers {
        float in_phase = 0, quadrature = 0;
    };
    /// After demap() of a field of one batch and one stream, measures one of its symbols.
    AxisPowers measure_axes(const ReceivedField& received, std::size_t symbol) const;

    /// Re-estimates the phase, the channel and the noise from all carriers.
    /// \param decisions  The sign of each coded bit, in the order of the LLRs.
    /// \param clip_level If set, clipped and blanked samples are first replaced with their
    /// prediction.
    void reestimate(const Waveform& waveform, ReceivedField& received, LlrBuffers decisions,
                    std::optional<float> clip_level);

   private:
    void prepare_window(const Waveform& waveform, const FftPlan& plan);
    std::size_t locate_symbols(const Waveform& waveform, const ReceivedField& received,
                               std::size_t batch, std::size_t antenna, const Sample** symbols);
    void measure_pilots(ReceivedField& received, std::size_t batch);
    void equalize_fading_batch(const Waveform& waveform, ReceivedField& received,
                               std::size_t batch);
    void append_points(const Field& field, std::size_t n, std::vector<Sample>& points) const;
    void write_images(ReceivedField& received, std::size_t batch, const TransmitImages& images);
    void restore_clipped_batch(const Waveform& waveform, ReceivedField& received, std::size_t batch,
                               const ComplexRow* tx_points, float clip_level);

    Sample window_[kMaxFftSize];  ///< Removes the carrier offset, and applies the gain.
    std::tuple<std::size_t, float, double> window_parameters_;  ///< Its size, gain and CFO.
    Sample last_symbol_[kMaxFftSize];
    std::vector<ComplexRow> points_, tx_points_, derotated_, uncancelled_;
    std::vector<Row> weight_rows_;
    ChannelTracker channel_tracker_;
    Equalizer equalizer_;
    Demapper demapper_;
    MlDetector ml_detector_;
    StatisticsAccumulator statistics_;
};

}  // namespace agilephy::wifi
