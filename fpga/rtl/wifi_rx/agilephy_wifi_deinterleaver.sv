// SPDX-License-Identifier: GPL-3.0-or-later
// Double-buffers the data subcarriers of a symbol, and on `start` deinterleaves and depunctures
// them. It outputs the LLRs in encoder order, with zeros at the punctured positions.
// Format:     input, six LLRs with those of I lowest; output, A and B of one trellis step. `rate`
//             and `is_qbpsk` are sampled on `start`, and `rate` also one clock before.
// Latency:    5 clocks from `start` to the first step, then one per clock.
`default_nettype none

module agilephy_wifi_deinterleaver (
    input  wire         clk,
    input  wire         clear,
    input  wire         in_valid,
    input  wire  [29:0] in,
    input  wire         start,  // Only while `busy` is low.
    input  wire  [ 4:0] rate,
    input  wire         is_qbpsk,
    output logic        busy,
    output logic        out_valid,
    output logic [ 4:0] a,
    output logic [ 4:0] b
);
    `include "agilephy_wifi_standard.vh"
    localparam [2:0] BOTH = 1;  // As in get_last_puncture_index; then A and B alternate.

    (* ram_style = "block", no_rw_check *) logic [29:0] banks[128];
    logic [8:0] coded_index, last_coded_index, coded_bit_count;
    logic [5:0] write_pointer;
    logic [2:0] puncture_index, last_puncture_index, valid, has_a, has_b;
    logic [1:0] modulation;
    logic write_bank, is_ht, in_qbpsk, is_punctured;
    wire [9:0] pair;

    for (genvar i = 0; i < 2; i++) begin : g_port
        logic [29:0] bits;
        logic [4:0] llr;
        logic [2:0] bit_index_reg;
        wire [5:0] carrier;
        wire [2:0] bit_index;
        agilephy_wifi_interleaver interleaver (
            .clk, .en(busy), .addr({is_ht, modulation, coded_index + 9'(i)}),
            .data({carrier, bit_index})
        );
        always_ff @(posedge clk) begin
            if (valid[0]) bits <= banks[{!write_bank, carrier}];
            bit_index_reg <= in_qbpsk ? 3'd3 : bit_index;
            for (int n = 0; n < 6; n++) if (bit_index_reg == 3'(n)) llr <= bits[5*n+:5];
        end
        assign pair[5*i+:5] = llr;
    end

    always_ff @(posedge clk) begin
        {out_valid, valid} <= {valid, busy};
        coded_bit_count <= get_coded_bit_count(rate);
        is_punctured <= get_last_puncture_index(rate) != BOTH;
        has_a <= {has_a[1:0], puncture_index == BOTH || !puncture_index[0]};
        has_b <= {has_b[1:0], puncture_index[0]};
        a <= has_a[2] ? pair[4:0] : '0;
        b <= !has_b[2] ? '0 : has_a[2] ? pair[9:5] : pair[4:0];
        if (busy) begin
            coded_index <= coded_index + (puncture_index == BOTH ? 9'd2 : 9'd1);
            busy <= coded_index != last_coded_index;
            puncture_index <= puncture_index == last_puncture_index ? BOTH : puncture_index + 1'b1;
        end
        if (in_valid) begin
            banks[{write_bank, write_pointer}] <= in;
            write_pointer <= write_pointer + 1'b1;
        end
        if (start) begin
            {write_pointer, coded_index, puncture_index, busy} <= {15'b0, BOTH, 1'b1};
            {write_bank, is_ht, in_qbpsk} <= {!write_bank, rate[4], is_qbpsk};
            {modulation, last_puncture_index} <=
                {get_modulation(rate), get_last_puncture_index(rate)};
            last_coded_index <= coded_bit_count - (is_punctured ? 9'd1 : 9'd2);
        end
        if (clear) {write_pointer, write_bank, busy, valid, out_valid} <= '0;
    end
endmodule

`default_nettype wire
