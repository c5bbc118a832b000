// SPDX-License-Identifier: GPL-3.0-or-later
// Scrambles, encodes, punctures and interleaves the octets of a frame (17.3.5, 19.3.11).
// `start` requests one symbol: one coded bit per clock, with its subcarrier and bit index.
// Latency:    one clock per coded bit, plus 1.
`default_nettype none

module agilephy_wifi_encoder (
    input  wire        clk,
    input  wire        rst,  // Asserted between frames; loads the first octet and `seed`.
    input  wire  [6:0] seed,
    output logic       next_octet,  // At most once in 8 clocks.
    input  wire  [7:0] octet,
    input  wire        is_scrambled,
    input  wire        is_tail,
    input  wire        start,
    input  wire  [4:0] rate,  // Of the symbol.
    output logic       out_valid,
    output logic       out_bit,
    output wire  [5:0] out_carrier,
    output wire  [2:0] out_bit_index,  // 0 to 2 on I, 3 to 5 on Q.
    output logic       out_last,  // With the symbol's last bit.
    output logic [1:0] modulation,
    output logic       finished  // The tail has been sent.
);
    `include "agilephy_wifi_standard.vh"

    logic [8:0] coded_index, last_coded_index;
    logic [7:0] data_bits;
    logic [6:0] scrambler;
    logic [5:0] history;
    logic [4:0] symbol_rate;
    logic [2:0] bit_index, puncture_index, last_puncture_index;
    logic running, in_data, in_tail, was_reset;

    wire [6:0] next_scrambler = advance_scrambler(scrambler);
    wire scrambled_bit = !in_tail && (data_bits[0] ^ (in_data && next_scrambler[0]));
    wire [1:0] code = compute_code_bits({history, scrambled_bit});
    wire advance = running && puncture_index != 0;
    wire octet_done = advance && bit_index == 7;
    wire symbol_done = running && coded_index == last_coded_index;

    agilephy_wifi_interleaver interleaver (
        .clk, .en(running), .addr({symbol_rate[4], modulation, coded_index}),
        .data({out_carrier, out_bit_index})
    );

    always_ff @(posedge clk) begin
        {out_valid, out_last, out_bit} <= {running, symbol_done, code[puncture_index[0]]};
        {was_reset, next_octet} <= {rst, !rst && (was_reset || octet_done)};
        last_coded_index <= get_coded_bit_count(symbol_rate) - 1'b1;  // In time: it is never 0.
        if (running) begin
            coded_index <= coded_index + 1'b1;
            puncture_index <= puncture_index == last_puncture_index ? '0 : puncture_index + 1'b1;
        end
        if (advance) begin
            {history, data_bits} <= {history[4:0], scrambled_bit, data_bits >> 1};
            bit_index <= bit_index + 1'b1;
            if (in_data) scrambler <= next_scrambler;
            if (in_tail && bit_index == 5) {in_tail, finished} <= 2'b01;
        end
        if (octet_done || rst) {data_bits, in_data, in_tail} <= {octet, is_scrambled, is_tail};
        if (symbol_done) running <= 0;
        if (start) begin
            {running, coded_index, symbol_rate} <= {1'b1, 9'd0, rate};
            modulation <= get_modulation(rate);
            last_puncture_index <= get_last_puncture_index(rate);
        end
        if (rst) begin
            scrambler <= seed;
            {history, bit_index, puncture_index, running, finished, out_valid, out_last} <= '0;
        end
    end
endmodule

`default_nettype wire
