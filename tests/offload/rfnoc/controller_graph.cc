// SPDX-License-Identifier: GPL-3.0-or-later
// The X310's `link` chain as a graph of UHD's mocks, which are public from UHD 4.9:
// host -> core -> DUC -> radio -> DDC -> core -> host. The DUC and the DDC are UHD's controllers
// on mock registers. Prints observations as JSON, which test_newest_uhd.py checks.
#include <iostream>

#include <uhd/rfnoc/actions.hpp>
#include <uhd/rfnoc/ddc_block_control.hpp>
#include <uhd/rfnoc/detail/graph.hpp>
#include <uhd/rfnoc/duc_block_control.hpp>
#include <uhd/rfnoc/mock_block.hpp>
#include <uhd/rfnoc/mock_nodes.hpp>

#include "controller.h"

using namespace uhd::rfnoc;

namespace {

constexpr noc_id_t kCoreNocId = 0xA61E0001;
constexpr std::uint32_t kRegisterAddress = 3;
constexpr std::uint32_t kHalfBandCount = 3, kMaxCicRate = 255;  // As in the X310's image.

template <typename Control>
mock_block_container make_resampler(noc_id_t noc_id, std::uint32_t max_rate_address) {
    auto container = get_mock_block(noc_id);
    auto& registers = container.reg_iface->read_memory;
    registers[Control::RB_COMPAT_NUM] = Control::MAJOR_COMPAT << 16 | Control::MINOR_COMPAT;
    registers[Control::RB_NUM_HB] = kHalfBandCount;
    registers[max_rate_address] = kMaxCicRate;
    return container;
}

/// Registers that read back what was written.
struct LoopbackRegisters : mock_reg_iface_t {
    int write_count = 0;

    void _poke_cb(std::uint32_t, std::uint32_t, uhd::time_spec_t, bool) override { ++write_count; }
    void _peek_cb(std::uint32_t address, uhd::time_spec_t) override {
        read_memory[address] = write_memory[address];
    }
};

}  // namespace

int main() {
    agilephy::rfnoc::register_core(kCoreNocId, "agilephy_test",
                                   {{"level", kRegisterAddress, 0, 100, true, true}}, {});
    const auto tx_registers = std::make_shared<LoopbackRegisters>();
    const auto rx_registers = std::make_shared<LoopbackRegisters>();
    auto tx_mock = get_mock_block(kCoreNocId, 1, 1, {}, 8000, ANY_DEVICE, tx_registers);
    auto rx_mock = get_mock_block(kCoreNocId, 1, 1, {}, 8000, ANY_DEVICE, rx_registers);
    auto duc_mock =
        make_resampler<duc_block_control>(DUC_BLOCK, duc_block_control::RB_CIC_MAX_INTERP);
    auto ddc_mock =
        make_resampler<ddc_block_control>(DDC_BLOCK, ddc_block_control::RB_CIC_MAX_DECIM);
    const auto tx_core = tx_mock.get_block(), rx_core = rx_mock.get_block();
    const auto duc = duc_mock.get_block<duc_block_control>();
    const auto ddc = ddc_mock.get_block<ddc_block_control>();
    test::mock_radio_node_t radio(0);
    test::mock_terminator_t tx_host(1, {ACTION_KEY_TX_EVENT}), rx_host(1, {ACTION_KEY_RX_EVENT});

    const std::vector<node_t*> chain{&tx_host,  tx_core.get(), duc.get(), &radio,
                                     ddc.get(), rx_core.get(), &rx_host};
    detail::graph_t graph;
    for (node_t* node : chain) node_accessor_t{}.init_props(node);
    for (std::size_t i = 0; i + 1 < chain.size(); ++i)
        graph.connect(chain[i], chain[i + 1], {0, 0, graph_edge_t::STATIC, true});
    const res_source_info input{res_source_info::INPUT_EDGE}, output{res_source_info::OUTPUT_EDGE};
    graph.commit();
    const double tx_rate_hz = duc->set_input_rate(20e6, 0);
    const double rx_rate_hz = ddc->set_output_rate(20e6, 0);
    // The host's streams carry packets: their rate must not reach the resamplers.
    tx_host.set_edge_property<double>("samp_rate", 1e6, output);
    rx_host.set_edge_property<double>("samp_rate", 1e6, input);
    rx_core->set_property<int>("level", 42);

    auto command = stream_cmd_action_info::make(uhd::stream_cmd_t::STREAM_MODE_NUM_SAMPS_AND_DONE);
    command->stream_cmd.num_samps = 100;
    rx_host.post_action(input, command);
    radio.generate_overrun(0);
    radio.generate_underrun(0, uhd::time_spec_t(1.0));

    std::cout << "{\"rates_hz\": [" << tx_rate_hz << ", " << rx_rate_hz
              << "], \"interpolation\": " << duc->get_property<int>("interp", 0)
              << ", \"decimation\": " << ddc->get_property<int>("decim", 0)
              << ", \"radio_sample_count\": " << radio.last_num_samps
              << ", \"tx_event_count\": " << tx_host.received_actions.size()
              << ", \"rx_event_count\": " << rx_host.received_actions.size()
              << ", \"write_counts\": [" << tx_registers->write_count << ", "
              << rx_registers->write_count << "], \"level\": "
              << rx_registers->write_memory[kRegisterAddress * agilephy::rfnoc::kBytesPerWord]
              << "}\n";
}
