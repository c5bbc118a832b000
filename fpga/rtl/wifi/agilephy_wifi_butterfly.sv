// SPDX-License-Identifier: GPL-3.0-or-later
// One single-path delay-feedback FFT stage. For each block of 2 * SPAN values it outputs the sums
// of the values SPAN apart, then their differences.
// Format:     {real, imaginary}, signed; one bit of growth.
// Latency:    SPAN + 1 clocks. The inputs of one transform must arrive on consecutive clocks.
`default_nettype none

module agilephy_wifi_butterfly #(
    parameter integer BITS = 12,
    parameter integer SPAN = 32
) (
    input  wire               clk,
    input  wire               rst,
    input  wire               in_valid,
    input  wire  [2*BITS-1:0] in,
    output logic              out_valid,
    output logic [2*BITS+1:0] out
);
    localparam integer SPAN_LOG2 = $clog2(SPAN);

    logic [SPAN_LOG2:0] count;
    logic [SPAN_LOG2:0] pending_differences;  // Remaining in the delay line.
    logic draining;  // pending_differences != 0
    wire second_half = count[SPAN_LOG2];
    wire active = in_valid || draining;

    wire signed [BITS:0] re = (BITS + 1)'($signed(in[BITS+:BITS]));
    wire signed [BITS:0] im = (BITS + 1)'($signed(in[0+:BITS]));
    wire signed [BITS:0] delayed_re, delayed_im;

    agilephy_wifi_delay #(.BITS(2 * BITS + 2), .DEPTH(SPAN)) delay_line (
        .clk, .enable(active), .in(second_half ? {delayed_re - re, delayed_im - im} : {re, im}),
        .out({delayed_re, delayed_im})
    );

    always_ff @(posedge clk) begin
        out_valid <= second_half || draining;
        draining <= second_half || pending_differences >> 1 != 0;
        if (active)
            out <= second_half ? {delayed_re + re, delayed_im + im} : {delayed_re, delayed_im};
        if (in_valid) count <= count + 1'b1;
        if (second_half) pending_differences <= (SPAN_LOG2 + 1)'(SPAN);
        else if (draining) pending_differences <= pending_differences - 1'b1;
        if (rst) {count, pending_differences, draining, out_valid} <= '0;
    end
endmodule

`default_nettype wire
