// SPDX-License-Identifier: GPL-3.0-or-later
// The 802.11a/n transmitter: takes a request, and outputs a timed burst.
// Format:     as in agilephy/offload/cores/wifi_tx.py.
// Latency:    about 170 clocks from a request's last word to the first sample.
// Throughput: a symbol in 316 clocks at HT 64-QAM, and faster at the other rates. Further requests
//             are queued meanwhile.
`default_nettype none

module agilephy_wifi_tx (
    input  wire        clk,
    input  wire        rst,
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output wire [31:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] m_axis_ttime,
    output wire        m_axis_thas_time,
    input  wire [63:0] sideband_in,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire        reg_write,
    output wire [31:0] reg_rdata,
    output wire [ 3:0] error
);
    `include "agilephy_wifi_tx.vh"

    logic [2:0] request_history;
    logic idle, sample_sent, burst_done;

    wire [63:0] ticks;
    wire [31:0] word, frame_tdata, max_deferral;
    wire [15:0] signal_word, octet_count, gain, padding;
    wire [9:0] turnaround, contention_window;
    wire [7:0] ticks_per_sample;
    wire [6:0] seed;
    wire [4:0] rate;
    wire request_valid, timed, is_aggregated, is_short_gi, next_word, listen_before_talk;
    wire granted, deferred, expired, frame_tlast, frame_tvalid, frame_tready;

    agilephy_wifi_request_buffer request_buffer (
        .clk, .rst, .s_axis_tdata, .s_axis_tlast, .s_axis_tvalid, .s_axis_tready,
        .length_error(error[ERROR_LENGTH]), .header_error(error[ERROR_HEADER]), .request_valid,
        .done(burst_done || expired), .signal_word, .rate, .octet_count, .is_aggregated,
        .is_short_gi, .seed, .timed, .gain, .padding, .ticks, .next_word, .word
    );
    // It buffers the preamble while the request waits for `granted`.
    agilephy_wifi_modulator modulator (
        .clk, .rst(idle), .signal_word, .rate, .octet_count, .is_aggregated, .is_short_gi, .seed,
        .gain, .next_word, .word, .m_axis_tdata(frame_tdata), .m_axis_tlast(frame_tlast),
        .m_axis_tvalid(frame_tvalid), .m_axis_tready(frame_tready && granted)
    );
    agilephy_wifi_channel_access channel_access (
        .clk, .rst, .sideband(sideband_in), .enabled(listen_before_talk), .turnaround,
        .ticks_per_sample, .max_deferral, .contention_window, .request_valid, .timed, .ticks,
        .sample_sent, .granted, .has_time(m_axis_thas_time), .start_time(m_axis_ttime), .deferred,
        .expired, .timed_out(error[ERROR_CARRIER_SENSE])
    );
    agilephy_wifi_burst_padder burst_padder (
        .clk, .rst(idle), .leading_count(padding[7:0]), .trailing_count(padding[15:8]),
        .s_axis_tdata(frame_tdata), .s_axis_tlast(frame_tlast),
        .s_axis_tvalid(frame_tvalid && granted), .s_axis_tready(frame_tready), .m_axis_tdata,
        .m_axis_tlast, .m_axis_tvalid, .m_axis_tready
    );
    agilephy_wifi_tx_registers registers (
        .clk, .rst, .reg_addr, .reg_wdata, .reg_write, .reg_rdata,
        .register_error(error[ERROR_REGISTER]), .listen_before_talk, .ticks_per_sample, .turnaround,
        .max_deferral, .contention_window, .sent(burst_done),
        .refused(error[ERROR_LENGTH] || error[ERROR_HEADER]), .deferred, .expired
    );

    always_ff @(posedge clk) begin
        request_history <= {request_history[1:0], request_valid};
        idle <= !(&{request_history, request_valid});
        sample_sent <= m_axis_tvalid && m_axis_tready;
        burst_done <= m_axis_tvalid && m_axis_tready && m_axis_tlast;
    end
endmodule

`default_nettype wire
