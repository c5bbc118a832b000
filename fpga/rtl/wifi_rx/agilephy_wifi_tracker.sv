// SPDX-License-Identifier: GPL-3.0-or-later
// Tracks the carrier phase and the sampling clock offset, each with a second-order loop. `start`
// predicts a symbol's phase and slope; its four equalized pilots, highest subcarrier first, then
// correct them. The angle of their sum is the phase error. The sum with weights 4 3 2 1 has its
// centroid 7 subcarriers higher, so its angle differs by 7 times the slope error.
// Format:     pilots {real, imaginary}, signed 18 bits per component; phase and slope in 2^-18
//             turns.
// Latency:    `done` 16 clocks after the last pilot.
`default_nettype none

module agilephy_wifi_tracker (
    input  wire         clk,
    input  wire         clear,
    input  wire         wide_bandwidth,  // For 64-QAM, which is sensitive to phase noise.
    input  wire         rebase,  // A new channel estimate includes the present phase and slope.
    input  wire         start,
    input  wire         in_valid,  // Inputs after the four pilots are ignored.
    input  wire  [35:0] in,
    output logic        done,
    output wire  [17:0] phase,
    output wire  [17:0] slope,
    output logic [16:0] pilot_power  // First symbol: 0.82 times the magnitude of the sum.
);
    localparam integer STAGES = 11;
    // The values of `step` at which each result is valid.
    localparam [4:0] STEP_SUMMED = 4, STEP_PHASE = STEP_SUMMED + 5'(STAGES) + 1;
    localparam [4:0] STEP_SLOPE = STEP_PHASE + 1;
    localparam [4:0] STEP_IDLE = STEP_SLOPE + 2;
    // The loop bandwidth decreases at these symbol counts, approximating a least-squares fit.
    localparam [4:0] ACQUISITION_SYMBOLS = 8, SETTLING_SYMBOLS = 20;

    logic signed [18:0] sum_re, sum_im, weighted_re, weighted_im;
    logic signed [17:0] carrier_phase, frequency;
    logic signed [25:0] timing_offset, timing_drift;
    logic signed [11:0] phase_error, slope_error;
    logic [4:0] step;
    logic [4:0] symbol_count;
    logic narrow_bandwidth, select_unweighted, rotating, updating;
    wire [16:0] magnitude;
    wire [11:0] angle;

    wire summing = step < STEP_SUMMED && in_valid;
    wire sum_done = step == STEP_SUMMED - 1 && in_valid;

    agilephy_wifi_polar #(.BITS(16), .STAGES(STAGES), .ANGLE_BITS(12)) polar (
        .clk, .enable(rotating),
        .re(select_unweighted ? sum_re[16:1] : weighted_re[17:2]),
        .im(select_unweighted ? sum_im[16:1] : weighted_im[17:2]), .magnitude, .angle
    );

    always_ff @(posedge clk) begin
        {done, updating, select_unweighted} <= {updating, step == STEP_SLOPE, sum_done};
        rotating <= sum_done || rotating && step != STEP_PHASE;
        narrow_bandwidth <= symbol_count == SETTLING_SYMBOLS && !wide_bandwidth;
        if (summing || select_unweighted) begin
            weighted_re <= weighted_re + sum_re;
            weighted_im <= weighted_im + sum_im;
        end
        if (summing) begin
            sum_re <= sum_re + 19'($signed(in[35:18]));
            sum_im <= sum_im + 19'($signed(in[17:0]));
        end
        if (summing || step >= STEP_SUMMED && step != STEP_IDLE) step <= step + 1'b1;
        if (step == STEP_PHASE) phase_error <= angle;
        if (step == STEP_PHASE && symbol_count == 1) pilot_power <= magnitude;
        if (step == STEP_SLOPE) slope_error <= angle - phase_error;
        // Loop gains, wide to narrow: carrier_phase 1/2, 1/4; frequency 1/8, 1/32, 1/64;
        // timing_offset 7/64; timing_drift 7/1024, 7/4096.
        if (start || updating) begin
            carrier_phase <= carrier_phase
                + (start ? frequency : 18'(phase_error) << (narrow_bandwidth ? 4 : 5));
            timing_offset <= timing_offset + (start ? timing_drift : 26'(slope_error) << 8);
        end
        if (updating) begin
            frequency <= frequency + (18'(phase_error) << (narrow_bandwidth ? 0
                : symbol_count >= ACQUISITION_SYMBOLS ? 1 : 3));
            timing_drift <= timing_drift + (26'(slope_error) << (narrow_bandwidth ? 2 : 4));
        end
        if (start) begin
            {step, sum_re, sum_im, weighted_re, weighted_im} <= '0;
            if (symbol_count != SETTLING_SYMBOLS) symbol_count <= symbol_count + 1'b1;
        end
        if (rebase) {carrier_phase, timing_offset} <= '0;
        if (clear) begin
            {step, updating, rotating} <= {STEP_IDLE, 2'b0};
            {carrier_phase, frequency, timing_offset, timing_drift, symbol_count, done} <= '0;
        end
    end

    assign phase = carrier_phase;
    assign slope = timing_offset[25:8];
endmodule

`default_nettype wire
