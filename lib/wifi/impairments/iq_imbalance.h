// SPDX-License-Identifier: GPL-3.0-or-later
// Estimates frequency-independent I/Q imbalance, which turns a signal x into x + image * conj(x).
#pragma once

#include <optional>

#include "simd/planar.h"
#include "wifi/demodulation/channel.h"

namespace agilephy::wifi {

using TransmitImages = std::array<Sample, kMaxStreams>;  ///< Of each space-time stream's chain.

struct IqImbalance {
    PerAntenna<Sample> receive{};
    TransmitImages transmit{};
    float gain_variance = 0;  ///< The noise of a measured gain, without the images.
};

/// The factor with which the conjugate of the mirrored carrier appears on carrier c, for an image
/// of 1. It differs from 1 only through the tone rotation.
inline Sample get_mirror_rotation(const std::vector<Sample>& rotation, std::size_t c) {
    return std::conj(rotation[rotation.size() - 1 - c] * rotation[c]);
}

/// A channel is smooth across the subcarriers, whereas the image of a training symbol is not. So
/// the images are those whose removal leaves the least residual in a polynomial fit of the gains.
class ImbalanceEstimator {
   public:
    /// \param mirror For each tone, the gain that a transmit image of 1 adds, relative to the
    /// channel's.
    void start(const GainSmoother& smoother, const std::vector<Sample>& mirror);

    /// Adds the least-squares gains of one training symbol, or of one stream in several.
    /// \param conjugate_gains The same measurement on the conjugate of the samples.
    void add_path(std::size_t antenna, std::size_t stream, const Sample* gains,
                  const Sample* conjugate_gains);

    /// Whether the images are significant, and their power relative to the signal exceeds
    /// `min_ratio`.
    bool detect_images(float min_ratio);

    /// In a flat channel with little carrier offset, the training cannot tell the receiver's image
    /// from the transmitter's. The pseudo-variance of the data field can.
    /// \param x, n       The antenna's samples in that field.
    /// \param coherence  Their mean of exp(2j * carrier phase), relative to the channel estimate.
    void add_data(std::size_t antenna, const Sample* x, std::size_t n, Sample dc, Sample coherence,
                  const ChannelEstimate& channel, const std::vector<Sample>& rotation);

    /// After add_data(), whether there are images that cancel each other during the training.
    bool detect_images_in_data() const;

    /// Must follow detect_images(). Returns nullopt if an image is implausibly strong.
    std::optional<IqImbalance> estimate_images();

   private:
    using Complex = std::complex<double>;
    static constexpr std::size_t kUnknowns = kMaxAntennas + kMaxStreams;  ///< Receive images first.
    using Vector = std::array<Complex, kUnknowns>;

    /// With the images w and t removed, the residual of a path is v0 - w v1 - t v2 + w t v3.
    struct Path {
        std::size_t antenna, stream;
        Complex gram[4][4];  ///< The sums of conj(v[row]) v[column].
    };
    /// A noisy measurement of a linear combination of the images.
    struct Equation {
        Vector factors;
        Complex value;
        double variance;
    };

    using PathVectors = std::array<PlanarArray<kMaxFftSize>, 4>;

    void correlate_vectors(std::size_t row, PathVectors& vectors, Path& path) const;
    void complete_gram_matrices();
    double compute_score() const;
    double compute_residual(const Vector& images) const;
    void refine_images(double noise);

    const GainSmoother* smoother_ = nullptr;
    const std::vector<Sample>* mirror_ = nullptr;
    std::vector<Path> paths_;
    std::vector<PathVectors> vectors_;  ///< v0 to v3 of each path.
    bool is_gram_complete_ = false;
    std::vector<Equation> equations_;
    Vector images_{};
    double signal_power_ = 0, degrees_of_freedom_ = 0, noise_ = 0;
};

}  // namespace agilephy::wifi
