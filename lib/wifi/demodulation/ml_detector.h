// SPDX-License-Identifier: GPL-3.0-or-later
// Max-log maximum-likelihood (ML) detection of two spatial streams.
#pragma once

#include "wifi/demodulation/tracker.h"

namespace agilephy::wifi {

/// It is slow, so it is used only in retries, and only on the carriers where MMSE detection is
/// unreliable. The lower a carrier's SINR, the more constellation points it searches.
class MlDetector {
   public:
    /// Whether a field has two streams whose points each have at least two bits of their own.
    static bool supports_mapping(const BitMapping& mapping) {
        return mapping.n_ss == 2 && mapping.n_bpscs >= 2 && !mapping.dcm;
    }

    /// \param mmse_sinr    The linear SINR after MMSE detection, [stream][carrier].
    /// \param llr_per_sinr The LLR at one unit from a decision boundary, at an SINR of 1.
    void set_channel(const Field& field, const ChannelEstimate& channel,
                     const std::vector<float>& mmse_sinr, float llr_per_sinr);

    /// Overwrites the unreliable carriers' LLRs for the first n lanes of y, [antenna][carrier].
    void refine_llrs(const Field& field, const ComplexRow* y, std::size_t n,
                     const PhaseRotation& rotation, const LlrBuffers& llrs);

    /// The WorkBudget tokens that refine_llrs() costs for each symbol.
    double compute_symbol_cost() const;

    /// One stream on one carrier. With the matched filter's outputs m of this stream and m' of the
    /// other, the points x and x' have this metric, in LLR units and up to a constant:
    ///     (energy - other_energy |leakage|^2) |x|^2
    ///     - 2 Re(conj(x) (energy m - other_energy conj(leakage) m'))
    ///     + other_energy |m' - leakage x - x'|^2
    struct StreamModel {
        std::size_t row, other_row;  ///< Indices in [stream][carrier].
        std::size_t first_bit;       ///< The index in the bit map.
        float energy, other_energy;
        Sample leakage;
        std::size_t window;  ///< The levels to search on each axis, around the zero-forcing point.
    };

   private:
    std::size_t antennas_ = 0;
    std::vector<StreamModel> models_;
    std::vector<Sample> factors_;      ///< The matched filter, [stream][antenna][carrier].
    std::vector<ComplexRow> matched_;  ///< Its output, [stream][carrier].
};

}  // namespace agilephy::wifi
