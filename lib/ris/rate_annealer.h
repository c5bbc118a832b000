// SPDX-License-Identifier: GPL-3.0-or-later
// Simulated annealing of a surface's pattern, for the users' rates over many subcarriers.
#pragma once

#include <cstdint>
#include <vector>

#include "ris/exact_solver.h"
#include "simd/lanes.h"

namespace agilephy {

/// The parameters of one pass over all cells.
struct AnnealingSweep {
    double temperature;  // Relative to the mean change of the objective in the previous sweep.
    double exponent;  // 0 sums the rates; p > 0 takes their (-p)-norm, and infinity their minimum.
};

/// A wideband channel in units of the noise amplitude, with 16 subcarriers in each row. The rate of
/// a user is the sum over its subcarriers of log(1 + |direct + sum(cascade * state)|^2).
struct RateAnnealer {
    std::size_t user_count, rows_per_user, cell_count;
    std::vector<Sample> states;
    std::vector<ComplexRow> cascade;  // [cell][user][row]. Unused lanes are 0.
    std::vector<ComplexRow> direct;   // [user][row].
    std::size_t rows_per_product;     // A product of this many (1 + SNR) terms cannot overflow.

    /// Runs `schedule`, then repeats its last exponent at zero temperature until no change of one
    /// cell raises the objective, for at most `max_descent_sweeps`. Threads may call it
    /// concurrently.
    /// \param[in,out] pattern  cell_count valid state indices.
    /// \return The objective of the result.
    double anneal(const std::vector<AnnealingSweep>& schedule, std::size_t max_descent_sweeps,
                  std::uint32_t seed, std::int64_t* pattern) const;
};

}  // namespace agilephy
