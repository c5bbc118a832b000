// SPDX-License-Identifier: GPL-3.0-or-later
// Exponentially weighted least squares, and the RLS predictor that uses it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "predict/history.h"

namespace agilephy::predict {

/// Fits a target by up to N features. It stores the normal equations, where standard RLS stores
/// their inverse: the weights are equal, but a constant input causes no covariance windup.
template <std::size_t N>
class LeastSquares {
   public:
    using Vector = std::array<double, N>;

    /// Adds a row, after multiplying the weight of the earlier ones by `forgetting`.
    void add_row(const Vector& features, double target, double weight, double forgetting,
                 std::size_t n = N) {
        ++row_count_;
        for (std::size_t i = 0; i < n; ++i) {
            const double weighted = weight * features[i];
            for (std::size_t j = 0; j < n; ++j)
                gram_[i][j] = forgetting * gram_[i][j] + weighted * features[j];
            cross_[i] = forgetting * cross_[i] + weighted * target;
        }
    }

    /// Updates the weights by L D L^T, with a ridge term that decays with the row count.
    void solve(std::size_t n = N) {
        const double ridge = kRidge + kInitialRidge / (row_count_ * row_count_);
        Vector scaled;
        for (std::size_t i = 0; i < n; ++i) {
            double pivot = gram_[i][i] * (1 + ridge), residual = cross_[i];
            for (std::size_t j = 0; j < i; ++j) {
                scaled[j] = gram_[i][j];
                for (std::size_t k = 0; k < j; ++k) scaled[j] -= scaled[k] * lower_[j][k];
                lower_[i][j] = scaled[j] * inverse_diagonal_[j];
                pivot -= scaled[j] * lower_[i][j];
                residual -= lower_[i][j] * weights_[j];
            }
            inverse_diagonal_[i] = pivot > kMinPivot ? 1 / pivot : 0;
            weights_[i] = residual;
        }
        for (std::size_t i = n; i-- > 0;) {
            weights_[i] *= inverse_diagonal_[i];
            for (std::size_t j = i + 1; j < n; ++j) weights_[i] -= lower_[j][i] * weights_[j];
        }
    }

    double estimate(const Vector& features, std::size_t n = N) const {
        double sum = 0;
        for (std::size_t i = 0; i < n; ++i) sum += weights_[i] * features[i];
        return sum;
    }

    /// Returns the statistical leverage of `features`: the variance of `estimate`, relative to that
    /// of a row of weight 1.
    double compute_leverage(Vector features) const {
        double sum = 0;
        for (std::size_t i = 0; i < N; ++i) {
            for (std::size_t j = 0; j < i; ++j) features[i] -= lower_[i][j] * features[j];
            sum += features[i] * features[i] * inverse_diagonal_[i];
        }
        return sum;
    }

   private:
    static constexpr double kRidge = 1e-9, kInitialRidge = 100;  // Relative to feature power.
    static constexpr double kMinPivot = 1e-200;
    double row_count_ = 0;
    Vector gram_[N]{}, cross_{}, lower_[N]{}, inverse_diagonal_{}, weights_{};
};

/// Predicts the displacement over the horizon from the last `order` differences.
class Rls {
   public:
    static constexpr std::size_t kMaxOrder = 32;

    Rls(std::size_t order, double forgetting, std::size_t horizon)
        : order_(order), horizon_(horizon), forgetting_(forgetting), history_(horizon + order) {}

    void initialize(double x) { history_.fill(x); }

    double step(double x, bool) {
        // A constant order lets the compiler unroll the loops.
        return order_ == kDefaultOrder ? predict<kDefaultOrder>(x) : predict<0>(x);
    }

   private:
    static constexpr std::size_t kDefaultOrder = 4;

    /// `ConstantOrder` is `order_`, or 0.
    template <std::size_t ConstantOrder>
    [[gnu::flatten]] double predict(double x) {
        const std::size_t order = ConstantOrder ? ConstantOrder : order_;
        history_.push(x);
        if (load_differences(horizon_, order)) {
            fit_.add_row(differences_, x - history_[horizon_], 1, forgetting_, order);
            fit_.solve(order);
        }
        load_differences(0, order);
        return x + fit_.estimate(differences_, order);
    }

    /// Returns whether any difference is nonzero.
    bool load_differences(std::size_t age, std::size_t order) {
        bool has_motion = false;
        for (std::size_t i = 0; i < order; ++i) {
            differences_[i] = history_[age + i] - history_[age + i + 1];
            has_motion |= differences_[i] != 0;
        }
        return has_motion;
    }

    std::size_t order_, horizon_;
    double forgetting_;
    History<double> history_;
    LeastSquares<kMaxOrder> fit_;
    LeastSquares<kMaxOrder>::Vector differences_{};
};

}  // namespace agilephy::predict
