// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/data_fields.h"

#include <utility>

#include "wifi/demodulation/fft_window.h"
#include "wifi/demodulation/training.h"
#include "wifi/ppdu/bit_map.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kNonHtSymbolNs = 4000;
// The tolerated ICI or ISI, relative to the noise at the threshold. It costs 0.14 dB.
constexpr float kMaxInterferenceDb = -15;
// The search for the best FFT window, in samples at 20 MS/s. The preamble's earliest path is up to
// one legacy cyclic shift early.
constexpr std::ptrdiff_t kMaxWindowAdvance = 4, kMaxLegacyCyclicShift = 4;
// FFT windows follow a sample clock offset up to this; the standard allows 40 ppm between stations.
constexpr double kMaxClockOffset = 60e-6;

/// The FFT window's advance into a guard interval of the DATA field, in samples at 20 MS/s.
std::size_t select_backoff(const SyncResult& sync, std::size_t guard_interval_ns) {
    const std::size_t guard = guard_interval_ns / kSampleNs;
    if (guard >= kGuardSamples) return sync.backoff + (guard - kGuardSamples) / 4;
    constexpr std::size_t kMaxShortGuardBackoff = 3;
    return std::min((guard - std::min(guard, sync.delay_spread)) / 2, kMaxShortGuardBackoff);
}

/// The offset of the FFT window of a symbol whose guard interval ends at `time_ns`.
std::ptrdiff_t get_window_offset(const DataWaveform& input, const Preamble& preamble,
                                 std::size_t time_ns) {
    const std::size_t backoff = select_backoff(preamble.sync, preamble.header.guard_interval_ns);
    return (preamble.sync.start + static_cast<std::ptrdiff_t>(time_ns / kSampleNs - backoff)) *
               static_cast<std::ptrdiff_t>(input.oversampling) +
           input.window_delay;
}

std::size_t get_max_window_shift(const PpduHeader& header) {
    return static_cast<std::size_t>(
        kMaxClockOffset * static_cast<double>(header.compute_duration_ns() / kSampleNs) + 0.5);
}

}  // namespace

float get_threshold_db(const Preamble& preamble) {
    constexpr float kUnusedBinsDb = 0.9f, kLdpcGapDb = 3, kBccGapDb = 4.5f;  // Gaps to capacity.
    const PpduHeader& header = preamble.header;
    if (header.format == Format::kNonHt)
        return preamble.signal.rate->threshold_snr_db + kUnusedBinsDb;
    const float bits =
        static_cast<float>(header.n_bpscs * header.n_dbps) / static_cast<float>(header.n_cbps);
    return 10 * std::log10(std::exp2(bits) - 1) + (header.ldpc ? kLdpcGapDb : kBccGapDb);
}

float get_max_interference(const Preamble& preamble) {
    return std::pow(10.0f, (kMaxInterferenceDb - get_threshold_db(preamble)) / 10);
}

bool is_trainable(const PpduHeader& header, std::size_t stream_mhz) {
    const bool has_training = header.status == HeaderStatus::kValid ||
                              header.status == HeaderStatus::kNoData ||
                              header.status == HeaderStatus::kTooManyStreams;
    return has_training && header.format != Format::kNonHt && header.n_sts <= kMaxTrainedStreams &&
           header.bandwidth_mhz <= stream_mhz;
}

std::size_t count_required_samples(const Preamble& preamble, std::size_t stream_mhz) {
    const PpduHeader& header = preamble.header;
    if (header.format == Format::kNonHt) return preamble.signal.count_samples();
    if (header.status == HeaderStatus::kValid) return header.compute_duration_ns() / kSampleNs;
    if (!is_trainable(header, stream_mhz)) return preamble.count_header_samples();
    return (header.get_ltf_start_ns() +
            count_training_symbols(header.n_sts) * header.get_ltf_symbol_ns()) /
           kSampleNs;
}

void DataFields::train_field(const DataWaveform& input, const Preamble& preamble,
                             std::size_t ltf_start_ns, float noise_ratio, ReceivedField& received) {
    const PpduHeader& header = preamble.header;
    const std::size_t stream_mhz = 20 * input.oversampling,
                      n_ltf = count_training_symbols(header.n_sts);
    std::ptrdiff_t offsets[kMaxTrainedStreams + 1];
    for (std::size_t i = 0; i <= n_ltf; ++i) {
        offsets[i] = get_window_offset(
            input, preamble,
            ltf_start_ns + i * header.get_ltf_symbol_ns() + header.get_ltf_guard_ns());
    }
    demodulator_.transform_windows(input.waveform, get_training_fft_plan(header, stream_mhz),
                                   offsets, n_ltf, received.batches);
    // The noise in a bin grows with the transform's size and with the stream's bandwidth.
    const std::size_t size_ratio = input.oversampling * (header.format == Format::kHe ? 4 : 1);
    PerAntenna<float> noise = preamble.channel.noise_floor;
    // Blanking turns signal into inter-carrier interference.
    const float blanked_fraction = corrections.compute_blanked_fraction(
        offsets[0], static_cast<std::size_t>(offsets[n_ltf] - offsets[0]));
    noise_ratio += blanked_fraction * preamble.channel.carrier_snr /
                   static_cast<float>(preamble.channel.antennas);
    const auto& imbalance = corrections.imbalance;
    for (float& noise_power : noise) {
        noise_power *= noise_ratio * static_cast<float>(size_ratio * input.oversampling);
        // The preamble's noise includes the images.
        if (imbalance)
            noise_power =
                std::min(noise_power, imbalance->gain_variance * static_cast<float>(n_ltf));
    }
    estimate_trained_channel(
        header, received.batches.data(), input.waveform.samples.antennas,
        input.waveform.cfo_turns * static_cast<double>(offsets[1] - offsets[0]), noise,
        imbalance ? &imbalance->transmit : nullptr, received.training);
    received.channel = received.training;
    received.field.reference_offset = offsets[0];
}

void DataFields::train(const DataWaveform& input, const Preamble& preamble, bool smooth) {
    if (preamble.header.status != HeaderStatus::kValid) corrections = {};  // No retry has set them.
    // Without noise, the smoother keeps every term.
    train_field(input, preamble, preamble.header.get_ltf_start_ns(),
                smooth ? preamble.noise_ratio : 0, fields_[0]);
}

/// Repeats the preamble's channel estimate without the images.
void DataFields::retrain_non_ht_field(const Waveform& waveform, const Preamble& preamble) {
    ReceivedField& received = fields_[0];
    std::ptrdiff_t offsets[kPreambleLaneCount];
    offsets[kSignalLane] = received.field.offset - std::ptrdiff_t{kSymbolSamples};
    offsets[kFirstLtfLane] = received.field.reference_offset;
    offsets[kSecondLtfLane] = offsets[kFirstLtfLane] + std::ptrdiff_t{kFftSize};
    demodulator_.transform_windows(waveform, get_non_ht_fft_plan(), offsets, kPreambleLaneCount,
                                   received.batches);
    const std::vector<Sample>& mirror = get_training_tones(preamble.header).mirror;
    for (std::size_t i = 0; i < waveform.samples.antennas * kCarrierCount; ++i) {
        ComplexRow& row = received.batches[i];
        const Sample divisor =
            1.0f + corrections.imbalance->transmit[0] * mirror[i % kCarrierCount];
        for (const std::size_t lane : {kFirstLtfLane, kSecondLtfLane}) {
            const Sample value = row[lane] / divisor;
            row.re[lane] = value.real();
            row.im[lane] = value.imag();
        }
    }
    Sample unsmoothed[kMaxAntennas * kCarrierCount];
    estimate_non_ht_channel(received.batches.data(), waveform.samples.antennas, waveform.cfo_turns,
                            received.training, unsmoothed);
    received.channel = received.training;
}

/// Sets the blanked fractions of the fields' symbols.
void DataFields::measure_blanking(std::size_t field_count) {
    constexpr float kMaxFraction = 0.75f;  // Keeps the compensation finite.
    std::size_t row_count = 0;
    for (std::size_t i = 0; i < field_count; ++i) {
        fields_[i].field.blanked_fractions = nullptr;
        row_count += count_rows(fields_[i].field.symbols);
    }
    if (corrections.pulses.empty()) return;
    blanked_fractions_.assign(row_count, {});
    Row* rows = blanked_fractions_.data();
    for (std::size_t i = 0; i < field_count; ++i) {
        Field& field = fields_[i].field;
        for (std::size_t s = 0; s < field.symbols; ++s) {
            rows[s / kLanes][s % kLanes] =
                std::min(kMaxFraction,
                         corrections.compute_blanked_fraction(
                             field.offset + static_cast<std::ptrdiff_t>(s * field.symbol_samples),
                             field.layout->fft.get_size()));
        }
        field.blanked_fractions = std::exchange(rows, rows + count_rows(field.symbols));
    }
}

/// Describes and trains each field, and returns their number.
std::size_t DataFields::prepare_fields(const DataWaveform& input, const Preamble& preamble) {
    const PpduHeader& header = preamble.header;
    if (header.format == Format::kNonHt) {
        fields_[0].field = preamble.make_field(*preamble.signal.rate, 1, header.n_sym);
        fields_[0].training = fields_[0].channel = preamble.channel;
        if (corrections.imbalance) retrain_non_ht_field(input.waveform, preamble);
        measure_blanking(1);
        return 1;
    }
    const std::size_t count = 1 + header.count_midambles(), symbol_ns = header.get_symbol_ns(),
                      training_ns = header.n_ltf * header.get_ltf_symbol_ns();
    ensure_size(fields_, count);
    for (std::size_t i = 0; i < count; ++i) {
        Field& field = fields_[i].field;
        field.layout = &get_data_layout(header, 20 * input.oversampling);
        field.mapping = {get_bit_map(header).data(),
                         header.n_bpscs,
                         header.ldpc ? header.n_cbps : 2 * header.n_dbps,
                         header.n_ss,
                         header.n_es,
                         header.dcm};
        field.first_symbol = i * header.midamble_period;
        field.symbols = i + 1 < count ? header.midamble_period : header.n_sym - field.first_symbol;
        field.symbol_samples = symbol_ns / kSampleNs * input.oversampling;
        field.symbol_duration = static_cast<double>(symbol_ns) / kNonHtSymbolNs;
        field.max_window_shift =
            static_cast<std::ptrdiff_t>(get_max_window_shift(header) * input.oversampling);
        field.end_offset = (preamble.sync.start +
                            static_cast<std::ptrdiff_t>(header.compute_duration_ns() / kSampleNs)) *
                           static_cast<std::ptrdiff_t>(input.oversampling);
        const std::size_t start_ns = header.compute_symbol_start_ns(field.first_symbol),
                          ltf_start_ns = i ? start_ns - training_ns : header.get_ltf_start_ns();
        field.offset = get_window_offset(input, preamble, start_ns + header.guard_interval_ns);
        field.start_time =
            static_cast<double>(start_ns - ltf_start_ns + symbol_ns / 2 - training_ns / 2) /
            static_cast<double>(symbol_ns);
        train_field(input, preamble, ltf_start_ns, preamble.noise_ratio, fields_[i]);
    }
    measure_blanking(count);
    return count;
}

void DataFields::transform(DataWaveform& input, const Preamble& preamble) {
    count_ = prepare_fields(input, preamble);
    if (preamble.header.format == Format::kNonHt) {
        demodulator_.transform_and_track(input.waveform, fields_[0]);
        return;
    }
    const float max_interference = get_max_interference(preamble);
    if (preamble.header.n_bpscs >= 4) {  // BPSK and QPSK tolerate any window in the search range.
        const auto oversampling = static_cast<std::ptrdiff_t>(input.oversampling);
        const auto backoff = static_cast<std::ptrdiff_t>(
            select_backoff(preamble.sync, preamble.header.guard_interval_ns));
        input.window_delay =
            find_window_delay(input.waveform, fields_[0].field, -kMaxWindowAdvance * oversampling,
                              (backoff + kMaxLegacyCyclicShift) * oversampling, max_interference);
        if (input.window_delay) prepare_fields(input, preamble);
    }
    demodulator_.transform_and_track(input.waveform, fields_[0]);
    // A CFO of e subcarrier spacings causes inter-carrier interference of (pi e)^2 / 3.
    const double cfo_error = fields_[0].tracker.get_cfo_error(),
                 angle = kRadiansPerTurn / 2 * cfo_error *
                         static_cast<double>(fields_[0].field.layout->fft.get_size());
    if (angle * angle / 3 > max_interference) {
        input.waveform.cfo_turns += cfo_error;
        prepare_fields(input, preamble);
        demodulator_.transform_and_track(input.waveform, fields_[0]);
    }
    for (std::size_t i = 1; i < count_; ++i)
        demodulator_.transform_and_track(input.waveform, fields_[i]);
}

}  // namespace agilephy::wifi
