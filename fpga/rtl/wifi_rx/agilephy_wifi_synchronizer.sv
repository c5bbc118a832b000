// SPDX-License-Identifier: GPL-3.0-or-later
// Detects preambles, also during a frame. The L-STF gives the coarse CFO and opens a search window,
// in which each confirmed peak of the L-LTF cross-correlation pulses `frame_detected`.
// Format:     in sc16; `cfo` in 2^-18 turns per sample; `cfo` and `gain` are stable from
//             `frame_detected`.
// Latency:    `frame_detected` pulses after the sample that is FOUND_SAMPLES past the frame's
//             first.
// Throughput: one sample per 4 clocks; `in` must be valid one clock before `enable`.
`default_nettype none

module agilephy_wifi_synchronizer (
    input  wire                clk,
    input  wire                rst,
    input  wire                enable,
    input  wire         [31:0] in,
    input  wire                has_second_stf,  // The current frame is HT or VHT.
    output logic               stf_present,
    output logic               armed,  // The search window has not ended.
    output logic               frame_detected,
    output logic signed [14:0] cfo,
    output logic        [16:0] gain,
    output wire         [23:0] level,
    output wire         [16:0] magnitude  // Of each sample, from the limiter.
);
    // 0.3, 0.3 and 0.25 of a perfect correlation. A preamble at 0 dB SNR reaches about 0.45.
    localparam [13:0] STF_THRESHOLD = 1960, LTF_THRESHOLD = 1290, CORRELATION_THRESHOLD = 512;
    // An HT-STF or VHT-STF reaches 0.5. Until it has passed, only 0.7 opens a search window.
    localparam [13:0] STRONG_STF_THRESHOLD = 4570;
    // Half the slope at which the weakest L-STF's autocorrelation falls after its peak.
    localparam [13:0] PEAK_DECAY = 12;
    localparam [7:0] SEARCH_START = 64, SEARCH_END = 240;  // In samples after the L-STF peak.
    // A peak is confirmed after CONFIRM_SAMPLES samples without a higher one. Until
    // MULTIPATH_SAMPLES, only a peak 8 times as strong replaces it: timing on the first strong path
    // keeps the later paths within the guard interval.
    localparam [3:0] CONFIRM_SAMPLES = 3, MULTIPATH_SAMPLES = 11;

    wire [16:0] agc_gain;
    wire [13:0] stf_magnitude, ltf_magnitude, correlation;
    wire [11:0] stf_angle, ltf_angle;
    wire [5:0] phase;

    logic signed [14:0] best_cfo;
    logic signed [11:0] coarse_cfo;
    logic [13:0] stf_peak, correlation_peak, first_path_peak;
    logic [8:0] samples_since_detection;  // Saturates.
    logic [7:0] samples_since_stf;
    logic [3:0] samples_since_peak;

    agilephy_wifi_limiter limiter (.clk, .rst, .enable, .in, .magnitude, .phase);
    agilephy_wifi_agc agc (.clk, .rst, .enable, .magnitude, .level, .gain(agc_gain));
    agilephy_wifi_autocorrelator #(.LAG(16), .WINDOW(128), .STAGES(7)) stf_autocorrelator (
        .clk, .rst, .enable, .phase, .magnitude(stf_magnitude), .angle(stf_angle)
    );
    agilephy_wifi_autocorrelator #(.LAG(64), .WINDOW(84), .STAGES(9)) ltf_autocorrelator (
        .clk, .rst, .enable, .phase, .magnitude(ltf_magnitude), .angle(ltf_angle)
    );
    agilephy_wifi_correlator correlator (
        .clk, .rst, .enable, .phase, .frequency(coarse_cfo), .power(correlation)
    );

    // The lag-64 angle gives the fine CFO; the lag-16 angle resolves its whole-turn ambiguity.
    wire signed [14:0] predicted_angle = 15'(coarse_cfo) << 2;
    logic signed [11:0] angle_residual;

    logic is_stf_peak, is_periodic, is_higher, is_late_path, is_new_peak, is_strong_stf, is_masked;
    wire peak_confirmed = samples_since_peak == CONFIRM_SAMPLES - 1 && !is_new_peak;

    // These settle between two samples.
    always_ff @(posedge clk) begin
        angle_residual <= ltf_angle - predicted_angle[11:0];
        armed <= samples_since_stf != SEARCH_END;
        is_masked <= has_second_stf && samples_since_detection != '1 && !is_strong_stf;
        {stf_present, is_stf_peak} <= {stf_magnitude > STF_THRESHOLD, stf_magnitude > stf_peak};
        // Rejects half an L-LTF and the single training symbols of later amendments.
        is_periodic <= ltf_magnitude > LTF_THRESHOLD && ltf_magnitude > stf_peak >> 1;
        is_higher <= correlation > correlation_peak;
        is_new_peak <= armed && samples_since_stf >= SEARCH_START && is_periodic && is_higher;
        is_late_path <= samples_since_peak >= CONFIRM_SAMPLES
            && samples_since_peak != MULTIPATH_SAMPLES && correlation >> 3 < first_path_peak;
    end

    always_ff @(posedge clk) begin
        frame_detected <= enable && peak_confirmed;
        if (enable) begin
            if (armed) samples_since_stf <= samples_since_stf + 1'b1;
            if (is_masked) samples_since_stf <= SEARCH_END;
            if (samples_since_detection != '1)
                samples_since_detection <= samples_since_detection + 1'b1;
            if (stf_peak > STF_THRESHOLD) stf_peak <= stf_peak - PEAK_DECAY;
            if (samples_since_peak != MULTIPATH_SAMPLES)
                samples_since_peak <= samples_since_peak + 1'b1;
            if (peak_confirmed)
                {cfo, gain, samples_since_detection} <= {best_cfo, agc_gain, 9'd0};
            if (is_new_peak) correlation_peak <= correlation;
            if (is_new_peak && !is_late_path) begin
                best_cfo <= predicted_angle + 15'(angle_residual);
                {first_path_peak, samples_since_peak} <= {correlation, 4'd0};
            end
            if (is_stf_peak) begin
                is_strong_stf <= stf_magnitude > STRONG_STF_THRESHOLD;
                {stf_peak, coarse_cfo} <= {stf_magnitude, stf_angle};
                {correlation_peak, samples_since_stf} <= {CORRELATION_THRESHOLD, 8'd0};
            end
        end
        if (rst) {stf_peak, samples_since_stf, samples_since_peak, frame_detected} <=
            {STF_THRESHOLD, SEARCH_END, MULTIPATH_SAMPLES, 1'b0};
    end
endmodule

`default_nettype wire
