// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "wifi/antennas.h"
#include "wifi/work_buffer.h"

namespace agilephy::wifi {

/// The samples [start, end) of a stream, on each antenna. Positions are sample indices.
class SampleBuffer {
   public:
    explicit SampleBuffer(std::size_t antennas) : samples_(antennas) {}

    /// Empties the buffer. The next sample has index `position`.
    void restart(std::int64_t position) { start_ = end_ = position; }

    /// Reserves capacity for n samples past the end, and for vector writes beyond them. Samples
    /// before `keep` may be discarded. Invalidates all pointers.
    void reserve(std::int64_t keep, std::size_t n) {
        constexpr std::int64_t kMinDiscardedSamples = 4096;
        keep = std::clamp(keep, start_, end_);
        const bool should_move = keep - start_ >= std::max(end_ - keep, kMinDiscardedSamples);
        for (std::size_t a = 0; should_move && a < samples_.size(); ++a)
            std::copy(get_pointer(a, keep), get_pointer(a, end_), samples_[a].data());
        if (should_move) start_ = keep;
        const std::size_t required_size = static_cast<std::size_t>(end_ - start_) + n + kLanes;
        for (std::vector<Sample>& samples : samples_) ensure_size(samples, required_size);
    }

    /// Appends n samples that were written past the end.
    void commit(std::size_t n) { end_ += static_cast<std::int64_t>(n); }

    std::int64_t get_end() const { return end_; }
    Sample* get_pointer(std::size_t antenna, std::int64_t position) {
        return samples_[antenna].data() + (position - start_);
    }
    SampleView get_view(std::int64_t position) {
        SampleView view{samples_.size(), {}};
        for (std::size_t a = 0; a < view.antennas; ++a) view.x[a] = get_pointer(a, position);
        return view;
    }

   private:
    std::vector<std::vector<Sample>> samples_;
    std::int64_t start_ = 0, end_ = 0;
};

}  // namespace agilephy::wifi
