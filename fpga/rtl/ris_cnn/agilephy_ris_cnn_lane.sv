// SPDX-License-Identifier: GPL-3.0-or-later
// The datapath of one lane: one word of 8 inputs per clock, accumulated into 8 output channels.
// Timing:     a port's numeric suffix is its pipeline stage, counted from the address generator.
//             Sums must end at least 4 clocks apart; `result_29` holds their 8 bytes for one clock.
`default_nettype none

module agilephy_ris_cnn_lane #(
    parameter integer SUM_BITS = 30
) (
    input  wire                  clk,
    input  wire [          63:0] values_9,
    input  wire [         511:0] weights_10,  // A skewed word for each channel.
    input  wire [8*SUM_BITS-1:0] biases,  // Stable during a run.
    input  wire                  first_18,
    input  wire                  last_19,
    input  wire [          33:0] multipliers_low_22,  // Two channels per clock, for 4 clocks.
    input  wire [          33:0] multipliers_high_23,
    output reg  [          63:0] result_29
);
    /* verilator no_inline_module */
    wire [63:0] values_10;
    agilephy_ris_cnn_skew skew (.clk, .word(values_9), .skewed(values_10));

    // The lanes span the whole FPGA, so each has its own copy of the signals that they share.
    reg [8*SUM_BITS-1:0] lane_biases;
    reg first_19, last_20;
    (* keep *) always @(posedge clk)
        {lane_biases, first_19, last_20} <= {biases, first_18, last_19};

    wire [8*SUM_BITS-1:0] sums;
    for (genvar n = 0; n < 8; n = n + 1) begin : g_channel
        agilephy_ris_cnn_neuron #(.SUM_BITS(SUM_BITS)) neuron (
            .clk, .values(values_10), .weights(weights_10[64*n+:64]), .first(first_19),
            .bias(lane_biases[SUM_BITS*n+:SUM_BITS]), .sum(sums[SUM_BITS*n+:SUM_BITS])
        );
    end

    // Completed sums are shifted out in pairs while the next sums accumulate.
    reg [8*SUM_BITS-1:0] completed_sums;
    wire [15:0] output_pair;
    for (genvar n = 0; n < 2; n = n + 1) begin : g_requantizer
        agilephy_ris_cnn_requantizer #(.SUM_BITS(SUM_BITS)) requantizer (
            .clk, .sum(completed_sums[SUM_BITS*n+:SUM_BITS]), .low_1(multipliers_low_22[17*n+:17]),
            .high_2(multipliers_high_23[17*n+:17]), .value_4(output_pair[8*n+:8])
        );
    end

    always @(posedge clk) begin
        completed_sums <= last_20 ? sums : completed_sums >> 2 * SUM_BITS;
        result_29 <= {output_pair, result_29[63:16]};
    end
endmodule

`default_nettype wire
