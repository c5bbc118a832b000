// SPDX-License-Identifier: GPL-3.0-or-later
// Clear-channel assessment (17.3.10.6). The channel is busy while the last 16 samples exceed
// `energy_threshold`, from an L-STF until its SIGNAL, and for the duration that a valid SIGNAL
// announces, whatever the PPDU's format.
// Format:     `sideband` is {toggle, busy, timestamp}, updated every REPORT_SAMPLES samples.
// Latency:    12 samples for the energy of a strong signal, and about 70 for an L-STF.
`default_nettype none

module agilephy_wifi_carrier_sense (
    input  wire         clk,
    input  wire         rst,
    input  wire         abort_frame,
    input  wire         enable,
    input  wire  [61:0] timestamp,
    input  wire  [16:0] magnitude,
    input  wire  [23:0] energy_threshold,  // In units of the AGC's level.
    input  wire  [23:0] level,
    input  wire         stf_present,
    input  wire         frame_detected,
    input  wire         in_signal,
    input  wire         signal_valid,  // Pulse; qualifies the next two.
    input  wire  [ 3:0] rate,
    input  wire  [11:0] octet_count,
    output logic        busy,
    output logic [63:0] sideband
);
    `include "agilephy_wifi_rx.vh"
    // An L-STF alone holds the channel only once, so that a steady tone does not block it.
    localparam [16:0] PREAMBLE_SAMPLES = 320;
    // A duration is cut short by less than the transmitter's turnaround. SIGNAL rounds up to whole
    // symbols, so a node's own frame would otherwise block its next one.
    localparam integer EARLY_RELEASE_SAMPLES = 48;
    localparam [17:0] TO_END_OF_SIGNAL = 18'(400 - FOUND_SAMPLES - EARLY_RELEASE_SAMPLES);

    function automatic [7:0] get_data_bit_count(input [2:0] rate_bits);
        case (rate_bits)
            3: get_data_bit_count = 24;
            7: get_data_bit_count = 36;
            2: get_data_bit_count = 48;
            6: get_data_bit_count = 72;
            1: get_data_bit_count = 96;
            5: get_data_bit_count = 144;
            0: get_data_bit_count = 192;
            4: get_data_bit_count = 216;
        endcase
    endfunction

    logic signed [17:0] frame_samples;  // Until the end of the latest frame.
    logic signed [16:0] bits_remaining;  // Minus 1. One symbol per clock moves to `frame_samples`.
    logic [16:0] busy_samples;  // Until the end of all frames.
    logic [7:0] symbol_bits, samples_since_fall;  // The latter saturates at 128.
    logic [$clog2(REPORT_SAMPLES)-1:0] report_phase;
    logic has_duration, has_energy, is_held, is_longer, is_falling, had_stf, reporting;
    wire [21:0] energy;

    wire counting = bits_remaining >= 0;

    agilephy_wifi_moving_sum #(.BITS(18), .WINDOW(16)) window (
        .clk, .rst, .enable, .in({1'b0, magnitude}), .sum(energy)
    );

    always_ff @(posedge clk) begin
        // The limiter's high-pass filter rings after a strong signal, which would pass for energy
        // and for an L-STF. The last 16 samples are then 12 dB below the last 64.
        is_falling <= {energy, 4'b0} < 26'(level);
        has_energy <= {energy, 2'b0} > energy_threshold;
        is_longer <= has_duration && frame_samples > $signed({1'b0, busy_samples});
        is_held <= busy_samples != 0;
        busy <= has_energy && !is_falling || is_held || in_signal || counting;

        frame_samples <= frame_samples + (counting ? (enable ? 18'd79 : 18'd80) : {18{enable}});
        if (counting) bits_remaining <= bits_remaining - 17'(symbol_bits);
        else if (frame_samples < 0) has_duration <= 0;
        if (signal_valid) begin
            bits_remaining <= {2'b0, octet_count, 3'b0} + 17'd21;
            {symbol_bits, has_duration} <= {get_data_bit_count(rate[2:0]), 1'b1};
        end
        if (frame_detected)
            {frame_samples, has_duration, bits_remaining[16]} <= {TO_END_OF_SIGNAL, 2'b01};

        reporting <= enable && report_phase == 0;
        if (reporting) sideband <= {!sideband[63], busy, timestamp};
        if (enable) begin
            {had_stf, report_phase} <= {stf_present, report_phase + 1'b1};
            if (is_longer) busy_samples <= frame_samples[16:0];
            else if (is_held) busy_samples <= busy_samples - 1'b1;
            else if (stf_present && !had_stf && samples_since_fall[7])
                busy_samples <= PREAMBLE_SAMPLES;
            if (is_falling) samples_since_fall <= '0;
            else if (!samples_since_fall[7]) samples_since_fall <= samples_since_fall + 1'b1;
        end
        if (rst || abort_frame)
            {busy_samples, has_duration, is_held, is_longer, bits_remaining[16]} <= 1;
        if (rst) {report_phase, reporting, sideband[63], samples_since_fall} <= '0;
    end

    wire unused = &{1'b0, rate[3]};
endmodule

`default_nettype wire
