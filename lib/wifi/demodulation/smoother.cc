// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/smoother.h"

#include <numeric>

#include "wifi/fft.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kMaxTerms = 128;  // Enough for 0.8 us of delays in 80 MHz.
constexpr float kTermPenalty = 2.5f;    // Above Mallows' 2, so that fewer noise terms are kept.

constexpr std::size_t pad_row(std::size_t n) { return (n + 63) / 64 * 64; }

}  // namespace

GainSmoother::GainSmoother(const std::vector<int>& subcarriers)
    : spacing_(kMaxFftSize), max_terms_(std::min(subcarriers.size(), kMaxTerms)) {
    const std::size_t n = subcarriers.size();
    for (std::size_t c = 0; c < n; ++c) {
        positions_.push_back(static_cast<std::size_t>(subcarriers[c] - subcarriers[0]));
        if (c) spacing_ = std::min(spacing_, positions_[c] - positions_[c - 1]);
    }
    by_degree_.resize(max_terms_ * pad_row(n));
    by_carrier_.resize(n * pad_row(max_terms_));
    std::vector<std::vector<double>> p(max_terms_, std::vector<double>(n, 1));
    for (std::size_t m = 0; m < max_terms_; ++m) {
        for (std::size_t c = 0; m && c < n; ++c) p[m][c] = p[m - 1][c] * subcarriers[c];
        // Only the last two polynomials have a projection, except for rounding errors.
        for (std::size_t degree = m; degree-- > 0;) {
            const auto& lower = p[degree];
            const double projection =
                std::inner_product(lower.begin(), lower.end(), p[m].begin(), 0.0);
            for (std::size_t c = 0; c < n; ++c) p[m][c] -= projection * lower[c];
        }
        const double norm =
            std::sqrt(std::inner_product(p[m].begin(), p[m].end(), p[m].begin(), 0.0));
        for (std::size_t c = 0; c < n; ++c) {
            p[m][c] /= norm;
            by_degree_[m * pad_row(n) + c] = by_carrier_[c * pad_row(max_terms_) + m] =
                static_cast<float>(p[m][c]);
        }
    }
}

double GainSmoother::estimate_delay_turns(const Sample* gains) const {
    Sample correlation;
    for (std::size_t c = 1; c < positions_.size(); ++c) {
        if (positions_[c] - positions_[c - 1] == spacing_)
            correlation += gains[c] * std::conj(gains[c - 1]);
    }
    return compute_phase_turns(correlation) / static_cast<double>(spacing_);
}

void GainSmoother::remove_delay(const Sample* gains, const Sample* others, Planar gains_out,
                                Planar others_out) const {
    PlanarArray<kMaxFftSize> ramp;
    generate_phasors(pad_row(positions_.back() + 1), 1,
                     static_cast<float>(-estimate_delay_turns(gains)), ramp.span());
    for (const auto& [in, out] : {std::pair{gains, gains_out}, std::pair{others, others_out}}) {
        for (std::size_t c = 0; c < positions_.size(); ++c) {
            const Sample value = in[c] * ramp[positions_[c]];
            out.re[c] = value.real();
            out.im[c] = value.imag();
        }
    }
}

void GainSmoother::subtract_fit(Planar values, std::size_t term_count) const {
    const std::size_t n = positions_.size();
    PlanarArray<kMaxFftSize> coefficients, fit;
    combine_rows(values, by_carrier_.data(), n, pad_row(max_terms_), coefficients.span());
    combine_rows(coefficients.span(), by_degree_.data(), term_count, pad_row(n), fit.span());
    for (std::size_t c = 0; c < n; ++c) {
        values.re[c] -= fit.re[c];
        values.im[c] -= fit.im[c];
    }
}

std::size_t GainSmoother::smooth(Sample* gains, float error_variance) const {
    const std::size_t n = positions_.size();
    PlanarArray<kMaxFftSize> ramp, values, coefficients, fit;
    generate_phasors(pad_row(positions_.back() + 1), 1,
                     static_cast<float>(estimate_delay_turns(gains)), ramp.span());
    for (std::size_t c = 0; c < n; ++c) values.set(c, gains[c] * std::conj(ramp[positions_[c]]));
    combine_rows(values.span(), by_carrier_.data(), n, pad_row(max_terms_), coefficients.span());

    std::size_t term_count = max_terms_;
    float cost = 0, min_cost = 0;
    for (std::size_t m = max_terms_ - 1; m > 0; --m) {
        cost += power(coefficients[m]) - kTermPenalty * error_variance;
        if (cost < min_cost) {
            min_cost = cost;
            term_count = m;
        }
    }
    combine_rows(coefficients.span(), by_degree_.data(), term_count, pad_row(n), fit.span());
    if (max_terms_ < n) {
        float residual = 0;
        for (std::size_t c = 0; c < n; ++c) residual += power(values[c] - fit[c]);
        if (residual > kTermPenalty * error_variance * static_cast<float>(n - term_count)) return n;
    }
    for (std::size_t c = 0; c < n; ++c) gains[c] = fit[c] * ramp[positions_[c]];
    return term_count;
}

}  // namespace agilephy::wifi
