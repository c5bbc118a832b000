// SPDX-License-Identifier: GPL-3.0-or-later
// Finds and blanks pulses of interference that are shorter than an OFDM symbol.
#pragma once

#include <vector>

#include "wifi/antennas.h"

namespace agilephy::wifi {

/// The sample offsets [begin, end).
struct Interval {
    std::ptrdiff_t begin, end;
};

/// A writable copy of a range of samples, at their original offsets.
class SampleCopy {
   public:
    /// The result is valid until the next call. `x` must not point into this copy.
    SampleView assign(const SampleView& x, Interval range);
    /// Returns the pointer to offset 0.
    Sample* get_samples(std::size_t antenna) { return samples_[antenna].data() + origin_; }

   private:
    PerAntenna<std::vector<Sample>> samples_;
    std::ptrdiff_t origin_ = 0;
};

/// A pulse lasts at most 2.4 us, and is at least 6 dB stronger than the samples on both sides. The
/// edge of a frame is therefore no pulse.
class PulseDetector {
   public:
    /// Returns the pulses in `range` in order, valid until the next call.
    /// \param oversampling The sample rate relative to 20 MS/s.
    const std::vector<Interval>& find_pulses(const SampleView& x, const PerAntenna<Sample>& dc,
                                             Interval range, std::size_t oversampling);

   private:
    float estimate_background(std::size_t block) const;

    std::vector<float> energies_;  ///< Of each block of 0.8 us.
    std::vector<Interval> pulses_;
};

/// Blanks the pulses in a preamble, whose DC offset is not yet known.
class PreambleBlanker {
   public:
    /// Returns `x` if `range` has no pulse, and otherwise a copy of the range in which the mean of
    /// the other samples replaces the pulses. The copy is valid until the next call.
    SampleView blank_pulses(const SampleView& x, Interval range);

    /// In that copy, replaces the blanked samples of the L-LTF with those one period away.
    /// \param periodic The part of the L-LTF that has the period, at least two periods long.
    void restore_ltf(Interval periodic, const PerAntenna<Sample>& dc, double cfo_turns);

    bool has_pulses() const { return !pulses_.empty(); }

   private:
    PulseDetector detector_;
    std::vector<Interval> pulses_;
    SampleCopy copy_;
    std::size_t antennas_ = 0;
};

}  // namespace agilephy::wifi
