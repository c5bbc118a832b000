// SPDX-License-Identifier: GPL-3.0-or-later
// From the LLRs of a DATA field to its PSDU, with BCC or LDPC, and back to coded bits.
#pragma once

#include "wifi/demodulation/field.h"
#include "wifi/viterbi.h"
#include "wifi/work_budget.h"

namespace agilephy::wifi {

/// Writes the BCC output for n_bits input bits, LSB first, as 2 * n_bits LLRs of +-kMaxLlr.
void encode_bcc_as_llrs(const std::uint8_t* octets, std::size_t n_bits, std::int8_t* llrs);

class PayloadDecoder {
   public:
    /// Starts a PPDU, and returns the buffers for its LLRs. `header` must outlive the next calls.
    LlrBuffers start(const PpduHeader& header, const BitMapping& mapping);

    /// Decodes the LLRs. LDPC codewords that converged in an earlier call are kept. The others
    /// get few iterations if `budget` is exhausted.
    /// \param[out] octets SERVICE and the PSDU, descrambled.
    /// \returns the number of LDPC codewords that have not converged; 0 for BCC.
    std::size_t decode(std::vector<std::uint8_t>& octets, WorkBudget& budget);

    /// Replaces the LLRs with the decisions of the last decode() on all coded bits.
    void write_decisions();

   private:
    struct Codeword {
        bool converged = false, has_decisions = false;
    };

    void move_post_fec_padding(bool to_end);
    const std::uint8_t* decode_bcc_payload();
    std::size_t decode_ldpc_payload(WorkBudget& budget);
    void write_bcc_decisions();
    void write_ldpc_decisions();

    const PpduHeader* header_ = nullptr;
    std::size_t llrs_per_symbol_ = 0;
    LlrBuffers llrs_{};
    std::array<ViterbiDecoder, 2> viterbi_;
    std::array<const std::uint8_t*, 2> encoder_bits_{};  ///< The output of each Viterbi decoder.
    std::vector<std::int8_t> ldpc_llrs_, ldpc_decisions_;
    std::vector<Codeword> codewords_;
    bool stores_decisions_ = false, expects_ml_retry_ = false;
    std::vector<std::uint8_t> scrambled_;
};

}  // namespace agilephy::wifi
