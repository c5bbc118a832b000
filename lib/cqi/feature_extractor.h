// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "cqi/adaptive_predictor.h"

#include <cstddef>
#include <limits>
#include <vector>

namespace agilephy::cqi {

enum class FeatureKind {
    last,         ///< The latest value.
    mean,         ///< The exponential moving average.
    rate,         ///< The exponential moving average of a cumulative counter's rate.
    nonnegative,  ///< The latest value, with `fill` in place of a negative one.
    deviation,    ///< The latest value minus its exponential mean over `span`; 0 if unavailable.
    age,          ///< The number of reports since the value changed, up to `kMaxHoldReports`.
    predicted_change,  ///< `AdaptivePredictor`'s output for the horizon `span`. At most one.
    prediction_error,  ///< The RMS error of the preceding `predicted_change`.
};

struct FeatureSpec {
    std::size_t input_index;  ///< The index of the source value in a report.
    FeatureKind kind;
    bool is_level;  ///< A level in dB: may be logged as uint32; a magnitude >= 200 is missing.
    double fill;
    std::size_t span;  ///< In reports; at least 1.
};

/// Computes features from each UE's reports. The computation is causal, so a whole log and a live
/// stream give the same values. Not thread-safe.
class FeatureExtractor {
   public:
    /// The number of consecutive reports for which a missing value is held.
    static constexpr int kMaxHoldReports = 50;

    explicit FeatureExtractor(std::vector<FeatureSpec> features);

    /// \param[in]  ue_index  Dense index of the UE; memory is proportional to the largest.
    /// \param[in]  time      The report's time in any unit; NaN if unavailable.
    /// \param[in]  report    `input_count()` values, NaN where missing.
    /// \param[out] features  `feature_count()` values, NaN where unavailable.
    /// \return Whether every feature is available.
    bool process_report(std::size_t ue_index, double time, const double* report, float* features);

    /// Clears the state at `ue_index`, so that the index can be reused.
    void reset_ue(std::size_t ue_index);

    std::size_t input_count() const { return input_count_; }
    std::size_t feature_count() const { return features_.size(); }

   private:
    static constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

    struct FeatureState {
        double value = kMissing;
        double count = kMissing;  ///< A counter's latest reading, taken at `time`.
        double last = kMissing;   ///< The latest valid input.
        int age = 0;
        double time = kMissing;
        int hold_count = 0;
    };

    static double update_counter_rate(FeatureState& state, double count, double time);
    double compute_feature(const FeatureSpec& feature, const FeatureState& state,
                           std::size_t ue_index);

    std::vector<FeatureSpec> features_;
    std::size_t input_count_ = 0;
    std::vector<FeatureState> states_;
    std::vector<AdaptivePredictor> predictors_;  ///< By UE, if a feature needs them.
};

}  // namespace agilephy::cqi
