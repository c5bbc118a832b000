// SPDX-License-Identifier: GPL-3.0-or-later
// Runs one model per axis over rows of samples, some of which may be missing.
//
// A model has two methods:
//     void initialize(double x)                fills the history with the constant x
//     double step(double x, bool is_measured)  consumes a sample and returns the prediction;
//                                              is_measured is false for an interpolated sample
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace agilephy::predict {

/// A larger magnitude, like NaN, is a missing sample. Its fourth power is a finite double.
constexpr double kMaxMagnitude = std::numeric_limits<float>::max();
/// The maximum number of interpolated samples per gap; bounds the time to resume.
constexpr std::int64_t kMaxInterpolatedSamples = 256;

class MultiAxisKernel {
   public:
    virtual ~MultiAxisKernel() = default;

    /// Reads and writes n_rows * get_axis_count() values, row by row.
    ///
    /// A missing sample repeats the last prediction, which is initially 0. When samples resume,
    /// the model first receives the linear interpolation across the gap.
    virtual void process(const double* x, std::size_t n_rows, double* y) = 0;

    /// Moves the axes of `other` behind this kernel's. Their settings may differ.
    /// \throws std::bad_cast if `other` has another type of model.
    virtual void append_axes(MultiAxisKernel& other) = 0;

    virtual std::size_t get_axis_count() const = 0;
};

template <class Model>
class MultiAxisModel final : public MultiAxisKernel {
   public:
    MultiAxisModel(std::size_t n_axes, const Model& model) : axes_(n_axes, Axis{model}) {}

    void process(const double* x, std::size_t n_rows, double* y) override {
        for (std::size_t row = 0; row < n_rows; ++row) {
            for (Axis& axis : axes_) *y++ = axis.step(*x++);
        }
    }

    void append_axes(MultiAxisKernel& other) override {
        for (Axis& axis : std::exchange(dynamic_cast<MultiAxisModel&>(other).axes_, {})) {
            axes_.push_back(std::move(axis));
        }
    }

    std::size_t get_axis_count() const override { return axes_.size(); }

   private:
    struct Axis {
        Model model;
        bool is_initialized = false;
        std::int64_t missing_count = 0;
        double last = 0, prediction = 0;

        double step(double x) {
            if (!(std::abs(x) <= kMaxMagnitude)) {
                ++missing_count;
                return prediction;
            }
            if (!is_initialized || missing_count) resume(x);
            last = x;
            return prediction = model.step(x, true);
        }

        void resume(double x) {
            if (is_initialized) {
                const double slope = (x - last) / static_cast<double>(missing_count + 1);
                for (std::int64_t age = std::min(missing_count, kMaxInterpolatedSamples); age > 0;
                     --age) {
                    model.step(x - slope * static_cast<double>(age), false);
                }
            } else {
                model.initialize(x);
            }
            is_initialized = true;
            missing_count = 0;
        }
    };

    std::vector<Axis> axes_;
};

}  // namespace agilephy::predict
