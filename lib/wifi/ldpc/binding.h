// SPDX-License-Identifier: GPL-3.0-or-later
// The LDPC code on its own in agilephy._kernels, for tests and benchmarks.
#pragma once

#include <pybind11/numpy.h>

#include "wifi/bit_stream.h"
#include "wifi/ldpc/decoder.h"
#include "wifi/ldpc/encoder.h"

namespace agilephy::wifi {

inline CodeRate get_code_rate(std::size_t rate_numerator) {
    if (rate_numerator < 1 || rate_numerator == 4 || rate_numerator > 5)
        throw std::invalid_argument("rate_numerator must be 1, 2, 3 or 5");
    return static_cast<CodeRate>(rate_numerator);
}

/// Returns the layout of whole codewords, without shortening or puncturing.
inline CodewordLayout make_plain_layout(std::size_t codeword_bits, std::size_t rate_numerator,
                                        std::size_t codeword_count) {
    if (codeword_bits != 648 && codeword_bits != 1296 && codeword_bits != 1944)
        throw std::invalid_argument("codeword_bits must be 648, 1296 or 1944");
    const CodeRate rate = get_code_rate(rate_numerator);
    return {rate, codeword_count, codeword_bits,
            codeword_count * count_data_bits(codeword_bits, rate)};
}

inline void bind_ldpc(pybind11::module_& module) {
    namespace py = pybind11;
    module.def("encode_ldpc", [](std::string payload, std::size_t codeword_bits,
                                 std::size_t rate_numerator, std::size_t codeword_count) {
        const CodewordLayout layout =
            make_plain_layout(codeword_bits, rate_numerator, codeword_count);
        payload.resize(layout.payload_bits / 8 + 1 + kBitStreamMargin);
        const std::size_t coded_octets = codeword_count * codeword_bits / 8;
        std::string coded(coded_octets + kBitStreamMargin, 0);
        encode_codewords(layout, reinterpret_cast<const std::uint8_t*>(payload.data()),
                         reinterpret_cast<std::uint8_t*>(coded.data()));
        return py::bytes(coded.data(), coded_octets);
    });
    module.def("decode_ldpc", [](py::array_t<std::int8_t, py::array::c_style> llrs,
                                 std::size_t codeword_bits, std::size_t rate_numerator) {
        const CodewordLayout layout = make_plain_layout(
            codeword_bits, rate_numerator,
            static_cast<std::size_t>(llrs.size()) / std::max<std::size_t>(codeword_bits, 1));
        std::string payload((layout.payload_bits + 7) / 8, 0);
        std::size_t converged_count = 0;
        for (std::size_t i = 0; i < layout.n_codewords; ++i) {
            converged_count += decode_codeword(layout, i, llrs.data(),
                                               reinterpret_cast<std::uint8_t*>(payload.data()))
                                   .converged;
        }
        return py::make_tuple(py::bytes(payload), converged_count);
    });
}

}  // namespace agilephy::wifi
