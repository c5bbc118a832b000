// SPDX-License-Identifier: GPL-3.0-or-later
// Subtracts a running mean, which is incremented by `error` / 2^SHIFT on each enabled clock. The
// parent feeds the output back as `error`, directly or delayed.
// Format:     in, out and preset_value sc16, `out` saturating; `preset` loads `preset_value` as the
//             mean.
// Latency:    1 enabled clock; `out_next` is `out` before its register. `in` must be valid one
//             clock before `enable`, which must not be high on consecutive clocks.
`default_nettype none

module agilephy_wifi_high_pass #(
    parameter integer SHIFT = 4,
    parameter integer FAST_SHIFT = 0  // `fast_tracking` multiplies the increment by 2^FAST_SHIFT.
) (
    input  wire         clk,
    input  wire         rst,
    input  wire         enable,
    input  wire         fast_tracking,
    input  wire         preset,
    input  wire  [31:0] preset_value,
    input  wire  [31:0] error,
    input  wire  [31:0] in,
    output logic [31:0] out_next,
    output logic [31:0] out,
    output wire  [31:0] mean
);
    localparam integer INTERNAL_BITS = 16 + SHIFT;

    wire [31:0] difference;

    for (genvar component = 0; component < 2; component++) begin : g_component
        logic signed [INTERNAL_BITS-1:0] sum;
        wire signed [INTERNAL_BITS-1:0] step = INTERNAL_BITS'($signed(error[16*component+:16]));

        always_ff @(posedge clk) begin
            if (enable) sum <= sum + (fast_tracking ? step << FAST_SHIFT : step);
            if (preset) sum <= {preset_value[16*component+:16], SHIFT'(0)};
            if (rst) sum <= '0;
        end
        assign mean[16*component+:16] = sum[SHIFT+:16];
        agilephy_wifi_saturate saturate (
            .in(17'($signed(in[16*component+:16])) - 17'($signed(sum[SHIFT+:16]))),
            .out(difference[16*component+:16])
        );
    end

    always_ff @(posedge clk) begin
        out_next <= difference;
        if (enable) out <= out_next;
    end
endmodule

`default_nettype wire
