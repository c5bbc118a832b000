// SPDX-License-Identifier: GPL-3.0-or-later
// A state holds the last six input bits, oldest lowest. A group is six trellis steps, so the states
// at the group boundaries are the decoded bits.
//
// A path metric has 16 bits: ten for the cost, above one tag bit for each step of the group. A tag
// is a coded bit of the path, and Min() selects it together with the cost. A state and its tags
// determine the state at the group's start, so there are no separate decision bits.
#include "wifi/viterbi.h"

#include <array>
#include <cstring>
#include <memory>

#include "wifi/standard.h"
#include "wifi/work_buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/viterbi.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

#ifndef AGILEPHY_VITERBI_CONSTANTS
#define AGILEPHY_VITERBI_CONSTANTS
namespace agilephy {
namespace {

constexpr std::size_t kStateCount = 64, kGroupSteps = 6, kGroupLlrs = 2 * kGroupSteps;
constexpr std::size_t kGroupMetrics = kStateCount * kLanes;  // Laid out [state][segment].
constexpr int kCostUnit = 1 << kGroupSteps;

/// The coded bit that is the tag of a step. Rate 3/4 sends only B in every third step.
constexpr std::size_t get_tag_output(std::size_t step) { return step % 3 == 2; }

constexpr unsigned compute_outputs(unsigned state) {
    return 2 * wifi::compute_bcc_output(state, 0) + wifi::compute_bcc_output(state, 1);
}

/// How the three steps from states 8j to 8j + 7 differ from those of j = 0. The code is linear, so
/// each difference is an XOR mask.
struct Block {
    std::size_t output_masks[3];
    /// At rate 3/4, inverting a punctured step's one output is the same as inverting its input bit.
    std::size_t input_mask;
};

constexpr auto kBlocks = [] {
    std::array<Block, 8> blocks{};
    for (unsigned j = 0; j < blocks.size(); ++j) {
        const unsigned second = wifi::compute_bcc_output(j << 2, get_tag_output(1)),
                       third = wifi::compute_bcc_output(j << 1 | second << 5, get_tag_output(2));
        blocks[j] = {{compute_outputs(j << 3), compute_outputs(j << 2), compute_outputs(j << 1)},
                     second << 1 | third << 2};
    }
    return blocks;
}();

/// Sixteen segments of `length` groups, which start `stride` groups apart.
struct Segments {
    const std::int8_t* llrs;
    std::size_t stride, length;
    bool starts_in_state_zero;  ///< Of the first segment. The others' states are unknown.
};

}  // namespace
}  // namespace agilephy
#endif

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<std::int16_t, kLanes> dm;
using Metrics = hn::Vec<decltype(dm)>;

/// Returns the LLR pairs of each step of a group, with one segment in each lane.
HWY_INLINE void load_group(const std::int8_t* llrs, std::size_t llr_stride,
                           Metrics (&pairs)[kGroupSteps]) {
    const hn::Repartition<std::int8_t, decltype(dm)> d8;
    const hn::Repartition<std::int32_t, decltype(dm)> d32;
    const hn::Repartition<std::int64_t, decltype(dm)> d64;
    hn::Vec<decltype(d32)> early[4], late[4];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) {
        const auto load_segment = [&](std::size_t segment) HWY_ATTR {
            return hn::BitCast(dm, load_blocks(d8, [&](std::size_t block) {
                                   return llrs + (8 * block + segment) * llr_stride;
                               }));
        };
        const Metrics even = load_segment(2 * i), odd = load_segment(2 * i + 1);
        early[i] = hn::BitCast(d32, hn::InterleaveLower(dm, even, odd));
        late[i] = hn::BitCast(d32, hn::InterleaveUpper(dm, even, odd));
    }
    const auto merge = [&](std::size_t step, auto first, auto second) HWY_ATTR {
        const auto a = hn::BitCast(d64, first), b = hn::BitCast(d64, second);
        pairs[step] = hn::BitCast(dm, hn::InterleaveLower(d64, a, b));
        pairs[step + 1] = hn::BitCast(dm, hn::InterleaveUpper(d64, a, b));
    };
    merge(0, hn::InterleaveLower(d32, early[0], early[1]),
          hn::InterleaveLower(d32, early[2], early[3]));
    merge(2, hn::InterleaveUpper(d32, early[0], early[1]),
          hn::InterleaveUpper(d32, early[2], early[3]));
    merge(4, hn::InterleaveLower(d32, late[0], late[1]),
          hn::InterleaveLower(d32, late[2], late[3]));
}

/// The cost and tag of each output 2A + B of a step. In a punctured step, only [1] is set: the cost
/// of a 1 in the transmitted bit, relative to that of a 0.
using BranchCosts = Metrics[4];

HWY_INLINE void compute_branch_costs(Metrics pair, std::size_t step, bool is_punctured,
                                     Metrics offset, BranchCosts& costs) {
    const Metrics llrs[]{hn::ShiftRight<2>(hn::ShiftLeft<8>(pair)),
                         hn::ShiftLeft<kGroupSteps>(hn::ShiftRight<8>(pair))};
    Metrics one_costs[]{hn::Neg(llrs[0]), hn::Neg(llrs[1])};
    Metrics& tagged = one_costs[get_tag_output(step)];
    tagged = tagged + hn::Set(dm, static_cast<std::int16_t>(1 << step));
    if (is_punctured) {
        costs[1] = tagged;
        return;
    }
    costs[0] = hn::Max(llrs[0], hn::Zero(dm)) + hn::Max(llrs[1], hn::Zero(dm)) + offset;
    costs[1] = costs[0] + one_costs[1];
    costs[2] = costs[0] + one_costs[0];
    costs[3] = costs[1] + one_costs[0];
}

/// Add-compare-select of step kStep of a half group, on the eight states that descend from states 0
/// to 7. The branch with output i has the cost costs[i ^ output_mask].
template <bool kIsPunctured, unsigned kStep>
HWY_INLINE void run_butterflies(Metrics (&metrics)[8], const BranchCosts& costs,
                                std::size_t output_mask) {
    constexpr unsigned kOldBits = 3 - kStep;
    Metrics next[8];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; ++i) {
        const unsigned state = 2 * i % (1 << kOldBits) | 2 * i >> kOldBits << (3 + kOldBits);
        const Metrics even = metrics[2 * i], odd = metrics[2 * i + 1];
        if constexpr (kIsPunctured) {
            const bool is_one = wifi::compute_bcc_output(state, get_tag_output(kStep));
            next[i + 4 * is_one] = hn::Min(even, odd + costs[1]);
            next[i + 4 * !is_one] = hn::Min(even + costs[1], odd);
        } else {
            const Metrics direct = costs[compute_outputs(state) ^ output_mask],
                          inverted = costs[compute_outputs(state) ^ output_mask ^ 3];
            next[i] = hn::Min(even + direct, odd + inverted);
            next[i + 4] = hn::Min(even + inverted, odd + direct);
        }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i) metrics[i] = next[i];
}

/// Advances three steps, eight states at a time, which then stay in registers. The first half of a
/// group clears the tags, and the second updates `minimum`.
template <bool kIsRate34, bool kIsFirstHalf>
HWY_INLINE void run_half_group(const std::int16_t* HWY_RESTRICT in, const BranchCosts* costs,
                               std::int16_t* HWY_RESTRICT out, Metrics& minimum) {
// Unrolling saves a tenth of the time, but takes minutes to compile with emulated vectors.
#if HWY_TARGET <= HWY_AVX2
#pragma GCC unroll 8
#endif
    for (const Block& block : kBlocks) {
        Metrics metrics[8];
#pragma GCC unroll 8
        for (Metrics& metric : metrics) {
            metric = hn::Load(dm, in);
            if (kIsFirstHalf) metric = hn::And(metric, hn::Set(dm, -kCostUnit));
            in += kLanes;
        }
        run_butterflies<false, 0>(metrics, costs[0], block.output_masks[0]);
        run_butterflies<kIsRate34, 1>(metrics, costs[1], block.output_masks[1]);
        run_butterflies<kIsRate34, 2>(metrics, costs[2], block.output_masks[2]);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 8; i += 2) {
            std::int16_t* const pair = out + 8 * kLanes * (kIsRate34 ? i ^ block.input_mask : i);
            hn::Store(metrics[i], dm, pair);
            hn::Store(metrics[i + 1], dm, pair + 8 * kLanes);
            if (!kIsFirstHalf && (i == 0 || !kIsRate34))
                minimum = hn::Min(minimum, hn::Min(metrics[i], metrics[i + 1]));
        }
        out += kLanes;
    }
}

/// Each group subtracts the previous minimum from the costs. Every state is six steps from the best
/// state, so no cost exceeds that minimum by more than 14 * kMaxLlr, or 10 * kMaxLlr at rate 3/4.
/// There, the four punctured steps can lower all costs by 4 * kMaxLlr, and the minimum is over only
/// a quarter of the states, so it can be 2 * kMaxLlr too high.
template <bool kIsRate34>
HWY_INLINE void run_groups(const Segments& segments, std::int16_t* metrics,
                           std::int16_t* best_states) {
    constexpr int kMinCost = INT16_MIN + (kIsRate34 ? 6 * wifi::kMaxLlr * kCostUnit : 0);
    constexpr int kImpossibleCost = 4 * wifi::kMaxLlr * kCostUnit;
    const std::size_t llr_stride = kGroupLlrs * segments.stride;
    for (std::size_t lane = 0; lane < kLanes; lane += hn::Lanes(dm)) {
        std::int16_t* current = metrics + lane;
        const Metrics initial = hn::IfThenElseZero(
            hn::FirstN(dm, !lane && segments.starts_in_state_zero), hn::Set(dm, kImpossibleCost));
        Metrics minimum = hn::Set(dm, kIsRate34 ? 2 * wifi::kMaxLlr * kCostUnit : 0);
        for (std::size_t state = 0; state < kStateCount; ++state)
            hn::Store(state ? initial : hn::Zero(dm), dm, current + state * kLanes);
        for (std::size_t group = 0; group < segments.length; ++group, current += kGroupMetrics) {
            Metrics pairs[kGroupSteps];
            load_group(segments.llrs + lane * llr_stride + group * kGroupLlrs, llr_stride, pairs);
            const Metrics offset =
                hn::Set(dm, kMinCost) - hn::And(minimum, hn::Set(dm, -kCostUnit));
            BranchCosts costs[3];
            const auto set_costs = [&](std::size_t first_step) HWY_ATTR {
#pragma GCC unroll 3
                for (std::size_t i = 0; i < 3; ++i) {
                    compute_branch_costs(pairs[first_step + i], first_step + i, kIsRate34 && i,
                                         first_step + i ? hn::Zero(dm) : offset, costs[i]);
                }
            };
            alignas(64) std::int16_t middle[kGroupMetrics];
            set_costs(0);
            run_half_group<kIsRate34, true>(current, costs, middle, minimum);
            set_costs(3);
            minimum = hn::Set(dm, INT16_MAX);
            run_half_group<kIsRate34, false>(middle, costs, current + kGroupMetrics, minimum);
        }
        Metrics best = hn::Zero(dm);
        minimum = hn::Load(dm, current);
        for (std::int16_t state = 1; state < std::int16_t{kStateCount}; ++state) {
            const Metrics metric = hn::Load(dm, current + state * kLanes);
            best = hn::IfThenElse(metric < minimum, hn::Set(dm, state), best);
            minimum = hn::Min(minimum, metric);
        }
        hn::StoreU(best, dm, best_states + lane);
    }
}

}  // namespace

/// \param[out] metrics     [length + 1][state][segment]
/// \param[out] best_states The final state of least cost in each segment.
void run_trellis(const Segments& segments, wifi::CodeRate rate, std::int16_t* metrics,
                 std::int16_t* best_states) {
    if (rate == wifi::CodeRate::k3_4) return run_groups<true>(segments, metrics, best_states);
    run_groups<false>(segments, metrics, best_states);
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_trellis);

namespace wifi {
namespace {

constexpr std::size_t kMaxStrideGroups = 128;  // Keeps the metrics in the L2 cache.
// The LLRs past the tail that padding and vector loads can reach, in addition to one group of
// padding for each segment.
constexpr std::size_t kLlrMargin = 512;

/// The path metrics converge within this many groups of an unknown initial state.
constexpr std::size_t count_warm_up_groups(CodeRate rate) {
    return rate == CodeRate::k1_2 ? 8 : rate == CodeRate::k5_6 ? 20 : 13;
}

/// [state][tags]: the state at the start of the group.
constexpr auto kPredecessors = [] {
    std::array<std::uint8_t, kStateCount * kStateCount> predecessors{};
    for (unsigned bits = 0; bits < predecessors.size(); ++bits) {
        unsigned tags = 0;
        for (std::size_t step = 0; step < kGroupSteps; ++step)
            tags |= compute_bcc_output(bits >> step, get_tag_output(step)) << step;
        predecessors[bits / kStateCount * kStateCount + tags] = bits % kStateCount;
    }
    return predecessors;
}();

/// Writes states[i], the state after i groups, for the groups that follow each segment's warm-up.
/// The last segment's final state must be set.
void trace_back(const Segments& segments, const std::int16_t* metrics,
                const std::int16_t* best_states, std::uint8_t* __restrict states) {
    const auto get_predecessor = [=](std::size_t state, std::size_t segment, std::size_t group) {
        const auto metric =
            static_cast<std::uint16_t>(metrics[kGroupMetrics * group + kLanes * state + segment]);
        return kPredecessors[kStateCount * state + metric % kCostUnit];
    };
    const std::size_t stride = segments.stride, length = segments.length, warm_up = length - stride;
    // Trace all segments at once from their best states. A segment's last write is the final state
    // of the previous one.
    std::uint8_t current[kLanes];
    std::copy_n(best_states, kLanes - 1, current);
    current[kLanes - 1] = states[(kLanes - 1) * stride + length];
    for (std::size_t group = length; group > warm_up; --group) {
        std::uint8_t* out = states + group - 1;
#pragma GCC unroll 16
        for (std::size_t segment = 0; segment < kLanes; ++segment, out += stride)
            *out = current[segment] = get_predecessor(current[segment], segment, group);
    }
    // Then retrace each segment from that final state, until the paths merge.
    for (std::size_t segment = kLanes - 1; segment-- > 0;) {
        std::uint8_t* const path = states + segment * stride;
        if (path[length] == best_states[segment]) continue;
        for (std::size_t group = length; group > warm_up; --group) {
            const std::uint8_t corrected = get_predecessor(path[group], segment, group);
            if (corrected == path[group - 1]) break;
            path[group - 1] = corrected;
        }
    }
    for (std::size_t group = warm_up; segments.starts_in_state_zero && group > 0; --group)
        states[group - 1] = get_predecessor(states[group], 0, group);
}

/// Packs eight states of six bits at a time. Both buffers need a margin of eight octets.
void pack_states(const std::uint8_t* states, std::size_t count, std::uint8_t* octets) {
    for (std::size_t i = 0; i < count; i += 8, octets += kGroupSteps) {
        std::uint64_t word;
        std::memcpy(&word, states + i, sizeof word);
        word = (word & 0x003f003f003f003f) | (word & 0x3f003f003f003f00) >> 2;
        word = (word & 0x00000fff00000fff) | (word & 0x0fff00000fff0000) >> 4;
        word = (word & 0xffffff) | word >> 32 << 24;
        std::memcpy(octets, &word, sizeof word);
    }
}

}  // namespace

std::int8_t* ViterbiDecoder::reserve_input(std::size_t llr_count) {
    return ensure_size(llrs_, llr_count + llr_count / kMaxStrideGroups + kLlrMargin);
}

void ViterbiDecoder::search_trellis(std::size_t step_count, CodeRate rate) {
    const std::size_t groups = (step_count + kGroupSteps - 1) / kGroupSteps,
                      warm_up = std::min(count_warm_up_groups(rate), groups),
                      min_stride_sum = count_rows(groups - warm_up),
                      pass_count = min_stride_sum ? (min_stride_sum - 1) / kMaxStrideGroups + 1 : 1,
                      stride = (min_stride_sum + pass_count - 1) / pass_count,
                      padded_groups = pass_count * kLanes * stride + warm_up;
    // The encoder is in state 0 after the tail, so zeros extend the input to whole segments.
    std::fill(&llrs_[2 * step_count], &llrs_[kGroupLlrs * padded_groups], -kMaxLlr);
    std::uint8_t* const states = ensure_size(states_, padded_groups + 9);
    states[padded_groups] = 0;
    const std::size_t metric_count = kGroupMetrics * (stride + warm_up + 1);
    void* aligned = ensure_size(metrics_, metric_count + 32);
    std::size_t capacity = 2 * metrics_.size();
    auto* const metrics =
        static_cast<std::int16_t*>(std::align(64, 2 * metric_count, aligned, capacity));
    // The passes run backwards, so that each knows its final state.
    for (std::size_t pass = pass_count; pass-- > 0;) {
        const std::size_t first = pass * kLanes * stride;
        const Segments segments{&llrs_[kGroupLlrs * first], stride, stride + warm_up, pass == 0};
        std::int16_t best_states[kLanes];
        HWY_DYNAMIC_DISPATCH(run_trellis)(segments, rate, metrics, best_states);
        trace_back(segments, metrics, best_states, states + first);
    }
    pack_states(states + 1, groups, ensure_size(octets_, groups + 8));
}

const std::uint8_t* ViterbiDecoder::decode(std::size_t n_bits, CodeRate rate) {
    const std::size_t step_count = n_bits + kTailBits;
    if (const std::uint8_t* octets = inverter_.invert(reserve_input(2 * step_count), n_bits, rate))
        return octets;
    search_trellis(step_count, rate);
    octets_[n_bits / 8] &= static_cast<std::uint8_t>((1 << n_bits % 8) - 1);
    return octets_.data();
}

}  // namespace wifi
}  // namespace agilephy
#endif
