// SPDX-License-Identifier: GPL-3.0-or-later
// Converts between the constellation points of a batch and the LLRs of its coded bits.
#pragma once

#include <cstdint>

#include "wifi/demodulation/field.h"

namespace agilephy::wifi {

class Demapper {
   public:
    /// Must precede each pass of demap() or remap() over a field.
    void reset(const Field& field);

    /// Writes the LLRs of the first n lanes, deinterleaved and depunctured, one symbol after the
    /// other. Positive favours a 1.
    /// \param points  [stream][carrier], scaled so that constellation points lie on odd integers.
    /// \param weights [stream][carrier]: the LLR of a point one unit from its decision boundary.
    void demap(const Field& field, const ComplexRow* points, const float* weights, std::size_t n,
               const LlrBuffers& llrs);
    /// The same with a weight for each symbol.
    void demap(const Field& field, const ComplexRow* points, const Row* weights, std::size_t n,
               const LlrBuffers& llrs);

    /// The inverse: maps the signs of the LLRs of n symbols to data carriers of unit mean power.
    void remap(const Field& field, const LlrBuffers& llrs, std::size_t n, ComplexRow* points);

    /// One coded bit of each symbol in a batch.
    struct alignas(16) LlrRow {
        std::int8_t v[kLanes];
    };

   private:
    std::vector<LlrRow> rows_;
};

}  // namespace agilephy::wifi
