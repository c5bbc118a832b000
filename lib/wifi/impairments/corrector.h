// SPDX-License-Identifier: GPL-3.0-or-later
// Removes pulses and the receiver's I/Q imbalance from the samples of a PPDU.
#pragma once

#include "wifi/demodulation/field_demodulator.h"
#include "wifi/impairments/pulses.h"

namespace agilephy::wifi {

/// What a PPDU's demodulation must allow for, after SampleCorrector has changed its samples.
struct Corrections {
    std::vector<Interval> pulses;  ///< These samples now equal the DC offset.
    std::optional<IqImbalance> imbalance;

    /// The blanked fraction of `size` samples.
    float compute_blanked_fraction(std::ptrdiff_t offset, std::size_t size) const;
};

/// A corrected waveform points to a copy of its samples, which is valid until the next PPDU's.
class SampleCorrector {
   public:
    /// Starts a PPDU, and blanks the pulses in it.
    /// \param range All offsets that its demodulation can read.
    std::vector<Interval> blank_pulses(Waveform& waveform, Interval range,
                                       std::size_t oversampling);

    /// Estimates both imbalances, and removes the receiver's.
    /// \param received  The first field, after its pilots were tracked.
    /// \param min_ratio Images of less power than this, relative to the signal, are ignored.
    /// \param should_test_data Also looks for images in the data field, which takes a pass over it.
    std::optional<IqImbalance> correct_imbalance(Waveform& waveform, const PpduHeader& header,
                                                 const ReceivedField& received, float min_ratio,
                                                 bool should_test_data);

   private:
    void make_writable(Waveform& waveform);
    void add_training(const Waveform& waveform, const PpduHeader& header, const Field& field);

    Interval range_{};
    std::size_t oversampling_ = 1;
    bool is_copied_ = false;
    SampleCopy corrected_;
    PerAntenna<std::vector<Sample>> ltf_samples_;
    PulseDetector pulse_detector_;
    ImbalanceEstimator imbalance_estimator_;
    FieldDemodulator demodulator_;
    std::vector<ComplexRow> ltfs_;
};

}  // namespace agilephy::wifi
