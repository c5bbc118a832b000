// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/receiver.h"

#include <numeric>
#include <sstream>
#include <stdexcept>

#include "wifi/measurements.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kSliceSamples = 8192;  // Input is processed in slices that fit the cache.
constexpr std::int64_t kLookBack = kLookBackSamples, kLookAhead = kLookAheadSamples,
                       kReach = kChannelizerReach;
// A frame that lacks at most this many samples at the end of the stream is still decoded.
constexpr std::int64_t kMaxTruncatedSamples = kSymbolSamples;
// A preamble this far below the stream's power is a neighbour's, through the channelizer's
// stopband.
constexpr float kMaxLeakage = 1e-4f;

// A preamble with this fraction of a PPDU's power destroys that PPDU's data at every rate.
constexpr float kMinInterruptionRatio = 0.8f;
// The search resumes this far inside a decoded PPDU, whose end may hide most of the next L-STF.
constexpr std::size_t kRescanSamples = kWindowSamples - 2 * kStfPeriod;
constexpr float kCertainPeriodicity = 0.5f, kCertainLtfMatch = 0.25f;  // Data reaches neither.
constexpr std::size_t kMinSubframeOctets = 18;  // A delimiter and an ACK frame.

// WorkBudget tokens for each antenna.
constexpr double kSyncCost = 3500, kHeaderCost = 2000, kPpduCost = 3000;
constexpr double kToneSearchCost = 15000, kToneSearchSampleCost = 3;
constexpr double kToneCost = 1500, kToneSampleCost = 1;  // For each tracked tone.

const ReceiveOptions& check_options(const ReceiveOptions& options) {
    const double width = options.bandwidth_mhz;
    std::ostringstream message;
    if (width != 5 && width != 10 && width != 20 && width != 40 && width != 80) {
        message << "the bandwidth must be 20, 10 or 5 MHz, or 40 or 80 MHz, got " << width;
    } else if (options.antennas < 1 || options.antennas > kMaxAntennas) {
        message << "the antenna count must be 1 to " << kMaxAntennas << ", got "
                << options.antennas;
    } else {
        return options;
    }
    throw std::invalid_argument(message.str());
}

double get_sync_cost(const Subchannel& subchannel) {
    return kSyncCost * (subchannel.get_trigger() == TrainingField::kLong ? 3 : 1);
}

/// The samples in which no L-STF is searched. The STF and LTF after an HT, VHT or HE SIG resemble a
/// preamble.
std::size_t count_preamble_samples(const PpduHeader& header) {
    return header.has_ht_header() ? header.get_ltf_start_ns() / kSampleNs : kStfSamples;
}

}  // namespace

Receiver::Receiver(const ReceiveOptions& options)
    : options_(check_options(options)),
      input_(options.antennas),
      subchannels_(options.count_subchannels()),
      subchannel_samples_(subchannels_.size() > 1 ? subchannels_.size() : 0, input_),
      budget_(options.real_time),
      duplicate_filter_(subchannels_.size()) {
    restart_stream();
}

std::size_t Receiver::find_earliest_subchannel() const {
    std::size_t earliest = 0;
    for (std::size_t j = 1; j < subchannels_.size(); ++j) {
        if (subchannels_[j].get_window_end() < subchannels_[earliest].get_window_end())
            earliest = j;
    }
    return earliest;
}

void Receiver::restart_stream() {
    stream_offset_ += input_.get_end();
    const std::int64_t history = get_input_position(kLookBack + kReach);
    input_.restart(-history);
    input_.reserve(-history, static_cast<std::size_t>(history));
    input_.commit(static_cast<std::size_t>(history));
    for (Subchannel& subchannel : subchannels_) subchannel.restart();
    for (SampleBuffer& buffer : subchannel_samples_) buffer.restart(-kLookBack);
    is_stream_start_ = true;
}

/// Fills the history before the first sample with an estimate of the stream's DC offset.
void Receiver::pad_history() {
    const std::int64_t count = get_input_position(2 * kStfPeriod);
    for (std::size_t a = 0; a < options_.antennas; ++a) {
        Sample* const begin = input_.get_pointer(a, 0);
        std::fill(begin - get_input_position(kLookBack + kReach), begin,
                  std::accumulate(begin, begin + count, Sample{}) / static_cast<float>(count));
    }
    is_stream_start_ = false;
}

void Receiver::reserve_input(std::size_t n) {
    const std::int64_t window_end = subchannels_[find_earliest_subchannel()].get_window_end();
    input_.reserve(get_input_position(window_end - kLookBack - kReach), n);
}

/// Returns the earliest subchannel's samples at its window's end. They are valid from
/// kLookBackSamples before that up to `end`.
SampleView Receiver::get_samples(std::size_t index, std::int64_t end) {
    const std::int64_t window_end = subchannels_[index].get_window_end();
    if (subchannel_samples_.empty()) return input_.get_view(window_end);
    const std::int64_t keep = window_end - kLookBack,
                       first = std::max(keep, subchannel_samples_[0].get_end());
    const auto n = static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0));
    for (SampleBuffer& buffer : subchannel_samples_) {
        if (buffer.get_end() < keep) buffer.restart(keep);
        buffer.reserve(keep, n);
        buffer.commit(n);
    }
    for (std::size_t a = 0; n && a < options_.antennas; ++a) {
        Sample* outputs[kMaxSubchannels];
        for (std::size_t j = 0; j < subchannels_.size(); ++j)
            outputs[j] = subchannel_samples_[j].get_pointer(a, first);
        channelize(input_.get_pointer(a, get_input_position(first)), n, subchannels_.size(),
                   first % 2, outputs);
    }
    return subchannel_samples_[index].get_view(window_end);
}

void Receiver::process(const SampleView& x, std::size_t n, std::vector<ReceivedPpdu>& ppdus) {
    for (std::size_t offset = 0; offset < n; offset += kSliceSamples) {
        const std::size_t count = std::min(kSliceSamples, n - offset);
        reserve_input(count);
        for (std::size_t a = 0; a < options_.antennas; ++a)
            levels_.measure_and_copy(x.x[a] + offset, count,
                                     input_.get_pointer(a, input_.get_end()));
        input_.commit(count);
        decode_buffered(
            input_.get_end() / get_input_position(1) - (subchannels_.size() > 1 ? kReach : 0),
            ppdus);
    }
}

void Receiver::flush(std::vector<ReceivedPpdu>& ppdus) {
    const auto padding =
        static_cast<std::size_t>(get_input_position(kMaxTruncatedSamples + kReach));
    reserve_input(padding);
    for (std::size_t a = 0; a < options_.antennas; ++a)
        std::fill_n(input_.get_pointer(a, input_.get_end()), padding, Sample{});
    for (;;) {
        decode_buffered(input_.get_end() / get_input_position(1) + kMaxTruncatedSamples, ppdus);
        if (stage_ == Stage::kSignal) break;
        const std::size_t index = find_earliest_subchannel();
        ReceivedPpdu ppdu;
        ppdu.header = preamble_.header;
        ppdu.is_truncated = true;
        duplicate_filter_.add(std::move(ppdu), index,
                              subchannels_[index].get_window_end() + preamble_.sync.start);
        subchannels_[index].skip_frame(preamble_.sync, kStfSamples);
        stage_ = Stage::kSignal;
    }
    release_ppdus(std::numeric_limits<std::int64_t>::max(), ppdus);
    restart_stream();
}

void Receiver::decode_buffered(std::int64_t end, std::vector<ReceivedPpdu>& ppdus) {
    for (;;) {
        const std::size_t index = find_earliest_subchannel();
        release_ppdus(subchannels_[index].get_window_end(), ppdus);
        if (!advance(index, end)) return;
    }
}

/// Takes the next step in the earliest subchannel. Returns false if that needs samples past `end`.
bool Receiver::advance(std::size_t index, std::int64_t end) {
    Subchannel& subchannel = subchannels_[index];
    const std::int64_t available = end - subchannel.get_window_end();
    if (available < kLookAhead) return false;
    if (!subchannel.has_candidate()) {
        if (is_stream_start_) pad_history();
        const std::int64_t scan_end = std::min(end, subchannel.get_scan_end());
        subchannel.scan(get_samples(index, scan_end), scan_end);
        return true;
    }
    if (stage_ == Stage::kSignal) {
        budget_.advance_to(stream_offset_ + get_input_position(subchannel.get_window_end()));
        if (acquire_preamble(index,
                             std::min(available, kLookAhead + 2 * std::int64_t{kSymbolSamples})))
            stage_ = preamble_.count_header_samples() ? Stage::kHeader : Stage::kData;
        return true;
    }
    // Wait for the last sample. If decoding fails, detection resumes inside the PPDU.
    const std::size_t samples = stage_ == Stage::kHeader
                                    ? preamble_.count_header_samples()
                                    : count_required_samples(preamble_, get_stream_mhz());
    const std::int64_t length =
        std::max(preamble_.sync.start + static_cast<std::int64_t>(samples), kLookAhead);
    // The DATA field of a wide PPDU bypasses the channelizer and its delay.
    const bool is_wide =
        stage_ == Stage::kData && preamble_.header.count_subchannels(subchannels_.size()) > 1;
    if (available + (is_wide ? kReach : 0) < length) return false;
    if (stage_ == Stage::kHeader) {
        decode_header(index, length);
        stage_ = Stage::kData;
    } else {
        budget_.advance_to(stream_offset_ +
                           get_input_position(subchannel.get_window_end() + length));
        complete_ppdu(index, length);
        stage_ = Stage::kSignal;
    }
    return true;
}

SampleView Receiver::cancel_tones(Subchannel& subchannel, const SampleView& x, std::int64_t length,
                                  ToneFit fit) {
    budget_.charge(static_cast<double>(subchannel.count_tones()) *
                   (kToneCost + kToneSampleCost * static_cast<double>(length)));
    return subchannel.cancel_tones(x, static_cast<std::size_t>(length), fit);
}

bool Receiver::is_leakage(std::size_t index, const SampleView& x) {
    if (subchannel_samples_.empty()) return false;
    const std::int64_t start = subchannels_[index].get_window_end() - std::int64_t{kWindowSamples};
    const float total_power = measure_power(input_.get_view(get_input_position(start)),
                                            kWindowSamples * subchannels_.size());
    return measure_power(x + -std::int64_t{kWindowSamples}, kWindowSamples) <
           kMaxLeakage * total_power;
}

/// Decodes the candidate up to L-SIG. If that is invalid, advances the window and returns false.
/// \param length The samples after the window that may be read.
bool Receiver::acquire_preamble(std::size_t index, std::int64_t length) {
    Subchannel& subchannel = subchannels_[index];
    const SampleView x = get_samples(index, subchannel.get_window_end() + length);
    if (is_leakage(index, x)) {
        subchannel.reject_candidate();
        return false;
    }
    const auto decode_signal = [&] {
        charge(get_sync_cost(subchannel));
        const SampleView clean =
            cancel_tones(subchannel, x, kLookAhead,
                         budget_.is_exhausted() ? ToneFit::kAmplitude : ToneFit::kFull);
        preamble_decoder_.decode_signal(clean, subchannel.get_trigger(),
                                        clean.x == x.x ? length : kLookAhead, preamble_);
    };
    decode_signal();
    const SyncResult& sync = preamble_.sync;
    if (sync.outcome == SyncResult::Outcome::kFrame && preamble_.channel.jammed_carrier) {
        const double frequency =
            get_subcarrier_number(*preamble_.channel.jammed_carrier) / double{kFftSize};
        if (search_tone(index, x, kLookAhead, frequency)) decode_signal();
    } else if (sync.outcome == SyncResult::Outcome::kPeriodic &&
               search_tone(index, x, kLookAhead, std::nullopt)) {
        subchannel.max_window_power = 0;  // Earlier windows included the tone's power.
        decode_signal();
    }
    counters_.mirrored += sync.outcome == SyncResult::Outcome::kMirrored;
    if (sync.outcome != SyncResult::Outcome::kFrame) {
        subchannel.reject_candidate(sync);
        return false;
    }
    charge(kHeaderCost);
    // The data of a failed PPDU can resemble a weak preamble. Below 0 dB only BPSK could decode.
    const auto* const rate = preamble_.signal.rate;
    if (rate && !(subchannel.count_claims() && rate->n_bpsc > 1 &&
                  preamble_.compute_snr() * static_cast<float>(options_.antennas) < 1))
        return true;
    ++counters_.detected;
    subchannel.skip_frame(sync, kStfSamples);
    return false;
}

void Receiver::decode_header(std::size_t index, std::int64_t length) {
    Subchannel& subchannel = subchannels_[index];
    const SampleView x = get_samples(index, subchannel.get_window_end() + length);
    preamble_decoder_.decode_header(cancel_tones(subchannel, x, length, ToneFit::kAmplitude),
                                    preamble_);
    charge(kHeaderCost);
    PpduHeader& header = preamble_.header;
    if (header.status == HeaderStatus::kValid && header.n_ss > options_.antennas)
        header.status = HeaderStatus::kTooManyStreams;
    if ((header.status == HeaderStatus::kValid || header.status == HeaderStatus::kTooManyStreams) &&
        header.bandwidth_mhz > get_stream_mhz())
        header.status = HeaderStatus::kTooWide;
}

bool Receiver::search_tone(std::size_t index, const SampleView& x, std::int64_t length,
                           std::optional<double> frequency_hint) {
    if (!subchannels_[index].can_search_tone()) return false;
    charge(kToneSearchCost + kToneSearchSampleCost * static_cast<double>(length));
    const bool is_found =
        subchannels_[index].search_tone(x, static_cast<std::size_t>(length), frequency_hint);
    counters_.tones += is_found;
    return is_found;
}

/// Returns the first preamble in the candidate's DATA field that is strong enough to destroy the
/// data, in samples from the candidate's start. If the budget is exhausted, any clear preamble or
/// L-STF counts.
std::optional<std::size_t> Receiver::find_interruption(std::size_t index, std::int64_t length) {
    const SyncResult& sync = preamble_.sync;
    const float min_power = kMinInterruptionRatio * sync.compute_signal_power(options_.antennas);
    const std::int64_t origin = subchannels_[index].get_window_end(),
                       end = origin + length - (subchannels_.size() > 1 ? kReach : 0);
    look_ahead_.follow(subchannels_[index]);
    look_ahead_.skip_frame(sync, count_preamble_samples(preamble_.header));
    while (look_ahead_.get_window_end() + kLookAhead <= end) {
        const std::int64_t offset = look_ahead_.get_window_end() - origin,
                           scan_end = std::min(end, look_ahead_.get_scan_end());
        const SampleView x = get_samples(index, scan_end) + offset;
        if (!look_ahead_.has_candidate()) {
            look_ahead_.scan(x, scan_end);
            continue;
        }
        if (budget_.is_exhausted() && look_ahead_.get_periodicity() > kCertainPeriodicity)
            return std::max<std::int64_t>(offset - std::int64_t{kStfSamples} - sync.start, 0);
        charge(get_sync_cost(look_ahead_));
        SampleView clean = cancel_tones(look_ahead_, x, kLookAhead, ToneFit::kAmplitude);
        const SyncResult other = preamble_decoder_.find_preamble(clean, look_ahead_.get_trigger());
        if (other.outcome == SyncResult::Outcome::kFrame &&
            (other.compute_signal_power(options_.antennas) >= min_power ||
             (budget_.is_exhausted() && other.ltf_match > kCertainLtfMatch)) &&
            offset + other.start > sync.start + std::int64_t{kStfSamples})
            return offset + other.start - sync.start;
        look_ahead_.reject_candidate(other);
    }
    return std::nullopt;
}

DataWaveform Receiver::make_wide_waveform(std::size_t index) {
    const std::size_t count = subchannels_.size(),
                      width = preamble_.header.count_subchannels(count);
    const SampleView x = input_.get_view(get_input_position(subchannels_[index].get_window_end()));
    Waveform waveform = preamble_.make_waveform(x);
    waveform.dc = estimate_wide_dc(x, count, preamble_.sync);
    waveform.cfo_turns = preamble_.sync.cfo_turns / static_cast<double>(count) +
                         get_subchannel_center(index / width * width, count, width);
    return {waveform, 0, count};
}

/// Decodes a 20 MHz PPDU that ends `length` samples after the window, with tones cancelled.
std::size_t Receiver::decode_in_subchannel(std::size_t index, std::int64_t length,
                                           DataWaveform& input, ReceivedPpdu& ppdu) {
    Subchannel& subchannel = subchannels_[index];
    const SampleView x = get_samples(index, subchannel.get_window_end() + length);
    const auto decode = [&] {
        const SampleView clean = cancel_tones(subchannel, x, length);
        if (clean.x != x.x) {
            // The whole frame gives a better fit of the tones than its preamble did.
            Preamble& refined = refined_preamble_;
            preamble_decoder_.decode_signal(clean, subchannel.get_trigger(), kLookAhead, refined);
            if (preamble_.header.format != Format::kNonHt) {
                refined.header = preamble_.header;
                refined.noise_ratio = preamble_.noise_ratio;
            }
            // The last FFT window of a non-HT frame ends `backoff` samples before the frame.
            const std::size_t slack =
                refined.header.format == Format::kNonHt ? refined.sync.backoff : 0;
            if (refined.signal.rate &&
                refined.sync.start +
                        static_cast<std::int64_t>(count_required_samples(refined, 20) - slack) <=
                    length)
                std::swap(preamble_, refined);
        }
        input = {preamble_.make_waveform(clean)};
        return data_decoder_.decode(input, preamble_, options_.keep_symbols, budget_, ppdu);
    };
    const std::size_t decoded_samples = decode();
    const ReceivedField& received = data_decoder_.get_field();
    if (decoded_samples || !received.channel.noisiest_carrier || !budget_.allows_retry(2))
        return decoded_samples;
    const FftPlan& plan = received.field.layout->fft;
    const double frequency = plan.get_subcarriers()[*received.channel.noisiest_carrier] /
                             static_cast<double>(plan.get_size());
    return search_tone(index, x, length, frequency) ? decode() : 0;
}

/// Decodes a PPDU with a valid header, and returns like DataDecoder::decode().
///
/// Forged headers can claim the same samples hundreds of times. A PPDU that starts inside two
/// failed ones is therefore decoded only up to the next preamble that destroys it.
std::size_t Receiver::decode_data(std::size_t index, std::int64_t length, DataWaveform& input,
                                  ReceivedPpdu& ppdu) {
    PpduHeader& header = preamble_.header;
    const bool is_contested =
        subchannels_[index].count_claims() >= (budget_.is_exhausted() ? 1 : 2);
    if (const auto end = is_contested ? find_interruption(index, length) : std::nullopt) {
        if (header.aggregated) truncate_data_field(header, *end * kSampleNs);
        ppdu.is_truncated = !header.aggregated || header.psdu_octets < kMinSubframeOctets;
        if (ppdu.is_truncated) return 0;
        length = std::max(preamble_.sync.start + static_cast<std::int64_t>(*end), kLookAhead);
    }
    if (header.count_subchannels(subchannels_.size()) == 1)
        return decode_in_subchannel(index, length, input, ppdu);
    input = make_wide_waveform(index);
    return data_decoder_.decode(input, preamble_, options_.keep_symbols, budget_, ppdu);
}

void Receiver::complete_ppdu(std::size_t index, std::int64_t length) {
    Subchannel& subchannel = subchannels_[index];
    ReceivedPpdu ppdu;
    const PpduHeader header = ppdu.header = preamble_.header;
    const std::size_t width = header.count_subchannels(subchannels_.size());
    DataWaveform input;
    std::size_t decoded_samples = 0;
    if (header.status == HeaderStatus::kValid) {
        decoded_samples = decode_data(index, length, input, ppdu);
        preamble_.header = header;
    } else if (width > 1) {
        input = make_wide_waveform(index);
    } else {
        input = {preamble_.make_waveform(get_samples(index, subchannel.get_window_end() + length))};
    }
    if (!ppdu.is_truncated) {
        charge(kPpduCost);
        if (is_trainable(header, get_stream_mhz()) &&
            (header.status != HeaderStatus::kValid || !options_.smooth_csi))
            data_decoder_.train(input, preamble_, options_.smooth_csi);
        set_measurements(options_, index, preamble_, input, data_decoder_.get_field(), ppdu);
        ppdu.start_sample =
            stream_offset_ + get_input_position(subchannel.get_window_end() + preamble_.sync.start);
    }
    const bool has_good_mpdu = ppdu.count_good_mpdus();
    const std::int64_t start = subchannel.get_window_end() + preamble_.sync.start,
                       end = subchannel.get_window_end() + length;
    duplicate_filter_.add(std::move(ppdu), index, start);

    subchannel.skip_frame(preamble_.sync,
                          std::max(decoded_samples, kStfSamples + kRescanSamples) - kRescanSamples);
    if (has_good_mpdu) {
        subchannel.confirm_tones();
        budget_.record_good_frame();
    }
    for (std::size_t j = index / width * width; j < (index / width + 1) * width; ++j) {
        if (header.has_ht_header()) subchannels_[j].skip_to(subchannel.get_window_end());
        subchannels_[j].ignore_stf(start + static_cast<std::int64_t>(std::max(
                                               decoded_samples, count_preamble_samples(header))));
        subchannels_[j].add_claim(end);
    }
}

/// Counts the PPDUs that can get no more copies, and appends those that the options select.
void Receiver::release_ppdus(std::int64_t window_end, std::vector<ReceivedPpdu>& ppdus) {
    while (duplicate_filter_.is_ready(window_end)) {
        ReceivedPpdu ppdu = duplicate_filter_.pop();
        counters_.add_ppdu(ppdu);
        if (!options_.keep_bad_fcs) {
            const auto is_bad = [](const Subframe& mpdu) { return !mpdu.fcs_ok; };
            ppdu.mpdus.erase(std::remove_if(ppdu.mpdus.begin(), ppdu.mpdus.end(), is_bad),
                             ppdu.mpdus.end());
        }
        const bool is_undecoded = ppdu.header.status != HeaderStatus::kValid && !ppdu.is_truncated;
        if (!ppdu.mpdus.empty() || (is_undecoded && options_.keep_undecoded))
            ppdus.push_back(std::move(ppdu));
    }
}

Counters Receiver::get_counters() const {
    const double sample_count = static_cast<double>(std::max<std::uint64_t>(levels_.samples, 1));
    Counters counters = counters_;
    counters.samples = levels_.samples / options_.antennas;
    counters.invalid = levels_.invalid;
    counters.at_peak = levels_.at_peak / options_.antennas;
    counters.peak = levels_.peak;
    counters.mean_power = levels_.energy / sample_count;
    counters.dc_power = std::norm(levels_.sum / sample_count);
    counters.quietest_power = std::numeric_limits<double>::infinity();
    for (const Subchannel& subchannel : subchannels_) {
        counters.quietest_power =
            std::min<double>(counters.quietest_power, subchannel.min_window_power);
        counters.loudest_power =
            std::max<double>(counters.loudest_power, subchannel.max_window_power);
    }
    counters.quietest_power = std::min(counters.quietest_power, counters.loudest_power);
    return counters;
}

}  // namespace agilephy::wifi
