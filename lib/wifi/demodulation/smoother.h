// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <vector>

#include "simd/planar.h"

namespace agilephy::wifi {

/// Smooths channel gains across subcarriers with a polynomial fit, after removing the mean delay.
/// Mallows' Cp selects the order, so a beamformed channel that is not smooth stays unchanged.
class GainSmoother {
   public:
    /// \param subcarriers Ascending subcarrier numbers that span at most 256.
    explicit GainSmoother(const std::vector<int>& subcarriers);

    /// Smooths one gain per subcarrier, in place. Returns the number of terms in the fit.
    /// \param error_variance The variance of each gain.
    std::size_t smooth(Sample* gains, float error_variance) const;

    /// Returns the mean phase step of the gains from one subcarrier number to the next.
    double estimate_delay_turns(const Sample* gains) const;

    /// Removes the mean delay of `gains` from them, and from `others`.
    void remove_delay(const Sample* gains, const Sample* others, Planar gains_out,
                      Planar others_out) const;

    /// Subtracts the fit of term_count <= 128 terms from one value per subcarrier.
    void subtract_fit(Planar values, std::size_t term_count) const;

   private:
    std::vector<std::size_t> positions_;  ///< Subcarrier numbers, relative to the first.
    std::size_t spacing_;                 ///< The smallest difference between positions.
    std::size_t max_terms_;
    /// Orthonormal polynomials as rows and as columns. Rows are padded to multiples of 64.
    std::vector<float> by_degree_, by_carrier_;
};

}  // namespace agilephy::wifi
