// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <limits>

#include "wifi/acquisition/synchronizer.h"
#include "wifi/acquisition/tone_canceller.h"

namespace agilephy::wifi {

/// The search for preambles in one 20 MHz stream, and the tones that interfere with it. Positions
/// are sample indices in that stream.
class Subchannel {
   public:
    /// Starts a new stream at position 0. The tones are kept.
    void restart();

    /// The end of the detector's next or current window.
    std::int64_t get_window_end() const { return window_end_; }
    bool has_candidate() const { return has_candidate_; }
    /// The field in which the candidate was detected.
    TrainingField get_trigger() const { return trigger_; }
    /// The candidate's AutocorrelationScan::periodicity.
    float get_periodicity() const { return periodicity_; }

    /// The position up to which the next scan() can use samples.
    std::int64_t get_scan_end() const;
    /// Advances the window, at most to the first candidate.
    /// \param x   The samples at the window's end.
    /// \param end The end of the samples: at most get_scan_end(), and at least kLookAheadSamples
    ///            after the window's end.
    void scan(const SampleView& x, std::int64_t end);

    /// Continues the search after a candidate that is no preamble.
    void reject_candidate(const SyncResult& sync = {});
    /// Starts the next window `samples` after the start of the candidate's frame.
    void skip_frame(const SyncResult& sync, std::size_t samples);
    /// Moves the window's end to `position`, a window end of another subchannel, if that is later.
    void skip_to(std::int64_t position);

    /// Detects only the L-LTF in windows that start before `end`.
    void ignore_stf(std::int64_t end);
    /// Continues the search of `other` from its window, with its tones.
    void follow(const Subchannel& other);

    /// Records that a PPDU claims the samples up to `end`. The search skips a PPDU that has
    /// decoded, so only failed ones can contain a later window.
    void add_claim(std::int64_t end);
    /// The number of such PPDUs, at most two, that claim the window's end.
    std::size_t count_claims() const {
        return (claim_ends_[0] > window_end_) + (claim_ends_[1] > window_end_);
    }

    /// Returns the samples at the window's end without the tracked tones, from kLookBackSamples
    /// before it to `length` after it. The result is valid until the next call.
    SampleView cancel_tones(const SampleView& x, std::size_t length, ToneFit fit);
    /// False if too many searches for a tone have failed recently.
    bool can_search_tone() const { return window_end_ >= next_tone_search_; }
    /// Searches those samples for another tone.
    bool search_tone(const SampleView& x, std::size_t length, std::optional<double> frequency_hint);
    /// The number of tracked tones on all antennas.
    std::size_t count_tones() const;
    /// Refunds the failed searches, if a frame has decoded with tones cancelled.
    void confirm_tones();

    /// The extremes of the mean power in a window, without DC and tones.
    float min_window_power = std::numeric_limits<float>::infinity(), max_window_power = 0;

   private:
    std::int64_t window_end_ = 0, ignored_stf_end_ = 0;
    std::array<std::int64_t, 2> claim_ends_{};  ///< The two latest, in descending order.
    bool has_candidate_ = false;
    float periodicity_ = 0;
    TrainingField trigger_ = TrainingField::kShort;
    bool is_first_scan_ = true;  ///< Since the last candidate.
    PerAntenna<ToneCanceller> tone_cancellers_;
    std::int64_t next_tone_search_ = std::numeric_limits<std::int64_t>::min();
};

}  // namespace agilephy::wifi
