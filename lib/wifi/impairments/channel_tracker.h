// SPDX-License-Identifier: GPL-3.0-or-later
// Equalises a field whose channel changes from symbol to symbol.
#pragma once

#include "wifi/demodulation/tracker.h"

namespace agilephy::wifi {

/// A second-order loop predicts each gain. Its input is the error of the pilots and of soft
/// decisions, low-pass filtered across the subcarriers, so that a carrier in a fade follows its
/// neighbours. Symbols are processed in sequence, so vectors run across subcarriers here.
class ChannelTracker {
   public:
    /// `field` must stay valid while equalize() is called.
    /// \param fading_rate See PilotDiagnosis.
    /// \param cfo_variance Of the residual carrier offset, in turns per symbol, squared.
    void start(const Field& field, const ChannelEstimate& training, float fading_rate,
               double cfo_variance);

    /// Equalises the next batch. Batches must be passed in order.
    /// \param y  [antenna][carrier], without tone rotation, carrier offset or window shift.
    /// \param[out] points [stream][carrier], with constellation points on odd integers.
    /// \param[out] sinr   [stream][carrier], linear.
    void equalize(std::size_t batch, const ComplexRow* y, ComplexRow* points, Row* sinr);

    /// Values by subcarrier number, between margins of zeros for the low-pass filter.
    struct alignas(64) Spectrum {
        static constexpr std::size_t kMargin = kLanes;
        float re[kMaxFftSize + 2 * kMargin], im[kMaxFftSize + 2 * kMargin];
    };

    /// From one space-time stream to one antenna.
    struct Path {
        Spectrum gain, slope;  ///< The prediction, and its change per symbol.
        Sample delay_step;     ///< The mean rotation from one subcarrier to the next.
    };

    /// The kernels' operands. STBC is detected in pairs of symbols; others use only index 0.
    struct State {
        std::size_t antennas, n_ss, n_sts, n_bpscs;
        std::size_t end;            ///< Past the last position in a Spectrum.
        std::size_t filter_stages;  ///< Each doubles the width of the low-pass filter.
        Path paths[kMaxAntennas][kMaxStreams];
        /// `re` is 1 / noise power, and `im` is noise floor / noise power. Both are 0 off carriers.
        PerAntenna<Spectrum> weights;
        PerAntenna<Spectrum> received[2];    ///< [symbol of a pair][antenna]
        Spectrum points[2], sinr;            ///< Two streams, or a pair; `sinr` in `re` and `im`.
        Spectrum decisions[2][kMaxStreams];  ///< [symbol of a pair][space-time stream]
        Spectrum variance;                   ///< Of the decisions, like `sinr`.
        PerAntenna<Spectrum> errors;
        Spectrum filter_buffers[2];
    };

   private:
    /// The covariance of a Kalman filter of a value and its rate of change.
    struct LoopCovariance {
        double value, cross, rate;

        void predict(double interval, double value_noise, double rate_noise);
        /// Returns the gains of the value and of the rate.
        std::pair<float, float> update(double measurement_variance);
    };

    void detect(const ComplexRow* y, std::size_t lane, ComplexRow* points, Row* sinr);
    void update(std::size_t symbol);

    const Field* field_ = nullptr;
    std::vector<State> state_;              ///< One element, allocated at the first use.
    std::vector<std::uint16_t> positions_;  ///< Of each carrier in a Spectrum.
    LoopCovariance gain_covariance_{}, phase_covariance_{};
    double slope_noise_ = 0;       ///< Per symbol, relative to the measurement variance.
    double phase_ = 0, rate_ = 0;  ///< The common phase, and its change per symbol.
};

}  // namespace agilephy::wifi
