// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "wifi/acquisition/detector.h"
#include "wifi/acquisition/tone_kernels.h"

namespace agilephy::wifi {

/// Fitting only the amplitudes is faster, and suffices soon after a full fit of equal length.
enum class ToneFit { kFull, kAmplitude };

/// Tracks and subtracts up to three interfering tones. Frequencies are in turns per sample.
class ToneCanceller {
   public:
    /// Refits each tracked tone to the n samples and subtracts it. Drops tones that are no longer
    /// significant. Returns x if no tone is tracked, and otherwise a buffer that is valid until the
    /// next call.
    const Sample* cancel_tones(const Sample* x, std::size_t n, ToneFit fit);

    /// Searches for an additional tone, within two subcarriers of `frequency_hint` if that is set.
    /// \returns whether a tone was found.
    bool acquire_tone(const Sample* x, std::size_t n, std::optional<double> frequency_hint);

    /// The subspace of the tracked tones, which the detector projects out.
    const ToneBasis& get_basis() const { return basis_; }

    /// Tracks the same tones as `other`, without copying its buffers.
    void copy_tones(const ToneCanceller& other);

   private:
    struct Tone {
        double frequency;
        Sample amplitude;  ///< At the first sample.
    };

    void load_and_cancel(const Sample* x, std::size_t n, ToneFit fit);
    double find_strongest_band(std::size_t block_count);
    double search_offset(std::size_t block_count, double search_range) const;
    std::optional<Tone> fit_tone(std::size_t block_count, double initial_frequency,
                                 double search_range);

    std::vector<double> frequencies_;
    ToneBasis basis_;
    std::vector<BlockTile> tiles_;  ///< The samples, from which each tone is subtracted in turn.
    std::vector<ComplexRow> baseband_;
    std::vector<Sample> residual_;
};

}  // namespace agilephy::wifi
