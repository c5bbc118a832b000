// SPDX-License-Identifier: GPL-3.0-or-later
#include "bandit/thompson.h"

#include <algorithm>
#include <cmath>

namespace agilephy::bandit {
namespace {

/// A sample is clipped at this fraction of the distance from the posterior mean to 1, so that
/// exploration never displaces an arm whose rewards are all 1.
constexpr double kSampleClipFraction = 0.85;
/// Added to the sum of squared deviations: equal rewards are weak evidence.
constexpr double kPriorSumOfSquares = 0.3;
/// A streak continues while its mean is this many standard deviations from the arm's.
constexpr double kCusumDrift = 0.35;
/// The weight of the streak after a restart; low, because of selection bias.
constexpr double kRestartPulls = 3;
/// Applies to every arm, because channel changes are correlated.
constexpr double kMaxPullsAfterChange = 20;
/// Exceeds every sample, so that an arm whose probe is due is selected.
constexpr double kProbeScore = 2;
/// Above this arm count the probe interval grows, to bound the total probe rate.
constexpr double kFullProbeRateArms = 16;
/// Keeps the probe interval above zero directly after a change.
constexpr double kProbeAgeOffsetSlots = 50;
/// Above 1, so that the probe interval is finite at a best mean of 1.
constexpr double kProbeMeanLimit = 1.03;
/// Assumed for the probe interval while the estimates are stale.
constexpr double kBestMeanAfterChange = 0.7;
/// An arm closer than this to the best mean needs no extra probes.
constexpr double kMinSuboptimality = 0.02;
/// Prevents division by a zero count.
constexpr double kEpsilon = 1e-9;

struct Statistics {
    double pulls, mean, variance;
};

/// An arm's latest rewards, while their mean stays on one side of the arm's mean.
struct Streak {
    double length, total;

    double get_mean() const { return total / (length + kEpsilon); }
};

Statistics read_statistics(RunTable run, std::size_t arm) {
    return {run[kPulls][arm], run[kMean][arm], run[kVariance][arm]};
}

/// The prior is one Bernoulli(0.5) observation.
void update_posterior(RunTable run, std::size_t arm, double alpha) {
    const auto [pulls, mean, variance] = read_statistics(run, arm);
    const double weight = 1 / (pulls + 1);
    const double posterior_mean = mean + (0.5 - mean) * weight;
    run[kPosteriorMean][arm] = posterior_mean;
    run[kPosteriorStd][arm] = std::sqrt(alpha * (variance + 0.5 * weight) * weight);
    run[kSampleLimit][arm] = kSampleClipFraction + (1 - kSampleClipFraction) * posterior_mean;
}

/// Adds `reward` to the streak above (`sign` = 1) or below (-1) the mean, or resets that streak.
Streak extend_streak(double& length, double& total, double reward, const Statistics& prior,
                     double sign) {
    const double deviation =
        std::sqrt((prior.variance * prior.pulls + kPriorSumOfSquares / 2) / (prior.pulls + 1));
    length += 1;
    total += reward;
    if (!(sign * (total / length - prior.mean) > kCusumDrift * deviation)) length = total = 0;
    return {length, total};
}

/// Returns the log-likelihood ratio of a change at the streak's start, for Bernoulli rewards.
/// The Hellinger distance approximates the KL divergence: they agree for close means, and it bounds
/// the influence of a single outlier.
double compute_log_likelihood_ratio(const Streak& streak, const Statistics& statistics) {
    const double earlier_pulls = statistics.pulls - streak.length;
    if (earlier_pulls < 1) return 0;
    const double new_mean = streak.get_mean();
    const double old_mean =
        (statistics.pulls * statistics.mean - streak.total) / (earlier_pulls + kEpsilon);
    const double bhattacharyya_coefficient = std::sqrt(std::abs(new_mean * old_mean)) +
                                             std::sqrt(std::abs((1 - new_mean) * (1 - old_mean)));
    return 4 * (1 - bhattacharyya_coefficient) * streak.length * earlier_pulls / statistics.pulls;
}

/// Returns the ratio of an arm's variance to the Bernoulli variance at the same mean.
double compute_dispersion(const Statistics& statistics) {
    const auto [pulls, mean, variance] = statistics;
    return (variance * pulls + kPriorSumOfSquares) /
           (std::abs(mean * (1 - mean)) * pulls + kPriorSumOfSquares);
}

/// Returns the interval in slots, which increases with `slots_since_change` and `best_mean`.
double compute_probe_interval(RunTable run, const CusumParameters& parameters,
                              double slots_since_change, double best_mean) {
    const double arm_count_factor = std::max(1.0, run.arm_count / kFullProbeRateArms);
    return parameters.probe_slots * arm_count_factor *
           std::pow(std::abs(slots_since_change) + kProbeAgeOffsetSlots, 1.0 / 3) /
           (kProbeMeanLimit - best_mean);
}

/// Resets `arm` to `new_mean`. The other arms' pulls are capped, and their probes brought forward.
void restart_arm(RunTable run, std::size_t arm, double new_mean, double slot,
                 const CusumParameters& parameters) {
    run[kPulls][arm] = kRestartPulls;
    run[kMean][arm] = new_mean;
    run[kProbeSlot][arm] = slot + run.arm_count;  // The cause may have been a short loss burst.
    const double deadline = slot + compute_probe_interval(run, parameters, 0, kBestMeanAfterChange);
    for (std::size_t i = 0; i < run.arm_count; ++i) {
        run[kPulls][i] = std::min(run[kPulls][i], kMaxPullsAfterChange);
        run[kRiseLength][i] = run[kRiseTotal][i] = run[kFallLength][i] = run[kFallTotal][i] = 0;
        run[kProbeSlot][i] = std::min(run[kProbeSlot][i], deadline);
        run[kChangeSlot][i] = slot;
    }
    update_posteriors(run, parameters.alpha);
}

}  // namespace

void update_posteriors(RunTable run, double alpha) {
    for (std::size_t arm = 0; arm < run.arm_count; ++arm) update_posterior(run, arm, alpha);
}

void sample_posteriors(RunTable run, double* samples) {
    for (std::size_t arm = 0; arm < run.arm_count; ++arm) {
        samples[arm] = std::min(samples[arm] * run[kPosteriorStd][arm] + run[kPosteriorMean][arm],
                                run[kSampleLimit][arm]);
    }
}

void prioritize_probes(RunTable run, double slot, double* scores) {
    for (std::size_t arm = 0; arm < run.arm_count; ++arm) {
        if (run[kProbeSlot][arm] < slot) scores[arm] = kProbeScore;
    }
}

void record_reward(RunTable run, std::size_t arm, double reward, double alpha) {
    const auto [pulls, mean, variance] = read_statistics(run, arm);
    const double gain = 1 / (pulls + 1), error = reward - mean;  // Welford's recurrence.
    run[kPulls][arm] = pulls + 1;
    run[kMean][arm] = mean + gain * error;
    run[kVariance][arm] = variance + gain * (error * (reward - run[kMean][arm]) - variance);
    update_posterior(run, arm, alpha);
}

void record_cusum_reward(RunTable run, std::size_t arm, double reward, double slot,
                         const CusumParameters& parameters) {
    const Statistics prior = read_statistics(run, arm);
    const double best_mean = *std::max_element(run[kMean], run[kMean] + run.arm_count);
    const Streak rise =
        extend_streak(run[kRiseLength][arm], run[kRiseTotal][arm], reward, prior, 1);
    const Streak fall =
        extend_streak(run[kFallLength][arm], run[kFallTotal][arm], reward, prior, -1);
    record_reward(run, arm, reward, parameters.alpha);
    const Statistics current = read_statistics(run, arm);

    // A suboptimal arm that exceeds the best mean is probed for as long as its streak lasts.
    const bool is_candidate = (reward > best_mean || rise.total > rise.length * best_mean) &&
                              current.mean < best_mean - kMinSuboptimality;
    const double slots_since_change = slot - run[kChangeSlot][arm];
    run[kProbeSlot][arm] =
        is_candidate
            ? slot
            : slot + compute_probe_interval(run, parameters, slots_since_change, best_mean);

    const Streak& streak = reward > current.mean ? rise : fall;
    if (streak.length <= 1) return;  // One outlier is not a change.
    const double log_likelihood_ratio =
        compute_log_likelihood_ratio(streak, current) / compute_dispersion(prior);
    if (log_likelihood_ratio > parameters.threshold + std::log(current.pulls)) {
        restart_arm(run, arm, streak.get_mean(), slot, parameters);
    }
}

}  // namespace agilephy::bandit
