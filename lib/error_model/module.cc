// SPDX-License-Identifier: GPL-3.0-or-later
// The effective SNR of a frequency-selective channel: a power mean over its subcarriers.
#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <vector>

namespace py = pybind11;
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Gains = py::array_t<std::complex<float>, py::array::c_style | py::array::forcecast>;

namespace {

// The fitted exponent of the power mean is kBase - kRange * (1 + mean SNR) ^ -kDecay. It is
// negative, so weak subcarriers dominate, and more so at a low SNR.
constexpr double kExponentBase = -0.25, kExponentRange = 1.7, kExponentDecay = 0.7;
constexpr double kMinSnr = 1e-6;  ///< Keeps the logarithm finite.

/// The effective SNR in dB of the linear SNRs scale * gains[0..n).
double compute_snr_db(const float* gains, std::size_t n, double scale) {
    const double mean_snr = scale * std::accumulate(gains, gains + n, 0.0) / n;
    const float exponent = kExponentBase - kExponentRange * std::pow(1 + mean_snr, -kExponentDecay);
    double sum = 0;
    for (std::size_t i = 0; i < n; ++i) {
        sum += std::pow(static_cast<float>(1 + scale * gains[i]), exponent);
    }
    return 10 * std::log10(std::max(std::pow(sum / n, 1.0 / exponent) - 1, kMinSnr));
}

Floats compute_row_snrs_db(const Floats& snrs) {
    if (snrs.ndim() < 1) throw py::value_error("snrs must have an axis of subcarriers");
    Floats result(std::vector<py::ssize_t>(snrs.shape(), snrs.shape() + snrs.ndim() - 1));
    const std::size_t n = snrs.shape(snrs.ndim() - 1);
    for (py::ssize_t row = 0; row < result.size(); ++row) {
        result.mutable_data()[row] = compute_snr_db(snrs.data() + row * n, n, 1);
    }
    return result;
}

py::object measure_csi(const Gains& csi, double snr, const py::tuple& pilot_indices) {
    std::vector<float> gains(csi.size());
    std::transform(csi.data(), csi.data() + csi.size(), gains.begin(),
                   [](std::complex<float> gain) { return std::norm(gain); });
    const double mean_gain = std::accumulate(gains.begin(), gains.end(), 0.0) / gains.size();
    if (!(mean_gain > 0)) return py::none();
    double pilot_sum = 0;
    for (const py::handle index : pilot_indices) pilot_sum += gains.at(index.cast<std::size_t>());
    return py::make_tuple(compute_snr_db(gains.data(), gains.size(), snr / mean_gain),
                          pilot_sum / pilot_indices.size() / mean_gain);
}

}  // namespace

PYBIND11_MODULE(_kernels_error_model, module) {
    module.def("compute_row_snrs_db", &compute_row_snrs_db);
    module.def("measure_csi", &measure_csi);
}
