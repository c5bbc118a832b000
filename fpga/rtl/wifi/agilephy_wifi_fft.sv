// SPDX-License-Identifier: GPL-3.0-or-later
// 64-point FFT, unscaled (radix 2^2, single delay feedback).
// Format:     {real, imaginary}, signed; 12 bits per component and magnitude below 2048 in, 18 bits
//             out. Inputs arrive on 64 consecutive clocks; bins are output in bit-reversed order.
// Latency:    80 clocks from the first value to the first bin.
// Throughput: one value per clock.
`default_nettype none

module agilephy_wifi_fft (
    input  wire        clk,
    input  wire        rst,
    input  wire        in_valid,
    input  wire [23:0] in,
    output wire        out_valid,
    output wire [ 5:0] out_bin,  // 63 is the last.
    output wire [35:0] out
);
    wire valid16, valid4;
    wire [27:0] values16;
    wire [31:0] values4;

    agilephy_wifi_radix4 #(.BITS(12), .POINTS(64)) points64 (
        .clk, .rst, .in_valid, .in, .out_valid(valid16), .out(values16)
    );
    agilephy_wifi_radix4 #(.BITS(14), .POINTS(16)) points16 (
        .clk, .rst, .in_valid(valid16), .in(values16), .out_valid(valid4), .out(values4)
    );
    agilephy_wifi_radix4 #(.BITS(16), .POINTS(4)) points4 (
        .clk, .rst, .in_valid(valid4), .in(values4), .out_valid, .out
    );

    logic [5:0] count;
    always_ff @(posedge clk) count <= rst ? '0 : count + 6'(out_valid);
    assign out_bin = {count[0], count[1], count[2], count[3], count[4], count[5]};
endmodule

`default_nettype wire
