// SPDX-License-Identifier: GPL-3.0-or-later
// Tracks the common phase error and the sample clock offset across a field.
#pragma once

#include <vector>

#include "wifi/demodulation/channel.h"

namespace agilephy::wifi {

constexpr double kTurnsSquared = 1 / (kRadiansPerTurn * kRadiansPerTurn);  ///< Per radian squared.

/// Prior variances for typical oscillators, with phase in turns and time in units of 4 us.
constexpr double kPhaseNoiseVariance = 0.015 * 0.015 * kTurnsSquared;
constexpr double kFrequencyNoiseVariance = 0.0005 * 0.0005 * kTurnsSquared;

/// The variance of the error of waveform.cfo_turns, in turns per symbol of `field`, squared.
double compute_cfo_variance(const Waveform& waveform, const Field& field);

/// Subcarrier k of a symbol is rotated by phase + k * slope turns, relative to the channel
/// estimate.
struct PhaseRotation {
    Row phase, slope;
};

/// A pass over a field is start(), measure() for each batch in order, then finish(). A later
/// pass keeps the window shifts of the first.
class PhaseTracker {
   public:
    enum class Reference { kPilots, kAllCarriers };

    /// A carrier whose transmitted value is known.
    struct ReferenceCarrier {
        std::size_t carrier;
        float subcarrier;
        float centroid_offset;  ///< Subcarriers from the SNR-weighted centroid.
        PerAntenna<std::array<Sample, kMaxStreams>> weight;  ///< The gain over the noise power.
    };
    using References = std::vector<ReferenceCarrier>;

    /// `field` and `channel` must stay valid until finish().
    void start(const Field& field, const ChannelEstimate& channel, Reference reference);

    /// Selects the delay, in samples, of a batch's FFT windows that cancels the clock drift so far.
    /// The batch that is passed to measure() must then have this delay.
    void select_window_shift(std::size_t batch);

    /// \param y The received batch, [antenna][carrier].
    /// \param x The transmitted batch, [space-time stream][carrier], on the reference carriers.
    void measure(std::size_t batch, const ComplexRow* y, const ComplexRow* x);

    void finish(const Waveform& waveform);

    /// After finish(), the mean frequency over the field minus the waveform's, in turns per sample.
    double get_cfo_error() const { return cfo_error_; }
    const PhaseRotation& get_rotation(std::size_t batch) const { return rotations_[batch]; }
    std::ptrdiff_t get_window_shift(std::size_t batch) const { return window_shifts_[batch]; }

   private:
    /// Weighted least squares for slope = offset + drift * time. The offset is the error of the
    /// channel estimate on the references, which the other carriers do not share.
    struct ClockDriftFit {
        double w, wt, wtt, ws, wts;

        void add(double time, double slope, double weight);
        double estimate_drift() const { return (w * wts - wt * ws) / (w * wtt - wt * wt); }
    };

    /// The Kalman filter's state at one symbol, stored for the backward smoothing pass.
    struct KalmanStep {
        double phase, phase_variance, covariance, phase_gain, rate_gain, innovation;
    };

    double get_time(std::size_t symbol) const {
        return field_->start_time + static_cast<double>(symbol);
    }
    double get_slope_weight() const;
    void set_slopes(std::size_t batch, double drift);
    void smooth_phases(const Waveform& waveform);

    const Field* field_ = nullptr;
    const ChannelEstimate* channel_ = nullptr;
    References references_;
    double total_snr_ = 0, centroid_ = 0, second_moment_ = 0, cfo_error_ = 0;
    ClockDriftFit clock_{};
    std::vector<PhaseRotation> rotations_;
    std::vector<std::ptrdiff_t> window_shifts_;
    std::vector<KalmanStep> steps_;
};

}  // namespace agilephy::wifi
