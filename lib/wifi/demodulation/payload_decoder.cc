// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/payload_decoder.h"

#include <cstring>
#include <utility>

#include "wifi/demodulation/ml_detector.h"
#include "wifi/ldpc/decoder.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {
namespace {

// Without a surplus in the budget, codewords get few iterations after this many consecutive
// failures, until one converges. This bounds the time spent on a PPDU that is too weak, or whose
// header is false.
constexpr std::size_t kMaxConsecutiveFailures = 8, kReducedIterations = 3;
// WorkBudget tokens, for each payload bit and for each iteration on a codeword.
constexpr double kBccBitCost = 2.2, kLdpcBitCost = 0.3, kLdpcIterationCost = 560;

constexpr std::size_t count_octets(std::size_t bits) { return (bits + 7) / 8; }

/// Maps six earlier input bits and four new ones, oldest lowest, to the eight output LLRs.
using EncoderTable = std::array<std::array<std::int8_t, 8>, 1024>;

EncoderTable make_encoder_table() {
    EncoderTable table;
    for (unsigned bits = 0; bits < table.size(); ++bits) {
        for (unsigned i = 0; i < 8; ++i) {
            table[bits][i] = compute_bcc_output(bits >> i / 2, i % 2) ? kMaxLlr : -kMaxLlr;
        }
    }
    return table;
}

/// Moves bit i of an octet to bit 2 * i.
constexpr unsigned spread_bits(unsigned x) {
    x = (x | x << 4) & 0x0f0f;
    x = (x | x << 2) & 0x3333;
    return (x | x << 1) & 0x5555;
}

}  // namespace

void encode_bcc_as_llrs(const std::uint8_t* octets, std::size_t n_bits, std::int8_t* llrs) {
    static const EncoderTable table = make_encoder_table();
    unsigned bits = 0;
    for (std::size_t i = 0; i < n_bits / 8; ++i, llrs += 16) {
        bits = bits >> 8 | unsigned{octets[i]} << 6;
        std::memcpy(llrs, table[bits % 1024].data(), 8);
        std::memcpy(llrs + 8, table[bits >> 4].data(), 8);
    }
    if (n_bits % 8) bits = bits >> 8 | unsigned{octets[n_bits / 8]} << 6;
    for (std::size_t i = 0; i < n_bits % 8 * 2; ++i)
        llrs[i] = table[(bits >> i / 8 * 4) % 1024][i % 8];
}

LlrBuffers PayloadDecoder::start(const PpduHeader& header, const BitMapping& mapping) {
    header_ = &header;
    llrs_per_symbol_ = mapping.llrs_per_symbol / mapping.n_es;
    const std::size_t llr_count = header.n_sym * llrs_per_symbol_;
    if (header.ldpc) {
        codewords_.assign(header.codewords.count_codewords(llr_count), {});
        stores_decisions_ = expects_ml_retry_ = MlDetector::supports_mapping(mapping);
        return llrs_ = {ensure_size(ldpc_llrs_, llr_count), nullptr};
    }
    llrs_ = {};
    for (std::size_t encoder = 0; encoder < header.n_es; ++encoder)
        llrs_[encoder] = viterbi_[encoder].reserve_input(llr_count);
    return llrs_;
}

/// With STBC, the last two HE symbols both end with padding. Moves the first one's behind the coded
/// bits, or back.
void PayloadDecoder::move_post_fec_padding(bool to_end) {
    const PpduHeader& header = *header_;
    if (!header.has_stbc() || header.n_cbps_last == header.n_cbps) return;
    const std::size_t used =
        header.ldpc ? header.n_cbps_last : 2 * count_data_bits(header.n_cbps_last, header.rate);
    std::int8_t* const first = llrs_[0] + (header.n_sym - 2) * llrs_per_symbol_ + used;
    std::rotate(first, first + (to_end ? llrs_per_symbol_ - used : used), first + llrs_per_symbol_);
}

const std::uint8_t* PayloadDecoder::decode_bcc_payload() {
    const std::size_t n_bits = header_->payload_bits / header_->n_es;
    for (std::size_t encoder = 0; encoder < header_->n_es; ++encoder)
        encoder_bits_[encoder] = viterbi_[encoder].decode(n_bits, header_->rate);
    if (header_->n_es == 1) return encoder_bits_[0];
    std::uint8_t* const merged = ensure_size(scrambled_, 2 * count_octets(n_bits));
    for (std::size_t i = 0; i < count_octets(n_bits); ++i) {
        const unsigned word = spread_bits(encoder_bits_[0][i]) | spread_bits(encoder_bits_[1][i])
                                                                     << 1;
        merged[2 * i] = static_cast<std::uint8_t>(word);
        merged[2 * i + 1] = static_cast<std::uint8_t>(word >> 8);
    }
    return merged;
}

std::size_t PayloadDecoder::decode_ldpc_payload(WorkBudget& budget) {
    ensure_size(scrambled_, count_octets(header_->payload_bits));
    std::size_t max_failures = budget.has_surplus() ? codewords_.size() : kMaxConsecutiveFailures;
    // If ML detection follows, it makes the codewords converge in fewer iterations.
    if (std::exchange(expects_ml_retry_, false) && budget.allows_retry()) max_failures = 1;
    std::size_t consecutive_failures = 0, failure_count = 0;
    for (std::size_t i = 0; i < codewords_.size(); ++i) {
        Codeword& codeword = codewords_[i];
        if (!codeword.converged) {
            // Decisions are needed only for a retry, so with one stream they are not stored before
            // the first failure.
            codeword.has_decisions = stores_decisions_;
            std::int8_t* const decisions =
                stores_decisions_ ? ensure_size(ldpc_decisions_, ldpc_llrs_.size()) : nullptr;
            const bool is_reduced = consecutive_failures >= max_failures || budget.is_exhausted();
            const LdpcResult result =
                decode_codeword(header_->codewords, i, llrs_[0], scrambled_.data(), decisions,
                                is_reduced ? kReducedIterations : kDefaultLdpcIterations);
            codeword.converged = result.converged;
            budget.charge(kLdpcIterationCost * static_cast<double>(result.iterations + 1));
        }
        consecutive_failures = codeword.converged ? 0 : consecutive_failures + 1;
        failure_count += !codeword.converged;
        stores_decisions_ |= !codeword.converged;
    }
    return failure_count;
}

std::size_t PayloadDecoder::decode(std::vector<std::uint8_t>& octets, WorkBudget& budget) {
    move_post_fec_padding(true);
    const std::size_t failure_count = header_->ldpc ? decode_ldpc_payload(budget) : 0;
    budget.charge((header_->ldpc ? kLdpcBitCost : kBccBitCost) *
                  static_cast<double>(header_->payload_bits));
    const std::uint8_t* const scrambled = header_->ldpc ? scrambled_.data() : decode_bcc_payload();
    octets.assign(scrambled, scrambled + kServiceOctets + header_->psdu_octets);
    scramble(scrambled[0], octets.data(), octets.size());
    return failure_count;
}

void PayloadDecoder::write_bcc_decisions() {
    const PpduHeader& header = *header_;
    const std::size_t n_bits = header.payload_bits / header.n_es, n_octets = count_octets(n_bits);
    // Non-HT and HT send scrambled zeros after the tail.
    const bool has_pad_bits = header.format == Format::kNonHt || header.format == Format::kHt;
    const std::size_t total_bits = has_pad_bits ? header.n_sym * header.n_dbps : n_bits + kTailBits;
    for (std::size_t encoder = 0; encoder < header.n_es; ++encoder) {
        scrambled_.assign(count_octets(total_bits), 0);
        if (has_pad_bits) {
            scramble(encoder_bits_[0][0], scrambled_.data(), scrambled_.size());
            scrambled_[n_octets] &= 0xff << kTailBits;
        }
        std::copy_n(encoder_bits_[encoder], n_octets, scrambled_.data());
        encode_bcc_as_llrs(scrambled_.data(), total_bits, llrs_[encoder]);
    }
}

void PayloadDecoder::write_ldpc_decisions() {
    const CodewordLayout& layout = header_->codewords;
    std::int8_t* const decisions = ensure_size(ldpc_decisions_, ldpc_llrs_.size());
    for (std::size_t i = 0; i < codewords_.size(); ++i) {
        if (!codewords_[i].has_decisions)
            decode_codeword(layout, i, llrs_[0], scrambled_.data(), decisions);
        codewords_[i].has_decisions = true;
    }
    const CodewordExtent last = layout.get_extent(codewords_.size() - 1);
    std::copy_n(decisions, last.coded_offset + last.count_coded_bits(), llrs_[0]);
}

void PayloadDecoder::write_decisions() {
    header_->ldpc ? write_ldpc_decisions() : write_bcc_decisions();
    move_post_fec_padding(false);
}

}  // namespace agilephy::wifi
