// SPDX-License-Identifier: GPL-3.0-or-later
// Tells QBPSK from BPSK, which marks HT-SIG and VHT-SIG-A (19.3.9.4.3, 21.3.8.3.3): over a symbol,
// the LLRs of Q are larger than those of I.
// Format:     the first LLR of each axis.
// Latency:    2 clocks.
`default_nettype none

module agilephy_wifi_qbpsk_detector (
    input  wire              clk,
    input  wire              start,  // Before each symbol.
    input  wire              in_valid,
    input  wire signed [4:0] re,
    input  wire signed [4:0] im,
    output wire              is_qbpsk
);
    function automatic [4:0] compute_magnitude(input signed [4:0] value);
        compute_magnitude = value < 0 ? -value : value;
    endfunction

    logic signed [10:0] sum;
    logic signed [4:0] difference;

    always_ff @(posedge clk) begin
        difference <= in_valid ? compute_magnitude(re) - compute_magnitude(im) : '0;
        sum <= start ? '0 : sum + 11'(difference);
    end
    assign is_qbpsk = sum < 0;
endmodule

`default_nettype wire
