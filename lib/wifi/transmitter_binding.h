// SPDX-License-Identifier: GPL-3.0-or-later
// The transmitter's part of agilephy._kernels.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "wifi/transmitter.h"

namespace agilephy::wifi {

inline void bind_transmitter(pybind11::module_& module) {
    namespace py = pybind11;
    using SampleArray = py::array_t<Sample, py::array::c_style>;

    module.def(
        "transmit", [](std::string_view psdu, double rate_mbps, double bandwidth_mhz, double gain,
                       double pad_before_us, double pad_after_us, long scrambler_state) {
            const Transmitter transmitter({bandwidth_mhz, gain, pad_before_us, pad_after_us});
            const SignalField header = transmitter.make_header(psdu.size(), rate_mbps);
            SampleArray burst(static_cast<py::ssize_t>(transmitter.count_burst_samples(header)));
            Sample* const out = burst.mutable_data();
            {
                py::gil_scoped_release release;
                transmitter.modulate(header, reinterpret_cast<const std::uint8_t*>(psdu.data()),
                                     scrambler_state, out);
            }
            return burst;
        });
    module.def(
        "count_frame_samples", [](std::size_t octets, double rate_mbps, double bandwidth_mhz) {
            return Transmitter({bandwidth_mhz}).make_header(octets, rate_mbps).count_samples();
        });

    py::class_<PpduHeader>(module, "PpduTemplate")
        .def(py::init([](std::string format, long mcs, long bandwidth_mhz, std::string coding,
                         long guard_interval_ns, long spatial_streams, long group_id) {
            return make_header(
                {format, coding, mcs, bandwidth_mhz, guard_interval_ns, spatial_streams, group_id});
        }))
        .def_readonly("spatial_streams", &PpduHeader::n_ss)
        .def("compute_rate_mbps", &PpduHeader::compute_rate_mbps)
        .def("compute_duration_ns",
             [](const PpduHeader& self, long octets) {
                 return fit_octets(self, octets).compute_duration_ns();
             })
        .def("compute_max_psdu_octets", &compute_max_psdu_octets)
        .def("build_psdu",
             [](const PpduHeader& self, const MpduList& mpdus) {
                 const PpduHeader header = fit_mpdus(self, mpdus);
                 std::string psdu(header.psdu_octets, 0);
                 write_psdu(header, mpdus, reinterpret_cast<std::uint8_t*>(psdu.data()));
                 return py::bytes(psdu);
             })
        .def("transmit", [](const PpduHeader& self, const MpduList& mpdus, double gain,
                            double pad_before_us, double pad_after_us, long scrambler_state) {
            const Transmitter transmitter(
                {static_cast<double>(self.bandwidth_mhz), gain, pad_before_us, pad_after_us});
            const PpduHeader header = fit_mpdus(self, mpdus);
            const std::size_t length = transmitter.count_burst_samples(header);
            SampleArray bursts({header.n_ss, length});
            Sample* const chains[kMaxStreams]{bursts.mutable_data(),
                                              bursts.mutable_data() + length};
            {
                py::gil_scoped_release release;
                transmitter.modulate(header, mpdus, scrambler_state, chains);
            }
            return bursts;
        });
}

}  // namespace agilephy::wifi
