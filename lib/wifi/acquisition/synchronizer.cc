// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/synchronizer.h"

#include <numeric>

#include "simd/planar.h"
#include "wifi/acquisition/detector.h"
#include "wifi/transmitter.h"

namespace agilephy::wifi {
namespace {

// The range of L-LTF offsets searched, relative to the end of the detector's window.
constexpr std::ptrdiff_t kFirstLag = -32;
constexpr std::size_t kLagCount = 128, kOuterLags = 32;
constexpr std::size_t kMaxPathDelay = kGuardSamples - 2;
constexpr std::size_t kLtfSamples = kPreambleSamples - kStfSamples;
// AGC settling may corrupt the first 2 us, so only the later L-STF blocks are used.
constexpr std::size_t kAgcSettlingSamples = 44, kSettledBlocks = 7;

constexpr float kMinCorrelation = 0.07f;  // Noise exceeds this normalised value with p = 0.002.
// One L-LTF period off the true lag, the correlation is at most 0.6, even without interference.
constexpr float kUnambiguousCorrelation = 0.65f;
constexpr float kConfidentCorrelation = 0.3f;  // Above this, the mirror and tone tests are skipped.
constexpr float kStrongPathRatio = 0.2f;       // Relative to the peak power; sidelobes reach 0.05.

// A preamble has lag-16 periodicity only in the L-STF. If the periodicity persists after it, the
// candidate is rejected (above the maximum) or reported as a possible tone (above the minimum).
constexpr float kMaxTrailingPeriodicity = 0.5f, kMinTonePeriodicity = 0.2f;
constexpr float kEndlessRatio = 0.85f;  // Of the trailing periodicity to that in the window.
// The minimum fraction of the L-LTF's power that must repeat after 64 samples.
constexpr float kMinLtfCoherence = 0.2f;
// Above this coherence (13 dB SNR), the CFO estimate omits the edges of the training fields. They
// are not periodic under multipath, and would bias it by up to 1 kHz.
constexpr float kHighSnrCoherence = 0.95f;
constexpr std::ptrdiff_t kLtfEdgeSamples = 24;
// Limits the FFT window's advance, so that most of the guard interval covers weak late paths.
constexpr std::size_t kMaxBackoffSamples = 5;
// DC is subtracted only if an estimate's power exceeds its own variance by these factors.
constexpr float kDcSignificance = 5, kCoarseDcSignificance = 9;

using DelayProfile = std::array<float, kLagCount>;

struct LtfCorrelator {
    std::array<Sample, kFftSize> taps;

    explicit LtfCorrelator(bool mirrored) {
        const Sample* symbol = get_preamble().data() + kStfSamples + kLtfGuardSamples;
        const float energy =
            kLtfSamples * static_cast<float>(kCarrierCount) / (kFftSize * kFftSize);
        for (std::size_t t = 0; t < kFftSize; ++t) {
            taps[t] = (mirrored ? std::conj(symbol[t]) : symbol[t]) / std::sqrt(energy);
        }
    }

    /// Adds the cross-correlation power with the whole L-LTF, for n lags of its first symbol.
    /// The 2.5 periods of the field are first summed into one.
    void add_profile(Planar z, std::size_t n, float* profile) const {
        PlanarArray<kLagCount + kFftSize> two_period_sum, three_period_sum;
        add(z, z + kFftSize, n + kFftSize, two_period_sum.span());
        add(two_period_sum.span(), z + -std::ptrdiff_t{kFftSize}, n + kFftSize,
            three_period_sum.span());
        PlanarArray<kLagCount> sums{};
        correlate(two_period_sum.span(), taps.data(), kLtfGuardSamples, n, sums.span());
        correlate(three_period_sum.span() + kLtfGuardSamples, taps.data() + kLtfGuardSamples,
                  kLtfGuardSamples, n, sums.span());
        for (std::size_t lag = 0; lag < n; ++lag) profile[lag] += power(sums[lag]);
    }
};

std::size_t find_peak_lag(const DelayProfile& profile) {
    return find_maximum(profile.data(), profile.size());
}

Sample compute_block_mean(const Sample* x, std::size_t n) {
    const auto* const values = reinterpret_cast<const float*>(x);
    Row sums{};
    for (std::size_t offset = 0; offset < 2 * n; offset += kLanes) {
        for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += values[offset + lane];
    }
    for (std::size_t half = kLanes / 2; half > 1; half /= 2) {
        for (std::size_t lane = 0; lane < half; ++lane) sums[lane] += sums[half + lane];
    }
    return Sample(sums[0], sums[1]) * (1 / static_cast<float>(n));
}

/// The whole periods of a training field that follow the AGC's settling, at 20 MS/s.
struct TrainingPeriods {
    std::ptrdiff_t offset;  ///< From the end of the detector's window.
    std::size_t period, count;

    explicit TrainingPeriods(const SyncResult& sync) {
        const bool has_stf = sync.trigger == TrainingField::kShort;
        offset = has_stf ? sync.start + std::ptrdiff_t{kAgcSettlingSamples}
                         : sync.get_first_fft_offset();
        period = has_stf ? kStfPeriod : kFftSize;
        count = has_stf ? kSettledBlocks : 2;
    }
};

/// Estimates the receiver's DC offset: the component of a training field that does not rotate with
/// the CFO, unlike the transmitter's carrier leakage. `coarse_dc` is the mean of the field.
/// `noise_power` refers to 20 MS/s.
Sample estimate_dc(const Sample* window_end, std::size_t oversampling, Sample coarse_dc,
                   const SyncResult& sync, float noise_power) {
    const auto [offset, period, count] = TrainingPeriods(sync);
    const Sample* const x = window_end + offset * static_cast<std::ptrdiff_t>(oversampling);
    Sample phasors[kSettledBlocks], mean_phasor;
    const Sample step = phasor(-sync.cfo_turns * static_cast<double>(period));
    for (std::size_t b = 0; b < count; ++b) {
        phasors[b] = b ? phasors[b - 1] * step : 1;
        mean_phasor += phasors[b] / static_cast<float>(count);
    }
    Sample sum;
    float weight = 0.01f;  // Regularises the fit at zero CFO, where DC equals carrier leakage.
    for (std::size_t b = 0; b < count; ++b) {
        const Sample mean =
            compute_block_mean(x + b * period * oversampling, period * oversampling);
        sum += (mean - coarse_dc) * phasors[b] * std::conj(phasors[b] - mean_phasor);
        weight += power(phasors[b] - mean_phasor);
    }
    const Sample dc = coarse_dc + sum / weight;
    // Subtracting an estimate that is only noise would cost sensitivity.
    const float block_mean_variance = noise_power / static_cast<float>(period);
    return power(dc) * weight > kDcSignificance * block_mean_variance ||
                   power(coarse_dc) * static_cast<float>(count) >
                       kCoarseDcSignificance * block_mean_variance
               ? dc
               : Sample{};
}

/// The samples around the detector's window on each antenna, with coarse corrections. Offsets are
/// relative to the window's end.
class MixedSamples {
   public:
    explicit MixedSamples(std::size_t antennas) : antennas_(antennas) {}

    Planar get_span(std::size_t antenna, std::ptrdiff_t offset) {
        return samples_[antenna].span() + kLookBackSamples + offset;
    }
    /// The sum of z[offset + lag + i] conj(z[offset + i]) over i < n, on one antenna or on all.
    Sample correlate(std::size_t antenna, std::ptrdiff_t offset, std::size_t lag, std::size_t n) {
        const Planar z = get_span(antenna, offset);
        return dot(z + lag, z, n);
    }
    Sample sum_correlations(std::ptrdiff_t offset, std::size_t lag, std::size_t n) {
        Sample sum;
        for (std::size_t a = 0; a < antennas_; ++a) sum += correlate(a, offset, lag, n);
        return sum;
    }
    float sum_energies(std::ptrdiff_t offset, std::size_t n) {
        return sum_correlations(offset, 0, n).real();
    }
    void add_profile(const LtfCorrelator& correlator, std::size_t first_lag, std::size_t n,
                     DelayProfile& profile) {
        for (std::size_t a = 0; a < antennas_; ++a)
            correlator.add_profile(get_span(a, kFirstLag) + first_lag, n, &profile[first_lag]);
    }

   private:
    std::size_t antennas_;
    PerAntenna<PlanarArray<kLookBackSamples + kLookAheadSamples>> samples_;
};

/// The offset of the L-LTF's guard interval, if its first symbol is at `lag`.
constexpr std::ptrdiff_t get_ltf_offset(std::size_t lag) {
    return kFirstLag + static_cast<std::ptrdiff_t>(lag - kLtfGuardSamples);
}

/// \param cfo_alias Is added to the coarse CFO, in turns per period of the trigger.
SyncResult match_preamble(const SampleView& x, TrainingField trigger, int cfo_alias) {
    static const LtfCorrelator normal(false), mirrored(true);
    constexpr auto kWindow = static_cast<std::ptrdiff_t>(kWindowSamples);
    const bool has_stf = trigger == TrainingField::kShort;
    const std::ptrdiff_t window = has_stf ? -kWindow : 0;
    const std::size_t period = has_stf ? kStfPeriod : kFftSize;
    const auto antennas = static_cast<float>(x.antennas);
    // Sums over antennas average the noise, so the thresholds that reject noise can be lower.
    const float threshold_scale = 1 / std::sqrt(antennas);
    SyncResult sync;
    sync.trigger = trigger;

    PerAntenna<Sample> coarse_dc;
    MixedSamples z(x.antennas);
    for (std::size_t a = 0; a < x.antennas; ++a) {
        coarse_dc[a] = compute_block_mean(x.x[a] + window, kWindowSamples);
        mix(x.x[a] + window, kWindowSamples, coarse_dc[a], 1, 0, z.get_span(a, window));
    }
    const float window_energy = z.sum_energies(window, kWindowSamples);
    if (!(window_energy > 1e-30f)) return sync;
    sync.gain = 1 / std::sqrt(window_energy / kWindowSamples);
    const Sample window_correlation = z.sum_correlations(window, period, kWindowSamples - period);
    sync.cfo_turns =
        (compute_phase_turns(window_correlation) + cfo_alias) / static_cast<double>(period);
    for (std::size_t a = 0; a < x.antennas; ++a) {
        mix(x.x[a] - kLookBackSamples, kLookBackSamples + kLookAheadSamples, coarse_dc[a],
            sync.gain, static_cast<float>(-sync.cfo_turns),
            z.get_span(a, -std::ptrdiff_t{kLookBackSamples}));
    }

    // The outer lags are needed only if the central ones have no unambiguous peak.
    DelayProfile profile{};
    z.add_profile(normal, kOuterLags, kLagCount - 2 * kOuterLags, profile);
    std::size_t peak = find_peak_lag(profile);
    float energy = z.sum_energies(get_ltf_offset(peak), kLtfSamples);
    if (!(profile[peak] > kUnambiguousCorrelation * energy) || peak < kOuterLags + kMaxPathDelay ||
        peak + kMaxPathDelay >= kLagCount - kOuterLags) {
        for (const std::size_t first_lag : {std::size_t{0}, kLagCount - kOuterLags})
            z.add_profile(normal, first_lag, kOuterLags, profile);
        peak = find_peak_lag(profile);
        energy = z.sum_energies(get_ltf_offset(peak), kLtfSamples);
    }
    if (!(profile[peak] > kConfidentCorrelation * energy)) {
        const float trailing_periodicity =
            std::abs(z.sum_correlations(kLagCount, kStfPeriod, kLtfSamples)) /
            z.sum_energies(kLagCount, kLtfSamples);
        const bool is_rejected = !(profile[peak] > kMinCorrelation * threshold_scale * energy) ||
                                 trailing_periodicity > kMaxTrailingPeriodicity;
        if (is_rejected && trailing_periodicity > kMinTonePeriodicity * threshold_scale) {
            sync.outcome = SyncResult::Outcome::kPeriodic;
            sync.is_endless =
                trailing_periodicity * window_energy > kEndlessRatio * std::abs(window_correlation);
            return sync;
        }
        DelayProfile mirrored_profile{};
        z.add_profile(mirrored, 0, kLagCount, mirrored_profile);
        const std::size_t lag = find_peak_lag(mirrored_profile);
        if (mirrored_profile[lag] > 2 * profile[peak] &&
            mirrored_profile[lag] >
                2 * kMinCorrelation * z.sum_energies(get_ltf_offset(lag), kLtfSamples)) {
            sync.outcome = SyncResult::Outcome::kMirrored;
            return sync;
        }
        if (is_rejected) return sync;
    }

    sync.ltf_match = profile[peak] / energy;

    // Start on the earliest strong path, and leave the rest of the guard interval to later ones.
    const auto is_strong_path = [&](std::size_t lag) {
        return profile[lag] > kStrongPathRatio * profile[peak];
    };
    std::size_t first = peak - std::min(peak, kMaxPathDelay);
    while (!is_strong_path(first)) ++first;
    std::size_t last = std::min(first + kMaxPathDelay, kLagCount - 1);
    while (!is_strong_path(last)) --last;
    sync.delay_spread = last - first;
    sync.backoff = std::min((kGuardSamples - sync.delay_spread) / 2, kMaxBackoffSamples);
    sync.start = get_ltf_offset(first) - std::ptrdiff_t{kStfSamples};

    // Both training fields repeat after 64 samples.
    const std::ptrdiff_t ltf = get_ltf_offset(first),
                         settled_stf = sync.start + std::ptrdiff_t{kAgcSettlingSamples};
    constexpr std::size_t kLtfProducts = kLtfSamples - kFftSize;
    const float scale = sync.gain * sync.gain;
    Sample ltf_correlation;
    for (std::size_t a = 0; a < x.antennas; ++a) {
        const Sample correlation = z.correlate(a, ltf, kFftSize, kLtfProducts);
        const Sample energies = z.correlate(a, ltf, 0, kLtfProducts) +
                                z.correlate(a, ltf + std::ptrdiff_t{kFftSize}, 0, kLtfProducts);
        sync.noise_power[a] = (energies.real() / 2 - std::abs(correlation)) / kLtfProducts / scale;
        ltf_correlation += correlation;
    }
    const float mean_power = energy / kLtfSamples,
                coherent_power = std::abs(ltf_correlation) / kLtfProducts;
    if (!(coherent_power > kMinLtfCoherence * threshold_scale * mean_power)) return sync;
    constexpr std::size_t kStfProducts = kSettledBlocks * kStfPeriod - kFftSize;
    const bool omit_edges = coherent_power > kHighSnrCoherence * mean_power;
    Sample correlation = omit_edges ? z.sum_correlations(ltf + kLtfEdgeSamples, kFftSize, kFftSize)
                                    : ltf_correlation;
    if (has_stf)
        correlation +=
            z.sum_correlations(settled_stf, kFftSize, kStfProducts - omit_edges * kStfPeriod);
    sync.cfo_turns += compute_phase_turns(correlation) / kFftSize;

    sync.power = mean_power / scale / antennas;
    for (std::size_t a = 0; a < x.antennas; ++a) {
        sync.dc[a] = estimate_dc(x.x[a], 1, coarse_dc[a], sync, sync.noise_power[a]);
    }
    sync.outcome = SyncResult::Outcome::kFrame;
    return sync;
}

}  // namespace

SyncResult synchronize(const SampleView& x, TrainingField trigger) {
    SyncResult best = match_preamble(x, trigger, 0);
    if (trigger == TrainingField::kShort) return best;
    // The L-LTF gives the CFO only modulo the subcarrier spacing.
    for (const int cfo_alias : {-1, 1}) {
        if (best.ltf_match > kUnambiguousCorrelation) break;
        const SyncResult other = match_preamble(x, trigger, cfo_alias);
        if (other.ltf_match > best.ltf_match) best = other;
    }
    return best;
}

PerAntenna<Sample> estimate_wide_dc(const SampleView& x, std::size_t subchannel_count,
                                    const SyncResult& sync) {
    const auto [offset, period, count] = TrainingPeriods(sync);
    const SampleView field = x + offset * static_cast<std::ptrdiff_t>(subchannel_count);
    PerAntenna<Sample> dc{};
    for (std::size_t a = 0; a < x.antennas; ++a) {
        const Sample coarse_dc = compute_block_mean(field.x[a], count * period * subchannel_count);
        dc[a] = estimate_dc(x.x[a], subchannel_count, coarse_dc, sync, sync.noise_power[a]);
    }
    return dc;
}

float measure_power(const SampleView& x, std::size_t n) {
    float sum = 0;
    for (std::size_t a = 0; a < x.antennas; ++a) {
        const Sample dc = compute_block_mean(x.x[a], n);
        sum += compute_mean(n, [&](std::size_t t) { return power(x.x[a][t] - dc); });
    }
    return sum;
}

}  // namespace agilephy::wifi
