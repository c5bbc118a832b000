// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/ppdu/codewords.h"

#include <algorithm>

namespace agilephy::wifi {

CodewordLayout CodewordLayout::select(std::size_t payload_bits, std::size_t coded_bits,
                                      CodeRate rate) {
    // N_avbits >= N_pld + margin * (1 - R).
    const auto has_margin = [&](std::size_t margin) {
        return (coded_bits - payload_bits) * (get_numerator(rate) + 1) >= margin;
    };
    CodewordLayout layout{rate, 1, 1944, payload_bits};
    if (coded_bits <= 648) {
        layout.codeword_bits = has_margin(912) ? 1296 : 648;
    } else if (coded_bits <= 1296) {
        layout.codeword_bits = has_margin(1464) ? 1944 : 1296;
    } else if (coded_bits > 2592) {
        const std::size_t information_bits = count_data_bits(1944, rate);
        layout.n_codewords = (payload_bits + information_bits - 1) / information_bits;
    } else if (coded_bits > 1944) {
        layout.n_codewords = 2;
        layout.codeword_bits = has_margin(2916) ? 1944 : 1296;
    }
    layout.shortened_bits =
        layout.n_codewords * count_data_bits(layout.codeword_bits, rate) - payload_bits;
    layout.set_coded_bits(coded_bits);
    return layout;
}

bool CodewordLayout::needs_extra_symbol() const {
    const std::size_t parity_bits = n_codewords * codeword_bits / (get_numerator(rate) + 1);
    return (10 * punctured_bits > parity_bits &&
            10 * shortened_bits < 12 * punctured_bits * get_numerator(rate)) ||
           10 * punctured_bits > 3 * parity_bits;
}

void CodewordLayout::set_coded_bits(std::size_t coded_bits) {
    const std::size_t unshortened_bits = n_codewords * codeword_bits - shortened_bits;
    punctured_bits = unshortened_bits - std::min(unshortened_bits, coded_bits);
    repeated_bits = coded_bits - std::min(unshortened_bits, coded_bits);
}

std::size_t CodewordLayout::count_codewords(std::size_t coded_bits) const {
    if (get_extent(n_codewords).coded_offset <= coded_bits) return n_codewords;
    std::size_t count = 0;
    while (get_extent(count + 1).coded_offset <= coded_bits) ++count;
    return count;
}

CodewordExtent CodewordLayout::get_extent(std::size_t index) const {
    // Each total is divided evenly, and the first codewords take one bit each of the remainder.
    const auto count_own = [&](std::size_t total) {
        return total / n_codewords + (index < total % n_codewords);
    };
    const auto count_preceding = [&](std::size_t total) {
        return total / n_codewords * index + std::min(index, total % n_codewords);
    };
    const std::size_t information_bits = count_data_bits(codeword_bits, rate);
    return {index * information_bits - count_preceding(shortened_bits),
            index * codeword_bits - count_preceding(shortened_bits) -
                count_preceding(punctured_bits) + count_preceding(repeated_bits),
            information_bits - count_own(shortened_bits),
            codeword_bits - information_bits - count_own(punctured_bits), count_own(repeated_bits)};
}

}  // namespace agilephy::wifi
