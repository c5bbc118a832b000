// SPDX-License-Identifier: GPL-3.0-or-later
// A delay line of DEPTH enabled clocks. It has no reset.
`default_nettype none

module agilephy_wifi_delay #(
    parameter integer BITS = 8,
    parameter integer DEPTH = 16
) (
    input  wire            clk,
    input  wire            enable,
    input  wire [BITS-1:0] in,
    output wire [BITS-1:0] out
);
    if (DEPTH <= 2) begin : g_registers
        logic [DEPTH*BITS-1:0] stages;
        always_ff @(posedge clk) if (enable) stages <= (DEPTH * BITS)'({stages, in});
        assign out = stages[DEPTH*BITS-1-:BITS];
    end else begin : g_ring
        localparam integer RING_DEPTH = DEPTH - 1, ADDRESS_BITS = $clog2(RING_DEPTH);
        (* ram_style = "distributed" *) logic [BITS-1:0] ring[RING_DEPTH];
        logic [BITS-1:0] last_stage;
        logic [ADDRESS_BITS-1:0] pointer = 0;
        always_ff @(posedge clk)
            if (enable) begin
                last_stage <= ring[pointer];
                ring[pointer] <= in;
                pointer <= pointer == ADDRESS_BITS'(RING_DEPTH - 1) ? '0 : pointer + 1'b1;
            end
        assign out = last_stage;
    end
endmodule

`default_nettype wire
