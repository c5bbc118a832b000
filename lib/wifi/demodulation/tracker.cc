// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/tracker.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/demodulation/tracker.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

/// Removes rotation.slope, then measures rotation.phase and `residual_slope` on the references.
void measure_phase(const ComplexRow* y, const ComplexRow* x, std::size_t n,
                   const ChannelEstimate& channel, const PhaseTracker::References& references,
                   PhaseRotation& rotation, Row& residual_slope) {
    for (std::size_t lane = 0; lane < n; lane += kWidth) {
        const V slope = load(rotation.slope.v + lane);
        C sum = splat(Sample{}), moment = sum, ramp = sum;
        // A recurrence gives the phasors of adjacent references. Pilots are never adjacent.
        const C step = references.size() > kLanes ? compute_phasors(slope) : sum;
        float next_subcarrier = HUGE_VALF;
        for (const auto& reference : references) {
            const std::size_t c = reference.carrier;
            C product = splat(Sample{});
            for (std::size_t a = 0; a < channel.antennas; ++a) {
                C expected = mul(load(x[c], lane), splat(reference.weight[a][0]));
                if (channel.streams > 1) {
                    expected = add(expected, mul(load(x[channel.carriers + c], lane),
                                                 splat(reference.weight[a][1])));
                }
                product = add(product, mul_conj(load(y[a * channel.carriers + c], lane), expected));
            }
            ramp = reference.subcarrier == next_subcarrier
                       ? mul(ramp, step)
                       : compute_phasors(slope * splat(reference.subcarrier));
            next_subcarrier = reference.subcarrier + 1;
            const C term = mul_conj(product, ramp);
            sum = add(sum, term);
            moment = add(moment, scale(term, splat(reference.centroid_offset)));
        }
        const V phase = compute_angles(sum);
        store(phase, rotation.phase.v + lane);
        store(mul_conj(moment, compute_phasors(phase)).im, residual_slope.v + lane);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(measure_phase);

namespace wifi {
namespace {

constexpr double square(double x) { return x * x; }

// The frequency step from the preamble to the data.
constexpr double kSettlingVariance = square(0.02) * kTurnsSquared;
constexpr double kClockOffsetDeviation = 30e-6;
constexpr double kSteadyTolerance = 0.05;

// The error variance of the smoothed channel estimate, relative to one symbol's measurement.
constexpr double kEstimateVarianceRatio = 0.2;

}  // namespace

// The preamble's estimate averages 144 products at a lag of 64 samples.
double compute_cfo_variance(const Waveform& waveform, const Field& field) {
    constexpr double kProductCount = 144, kSymbolToLagRatio = double{kSymbolSamples} / kFftSize;
    const double noise = 1 / double{waveform.snr},
                 variance = (noise + noise * noise / 2) / kProductCount *
                            square(kSymbolToLagRatio) * kTurnsSquared;
    return (variance + kSettlingVariance) * square(field.symbol_duration);
}

void PhaseTracker::ClockDriftFit::add(double time, double slope, double weight) {
    w += weight;
    wt += weight * time;
    wtt += weight * time * time;
    ws += weight * slope;
    wts += weight * time * slope;
}

void PhaseTracker::start(const Field& field, const ChannelEstimate& channel, Reference reference) {
    field_ = &field;
    channel_ = &channel;
    const FieldLayout& layout = *field.layout;
    const bool use_pilots = reference == Reference::kPilots;
    references_.resize(use_pilots ? layout.pilot_carriers.size() : channel.carriers);
    float snr[kMaxFftSize];
    total_snr_ = second_moment_ = 1e-6;
    centroid_ = 0;
    for (std::size_t i = 0; i < references_.size(); ++i) {
        ReferenceCarrier& carrier = references_[i];
        const std::size_t c = carrier.carrier = use_pilots ? layout.pilot_carriers[i] : i;
        carrier.subcarrier = static_cast<float>(layout.fft.get_subcarriers()[c]);
        snr[i] = 0;
        for (std::size_t a = 0; a < channel.antennas; ++a) {
            const float inverse_noise = 1 / channel.noise[a * channel.carriers + c];
            for (std::size_t s = 0; s < channel.streams; ++s) {
                const Sample gain = channel.get_gains(a, s)[c];
                carrier.weight[a][s] = gain * inverse_noise;
                snr[i] += power(gain) * inverse_noise;
            }
            if (use_pilots && channel.streams > 1 && layout.has_shared_pilots) {
                snr[i] += 2 * (carrier.weight[a][0] * std::conj(channel.get_gains(a, 1)[c])).real();
            }
        }
        snr[i] = std::max(snr[i], 0.0f);
        total_snr_ += snr[i];
        centroid_ += snr[i] * carrier.subcarrier;
    }
    centroid_ /= total_snr_;
    for (std::size_t i = 0; i < references_.size(); ++i) {
        references_[i].centroid_offset = static_cast<float>(references_[i].subcarrier - centroid_);
        second_moment_ += snr[i] * square(references_[i].centroid_offset);
    }
    rotations_.resize(count_rows(field.symbols));
    window_shifts_.resize(rotations_.size());
    const double drift_deviation = kClockOffsetDeviation *
                                   static_cast<double>(field.symbol_samples) /
                                   static_cast<double>(layout.fft.get_size());
    clock_ = {get_slope_weight() / kEstimateVarianceRatio, 0, 1 / square(drift_deviation), 0, 0};
}

double PhaseTracker::get_slope_weight() const { return 2 * second_moment_ / kTurnsSquared; }

void PhaseTracker::select_window_shift(std::size_t batch) {
    window_shifts_[batch] = 0;
    if (!field_->max_window_shift) return;
    const auto limit = static_cast<double>(field_->max_window_shift);
    const double shift = -clock_.estimate_drift() * get_time(batch * kLanes) *
                         static_cast<double>(field_->layout->fft.get_size());
    // The comparison is false for NaN.
    if (std::abs(shift) >= 0.5)
        window_shifts_[batch] = std::lround(std::clamp(shift, -limit, limit));
}

void PhaseTracker::set_slopes(std::size_t batch, double drift) {
    const auto first = static_cast<float>(get_time(batch * kLanes));
    const float shift_slope = static_cast<float>(window_shifts_[batch]) /
                              static_cast<float>(field_->layout->fft.get_size());
    for (int lane = 0; lane < static_cast<int>(kLanes); ++lane) {
        rotations_[batch].slope[lane] =
            static_cast<float>(drift) * (first + static_cast<float>(lane)) + shift_slope;
    }
}

// The drift within one batch is negligible, so each batch is measured with the drift estimated from
// the preceding batches.
void PhaseTracker::measure(std::size_t batch, const ComplexRow* y, const ComplexRow* x) {
    const std::size_t n = count_active_lanes(batch, field_->symbols);
    const double drift = clock_.estimate_drift(), count = static_cast<double>(n);
    set_slopes(batch, drift);
    Row residual_slope{};
    rotations_[batch].phase = {};
    HWY_DYNAMIC_DISPATCH(measure_phase)
    (y, x, n, *channel_, references_, rotations_[batch], residual_slope);
    std::fill(residual_slope.v + n, residual_slope.v + kLanes, 0.0f);
    for (std::size_t lane = 0; field_->blanked_fractions && lane < n; ++lane) {
        if (field_->blanked_fractions[batch][lane] > 0) residual_slope[lane] = 0;
    }
    const double time = get_time(batch * kLanes) + (count - 1) / 2;
    const double error = sum_lanes(residual_slope) / (count * second_moment_ * kRadiansPerTurn);
    clock_.add(time, drift * time + error, count * get_slope_weight());
}

void PhaseTracker::finish(const Waveform& waveform) {
    const double drift = clock_.estimate_drift();
    for (std::size_t b = 0; b < rotations_.size(); ++b) {
        PhaseRotation& rotation = rotations_[b];
        const Row initial_slope = rotation.slope;
        set_slopes(b, drift);
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
            rotation.phase[lane] +=
                static_cast<float>(centroid_) * (initial_slope[lane] - rotation.slope[lane]);
        }
    }
    smooth_phases(waveform);
}

/// A Kalman filter of phase and frequency, then the Bryson-Frazier smoother, over the measured
/// phases.
void PhaseTracker::smooth_phases(const Waveform& waveform) {
    const Field& field = *field_;
    const auto get_phase = [&](std::size_t s) -> float& {
        return rotations_[s / kLanes].phase[s % kLanes];
    };
    // The filter sees the phases without what the shifts of the FFT windows add.
    const auto add_shift_phases = [&](double sign) {
        for (std::size_t b = 0; field.max_window_shift && b < rotations_.size(); ++b) {
            const double turns =
                wrap_turns(sign * waveform.cfo_turns * static_cast<double>(window_shifts_[b]));
            for (float& phase : rotations_[b].phase.v) phase += static_cast<float>(turns);
        }
    };
    add_shift_phases(-1);
    const double duration = field.symbol_duration, start = field.start_time;
    const double phase_noise = kPhaseNoiseVariance * duration,
                 frequency_noise = kFrequencyNoiseVariance * duration * square(duration);
    const double clean_variance = kTurnsSquared / (2 * total_snr_),
                 blanking_variance = kTurnsSquared / static_cast<double>(references_.size());
    double variance = clean_variance;
    const double cfo_variance = compute_cfo_variance(waveform, field);
    steps_.resize(field.symbols);
    double rate = waveform.cfo_turns * static_cast<double>(field.symbol_samples),
           phase = waveform.cfo_turns * static_cast<double>(field.offset - field.reference_offset);
    double phase_variance =
        kEstimateVarianceRatio * variance + start * (phase_noise + start * cfo_variance);
    double covariance = start * cfo_variance, rate_variance = cfo_variance;
    double inverse = 0, phase_gain = 0, rate_gain = 0;
    bool is_steady = false;  // Whether the covariance has converged, which ends its recursion.
    for (std::size_t s = 0; s < field.symbols; ++s) {
        if (!is_steady) {
            // Blanking turns signal into inter-carrier interference.
            variance = clean_variance + field.get_blanked_fraction(s) * blanking_variance;
            inverse = 1 / (phase_variance + variance);
            phase_gain = phase_variance * inverse;
            rate_gain = covariance * inverse;
        }
        const double error = wrap_turns(get_phase(s) - phase);
        steps_[s] = {phase, phase_variance, covariance, phase_gain, rate_gain, error * inverse};
        phase = (phase + rate) + (phase_gain + rate_gain) * error;
        rate += rate_gain * error;
        if (is_steady) continue;
        const double decrease = rate_gain * covariance;
        is_steady = std::abs(decrease - frequency_noise) < kSteadyTolerance * frequency_noise &&
                    s >= kLanes && !field.blanked_fractions;
        rate_variance -= decrease;
        phase_variance = (phase_gain + 2 * rate_gain) * variance + (rate_variance + phase_noise);
        covariance = rate_gain * variance + rate_variance;
        rate_variance += frequency_noise;
    }
    const KalmanStep& last = steps_.back();
    const double duration_samples =
        static_cast<double>(field.symbol_samples) * get_time(field.symbols - 1);
    const auto distance = static_cast<double>(field.offset - field.reference_offset) +
                          static_cast<double>(field.symbol_samples * (field.symbols - 1));
    cfo_error_ =
        (last.phase + last.phase_variance * last.innovation - waveform.cfo_turns * distance) /
        duration_samples;
    double phase_adjoint = 0, rate_adjoint = 0;
    for (std::size_t s = field.symbols; s-- > 0;) {
        const KalmanStep& step = steps_[s];
        rate_adjoint += phase_adjoint;
        phase_adjoint =
            step.innovation + (1 - step.phase_gain) * phase_adjoint - step.rate_gain * rate_adjoint;
        get_phase(s) = static_cast<float>(wrap_turns(
            step.phase + step.phase_variance * phase_adjoint + step.covariance * rate_adjoint));
    }
    add_shift_phases(1);
}

}  // namespace wifi
}  // namespace agilephy
#endif
