// SPDX-License-Identifier: GPL-3.0-or-later
// A fixed-point filter whose squared error is at most 35/32 of hold-last's, on any signal.
//
// The output is the newest sample plus a step a: the filter's step m, shifted right by 0 to 2 bits,
// or 0. With d the signal's change over the horizon, the error exceeds hold-last's by
// a^2 - 2ad <= (3/32) d^2 + 12 a^2. Each sample adds (3/32) d^2 and the realized saving to a
// credit, and a step is made only if 12 a^2 of that credit can be reserved until d is known. The
// credit never falls below 0, which proves the bound for every prefix of the stream.
//
// Within that bound, the shift follows the recent correlation of m with d, and a step far larger
// than the recent ones is rejected. agilephy_predictor_guard.sv is the same arithmetic.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "predict/arithmetic.h"
#include "predict/history.h"
#include "predict/regression.h"

namespace agilephy::predict {

/// For formats of at most 25 bits and horizons of at most 255, no sum overflows.
class GuardedFilter {
   public:
    GuardedFilter(FixedPoint format, const std::vector<double>& taps, std::size_t horizon)
        : format_(format), filter_(format, taps), horizon_(horizon), history_(horizon) {}

    void initialize(double x) { filter_.initialize(x); }

    double step(double x, bool is_measured) {
        const Value sample = format_.encode(x);
        const Value full_step = format_.encode(filter_.step(x, is_measured)) - sample;
        if (sample_count_++ >= horizon_) settle_step(history_[horizon_ - 1], sample);

        const Value reserve = 12 * full_step * full_step;
        const Value limit = std::min(credit_, 4 * step_energy_);
        const Value threshold = step_energy_ - (step_energy_ >> 2);
        for (int shift = 0; shift < kHeld; ++shift) {
            if (reserve >> 2 * shift <= limit && correlation_ > threshold >> shift) {
                const Value step = full_step / (1 << shift);
                credit_ -= reserve >> 2 * shift;
                history_.push({sample, step, shift});
                return format_.decode(sample + step);
            }
        }
        history_.push({sample, full_step, kHeld});
        return format_.decode(sample);
    }

   private:
    using Value = FixedPoint::Value;
    static constexpr int kHeld = 3;  // The shift of a step that was not made.
    static constexpr int kAverageBits = 6, kCreditDecayBits = 12;

    struct Entry {
        Value sample, step;
        int shift;
    };

    /// Updates the averages and the credit with the outcome of the prediction `entry`.
    void settle_step(const Entry& entry, Value sample) {
        const Value change = sample - entry.sample;
        const Value product = entry.step * change, energy = entry.step * entry.step;
        const int shift = entry.shift % kHeld;
        correlation_ += product * (1 << shift) - (correlation_ >> kAverageBits);
        step_energy_ += (energy << 2 * shift) - (step_energy_ >> kAverageBits);
        credit_ += (3 * change * change >> 5) - (credit_ >> kCreditDecayBits);
        if (entry.shift != kHeld) credit_ += 2 * product + 11 * energy;
    }

    FixedPoint format_;
    FirFilter<FixedPoint> filter_;
    std::size_t horizon_, sample_count_ = 0;
    History<Entry> history_;
    Value correlation_ = 0, step_energy_ = 0, credit_ = 0;
};

}  // namespace agilephy::predict
