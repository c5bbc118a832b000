// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/pilot_errors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/impairments/pilot_errors.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

/// Computes the error of one pilot on one antenna, in units of the noise amplitude.
/// \param[out] correlations The error times the pilot value of each space-time stream.
/// \param[in,out] energy    The error's energy is added.
void measure_pilot_error(const Field& field, const ChannelEstimate& channel, const ComplexRow* y,
                         const PhaseRotation& rotation, std::size_t batch, std::size_t pilot,
                         std::size_t antenna, ComplexRow* correlations, Row& energy) {
    const FieldLayout& layout = *field.layout;
    const std::size_t c = layout.pilot_carriers[pilot], row = antenna * channel.carriers + c,
                      n = count_active_lanes(batch, field.symbols),
                      symbol = (field.first_symbol + batch * kLanes) % layout.pilot_period;
    const V subcarrier = splat(static_cast<float>(layout.fft.get_subcarriers()[c])),
            factor = splat(1 / std::sqrt(channel.noise[row]));
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
        const auto load_pilots = [&](std::size_t s) HWY_ATTR {
            return load(layout.get_pilot_values(s, pilot) + symbol + lane);
        };
        const V phase = load(rotation.phase.v + lane) + load(rotation.slope.v + lane) * subcarrier;
        C error = mul_conj(load(y[row], lane), compute_phasors(phase));
        for (std::size_t s = 0; s < channel.streams; ++s)
            error = sub(error, scale(splat(channel.get_gains(antenna, s)[c]), load_pilots(s)));
        const auto is_active = hn::FirstN(df, std::min(kWidth, n - std::min(n, lane)));
        error = {hn::IfThenElseZero(is_active, error.re * factor),
                 hn::IfThenElseZero(is_active, error.im * factor)};
        for (std::size_t s = 0; s < channel.streams; ++s)
            store(scale(error, load_pilots(s)), correlations[s], lane);
        store(load(energy.v + lane) + squared_magnitude(error), energy.v + lane);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(measure_pilot_error);

namespace wifi {
namespace {

constexpr std::size_t kMaxPilots = 8;
constexpr float kTrainingWeight = 2.5f;     // The smoothed estimate's weight, in symbols.
constexpr float kMinDeviations = 5;         // The significance of fading, in standard deviations.
constexpr float kMinFadingVariance = 0.1f;  // Relative to the noise power. It costs 0.4 dB.

/// The batch means of the error of one gain. The training counts as a batch with a mean of zero.
struct ErrorSeries {
    Sample sum, last_mean;
    float mean_energy = 0;  ///< The sum over the batches of their length times |mean|^2.
};

/// The mean of n unit exponential variables exceeds this with p < 1e-5.
float compute_outlier_threshold(float n) { return 1 + 4.3f / std::sqrt(n) + 6.2f / n; }

}  // namespace

PilotDiagnosis diagnose_pilots(const Field& field, const ChannelEstimate& channel,
                               const ComplexRow* batches, const PhaseTracker& tracker) {
    const std::size_t pilots = field.layout->pilot_carriers.size(),
                      streams = field.layout->has_shared_pilots ? 1 : channel.streams,
                      batch_count = count_rows(field.symbols);
    ErrorSeries series[kMaxPilots][kMaxAntennas][kMaxStreams];
    float energy = 0, max_symbol_energy = 0;
    // Weighted least squares for |mean - last_mean|^2 = fading rate * interval^2.
    float step_energy = 0, step_noise = 0, interval_energy = 0;
    float last_time = 0, last_length = kTrainingWeight;
    for (std::size_t b = 0; b < batch_count; ++b) {
        const auto length = static_cast<float>(count_active_lanes(b, field.symbols));
        const float time = static_cast<float>(field.start_time + static_cast<double>(b * kLanes)) +
                           (length - 1) / 2,
                    step_weight = length * last_length / (length + last_length);
        Row symbol_energy{};
        for (std::size_t p = 0; p < pilots; ++p) {
            for (std::size_t a = 0; a < channel.antennas; ++a) {
                ComplexRow correlations[kMaxStreams];
                HWY_DYNAMIC_DISPATCH(measure_pilot_error)
                (field, channel, batches + b * channel.noise.size(), tracker.get_rotation(b), b, p,
                 a, correlations, symbol_energy);
                for (std::size_t s = 0; s < streams; ++s) {
                    ErrorSeries& errors = series[p][a][s];
                    const Sample sum = sum_lanes(correlations[s]), mean = sum * (1 / length);
                    errors.sum += sum;
                    errors.mean_energy += length * power(mean);
                    step_energy += step_weight * power(mean - errors.last_mean);
                    errors.last_mean = mean;
                }
            }
        }
        energy += sum_lanes(symbol_energy);
        for (const float value : symbol_energy.v)
            max_symbol_energy = std::max(max_symbol_energy, value);
        step_noise += 1;
        interval_energy += step_weight * (time - last_time) * (time - last_time);
        last_time = time;
        last_length = length;
    }

    // An analysis of variance: between the batches, against within them.
    const auto symbols = static_cast<float>(field.symbols);
    const auto inputs = static_cast<float>(pilots * channel.antennas);
    const float series_count = inputs * static_cast<float>(streams),
                between_dof = series_count * static_cast<float>(batch_count);
    float within = energy, between = 0, min_pilot_between = HUGE_VALF;
    for (std::size_t p = 0; p < pilots; ++p) {
        float pilot_between = 0;
        for (std::size_t a = 0; a < channel.antennas; ++a) {
            for (std::size_t s = 0; s < streams; ++s) {
                const ErrorSeries& errors = series[p][a][s];
                within -= errors.mean_energy;
                pilot_between +=
                    errors.mean_energy - power(errors.sum) / (symbols + kTrainingWeight);
            }
        }
        between += pilot_between;
        min_pilot_between = std::min(min_pilot_between, pilot_between);
    }
    const float noise = std::max(within / std::max(inputs * symbols - between_dof, 1.0f), 1.0f),
                excess = between / noise - between_dof;
    PilotDiagnosis diagnosis;
    diagnosis.has_noise_burst =
        max_symbol_energy > compute_outlier_threshold(inputs) *
                                std::max((energy - max_symbol_energy) / symbols, inputs);
    if (excess > kMinDeviations * std::sqrt(between_dof) &&
        excess > kMinFadingVariance * inputs * symbols) {
        // Fading that is too slow to show between adjacent batches gets a minimum rate.
        diagnosis.fading_rate =
            std::max(step_energy / series_count - step_noise, 0.25f * step_noise) / interval_energy;
        diagnosis.fading_depth =
            (min_pilot_between * static_cast<float>(pilots) - noise * between_dof) /
            (static_cast<float>(pilots) * symbols * channel.carrier_snr);
    }
    return diagnosis;
}

}  // namespace wifi
}  // namespace agilephy
#endif
