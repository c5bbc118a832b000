// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/duplicate_filter.h"

#include <limits>
#include <tuple>

namespace agilephy::wifi {
namespace {

// The detector's window ends within this many samples of the start of the PPDU that it finds.
constexpr std::int64_t kMaxDetectionDelay = 256;
constexpr float kMaxFadeDb = 20;  // A copy that is weaker than the best by more is leakage.

/// Whether `best` contains every good MPDU of `other`.
bool contains_mpdus(const ReceivedPpdu& best, const ReceivedPpdu& other) {
    return std::all_of(other.mpdus.begin(), other.mpdus.end(), [&](const Subframe& mpdu) {
        const std::uint8_t* const first = other.get_psdu() + mpdu.offset;
        return !mpdu.fcs_ok ||
               (best.octets.size() == other.octets.size() &&
                std::equal(first, first + mpdu.octets, best.get_psdu() + mpdu.offset));
    });
}

/// Whether two PPDUs overlap in frequency, or could be one non-HT duplicate or its leakage.
bool has_same_source(const ReceivedPpdu& a, const ReceivedPpdu& b) {
    const auto is_corrupt = [](const ReceivedPpdu& ppdu) {
        return ppdu.header.status == HeaderStatus::kCrcError ||
               (ppdu.header.format == Format::kNonHt && !ppdu.count_good_mpdus());
    };
    return a.header.lsig_length == b.header.lsig_length &&
           (a.header.format == b.header.format || is_corrupt(a) || is_corrupt(b));
}

}  // namespace

void DuplicateFilter::add(ReceivedPpdu&& ppdu, std::size_t subchannel, std::int64_t position) {
    const auto get_rank = [](const ReceivedPpdu& copy) {
        return std::tuple(copy.count_good_mpdus(), copy.header.has_ht_header(), copy.power_dbfs);
    };
    for (Entry& entry : entries_) {
        if (std::abs(position - entry.position) > static_cast<std::int64_t>(kGuardSamples) ||
            !has_same_source(entry.ppdu, ppdu))
            continue;
        const bool is_better = get_rank(ppdu) > get_rank(entry.ppdu);
        if (!(is_better ? contains_mpdus(ppdu, entry.ppdu) : contains_mpdus(entry.ppdu, ppdu)))
            continue;
        entry.power_dbfs[subchannel] = ppdu.power_dbfs;
        if (is_better) entry.ppdu = std::move(ppdu);
        return;
    }
    Entry& entry = entries_.emplace_back(Entry{std::move(ppdu), position, {}});
    entry.power_dbfs.fill(-std::numeric_limits<float>::infinity());
    entry.power_dbfs[subchannel] = entry.ppdu.power_dbfs;
}

bool DuplicateFilter::is_ready(std::int64_t window_end) const {
    return !entries_.empty() &&
           (subchannel_count_ == 1 || entries_.front().position + kMaxDetectionDelay < window_end);
}

ReceivedPpdu DuplicateFilter::pop() {
    ReceivedPpdu ppdu = std::move(entries_.front().ppdu);
    const auto power_dbfs = entries_.front().power_dbfs;
    entries_.erase(entries_.begin());
    if (subchannel_count_ == 1 || ppdu.header.format != Format::kNonHt) return ppdu;

    std::size_t first = subchannel_count_, last = 0;
    float relative_power = 0;
    for (std::size_t j = 0; j < subchannel_count_; ++j) {
        if (!(power_dbfs[j] > ppdu.power_dbfs - kMaxFadeDb)) continue;
        first = std::min(first, j);
        last = j;
        relative_power += std::pow(10.0f, (power_dbfs[j] - ppdu.power_dbfs) / 10);
    }
    if (first >= last) return ppdu;
    const std::size_t width = first / 2 == last / 2 ? 2 : 4;
    ppdu.bandwidth_mhz = 20 * width;
    ppdu.offset_hz = get_subchannel_center(first / width * width, subchannel_count_, width) * 20e6 *
                     static_cast<double>(subchannel_count_);
    ppdu.power_dbfs += 10 * std::log10(relative_power);
    return ppdu;
}

}  // namespace agilephy::wifi
