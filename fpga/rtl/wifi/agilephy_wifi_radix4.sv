// SPDX-License-Identifier: GPL-3.0-or-later
// Two butterflies and their twiddle factors: decomposes a POINTS-point transform into four smaller
// ones.
// Format:     {real, imaginary}, signed; two bits of growth.
// Latency:    3 * POINTS / 4 + 3 clocks, and 4 more above 4 points.
`default_nettype none

module agilephy_wifi_radix4 #(
    parameter integer BITS = 12,
    parameter integer POINTS = 64
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              in_valid,
    input  wire [2*BITS-1:0] in,
    output wire              out_valid,
    output wire [2*BITS+3:0] out
);
    localparam integer POINTS_LOG2 = $clog2(POINTS);

    logic [2*BITS+1:0] rotated;
    logic [POINTS_LOG2-1:0] stage1_count;
    logic rotated_valid;
    wire stage1_valid, stage2_valid;
    wire [2*BITS+1:0] stage1_out;
    wire [2*BITS+3:0] stage2_out;

    agilephy_wifi_butterfly #(.BITS(BITS), .SPAN(POINTS / 2)) stage1 (
        .clk, .rst, .in_valid, .in, .out_valid(stage1_valid), .out(stage1_out)
    );
    // The last quarter is multiplied by -j. It holds differences, whose negation cannot overflow.
    always_ff @(posedge clk) begin
        rotated_valid <= stage1_valid;
        if (stage1_valid) begin
            stage1_count <= stage1_count + 1'b1;
            rotated <= &stage1_count[POINTS_LOG2-1-:2]
                ? {stage1_out[BITS:0], -stage1_out[2*BITS+1:BITS+1]} : stage1_out;
        end
        if (rst) {stage1_count, rotated_valid} <= '0;
    end
    agilephy_wifi_butterfly #(.BITS(BITS + 1), .SPAN(POINTS / 4)) stage2 (
        .clk, .rst, .in_valid(rotated_valid), .in(rotated), .out_valid(stage2_valid),
        .out(stage2_out)
    );

    if (POINTS == 4) begin : g_last
        assign {out_valid, out} = {stage2_valid, stage2_out};
    end else begin : g_twiddle
        logic [POINTS_LOG2-1:0] count;
        logic [2*BITS+3:0] value;
        logic valid;
        wire [31:0] twiddle;
        // In 1/64 turn.
        wire [5:0] twiddle_index = 6'(count[POINTS_LOG2-3:0]) << (6 - POINTS_LOG2);

        always_ff @(posedge clk) begin
            valid <= stage2_valid;
            if (stage2_valid) {count, value} <= {count + 1'b1, stage2_out};
            if (rst) {count, valid} <= '0;
        end
        agilephy_wifi_twiddles twiddles (
            .clk, .en(stage2_valid),
            .addr((count[POINTS_LOG2-1] ? twiddle_index : 6'd0)
                + (count[POINTS_LOG2-2] ? twiddle_index << 1 : 6'd0)),
            .data(twiddle)
        );
        agilephy_wifi_multiply #(.BITS(BITS + 2), .OUT_BITS(BITS + 2)) multiply (
            .clk, .rst, .in_valid(valid), .a(value), .b(twiddle), .out_valid, .out
        );
    end
endmodule

`default_nettype wire
