// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/training.h"

#include <tuple>

#include "wifi/cache.h"
#include "wifi/ppdu/carriers.h"

namespace agilephy::wifi {
namespace {

// Lagrange interpolation uses this many trained carriers on each side. Fewer are used at the band's
// edges, where high orders amplify noise.
constexpr std::size_t kInterpolationReach = 3, kExtrapolationNodes = 3;
// Interpolated pilot gains are corrected if they differ from the measured sum over the streams by
// this multiple of its variance.
constexpr float kPilotMismatchRatio = 2.5f;

/// The subcarrier spacing of an LTF, relative to that of the DATA field.
std::size_t get_tone_spacing(const PpduHeader& header) {
    return header.format == Format::kHe ? 4 / header.ltf_size : 1;
}

const std::vector<float>& get_ltf_values(const PpduHeader& header) {
    return header.format == Format::kHe
               ? get_he_ltf(header.ltf_size)
               : get_carrier_layout(header.format, header.bandwidth_mhz).ltf;
}

/// A carrier of the DATA field on which the LTF is not zero.
struct Tone {
    std::size_t carrier;
    std::size_t row;  ///< Its index in the LTF's transform.
    float factor;     ///< Divides by the LTF's value, and scales to the DATA field's transform.
    Sample mirror;    ///< The gain that a transmit image of 1 adds, relative to the channel's.
};

/// A carrier whose gain is a weighted sum of consecutive entries of TrainingLayout::tones.
struct Interpolation {
    std::size_t carrier, first_tone;
    std::vector<float> weights;
};

struct TrainingLayout {
    std::size_t row_count;
    std::vector<Tone> tones;          ///< The tones that separate the streams.
    std::vector<Tone> shared_pilots;  ///< VHT and HE pilots, which give the sum over the streams.
    std::vector<Interpolation> interpolations;
    GainSmoother smoother;       ///< Over `tones`.
    std::vector<Sample> mirror;  ///< Of `tones`.
};

Interpolation make_interpolation(std::size_t carrier, int subcarrier,
                                 const std::vector<int>& nodes) {
    const auto below = static_cast<std::size_t>(
        std::lower_bound(nodes.begin(), nodes.end(), subcarrier) - nodes.begin());
    const std::size_t reach = std::min({below, nodes.size() - below, kInterpolationReach});
    const std::size_t count = std::max(2 * reach, kExtrapolationNodes);
    const std::size_t first = std::min(below - reach, nodes.size() - count);
    Interpolation interpolation{carrier, first, std::vector<float>(count, 1)};
    for (std::size_t i = first; i < first + count; ++i) {
        for (std::size_t j = first; j < first + count; ++j) {
            if (j == i) continue;
            interpolation.weights[i - first] *=
                static_cast<float>(subcarrier - nodes[j]) / static_cast<float>(nodes[i] - nodes[j]);
        }
    }
    return interpolation;
}

TrainingLayout make_training_layout(const PpduHeader& header, bool has_shared_pilots) {
    const CarrierLayout& carriers = get_carrier_layout(header.format, header.bandwidth_mhz);
    const std::vector<float>& ltf = get_ltf_values(header);
    const auto& pilots = carriers.pilot_carriers;
    // An HE-LTF on one in `spacing` carriers has `spacing` times their power (27.3.11.10), and its
    // transform is `spacing` times shorter.
    const float scale = std::sqrt(static_cast<float>(get_tone_spacing(header)));
    std::vector<Tone> tones, shared_pilots;
    std::vector<int> nodes;
    std::vector<Sample> mirror;
    std::size_t row = 0;
    for (std::size_t c = 0; c < ltf.size(); ++c) {
        if (ltf[c] == 0) continue;
        const bool is_shared = has_shared_pilots && std::count(pilots.begin(), pilots.end(), c);
        const Tone tone{
            c, row++, scale * ltf[c],
            ltf[c] * ltf[ltf.size() - 1 - c] * get_mirror_rotation(carriers.rotation, c)};
        (is_shared ? shared_pilots : tones).push_back(tone);
        if (is_shared) continue;
        nodes.push_back(carriers.subcarriers[c]);
        mirror.push_back(tone.mirror);
    }
    std::vector<Interpolation> interpolations;
    for (std::size_t c = 0; c < ltf.size(); ++c) {
        if (!std::binary_search(nodes.begin(), nodes.end(), carriers.subcarriers[c]))
            interpolations.push_back(make_interpolation(c, carriers.subcarriers[c], nodes));
    }
    return {row, tones, shared_pilots, interpolations, GainSmoother(nodes), mirror};
}

const TrainingLayout& get_training_layout(const PpduHeader& header) {
    const bool has_shared_pilots = header.format != Format::kHt && header.n_sts > 1;
    const std::tuple key{header.format, header.bandwidth_mhz, header.ltf_size, has_shared_pilots};
    return get_cached(key, [&] { return make_training_layout(header, has_shared_pilots); });
}

/// Fills the carriers between the tones. The interpolation is centred on the channel's mean delay.
void interpolate_gains(const TrainingLayout& training, const std::vector<int>& subcarriers,
                       const Sample* tone_gains, Sample* gains) {
    constexpr int kMaxDistance = 16;
    const double delay_turns = training.smoother.estimate_delay_turns(tone_gains);
    Sample ramp[2 * kMaxDistance + 1];
    const Sample step = phasor(delay_turns);
    ramp[kMaxDistance] = 1;
    for (int distance = 1; distance <= kMaxDistance; ++distance) {
        ramp[kMaxDistance + distance] = ramp[kMaxDistance + distance - 1] * step;
        ramp[kMaxDistance - distance] = std::conj(ramp[kMaxDistance + distance]);
    }
    for (const auto& [carrier, first_tone, weights] : training.interpolations) {
        Sample sum;
        for (std::size_t i = 0; i < weights.size(); ++i) {
            const int distance =
                subcarriers[carrier] - subcarriers[training.tones[first_tone + i].carrier];
            sum += tone_gains[first_tone + i] * ramp[kMaxDistance + distance] * weights[i];
        }
        gains[carrier] = sum;
    }
}

/// Separates one stream from the LTF symbols of one antenna. Shared pilots use stream 0.
class Despreader {
   public:
    Despreader(const PpduHeader& header, const ComplexRow* ltfs, std::size_t first_lane,
               double symbol_turns, std::size_t stream)
        : ltfs_(ltfs), first_lane_(first_lane), n_ltf_(count_training_symbols(header.n_sts)) {
        // A row of P, with the rotation of each symbol removed.
        for (std::size_t symbol = 0; symbol < n_ltf_; ++symbol) {
            factors_[symbol] = phasor(-symbol_turns * static_cast<double>(symbol)) /
                               static_cast<float>(n_ltf_) *
                               get_ltf_sign(header.format, stream, symbol, false);
        }
    }

    Sample measure_gain(const Tone& tone) const {
        Sample sum;
        for (std::size_t symbol = 0; symbol < n_ltf_; ++symbol)
            sum += ltfs_[tone.row][first_lane_ + symbol] * factors_[symbol];
        return sum * tone.factor;
    }

    /// Writes the gains of `tones`, without tone rotation.
    void measure_gains(const std::vector<Tone>& tones, const std::vector<Sample>& rotation,
                       Sample* gains) const {
        for (std::size_t i = 0; i < tones.size(); ++i)
            gains[i] = measure_gain(tones[i]) * std::conj(rotation[tones[i].carrier]);
    }

   private:
    const ComplexRow* ltfs_;
    std::size_t first_lane_, n_ltf_;
    Sample factors_[kMaxTrainedStreams];
};

}  // namespace

TrainingTones get_training_tones(const PpduHeader& header) {
    const TrainingLayout& training = get_training_layout(header);
    return {training.smoother, training.mirror};
}

void measure_tone_gains(const PpduHeader& header, const ComplexRow* ltfs, std::size_t first_lane,
                        double symbol_turns, std::size_t stream, Sample* gains) {
    Despreader(header, ltfs, first_lane, symbol_turns, stream)
        .measure_gains(get_training_layout(header).tones,
                       get_carrier_layout(header.format, header.bandwidth_mhz).rotation, gains);
}

const FftPlan& get_training_fft_plan(const PpduHeader& header, std::size_t stream_mhz) {
    const std::tuple key{header.format, header.bandwidth_mhz, header.ltf_size, stream_mhz};
    return get_cached(key, [&] {
        const CarrierLayout& carriers = get_carrier_layout(header.format, header.bandwidth_mhz);
        const std::size_t spacing = get_tone_spacing(header);
        std::vector<int> subcarriers;
        for (std::size_t c = 0; c < carriers.subcarriers.size(); ++c) {
            if (get_ltf_values(header)[c] != 0)
                subcarriers.push_back(carriers.subcarriers[c] / static_cast<int>(spacing));
        }
        return FftPlan(carriers.fft_size * stream_mhz / header.bandwidth_mhz / spacing,
                       subcarriers);
    });
}

void estimate_trained_channel(const PpduHeader& header, const ComplexRow* ltfs,
                              std::size_t antennas, double symbol_turns,
                              const PerAntenna<float>& noise, const TransmitImages* images,
                              ChannelEstimate& channel) {
    const CarrierLayout& carriers = get_carrier_layout(header.format, header.bandwidth_mhz);
    const TrainingLayout& training = get_training_layout(header);
    const std::size_t n_ltf = count_training_symbols(header.n_sts), n = carriers.subcarriers.size();
    channel.reset(antennas, header.n_sts, n);
    channel.training_symbols = static_cast<float>(n_ltf);

    for (std::size_t a = 0; a < antennas; ++a, ltfs += training.row_count) {
        const float variance = noise[a] / channel.training_symbols;
        for (std::size_t s = 0; s < header.n_sts; ++s) {
            Sample tone_gains[kMaxFftSize];
            Despreader(header, ltfs, 0, symbol_turns, s)
                .measure_gains(training.tones, carriers.rotation, tone_gains);
            for (std::size_t i = 0; images && i < training.tones.size(); ++i)
                tone_gains[i] /= 1.0f + (*images)[s] * training.mirror[i];
            training.smoother.smooth(tone_gains, variance);
            Sample* const gains = channel.get_gains(a, s);
            for (std::size_t i = 0; i < training.tones.size(); ++i)
                gains[training.tones[i].carrier] = tone_gains[i];
            if (!training.interpolations.empty())
                interpolate_gains(training, carriers.subcarriers, tone_gains, gains);
            for (std::size_t c = 0; c < n; ++c) gains[c] *= carriers.rotation[c];
        }

        const Despreader shared(header, ltfs, 0, symbol_turns, 0);
        const auto compute_mismatch = [&](const Tone& pilot) {
            Sample mismatch = shared.measure_gain(pilot);
            for (std::size_t s = 0; s < header.n_sts; ++s)
                mismatch -= channel.get_gains(a, s)[pilot.carrier] *
                            (images ? 1.0f + (*images)[s] * pilot.mirror : 1.0f);
            return mismatch;
        };
        float excess = 0;
        for (const Tone& pilot : training.shared_pilots)
            excess += power(compute_mismatch(pilot)) - kPilotMismatchRatio * variance;
        for (std::size_t i = 0; excess > 0 && i < training.shared_pilots.size(); ++i) {
            const Tone& pilot = training.shared_pilots[i];
            const Sample correction = compute_mismatch(pilot) / static_cast<float>(header.n_sts);
            for (std::size_t s = 0; s < header.n_sts; ++s)
                channel.get_gains(a, s)[pilot.carrier] += correction;
        }

        const float signal_power = channel.compute_signal_power(a);
        channel.noise_floor[a] = std::max(noise[a], signal_power / kMaxSnr);
        std::fill_n(&channel.noise[a * n], n, channel.noise_floor[a]);
        channel.carrier_snr += signal_power / channel.noise_floor[a];
    }
}

}  // namespace agilephy::wifi
