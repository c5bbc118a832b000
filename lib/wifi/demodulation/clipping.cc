// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/clipping.h"

#include "simd/planar.h"
#include "wifi/acquisition/levels.h"

namespace agilephy::wifi {

std::optional<float> detect_clip_level(const SampleView& x, std::size_t n) {
    constexpr std::size_t kMinClippedCount = 5;  // Unclipped OFDM has only one or two.
    const auto get_values = [&](std::size_t a) { return reinterpret_cast<const float*>(x.x[a]); };
    const std::size_t value_count = 2 * n / kLanes * kLanes;
    float clip_level = 0;
    for (std::size_t a = 0; a < x.antennas; ++a)
        clip_level = std::max(clip_level, InputLevels::kPeakFraction *
                                              find_max_magnitude(get_values(a), value_count));
    std::size_t count = 0;
    for (std::size_t a = 0; a < x.antennas; ++a)
        count += count_above(get_values(a), value_count, clip_level);
    return count >= kMinClippedCount ? std::optional(clip_level) : std::nullopt;
}

void restore_clipped_samples(const FftPlan& plan, const Sample* const* symbols, std::size_t n,
                             float clip_level, Sample dc, const Sample* window, ComplexRow* batch) {
    const std::size_t size = plan.get_size();
    std::vector<Sample> samples(n * size);
    compute_ifft(plan, batch, n, 1, samples.data(), size);

    const auto restore_value = [&](float received, float expected) {
        if (received > clip_level) return std::max(received, expected);
        return received < -clip_level ? std::min(received, expected) : received;
    };
    const float scale = 1 / power(window[0]);
    const Sample* restored_symbols[kLanes];
    for (std::size_t lane = 0; lane < n; ++lane) {
        Sample* const symbol = &samples[lane * size];
        for (std::size_t t = 0; t < size; ++t) {
            const Sample received = symbols[lane][t];
            const Sample expected = symbol[t] * std::conj(window[t]) * scale + dc;
            symbol[t] = received == dc ? expected
                                       : Sample{restore_value(received.real(), expected.real()),
                                                restore_value(received.imag(), expected.imag())};
        }
        restored_symbols[lane] = symbol;
    }
    compute_fft(plan, restored_symbols, n, dc, window, batch);
}

}  // namespace agilephy::wifi
