// SPDX-License-Identifier: GPL-3.0-or-later
#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "air/delay_line.h"
#include "air/propagation.h"

namespace py = pybind11;
using agilephy::DelayLine;
using agilephy::kOccupiedSubcarriers;
using agilephy::Sample;
using Samples = py::array_t<Sample, py::array::c_style>;
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

namespace {

constexpr int kLongGuardSamples = 16, kShortGuardSamples = 8;

void check_ray_counts(py::ssize_t tap_count, py::ssize_t phase_count, py::ssize_t doppler_count) {
    const py::ssize_t ray_count = tap_count * agilephy::kLanes;
    if (tap_count < 1 || tap_count > py::ssize_t{agilephy::kMaxTaps} || phase_count != ray_count ||
        doppler_count != ray_count) {
        throw py::value_error(
            "amplitudes must hold 1 to 64 taps, and phases and dopplers 16 rays per tap");
    }
}

float sum_powers(const Sample* values, std::size_t n) {
    float sum = 0;
    for (std::size_t i = 0; i < n; ++i) sum += std::norm(values[i]);
    return sum;
}

DelayLine make_delay_line(const Floats& amplitudes, const Doubles& phases,
                          const Doubles& dopplers_hz) {
    check_ray_counts(amplitudes.size(), phases.size(), dopplers_hz.size());
    return {{amplitudes.data(), amplitudes.data() + amplitudes.size()},
            {phases.data(), phases.data() + phases.size()},
            {dopplers_hz.data(), dopplers_hz.data() + dopplers_hz.size()}};
}

float compute_power(const DelayLine& line, double time_s) {
    const auto taps = line.compute_taps(time_s);
    return sum_powers(taps.data(), taps.size());
}

Samples compute_responses(const DelayLine& line, const Doubles& times_s) {
    std::vector<py::ssize_t> shape(times_s.shape(), times_s.shape() + times_s.ndim());
    shape.push_back(kOccupiedSubcarriers);
    Samples responses(shape);
    for (py::ssize_t i = 0; i < times_s.size(); ++i) {
        agilephy::compute_response(line.compute_taps(times_s.data()[i]),
                                   responses.mutable_data() + i * kOccupiedSubcarriers);
    }
    return responses;
}

py::tuple compute_state(const DelayLine& line, double time_s) {
    const auto taps = line.compute_taps(time_s);
    Samples response(kOccupiedSubcarriers);
    agilephy::compute_response(taps, response.mutable_data());
    return py::make_tuple(response,
                          sum_powers(response.data(), kOccupiedSubcarriers) / kOccupiedSubcarriers,
                          agilephy::compute_isi_power(taps, kLongGuardSamples),
                          agilephy::compute_isi_power(taps, kShortGuardSamples));
}

Samples fade(const Samples& in, const Floats& amplitudes, const Floats& phases,
             const Floats& dopplers, double cfo) {
    check_ray_counts(amplitudes.size(), phases.size(), dopplers.size());
    const std::size_t tap_count = amplitudes.size(), n = in.size();
    Samples out(in.size());
    const Sample* const input = in.data();
    Sample* const output = out.mutable_data();
    const agilephy::Taps taps{tap_count, amplitudes.data(), phases.data(), dopplers.data()};
    {
        const py::gil_scoped_release released;
        agilephy::fade(input, n, taps, cfo, output);
    }
    return out;
}

void add_noise(Samples& samples, float power, std::uint64_t seed) {
    Sample* const data = samples.mutable_data();
    const std::size_t n = samples.size();
    const py::gil_scoped_release released;
    agilephy::add_noise(data, n, power, seed);
}

}  // namespace

PYBIND11_MODULE(_kernels_air, module) {
    py::class_<DelayLine>(module, "DelayLine")
        .def(py::init(&make_delay_line))
        .def("compute_power", &compute_power)
        .def("compute_responses", &compute_responses)
        .def("compute_state", &compute_state);
    module.def("fade", &fade);
    module.def("add_noise", &add_noise, py::arg("samples").noconvert(), py::arg("power"),
               py::arg("seed"));
}
