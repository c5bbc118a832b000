// SPDX-License-Identifier: GPL-3.0-or-later
#include "ris/rate_annealer.h"

#include <hwy/cache_control.h>

#include <numeric>
#include <random>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ris/rate_annealer.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

/// A pattern with its response on every subcarrier.
class AnnealingState {
   public:
    AnnealingState(const RateAnnealer& channel, std::uint32_t seed, std::int64_t* pattern)
        : channel_(channel),
          pattern_(pattern),
          response_(channel.direct),
          rates_(channel.user_count),
          order_(channel.cell_count),
          rng_(seed) {
        std::iota(order_.begin(), order_.end(), 0);
        for (const std::size_t cell : order_) add_to_response(cell, channel.states[pattern[cell]]);
    }

    /// Offers each cell its best other state, by the Metropolis rule. Returns the change count.
    std::size_t run_sweep(AnnealingSweep sweep) {
        // Neighbouring cells have similar gains, so a fixed order would bias the result.
        for (std::size_t i = order_.size(); i > 1; --i)
            std::swap(order_[i - 1], order_[std::uint64_t{rng_()} * i >> kRandomBits]);
        const double temperature = sweep.temperature * mean_change_;
        double objective = compute_objective(0, {}, sweep.exponent), total_change = 0;
        std::size_t change_count = 0;
        for (std::size_t i = 0; i < order_.size(); ++i) {
            const std::size_t cell = order_[i];
            prefetch_gains(order_[std::min(i + kPrefetchDistance, order_.size() - 1)]);
            const Sample current = channel_.states[pattern_[cell]];
            std::int64_t best_state = pattern_[cell];
            double best_objective = -1;
            for (std::size_t state = 0; state < channel_.states.size(); ++state) {
                const Sample step = channel_.states[state] - current;
                if (step == Sample{}) continue;
                const double candidate = compute_objective(cell, step, sweep.exponent);
                if (candidate > best_objective) best_objective = candidate, best_state = state;
            }
            const double change = best_objective - objective;
            total_change += std::abs(change);
            if (change > 0 || (temperature > 0 && change > temperature * draw_log_uniform())) {
                add_to_response(cell, channel_.states[best_state] - current);
                pattern_[cell] = best_state;
                objective = best_objective;
                ++change_count;
            }
        }
        mean_change_ = total_change / static_cast<double>(order_.size());
        return change_count;
    }

    /// Returns the objective if `step` were added to the reflection of `cell`.
    double compute_objective(std::size_t cell, Sample step, double exponent) {
        for (std::size_t user = 0; user < rates_.size(); ++user)
            rates_[user] = compute_rate(cell, user, step);
        if (exponent == 0 || rates_.size() == 1)
            return std::accumulate(rates_.begin(), rates_.end(), 0.);
        const double min_rate = *std::min_element(rates_.begin(), rates_.end());
        if (std::isinf(exponent) || min_rate <= 0) return min_rate;
        double sum = 0;
        for (const double rate : rates_) sum += std::pow(min_rate / rate, exponent);
        return min_rate * std::pow(sum, -1 / exponent);
    }

   private:
    static constexpr int kRandomBits = 31;  // Of std::minstd_rand.
    static constexpr std::size_t kPrefetchDistance = 2, kMaxPrefetchedRows = 32;

    HWY_INLINE void prefetch_gains(std::size_t cell) const {
        const ComplexRow* gains = &channel_.cascade[cell * response_.size()];
        for (std::size_t row = 0; row < std::min(response_.size(), kMaxPrefetchedRows); ++row) {
            hwy::Prefetch(gains[row].re.v);
            hwy::Prefetch(gains[row].im.v);
        }
    }

    double draw_log_uniform() {
        return std::log(static_cast<float>(rng_()) / static_cast<float>(rng_.max()));
    }

    /// Accumulates product(1 + SNR) - 1, which keeps its precision at a low SNR, and takes one
    /// logarithm for each product.
    HWY_INLINE double compute_rate(std::size_t cell, std::size_t user, Sample step) const {
        const std::size_t row_count = channel_.rows_per_user;
        const ComplexRow* response = &response_[user * row_count];
        const ComplexRow* gains = &channel_.cascade[cell * response_.size() + user * row_count];
        const C factor = splat(step);
        Row sums;
        for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
            V sum = hn::Zero(df);
            for (std::size_t row = 0; row < row_count;) {
                V excess = hn::Zero(df);
                for (const auto end = std::min(row + channel_.rows_per_product, row_count);
                     row < end; ++row) {
                    const V snr = squared_magnitude(
                        add(load(response[row], lane), mul(load(gains[row], lane), factor)));
                    excess = excess * (snr + splat(1.f)) + snr;
                }
                sum = sum + hn::Log1p(df, excess);
            }
            store(sum, sums.v + lane);
        }
        return sum_lanes(sums);
    }

    HWY_INLINE void add_to_response(std::size_t cell, Sample step) {
        const ComplexRow* gains = &channel_.cascade[cell * response_.size()];
        const C factor = splat(step);
        for (std::size_t row = 0; row < response_.size(); ++row) {
            for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
                store(add(load(response_[row], lane), mul(load(gains[row], lane), factor)),
                      response_[row], lane);
            }
        }
    }

    const RateAnnealer& channel_;
    std::int64_t* pattern_;
    std::vector<ComplexRow> response_;
    std::vector<double> rates_;
    std::vector<std::size_t> order_;
    std::minstd_rand rng_;
    double mean_change_ = 0;
};

double run_anneal(const RateAnnealer& channel, const std::vector<AnnealingSweep>& schedule,
                  std::size_t max_descent_sweeps, std::uint32_t seed, std::int64_t* pattern) {
    AnnealingState state(channel, seed, pattern);
    for (const AnnealingSweep sweep : schedule) state.run_sweep(sweep);
    const double exponent = schedule.back().exponent;
    while (max_descent_sweeps-- && state.run_sweep({0, exponent})) {
    }
    return state.compute_objective(0, {}, exponent);
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_anneal);

double RateAnnealer::anneal(const std::vector<AnnealingSweep>& schedule,
                            std::size_t max_descent_sweeps, std::uint32_t seed,
                            std::int64_t* pattern) const {
    return HWY_DYNAMIC_DISPATCH(run_anneal)(*this, schedule, max_descent_sweeps, seed, pattern);
}

}  // namespace agilephy
#endif
