// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/tone_canceller.h"

#include "simd/planar.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {
namespace {

constexpr std::size_t kMaxTones = 3;
constexpr std::size_t kDecimation = kToneBlockSamples, kTileSamples = kLanes * kDecimation;
constexpr std::size_t kSearchBlocks = 256;  // Blocks in the grid search; the rest refine it.
constexpr double kMaxDrift = 0.002;         // The maximum frequency change between fits: 40 kHz.
// The minimum ratio of a tone's energy to the mean energy per DFT bin.
constexpr float kSignificance = 14;

constexpr std::size_t kBandCount = 2 * kDecimation;
// Search ranges: two subcarriers around a hint, or 0.75 band spacings around a band's centre.
constexpr double kHintSearchRange = 2.0 / kFftSize, kBandSearchRange = 0.75 / kBandCount;

ToneBlock make_phasor_block(double frequency, Sample amplitude = 1) {
    const Sample step = phasor(frequency);
    ToneBlock block{amplitude};
    for (std::size_t t = 1; t < kDecimation; ++t) block[t] = block[t - 1] * step;
    return block;
}

constexpr std::size_t count_tiles(std::size_t n) { return (n + kTileSamples - 1) / kTileSamples; }

}  // namespace

/// Returns the centre frequency of the band with the most energy. Bands overlap by 50%.
double ToneCanceller::find_strongest_band(std::size_t block_count) {
    std::array<float, kBandCount> energy{};
    for (std::size_t band = 0; band < kBandCount; ++band) {
        const ToneBlock reference = make_phasor_block(static_cast<double>(band) / kBandCount);
        downconvert_blocks(tiles_.data(), block_count, reference, 0, baseband_.data());
        for (std::size_t row = 0; row < count_rows(block_count); ++row) {
            const Planar values{baseband_[row].re.v, baseband_[row].im.v};
            energy[band] += dot(values, values, kLanes).real();
        }
    }
    return static_cast<double>(std::max_element(energy.begin(), energy.end()) - energy.begin()) /
           kBandCount;
}

/// Returns the frequency of baseband_ in turns per block. A grid search gives the initial value,
/// which the phase difference between the halves of a doubling span then refines.
double ToneCanceller::search_offset(std::size_t block_count, double search_range) const {
    const ComplexRow* const baseband = baseband_.data();
    std::size_t span = std::min(block_count, kSearchBlocks);
    const double grid = 0.5 / static_cast<double>(span);
    const int steps = static_cast<int>(std::ceil(search_range * kDecimation / grid));
    double offset = 0;
    float max_peak_power = -1;
    PlanarArray<kSearchBlocks> searched, phasors;
    const std::size_t padded_span = count_rows(span) * kLanes;
    for (std::size_t row = 0; row < count_rows(span); ++row) {
        std::copy_n(baseband[row].re.v, kLanes, searched.re + row * kLanes);
        std::copy_n(baseband[row].im.v, kLanes, searched.im + row * kLanes);
    }
    for (int step = -steps; step <= steps; ++step) {
        generate_phasors(padded_span, 1, static_cast<float>(step * grid), phasors.span());
        const float peak_power = power(dot(searched.span(), phasors.span(), padded_span));
        if (peak_power > max_peak_power) {
            max_peak_power = peak_power;
            offset = step * grid;
        }
    }
    for (;; span = std::min(2 * span, block_count)) {
        const Sample early = compute_dtft(baseband, 0, span / 2, offset);
        const Sample late = compute_dtft(baseband, span / 2, span, offset);
        offset += wrap_turns(compute_phase_turns(late) - compute_phase_turns(early)) /
                  (0.5 * static_cast<double>(span));
        if (span == block_count) return offset;
    }
}

std::optional<ToneCanceller::Tone> ToneCanceller::fit_tone(std::size_t block_count,
                                                           double initial_frequency,
                                                           double search_range) {
    const ToneBlock reference = make_phasor_block(initial_frequency);
    const ComplexRow* const baseband = baseband_.data();
    const double energy = downconvert_blocks(tiles_.data(), block_count, reference,
                                             initial_frequency * kDecimation, baseband_.data());

    const double offset = search_range ? search_offset(block_count, search_range) : 0;
    const double frequency = initial_frequency + offset / kDecimation;
    Sample block_gain;
    for (const Sample z : make_phasor_block(offset / kDecimation)) block_gain += z;
    const Sample amplitude = compute_dtft(baseband, 0, block_count, offset) /
                             static_cast<float>(block_count) * std::conj(block_gain) /
                             power(block_gain);
    const double samples = static_cast<double>(block_count * kDecimation);
    if (!(power(amplitude) * samples * samples > kSignificance * energy)) return std::nullopt;
    return Tone{wrap_turns(frequency), amplitude};
}

/// Fills tiles_ with the n samples, without the tracked tones.
void ToneCanceller::load_and_cancel(const Sample* x, std::size_t n, ToneFit fit) {
    const std::size_t tile_count = count_tiles(n), whole_count = n / kTileSamples;
    ensure_size(tiles_, tile_count);
    baseband_.resize(tiles_.size());
    split_into_tiles(x, whole_count, tiles_.data());
    Sample tail[kTileSamples];
    std::copy(x + whole_count * kTileSamples, x + n, tail);
    split_into_tiles(tail, tile_count - whole_count, tiles_.data() + whole_count);
    std::size_t remaining_count = 0;
    for (const double previous_frequency : frequencies_) {
        const auto tone =
            fit_tone(n / kDecimation, previous_frequency, fit == ToneFit::kFull ? kMaxDrift : 0);
        if (!tone) continue;
        frequencies_[remaining_count++] = tone->frequency;
        subtract_tone(make_phasor_block(tone->frequency, tone->amplitude),
                      tone->frequency * kDecimation, tile_count, tiles_.data());
    }
    if (fit == ToneFit::kAmplitude && remaining_count == frequencies_.size()) return;
    frequencies_.resize(remaining_count);
    basis_ = build_tone_basis(frequencies_);
}

const Sample* ToneCanceller::cancel_tones(const Sample* x, std::size_t n, ToneFit fit) {
    if (frequencies_.empty()) return x;
    load_and_cancel(x, n, fit);
    residual_.resize(tiles_.size() * kTileSamples);
    merge_tiles(tiles_.data(), count_tiles(n), residual_.data());
    return residual_.data();
}

void ToneCanceller::copy_tones(const ToneCanceller& other) {
    frequencies_ = other.frequencies_;
    basis_ = other.basis_;
}

bool ToneCanceller::acquire_tone(const Sample* x, std::size_t n,
                                 std::optional<double> frequency_hint) {
    load_and_cancel(x, n, ToneFit::kFull);
    const std::size_t block_count = n / kDecimation;
    const auto tone =
        frequency_hint ? fit_tone(block_count, *frequency_hint, kHintSearchRange)
                       : fit_tone(block_count, find_strongest_band(block_count), kBandSearchRange);
    if (!tone) return false;
    if (frequencies_.size() == kMaxTones) frequencies_.pop_back();
    frequencies_.push_back(tone->frequency);
    basis_ = build_tone_basis(frequencies_);
    return true;
}

}  // namespace agilephy::wifi
