// SPDX-License-Identifier: GPL-3.0-or-later
// Accumulates the squared magnitudes of {real, imaginary}, signed 16 bits per component, since
// `rst`.
// Latency:    3 clocks.
`default_nettype none

module agilephy_wifi_energy (
    input  wire         clk,
    input  wire         rst,
    input  wire         in_valid,
    input  wire  [31:0] in,
    output logic [31:0] sum
);
    logic signed [31:0] square_re, square_im, sum_re, sum_im;
    logic squares_valid;

    always_ff @(posedge clk) begin
        squares_valid <= in_valid;
        sum <= sum_re + sum_im;
        if (squares_valid) begin
            sum_re <= sum_re + square_re;
            sum_im <= sum_im + square_im;
        end
        if (in_valid) begin
            square_re <= $signed(in[31:16]) * $signed(in[31:16]);
            square_im <= $signed(in[15:0]) * $signed(in[15:0]);
        end
        if (rst) {squares_valid, sum_re, sum_im} <= '0;
    end
endmodule

`default_nettype wire
