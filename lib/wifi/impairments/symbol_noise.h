// SPDX-License-Identifier: GPL-3.0-or-later
// Measures the noise of each symbol, for LLR weights that follow bursts of interference.
#pragma once

#include "wifi/demodulation/field.h"

namespace agilephy::wifi {

/// Converts the SINRs of a batch to LLR weights, which are lower in symbols whose distance from the
/// constellation significantly exceeds the expected noise.
/// \param points [stream][carrier], with constellation points on odd integers.
/// \param interference The known interference of each symbol, relative to the signal.
/// \param[in,out] sinr [stream][carrier]. The result is llr_per_sinr times the corrected SINR.
void weight_symbols(const Field& field, const ComplexRow* points, const Row& interference,
                    float llr_per_sinr, Row* sinr);

}  // namespace agilephy::wifi
