// SPDX-License-Identifier: GPL-3.0-or-later
// Buffers the last 512 samples and extracts a frame's FFT windows, with CFO correction and gain.
// Each window starts a few samples before the end of the guard interval, as margin for early paths,
// and follows the sample clock's drift. Those samples are read last, so that the cyclic shift
// cancels the phase slope.
// Format:     in sc16; out {real, imaginary}, signed 12 bits per component, saturating.
// Latency:    6 clocks from `request` to `start` if the window is buffered, and 11 more
//             to the first of 64 values.
`default_nettype none

module agilephy_wifi_window_extractor (
    input  wire                clk,
    input  wire                rst,
    input  wire                enable,
    input  wire         [31:0] in,
    input  wire                frame_detected,
    input  wire                clear,
    input  wire  signed [14:0] cfo,
    input  wire         [16:0] gain,
    input  wire                request,  // For the window that the next three ports describe.
    input  wire         [ 6:0] gap,  // Samples between the previous symbol's end and the period.
    input  wire                is_short_gi,
    input  wire         [ 6:0] drift,  // How early the symbol arrives, in half samples, signed.
    output logic               start,
    output logic               out_valid,
    output logic        [23:0] out
);
    `include "agilephy_wifi_rx.vh"
    localparam [5:0] LONG_GI_BACKOFF = 5, SHORT_GI_BACKOFF = 3;
    localparam [8:0] DETECTION_DELAY = 9'(FOUND_SAMPLES - 192);  // From the first L-LTF period.

    (* no_rw_check *) logic [31:0] ring[512];
    logic [31:0] sample;
    logic [8:0] write_pointer, origin_address, available_samples, address;
    // In samples from the first L-LTF period, modulo 2^18.
    logic signed [17:0] previous_end, period_start, window_start, current_start, offset;
    logic signed [17:0] angle;
    logic signed [5:0] backoff;
    logic [5:0] count, rotated_count;
    logic [4:0] request_history;
    logic [2:0] valid;
    logic reading, product_valid, scaled_valid, is_available;
    wire [35:0] derotated;
    wire [31:0] phasor;
    wire [23:0] saturated;
    wire derotated_valid;

    always_ff @(posedge clk) begin
        if (enable) begin
            ring[write_pointer] <= in;
            write_pointer <= write_pointer + 1'b1;
        end
        backoff <= (is_short_gi ? SHORT_GI_BACKOFF : LONG_GI_BACKOFF) + drift[6:1] + 6'(drift[0]);
        period_start <= previous_end + 18'(gap);
        window_start <= period_start - 18'(backoff);
        available_samples <= write_pointer - origin_address - window_start[8:0];
        // A window may begin up to 128 samples past the newest one.
        is_available <= available_samples >= 64 && available_samples < 384;
        request_history <= request && !start ? {request_history[3:0], 1'b1} : '0;
        start <= request && request_history[4] && is_available && !reading && !start;

        {valid, product_valid} <= {valid[1:0], reading, derotated_valid};
        {scaled_valid, out_valid} <= {product_valid, scaled_valid};
        if (valid[1]) sample <= ring[address];
        if (valid[0]) {address, angle} <= {origin_address + offset[8:0], offset * 18'(cfo)};
        if (reading) begin
            offset <= current_start + {12'b0, rotated_count};
            {count, rotated_count, reading} <= {count + 1'b1, rotated_count + 1'b1, count != 63};
        end
        if (start) begin
            {reading, current_start, rotated_count} <= {1'b1, window_start, backoff};
            previous_end <= period_start + 18'd64;
        end
        if (scaled_valid) out <= saturated;
        if (frame_detected) origin_address <= write_pointer - DETECTION_DELAY;
        if (clear) begin
            {previous_end, request_history, start, count, reading} <= '0;
            {valid, product_valid, scaled_valid, out_valid} <= '0;
        end
        if (rst) write_pointer <= '0;
    end

    agilephy_wifi_phasors phasors (.clk, .en(valid[1]), .addr(angle[17:9]), .data(phasor));
    agilephy_wifi_multiply #(.OUT_BITS(18), .SHIFT(13)) mixer (
        .clk, .rst(clear), .in_valid(valid[2]), .a(sample), .b(phasor), .out_valid(derotated_valid),
        .out(derotated)
    );

    for (genvar component = 0; component < 2; component++) begin : g_component
        logic signed [34:0] product, scaled;
        always_ff @(posedge clk) begin
            if (derotated_valid)
                product <= $signed(derotated[18*component+:18]) * $signed({1'b0, gain});
            if (product_valid) scaled <= product;
        end
        agilephy_wifi_saturate #(.IN_BITS(24), .OUT_BITS(12)) saturate (
            .in(scaled[34:11]), .out(saturated[12*component+:12])
        );
        wire unused = &{1'b0, scaled[10:0]};
    end
    wire unused = &{1'b0, angle[8:0]};
endmodule

`default_nettype wire
