// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/channel_tracker.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/impairments/channel_tracker.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;
using Spectrum = ChannelTracker::Spectrum;
using State = ChannelTracker::State;

constexpr std::size_t kBegin = Spectrum::kMargin;

HWY_INLINE C load(const Spectrum& spectrum, std::size_t i) {
    return load(spectrum.re + i, spectrum.im + i);
}
HWY_INLINE void store(C z, Spectrum& spectrum, std::size_t i) {
    store(z, spectrum.re + i, spectrum.im + i);
}
HWY_INLINE V clamp_magnitude(V x, float limit) { return hn::Clamp(x, splat(-limit), splat(limit)); }
HWY_INLINE C conjugate(C z) { return {z.re, hn::Neg(z.im)}; }
HWY_INLINE C negate(C z) { return {hn::Neg(z.re), hn::Neg(z.im)}; }

/// The posterior mean and variance of a point, from the two nearest levels on each axis.
class SoftSlicer {
   public:
    explicit SoftSlicer(std::size_t n_bpscs)
        : k_mod_(compute_k_mod(n_bpscs)),
          max_boundary_(static_cast<float>((1 << (n_bpscs + 1) / 2) - 2)),
          is_bpsk_(n_bpscs == 1) {}

    /// Scales a point of unit mean power so that the constellation lies on odd integers.
    HWY_INLINE C scale_point(C point) const { return scale(point, splat(1 / k_mod_)); }

    /// \param point After scale_point(). The results refer to unit mean power.
    HWY_INLINE C decide(C point, V sinr, V& variance) const {
        constexpr float kEstimationLoss = 0.75f;  // The SINR ignores the error of the gains.
        const V half_llr = sinr * splat(kEstimationLoss * 2 * k_mod_ * k_mod_);
        variance = hn::Zero(df);
        const V re = decide_axis(point.re, half_llr, variance),
                im = is_bpsk_ ? hn::Zero(df) : decide_axis(point.im, half_llr, variance);
        variance = variance * splat(k_mod_ * k_mod_);
        return scale({re, im}, splat(k_mod_));
    }

   private:
    HWY_INLINE V decide_axis(V level, V half_llr, V& variance) const {
        const V boundary =
                    clamp_magnitude(hn::Round(level * splat(0.5f)) * splat(2.0f), max_boundary_),
                x = clamp_magnitude((level - boundary) * half_llr, 2),
                tanh = x * (splat(1.0f) - hn::Abs(x) * splat(0.25f));  // Within 0.04.
        variance = variance + (splat(1.0f) - tanh * tanh);
        return boundary + tanh;
    }

    float k_mod_, max_boundary_;
    bool is_bpsk_;
};

/// Maximum-ratio combining.
void detect_one_stream(State& state) {
    const SoftSlicer slicer(state.n_bpscs);
    for (std::size_t i = kBegin; i < state.end; i += kWidth) {
        C matched = splat(Sample{});
        V sinr = splat(kMinSinr), variance;
        for (std::size_t a = 0; a < state.antennas; ++a) {
            const C gain = load(state.paths[a][0].gain, i);
            const V weight = load(state.weights[a].re + i);
            matched = add(matched, scale(mul_conj(load(state.received[0][a], i), gain), weight));
            sinr = sinr + squared_magnitude(gain) * weight;
        }
        const C point = slicer.scale_point(scale(matched, splat(1.0f) / sinr));
        store(point, state.points[0], i);
        store(sinr, state.sinr.re + i);
        store(slicer.decide(point, sinr, variance), state.decisions[0][0], i);
        store(variance, state.variance.re + i);
    }
}

/// Unbiased MMSE detection of two streams. An STBC pair (x, x') is detected as the streams x and
/// conj(x') on twice the antennas, because its two symbols have different gains.
void detect_two_streams(State& state) {
    const SoftSlicer slicer(state.n_bpscs);
    const bool is_stbc = state.n_ss == 1;
    for (std::size_t i = kBegin; i < state.end; i += kWidth) {
        C cross = splat(Sample{}), matched[2]{cross, cross}, decisions[2];
        V snr[2]{hn::Zero(df), hn::Zero(df)};
        for (std::size_t a = 0; a < state.antennas; ++a) {
            const V weight = load(state.weights[a].re + i);
            const auto add_equation = [&](C y, C first, C second) HWY_ATTR {
                const C weighted[]{scale(first, weight), scale(second, weight)};
                matched[0] = add(matched[0], mul_conj(y, weighted[0]));
                matched[1] = add(matched[1], mul_conj(y, weighted[1]));
                snr[0] = snr[0] + mul_conj(first, weighted[0]).re;
                snr[1] = snr[1] + mul_conj(second, weighted[1]).re;
                cross = add(cross, mul_conj(second, weighted[0]));
            };
            const auto& paths = state.paths[a];
            const C first = load(paths[0].gain, i), second = load(paths[1].gain, i);
            add_equation(load(state.received[0][a], i), first, is_stbc ? negate(second) : second);
            if (!is_stbc) continue;
            add_equation(conjugate(load(state.received[1][a], i)),
                         conjugate(add(second, load(paths[1].slope, i))),
                         conjugate(add(first, load(paths[0].slope, i))));
        }
        for (std::size_t s = 0; s < 2; ++s, cross = conjugate(cross)) {
            const C leakage = scale(cross, splat(1.0f) / (snr[1 - s] + splat(1.0f)));
            const V sinr = hn::Max(snr[s] - mul_conj(leakage, cross).re, splat(kMinSinr));
            C point = slicer.scale_point(
                scale(sub(matched[s], mul(leakage, matched[1 - s])), splat(1.0f) / sinr));
            if (is_stbc && s) point = conjugate(point);
            V variance;
            decisions[s] = slicer.decide(point, sinr, variance);
            store(point, state.points[s], i);
            store(sinr, (s ? state.sinr.im : state.sinr.re) + i);
            store(variance, (s ? state.variance.im : state.variance.re) + i);
        }
        store(decisions[0], state.decisions[0][0], i);
        store(is_stbc ? negate(conjugate(decisions[1])) : decisions[1], state.decisions[0][1], i);
        if (!is_stbc) continue;
        store(decisions[1], state.decisions[1][0], i);
        store(conjugate(decisions[0]), state.decisions[1][1], i);
    }
}

/// Writes state.errors for one symbol of a pair. Returns the noise-weighted sums of
/// Im(error conj(prediction)), |prediction|^2 and |error|^2.
std::array<float, 3> compute_errors(State& state, std::size_t index) {
    Row sums[3];
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
        V quadrature = hn::Zero(df), energy = quadrature, error_energy = quadrature;
        for (std::size_t a = 0; a < state.antennas; ++a) {
            for (std::size_t i = kBegin + lane; i < state.end; i += kLanes) {
                C prediction = splat(Sample{});
                for (std::size_t s = 0; s < state.n_sts; ++s) {
                    prediction = add(prediction, mul(load(state.paths[a][s].gain, i),
                                                     load(state.decisions[index][s], i)));
                }
                const C error = sub(load(state.received[index][a], i), prediction);
                const V weight = load(state.weights[a].re + i);
                store(error, state.errors[a], i);
                quadrature = quadrature + mul_conj(error, prediction).im * weight;
                energy = energy + squared_magnitude(prediction) * weight;
                error_energy = error_energy + squared_magnitude(error) * weight;
            }
        }
        store(quadrature, sums[0].v + lane);
        store(energy, sums[1].v + lane);
        store(error_energy, sums[2].v + lane);
    }
    return {sum_lanes(sums[0]), sum_lanes(sums[1]), sum_lanes(sums[2])};
}

/// Filters filter_buffers[0] in place with a triangular window, whose passband is centred on the
/// path's mean delay. Stage k has the taps 1/4, 1/2, 1/4 at a spacing of 2^k.
HWY_INLINE void filter_gradient(State& state, Sample step) {
    for (std::size_t stage = 0; stage < state.filter_stages; ++stage, step *= step) {
        const Spectrum& in = state.filter_buffers[stage % 2];
        const std::size_t spacing = std::size_t{1} << stage;
        const C tap = splat(step * 0.25f);
        for (std::size_t i = kBegin; i < state.end; i += kWidth) {
            const C lower = load(in, i - spacing), upper = load(in, i + spacing),
                    difference = sub(lower, upper),
                    even = add(scale(load(in, i), splat(0.5f)), scale(add(lower, upper), tap.re));
            store({even.re - difference.im * tap.im, even.im + difference.re * tap.im},
                  state.filter_buffers[1 - stage % 2], i);
        }
    }
}

/// Corrects each path with the likelihood's gradient, and advances it by one symbol. The slope's
/// input is filtered twice, which gives the loop the same damping at every delay.
/// \param phase_step The part of the error, in radians, that the common phase has taken.
void update_paths(State& state, std::size_t index, float phase_step, float gain_step,
                  float slope_step) {
    Spectrum& gradient = state.filter_buffers[0];
    for (std::size_t a = 0; a < state.antennas; ++a) {
        for (std::size_t s = 0; s < state.n_sts; ++s) {
            ChannelTracker::Path& path = state.paths[a][s];
            const float* const variance = s != index ? state.variance.im : state.variance.re;
            for (std::size_t i = kBegin; i < state.end; i += kWidth) {
                const C correlation =
                            mul_conj(load(state.errors[a], i), load(state.decisions[index][s], i)),
                        bias = mul(load(path.gain, i), {load(variance + i), splat(phase_step)});
                store(scale(sub(correlation, bias), load(state.weights[a].im + i)), gradient, i);
            }
            filter_gradient(state, path.delay_step);
            for (std::size_t i = kBegin; i < state.end; i += kWidth)
                store(add(load(path.gain, i), scale(load(gradient, i), splat(gain_step))),
                      path.gain, i);
            filter_gradient(state, path.delay_step);
            for (std::size_t i = kBegin; i < state.end; i += kWidth) {
                const C slope =
                    add(load(path.slope, i), scale(load(gradient, i), splat(slope_step)));
                store(slope, path.slope, i);
                store(add(load(path.gain, i), slope), path.gain, i);
            }
        }
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(detect_one_stream);
HWY_EXPORT(detect_two_streams);
HWY_EXPORT(compute_errors);
HWY_EXPORT(update_paths);

namespace wifi {
namespace {

using Spectrum = ChannelTracker::Spectrum;

Sample get_value(const Spectrum& spectrum, std::size_t i) {
    return {spectrum.re[i], spectrum.im[i]};
}

void set_value(Spectrum& spectrum, std::size_t i, Sample z) {
    spectrum.re[i] = z.real();
    spectrum.im[i] = z.imag();
}

/// The slope gain of the alpha-beta filter with the least sum of lag and noise.
/// \param fading_rate, snr Of one path, relative to the variance of a filtered measurement.
double select_slope_gain(double fading_rate, double snr) {
    constexpr double kMinGain = 1e-3, kMaxGain = 0.35;
    // In Clarke's model, the second difference of a gain has this variance.
    const double acceleration = 1.5 * fading_rate * fading_rate / snr;
    return std::clamp(std::pow(acceleration, 0.4), kMinGain, kMaxGain);
}

}  // namespace

void ChannelTracker::LoopCovariance::predict(double interval, double value_noise,
                                             double rate_noise) {
    value += interval * (2 * cross + interval * rate + value_noise);
    cross += interval * rate;
    rate += interval * rate_noise;
}

std::pair<float, float> ChannelTracker::LoopCovariance::update(double measurement_variance) {
    const double value_gain = value / (value + measurement_variance),
                 rate_gain = cross / (value + measurement_variance);
    rate -= rate_gain * cross;
    value *= 1 - value_gain;
    cross *= 1 - value_gain;
    return {value_gain, rate_gain};
}

void ChannelTracker::start(const Field& field, const ChannelEstimate& training, float fading_rate,
                           double cfo_variance) {
    field_ = &field;
    state_.resize(1);
    State& state = state_[0];
    const std::vector<int>& subcarriers = field.layout->fft.get_subcarriers();
    const std::size_t width =
        kLanes * count_rows(static_cast<std::size_t>(2 * subcarriers.back() + 1));
    if (state.end != Spectrum::kMargin + width) state = {};  // Clears the margins.
    state.end = Spectrum::kMargin + width;
    state.antennas = training.antennas;
    state.n_ss = field.mapping.n_ss;
    state.n_sts = training.streams;
    state.n_bpscs = field.mapping.n_bpscs;
    // The filter passes delays within 0.3 us of the mean, at either subcarrier spacing.
    const bool is_he = field.symbol_duration > 2;
    state.filter_stages = is_he ? 4 : 2;
    const double filter_noise_gain = is_he ? 0.042 : 0.17;

    positions_.clear();
    for (const int subcarrier : subcarriers)
        positions_.push_back(static_cast<std::uint16_t>(
            static_cast<int>(Spectrum::kMargin + width / 2) + subcarrier));
    for (std::size_t a = 0; a < state.antennas; ++a) {
        state.weights[a] = state.received[0][a] = state.received[1][a] = {};
        for (std::size_t s = 0; s < state.n_sts; ++s) state.paths[a][s] = {};
        for (std::size_t c = 0; c < training.carriers; ++c) {
            const float weight = 1 / training.noise[a * training.carriers + c];
            set_value(state.weights[a], positions_[c], {weight, weight * training.noise_floor[a]});
            for (std::size_t s = 0; s < state.n_sts; ++s) {
                set_value(state.paths[a][s].gain, positions_[c],
                          training.get_gains(a, s)[c] * std::conj(field.layout->rotation[c]));
            }
        }
    }

    // The pilots understate the rate: the phase tracker has removed the change that they share.
    constexpr double kRateCorrection = 2.5;
    const double rate = kRateCorrection * fading_rate / filter_noise_gain,
                 snr = training.carrier_snr / static_cast<double>(state.antennas * state.n_sts) /
                       filter_noise_gain,
                 slope_gain = select_slope_gain(rate, snr);
    // The process noise at which the Kalman filter converges to that gain.
    slope_noise_ = slope_gain * slope_gain * std::exp(std::sqrt(2 * slope_gain));
    gain_covariance_ = {1 / training.training_symbols, 0, rate};
    gain_covariance_.predict(field.start_time, 0, slope_noise_);
    phase_covariance_ = {0, 0, cfo_variance};
    phase_covariance_.predict(field.start_time, 0, 0);
    phase_ = rate_ = 0;
}

/// Detects the symbol in `lane`, or the STBC pair that starts there.
void ChannelTracker::detect(const ComplexRow* y, std::size_t lane, ComplexRow* points, Row* sinr) {
    State& state = state_[0];
    const std::size_t carriers = positions_.size(), symbols = state.n_sts / state.n_ss;
    for (std::size_t i = 0; i < symbols; ++i) {
        const Sample derotation = phasor(-phase_ - rate_ * static_cast<double>(i));
        for (std::size_t a = 0; a < state.antennas; ++a) {
            for (std::size_t c = 0; c < carriers; ++c)
                set_value(state.received[i][a], positions_[c],
                          y[a * carriers + c][lane + i] * derotation);
        }
    }
    state.n_sts == 1 ? HWY_DYNAMIC_DISPATCH(detect_one_stream)(state)
                     : HWY_DYNAMIC_DISPATCH(detect_two_streams)(state);
    for (std::size_t i = 0; i < state.n_sts; ++i) {
        const std::size_t first_row = i % state.n_ss * carriers, output_lane = lane + i % symbols;
        const float* const values = i ? state.sinr.im : state.sinr.re;
        for (std::size_t c = 0; c < carriers; ++c) {
            points[first_row + c].re[output_lane] = state.points[i].re[positions_[c]];
            points[first_row + c].im[output_lane] = state.points[i].im[positions_[c]];
            sinr[first_row + c][output_lane] = values[positions_[c]];
        }
    }
}

void ChannelTracker::update(std::size_t symbol) {
    State& state = state_[0];
    const FieldLayout& layout = *field_->layout;
    const std::size_t index = symbol % (state.n_sts / state.n_ss),
                      pilot_index = (field_->first_symbol + symbol) % layout.pilot_period;
    for (std::size_t p = 0; p < layout.pilot_carriers.size(); ++p) {
        const std::size_t i = positions_[layout.pilot_carriers[p]];
        for (std::size_t s = 0; s < state.n_sts; ++s)
            set_value(state.decisions[index][s], i, layout.get_pilot_values(s, p)[pilot_index]);
        set_value(state.variance, i, 0);
    }
    const auto [quadrature, energy, error_energy] =
        HWY_DYNAMIC_DISPATCH(compute_errors)(state, index);
    std::pair<float, float> gain_steps, phase_steps;
    float phase_error = 0;
    if (field_->get_blanked_fraction(symbol) == 0 && energy > 0) {
        const float noise =
            std::max(error_energy / static_cast<float>(state.antennas * positions_.size()), 1.0f);
        phase_error = std::clamp(quadrature / energy, -1.0f, 1.0f);
        phase_steps = phase_covariance_.update(noise / (2 * energy) * kTurnsSquared);
        gain_steps = gain_covariance_.update(1);
    }
    HWY_DYNAMIC_DISPATCH(update_paths)
    (state, index, phase_steps.first * phase_error, gain_steps.first, gain_steps.second);
    rate_ += phase_steps.second * phase_error / kRadiansPerTurn;
    phase_ += phase_steps.first * phase_error / kRadiansPerTurn + rate_;
    const double duration = field_->symbol_duration;
    phase_covariance_.predict(1, kPhaseNoiseVariance * duration,
                              kFrequencyNoiseVariance * duration * duration * duration);
    gain_covariance_.predict(1, 0, slope_noise_);
}

void ChannelTracker::equalize(std::size_t batch, const ComplexRow* y, ComplexRow* points,
                              Row* sinr) {
    State& state = state_[0];
    for (std::size_t a = 0; a < state.antennas; ++a) {
        for (std::size_t s = 0; s < state.n_sts; ++s) {
            Path& path = state.paths[a][s];
            Sample correlation;
            for (std::size_t c = 1; c < positions_.size(); ++c) {
                if (positions_[c] != positions_[c - 1] + 1) continue;
                correlation += get_value(path.gain, positions_[c]) *
                               std::conj(get_value(path.gain, positions_[c - 1]));
            }
            path.delay_step = phasor(compute_phase_turns(correlation));
        }
    }
    for (std::size_t lane = 0; lane < count_active_lanes(batch, field_->symbols); ++lane) {
        if (lane % (state.n_sts / state.n_ss) == 0) detect(y, lane, points, sinr);
        update(batch * kLanes + lane);
    }
}

}  // namespace wifi
}  // namespace agilephy
#endif
