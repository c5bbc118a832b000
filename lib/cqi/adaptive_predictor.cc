// SPDX-License-Identifier: GPL-3.0-or-later
#include "cqi/adaptive_predictor.h"

#include <algorithm>
#include <cmath>

namespace agilephy::cqi {
namespace {

constexpr double kMeanSpans[] = {2, 5, 16, 64, 512};
constexpr double kErrorSpan = 32;
constexpr double kForgettingFactor = 0.999;
// The ridge penalty is this times the error's variance, and times the horizon, since the errors of
// overlapping predictions are correlated.
constexpr double kRidgeGain = 2;
constexpr double kMinErrorVariance = 0.05;  // Keeps the penalty positive for a constant sequence.

/// Returns the weight of value number `count` in an exponential mean that starts as a plain mean.
double get_smoothing_weight(double span, std::uint64_t count) {
    return 1 / std::min(span, static_cast<double>(count));
}

}  // namespace

void AdaptivePredictor::update_means(Vector& means, double value, std::uint64_t count) {
    for (std::size_t i = 0; i < kMeanCount; ++i) {
        means[i] += get_smoothing_weight(kMeanSpans[i], count) * (value - means[i]);
    }
}

void AdaptivePredictor::update_weights(const Prediction& past, double value, std::size_t horizon) {
    const std::uint64_t outcome_count = count_ - horizon;
    update_means(delayed_means_, past.value, outcome_count);
    const double change = value - past.value;
    const double error = change - past.change;
    mean_squared_error_ +=
        get_smoothing_weight(kErrorSpan, outcome_count) * (error * error - mean_squared_error_);
    const double penalty = kRidgeGain * horizon * (mean_squared_error_ + kMinErrorVariance);
    // One projected Gauss-Seidel sweep, from the previous weights.
    for (std::size_t i = 0; i < kMeanCount; ++i) {
        const double input = delayed_means_[i] - past.value;
        cross_correlation_[i] = kForgettingFactor * cross_correlation_[i] + input * change;
        double residual = cross_correlation_[i];
        for (std::size_t j = 0; j < kMeanCount; ++j) {
            double& correlation = autocorrelation_[i][j];
            correlation =
                kForgettingFactor * correlation + input * (delayed_means_[j] - past.value);
            residual -= i == j ? 0 : correlation * weights_[j];
        }
        weights_[i] = std::max(0.0, residual / (autocorrelation_[i][i] + penalty));
    }
}

double AdaptivePredictor::update(double value, std::size_t horizon) {
    const std::size_t index = count_++ % horizon;
    update_means(means_, value, count_);
    if (count_ > horizon) {
        update_weights(pending_[index], value, horizon);
    } else {
        pending_.emplace_back();
    }
    double change = 0;
    double weight_sum = 0;
    for (std::size_t i = 0; i < kMeanCount; ++i) {
        change += weights_[i] * (means_[i] - value);
        weight_sum += weights_[i];
    }
    change /= std::max(weight_sum, 1.0);
    pending_[index] = {static_cast<float>(value), static_cast<float>(change)};
    return change;
}

double AdaptivePredictor::get_rms_error() const { return std::sqrt(mean_squared_error_); }

}  // namespace agilephy::cqi
