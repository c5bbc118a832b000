// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/corrector.h"

#include <utility>

#include "wifi/demodulation/training.h"

namespace agilephy::wifi {
namespace {

/// A quick test that almost all samples without a pulse fail.
bool has_outlier(const Waveform& waveform, Interval range) {
    constexpr float kMinPeakRatio =
        11;  // Of I^2 or Q^2 to the mean power: 4.7 standard deviations.
    const std::size_t n = static_cast<std::size_t>(range.end - range.begin) / kLanes * kLanes;
    float peak = 0;
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        const Sample* const x = waveform.samples.x[a] + range.end - n;
        peak = std::max(
            peak, find_max_magnitude(reinterpret_cast<const float*>(x), 2 * n) * waveform.gain);
    }
    return peak * peak * static_cast<float>(waveform.samples.antennas) > kMinPeakRatio;
}

/// The mean of exp(2j * carrier phase) over the samples of a field.
Sample compute_phase_coherence(const Waveform& waveform, const ReceivedField& received) {
    const Field& field = received.field;
    Sample sum;
    for (std::size_t s = 0; s < field.symbols; ++s)
        sum += phasor(2.0 * received.tracker.get_rotation(s / kLanes).phase[s % kLanes]);
    // The tracker's phase is that of a window's first sample.
    const double angle = kRadiansPerTurn * waveform.cfo_turns *
                         static_cast<double>(field.symbol_samples),
                 sinc = angle == 0 ? 1 : std::sin(angle) / angle;
    return sum * phasor(waveform.cfo_turns * static_cast<double>(field.layout->fft.get_size())) *
           static_cast<float>(sinc / static_cast<double>(field.symbols));
}

}  // namespace

float Corrections::compute_blanked_fraction(std::ptrdiff_t offset, std::size_t size) const {
    const Interval window{offset, offset + static_cast<std::ptrdiff_t>(size)};
    std::ptrdiff_t count = 0;
    for (auto pulse = std::partition_point(pulses.begin(), pulses.end(),
                                           [&](Interval p) { return p.end <= offset; });
         pulse != pulses.end() && pulse->begin < window.end; ++pulse)
        count += std::min(pulse->end, window.end) - std::max(pulse->begin, window.begin);
    return static_cast<float>(count) / static_cast<float>(size);
}

void SampleCorrector::make_writable(Waveform& waveform) {
    if (!std::exchange(is_copied_, true))
        waveform.samples = corrected_.assign(waveform.samples, range_);
}

std::vector<Interval> SampleCorrector::blank_pulses(Waveform& waveform, Interval range,
                                                    std::size_t oversampling) {
    range_ = range;
    oversampling_ = oversampling;
    is_copied_ = false;
    if (!has_outlier(waveform, range)) return {};
    const std::vector<Interval>& pulses =
        pulse_detector_.find_pulses(waveform.samples, waveform.dc, range, oversampling);
    for (const auto [begin, end] : pulses) {
        make_writable(waveform);
        for (std::size_t a = 0; a < waveform.samples.antennas; ++a)
            std::fill(corrected_.get_samples(a) + begin, corrected_.get_samples(a) + end,
                      waveform.dc[a]);
    }
    return pulses;
}

/// Transforms the LTFs and their conjugates in one batch, and passes their gains to the estimator.
void SampleCorrector::add_training(const Waveform& waveform, const PpduHeader& header,
                                   const Field& field) {
    const FftPlan& plan = get_training_fft_plan(header, 20 * oversampling_);
    const bool is_non_ht = header.format == Format::kNonHt;
    const std::size_t n_ltf = is_non_ht ? 2 : count_training_symbols(header.n_sts),
                      size = plan.get_size(),
                      spacing = is_non_ht ? kFftSize
                                          : header.get_ltf_symbol_ns() / kSampleNs * oversampling_;
    std::ptrdiff_t offsets[2 * kMaxStreams];
    for (std::size_t i = 0; i < 2 * n_ltf; ++i) offsets[i] = static_cast<std::ptrdiff_t>(i * size);
    Waveform windows = waveform;
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        ltf_samples_[a].resize(2 * n_ltf * size);
        Sample* const out = ltf_samples_[a].data();
        for (std::size_t i = 0; i < n_ltf; ++i) {
            const Sample* const x = waveform.samples.x[a] + field.reference_offset + i * spacing;
            for (std::size_t t = 0; t < size; ++t) out[i * size + t] = x[t] - waveform.dc[a];
        }
        for (std::size_t t = 0; t < n_ltf * size; ++t) out[n_ltf * size + t] = std::conj(out[t]);
        windows.samples.x[a] = out;
    }
    windows.dc = {};
    demodulator_.transform_windows(windows, plan, offsets, 2 * n_ltf, ltfs_);

    // The two L-LTF symbols are separate paths, because the image may cancel in their sum.
    const TrainingTones tones = get_training_tones(header);
    imbalance_estimator_.start(tones.smoother, tones.mirror);
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        for (std::size_t i = 0; i < n_ltf; ++i) {
            const std::size_t stream = is_non_ht ? 0 : i;
            Sample gains[2][kMaxFftSize];
            for (std::size_t half = 0; half < 2; ++half) {
                measure_tone_gains(
                    header, &ltfs_[a * plan.get_bins().size()], half * n_ltf + i - stream,
                    waveform.cfo_turns * static_cast<double>(spacing), stream, gains[half]);
            }
            imbalance_estimator_.add_path(a, stream, gains[0], gains[1]);
        }
    }
}

std::optional<IqImbalance> SampleCorrector::correct_imbalance(Waveform& waveform,
                                                              const PpduHeader& header,
                                                              const ReceivedField& received,
                                                              float min_ratio,
                                                              bool should_test_data) {
    const Field& field = received.field;
    add_training(waveform, header, field);
    const bool is_detected = imbalance_estimator_.detect_images(min_ratio);
    if (!is_detected && !should_test_data) return std::nullopt;
    const Sample coherence = compute_phase_coherence(waveform, received);
    const auto n = std::min(field.symbols * field.symbol_samples,
                            static_cast<std::size_t>(range_.end - field.offset));
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        imbalance_estimator_.add_data(a, waveform.samples.x[a] + field.offset, n, waveform.dc[a],
                                      coherence, received.training, field.layout->rotation);
    }
    if (!is_detected && !imbalance_estimator_.detect_images_in_data()) return std::nullopt;
    const std::optional<IqImbalance> imbalance = imbalance_estimator_.estimate_images();
    if (!imbalance) return std::nullopt;
    make_writable(waveform);
    for (std::size_t a = 0; a < waveform.samples.antennas; ++a) {
        const Sample image = imbalance->receive[a], dc = waveform.dc[a];
        Sample* const x = corrected_.get_samples(a);
        for (std::ptrdiff_t t = range_.begin; t < range_.end; ++t)
            x[t] -= image * std::conj(x[t] - dc);
    }
    return imbalance;
}

}  // namespace agilephy::wifi
