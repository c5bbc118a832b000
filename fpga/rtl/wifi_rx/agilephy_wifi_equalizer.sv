// SPDX-License-Identifier: GPL-3.0-or-later
// Buffers a symbol and outputs its 4 pilots or its data subcarriers, each derotated by phase +
// subcarrier * slope and multiplied by the conjugate of its channel gain. There is no division: a
// unit point is output as `weight`, the squared gain, which also weights the LLRs.
// Format:     in and gain {real, imaginary}, signed 16 bits per component; phase and slope in 2^-18
//             turns; out (signed 18 bits per component) and weight are divided by 512. The pilot
//             polarity is removed.
// Latency:    10 clocks to the first carrier, then one per clock.
`default_nettype none

module agilephy_wifi_equalizer (
    input  wire                clk,
    input  wire                clear,
    input  wire                is_ht,  // 52 data subcarriers instead of 48, and rotating pilots.
    input  wire                in_valid,
    input  wire         [ 5:0] in_bin,
    input  wire         [31:0] in,
    input  wire                start_pilots,
    input  wire                start_data,
    input  wire         [17:0] phase,
    input  wire  signed [17:0] slope,
    output wire         [ 5:0] gain_bin,
    input  wire         [31:0] gain,  // Two clocks after gain_bin.
    output wire                gain_valid,
    output wire                out_valid,
    output wire         [35:0] out,
    output logic        [17:0] weight
);
    `include "agilephy_wifi_standard.vh"
    localparam [5:0] PILOT_COUNT = 4;

    logic [31:0] symbol[64];
    logic [31:0] value;
    logic signed [31:0] square_re, square_im;
    logic [31:0] square;
    logic [17:0] angle;
    logic [17:0] bin_pipeline;
    logic [5:0] carrier_index;
    logic [2:0] valid;
    logic [6:0] polarity;
    logic [1:0] negative_pilot;
    logic running, inverted, had_ht_pilots;
    wire signed [5:0] subcarrier;
    wire [31:0] phasor, derotated;
    wire [5:0] last_index = is_ht ? 55 : 51;

    agilephy_wifi_slots carrier_order (
        .clk, .en(running), .addr({is_ht, carrier_index}), .data(subcarrier)
    );
    agilephy_wifi_phasors phasors (.clk, .en(valid[1]), .addr(angle[17:9]), .data(phasor));
    agilephy_wifi_multiply derotate (
        .clk, .rst(clear), .in_valid(valid[2]), .a(value), .b(phasor), .out_valid(gain_valid),
        .out(derotated)
    );
    agilephy_wifi_multiply #(.OUT_BITS(18), .SHIFT(9), .CONJUGATE(1)) matched_filter (
        .clk, .rst(clear), .in_valid(gain_valid), .a(derotated), .b(gain), .out_valid, .out
    );

    always_ff @(posedge clk) begin
        if (in_valid) symbol[in_bin] <= in;
        {valid, bin_pipeline} <= {valid[1:0], running, bin_pipeline[11:0], subcarrier};
        if (valid[1]) value <= symbol[bin_pipeline[5:0]];
        if (valid[0]) angle <= 18'(subcarrier) * slope + (phase ^ {inverted, 17'b0});
        inverted <=
            carrier_index < PILOT_COUNT && (carrier_index[1:0] == negative_pilot) ^ polarity[0];
        {square, weight} <= {square_re + square_im, square[9+:18]};
        if (gain_valid) begin
            square_re <= $signed(gain[31:16]) * $signed(gain[31:16]);
            square_im <= $signed(gain[15:0]) * $signed(gain[15:0]);
        end
        if (running) {carrier_index, running} <= {carrier_index + 1'b1,
            carrier_index != PILOT_COUNT - 1 && carrier_index != last_index};
        if (start_pilots) begin
            {carrier_index, polarity, had_ht_pilots} <= {6'd0, advance_scrambler(polarity), is_ht};
            negative_pilot <= had_ht_pilots ? negative_pilot + 1'b1 : '0;
        end
        if (start_pilots || start_data) running <= 1;
        if (clear) {running, valid, had_ht_pilots, polarity} <= {5'b0, 7'h7f};
    end

    assign gain_bin = bin_pipeline[17:12];
    wire unused = &{1'b0, angle[8:0], square[31:27], square[8:0]};
endmodule

`default_nettype wire
