// SPDX-License-Identifier: GPL-3.0-or-later
// Gaussian Thompson sampling with estimated variance, and its extension with change detection.
// The functions keep no state and draw no random numbers.
#pragma once

#include <cstddef>

namespace agilephy::bandit {

/// The rows of `Arms.table`, in the order of `STATISTICS` and of the rules' `memory`.
enum Field : std::size_t {
    kPulls,
    kMean,
    kVariance,
    kPosteriorMean,
    kPosteriorStd,
    kSampleLimit,
    kThompsonFieldCount,
    kRiseLength = kThompsonFieldCount,
    kRiseTotal,
    kFallLength,
    kFallTotal,
    kProbeSlot,   ///< The slot after which the arm is probed.
    kChangeSlot,  ///< The slot of the last change of any arm.
    kCusumFieldCount,
};

/// A view of one run's arms: `run[field][arm]`.
struct RunTable {
    double* data;
    std::size_t arm_count;
    std::size_t field_stride;

    double* operator[](std::size_t field) const { return data + field * field_stride; }
};

/// The fields of `CusumThompson`.
struct CusumParameters {
    double alpha, threshold, probe_slots;
};

/// Recomputes every arm's posterior from its statistics.
void update_posteriors(RunTable run, double alpha);

/// Turns `arm_count` standard normal `samples` into posterior samples, in place.
void sample_posteriors(RunTable run, double* samples);

/// Raises the score of each arm whose probe is due in `slot` above every posterior sample.
void prioritize_probes(RunTable run, double slot, double* scores);

/// Updates the statistics and the posterior of `arm` with a `reward` from 0 to 1.
void record_reward(RunTable run, std::size_t arm, double reward, double alpha);

/// As `record_reward`. It also schedules the arm's next probe, and restarts the arm at a change.
void record_cusum_reward(RunTable run, std::size_t arm, double reward, double slot,
                         const CusumParameters& parameters);

}  // namespace agilephy::bandit
