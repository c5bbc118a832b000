// SPDX-License-Identifier: GPL-3.0-or-later
#include "cqi/feature_extractor.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace agilephy::cqi {
namespace {

constexpr double kCounterModulus = 4294967296.0;  // 2^32: RAN stacks log uint32 values.
// A decrease from the top margin into the bottom margin is a wraparound; any other is a restart.
constexpr double kWraparoundMargin = kCounterModulus / 16;
constexpr double kLevelLimitDb = 200;  // Larger magnitudes are sentinels for "not measured".
constexpr double kValueLimit = 1e30;   // Well below the float32 maximum.
// Smoothing weights; a rate is noisier than a level. Trained models depend on both values.
constexpr double kMeanWeight = 1.0 / 4;
constexpr double kRateWeight = 1.0 / 8;

double update_moving_average(double mean, double value, double weight) {
    return std::isnan(mean) ? value : mean + weight * (value - mean);
}

}  // namespace

FeatureExtractor::FeatureExtractor(std::vector<FeatureSpec> features)
    : features_(std::move(features)) {
    for (const FeatureSpec& feature : features_) {
        input_count_ = std::max(input_count_, feature.input_index + 1);
        if (feature.span == 0) {
            throw std::invalid_argument("a feature's span must be at least 1");
        }
    }
    const auto is_prediction = [](const FeatureSpec& feature) {
        return feature.kind == FeatureKind::predicted_change;
    };
    if (std::count_if(features_.begin(), features_.end(), is_prediction) > 1) {
        throw std::invalid_argument("at most one feature may be a predicted_change");
    }
}

/// Returns the feature of an updated `state`, and advances the UE's predictor for its feature.
double FeatureExtractor::compute_feature(const FeatureSpec& feature, const FeatureState& state,
                                         std::size_t ue_index) {
    const bool is_missing = std::isnan(state.value);
    switch (feature.kind) {
        case FeatureKind::deviation:
            return is_missing ? 0 : state.last - state.value;
        case FeatureKind::age:
            return is_missing ? kMissing : state.age;
        case FeatureKind::predicted_change:
            predictors_.resize(std::max(predictors_.size(), ue_index + 1));
            if (is_missing) {
                predictors_[ue_index] = {};
                return kMissing;
            }
            return predictors_[ue_index].update(state.value, feature.span);
        case FeatureKind::prediction_error:
            return ue_index < predictors_.size() ? predictors_[ue_index].get_rms_error() : kMissing;
        default:
            return state.value;
    }
}

/// Returns NaN at a counter's first reading, at a restart, and if `time` has not advanced.
double FeatureExtractor::update_counter_rate(FeatureState& state, double count, double time) {
    if (std::isnan(count) || std::isnan(time) || time == state.time) {
        return kMissing;
    }
    const bool has_wrapped = state.count > kCounterModulus - kWraparoundMargin &&
                             state.count < kCounterModulus && count < kWraparoundMargin;
    const double increase =
        count - std::exchange(state.count, count) + (has_wrapped ? kCounterModulus : 0);
    const double elapsed = time - std::exchange(state.time, time);
    return increase >= 0 && elapsed > 0 ? increase / elapsed : kMissing;
}

bool FeatureExtractor::process_report(std::size_t ue_index, double time, const double* report,
                                      float* features) {
    const std::size_t stride = features_.size();
    if (states_.size() < (ue_index + 1) * stride) {
        states_.resize((ue_index + 1) * stride);
    }
    bool is_complete = true;
    for (std::size_t i = 0; i < stride; ++i) {
        const FeatureSpec& feature = features_[i];
        FeatureState& state = states_[ue_index * stride + i];
        double value = report[feature.input_index];
        if (feature.is_level && value >= kCounterModulus / 2) {
            value -= kCounterModulus;
        } else if (feature.kind == FeatureKind::rate) {
            value = update_counter_rate(state, value, time);
        }
        state.age = std::min(state.age + 1, kMaxHoldReports);
        if (std::abs(value) < (feature.is_level ? kLevelLimitDb : kValueLimit)) {
            state.hold_count = 0;
            if (std::exchange(state.last, value) != value) {
                state.age = 0;
            }
            switch (feature.kind) {
                case FeatureKind::deviation:
                    state.value = update_moving_average(state.value, value, 1.0 / feature.span);
                    break;
                case FeatureKind::mean:
                    state.value = update_moving_average(state.value, value, kMeanWeight);
                    break;
                case FeatureKind::rate:
                    state.value = update_moving_average(state.value, value, kRateWeight);
                    break;
                case FeatureKind::nonnegative:
                    state.value = value < 0 ? feature.fill : value;
                    break;
                default:
                    state.value = value;
            }
        } else if (state.hold_count < kMaxHoldReports) {
            ++state.hold_count;
        } else {
            state.value = kMissing;
        }
        features[i] = static_cast<float>(compute_feature(feature, state, ue_index));
        is_complete &= !std::isnan(features[i]);
    }
    return is_complete;
}

void FeatureExtractor::reset_ue(std::size_t ue_index) {
    const std::size_t stride = features_.size();
    if ((ue_index + 1) * stride <= states_.size()) {
        std::fill_n(&states_[ue_index * stride], stride, FeatureState{});
    }
    if (ue_index < predictors_.size()) {
        predictors_[ue_index] = {};
    }
}

}  // namespace agilephy::cqi
