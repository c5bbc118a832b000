// SPDX-License-Identifier: GPL-3.0-or-later
// agilephy.predict._kernels_predict. agilephy.predict.methods checks the settings.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>

#include "predict/arithmetic.h"
#include "predict/axes.h"
#include "predict/guard.h"
#include "predict/least_squares.h"
#include "predict/multiscale.h"
#include "predict/network.h"
#include "predict/regression.h"

namespace py = pybind11;

namespace agilephy::predict {
namespace {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;
using std::size_t;

/// For fewer values, reacquiring the GIL would cost more than the computation.
constexpr py::ssize_t kMinValuesToReleaseGil = 512;

struct Hold {
    void initialize(double) {}
    double step(double x, bool) { return x; }
};

template <class Model>
std::unique_ptr<MultiAxisKernel> make_kernel(size_t n_axes, const Model& model) {
    return std::make_unique<MultiAxisModel<Model>>(n_axes, model);
}

/// `format` is an agilephy.util.fixed_point.NumberFormat.
template <template <class> class Model, class Settings>
std::unique_ptr<MultiAxisKernel> make_kernel(size_t n_axes, const py::object& format,
                                             const Settings& settings) {
    const int bits = format.attr("bits").cast<int>();
    if (py::hasattr(format, "fraction_bits")) {
        const FixedPoint fixed(bits, format.attr("fraction_bits").cast<int>());
        return make_kernel(n_axes, Model<FixedPoint>(fixed, settings));
    }
    if (bits == 32) return make_kernel(n_axes, Model<FloatingPoint<float>>({}, settings));
    return make_kernel(n_axes, Model<FloatingPoint<double>>({}, settings));
}

Array process(MultiAxisKernel& kernel, const Array& x) {
    if (x.ndim() != 2 || static_cast<size_t>(x.shape(1)) != kernel.get_axis_count()) {
        throw py::value_error("x must have shape (T, n_axes)");
    }
    Array y({x.shape(0), x.shape(1)});
    double* const out = y.mutable_data();
    {
        std::optional<py::gil_scoped_release> released;
        if (x.size() >= kMinValuesToReleaseGil) released.emplace();
        kernel.process(x.data(), x.shape(0), out);
    }
    return y;
}

}  // namespace

PYBIND11_MODULE(_kernels_predict, module) {
    module.doc() = "Per-sample predictors. Private: use agilephy.predict.";
    module.attr("MAX_MAGNITUDE") = kMaxMagnitude;
    module.attr("MAX_INTERPOLATED_SAMPLES") = kMaxInterpolatedSamples;
    module.attr("MAX_ORDER") = Rls::kMaxOrder;
    py::class_<MultiAxisKernel>(module, "MultiAxisKernel")
        .def("process", &process)
        .def("append_axes", &MultiAxisKernel::append_axes);
    module.def("make_hold", [](size_t n_axes) { return make_kernel(n_axes, Hold{}); });
    module.def("make_multiscale", [](size_t n_axes, size_t horizon) {
        return make_kernel(n_axes, Multiscale(horizon));
    });
    module.def("make_rls", [](size_t n_axes, size_t horizon, size_t order, double forgetting) {
        return make_kernel(n_axes, Rls(order, forgetting, horizon));
    });
    module.def("make_line", [](size_t n_axes, size_t horizon, size_t window) {
        return make_kernel(n_axes, SlidingRegression(window, horizon));
    });
    module.def("make_filter", &make_kernel<FirFilter, std::vector<double>>);
    module.def("make_guarded_filter", [](size_t n_axes, int bits, int fraction_bits,
                                         const std::vector<double>& taps, size_t horizon) {
        return make_kernel(n_axes, GuardedFilter({bits, fraction_bits}, taps, horizon));
    });
    module.def("make_network", [](size_t n_axes, size_t horizon, const py::object& format,
                                  const py::object& method) {
        const NetworkSettings settings{
            method.attr("inputs").cast<size_t>(),
            method.attr("hidden").cast<size_t>(),
            horizon,
            method.attr("learning_rate").cast<double>(),
            method.attr("penalty").cast<double>(),
            method.attr("recurrent").cast<bool>(),
            method.attr("output_relu").cast<bool>(),
            method.attr("make_initial_weights")().cast<std::vector<double>>()};
        return make_kernel<Network>(n_axes, format, settings);
    });
}

}  // namespace agilephy::predict
