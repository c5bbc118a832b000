// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>

namespace agilephy::wifi {

/// A token bucket that bounds the receiver's CPU time on any input. Input samples add tokens, and
/// each stage charges for the operations that it has run. No clock is read, so the output depends
/// only on the samples.
///
/// A token is about 1 ns of a Zen 3 core with AVX2, on which the stages' costs were measured.
class WorkBudget {
   public:
    /// \param is_real_time If true, the receiver stays above 20 MS/s. Otherwise a larger, offline
    /// bucket applies for kOfflineSamples after each good frame, and keeps it above about 1 MS/s.
    explicit WorkBudget(bool is_real_time) : is_real_time_(is_real_time) {}

    /// Adds the tokens of the input samples up to `position`, if that is later than the last one.
    void advance_to(std::int64_t position) {
        if (position <= position_) return;
        for (std::int64_t* balance : {&real_time_balance_, &offline_balance_})
            *balance = std::min(*balance + kTokensPerSample * (position - position_), kCapacity);
        position_ = position;
    }

    /// Records that a frame with a good FCS has been decoded.
    void record_good_frame() {
        if (!is_real_time_) offline_end_ = position_ + kOfflineSamples;
    }

    /// The debt is limited, so the receiver recovers from any input within a fixed time.
    void charge(double tokens) {
        const auto subtract = [](std::int64_t& balance, double cost) {
            balance = std::max(balance - static_cast<std::int64_t>(cost), -kReserve);
        };
        subtract(real_time_balance_, tokens);
        subtract(offline_balance_, tokens / kOfflineFactor);
    }

    /// Whether a PPDU may be retried after `attempt_count` attempts. Later retries gain less, so
    /// they stop sooner. Even the first leaves a reserve for the first attempts of later PPDUs.
    bool allows_retry(std::size_t attempt_count = 1) const {
        return get_balance() >
               kReserve + kRetryReserve * (std::min<std::int64_t>(attempt_count, 4) - 1);
    }
    /// Whether there is enough for retries that are unlikely to succeed.
    bool has_surplus() const { return get_balance() > kCapacity * 2 / 3; }
    /// If true, the preamble search and first attempts also save work.
    bool is_exhausted() const { return get_balance() <= 0; }

   private:
    static constexpr std::int64_t kTokensPerSample = 36;  // Of the 50 that real time allows.
    // Four clipped antennas in fading, with every retry of every PPDU, need a factor of about 20.
    static constexpr double kOfflineFactor = 32;
    static constexpr std::int64_t kOfflineSamples = 10'000'000;  // Over a beacon interval.
    static constexpr std::int64_t kCapacity = 60'000'000, kReserve = 12'000'000,
                                  kRetryReserve = 4'000'000;

    std::int64_t get_balance() const {
        return position_ < offline_end_ ? offline_balance_ : real_time_balance_;
    }

    bool is_real_time_;
    std::int64_t position_ = 0, offline_end_ = 0;
    std::int64_t real_time_balance_ = kCapacity, offline_balance_ = kCapacity;
};

}  // namespace agilephy::wifi
