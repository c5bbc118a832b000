// SPDX-License-Identifier: GPL-3.0-or-later
// A signed product. `right` is split, so that each partial product has its own register.
// Latency:    2 clocks.
// Throughput: 1 product per clock.
`default_nettype none

module agilephy_predictor_multiplier #(
    parameter integer BITS = 25
) (
    input  wire                     clk,
    input  wire signed [  BITS-1:0] left,
    input  wire signed [  BITS-1:0] right,
    output reg  signed [2*BITS-1:0] product
);
    localparam integer LOW_BITS = BITS / 2;

    reg signed [BITS+LOW_BITS:0] low_product;
    reg signed [2*BITS-LOW_BITS-1:0] high_product;

    always @(posedge clk) begin
        low_product <= left * $signed({1'b0, right[LOW_BITS-1:0]});
        high_product <= left * $signed(right[BITS-1:LOW_BITS]);
        product <= $signed({high_product, {LOW_BITS{1'b0}}}) + (2 * BITS)'(low_product);
    end
endmodule

`default_nettype wire
