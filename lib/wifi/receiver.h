// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "wifi/acquisition/levels.h"
#include "wifi/acquisition/sample_buffer.h"
#include "wifi/acquisition/subchannel.h"
#include "wifi/counters.h"
#include "wifi/demodulation/data_decoder.h"
#include "wifi/duplicate_filter.h"
#include "wifi/receive_options.h"
#include "wifi/work_budget.h"

namespace agilephy::wifi {

/// Streaming receiver. Its output depends only on the samples, not on the chunk sizes.
/// It is not thread-safe.
///
/// A 40 or 80 MHz stream is split into 20 MHz subchannels, each with its own preamble search. The
/// subchannel whose search is earliest in the stream always advances first. The DATA field of a
/// 20 MHz PPDU comes from its subchannel, and that of a wider PPDU from the input.
class Receiver {
   public:
    /// \throws std::invalid_argument for a bandwidth other than 5, 10, 20, 40 or 80 MHz, or an
    /// antenna count outside 1 to kMaxAntennas.
    explicit Receiver(const ReceiveOptions& options);

    /// Appends the PPDUs that these samples complete. x has n samples of each antenna.
    void process(const SampleView& x, std::size_t n, std::vector<ReceivedPpdu>& ppdus);

    /// Ends the stream, appending the PPDUs that were waiting for more samples.
    /// Later samples start a new stream; sample indices continue.
    void flush(std::vector<ReceivedPpdu>& ppdus);

    Counters get_counters() const;

    const ReceiveOptions& get_options() const { return options_; }
    void set_keep_symbols(bool keep) { options_.keep_symbols = keep; }
    void set_keep_undecoded(bool keep) { options_.keep_undecoded = keep; }

   private:
    /// What the candidate of the earliest subchannel is waiting for.
    enum class Stage { kSignal, kHeader, kData };

    // Positions are sample indices at 20 MS/s from the start of the stream, except in input_.
    std::int64_t get_input_position(std::int64_t position) const {
        return position * static_cast<std::int64_t>(subchannels_.size());
    }
    std::size_t get_stream_mhz() const { return 20 * subchannels_.size(); }
    std::size_t find_earliest_subchannel() const;
    void restart_stream();
    void pad_history();
    void reserve_input(std::size_t n);
    SampleView get_samples(std::size_t index, std::int64_t end);

    void decode_buffered(std::int64_t end, std::vector<ReceivedPpdu>& ppdus);
    bool advance(std::size_t index, std::int64_t end);
    void charge(double tokens_per_antenna) {
        budget_.charge(tokens_per_antenna * static_cast<double>(options_.antennas));
    }
    SampleView cancel_tones(Subchannel& subchannel, const SampleView& x, std::int64_t length,
                            ToneFit fit = ToneFit::kFull);
    bool is_leakage(std::size_t index, const SampleView& x);
    bool acquire_preamble(std::size_t index, std::int64_t length);
    void decode_header(std::size_t index, std::int64_t length);
    bool search_tone(std::size_t index, const SampleView& x, std::int64_t length,
                     std::optional<double> frequency_hint);
    std::optional<std::size_t> find_interruption(std::size_t index, std::int64_t length);
    DataWaveform make_wide_waveform(std::size_t index);
    std::size_t decode_in_subchannel(std::size_t index, std::int64_t length, DataWaveform& input,
                                     ReceivedPpdu& ppdu);
    std::size_t decode_data(std::size_t index, std::int64_t length, DataWaveform& input,
                            ReceivedPpdu& ppdu);
    void complete_ppdu(std::size_t index, std::int64_t length);
    void release_ppdus(std::int64_t window_end, std::vector<ReceivedPpdu>& ppdus);

    ReceiveOptions options_;
    InputLevels levels_;
    SampleBuffer input_;
    std::int64_t stream_offset_ = 0;  ///< The input samples of earlier streams.
    bool is_stream_start_ = true;     ///< No window of this stream has been scanned yet.
    std::vector<Subchannel> subchannels_;
    std::vector<SampleBuffer> subchannel_samples_;  ///< Filled on demand; empty in 20 MHz.

    Subchannel look_ahead_;  ///< The search inside a PPDU that is not decoded yet.
    WorkBudget budget_;
    Stage stage_ = Stage::kSignal;
    Preamble preamble_, refined_preamble_;
    PreambleDecoder preamble_decoder_;
    DataDecoder data_decoder_;
    DuplicateFilter duplicate_filter_;
    Counters counters_;  ///< The event counts. get_counters() adds the input levels.
};

}  // namespace agilephy::wifi
