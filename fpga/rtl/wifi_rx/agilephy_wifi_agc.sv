// SPDX-License-Identifier: GPL-3.0-or-later
// Computes the gain that scales the last 64 samples to about 400 rms, for inputs from 5 rms to full
// scale.
// Format:     `magnitude` from the limiter; `gain` is 1024 for unity; `level` is about 96 times the
//             rms.
// Latency:    4 enabled clocks, which must not be consecutive.
`default_nettype none

module agilephy_wifi_agc (
    input  wire         clk,
    input  wire         rst,
    input  wire         enable,
    input  wire  [16:0] magnitude,
    output wire  [23:0] level,
    output logic [16:0] gain
);
    localparam integer MIN_EXPONENT = 9;

    logic [3:0] exponent;
    logic [2:0] mantissa;
    wire [16:0] reciprocal;

    agilephy_wifi_moving_sum #(.BITS(18), .WINDOW(64)) window (
        .clk, .rst, .enable, .in({1'b0, magnitude}), .sum(level)
    );
    agilephy_wifi_reciprocals reciprocals (.clk, .en(1'b1), .addr(mantissa), .data(reciprocal));

    always_ff @(posedge clk)
        if (enable) begin
            gain <= reciprocal >> exponent;
            {exponent, mantissa} <= '0;
            for (int i = MIN_EXPONENT; i < 23; i++)
                if (level[i]) {exponent, mantissa} <= {4'(i - MIN_EXPONENT), level[i-1-:3]};
        end
endmodule

`default_nettype wire
