// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/acquisition/subchannel.h"

namespace agilephy::wifi {
namespace {

constexpr std::int64_t kBlockSamples = kStfPeriod;
constexpr std::int64_t kLookBack = kLookBackSamples, kLookAhead = kLookAheadSamples,
                       kWindow = kWindowSamples;

// With one antenna, noise exceeds this in 1 of 100,000 windows; a preamble at -2 dB SNR reaches
// 0.15. Both fall in proportion to the antenna count.
constexpr float kMinPeriodicity = 0.09f;
// A window is a candidate if none of this many following windows has a higher periodicity.
constexpr std::size_t kPeakSearchWindows = 6;
// If most of the L-STF is lost, a window is a candidate if the next whole window has the period of
// the L-LTF. That needs 3 dB SNR; the cyclic prefixes of data symbols give 0.04.
constexpr float kMinLtfPeriodicity = 0.42f;
constexpr std::size_t kLtfDelayWindows = kWindowPairs + 1, kLookAheadWindows = kLtfDelayWindows + 1;
// The synchronizer has already searched this far past a rejected candidate.
constexpr std::int64_t kRejectHoldoffSamples = 4 * kBlockSamples;
// If the periodicity lasts through the look-ahead, no L-STF ends within this many samples.
constexpr std::int64_t kEndlessHoldoffSamples = 12 * kBlockSamples;
// A token bucket bounds the CPU time spent on interference that is not a tone. A tone search that
// recovers no frame costs kToneSearchCost tokens per sample searched. Each input sample adds one
// token, up to kToneSearchBudget.
constexpr std::int64_t kToneSearchCost = 8, kToneSearchBudget = 1 << 15;
// The first window starts before the stream, because the stream may start inside a preamble.
constexpr std::int64_t kFirstWindowEnd = 6 * kBlockSamples;
// The next frame often follows closely, so the first scan after a frame is limited to this length.
constexpr std::size_t kFirstScanBlocks = 48;

bool is_ltf_candidate(const AutocorrelationScan& metrics, std::size_t w, bool is_stf_ignored) {
    const float* const ltf = metrics.ltf_periodicity + w + kLtfDelayWindows;
    const float* const stf = metrics.periodicity + w;
    // An L-STF, like a tone, has both periods.
    return *ltf > kMinLtfPeriodicity && *ltf >= ltf[1] && stf[kLtfDelayWindows] < *ltf / 4 &&
           (is_stf_ignored || std::max(stf[0], stf[1]) < *ltf / 2);
}

bool is_stf_candidate(const float* p, float threshold) {
    if (!(*p > threshold) || *p < *std::max_element(p + 1, p + 1 + kPeakSearchWindows))
        return false;
    // An overlong L-STF has no peak. If it ends soon, a later window is closer to its L-LTF.
    constexpr float kMinPlateau = 0.4f, kPlateauRatio = 0.7f;
    return *p < kMinPlateau || p[4] < kPlateauRatio * *p ||
           p[kLookAheadWindows] > kPlateauRatio * *p;
}

}  // namespace

void Subchannel::restart() {
    next_tone_search_ = std::max(next_tone_search_, window_end_ - kToneSearchBudget) - window_end_;
    window_end_ = kFirstWindowEnd;
    claim_ends_ = {};
    ignored_stf_end_ = 0;
    has_candidate_ = false;
    is_first_scan_ = true;
}

std::int64_t Subchannel::get_scan_end() const {
    const std::size_t windows =
        is_first_scan_ ? kFirstScanBlocks - kWindowPairs : AutocorrelationScan::kCapacity;
    return window_end_ + kLookAhead +
           static_cast<std::int64_t>(windows - kLookAheadWindows - 1) * kBlockSamples;
}

void Subchannel::scan(const SampleView& x, std::int64_t end) {
    const auto n = static_cast<std::size_t>((end - kLookAhead - window_end_) / kBlockSamples + 1);
    PerAntenna<const ToneBasis*> bases{};
    for (std::size_t a = 0; a < x.antennas; ++a) bases[a] = &tone_cancellers_[a].get_basis();
    AutocorrelationScan metrics;
    metrics.compute(x + -kWindow, n + kLookAheadWindows, bases);
    const float threshold = kMinPeriodicity / static_cast<float>(x.antennas);
    float min_power = min_window_power, max_power = max_window_power;
    std::size_t w = 0;
    for (; w < n; ++w) {
        min_power = std::min(min_power, metrics.power[w]);
        max_power = std::max(max_power, metrics.power[w]);
        const bool is_stf_ignored =
            window_end_ + static_cast<std::int64_t>(w) * kBlockSamples < ignored_stf_end_;
        if (is_ltf_candidate(metrics, w, is_stf_ignored)) {
            trigger_ = TrainingField::kLong;
            break;
        }
        if (!is_stf_ignored && is_stf_candidate(metrics.periodicity + w, threshold)) {
            trigger_ = TrainingField::kShort;
            break;
        }
    }
    min_window_power = min_power;
    max_window_power = max_power;
    window_end_ += static_cast<std::int64_t>(w) * kBlockSamples;
    has_candidate_ = w < n;
    periodicity_ = metrics.periodicity[w];
    is_first_scan_ = false;
}

void Subchannel::reject_candidate(const SyncResult& sync) {
    skip_to(window_end_ + (sync.is_endless ? kEndlessHoldoffSamples : kRejectHoldoffSamples));
}

void Subchannel::ignore_stf(std::int64_t end) {
    ignored_stf_end_ = std::max(ignored_stf_end_, end + kWindow - kBlockSamples + 1);
}

void Subchannel::follow(const Subchannel& other) {
    window_end_ = other.window_end_;
    for (std::size_t a = 0; a < kMaxAntennas; ++a)
        tone_cancellers_[a].copy_tones(other.tone_cancellers_[a]);
}

void Subchannel::add_claim(std::int64_t end) {
    claim_ends_ = {std::max(claim_ends_[0], end), std::clamp(end, claim_ends_[1], claim_ends_[0])};
}

void Subchannel::skip_frame(const SyncResult& sync, std::size_t samples) {
    const std::int64_t blocks =
        (sync.start + static_cast<std::int64_t>(samples) + kWindow) / kBlockSamples;
    skip_to(window_end_ + std::max<std::int64_t>(blocks, 1) * kBlockSamples);
}

void Subchannel::skip_to(std::int64_t position) {
    if (position <= window_end_) return;
    window_end_ = position;
    has_candidate_ = false;
    is_first_scan_ = true;
}

SampleView Subchannel::cancel_tones(const SampleView& x, std::size_t length, ToneFit fit) {
    SampleView clean = x;
    for (std::size_t a = 0; a < x.antennas; ++a) {
        clean.x[a] =
            tone_cancellers_[a].cancel_tones(x.x[a] - kLookBack, kLookBackSamples + length, fit) +
            kLookBack;
    }
    return clean;
}

bool Subchannel::search_tone(const SampleView& x, std::size_t length,
                             std::optional<double> frequency_hint) {
    const std::size_t n = kLookBackSamples + length;
    next_tone_search_ = std::max(next_tone_search_, window_end_ - kToneSearchBudget) +
                        kToneSearchCost * static_cast<std::int64_t>(n);
    bool is_found = false;
    for (std::size_t a = 0; a < x.antennas; ++a)
        is_found |= tone_cancellers_[a].acquire_tone(x.x[a] - kLookBack, n, frequency_hint);
    return is_found;
}

std::size_t Subchannel::count_tones() const {
    std::size_t count = 0;
    for (const ToneCanceller& canceller : tone_cancellers_) count += canceller.get_basis().size();
    return count;
}

void Subchannel::confirm_tones() {
    if (count_tones()) next_tone_search_ = window_end_ - kToneSearchBudget;
}

}  // namespace agilephy::wifi
