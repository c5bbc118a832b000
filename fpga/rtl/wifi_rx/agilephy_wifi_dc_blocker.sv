// SPDX-License-Identifier: GPL-3.0-or-later
// Removes the radio's DC offset. The time constant is 256 samples between frames and 65536 while
// `busy`, because the residue of a strong frame would mask a following weak one. The estimate uses
// samples delayed by FEEDBACK_DELAY, which covers the latency from a preamble to `busy`.
// Format:     in, out and preset_value sc16, `out` saturating; `preset` loads `preset_value` as the
//             offset.
// Latency:    1 enabled clock.
`default_nettype none

module agilephy_wifi_dc_blocker (
    input  wire        clk,
    input  wire        rst,
    input  wire        enable,
    input  wire        busy,
    input  wire        preset,
    input  wire [31:0] preset_value,
    input  wire [31:0] in,
    output wire [31:0] out,
    output wire [31:0] offset
);
    localparam [6:0] FEEDBACK_DELAY = 96;

    logic [6:0] holdoff_count;  // Delayed samples that belong to a frame or to a stale offset.
    logic fast_tracking;
    wire [31:0] error, unused_out_next;

    agilephy_wifi_delay #(.BITS(32), .DEPTH(32'(FEEDBACK_DELAY))) delay_line (
        .clk, .enable, .in(out), .out(error)
    );
    agilephy_wifi_high_pass #(.SHIFT(16), .FAST_SHIFT(8)) high_pass (
        .clk, .rst, .enable, .fast_tracking, .preset, .preset_value, .error,
        .in, .out_next(unused_out_next), .out, .mean(offset)
    );

    always_ff @(posedge clk) begin
        fast_tracking <= holdoff_count == 0 && !preset;
        if (rst || preset || busy) holdoff_count <= FEEDBACK_DELAY;
        else if (enable && holdoff_count != 0) holdoff_count <= holdoff_count - 1'b1;
    end
endmodule

`default_nettype wire
