// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace agilephy::cqi {

/// Predicts a sequence `horizon` values ahead, from that sequence's own past only.
///
/// The prediction is a convex combination of the last value and of its exponential means. The
/// weights start at the last value, and follow a nonnegative ridge regression with exponential
/// forgetting on the predictions whose outcome is already known. Trained models depend on every
/// constant of this class.
class AdaptivePredictor {
   public:
    /// Appends `value`, and returns the predicted change over the next `horizon` values.
    /// `horizon` is at least 1, and the same in every call.
    double update(double value, std::size_t horizon);

    /// The recent RMS error of the predictions; 0 before the first outcome.
    double get_rms_error() const;

   private:
    static constexpr std::size_t kMeanCount = 5;
    using Vector = std::array<double, kMeanCount>;

    struct Prediction {
        float value;
        float change;
    };

    static void update_means(Vector& means, double value, std::uint64_t count);
    void update_weights(const Prediction& past, double value, std::size_t horizon);

    std::vector<Prediction> pending_;  ///< A ring buffer of the last `horizon` predictions.
    std::uint64_t count_ = 0;
    Vector means_{};
    Vector delayed_means_{};  ///< `means_` as it was `horizon` values ago.
    std::array<Vector, kMeanCount> autocorrelation_{};
    Vector cross_correlation_{};
    Vector weights_{};
    double mean_squared_error_ = 0;
};

}  // namespace agilephy::cqi
