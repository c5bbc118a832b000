// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/iq_imbalance.h"

#include <utility>

namespace agilephy::wifi {
namespace {

constexpr double kImageVariance = 0.15 * 0.15;  // The prior; 2 dB and 10 degrees give 0.145.
constexpr double kMaxImagePower = 0.25;         // An image of 1 cannot be inverted.
// Noise alone explains this multiple of its variance, and 2 more for each path, with p < 1e-3.
constexpr double kMinSignificance = 10;
constexpr double kMinScore = 5;  // The same for a quick test, which noise passes with p = 0.04.
// The pilots add up to this pseudo-variance in a frequency-selective channel.
constexpr double kPilotBias = 0.02;

/// The polynomial terms that fit the delays within 0.35 us of the mean.
std::size_t count_channel_terms(std::size_t tones) { return tones * 6 / 13; }

}  // namespace

void ImbalanceEstimator::start(const GainSmoother& smoother, const std::vector<Sample>& mirror) {
    smoother_ = &smoother;
    mirror_ = &mirror;
    paths_.clear();
    equations_.clear();
    images_ = {};
    is_gram_complete_ = false;
    signal_power_ = degrees_of_freedom_ = 0;
}

void ImbalanceEstimator::add_path(std::size_t antenna, std::size_t stream, const Sample* gains,
                                  const Sample* conjugate_gains) {
    const std::size_t n = mirror_->size(), term_count = count_channel_terms(n);
    if (vectors_.size() <= paths_.size()) vectors_.emplace_back();
    auto& vectors = vectors_[paths_.size()];
    smoother_->remove_delay(gains, conjugate_gains, vectors[0].span(), vectors[1].span());
    for (std::size_t i = 0; i < 2; ++i) {
        for (std::size_t c = 0; c < n; ++c) vectors[2 + i].set(c, vectors[i][c] * (*mirror_)[c]);
    }
    for (PlanarArray<kMaxFftSize>& vector : vectors) {
        for (std::size_t c = n; c % kLanes; ++c) vector.set(c, 0);
    }
    // The residual of v0 is orthogonal to every fit, so this column needs no other residual.
    smoother_->subtract_fit(vectors[0].span(), term_count);
    Path& path = paths_.emplace_back(Path{antenna, stream, {}});
    correlate_vectors(0, vectors, path);
    const auto dof = static_cast<double>(n - term_count);
    signal_power_ += dof * compute_mean(n, [&](std::size_t c) { return power(gains[c]); });
    degrees_of_freedom_ += dof;
}

/// Sets a row of the path's Gram matrix from its diagonal on, and the mirrored column.
void ImbalanceEstimator::correlate_vectors(std::size_t row, PathVectors& vectors,
                                           Path& path) const {
    for (std::size_t j = row; j < 4; ++j) {
        path.gram[row][j] =
            dot(vectors[j].span(), vectors[row].span(), count_rows(mirror_->size()) * kLanes);
        path.gram[j][row] = std::conj(path.gram[row][j]);
    }
}

void ImbalanceEstimator::complete_gram_matrices() {
    if (std::exchange(is_gram_complete_, true)) return;
    for (std::size_t p = 0; p < paths_.size(); ++p) {
        for (std::size_t i = 1; i < 4; ++i)
            smoother_->subtract_fit(vectors_[p][i].span(), count_channel_terms(mirror_->size()));
        for (std::size_t i = 1; i < 4; ++i) correlate_vectors(i, vectors_[p], paths_[p]);
    }
}

/// Approximates the residual energy that the images explain, without the rest of the Gram matrices.
double ImbalanceEstimator::compute_score() const {
    Vector correlations{};
    double path_counts[kUnknowns]{}, score = 0;
    for (const Path& path : paths_) {
        const std::size_t indices[]{path.antenna, kMaxAntennas + path.stream};
        for (std::size_t i = 0; i < 2; ++i) {
            correlations[indices[i]] += path.gram[1 + i][0];
            ++path_counts[indices[i]];
        }
    }
    for (std::size_t i = 0; i < kUnknowns; ++i)
        score += std::norm(correlations[i]) / std::max(path_counts[i], 1.0);
    return score * static_cast<double>(paths_.size()) / signal_power_;
}

double ImbalanceEstimator::compute_residual(const Vector& images) const {
    double residual = 0;
    for (const Path& path : paths_) {
        const Complex w = images[path.antenna], t = images[kMaxAntennas + path.stream],
                      terms[]{1, -w, -t, w * t};
        for (std::size_t i = 0; i < 4; ++i) {
            for (std::size_t j = 0; j < 4; ++j)
                residual += (std::conj(terms[i]) * path.gram[i][j] * terms[j]).real();
        }
    }
    return residual;
}

/// One Gauss-Newton step. \param noise The variance of a gain.
void ImbalanceEstimator::refine_images(double noise) {
    Vector matrix[kUnknowns]{}, step{};
    for (std::size_t i = 0; i < kUnknowns; ++i) {
        matrix[i][i] = noise / kImageVariance;
        step[i] = -matrix[i][i] * images_[i];
    }
    for (const Path& path : paths_) {
        const std::size_t indices[]{path.antenna, kMaxAntennas + path.stream};
        const Complex w = images_[indices[0]], t = images_[indices[1]], terms[]{1, -w, -t, w * t},
                      others[]{t, w};
        // The residual falls by (v1 - t v3) dw + (v2 - w v3) dt.
        for (std::size_t i = 0; i < 2; ++i) {
            Complex row[4];
            for (std::size_t j = 0; j < 4; ++j) {
                row[j] = path.gram[1 + i][j] - std::conj(others[i]) * path.gram[3][j];
                step[indices[i]] += row[j] * terms[j];
            }
            for (std::size_t j = 0; j < 2; ++j)
                matrix[indices[i]][indices[j]] += row[1 + j] - row[3] * others[j];
        }
    }
    for (const auto& [factors, value, variance] : equations_) {
        Complex error = value;
        for (std::size_t i = 0; i < kUnknowns; ++i) error -= factors[i] * images_[i];
        for (std::size_t i = 0; i < kUnknowns; ++i) {
            const Complex weight = std::conj(factors[i]) * (noise / variance);
            step[i] += weight * error;
            for (std::size_t j = 0; j < kUnknowns; ++j) matrix[i][j] += weight * factors[j];
        }
    }
    // The matrix is positive definite, so Gauss-Jordan elimination needs no pivoting.
    for (std::size_t pivot = 0; pivot < kUnknowns; ++pivot) {
        for (std::size_t i = 0; i < kUnknowns; ++i) {
            if (i == pivot || matrix[i][pivot] == 0.0) continue;
            const Complex factor = matrix[i][pivot] / matrix[pivot][pivot].real();
            for (std::size_t j = pivot; j < kUnknowns; ++j)
                matrix[i][j] -= factor * matrix[pivot][j];
            step[i] -= factor * step[pivot];
        }
    }
    for (std::size_t i = 0; i < kUnknowns; ++i) images_[i] += step[i] / matrix[i][i].real();
}

bool ImbalanceEstimator::detect_images(float min_ratio) {
    const double initial = compute_residual({}),
                 min_noise = signal_power_ / degrees_of_freedom_ / kMaxSnr;
    noise_ = std::max(initial / degrees_of_freedom_, min_noise);
    if (!(initial > min_ratio * signal_power_)) return false;
    if (!(compute_score() > kMinScore * noise_)) return false;
    complete_gram_matrices();
    refine_images(noise_);
    const double residual = compute_residual(images_), explained = initial - residual;
    noise_ = std::max(residual / degrees_of_freedom_, min_noise);
    return explained > min_ratio * signal_power_ &&
           explained > (kMinSignificance + 2 * static_cast<double>(paths_.size())) * noise_;
}

void ImbalanceEstimator::add_data(std::size_t antenna, const Sample* x, std::size_t n, Sample dc,
                                  Sample coherence, const ChannelEstimate& channel,
                                  const std::vector<Sample>& rotation) {
    const auto get_value = [&](std::size_t t) { return x[t] - dc; };
    const float mean_power = compute_mean(n, [&](std::size_t t) { return power(get_value(t)); });
    if (!(mean_power > 0)) return;
    const Sample pseudo_variance{
        compute_mean(n, [&](std::size_t t) { return (get_value(t) * get_value(t)).real(); }),
        compute_mean(n, [&](std::size_t t) { return (get_value(t) * get_value(t)).imag(); })};
    Equation equation{{},
                      pseudo_variance / (2 * mean_power),
                      1 / static_cast<double>(n) + kPilotBias * kPilotBias * power(coherence)};
    equation.factors[antenna] = 1;
    const std::size_t carriers = channel.carriers;
    for (std::size_t s = 0; s < channel.streams; ++s) {
        const Sample* const gains = channel.get_gains(antenna, s);
        Sample sum;
        for (std::size_t c = 0; c < carriers; ++c)
            sum += gains[c] * gains[carriers - 1 - c] * get_mirror_rotation(rotation, c);
        equation.factors[kMaxAntennas + s] =
            coherence * sum /
            (channel.compute_signal_power(antenna) * static_cast<float>(carriers));
    }
    equations_.push_back(equation);
}

bool ImbalanceEstimator::detect_images_in_data() const {
    return noise_ > 0 &&
           std::any_of(equations_.begin(), equations_.end(), [](const Equation& equation) {
               return std::norm(equation.value) > kMinSignificance * equation.variance;
           });
}

std::optional<IqImbalance> ImbalanceEstimator::estimate_images() {
    constexpr int kSteps = 3;
    complete_gram_matrices();
    for (int step = 0; step < kSteps; ++step) {
        refine_images(noise_);
        noise_ = std::max(compute_residual(images_), signal_power_ / kMaxSnr) / degrees_of_freedom_;
    }
    // The comparison is false for NaN.
    const auto is_plausible = [](Complex image) { return std::norm(image) < kMaxImagePower; };
    if (!std::all_of(images_.begin(), images_.end(), is_plausible)) return std::nullopt;
    IqImbalance imbalance;
    std::copy_n(images_.begin(), kMaxAntennas, imbalance.receive.begin());
    std::copy_n(images_.begin() + kMaxAntennas, kMaxStreams, imbalance.transmit.begin());
    imbalance.gain_variance = static_cast<float>(noise_);
    return imbalance;
}

}  // namespace agilephy::wifi
