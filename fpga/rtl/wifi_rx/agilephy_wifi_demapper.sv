// SPDX-License-Identifier: GPL-3.0-or-later
// Computes the LLRs of one axis of an equalized point (17.3.5.8), by the piecewise-linear max-log
// approximation.
// Format:     out {llr2, llr1, llr0}, each -15 to 15, positive for a 1. On a subcarrier of mean
//             power, a noiseless point is 6 from the nearest decision boundary.
// Latency:    5 clocks; `modulation` must be valid one clock earlier than `in`.
`default_nettype none

module agilephy_wifi_demapper (
    input  wire                clk,
    input  wire                enable,
    input  wire         [ 1:0] modulation,
    input  wire  signed [17:0] in,
    input  wire         [17:0] weight,
    output logic        [14:0] out
);
    `include "agilephy_wifi_standard.vh"

    function automatic signed [16:0] subtract_magnitude(input signed [16:0] threshold, value);
        subtract_magnitude = value < 0 ? threshold + value : threshold - value;
    endfunction

    function automatic [4:0] quantize_llr(input signed [16:0] value);
        quantize_llr = value >= 248 ? 5'd15 : value < -248 ? -5'd15 : value[8:4] + 5'(value[3]);
    endfunction

    logic signed [11:0] scale;  // 256 / (distance from a point to the nearest decision boundary).
    logic signed [28:0] product, scaled;
    logic [14:0] weight_delayed;
    logic signed [16:0] point_spacing, point_spacing_delayed, llr0, llr1, llr1_delayed, llr2;
    logic [4:0] llr0_quantized;

    always_ff @(posedge clk)
        if (enable) begin
            out <= {quantize_llr(llr2), quantize_llr(llr1_delayed), llr0_quantized};
            {llr2, llr1_delayed, llr0_quantized} <=
                {subtract_magnitude(point_spacing_delayed, llr1), llr1, quantize_llr(llr0)};
            {llr0, point_spacing_delayed} <= {scaled[28:12], point_spacing};
            llr1 <= subtract_magnitude(modulation == QAM64 ? point_spacing << 1
                : point_spacing, scaled[28:12]);
            product <= in * scale;
            {scaled, point_spacing, weight_delayed} <=
                {product, 2'b0, weight_delayed, weight[17:3]};
        end

    always_ff @(posedge clk)
        case (modulation)
            BPSK: scale <= 256;
            QPSK: scale <= 362;
            QAM16: scale <= 810;
            QAM64: scale <= 1659;
        endcase

    wire unused = &{1'b0, scaled[11:0], weight[2:0]};
endmodule

`default_nettype wire
