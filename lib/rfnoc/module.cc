// SPDX-License-Identifier: GPL-3.0-or-later
// The subset of UHD that agilephy.offload.rfnoc uses. Debian's pyuhd and gr-uhd cannot share a
// process; this module binds only its own types, so it loads beside either.
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include <uhd/exception.hpp>
#include <uhd/rfnoc/ddc_block_control.hpp>
#include <uhd/rfnoc/duc_block_control.hpp>
#include <uhd/rfnoc/mb_controller.hpp>
#include <uhd/rfnoc/mock_block.hpp>
#include <uhd/rfnoc/radio_control.hpp>
#include <uhd/rfnoc_graph.hpp>
#include <uhd/version.hpp>

#include "controller.h"

namespace py = pybind11;

namespace agilephy::rfnoc {
namespace {

using uhd::rfnoc::block_id_t;
using uhd::rfnoc::rfnoc_graph;
using Items = py::array_t<std::uint32_t, py::array::c_style>;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

// UHD copies this format's 32-bit items unchanged, whereas it would swap the halves of sc16.
const uhd::stream_args_t kWordStreamArgs("f32", "f32");

// From rfnoc_block_radio_regs.vh, since UHD has no call for the policy. REG_TX_ERROR_POLICY of
// channel 0 moved in revision 1 of the radio block, which came with UHD 4.10.
constexpr std::uint32_t kRadioCompatAddress = 0, kTxErrorPolicyBurst = 2;
constexpr std::uint32_t kTxErrorPolicyAddressByRevision[] = {0x1044, 0x1204};

// Each wrapper holds the graph, which must outlive its blocks and streamers.

struct NocBlock {
    rfnoc_graph::sptr graph;
    uhd::rfnoc::noc_block_base::sptr block;

    std::uint32_t peek(std::uint32_t address) {
        return block->regs().peek32(address * kBytesPerWord);
    }

    /// Waits for the last write, so that no packet sent afterwards can overtake it.
    void poke(std::uint32_t address, const std::vector<std::uint32_t>& words) {
        block->regs().block_poke32(address * kBytesPerWord, words, uhd::time_spec_t::ASAP, true);
    }

    int get_property(const std::string& name) { return block->get_property<int>(name); }
    void set_properties(const std::string& text) { block->set_properties(text); }
};

struct TxStreamer {
    rfnoc_graph::sptr graph;
    uhd::tx_streamer::sptr streamer;

    std::size_t get_max_items() const { return streamer->get_max_num_samps(); }

    std::size_t send(const Items& items, bool end_of_burst, double timeout_s) {
        uhd::tx_metadata_t metadata;
        metadata.end_of_burst = end_of_burst;
        const py::gil_scoped_release release_gil;
        return streamer->send(items.data(), items.size(), metadata, timeout_s);
    }

    /// Waits for one of the radio's events. Returns whether it reports a late or interrupted burst.
    bool receive_error(double timeout_s) {
        uhd::async_metadata_t event;
        return streamer->recv_async_msg(event, timeout_s) &&
               event.event_code != event.EVENT_CODE_BURST_ACK;
    }
};

struct RxStreamer {
    rfnoc_graph::sptr graph;
    uhd::rx_streamer::sptr streamer;

    /// Returns one packet's items, whether it ends a burst, and any error except a timeout.
    std::tuple<Items, bool, std::string> receive(double timeout_s) {
        std::vector<std::uint32_t> items(streamer->get_max_num_samps());
        uhd::rx_metadata_t metadata;
        {
            const py::gil_scoped_release release_gil;
            items.resize(streamer->recv(items.data(), items.size(), metadata, timeout_s, true));
        }
        const bool failed = metadata.error_code != metadata.ERROR_CODE_NONE &&
                            metadata.error_code != metadata.ERROR_CODE_TIMEOUT;
        return {Items(items.size(), items.data()),
                metadata.end_of_burst && !metadata.more_fragments,
                failed ? metadata.strerror() : ""};
    }

    void set_streaming(bool enabled) {
        streamer->issue_stream_cmd(enabled ? uhd::stream_cmd_t::STREAM_MODE_START_CONTINUOUS
                                           : uhd::stream_cmd_t::STREAM_MODE_STOP_CONTINUOUS);
    }
};

/// The first channel of a radio, with its resamplers if the image has them.
struct RadioBlock {
    rfnoc_graph::sptr graph;
    uhd::rfnoc::radio_control::sptr radio;
    uhd::rfnoc::duc_block_control::sptr duc;
    uhd::rfnoc::ddc_block_control::sptr ddc;

    /// Returns the rates that were set, for transmitting and for receiving.
    std::pair<double, double> set_sample_rate(double rate_hz) {
        if (duc && ddc) return {duc->set_input_rate(rate_hz, 0), ddc->set_output_rate(rate_hz, 0)};
        const double actual_hz = radio->set_rate(rate_hz);
        return {actual_hz, actual_hz};
    }

    void set_gains(double rx_gain_db, double tx_gain_db) {
        radio->set_rx_gain(rx_gain_db, 0);
        radio->set_tx_gain(tx_gain_db, 0);
    }

    std::string get_front_end_name() { return radio->get_fe_name(0, uhd::RX_DIRECTION); }

    std::pair<double, double> get_gain_range_db(const std::string& direction) {
        const auto range =
            direction == "tx" ? radio->get_tx_gain_range(0) : radio->get_rx_gain_range(0);
        return {range.start(), range.stop()};
    }

    /// Selects the port `name`, unless it is empty, and returns the selected one.
    std::string select_antenna(const std::string& direction, const std::string& name) {
        const bool is_tx = direction == "tx";
        if (!name.empty()) is_tx ? radio->set_tx_antenna(name, 0) : radio->set_rx_antenna(name, 0);
        return is_tx ? radio->get_tx_antenna(0) : radio->get_rx_antenna(0);
    }

    /// On an X310 this waits behind the queued timed commands. True if there is no such sensor.
    bool is_lo_locked() {
        const auto names = radio->get_rx_sensor_names(0);
        return std::find(names.begin(), names.end(), "lo_locked") == names.end() ||
               radio->get_rx_sensor("lo_locked", 0).to_bool();
    }

    /// By default the radio drops only the late packet, and sends the rest without its preamble.
    void drop_late_bursts() {
        const std::uint32_t revision = radio->regs().peek32(kRadioCompatAddress) >> 16;
        if (revision >= std::size(kTxErrorPolicyAddressByRevision)) {
            throw uhd::not_implemented_error("revision " + std::to_string(revision) +
                                             " of the radio block; use UHD 4.3 to 4.11");
        }
        radio->regs().poke32(kTxErrorPolicyAddressByRevision[revision], kTxErrorPolicyBurst);
    }

    /// Returns the lowest and the highest frequency that both RX and TX support.
    std::pair<double, double> get_frequency_range_hz() {
        const auto tx = radio->get_tx_frequency_range(0), rx = radio->get_rx_frequency_range(0);
        return {std::max(tx.start(), rx.start()), std::min(tx.stop(), rx.stop())};
    }

    /// Does not tune the resamplers: setting their properties makes UHD resolve every block's.
    void tune(double frequency_hz, std::optional<double> at_s,
              const std::vector<std::string>& directions) {
        if (at_s) radio->set_command_time(*at_s, 0);
        for (const std::string& direction : directions) {
            direction == "tx" ? radio->set_tx_frequency(frequency_hz, 0)
                              : radio->set_rx_frequency(frequency_hz, 0);
        }
        radio->clear_command_time(0);
    }

    double get_time_s() {
        return graph->get_mb_controller(0)->get_timekeeper(0)->get_time_now().get_real_secs();
    }

    double get_tick_rate_hz() { return radio->get_tick_rate(); }
};

struct Graph {
    rfnoc_graph::sptr graph;

    explicit Graph(const std::string& device_args) {
        const py::gil_scoped_release release_gil;
        graph = rfnoc_graph::make(device_args);
    }

    auto get_static_edges() const {
        std::vector<std::tuple<std::string, std::size_t, std::string, std::size_t>> edges;
        for (const auto& e : graph->enumerate_static_connections()) {
            edges.emplace_back(e.src_blockid, e.src_port, e.dst_blockid, e.dst_port);
        }
        return edges;
    }

    void connect(const std::string& source, std::size_t source_port, const std::string& sink,
                 std::size_t sink_port) {
        graph->connect(block_id_t(source), source_port, block_id_t(sink), sink_port);
    }

    void commit() { graph->commit(); }

    NocBlock get_block(const std::string& id) { return {graph, graph->get_block(id)}; }

    TxStreamer create_tx_streamer(const std::string& id) {
        TxStreamer tx{graph, graph->create_tx_streamer(1, kWordStreamArgs)};
        graph->connect(tx.streamer, 0, block_id_t(id), 0);
        return tx;
    }

    RxStreamer create_rx_streamer(const std::string& id) {
        RxStreamer rx{graph, graph->create_rx_streamer(1, kWordStreamArgs)};
        graph->connect(block_id_t(id), 0, rx.streamer, 0);
        return rx;
    }

    RadioBlock get_radio(const std::string& id, const std::string& duc, const std::string& ddc) {
        return {graph, graph->get_block<uhd::rfnoc::radio_control>(id),
                duc.empty() ? nullptr : graph->get_block<uhd::rfnoc::duc_block_control>(duc),
                ddc.empty() ? nullptr : graph->get_block<uhd::rfnoc::ddc_block_control>(ddc)};
    }
};

/// The registers of UHD's mock block, backed by a simulation.
struct SimulatedRegisters : uhd::rfnoc::mock_reg_iface_t {
    std::function<std::uint32_t(std::uint32_t)> peek;
    std::function<void(std::uint32_t, std::uint32_t)> poke;

    void _poke_cb(std::uint32_t address, std::uint32_t value, uhd::time_spec_t, bool) override {
        poke(address / kBytesPerWord, value);
    }

    void _peek_cb(std::uint32_t address, uhd::time_spec_t) override {
        read_memory[address] = peek(address / kBytesPerWord);
    }
};

NocBlock create_mock_block(std::uint32_t noc_id, decltype(SimulatedRegisters::peek) peek,
                           decltype(SimulatedRegisters::poke) poke) {
    constexpr std::size_t kMtuBytes = 8000;
    auto registers = std::make_shared<SimulatedRegisters>();
    registers->peek = std::move(peek);
    registers->poke = std::move(poke);
    return {nullptr, uhd::rfnoc::get_mock_block(noc_id, 1, 1, {}, kMtuBytes, uhd::rfnoc::ANY_DEVICE,
                                                registers)
                         .get_block()};
}

template <typename Struct, typename Tuple>
std::vector<Struct> from_tuples(const std::vector<Tuple>& tuples) {
    std::vector<Struct> structs;
    for (const Tuple& tuple : tuples) {
        structs.push_back(std::apply([](auto... fields) { return Struct{fields...}; }, tuple));
    }
    return structs;
}

using RegisterFields =
    std::tuple<std::string, std::uint32_t, std::int64_t, std::int64_t, bool, bool>;
using MemoryFields = std::tuple<std::string, std::uint32_t, std::size_t>;

}  // namespace

PYBIND11_MODULE(_uhd, module) {
    py::register_local_exception_translator([](std::exception_ptr exception) {
        try {
            std::rethrow_exception(exception);
        } catch (const uhd::value_error& error) {
            PyErr_SetString(PyExc_ValueError, error.what());
        } catch (const uhd::exception& error) {
            PyErr_SetString(PyExc_OSError, error.what());
        }
    });
    module.def("register_core", [](std::uint32_t noc_id, const std::string& name,
                                   const std::vector<RegisterFields>& registers,
                                   const std::vector<MemoryFields>& memories) {
        register_core(noc_id, name, from_tuples<RegisterDescription>(registers),
                      from_tuples<MemoryDescription>(memories));
    });
    module.def("get_version", &uhd::get_version_string);
    module.def("create_mock_block", &create_mock_block);
    py::class_<NocBlock>(module, "NocBlock")
        .def("peek", &NocBlock::peek, ReleaseGil())
        .def("poke", &NocBlock::poke, ReleaseGil())
        .def("get_property", &NocBlock::get_property, ReleaseGil())
        .def("set_properties", &NocBlock::set_properties, ReleaseGil());
    py::class_<TxStreamer>(module, "TxStreamer")
        .def("get_max_items", &TxStreamer::get_max_items)
        .def("send", &TxStreamer::send)
        .def("receive_error", &TxStreamer::receive_error, ReleaseGil());
    py::class_<RxStreamer>(module, "RxStreamer")
        .def("receive", &RxStreamer::receive)
        .def("set_streaming", &RxStreamer::set_streaming, ReleaseGil());
    py::class_<RadioBlock>(module, "RadioBlock")
        .def("set_sample_rate", &RadioBlock::set_sample_rate, ReleaseGil())
        .def("set_gains", &RadioBlock::set_gains, ReleaseGil())
        .def("get_front_end_name", &RadioBlock::get_front_end_name)
        .def("get_gain_range_db", &RadioBlock::get_gain_range_db, ReleaseGil())
        .def("select_antenna", &RadioBlock::select_antenna, ReleaseGil())
        .def("is_lo_locked", &RadioBlock::is_lo_locked, ReleaseGil())
        .def("drop_late_bursts", &RadioBlock::drop_late_bursts, ReleaseGil())
        .def("get_frequency_range_hz", &RadioBlock::get_frequency_range_hz, ReleaseGil())
        .def("tune", &RadioBlock::tune, ReleaseGil())
        .def("get_time_s", &RadioBlock::get_time_s, ReleaseGil())
        .def("get_tick_rate_hz", &RadioBlock::get_tick_rate_hz);
    py::class_<Graph>(module, "Graph")
        .def(py::init<const std::string&>())
        .def("get_static_edges", &Graph::get_static_edges)
        .def("connect", &Graph::connect, ReleaseGil())
        .def("commit", &Graph::commit, ReleaseGil())
        .def("get_block", &Graph::get_block)
        .def("create_tx_streamer", &Graph::create_tx_streamer, ReleaseGil())
        .def("create_rx_streamer", &Graph::create_rx_streamer, ReleaseGil())
        .def("get_radio", &Graph::get_radio);
}

}  // namespace agilephy::rfnoc
