// SPDX-License-Identifier: GPL-3.0-or-later
// Estimates the channel gain of each subcarrier as the mean of the two L-LTF symbols or, after
// `start_ht`, from the HT-LTF. The estimate is unfiltered, or smoothed by a triangular filter of 3,
// 7 or 15 taps, whichever minimizes Mallows' Cp.
// Format:     {real, imaginary}, signed 16 bits per component. `signal_energy` sums the squared
//             means, and `noise_energy` their variances, over the 52 subcarriers of the L-LTF.
// Latency:    `ready` 90 clocks after the last bin; then `gain` follows `bin` by 2 clocks.
`default_nettype none

module agilephy_wifi_estimator (
    input  wire         clk,
    input  wire         clear,
    input  wire         start_ht,
    input  wire         in_valid,  // Only two symbols after `clear`, and one after `start_ht`.
    input  wire  [ 5:0] in_bin,
    input  wire  [31:0] in,
    output logic        ready,
    input  wire  [ 5:0] bin,
    output logic [31:0] gain,
    output wire  [31:0] signal_energy,
    output wire  [31:0] noise_energy
);
    `include "agilephy_wifi_rx.vh"
    localparam [63:0] NEGATIVE = 64'(LONG_NEGATIVE_BINS);
    localparam signed [6:0] SWEEP_START = -35, SWEEP_END = 50;
    localparam [1:0] RAW = 0;  // Filter n has 2^(n + 1) - 1 taps.

    function automatic [31:0] compute_half_difference(input [31:0] a, b);
        compute_half_difference = {
            16'((17'($signed(a[31:16])) - 17'($signed(b[31:16]))) >> 1),
            16'((17'($signed(a[15:0])) - 17'($signed(b[15:0]))) >> 1)
        };
    endfunction

    // Bit k, modulo 128: subcarrier k is within `lowest` to `highest` of the centre.
    function automatic [127:0] make_band_mask(input integer lowest, highest);
        for (int k = 0; k < 128; k++)
            make_band_mask[k] =
                k >= lowest && k <= highest || 128 - k >= lowest && 128 - k <= highest;
    endfunction

    // By {is_ht, subcarrier}. The 3-tap filter applies only to subcarriers with both neighbours.
    localparam [255:0] USED = {make_band_mask(1, 28), make_band_mask(1, 26)};
    localparam [255:0] INNER = {make_band_mask(2, 27), make_band_mask(2, 25)};

    (* ram_style = "block", no_rw_check *) logic [31:0] raw_gains[64];
    logic [31:0] in_1, in_2, raw_gain, mean, deviation, noise, raw_risk, risk_3, margin_15;
    logic signed [6:0] sweep;
    logic [5:0] bin_1, bin_2, bin_3;
    logic [2:0] valid;
    logic [1:0] input_count, symbol_count, selected_filter, read_filter;
    logic is_ht, is_negative, deviation_valid, sweeping, prefers_3, prefers_7, prefers_15;
    wire [5:0] mirrored_bin;

    wire training = in_valid && input_count != 2;
    wire restart = clear || start_ht;

    // The sweep visits the subcarriers in ascending order, mirrored at the band edges. `gain` is
    // then the raw gain of subcarrier `sweep` - 3.
    agilephy_wifi_mirror mirror (.clk, .en(sweeping), .addr({is_ht, sweep}), .data(mirrored_bin));

    for (genvar n = 1; n <= 3; n++) begin : g_filter
        localparam integer SPACING = 1 << (n - 1);
        localparam [6:0] LATENCY = 7'(2 * SPACING + n + 2);  // From `sweep` to `smoothed`.
        localparam [255:0] APPLIES = n == 1 ? INNER : USED;
        (* ram_style = "block", no_rw_check *) logic [31:0] gains[64];
        logic [31:0] residual, read_gain;
        logic [6:0] subcarrier;
        logic residual_valid;
        wire [31:0] smoother_in, smoothed, raw_in, raw, rss;
        wire applies = sweeping && APPLIES[{is_ht, subcarrier}];

        if (n == 1) begin : g_first
            assign {smoother_in, raw_in} = {gain, gain};
        end else begin : g_next
            assign {smoother_in, raw_in} = {g_filter[n-1].smoothed, g_filter[n-1].raw};
        end
        agilephy_wifi_smoother #(.SPACING(SPACING)) smoother (
            .clk, .enable(sweeping), .in(smoother_in), .out(smoothed)
        );
        agilephy_wifi_delay #(.BITS(32), .DEPTH(SPACING + 1)) delay_line (
            .clk, .enable(sweeping), .in(raw_in), .out(raw)
        );
        agilephy_wifi_energy accumulator (
            .clk, .rst(restart), .in_valid(residual_valid), .in(residual), .sum(rss)
        );
        always_ff @(posedge clk) begin
            subcarrier <= sweeping ? subcarrier + 1'b1 : SWEEP_START - LATENCY;
            residual_valid <= applies && !restart;
            if (applies) gains[subcarrier[5:0]] <= smoothed;
            if (sweeping) residual <= compute_half_difference(smoothed, raw);
            if (ready) read_gain <= gains[bin];
        end
    end

    always_ff @(posedge clk) begin
        raw_gain <= raw_gains[ready ? bin : sweeping ? mirrored_bin : in_bin];
        read_filter <= !ready || selected_filter == 1 && !INNER[{is_ht, bin[5], bin}] ? RAW
            : selected_filter;
        case (read_filter)
            RAW: gain <= raw_gain;
            1: gain <= g_filter[1].read_gain;
            2: gain <= g_filter[2].read_gain;
            3: gain <= g_filter[3].read_gain;
        endcase

        {valid, bin_3, bin_2, bin_1} <= {valid[1:0], training, bin_2, bin_1, in_bin};
        if (training) in_1 <= in;
        if (training && in_bin == 63) input_count <= input_count + 1'b1;
        if (valid[0]) {in_2, is_negative} <= {in_1, NEGATIVE[bin_1]};
        deviation_valid <= valid[1] && symbol_count == 1 && !is_ht && USED[{1'b0, bin_2[5], bin_2}];
        if (valid[1]) begin
            // Bit inversion negates with an error of 1 LSB.
            mean <= (symbol_count == 0 || is_ht ? in_2 : compute_half_difference(gain, ~in_2))
                ^ {32{is_negative && symbol_count != 0}};
            deviation <= compute_half_difference(gain, in_2);
            if (bin_2 == 63) symbol_count <= symbol_count + 1'b1;
        end
        if (valid[2]) raw_gains[bin_3] <= mean;
        if (valid[2] && symbol_count == 2) sweeping <= 1;

        if (sweeping) begin
            {sweep, sweeping, ready} <= {sweep + 1'b1, sweep != SWEEP_END, sweep == SWEEP_END};
            // Risk = residual sum of squares + 2 * noise * the filter's centre tap. All risks are
            // scaled by 1/4, with the 7-tap filter's noise term subtracted. The 15-tap filter's
            // advantage is raised by half, which makes the choice stable on a flat channel.
            noise <= noise_energy << is_ht;
            raw_risk <= (noise >> 2) + (noise >> 3);
            risk_3 <= g_filter[1].rss + (noise >> 3) + (noise >> 5);
            margin_15 <= g_filter[2].rss + (raw_risk >> 2);
            prefers_3 <= risk_3 < raw_risk;
            prefers_7 <= g_filter[2].rss < risk_3 && g_filter[2].rss < raw_risk;
            prefers_15 <= g_filter[3].rss < margin_15;
            selected_filter <= prefers_7 ? {1'b1, prefers_15} : {1'b0, prefers_3};
        end
        if (restart) begin
            {sweep, is_ht, input_count, symbol_count} <= {SWEEP_START, !clear, {2{1'b0, !clear}}};
            {ready, sweeping, valid, deviation_valid} <= '0;
        end
    end

    agilephy_wifi_energy signal_accumulator (
        .clk, .rst(clear), .in_valid(deviation_valid), .in(mean), .sum(signal_energy)
    );
    agilephy_wifi_energy noise_accumulator (
        .clk, .rst(clear), .in_valid(deviation_valid), .in(deviation), .sum(noise_energy)
    );
endmodule

`default_nettype wire
