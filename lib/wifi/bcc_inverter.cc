// SPDX-License-Identifier: GPL-3.0-or-later
// Bit i of word w belongs to trellis step 64 * w + i.
#include "wifi/bcc_inverter.h"

#include <cstring>

#include "wifi/standard.h"
#include "wifi/work_buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/bcc_inverter.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

#ifndef AGILEPHY_BCC_INVERSE
#define AGILEPHY_BCC_INVERSE
namespace agilephy::wifi {
namespace {

constexpr std::size_t kWordBits = 64, kMaxPeriod = 5;
constexpr std::size_t kChunkWords = 60;  // A multiple of every puncturing period and vector size.

/// Adds coded bit `output` of step t - delay to the input bit of each step t in `phases`, which is
/// a bit mask of t modulo the puncturing period.
struct Tap {
    std::size_t output;
    int delay;
    std::size_t phases;
};

struct Inverse {
    std::size_t period;
    std::vector<Tap> taps;
    std::size_t transmitted_phases[2];  ///< Of outputs A and B.
    /// The steps of a chunk that belong to each set of phases.
    std::vector<std::array<std::uint64_t, kChunkWords>> step_masks;
};

/// Solves for the input bits of one puncturing period by Gaussian elimination, with as few earlier
/// coded bits as possible.
std::vector<Tap> find_taps(CodeRate rate) {
    constexpr std::size_t kMemory = kTailBits;
    const std::size_t period = get_numerator(rate),
                      step_count = (kWordBits - kMemory) / period * period;
    // The XOR of the coded bits in `coded` equals that of the input bits in `inputs`.
    struct Equation {
        std::uint64_t inputs, coded[2];
    };
    std::array<Equation, kWordBits> basis{};  // Indexed by the oldest input bit.
    const auto reduce = [&](Equation equation) {
        while (equation.inputs) {
            const Equation& pivot = basis[__builtin_ctzll(equation.inputs)];
            if (!pivot.inputs) break;
            equation = {equation.inputs ^ pivot.inputs,
                        {equation.coded[0] ^ pivot.coded[0], equation.coded[1] ^ pivot.coded[1]}};
        }
        return equation;
    };
    for (std::size_t i = 2 * step_count; i-- > 0;) {
        if (get_puncturing_mask(rate)[i % (2 * period)] == '0') continue;
        Equation equation{};
        for (unsigned bit = 0; bit <= kMemory; ++bit)
            equation.inputs |= std::uint64_t{compute_bcc_output(1 << bit, i % 2)} << (i / 2 + bit);
        equation.coded[i % 2] = std::uint64_t{1} << i / 2;
        equation = reduce(equation);
        if (equation.inputs) basis[__builtin_ctzll(equation.inputs)] = equation;
    }
    std::vector<Tap> taps;
    for (std::size_t step = step_count - period; step < step_count; ++step) {
        const Equation solution = reduce({std::uint64_t{1} << (step + kMemory), {}});
        for (std::size_t i = 0; i < 2 * step_count; ++i) {
            if (!(solution.coded[i % 2] >> i / 2 & 1)) continue;
            const Tap tap{i % 2, static_cast<int>(step) - static_cast<int>(i / 2), 0};
            auto same = std::find_if(taps.begin(), taps.end(), [&](const Tap& other) {
                return other.output == tap.output && other.delay == tap.delay;
            });
            if (same == taps.end()) same = taps.insert(same, tap);
            same->phases |= std::size_t{1} << step % period;
        }
    }
    return taps;
}

Inverse make_inverse(CodeRate rate) {
    const std::size_t period = get_numerator(rate);
    Inverse inverse{period, find_taps(rate), {}, {}};
    for (std::size_t i = 0; i < 2 * period; ++i)
        inverse.transmitted_phases[i % 2] |= (get_puncturing_mask(rate)[i] == '1') << i / 2;
    inverse.step_masks.resize(1 << period);
    for (std::size_t phases = 0; phases < inverse.step_masks.size(); ++phases) {
        auto& mask = inverse.step_masks[phases];
        for (std::size_t step = 0; step < period * kWordBits; ++step)
            mask[step / kWordBits] |= std::uint64_t{phases >> step % period & 1}
                                      << step % kWordBits;
        for (std::size_t w = period; w < kChunkWords; ++w) mask[w] = mask[w - period];
    }
    return inverse;
}

}  // namespace
}  // namespace agilephy::wifi
#endif

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

namespace {

constexpr hn::CappedTag<std::uint64_t, 4> dw;
using Words = hn::Vec<decltype(dw)>;

/// Packs the hard decisions on outputs A and B of 64 steps.
HWY_INLINE void pack_signs(const std::int8_t* llrs, std::uint64_t& a, std::uint64_t& b) {
    const hn::CappedTag<std::int8_t, 32> d8;
    a = b = 0;
#pragma GCC unroll 4
    for (std::size_t step = 0; step < kWordBits; step += hn::Lanes(d8)) {
        const auto early = hn::LoadU(d8, llrs + 2 * step),
                   late = hn::LoadU(d8, llrs + 2 * step + hn::Lanes(d8));
        const auto pack = [&](auto values) HWY_ATTR {
            std::uint8_t octets[8]{};
            hn::StoreMaskBits(d8, values > hn::Zero(d8), octets);
            std::uint32_t bits = 0;
            std::memcpy(&bits, octets, hn::Lanes(d8) / 8);
            return std::uint64_t{bits} << step;
        };
        a |= pack(hn::ConcatEven(d8, late, early));
        b |= pack(hn::ConcatOdd(d8, late, early));
    }
}

/// Loads a bit stream that is delayed by -63 to 63 steps.
HWY_INLINE Words load_delayed(const std::uint64_t* words, int delay) {
    if (delay <= 0) words += 1, delay += int{kWordBits};
    if (delay == int{kWordBits}) return hn::LoadU(dw, words - 1);
    return hn::Or(hn::ShiftLeftSame(hn::LoadU(dw, words), delay),
                  hn::ShiftRightSame(hn::LoadU(dw, words - 1), int{kWordBits} - delay));
}

/// Zeros the steps from `end` on in words [first, last), where `words` points to word `first`.
HWY_INLINE void clear_steps(std::uint64_t* words, std::size_t first, std::size_t last,
                            std::size_t end) {
    for (std::size_t w = std::max(first, end / kWordBits); w < last; ++w)
        words[w - first] &= w == end / kWordBits ? (std::uint64_t{1} << end % kWordBits) - 1 : 0;
}

}  // namespace

/// `bits` has a zero word before it, and a margin of one vector.
bool invert_chunks(const std::int8_t* llrs, std::size_t n_bits, const Inverse& inverse,
                   std::uint64_t* HWY_RESTRICT bits) {
    const std::size_t step_count = n_bits + kTailBits,
                      word_count = (step_count + kWordBits - 1) / kWordBits;
    // A chunk of each output, between the previous word and the next.
    std::uint64_t padded[2][kChunkWords + 2];
    padded[0][0] = padded[1][0] = 0;
    std::uint64_t* const coded[]{padded[0] + 1, padded[1] + 1};
    // The first chunk is short, because most noisy inputs have an error in it.
    for (std::size_t first = 0, n = 0; first < word_count; first += n, bits += n) {
        for (auto& words : padded) words[0] = words[n];
        n = std::min(first ? kChunkWords : 4 * inverse.period, word_count - first);
        const std::size_t padded_n = (n + 3) / 4 * 4;
        for (std::size_t w = 0; w <= n && first + w < word_count; ++w)
            pack_signs(llrs + 2 * kWordBits * (first + w), coded[0][w], coded[1][w]);
        for (std::uint64_t* words : coded)
            clear_steps(words, first, first + padded_n + 1, step_count);
        std::fill_n(bits, padded_n, 0);
        for (const Tap& tap : inverse.taps) {
            const std::uint64_t *const mask = inverse.step_masks[tap.phases].data(),
                                       *const words = coded[tap.output];
            const int delay = tap.delay;
            for (std::size_t w = 0; w < n; w += hn::Lanes(dw)) {
                const Words term = hn::And(load_delayed(words + w, delay), hn::LoadU(dw, mask + w));
                hn::StoreU(hn::Xor(hn::LoadU(dw, bits + w), term), dw, bits + w);
            }
        }
        clear_steps(bits, first, first + padded_n, n_bits);
        Words errors = hn::Zero(dw);
        for (std::size_t w = 0; w < n; w += hn::Lanes(dw)) {
#pragma GCC unroll 2
            for (std::size_t output = 0; output < 2; ++output) {
                Words difference = hn::LoadU(dw, coded[output] + w);
#pragma GCC unroll 7
                for (int delay = 0; delay <= int{kTailBits}; ++delay) {
                    if (compute_bcc_output(1 << (kTailBits - delay), output))
                        difference = hn::Xor(difference, load_delayed(bits + w, delay));
                }
                const auto& mask = inverse.step_masks[inverse.transmitted_phases[output]];
                errors = hn::Or(errors, hn::And(difference, hn::LoadU(dw, &mask[w])));
            }
        }
        if (!hn::AllTrue(dw, errors == hn::Zero(dw))) return false;
    }
    return true;
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(invert_chunks);

const std::uint8_t* wifi::BccInverter::invert(const std::int8_t* llrs, std::size_t n_bits,
                                              CodeRate rate) {
    static const auto inverses = [] {
        std::array<Inverse, kMaxPeriod + 1> table;
        for (const CodeRate entry :
             {CodeRate::k1_2, CodeRate::k2_3, CodeRate::k3_4, CodeRate::k5_6})
            table[get_numerator(entry)] = make_inverse(entry);
        return table;
    }();
    constexpr std::size_t kMarginWords = 8;
    ensure_size(bits_, n_bits / kWordBits + kMarginWords);
    const bool is_codeword =
        HWY_DYNAMIC_DISPATCH(invert_chunks)(llrs, n_bits, inverses[get_numerator(rate)], &bits_[1]);
    return is_codeword ? reinterpret_cast<const std::uint8_t*>(&bits_[1]) : nullptr;
}

}  // namespace agilephy
#endif
