// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/preamble_decoder.h"

#include <cstring>

#include "wifi/demodulation/payload_decoder.h"
#include "wifi/ppdu/bit_map.h"
#include "wifi/ppdu/carriers.h"
#include "wifi/ppdu/signal_fields.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kSignalBits = 18;
constexpr std::ptrdiff_t kSymbol = kSymbolSamples;
// RL-SIG and the two symbols of HE-SIG-A. HT-SIG and VHT-SIG-A are the first two.
constexpr std::size_t kMaxHeaderSymbols = 3;
// The time from the midpoint of the two L-LTF symbols to L-SIG, in symbol periods.
constexpr double kSignalDelaySymbols = 1.4;
// A symbol is certainly QBPSK, whatever its CRC, if its Q power exceeds its I power by this factor.
constexpr float kQbpskPowerRatio = 2;
// RL-SIG correlates with L-SIG by 0.95 at 0 dB SNR. For data, the standard deviation is 0.17.
constexpr float kMinRepetitionCorrelation = 0.7f;

PpduHeader make_non_ht_header(const SignalField& signal) {
    PpduHeader header;
    header.format = Format::kNonHt;
    header.aggregated = false;
    header.lsig_length = header.psdu_octets = signal.octets;
    header.n_bpscs = signal.rate->n_bpsc;
    header.n_cbps = header.n_cbps_last = kDataCarrierCount * header.n_bpscs;
    header.n_dbps = signal.rate->n_dbps;
    header.rate = signal.rate->code_rate;
    header.n_sym = signal.count_symbols();
    header.payload_bits = kServiceBits + 8 * signal.octets;
    return header;
}

using SymbolPoints = std::array<Sample, kDataCarrierCount>;

/// Returns the matched filter's output on the data carriers of a field's first two symbols.
std::array<SymbolPoints, 2> apply_matched_filter(const ReceivedField& received) {
    const ChannelEstimate& channel = received.channel;
    const Row& phase = received.tracker.get_rotation(0).phase;
    const Sample rotations[]{phasor(phase[0]), phasor(phase[1])};
    std::array<SymbolPoints, 2> points{};
    for (std::size_t a = 0; a < channel.antennas; ++a) {
        for (std::size_t d = 0; d < kDataCarrierCount; ++d) {
            const std::size_t i = a * kCarrierCount + kDataCarriers[d];
            const Sample weight = channel.gain[i] * (1 / channel.noise[i]);
            for (std::size_t s = 0; s < 2; ++s)
                points[s][d] += received.batches[i][s] * std::conj(weight * rotations[s]);
        }
    }
    return points;
}

/// The ratio of a symbol's Q power to its I power.
float compute_axis_ratio(const SymbolPoints& points) {
    Sample powers;
    for (const Sample z : points) powers += Sample(z.real() * z.real(), z.imag() * z.imag());
    return powers.imag() / powers.real();
}

/// Whether a symbol repeats L-SIG (IEEE 802.11ax-2021, 27.3.11.6).
bool is_repeated_signal(const SignalField& signal, const SymbolPoints& points) {
    const std::uint32_t bits = pack_signal(signal);
    std::uint8_t octets[kSignalOctets];
    for (std::size_t i = 0; i < kSignalOctets; ++i)
        octets[i] = static_cast<std::uint8_t>(bits >> 8 * i);
    std::int8_t expected[kDataCarrierCount];
    encode_bcc_as_llrs(octets, 8 * kSignalOctets, expected);
    float correlation = 0, magnitude = 0;
    for (std::size_t d = 0; d < kDataCarrierCount; ++d) {
        const float product = points[d].real() * expected[signal.rate->coded_bit_index[d]];
        correlation += product;
        magnitude += std::abs(product);
    }
    return correlation > kMinRepetitionCorrelation * magnitude;
}

/// Combines the L-LTF's noise estimate with `measured`, the relative power on the unused axis of
/// the SIG symbols. The L-LTF misses distortion that repeats in both its symbols, such as
/// quantisation.
float combine_noise_ratios(float measured) {
    constexpr float kEstimationLoss = 1.1f, kMaxConsistentRatio = 1.5f;
    const float ratio = measured / kEstimationLoss;
    return ratio > kMaxConsistentRatio ? ratio : (1 + ratio) / 2;
}

}  // namespace

Field Preamble::make_field(const Rate& rate, std::size_t first_symbol, std::size_t symbols) const {
    const std::ptrdiff_t reference = sync.get_first_fft_offset();
    return {&get_non_ht_layout(),
            {rate.coded_bit_index.data(), rate.n_bpsc, 2 * rate.n_dbps},
            symbols,
            first_symbol,
            kSymbolSamples,
            1,
            reference + static_cast<std::ptrdiff_t>(kFftSize + (1 + first_symbol) * kSymbolSamples),
            reference,
            kSignalDelaySymbols + static_cast<double>(first_symbol)};
}

std::size_t Preamble::count_header_samples() const {
    if (signal.rate != &get_signal_rate()) return 0;
    return kPreambleSamples +
           kSymbolSamples * (1 + std::min(signal.count_symbols(), kMaxHeaderSymbols));
}

/// Demaps and decodes the tracked field, which ends with the tail after `bit_count` bits.
std::uint64_t PreambleDecoder::decode_bits(std::size_t bit_count) {
    const Field& field = received_.field;
    demodulator_.demap(received_, LlrScale::kViterbi,
                       {viterbi_.reserve_input(field.symbols * field.mapping.llrs_per_symbol)});
    const std::uint8_t* const octets = viterbi_.decode(bit_count, CodeRate::k1_2);
    std::uint64_t bits = 0;
    for (std::size_t i = 0; 8 * i < bit_count; ++i) bits |= std::uint64_t{octets[i]} << 8 * i;
    return bits;
}

SyncResult PreambleDecoder::find_preamble(SampleView& x, TrainingField trigger) {
    x = blanker_.blank_pulses(x, {-std::ptrdiff_t{kLookBackSamples}, kLookAheadSamples});
    return synchronize(x, trigger);
}

void PreambleDecoder::decode_signal(SampleView x, TrainingField trigger, std::ptrdiff_t length,
                                    Preamble& preamble) {
    preamble.signal = {};
    preamble.sync = find_preamble(x, trigger);
    if (preamble.sync.outcome != SyncResult::Outcome::kFrame) return;
    if (blanker_.has_pulses()) {
        const std::ptrdiff_t first = preamble.sync.get_first_fft_offset();
        blanker_.restore_ltf({first, first + 2 * std::ptrdiff_t{kFftSize}}, preamble.sync.dc,
                             preamble.sync.cfo_turns);
        length = kLookAheadSamples;
    }

    received_.field = preamble.make_field(get_signal_rate(), 0, 1);
    received_.qbpsk_lanes = 0;
    std::ptrdiff_t offsets[kPreambleLaneCount + 2];
    offsets[kSignalLane] = received_.field.offset;
    offsets[kFirstLtfLane] = received_.field.reference_offset;
    offsets[kSecondLtfLane] = offsets[kFirstLtfLane] + static_cast<std::ptrdiff_t>(kFftSize);
    offsets[kPreambleLaneCount] = offsets[kSignalLane] + kSymbol;
    offsets[kPreambleLaneCount + 1] = offsets[kSignalLane] + 2 * kSymbol;
    has_header_lanes_ = offsets[kPreambleLaneCount + 1] + std::ptrdiff_t{kFftSize} <= length;
    demodulator_.transform_windows(preamble.make_waveform(x), get_non_ht_fft_plan(), offsets,
                                   kPreambleLaneCount + 2 * has_header_lanes_, received_.batches);
    estimate_non_ht_channel(received_.batches.data(), x.antennas, preamble.sync.cfo_turns,
                            preamble.channel, preamble.unsmoothed_gains.data());
    received_.channel = preamble.channel;
    demodulator_.track_pilots(preamble.make_waveform(x), received_);
    preamble.signal = parse_signal(static_cast<std::uint32_t>(decode_bits(kSignalBits)));
    if (preamble.signal.rate) preamble.header = make_non_ht_header(preamble.signal);
}

std::uint64_t PreambleDecoder::decode_he_sig_a(const Waveform& waveform, const Preamble& preamble) {
    Field& field = received_.field;
    field = preamble.make_field(get_signal_rate(), 2, 2);
    field.layout = &get_he_signal_layout();
    field.mapping = {get_signal_bit_map(20).data(), 1, field.layout->data_carriers.size()};

    // The lanes are HE-SIG-A, then L-SIG and RL-SIG, which train the four extra carriers.
    const std::ptrdiff_t offsets[]{field.offset, field.offset + kSymbol, field.offset - 2 * kSymbol,
                                   field.offset - kSymbol};
    demodulator_.transform_windows(waveform, field.layout->fft, offsets, 4, received_.batches);

    ChannelEstimate& channel = received_.channel;
    const std::size_t n = field.layout->count_carriers(), extra = kHeExtraCarrierValues.size();
    channel.reset(waveform.samples.antennas, 1, n);
    for (std::size_t a = 0; a < channel.antennas; ++a) {
        std::copy_n(preamble.channel.get_gains(a), kCarrierCount, channel.get_gains(a) + extra / 2);
        std::fill_n(&channel.noise[a * n], n, preamble.channel.noise_floor[a]);
        for (std::size_t i = 0; i < extra; ++i) {
            const std::size_t c = i < extra / 2 ? i : kCarrierCount + i;
            Sample sum;
            for (std::size_t lane = 2; lane < 4; ++lane) {
                const auto delay = static_cast<double>(offsets[lane] - field.reference_offset);
                sum += received_.batches[a * n + c][lane] * phasor(-waveform.cfo_turns * delay);
            }
            channel.get_gains(a)[c] = sum * (kHeExtraCarrierValues[i] / 2);
        }
    }
    demodulator_.track_pilots(waveform, received_);
    return decode_bits(kHeSigABits);
}

void PreambleDecoder::decode_header(SampleView x, Preamble& preamble) {
    // The range starts early, so that it has enough samples to compare a pulse with.
    x = blanker_.blank_pulses(
        x, {preamble.sync.get_first_fft_offset(),
            preamble.sync.start + static_cast<std::ptrdiff_t>(preamble.count_header_samples())});
    if (blanker_.has_pulses()) has_header_lanes_ = false;
    const Waveform waveform = preamble.make_waveform(x);
    const std::size_t length = preamble.signal.octets;
    // The third symbol may be an STF, which has no pilots.
    received_.field = preamble.make_field(get_signal_rate(), 1, 2);
    if (has_header_lanes_) {
        for (std::size_t i = 0; i < x.antennas * kCarrierCount; ++i) {
            for (Row* row : {&received_.batches[i].re, &received_.batches[i].im})
                std::memcpy(row->v, row->v + kPreambleLaneCount, 2 * sizeof(float));
        }
        demodulator_.track_pilots(waveform, received_);
    } else {
        demodulator_.transform_and_track(waveform, received_);
    }
    const auto [first_symbol, second_symbol] = apply_matched_filter(received_);
    const float axis_ratios[]{compute_axis_ratio(first_symbol), compute_axis_ratio(second_symbol)};

    // IEEE 802.11-2020, Figure 21-20: HT-SIG is QBPSK, and so is the second symbol of VHT-SIG-A.
    PpduHeader header;
    bool is_format_certain = false;
    if (axis_ratios[0] > 1 || axis_ratios[1] > 1) {
        const bool is_ht = axis_ratios[0] > 1;
        is_format_certain = axis_ratios[!is_ht] > kQbpskPowerRatio;
        received_.qbpsk_lanes = is_ht ? 0b11 : 0b10;
        header = is_ht ? parse_ht_sig(decode_bits(kHtSigBits), length)
                       : parse_vht_sig_a(decode_bits(kVhtSigABits), length);
    } else if (length % 3 && preamble.header.n_sym >= kMaxHeaderSymbols &&
               is_repeated_signal(preamble.signal, first_symbol)) {
        const std::uint64_t bits = decode_he_sig_a(waveform, preamble);
        const auto [in_phase, quadrature] = demodulator_.measure_axes(received_, 1);
        const bool is_extended_range = length % 3 == 2 && quadrature > in_phase;
        header = parse_he_sig_a(bits, length, is_extended_range);
    } else {
        return;
    }
    const bool is_corrupt =
        header.status == HeaderStatus::kCrcError || header.status == HeaderStatus::kInvalid;
    if (is_corrupt && !is_format_certain) return;
    preamble.header = header;
    preamble.noise_ratio =
        blanker_.has_pulses()
            ? 1
            : combine_noise_ratios((demodulator_.measure_axes(received_, 0).quadrature +
                                    demodulator_.measure_axes(received_, 1).quadrature) /
                                   2);
}

}  // namespace agilephy::wifi
