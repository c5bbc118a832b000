// SPDX-License-Identifier: GPL-3.0-or-later
// Complex product, a * b or a * conj(b), divided by 2^SHIFT and rounded. Overflow of OUT_BITS
// wraps.
// Format:     {real, imaginary}, signed; b has 16 bits per component.
// Latency:    3 clocks, one product per clock.
`default_nettype none

module agilephy_wifi_multiply #(
    parameter integer BITS = 16,
    parameter integer OUT_BITS = 16,
    parameter integer SHIFT = 14,
    parameter bit CONJUGATE = 0
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire                   in_valid,
    input  wire  [    2*BITS-1:0] a,
    input  wire  [          31:0] b,
    output logic                  out_valid,
    output wire  [2*OUT_BITS-1:0] out
);
    localparam integer INTERNAL_BITS = SHIFT + OUT_BITS;
    localparam signed [INTERNAL_BITS-1:0] ROUNDING_OFFSET = 1 << (SHIFT - 1);

    logic signed [BITS-1:0] a_re, a_im;
    logic signed [15:0] b_re, b_im;
    logic signed [INTERNAL_BITS-1:0] re_re, im_im, im_re, re_im;
    // Moved into a following DSP, these registers would leave an adder between two DSPs.
    (* keep *) logic signed [INTERNAL_BITS-1:0] re, im;
    logic operands_valid, products_valid;

    always_ff @(posedge clk) begin
        {out_valid, products_valid, operands_valid} <=
            rst ? 3'b0 : {products_valid, operands_valid, in_valid};
        if (products_valid) begin
            re <= CONJUGATE ? re_re + im_im : re_re - im_im;
            im <= CONJUGATE ? im_re - re_im : im_re + re_im;
        end
        if (operands_valid) begin
            re_re <= a_re * b_re + ROUNDING_OFFSET;
            im_re <= a_im * b_re + ROUNDING_OFFSET;
            im_im <= a_im * b_im;
            re_im <= a_re * b_im;
        end
        if (in_valid) {a_re, a_im, b_re, b_im} <= {a, b};
    end

    assign out = {re[SHIFT+:OUT_BITS], im[SHIFT+:OUT_BITS]};
    wire unused = &{1'b0, re[SHIFT-1:0], im[SHIFT-1:0]};
endmodule

`default_nettype wire
