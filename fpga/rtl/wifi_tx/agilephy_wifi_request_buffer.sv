// SPDX-License-Identifier: GPL-3.0-or-later
// Queues the valid requests, and holds the header of the oldest until `done`.
// Format:     `word` is the current PSDU word, which `next_word` replaces 2 clocks later.
// Throughput: one word per clock. `done` drops the unread words, one per clock.
`default_nettype none

module agilephy_wifi_request_buffer (
    input  wire         clk,
    input  wire         rst,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,
    output wire         length_error,
    output wire         header_error,
    output logic        request_valid,
    input  wire         done,
    output logic [15:0] signal_word,  // {RATE, LENGTH} of SIGNAL.
    output logic [ 4:0] rate,
    output logic [15:0] octet_count,
    output logic        is_aggregated,
    output logic        is_short_gi,
    output logic [ 6:0] seed,
    output logic        timed,
    output logic [15:0] gain,
    output logic [15:0] padding,  // {trailing, leading} zero samples.
    output logic [63:0] ticks,
    input  wire         next_word,
    output wire  [31:0] word
);
    `include "agilephy_wifi_tx.vh"

    logic [4:0] header_select;  // One-hot: the header word that `word` is.
    logic reading;
    wire [31:0] checked_word;
    wire has_space, checked_valid, checked_last, commit, discard, word_valid, word_last;

    wire transfer = reading && word_valid;
    wire header_done = header_select[4] || header_select[3] && !rate[4];

    agilephy_wifi_request_checker request_checker (
        .clk, .rst, .s_axis_tdata, .s_axis_tlast, .s_axis_tvalid, .s_axis_tready, .has_space,
        .out_valid(checked_valid), .out_last(checked_last), .out(checked_word), .commit, .discard,
        .length_error, .header_error
    );
    agilephy_wifi_packet_fifo #(.DEPTH(QUEUE_WORDS), .RESERVED_WORDS(8)) fifo (
        .clk, .rst, .has_space, .in_valid(checked_valid), .in_last(checked_last),
        .in(checked_word), .commit, .discard, .m_axis_tdata(word), .m_axis_tlast(word_last),
        .m_axis_tvalid(word_valid), .m_axis_tready(reading)
    );

    always_ff @(posedge clk) begin
        if (header_select[0]) begin
            {timed, seed, signal_word} <= word[23:0];
            {rate, octet_count} <= {word[24], word[15:12], 4'b0, word[11:0]};
            {is_aggregated, is_short_gi} <= '0;
        end
        if (header_select[1]) {padding, gain} <= word;
        if (header_select[2]) ticks[31:0] <= word;
        if (header_select[3]) ticks[63:32] <= word;
        if (header_select[4]) {is_short_gi, is_aggregated, octet_count, rate[3:0]} <=
            {word[25:8], word[3:0]};

        if (request_valid) begin
            reading <= done || next_word && !word_last;
            request_valid <= !done;
        end else if (transfer) begin
            header_select <= header_done ? '0 : {header_select[3:0], word_last};
            {request_valid, reading} <= {header_done, !header_done};
        end
        if (rst) {header_select, reading, request_valid} <= {5'd1, 2'b10};
    end
endmodule

`default_nettype wire
