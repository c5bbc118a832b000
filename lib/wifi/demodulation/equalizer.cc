// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/equalizer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/demodulation/equalizer.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

template <class CombineCarrier>
HWY_INLINE void derotate_carriers(const FftPlan& plan, const CombineCarrier& combine_carrier,
                                  std::size_t n, const PhaseRotation& rotation, ComplexRow* out) {
    const std::size_t half = plan.get_subcarriers().size() / 2;
    const auto gap = static_cast<float>(plan.get_subcarriers()[half] - 1);
    for (std::size_t lane = 0; lane < n; lane += kWidth) {
        const V phase = load(rotation.phase.v + lane), slope = load(rotation.slope.v + lane);
        const C step = compute_phasors(slope);
        C upper_phasor = compute_phasors(phase + slope * splat(gap)),
          lower_phasor = compute_phasors(phase - slope * splat(gap));
        for (std::size_t upper = half, lower = half; lower-- > 0; ++upper) {
            upper_phasor = mul(upper_phasor, step);
            lower_phasor = mul_conj(lower_phasor, step);
            store(mul_conj(combine_carrier(upper, lane), upper_phasor), out[upper], lane);
            store(mul_conj(combine_carrier(lower, lane), lower_phasor), out[lower], lane);
        }
    }
}

void run_combine_inputs(const FftPlan& plan, const ComplexRow* y, const Sample* factors,
                        std::size_t input_count, std::size_t n, const PhaseRotation& rotation,
                        ComplexRow* out) {
    const std::size_t carriers = plan.get_subcarriers().size();
    const auto multiply = [=](std::size_t i, std::size_t lane)
                              HWY_ATTR { return mul(load(y[i], lane), splat(factors[i])); };
    if (input_count == 1) return derotate_carriers(plan, multiply, n, rotation, out);
    const auto sum_products = [=](std::size_t c, std::size_t lane) HWY_ATTR {
        C sum = multiply(c, lane);
        for (std::size_t i = 1; i < input_count; ++i)
            sum = add(sum, multiply(i * carriers + c, lane));
        return sum;
    };
    derotate_carriers(plan, sum_products, n, rotation, out);
}

/// Maps each pair of lanes (a, b) to (conj(b), -conj(a)).
HWY_INLINE C swap_alamouti_pairs(C z) {
    const V sign = hn::OddEven(splat(-1.0f), splat(1.0f));
    return {hn::Shuffle2301(z.re) * sign, hn::Neg(hn::Shuffle2301(z.im) * sign)};
}

void decode_stbc(ComplexRow* points, std::size_t carriers, std::size_t n) {
    for (std::size_t c = 0; c < carriers; ++c) {
        for (std::size_t lane = 0; lane < n; lane += kWidth) {
            store(add(load(points[c], lane), swap_alamouti_pairs(load(points[carriers + c], lane))),
                  points[c], lane);
        }
    }
}

void run_encode_stbc(const ComplexRow* first, std::size_t carriers, std::size_t n,
                     ComplexRow* second) {
    for (std::size_t c = 0; c < carriers; ++c) {
        for (std::size_t lane = 0; lane < n; lane += kWidth)
            store(scale(swap_alamouti_pairs(load(first[c], lane)), splat(-1.0f)), second[c], lane);
    }
}

HWY_INLINE C load_active(const ComplexRow& row, std::size_t lane, std::size_t n) {
    const auto is_active = hn::FirstN(df, std::min(kWidth, n - lane));
    const C z = load(row, lane);
    return {hn::IfThenElseZero(is_active, z.re), hn::IfThenElseZero(is_active, z.im)};
}

HWY_INLINE void accumulate(V value, Row& sum, std::size_t lane) {
    store(load(sum.v + lane) + value, sum.v + lane);
}
HWY_INLINE void accumulate(C value, ComplexRow& sum, std::size_t lane) {
    store(add(load(sum, lane), value), sum, lane);
}

/// Accumulates E conj(X) and |E|^2 for one antenna's derotated batch y.
void accumulate_errors(const ComplexRow* y, const ComplexRow* x, const Sample* gains,
                       std::size_t streams, std::size_t carriers, std::size_t n,
                       ComplexRow* correlation, Row* energy) {
    for (std::size_t lane = 0; lane < n; lane += kWidth) {
        for (std::size_t c = 0; c < carriers; ++c) {
            C error = load_active(y[c], lane, n);
            for (std::size_t i = c; i < streams * carriers; i += carriers)
                error = sub(error, mul(load_active(x[i], lane, n), splat(gains[i])));
            for (std::size_t i = c; i < streams * carriers; i += carriers)
                accumulate(mul_conj(error, load_active(x[i], lane, n)), correlation[i], lane);
            accumulate(squared_magnitude(error), energy[c], lane);
        }
    }
}

void accumulate_tx_moments(const ComplexRow* x, std::size_t streams, std::size_t carriers,
                           std::size_t n, Row* energy, ComplexRow* correlation) {
    for (std::size_t lane = 0; lane < n; lane += kWidth) {
        for (std::size_t i = 0; i < streams * carriers; ++i)
            accumulate(squared_magnitude(load_active(x[i], lane, n)), energy[i], lane);
        for (std::size_t c = 0; streams > 1 && c < carriers; ++c) {
            accumulate(mul_conj(load_active(x[carriers + c], lane, n), load_active(x[c], lane, n)),
                       correlation[c], lane);
        }
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_combine_inputs);
HWY_EXPORT(decode_stbc);
HWY_EXPORT(run_encode_stbc);
HWY_EXPORT(accumulate_errors);
HWY_EXPORT(accumulate_tx_moments);

namespace wifi {

void combine_inputs(const FftPlan& plan, const ComplexRow* y, const Sample* factors,
                    std::size_t input_count, std::size_t n, const PhaseRotation& rotation,
                    ComplexRow* out) {
    HWY_DYNAMIC_DISPATCH(run_combine_inputs)(plan, y, factors, input_count, n, rotation, out);
}

void encode_stbc(const ComplexRow* first, std::size_t carriers, std::size_t n, ComplexRow* second) {
    HWY_DYNAMIC_DISPATCH(run_encode_stbc)(first, carriers, n, second);
}

void Equalizer::set_channel(const ChannelEstimate& channel, std::size_t n_ss, float scale) {
    antennas_ = channel.antennas;
    n_ss_ = n_ss;
    n_sts_ = channel.streams;
    factors_.resize(channel.gain.size());
    sinr_.assign(n_ss * channel.carriers, kMinSinr);
    n_ss == 1 ? set_matched_filter(channel, scale) : set_mmse_filter(channel, scale);
}

void Equalizer::set_matched_filter(const ChannelEstimate& channel, float scale) {
    const std::size_t n = channel.carriers;
    float* __restrict const sinr = sinr_.data();
    for (std::size_t s = 0; s < n_sts_; ++s) {
        for (std::size_t a = 0; a < antennas_; ++a) {
            const Sample* const gains = channel.get_gains(a, s);
            Sample* __restrict const factors = &factors_[(s * antennas_ + a) * n];
            for (std::size_t c = 0; c < n; ++c) {
                const float inverse_noise = 1 / channel.noise[a * n + c];
                factors[c] = std::conj(gains[c]) * inverse_noise;
                sinr[c] += power(gains[c]) * inverse_noise;
            }
        }
    }
    for (std::size_t offset = 0; offset < factors_.size(); offset += n) {
        Sample* __restrict const factors = &factors_[offset];
        for (std::size_t c = 0; c < n; ++c) factors[c] *= scale / sinr[c];
    }
}

void Equalizer::set_mmse_filter(const ChannelEstimate& channel, float scale) {
    using Complex = std::complex<double>;
    const std::size_t n = channel.carriers;
    for (std::size_t c = 0; c < n; ++c) {
        // The Gram matrix of the whitened channel is [[snr[0], cross], [conj(cross), snr[1]]].
        Complex matched[kMaxAntennas][kMaxStreams], cross;
        double snr[kMaxStreams]{};
        for (std::size_t a = 0; a < antennas_; ++a) {
            const double inverse_noise = 1.0 / channel.noise[a * n + c];
            for (std::size_t s = 0; s < kMaxStreams; ++s) {
                const Complex gain = channel.get_gains(a, s)[c];
                matched[a][s] = std::conj(gain) * inverse_noise;
                snr[s] += (matched[a][s] * gain).real();
            }
            cross += matched[a][0] * Complex(channel.get_gains(a, 1)[c]);
        }
        for (std::size_t s = 0; s < kMaxStreams; ++s, cross = std::conj(cross)) {
            const Complex leakage = cross / (snr[1 - s] + 1);
            const double sinr =
                std::max(snr[s] - (leakage * std::conj(cross)).real(), 0.0) + kMinSinr;
            sinr_[s * n + c] = static_cast<float>(sinr);
            for (std::size_t a = 0; a < antennas_; ++a) {
                factors_[(s * antennas_ + a) * n + c] =
                    Sample((matched[a][s] - leakage * matched[a][1 - s]) * (scale / sinr));
            }
        }
    }
}

void Equalizer::equalize(const FftPlan& plan, const ComplexRow* y, std::size_t n,
                         const PhaseRotation& rotation, ComplexRow* points) const {
    const std::size_t carriers = plan.get_subcarriers().size();
    for (std::size_t s = 0; s < n_sts_; ++s) {
        combine_inputs(plan, y, &factors_[s * antennas_ * carriers], antennas_, n, rotation,
                       points + s * carriers);
    }
    if (n_sts_ > n_ss_) HWY_DYNAMIC_DISPATCH(decode_stbc)(points, carriers, n);
}

void StatisticsAccumulator::reset(const ChannelEstimate& channel) {
    error_correlation_.assign(channel.gain.size(), {});
    error_energy_.assign(channel.noise.size(), {});
    tx_energy_.assign(channel.streams * channel.carriers, {});
    tx_correlation_.assign(channel.streams > 1 ? channel.carriers : 0, {});
}

void StatisticsAccumulator::add_batch(const FftPlan& plan, const ComplexRow* y, const ComplexRow* x,
                                      std::size_t n, const PhaseRotation& rotation,
                                      const ChannelEstimate& channel, ComplexRow* points) {
    static const std::vector<Sample> unit_factors(kMaxFftSize, 1);
    const std::size_t carriers = channel.carriers, streams = channel.streams;
    for (std::size_t a = 0; a < channel.antennas; ++a) {
        combine_inputs(plan, y + a * carriers, unit_factors.data(), 1, n, rotation, points);
        HWY_DYNAMIC_DISPATCH(accumulate_errors)
        (points, x, channel.get_gains(a), streams, carriers, n,
         &error_correlation_[a * streams * carriers], &error_energy_[a * carriers]);
    }
    HWY_DYNAMIC_DISPATCH(accumulate_tx_moments)
    (x, streams, carriers, n, tx_energy_.data(), tx_correlation_.data());
}

const CarrierStatistics* StatisticsAccumulator::sum_carriers(const ChannelEstimate& channel) {
    const std::size_t n = channel.carriers;
    sums_.assign(n, {});
    for (std::size_t c = 0; c < n; ++c) {
        CarrierStatistics& sums = sums_[c];
        for (std::size_t s = 0; s < channel.streams; ++s) {
            sums.tx_energy[s] = sum_lanes(tx_energy_[s * n + c]);
            for (std::size_t a = 0; a < channel.antennas; ++a) {
                sums.error_correlation[a][s] =
                    sum_lanes(error_correlation_[(a * channel.streams + s) * n + c]);
            }
        }
        for (std::size_t a = 0; a < channel.antennas; ++a)
            sums.error_energy[a] = sum_lanes(error_energy_[a * n + c]);
        if (channel.streams > 1) sums.tx_correlation = sum_lanes(tx_correlation_[c]);
    }
    return sums_.data();
}

}  // namespace wifi
}  // namespace agilephy
#endif
