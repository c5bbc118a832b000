// SPDX-License-Identifier: GPL-3.0-or-later
// The 64 add-compare-select units of the Viterbi decoder (17.3.5.6), starting in state 0. A state
// is the last six input bits, newest in bit 0; its decision is the preceding bit.
// Format:     a and b -15 to 15, positive for a 1. Path metrics are modulo 512 and differ by less
//             than 256.
// Latency:    3 clocks, one step per clock.
`default_nettype none

module agilephy_wifi_trellis (
    input  wire                clk,
    input  wire                start,
    input  wire                in_valid,
    input  wire  signed [ 4:0] a,
    input  wire  signed [ 4:0] b,
    output logic               out_valid,
    output wire         [63:0] decisions
);
    `include "agilephy_wifi_standard.vh"
    localparam [8:0] INITIAL_METRIC = 64;

    function automatic [4:0] compute_bit_metric(input expected, input signed [4:0] llr);
        compute_bit_metric = expected != llr[4] ? 5'd0 : expected ? -llr : llr;
    endfunction

    logic code_valid, branch_valid;
    always_ff @(posedge clk)
        {out_valid, branch_valid, code_valid} <= start ? '0 : {branch_valid, code_valid, in_valid};

    for (genvar code = 0; code < 4; code++) begin : g_code
        logic [4:0] metric;
        always_ff @(posedge clk)
            if (in_valid)
                metric <= compute_bit_metric(code % 2 == 1, a) + compute_bit_metric(code >= 2, b);
    end

    // Each quarter of the states has its own copy of the four branch metrics, for a lower fan-out.
    for (genvar copy = 0; copy < 16; copy++) begin : g_branch
        logic [4:0] metric;
        (* keep *) always_ff @(posedge clk) metric <= g_code[copy%4].metric;
    end

    for (genvar state = 0; state < 64; state++) begin : g_state
        localparam integer CODE = 32'(compute_code_bits(7'(state))), COPY = state / 16 * 4;
        logic [8:0] metric;
        logic decision;
        wire [8:0] path0_metric = g_state[state/2].metric + 9'(g_branch[COPY+CODE].metric);
        wire [8:0] path1_metric = g_state[32+state/2].metric + 9'(g_branch[COPY+3-CODE].metric);
        wire select_path1 = $signed(9'(path1_metric - path0_metric)) < 0;

        always_ff @(posedge clk)
            if (start) metric <= state == 0 ? '0 : INITIAL_METRIC;
            else if (branch_valid)
                {metric, decision} <= {select_path1 ? path1_metric : path0_metric, select_path1};
        assign decisions[state] = decision;
    end
endmodule

`default_nettype wire
