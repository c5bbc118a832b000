// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/field_demodulator.h"

#include <utility>

#include "simd/planar.h"
#include "wifi/demodulation/clipping.h"
#include "wifi/impairments/symbol_noise.h"
#include "wifi/ldpc/decoder.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {
namespace {

// The Viterbi decoder's LLR at one unit from a decision boundary, on a carrier of average SINR.
// Saturation (kMaxLlr) is at five times this value.
constexpr float kTypicalViterbiLlr = 12;
// The same for LDPC is at most this, so that LLRs stay soft if the noise is underestimated.
constexpr float kMaxTypicalLdpcLlr = 32 * kLdpcLlrScale;
// The Viterbi decoder's units per nat, where LLRs have their true value. At the threshold SNR, this
// matches kTypicalViterbiLlr.
constexpr float kViterbiLlrScale = 2.25f;

void write_pilots(const ReceivedField& received, std::size_t batch, ComplexRow* tx_points) {
    const FieldLayout& layout = *received.field.layout;
    const std::size_t symbol = (received.field.first_symbol + batch * kLanes) % layout.pilot_period;
    for (std::size_t s = 0; s < received.channel.streams; ++s) {
        for (std::size_t p = 0; p < layout.pilot_carriers.size(); ++p) {
            ComplexRow& row = tx_points[s * layout.count_carriers() + layout.pilot_carriers[p]];
            std::copy_n(layout.get_pilot_values(s, p) + symbol, kLanes, row.re.v);
            row.im = {};
        }
    }
}

float compute_typical_sinr(const std::vector<float>& sinr, const BitMapping& mapping) {
    const float amplitude = compute_mean(sinr.size(), [&](auto i) { return std::sqrt(sinr[i]); });
    return amplitude * amplitude * (mapping.dcm ? 2 : 1);
}

/// Writes what an antenna receives of a batch of points, [space-time stream][carrier].
void predict_batch(const ReceivedField& received, std::size_t batch, std::size_t antenna,
                   const ComplexRow* tx_points, ComplexRow* out) {
    PhaseRotation forward_rotation = received.tracker.get_rotation(batch);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
        forward_rotation.phase[lane] *= -1;
        forward_rotation.slope[lane] *= -1;
    }
    combine_inputs(received.field.layout->fft, tx_points, received.channel.get_gains(antenna),
                   received.channel.streams, count_active_lanes(batch, received.field.symbols),
                   forward_rotation, out);
}

/// Restores the amplitude that blanking took from each symbol of a batch.
void compensate_blanking(ReceivedField& received, std::size_t batch) {
    Row factors;
    for (std::size_t lane = 0; lane < kLanes; ++lane)
        factors[lane] = 1 / (1 - received.field.blanked_fractions[batch][lane]);
    ComplexRow* const rows = received.get_batch(batch);
    for (std::size_t i = 0; i < received.channel.noise.size(); ++i) {
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
            rows[i].re[lane] *= factors[lane];
            rows[i].im[lane] *= factors[lane];
        }
    }
}

bool has_blanked_symbol(const Field& field, std::size_t batch) {
    return field.blanked_fractions && sum_lanes(field.blanked_fractions[batch]) > 0;
}

}  // namespace

void FieldDemodulator::prepare_window(const Waveform& waveform, const FftPlan& plan) {
    const std::tuple parameters{plan.get_size(), waveform.gain, waveform.cfo_turns};
    if (std::exchange(window_parameters_, parameters) == parameters) return;
    PlanarArray<kMaxFftSize> phasors;
    generate_phasors(plan.get_size(), waveform.gain, static_cast<float>(-waveform.cfo_turns),
                     phasors.span());
    for (std::size_t t = 0; t < plan.get_size(); ++t) window_[t] = phasors[t];
}

/// Writes a pointer to each FFT window of a batch, and returns their number.
std::size_t FieldDemodulator::locate_symbols(const Waveform& waveform,
                                             const ReceivedField& received, std::size_t batch,
                                             std::size_t antenna, const Sample** symbols) {
    const Field& field = received.field;
    const std::size_t n = count_active_lanes(batch, field.symbols);
    std::ptrdiff_t offset = 0;
    for (std::size_t lane = 0; lane < n; ++lane) {
        offset = received.get_window_offset(batch * kLanes + lane);
        symbols[lane] = waveform.samples.x[antenna] + offset;
    }
    // The cyclic prefix replaces samples past the end, so that a PPDU decodes as soon as it is
    // complete.
    const auto size = static_cast<std::ptrdiff_t>(field.layout->fft.get_size());
    if (offset + size > field.end_offset) {
        const Sample rotation = phasor(waveform.cfo_turns * static_cast<double>(size)),
                     dc = waveform.dc[antenna];
        const Sample* const x = std::exchange(symbols[n - 1], last_symbol_);
        for (std::ptrdiff_t t = 0; t < size; ++t)
            last_symbol_[t] =
                offset + t < field.end_offset ? x[t] : (x[t - size] - dc) * rotation + dc;
    }
    return n;
}

void FieldDemodulator::transform_windows(const Waveform& waveform, const FftPlan& plan,
                                         const std::ptrdiff_t* offsets, std::size_t n,
                                         std::vector<ComplexRow>& batches) {
    ensure_size(batches, waveform.samples.antennas * plan.get_bins().size());
    prepare_window(waveform, plan);
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        const Sample* symbols[kLanes];
        for (std::size_t lane = 0; lane < n; ++lane)
            symbols[lane] = waveform.samples.x[a] + offsets[lane];
        compute_fft(plan, symbols, n, waveform.dc[a], window_,
                    &batches[a * plan.get_bins().size()]);
    }
}

void FieldDemodulator::measure_pilots(ReceivedField& received, std::size_t batch) {
    ensure_size(tx_points_, received.channel.streams * received.channel.carriers);
    write_pilots(received, batch, tx_points_.data());
    received.tracker.measure(batch, received.get_batch(batch), tx_points_.data());
}

void FieldDemodulator::track_pilots(const Waveform& waveform, ReceivedField& received) {
    received.tracker.start(received.field, received.channel, PhaseTracker::Reference::kPilots);
    for (std::size_t b = 0; b < count_rows(received.field.symbols); ++b)
        measure_pilots(received, b);
    received.tracker.finish(waveform);
}

void FieldDemodulator::transform_and_track(const Waveform& waveform, ReceivedField& received) {
    const FftPlan& plan = received.field.layout->fft;
    const std::size_t batch_count = count_rows(received.field.symbols);
    ensure_size(received.batches, batch_count * received.channel.noise.size());
    prepare_window(waveform, plan);
    received.tracker.start(received.field, received.channel, PhaseTracker::Reference::kPilots);
    for (std::size_t b = 0; b < batch_count; ++b) {
        received.tracker.select_window_shift(b);
        for (std::size_t a = 0; a < received.channel.antennas; ++a) {
            const Sample* symbols[kLanes];
            const std::size_t n = locate_symbols(waveform, received, b, a, symbols);
            compute_fft(plan, symbols, n, waveform.dc[a], window_,
                        received.get_batch(b) + a * received.channel.carriers);
        }
        if (has_blanked_symbol(received.field, b)) compensate_blanking(received, b);
        measure_pilots(received, b);
    }
    received.tracker.finish(waveform);
}

/// Writes the images of a batch's equalised points to points_.
void FieldDemodulator::write_images(ReceivedField& received, std::size_t batch,
                                    const TransmitImages& images) {
    const FieldLayout& layout = *received.field.layout;
    const std::size_t carriers = received.channel.carriers, streams = received.channel.streams,
                      n_ss = received.field.mapping.n_ss,
                      n = count_active_lanes(batch, received.field.symbols);
    ComplexRow* const points = tx_points_.data();
    equalizer_.equalize(layout.fft, received.get_batch(batch), n,
                        received.tracker.get_rotation(batch), points);
    if (streams > n_ss) encode_stbc(points, carriers, n, points + carriers);
    write_pilots(received, batch, points);
    for (std::size_t s = 0; s < streams; ++s) {
        for (std::size_t c = 0; c < carriers; ++c) {
            // The MMSE factor keeps the noise of a faded carrier out of its mirror.
            const float sinr = equalizer_.get_sinr()[s % n_ss * carriers + carriers - 1 - c];
            const Sample factor =
                images[s] * get_mirror_rotation(layout.rotation, c) * (sinr / (1 + sinr));
            const ComplexRow mirror = points[s * carriers + carriers - 1 - c];
            ComplexRow& out = points_[s * carriers + c];
            for (std::size_t lane = 0; lane < kLanes; ++lane) {
                out.re[lane] = factor.real() * mirror.re[lane] + factor.imag() * mirror.im[lane];
                out.im[lane] = factor.imag() * mirror.re[lane] - factor.real() * mirror.im[lane];
            }
        }
    }
}

void FieldDemodulator::cancel_transmit_images(const Waveform& waveform, ReceivedField& received,
                                              const TransmitImages& images) {
    const ChannelEstimate& channel = received.channel;
    const std::size_t batch_count = count_rows(received.field.symbols), rows = channel.noise.size();
    uncancelled_.assign(received.get_batch(0), received.get_batch(0) + batch_count * rows);
    ensure_size(points_, channel.streams * channel.carriers);
    equalizer_.set_channel(channel, received.field.mapping.n_ss, 1);
    // Each pass multiplies the residual by about the image's amplitude.
    for (std::size_t pass = 0; pass < (received.field.mapping.n_bpscs > 6 ? 3 : 2); ++pass) {
        for (std::size_t b = 0; b < batch_count; ++b) {
            write_images(received, b, images);
            ComplexRow* const batch = received.get_batch(b);
            for (std::size_t a = 0; a < channel.antennas; ++a)
                predict_batch(received, b, a, points_.data(), batch + a * channel.carriers);
            for (std::size_t i = 0; i < rows; ++i) {
                const ComplexRow y = uncancelled_[b * rows + i];
                for (std::size_t lane = 0; lane < kLanes; ++lane) {
                    batch[i].re[lane] = y.re[lane] - batch[i].re[lane];
                    batch[i].im[lane] = y.im[lane] - batch[i].im[lane];
                }
            }
        }
        track_pilots(waveform, received);
    }
}

float FieldDemodulator::demap(ReceivedField& received, LlrScale scale, LlrBuffers llrs,
                              std::vector<Sample>* points, Detection detection) {
    const Field& field = received.field;
    const BitMapping& mapping = field.mapping;
    const std::size_t carriers = received.channel.carriers;
    const float k_mod = compute_k_mod(mapping.n_bpscs);
    equalizer_.set_channel(received.channel, mapping.n_ss, 1 / k_mod);

    const std::vector<float>& sinr = equalizer_.get_sinr();
    const float typical_sinr = compute_typical_sinr(sinr, mapping);
    const float llr_per_sinr =
        scale == LlrScale::kViterbi
            ? kTypicalViterbiLlr / typical_sinr
            : std::min(4 * k_mod * k_mod * kLdpcLlrScale, kMaxTypicalLdpcLlr / typical_sinr);
    float weights[kMaxStreams * kMaxFftSize];
    for (std::size_t i = 0; i < sinr.size(); ++i) weights[i] = sinr[i] * llr_per_sinr;
    const bool use_ml =
        detection == Detection::kMaximumLikelihood && MlDetector::supports_mapping(mapping);
    if (use_ml) ml_detector_.set_channel(field, received.channel, sinr, llr_per_sinr);

    ensure_size(points_, received.channel.streams * carriers);
    demapper_.reset(field);
    for (std::size_t b = 0; b < count_rows(field.symbols); ++b) {
        const std::size_t n = count_active_lanes(b, field.symbols);
        PhaseRotation rotation = received.tracker.get_rotation(b);
        for (std::size_t lane = 0; received.qbpsk_lanes >> lane; ++lane)
            rotation.phase[lane] += received.qbpsk_lanes >> lane & 1 ? 0.25f : 0;
        equalizer_.equalize(field.layout->fft, received.get_batch(b), n, rotation, points_.data());
        demapper_.demap(field, points_.data(), weights, n, llrs);
        if (use_ml) ml_detector_.refine_llrs(field, received.get_batch(b), n, rotation, llrs);
        llrs = mapping.advance(llrs, n);
        if (points) append_points(field, n, *points);
    }
    return typical_sinr;
}

void FieldDemodulator::append_points(const Field& field, std::size_t n,
                                     std::vector<Sample>& points) const {
    const std::size_t n_ss = field.mapping.n_ss, carriers = field.layout->count_carriers();
    const float k_mod = compute_k_mod(field.mapping.n_bpscs);
    for (std::size_t i = 0; i < n * n_ss; ++i) {
        for (const std::size_t c : field.layout->data_carriers)
            points.push_back(points_[i % n_ss * carriers + c][i / n_ss] * k_mod);
    }
}

/// Writes points_ and, as SINRs, weight_rows_. The pilots' phases assume a constant channel, so
/// only the known rotation of the FFT windows is removed.
void FieldDemodulator::equalize_fading_batch(const Waveform& waveform, ReceivedField& received,
                                             std::size_t batch) {
    const Field& field = received.field;
    const std::size_t carriers = received.training.carriers;
    const std::ptrdiff_t shift = received.tracker.get_window_shift(batch);
    PhaseRotation rotation;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const std::ptrdiff_t delay =
            received.get_window_offset(batch * kLanes + lane) - field.reference_offset;
        rotation.phase[lane] =
            static_cast<float>(wrap_turns(waveform.cfo_turns * static_cast<double>(delay)));
        rotation.slope[lane] =
            static_cast<float>(shift) / static_cast<float>(field.layout->fft.get_size());
    }
    Sample factors[kMaxFftSize];
    for (std::size_t c = 0; c < carriers; ++c) factors[c] = std::conj(field.layout->rotation[c]);
    ensure_size(derotated_, received.training.noise.size());
    for (std::size_t first = 0; first < received.training.noise.size(); first += carriers) {
        combine_inputs(field.layout->fft, received.get_batch(batch) + first, factors, 1,
                       count_active_lanes(batch, field.symbols), rotation, &derotated_[first]);
    }
    channel_tracker_.equalize(batch, derotated_.data(), points_.data(), weight_rows_.data());
}

float FieldDemodulator::demap_per_symbol(const Waveform& waveform, ReceivedField& received,
                                         float fading_rate, LlrScale scale, LlrBuffers llrs,
                                         std::vector<Sample>* points) {
    const Field& field = received.field;
    const BitMapping& mapping = field.mapping;
    const std::size_t rows = mapping.n_ss * received.channel.carriers;
    const float k_mod = compute_k_mod(mapping.n_bpscs),
                llr_per_sinr = 4 * k_mod * k_mod *
                               (scale == LlrScale::kViterbi ? kViterbiLlrScale : kLdpcLlrScale);
    if (fading_rate > 0) {
        channel_tracker_.start(field, received.training, fading_rate,
                               compute_cfo_variance(waveform, field));
    }
    equalizer_.set_channel(received.channel, mapping.n_ss, 1 / k_mod);
    ensure_size(points_, received.channel.streams * received.channel.carriers);
    ensure_size(weight_rows_, rows);
    demapper_.reset(field);
    for (std::size_t b = 0; b < count_rows(field.symbols); ++b) {
        const std::size_t n = count_active_lanes(b, field.symbols);
        if (fading_rate > 0) {
            equalize_fading_batch(waveform, received, b);
        } else {
            equalizer_.equalize(field.layout->fft, received.get_batch(b), n,
                                received.tracker.get_rotation(b), points_.data());
            for (std::size_t i = 0; i < rows; ++i)
                std::fill_n(weight_rows_[i].v, kLanes, equalizer_.get_sinr()[i]);
        }
        Row interference;  // Relative to the signal.
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
            const float fraction = field.get_blanked_fraction(b * kLanes + lane);
            interference[lane] = fraction / (1 - fraction);
        }
        weight_symbols(field, points_.data(), interference, llr_per_sinr, weight_rows_.data());
        demapper_.demap(field, points_.data(), weight_rows_.data(), n, llrs);
        llrs = mapping.advance(llrs, n);
        if (points) append_points(field, n, *points);
    }
    return compute_typical_sinr(equalizer_.get_sinr(), mapping);
}

FieldDemodulator::AxisPowers FieldDemodulator::measure_axes(const ReceivedField& received,
                                                            std::size_t symbol) const {
    const auto& data_carriers = received.field.layout->data_carriers;
    AxisPowers powers;
    for (const std::size_t c : data_carriers) {
        const Sample z = points_[c][symbol];
        const float weight = equalizer_.get_sinr()[c];
        powers.in_phase += weight * z.real() * z.real();
        powers.quadrature += weight * z.imag() * z.imag();
    }
    const float scale = 2 / static_cast<float>(data_carriers.size());
    return {powers.in_phase * scale, powers.quadrature * scale};
}

void FieldDemodulator::restore_clipped_batch(const Waveform& waveform, ReceivedField& received,
                                             std::size_t batch, const ComplexRow* tx_points,
                                             float clip_level) {
    const FftPlan& plan = received.field.layout->fft;
    const ChannelEstimate& channel = received.channel;
    for (std::size_t a = 0; a < channel.antennas; ++a) {
        const Sample* symbols[kLanes];
        const std::size_t n = locate_symbols(waveform, received, batch, a, symbols);
        ComplexRow* const out = received.get_batch(batch) + a * channel.carriers;
        predict_batch(received, batch, a, tx_points, out);
        restore_clipped_samples(plan, symbols, n, clip_level, waveform.dc[a], window_, out);
    }
}

void FieldDemodulator::reestimate(const Waveform& waveform, ReceivedField& received,
                                  LlrBuffers decisions, std::optional<float> clip_level) {
    const Field& field = received.field;
    ChannelEstimate& channel = received.channel;
    const std::size_t batch_count = count_rows(field.symbols),
                      batch_rows = channel.streams * channel.carriers;
    ensure_size(tx_points_, batch_count * batch_rows);
    demapper_.reset(field);
    if (clip_level || field.blanked_fractions) prepare_window(waveform, field.layout->fft);
    // Each batch's rotation from the previous pass stays valid until the batch is measured again.
    received.tracker.start(field, channel, PhaseTracker::Reference::kAllCarriers);
    for (std::size_t b = 0; b < batch_count; ++b) {
        const std::size_t n = count_active_lanes(b, field.symbols);
        ComplexRow* const tx_points = &tx_points_[b * batch_rows];
        demapper_.remap(field, decisions, n, tx_points);
        decisions = field.mapping.advance(decisions, n);
        if (channel.streams > field.mapping.n_ss)
            encode_stbc(tx_points, channel.carriers, n, tx_points + channel.carriers);
        write_pilots(received, b, tx_points);
        if (clip_level || has_blanked_symbol(field, b))
            restore_clipped_batch(waveform, received, b, tx_points, clip_level.value_or(HUGE_VALF));
        received.tracker.measure(b, received.get_batch(b), tx_points);
    }
    received.tracker.finish(waveform);

    statistics_.reset(channel);
    for (std::size_t b = 0; b < batch_count; ++b) {
        statistics_.add_batch(field.layout->fft, received.get_batch(b), &tx_points_[b * batch_rows],
                              count_active_lanes(b, field.symbols),
                              received.tracker.get_rotation(b), channel, points_.data());
    }
    refine_channel(*field.layout, received.training, statistics_.sum_carriers(channel),
                   field.symbols, channel);
}

}  // namespace agilephy::wifi
