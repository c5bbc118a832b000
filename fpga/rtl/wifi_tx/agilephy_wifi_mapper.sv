// SPDX-License-Identifier: GPL-3.0-or-later
// Double-buffers a symbol's coded bits. On `start` it outputs the 64 bins of that symbol, with
// pilots, or of a training symbol (17.3.3, 17.3.5.8 to 17.3.5.10, 19.3.9, 19.3.11.10).
// Format:     {real, imaginary}, signed 12 bits per component; 1024 is 1. The ports `is_*` and
//             `modulation` describe the symbol, and are sampled on `start`.
// Latency:    4 clocks to the first bin, then one per clock.
`default_nettype none

module agilephy_wifi_mapper (
    input  wire         clk,
    input  wire         rst,  // Asserted between frames.
    input  wire         in_valid,
    input  wire         in_bit,
    input  wire  [ 5:0] in_carrier,
    input  wire  [ 2:0] in_bit_index,
    input  wire         start,
    input  wire         is_stf,
    input  wire         is_ltf,
    input  wire         is_qbpsk,
    input  wire         is_ht,  // With 56 subcarriers.
    input  wire  [ 1:0] modulation,
    output wire         busy,
    output logic        out_valid,
    output logic [23:0] out
);
    `include "agilephy_wifi_standard.vh"
    `include "agilephy_wifi_tx.vh"
    localparam [11:0] STF_AMPLITUDE = 1507;  // sqrt(13 / 6)

    logic [11:0] fixed_value;
    logic [6:0] polarity;
    logic [5:0] bin;
    logic [1:0] symbol_modulation, negative_pilot, valid;
    logic write_bank, running, in_stf, in_ltf, in_qbpsk, in_ht, is_fixed_value;

    wire [11:0] level_re, level_im;
    wire [5:0] carrier, point;
    wire used, pilot, long_negative, short_used, short_negative;
    wire [11:0] unit = in_ht ? 12'(HT_UNIT) : 12'(NON_HT_UNIT);
    wire negative = in_ltf ? long_negative : (carrier[1:0] == negative_pilot) ^ polarity[0];

    agilephy_wifi_bins bins_table (
        .clk, .en(running), .addr({in_ht, bin}),
        .data({used, pilot, long_negative, short_used, short_negative, carrier})
    );
    for (genvar i = 0; i < 6; i++) begin : g_bit
        (* ram_style = "distributed" *) logic banks[128];
        logic value;
        always_ff @(posedge clk) begin
            if (in_valid && in_bit_index == i) banks[{write_bank, in_carrier}] <= in_bit;
            if (valid[0]) value <= banks[{!write_bank, carrier}];
        end
        assign point[i] = value;
    end
    agilephy_wifi_levels levels_re (.addr({in_ht, symbol_modulation, point[2:0]}), .data(level_re));
    agilephy_wifi_levels levels_im (.addr({in_ht, symbol_modulation, point[5:3]}), .data(level_im));

    assign busy = running || valid[0];

    always_ff @(posedge clk) begin
        {out_valid, valid} <= {valid, running};
        if (running) {bin, running} <= {bin + 1'b1, bin != 63};
        if (valid[0]) begin
            is_fixed_value <= in_stf || in_ltf || pilot || !used;
            if (in_stf)
                fixed_value <= !short_used ? '0 : short_negative ? -STF_AMPLITUDE : STF_AMPLITUDE;
            else fixed_value <= !used ? '0 : negative ? -unit : unit;
        end
        if (valid[1])
            out <= is_fixed_value ? {fixed_value, in_stf ? fixed_value : 12'd0}
                : in_qbpsk ? {12'd0, level_re}
                : {level_re, symbol_modulation == BPSK ? 12'd0 : level_im};
        if (start) begin
            {running, write_bank} <= {1'b1, !write_bank};
            {in_stf, in_ltf, in_qbpsk, in_ht, symbol_modulation} <=
                {is_stf, is_ltf, is_qbpsk, is_ht, modulation};
            if (!is_stf && !is_ltf) polarity <= advance_scrambler(polarity);
            negative_pilot <= is_ht && !in_ltf ? negative_pilot + 1'b1 : '0;
        end
        if (rst) begin
            polarity <= '1;
            {bin, write_bank, running, valid, out_valid} <= '0;
        end
    end
endmodule

`default_nettype wire
