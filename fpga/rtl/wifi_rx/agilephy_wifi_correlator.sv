// SPDX-License-Identifier: GPL-3.0-or-later
// Cross-correlates the last 128 phases with the two L-LTF symbols, both quantized to quadrants.
// Format:     `frequency`, the CFO that is removed first, in 2^-16 turns per sample; `power`
//             averages 64 on noise and is 8192 for a perfect match.
// Latency:    6 enabled clocks, which must not be consecutive.
`default_nettype none

module agilephy_wifi_correlator (
    input  wire                clk,
    input  wire                rst,
    input  wire                enable,
    input  wire         [ 5:0] phase,
    input  wire  signed [11:0] frequency,
    output logic        [13:0] power
);
    `include "agilephy_wifi_rx.vh"
    localparam [63:0] ODD = 64'(TEMPLATE_ODD), OPPOSITE = 64'(TEMPLATE_OPPOSITE);

    // Returns the number of ones in each quarter of `bits`, in 5 bits each.
    function automatic [19:0] count_ones(input [63:0] bits);
        logic [4:0] count;
        for (int quarter = 0; quarter < 4; quarter++) begin
            count = '0;
            for (int i = 0; i < 16; i++) count = count + 5'(bits[16*quarter+i]);
            count_ones[5*quarter+:5] = count;
        end
    endfunction

    function automatic signed [6:0] sum_signs(input [19:0] negative_counts);
        sum_signs = 7'd32 - 7'(negative_counts[4:0]) - 7'(negative_counts[9:5])
            - 7'(negative_counts[14:10]) - 7'(negative_counts[19:15]);
    endfunction

    logic [19:0] counts_re, counts_im;
    logic was_enabled;
    logic [15:0] nco_phase;
    logic [1:0] quadrant;
    logic [63:0] negative_re, negative_im;  // The signs of I and Q, newest in bit 0.
    (* keep *) logic signed [6:0] symbol_re, symbol_im;
    logic signed [7:0] total_re, total_im;
    logic signed [13:0] square_re, square_im;
    wire signed [6:0] delayed_re, delayed_im;

    agilephy_wifi_delay #(.BITS(14), .DEPTH(64)) delay_line (
        .clk, .enable, .in({symbol_re, symbol_im}), .out({delayed_re, delayed_im})
    );

    always_ff @(posedge clk) begin
        if (enable) begin
            power <= square_re + square_im;
            square_re <= 14'(total_re) * 14'(total_re);
            square_im <= 14'(total_im) * 14'(total_im);
            total_re <= 8'(symbol_re) + 8'(delayed_re);
            total_im <= 8'(symbol_im) + 8'(delayed_im);
            symbol_re <= sum_signs(counts_re);
            symbol_im <= sum_signs(counts_im);
            negative_re <= {negative_re[62:0], ^quadrant};
            negative_im <= {negative_im[62:0], quadrant[1]};
            quadrant <= 2'((phase - nco_phase[15:10]) >> 4);
            nco_phase <= nco_phase + 16'(frequency);
        end
        was_enabled <= enable;
        if (was_enabled) begin
            counts_re <= count_ones((ODD & negative_im | ~ODD & negative_re) ^ OPPOSITE);
            counts_im <= count_ones((ODD & ~negative_re | ~ODD & negative_im) ^ OPPOSITE);
        end
        if (rst) nco_phase <= '0;
    end
endmodule

`default_nettype wire
