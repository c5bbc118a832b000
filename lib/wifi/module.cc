// SPDX-License-Identifier: GPL-3.0-or-later
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <mutex>

#include "simd/targets.h"
#include "wifi/counters_caster.h"
#include "wifi/frame_fields.h"
#include "wifi/ldpc/binding.h"
#include "wifi/receiver.h"
#include "wifi/transmitter_binding.h"

namespace py = pybind11;

namespace agilephy {
namespace {

using namespace wifi;
using SampleArray = py::array_t<Sample, py::array::c_style>;

/// Returns an array of `shape`, or None if there are no values.
template <class Container, std::size_t kRank>
py::object copy_to_array(const Container& values, const std::size_t (&shape)[kRank]) {
    if (values.empty()) return py::none();
    // pybind11's array constructor allocates on the heap, which takes longer than NumPy's own work.
    const auto& numpy = py::detail::npy_api::get();
    Py_intptr_t dimensions[kRank];
    std::copy_n(shape, kRank, dimensions);
    PyObject* const array =
        numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, py::dtype::of<Sample>().release().ptr(),
                                    kRank, dimensions, nullptr, nullptr, 0, nullptr);
    if (!array) throw py::error_already_set();
    auto result = py::reinterpret_steal<SampleArray>(array);
    std::copy(values.begin(), values.end(), result.mutable_data());
    return std::move(result);
}

/// Appends an agilephy.wifi.Frame for each MPDU, or one without a PSDU if the PPDU was not decoded.
void append_frames(const ReceivedPpdu& ppdu, const py::object& frame_type, py::list& frames) {
    // The arguments are the fields of Frame, in order. Those of the MPDU are set below.
    constexpr std::size_t kMaxArguments = 32, kPsdu = 0, kFcsOk = 1;
    py::object arguments[kMaxArguments];
    std::size_t count = kFcsOk + 1;
    const auto append = [&](const char*, const auto& value) {
        arguments[count++] = py::cast(value);
    };
    append("rate_mbps", ppdu.rate_mbps);
    append("start_sample", ppdu.start_sample);
    append("snr_db", ppdu.snr_db);
    append("cfo_hz", ppdu.cfo_hz);
    append("power_dbfs", ppdu.power_dbfs);
    arguments[count++] = copy_to_array(ppdu.csi, {ppdu.csi.size()});
    arguments[count++] = copy_to_array(ppdu.symbols, {ppdu.symbols.size()});
    const std::size_t channels = std::max<std::size_t>(ppdu.antennas * ppdu.csi_streams, 1);
    arguments[count++] = copy_to_array(
        ppdu.data_csi, {ppdu.antennas, ppdu.csi_streams, ppdu.data_csi.size() / channels});
    const std::size_t eof_index = count++;
    visit_ppdu_fields(ppdu, append);

    const auto append_frame = [&](const char* psdu, const Subframe& mpdu) {
        arguments[kPsdu] = py::bytes(psdu + mpdu.offset, mpdu.octets);
        arguments[kFcsOk] = py::bool_(mpdu.fcs_ok);
        arguments[eof_index] = py::bool_(mpdu.eof);
        PyObject* pointers[kMaxArguments];
        for (std::size_t i = 0; i < count; ++i) pointers[i] = arguments[i].ptr();
        PyObject* const frame = PyObject_Vectorcall(frame_type.ptr(), pointers, count, nullptr);
        if (!frame) throw py::error_already_set();
        frames.append(py::reinterpret_steal<py::object>(frame));
    };
    if (ppdu.mpdus.empty()) append_frame("", {});
    for (const Subframe& mpdu : ppdu.mpdus)
        append_frame(reinterpret_cast<const char*>(ppdu.get_psdu()), mpdu);
}

/// Releases the GIL while decoding, so a mutex serialises calls from different threads.
class SynchronizedReceiver {
   public:
    SynchronizedReceiver(py::object frame_type, double bandwidth_mhz, bool keep_bad_fcs,
                         bool keep_symbols, bool keep_undecoded, bool smooth_csi, bool real_time,
                         std::size_t antennas)
        : frame_type_(std::move(frame_type)),
          receiver_({bandwidth_mhz, keep_bad_fcs, keep_symbols, keep_undecoded, antennas,
                     smooth_csi, real_time}) {}

    /// \param chunk [antennas, n], or [n] for one antenna.
    py::list process(const SampleArray& chunk) {
        SampleView x{receiver_.get_options().antennas, {}};
        const std::size_t n = static_cast<std::size_t>(chunk.size()) / x.antennas;
        for (std::size_t a = 0; a < x.antennas; ++a) x.x[a] = chunk.data() + a * n;
        return collect_frames([&](auto& ppdus) { receiver_.process(x, n, ppdus); });
    }
    py::list flush() {
        return collect_frames([&](auto& ppdus) { receiver_.flush(ppdus); });
    }
    Counters get_counters() {
        const std::lock_guard lock(mutex_);
        return receiver_.get_counters();
    }

   private:
    template <class Operation>
    py::list collect_frames(const Operation& operation) {
        std::vector<ReceivedPpdu> ppdus;
        {
            py::gil_scoped_release release;
            const std::lock_guard lock(mutex_);
            operation(ppdus);
        }
        py::list frames;
        for (const ReceivedPpdu& ppdu : ppdus) append_frames(ppdu, frame_type_, frames);
        return frames;
    }

    py::object frame_type_;
    Receiver receiver_;
    std::mutex mutex_;
};

/// The BCC decoder on its own, for tests. Returns its output, and whether the hard decisions are a
/// codeword.
py::tuple decode_bcc(const py::array_t<std::int8_t, py::array::c_style>& llrs,
                     std::size_t rate_numerator) {
    const auto count = static_cast<std::size_t>(llrs.size());
    if (count < 2 * kTailBits) throw std::invalid_argument("llrs must include the 12 of the tail");
    const CodeRate rate = get_code_rate(rate_numerator);
    const std::size_t n_bits = count / 2 - kTailBits;
    ViterbiDecoder decoder;
    std::int8_t* const input = decoder.reserve_input(count);
    std::copy_n(llrs.data(), count, input);
    const bool is_codeword = BccInverter().invert(input, n_bits, rate);
    const auto* const octets = reinterpret_cast<const char*>(decoder.decode(n_bits, rate));
    return py::make_tuple(py::bytes(octets, (n_bits + 7) / 8), is_codeword);
}

void bind_wifi(py::module_& module) {
    bind_transmitter(module);
    bind_ldpc(module);
    module.def("decode_bcc", &decode_bcc);
    py::class_<SynchronizedReceiver>(module, "Receiver")
        .def(py::init<py::object, double, bool, bool, bool, bool, bool, std::size_t>())
        .def("process", &SynchronizedReceiver::process)
        .def("flush", &SynchronizedReceiver::flush)
        .def("get_counters", &SynchronizedReceiver::get_counters);
}

}  // namespace
}  // namespace agilephy

PYBIND11_MODULE(_kernels, module) {
    module.doc() = "The 802.11 PHY kernels. Private: use agilephy.wifi.";
    module.def("list_simd_targets", &agilephy::list_simd_targets);
    module.def("select_simd_target", &agilephy::select_simd_target);
    agilephy::bind_wifi(module);
}
