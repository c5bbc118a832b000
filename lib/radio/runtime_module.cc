// SPDX-License-Identifier: GPL-3.0-or-later
// The transceiver's sample ports, message conversions, and the queries about GNU Radio's runtime
// that its own Python bindings do not offer.
#include <gnuradio/block.h>

#include "radio/message_binding.h"
#include "radio/sample_ports.h"
#include "radio/sample_stream_binding.h"

namespace py = pybind11;

namespace {

/// Returns the number of owners of `block`: its Python object, flowgraph edges and schedulers.
long count_owners(gr::basic_block& block) { return block.weak_from_this().use_count(); }

/// Keeps or releases the calling thread's Python thread state. Otherwise GNU Radio creates and
/// destroys one, with a memory mapping, for each call from its scheduler into Python.
void keep_thread_state(bool should_keep) {
    thread_local bool is_kept = false;
    if (should_keep && !is_kept) PyGILState_Ensure();
    if (!should_keep && is_kept) PyGILState_Release(PyGILState_LOCKED);  // The caller has the GIL.
    is_kept = should_keep;
}

}  // namespace

PYBIND11_MODULE(_runtime, module) {
    py::module_::import("gnuradio.gr");  // Registers gr::basic_block.
    module.def("count_owners", &count_owners);
    module.def("keep_thread_state", &keep_thread_state);

    using namespace agilephy::radio;
    bind_messages(module);
    using Stream = std::shared_ptr<PortStream>;
    bind_sample_stream<PortStream>(module, "PortStream")
        .def(py::init())
        .def("release_output", &PortStream::release_output)
        .def("set_finished", &PortStream::set_finished)
        .def("has_input_ended", &PortStream::has_input_ended);
    py::class_<SampleSource, gr::sync_block, gr::block, gr::basic_block,
               std::shared_ptr<SampleSource>>(module, "SampleSource")
        .def(py::init(
            [](Stream stream) { return gnuradio::make_block_sptr<SampleSource>(stream); }));
    py::class_<SampleSink, gr::block, gr::basic_block, std::shared_ptr<SampleSink>>(module,
                                                                                    "SampleSink")
        .def(py::init([](Stream stream) { return gnuradio::make_block_sptr<SampleSink>(stream); }));
}
