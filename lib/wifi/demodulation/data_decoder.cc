// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/data_decoder.h"

#include "wifi/demodulation/clipping.h"

namespace agilephy::wifi {
namespace {

// Retries are extended while they restore clipped samples, or make more LDPC codewords converge.
constexpr int kMaxRetries = 2, kMaxExtendedRetries = 6;
// Noise does not explain a failure this far above the threshold.
constexpr float kSafeMarginDb = 3;
// A channel that varies by more than this, or than the noise at the threshold, gets no retry that
// takes it as constant.
constexpr float kMaxStaticFadingDepth = 0.03f;
// I/Q images below this multiple of get_max_interference() are ignored.
constexpr float kMinImageRatio = 2;

// WorkBudget tokens for each carrier of each symbol and antenna, and a pass's fixed cost in
// symbols.
constexpr double kTransformCost = 2.5, kDemapCost = 1.7, kPerSymbolCost = 4, kFadingCost = 12;
constexpr double kDiagnosisCost = 1.5, kCorrectionCost = 8, kReestimationCost = 4,
                 kClippingCost = 4;
constexpr std::size_t kOverheadSymbols = 24;

float compute_margin_db(float sinr, const Preamble& preamble) {
    return 10 * std::log10(sinr) - get_threshold_db(preamble);
}

/// Retries rarely succeed this far below the threshold. The range is narrower for a long non-HT
/// frame, whose threshold is known exactly and in which any bit error is fatal.
float get_retry_range_db(const PpduHeader& header) {
    constexpr std::size_t kMinLongFrameOctets = 1000;
    return header.format == Format::kNonHt && header.psdu_octets >= kMinLongFrameOctets ? 1.4f : 2;
}

/// The offset past a field's last FFT window, before any shift.
std::ptrdiff_t get_last_window_end(const Field& field) {
    return std::min(
        field.offset + static_cast<std::ptrdiff_t>(field.symbol_samples * (field.symbols - 1) +
                                                   field.layout->fft.get_size()),
        field.end_offset);
}

/// The end of a data symbol, in samples at 20 MS/s from the PPDU's start.
std::size_t get_symbol_end(const Preamble& preamble, std::size_t symbol) {
    const PpduHeader& header = preamble.header;
    if (header.format == Format::kNonHt) return kPreambleSamples + kSymbolSamples * (symbol + 2);
    return (header.compute_symbol_start_ns(symbol) + header.get_symbol_ns()) / kSampleNs;
}

}  // namespace

/// Sets ppdu.mpdus, and returns whether the PSDU has no error.
bool DataDecoder::find_mpdus(const PpduHeader& header, ReceivedPpdu& ppdu) const {
    ppdu.mpdus.clear();
    if (!header.aggregated) {
        const bool fcs_ok = is_fcs_valid(ppdu.get_psdu(), header.psdu_octets);
        ppdu.mpdus.push_back({0, header.psdu_octets, false, fcs_ok});
        return fcs_ok;
    }
    const bool is_intact =
        !parse_ampdu(header.format, ppdu.get_psdu(), header.psdu_octets, ppdu.mpdus);
    if (!is_intact && ppdu.mpdus.empty())
        ppdu.mpdus.push_back({0, header.psdu_octets, false, false});
    return is_intact;
}

/// Charges `cost` for each carrier of each symbol and antenna.
void DataDecoder::charge_pass(const Attempt& attempt, double cost) const {
    const std::size_t symbols = attempt.preamble.header.n_sym + kOverheadSymbols * fields_.size();
    attempt.budget.charge(cost * static_cast<double>(symbols * fields_[0].channel.noise.size()));
}

/// Demaps and decodes all fields. Returns whether no retry can improve the result, or the budget
/// allows none.
bool DataDecoder::decode_fields(Attempt& attempt, Demodulation demodulation) {
    const PpduHeader& header = attempt.preamble.header;
    ReceivedPpdu& ppdu = attempt.ppdu;
    const LlrScale scale = header.ldpc ? LlrScale::kLdpc : LlrScale::kViterbi;
    std::vector<Sample>* const points = attempt.keep_symbols ? &ppdu.symbols : nullptr;
    ppdu.symbols.clear();
    for (std::size_t i = 0; i < fields_.size(); ++i) {
        const float sinr =
            demodulation == Demodulation::kPerSymbol || demodulation == Demodulation::kFading
                ? demodulator_.demap_per_symbol(
                      attempt.input.waveform, fields_[i],
                      demodulation == Demodulation::kFading ? attempt.diagnosis.fading_rate : 0,
                      scale, get_llrs(attempt, i), points)
                : demodulator_.demap(fields_[i], scale, get_llrs(attempt, i), points,
                                     demodulation == Demodulation::kMmse
                                         ? Detection::kMmse
                                         : Detection::kMaximumLikelihood);
        attempt.max_sinr = i ? std::max(attempt.max_sinr, sinr) : sinr;
    }
    const std::size_t previous_failures = attempt.failures;
    if (attempt.count++) previous_octets_.swap(ppdu.octets);
    attempt.failures = payload_decoder_.decode(ppdu.octets, attempt.budget);
    charge_pass(attempt, demodulation == Demodulation::kFading      ? kFadingCost
                         : demodulation == Demodulation::kPerSymbol ? kPerSymbolCost
                                                                    : kDemapCost);
    if (demodulation == Demodulation::kRetry &&
        MlDetector::supports_mapping(fields_[0].field.mapping))
        attempt.budget.charge(demodulator_.get_ml_detector().compute_symbol_cost() *
                              static_cast<double>(header.n_sym + kLanes / 4 * fields_.size()));
    attempt.is_converging = attempt.failures < previous_failures;
    for (const Subframe& mpdu : ppdu.mpdus) {
        if (!mpdu.fcs_ok) continue;  // A retry must not lose the subframes that had decoded.
        const std::size_t offset = kServiceOctets + mpdu.offset - kDelimiterOctets;
        std::copy_n(&previous_octets_[offset], kDelimiterOctets + mpdu.octets,
                    &ppdu.octets[offset]);
    }
    attempt.is_intact = find_mpdus(header, ppdu);
    return attempt.is_intact || (header.ldpc && !attempt.failures) ||
           (attempt.count > 1 ? !attempt.budget.allows_retry(attempt.count)
                              : !attempt.allows_retry);
}

LlrBuffers DataDecoder::get_llrs(const Attempt& attempt, std::size_t field) const {
    return fields_[0].field.mapping.advance(
        attempt.llrs, fields_[field].field.first_symbol - fields_[0].field.first_symbol);
}

/// Removes pulses and I/Q imbalance, and transforms the fields again. Returns false if there are
/// none.
bool DataDecoder::correct_samples(Attempt& attempt) {
    const PpduHeader& header = attempt.preamble.header;
    Waveform waveform = attempt.input.waveform;
    const Field& first = fields_[0].field;
    const Interval range{
        std::min<std::ptrdiff_t>(first.reference_offset, 0),
        header.format == Format::kNonHt ? get_last_window_end(first) : first.end_offset};
    fields_.corrections.pulses =
        corrector_.blank_pulses(waveform, range, attempt.input.oversampling);
    if (header.n_bpscs >= 4) {  // BPSK and QPSK tolerate the images.
        fields_.corrections.imbalance = corrector_.correct_imbalance(
            waveform, header, fields_[0], kMinImageRatio * get_max_interference(attempt.preamble),
            compute_margin_db(attempt.max_sinr, attempt.preamble) > kSafeMarginDb);
    }
    if (fields_.corrections.pulses.empty() && !fields_.corrections.imbalance) return false;
    attempt.input = attempt.original_input;  // The impairments have biased its corrections.
    attempt.input.waveform.samples = waveform.samples;
    fields_.transform(attempt.input, attempt.preamble);
    for (std::size_t i = 0; fields_.corrections.imbalance && i < fields_.size(); ++i)
        demodulator_.cancel_transmit_images(attempt.input.waveform, fields_[i],
                                            fields_.corrections.imbalance->transmit);
    return true;
}

/// Decodes again with corrections for each impairment of which there is evidence.
void DataDecoder::retry(Attempt& attempt) {
    const bool is_corrected = correct_samples(attempt);
    charge_pass(attempt, kDiagnosisCost + (is_corrected ? kCorrectionCost : 0));
    PilotDiagnosis& diagnosis = attempt.diagnosis;
    diagnosis.has_noise_burst = !fields_.corrections.pulses.empty();
    for (std::size_t i = 0; i < fields_.size(); ++i) {
        const ReceivedField& received = fields_[i];
        const PilotDiagnosis result = diagnose_pilots(received.field, received.channel,
                                                      received.batches.data(), received.tracker);
        diagnosis.fading_rate += result.fading_rate / static_cast<float>(fields_.size());
        diagnosis.fading_depth = std::max(diagnosis.fading_depth, result.fading_depth);
        diagnosis.has_noise_burst |= result.has_noise_burst;
    }
    const float max_depth =
        std::min(kMaxStaticFadingDepth, std::pow(10.0f, -get_threshold_db(attempt.preamble) / 10));
    // In slight fading, tracking is the retry that is most likely to succeed.
    if (diagnosis.fading_depth < max_depth &&
        (diagnosis.fading_rate == 0 || attempt.budget.has_surplus())) {
        if (is_corrected || diagnosis.has_noise_burst) {
            // Converged codewords' decisions must be stored before their LLRs change.
            if (attempt.preamble.header.ldpc) payload_decoder_.write_decisions();
            if (decode_fields(attempt, diagnosis.has_noise_burst ? Demodulation::kPerSymbol
                                                                 : Demodulation::kMmse))
                return;
        }
        if (retry_with_decisions(attempt)) return;
    }
    if (diagnosis.fading_rate > 0) decode_fields(attempt, Demodulation::kFading);
}

/// Decodes again with estimates for which the last decisions serve as training. Returns like
/// decode_fields().
bool DataDecoder::retry_with_decisions(Attempt& attempt) {
    const Waveform& waveform = attempt.input.waveform;
    const Field& first = fields_[0].field;
    const std::optional<float> clip_level =
        detect_clip_level(waveform.samples + first.offset,
                          static_cast<std::size_t>(get_last_window_end(first) - first.offset));
    const bool is_per_symbol = attempt.diagnosis.has_noise_burst;
    // With two streams, the first retry changes only the detection: MMSE decisions on
    // ill-conditioned carriers are wrong so often that they would bias the channel and noise
    // estimates.
    const bool has_detection_retry = MlDetector::supports_mapping(first.mapping);
    for (int count = has_detection_retry ? -1 : 0;
         count < (clip_level || attempt.is_converging ? kMaxExtendedRetries : kMaxRetries);
         ++count) {
        const bool is_below_retry_sinr = compute_margin_db(attempt.max_sinr, attempt.preamble) <
                                         -get_retry_range_db(attempt.preamble.header);
        if (is_below_retry_sinr && !fields_[0].channel.noisiest_carrier && !clip_level) break;
        payload_decoder_.write_decisions();
        if (count >= 0) charge_pass(attempt, kReestimationCost + (clip_level ? kClippingCost : 0));
        for (std::size_t i = 0; count >= 0 && i < fields_.size(); ++i)
            demodulator_.reestimate(waveform, fields_[i], get_llrs(attempt, i), clip_level);
        if (decode_fields(attempt, is_per_symbol && !has_detection_retry ? Demodulation::kPerSymbol
                                                                         : Demodulation::kRetry))
            return true;
    }
    return false;
}

std::size_t DataDecoder::decode(DataWaveform& input, const Preamble& preamble, bool keep_symbols,
                                WorkBudget& budget, ReceivedPpdu& ppdu) {
    const PpduHeader& header = preamble.header;
    const DataWaveform original_input = input;
    fields_.corrections = {};
    fields_.transform(input, preamble);
    Attempt attempt{input,         preamble,
                    keep_symbols,  budget,
                    ppdu,          payload_decoder_.start(header, fields_[0].field.mapping),
                    original_input};
    charge_pass(attempt, kTransformCost);
    attempt.allows_retry = budget.allows_retry();
    ppdu.mpdus.clear();
    if (!decode_fields(attempt, Demodulation::kMmse)) retry(attempt);
    if (attempt.is_intact) return get_symbol_end(preamble, header.n_sym - 1);
    const auto last_good = std::find_if(ppdu.mpdus.rbegin(), ppdu.mpdus.rend(),
                                        [](const Subframe& mpdu) { return mpdu.fcs_ok; });
    if (last_good == ppdu.mpdus.rend()) return 0;
    return get_symbol_end(preamble, 8 * (last_good->offset + last_good->octets) / header.n_dbps);
}

}  // namespace agilephy::wifi
