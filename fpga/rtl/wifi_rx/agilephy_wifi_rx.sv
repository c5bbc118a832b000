// SPDX-License-Identifier: GPL-3.0-or-later
// The 802.11a/n receiver: takes samples, and outputs one packet per MPDU.
// Format:     as in agilephy/offload/cores/wifi_rx.py.
// Latency:    under 1000 clocks from a frame's last sample to its packet's last word.
// Throughput: one sample per 4 clocks, independent of output back-pressure.
`default_nettype none

module agilephy_wifi_rx (
    input  wire        clk,
    input  wire        rst,
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    input  wire [63:0] s_axis_ttime,
    input  wire        s_axis_thas_time,
    output wire [31:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] sideband_out,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire        reg_write,
    output wire [31:0] reg_rdata,
    output wire [ 0:0] error
);
    `include "agilephy_wifi_rx.vh"

    logic [63:0] start_time;
    logic [31:0] sample, header_word;
    logic [16:0] delay_product, detection_delay_ticks;
    logic [2:0] transfer_history;  // Bit n: a sample was accepted n + 1 clocks ago.
    logic clear, restart;

    wire [63:0] timestamp;
    wire [31:0] dc_free_sample, dc, csi, signal_energy, noise_energy, word;
    wire [23:0] level, energy_threshold, window;
    wire [16:0] magnitude, gain, pilot_power;
    wire [15:0] psdu_octets;
    wire [14:0] cfo;
    wire [11:0] mpdu_octets;
    wire [7:0] ticks_per_sample, octet;
    wire [6:0] window_gap, drift;
    wire [4:0] rate;
    wire [2:0] header_index;
    wire [1:0] outcome;
    wire keep_bad_fcs, preset_dc, abort_frame, overrun, armed, frame_detected, busy, in_signal;
    wire window_request, window_is_short_gi, window_start, window_valid, csi_valid, has_second_stf;
    wire signal_decoded, signal_ok, is_aggregated, is_short_gi, is_smoothing_off, is_unsupported;
    wire ppdu_skipped, psdu_start, psdu_done, octet_valid, octet_last, in_header;
    wire mpdu_start, word_valid, word_last, fcs_ok, frame_done, dropped, stf_present, channel_busy;

    wire [3:0] rate_bits = rate[4] ? {is_short_gi, rate[2:0]} : rate[3:0];
    wire in_transfer = s_axis_tvalid && s_axis_tready;
    wire enable = transfer_history[1];
    assign s_axis_tready = transfer_history == 0;

    always_ff @(posedge clk) begin
        transfer_history <= rst ? '0 : {transfer_history[1:0], in_transfer};
        if (in_transfer) sample <= s_axis_tdata;
        {clear, restart} <= {rst || frame_detected || abort_frame, frame_detected && !rst};
        delay_product <= 17'(FOUND_SAMPLES + 1) * 17'(ticks_per_sample);
        detection_delay_ticks <= delay_product;
        if (frame_detected) start_time <= timestamp - 64'(detection_delay_ticks);
    end

    always_comb
        case (header_index)
            0: header_word = {rate[4] ? psdu_octets : 16'b0, rate_bits, mpdu_octets};
            1: header_word = start_time[31:0];
            2: header_word = start_time[63:32];
            3: header_word = 32'($signed(cfo));
            4: header_word = {is_aggregated, is_smoothing_off, 13'b0, gain};
            5: header_word = signal_energy;
            6: header_word = noise_energy;
            7: header_word = 32'(pilot_power);
        endcase

    agilephy_wifi_timekeeper timekeeper (
        .clk, .rst, .ticks_per_sample, .sample_valid(in_transfer), .has_time(s_axis_thas_time),
        .time_in(s_axis_ttime), .timestamp, .discontinuity(overrun)
    );
    agilephy_wifi_dc_blocker dc_blocker (
        .clk, .rst, .enable, .busy(armed || busy), .preset(preset_dc), .preset_value(reg_wdata),
        .in(sample), .out(dc_free_sample), .offset(dc)
    );
    agilephy_wifi_synchronizer synchronizer (
        .clk, .rst, .enable, .in(sample), .has_second_stf, .armed, .frame_detected, .cfo, .gain,
        .stf_present, .level, .magnitude
    );
    agilephy_wifi_window_extractor window_extractor (
        .clk, .rst, .enable, .in(dc_free_sample), .frame_detected, .clear, .cfo, .gain,
        .request(window_request), .gap(window_gap), .is_short_gi(window_is_short_gi), .drift,
        .start(window_start), .out_valid(window_valid), .out(window)
    );
    agilephy_wifi_demodulator demodulator (
        .clk, .clear, .frame_detected(restart), .busy, .in_signal, .has_second_stf,
        .window_request, .window_gap, .window_is_short_gi, .drift, .window_start,
        .in_valid(window_valid), .in(window), .csi_valid, .csi, .signal_energy, .noise_energy,
        .pilot_power, .signal_decoded, .signal_ok, .rate, .psdu_octets, .is_aggregated,
        .is_short_gi, .is_smoothing_off, .is_unsupported, .ppdu_skipped, .psdu_start,
        .out_ready(!in_header), .out_valid(octet_valid), .out_last(octet_last), .out(octet)
    );
    agilephy_wifi_deaggregator deaggregator (
        .clk, .clear, .psdu_start, .is_aggregated, .psdu_octets(psdu_octets[11:0]),
        .in_valid(octet_valid), .in_last(octet_last), .in(octet), .psdu_done, .mpdu_start,
        .mpdu_octets, .out_valid(word_valid), .out_last(word_last), .out(word), .fcs_ok
    );
    agilephy_wifi_packetizer packetizer (
        .clk, .rst, .clear, .overrun, .keep_bad_fcs, .csi_valid, .csi,
        .ppdu_start(signal_decoded && signal_ok), .ppdu_done(psdu_done || ppdu_skipped),
        .is_unsupported, .mpdu_start, .mpdu_octets, .in_header, .header_index, .header_word,
        .word_valid, .word_last, .word, .fcs_ok, .frame_done, .outcome, .dropped, .m_axis_tdata,
        .m_axis_tlast, .m_axis_tvalid, .m_axis_tready
    );
    agilephy_wifi_carrier_sense carrier_sense (
        .clk, .rst, .abort_frame, .enable, .timestamp(timestamp[61:0]), .magnitude,
        .energy_threshold, .level, .stf_present, .frame_detected, .in_signal,
        .signal_valid(signal_decoded && signal_ok), .rate(rate[3:0]),
        .octet_count(psdu_octets[11:0]), .busy(channel_busy), .sideband(sideband_out)
    );
    agilephy_wifi_rx_registers registers (
        .clk, .rst, .reg_addr, .reg_wdata, .reg_write, .reg_rdata,
        .register_error(error[ERROR_REGISTER]), .keep_bad_fcs, .ticks_per_sample,
        .energy_threshold, .preset_dc, .abort_frame, .dc, .level, .busy(armed || busy),
        .channel_busy, .sample_valid(enable), .sample, .overrun,
        .signal_decoded(signal_decoded && !clear), .signal_ok, .frame_done, .outcome, .dropped
    );

    wire unused = &{1'b0, s_axis_tlast};
endmodule

`default_nettype wire
