// SPDX-License-Identifier: GPL-3.0-or-later
// Demodulates and decodes a frame from its FFT windows to its PSDU, one symbol at a time.
// `frame_detected` restarts it from any state.
// Format:     `csi` outputs the 52 gains of the L-LTF in the equalizer's order, before
//             `signal_decoded`.
// Throughput: under 270 clocks per symbol.
`default_nettype none

module agilephy_wifi_demodulator (
    input  wire         clk,
    input  wire         clear,  // High with `frame_detected`, and to abort a frame.
    input  wire         frame_detected,
    output wire         busy,
    output wire         in_signal,  // From `frame_detected` to `signal_decoded`.
    output wire         has_second_stf,  // From the first QBPSK symbol to `clear`.
    output wire         window_request,
    output logic [ 6:0] window_gap,
    output wire         window_is_short_gi,
    output wire  [ 6:0] drift,
    input  wire         window_start,
    input  wire         in_valid,
    input  wire  [23:0] in,
    output wire         csi_valid,
    output wire  [31:0] csi,
    output wire  [31:0] signal_energy,
    output wire  [31:0] noise_energy,
    output wire  [16:0] pilot_power,
    output wire         signal_decoded,  // Pulse; the next three ports then describe SIGNAL.
    output wire         signal_ok,
    output wire  [ 4:0] rate,
    output wire  [15:0] psdu_octets,
    output wire         is_aggregated,
    output wire         is_short_gi,
    output wire         is_smoothing_off,
    output logic        is_unsupported,  // VHT, or an HT-SIG that is not valid.
    output logic        ppdu_skipped,  // Pulses for such an HT-SIG.
    output logic        psdu_start,  // Pulse; `rate` to `is_smoothing_off` then describe the PSDU.
    input  wire         out_ready,  // Permits an octet 2 clocks later.
    output wire         out_valid,
    output wire         out_last,
    output wire  [ 7:0] out
);
    `include "agilephy_wifi_standard.vh"
    localparam [2:0] IDLE = 0, WINDOW = 1, TRANSFORM = 2, CHANNEL = 3, TRACK = 4, DEMAP = 5;
    localparam [2:0] WAIT_DECODER = 6, PARSE_HEADER = 7;
    // The two symbols after a SIGNAL of 6 Mb/s are DATA unless one of them is QBPSK.
    localparam [2:0] SIGNAL = 0, HT_SIG2 = 1, HT_LTF = 2, DATA_OR_HT_SIG1 = 4, DATA_OR_VHT = 5;
    localparam [2:0] DATA = 6;
    localparam [1:0] TRAINING_SYMBOLS = 2;  // The FFT processes these and SIGNAL back to back.

    logic [16:0] field_octets;
    logic [6:0] llr_valid;  // Bit n: a data point entered the demappers n + 1 clocks ago.
    logic [2:0] state, field;
    logic [1:0] window_count, transform_count;  // Both saturate at TRAINING_SYMBOLS.
    logic [1:0] modulation, octet_phase;
    logic start_pilots, start_data, start_symbol, start_field, start_ht, symbol_is_qbpsk, demapping;

    wire [63:0] decisions;
    wire [35:0] spectrum, point;
    wire [17:0] phase, slope, weight;
    wire [14:0] llrs_re, llrs_im;
    wire [7:0] octet;
    wire [5:0] bin, gain_bin;
    wire [4:0] a, b;
    wire bin_valid, channel_ready, gain_valid, point_valid, tracker_done, deinterleaving, is_qbpsk;
    wire step_valid, decisions_valid, octet_valid, octet_last, header_decoded;

    wire [31:0] carrier = {spectrum[35:20], spectrum[17:2]};
    wire transform_done = bin_valid && bin == 63;
    wire in_header = field == SIGNAL || field == HT_SIG2;

    assign busy = state != IDLE;
    assign in_signal = busy && field == SIGNAL;
    assign has_second_stf = field == HT_SIG2 || rate[4] || is_unsupported;
    assign window_request = state == WINDOW;
    assign window_is_short_gi = is_short_gi && field == DATA;
    assign drift = slope[17:11];
    assign csi_valid = gain_valid && field == SIGNAL;
    assign signal_decoded = header_decoded && field == SIGNAL;

    agilephy_wifi_fft fft (
        .clk, .rst(clear), .in_valid, .in, .out_valid(bin_valid), .out_bin(bin), .out(spectrum)
    );
    agilephy_wifi_estimator estimator (
        .clk, .clear, .start_ht, .in_valid(bin_valid), .in_bin(bin), .in(carrier),
        .ready(channel_ready), .bin(gain_bin), .gain(csi), .signal_energy, .noise_energy
    );
    agilephy_wifi_equalizer equalizer (
        .clk, .clear, .is_ht(rate[4]), .in_valid(bin_valid), .in_bin(bin), .in(carrier),
        .start_pilots, .start_data, .phase, .slope, .gain_bin, .gain(csi), .gain_valid,
        .out_valid(point_valid), .out(point), .weight
    );
    agilephy_wifi_tracker tracker (
        .clk, .clear, .wide_bandwidth(modulation == QAM64), .rebase(start_ht), .start(start_pilots),
        .in_valid(point_valid), .in(point), .done(tracker_done), .phase, .slope, .pilot_power
    );
    agilephy_wifi_demapper demapper_re (
        .clk, .enable(demapping), .modulation, .in(point[35:18]), .weight, .out(llrs_re)
    );
    agilephy_wifi_demapper demapper_im (
        .clk, .enable(demapping), .modulation, .in(point[17:0]), .weight, .out(llrs_im)
    );
    agilephy_wifi_qbpsk_detector qbpsk_detector (
        .clk, .start(start_data), .in_valid(llr_valid[4]), .re(llrs_re[4:0]), .im(llrs_im[4:0]),
        .is_qbpsk
    );
    agilephy_wifi_deinterleaver deinterleaver (
        .clk, .clear, .in_valid(llr_valid[4]), .in({llrs_im, llrs_re}), .start(start_symbol), .rate,
        .is_qbpsk(symbol_is_qbpsk), .busy(deinterleaving), .out_valid(step_valid), .a, .b
    );
    agilephy_wifi_trellis trellis (
        .clk, .start(start_field), .in_valid(step_valid), .a, .b, .out_valid(decisions_valid),
        .decisions
    );
    // DATA has 22 bits besides the PSDU, so skipping two steps aligns its octets.
    agilephy_wifi_traceback traceback (
        .clk, .start(start_field), .octet_count(field_octets),
        .skipped_steps({1'b0, !in_header, 1'b0}), .in_valid(decisions_valid), .decisions,
        .out_ready(out_ready && octet_phase == 0), .out_valid(octet_valid), .out_last(octet_last),
        .out(octet)
    );
    agilephy_wifi_signal_parser signal_parser (
        .clk, .clear, .is_ht_sig(field == HT_SIG2), .in_valid(octet_valid && state == PARSE_HEADER),
        .in_last(octet_last), .in(octet), .decoded(header_decoded), .is_valid(signal_ok), .rate,
        .octet_count(psdu_octets), .is_aggregated, .is_short_gi, .is_smoothing_off
    );
    agilephy_wifi_descrambler descrambler (
        .clk, .start(clear || field < DATA_OR_HT_SIG1), .in_valid(octet_valid),
        .in_last(octet_last), .in(octet), .out_valid, .out_last, .out
    );

    always_ff @(posedge clk) begin
        {start_pilots, start_data, start_symbol, start_field, start_ht} <= '0;
        {psdu_start, ppdu_skipped} <= '0;
        {modulation, demapping} <= {get_modulation(rate), state == DEMAP};
        llr_valid <= {llr_valid[5:0], point_valid && demapping};
        field_octets <= field == SIGNAL ? 3 : field == HT_SIG2 ? 6 : 17'(psdu_octets) + 17'd3;
        octet_phase <= is_aggregated ? octet_phase + 1'b1 : '0;
        // The gap before the HT-LTF includes the HT-STF.
        window_gap <= window_count != TRAINING_SYMBOLS ? 0 : field == HT_LTF ? 96
            : window_is_short_gi ? 8 : 16;
        if (window_start && window_count != TRAINING_SYMBOLS) window_count <= window_count + 1'b1;
        if (transform_done && transform_count != TRAINING_SYMBOLS)
            transform_count <= transform_count + 1'b1;
        case (state)
            WINDOW: if (window_start && window_count == TRAINING_SYMBOLS) state <= TRANSFORM;
            TRANSFORM: if (transform_done && transform_count == TRAINING_SYMBOLS) state <= CHANNEL;
            CHANNEL:
            if (channel_ready && field == HT_LTF) {state, field} <= {WINDOW, DATA};
            else if (channel_ready) {state, start_pilots} <= {TRACK, 1'b1};
            TRACK: if (tracker_done) {state, start_data} <= {DEMAP, 1'b1};
            DEMAP: if (llr_valid[6:5] == 2'b10) state <= WAIT_DECODER;
            WAIT_DECODER:
            if (!deinterleaving) begin
                {state, start_symbol} <= {in_header ? PARSE_HEADER : WINDOW, 1'b1};
                symbol_is_qbpsk <= field == HT_SIG2 || field == DATA_OR_HT_SIG1 && is_qbpsk;
                if (field == DATA_OR_HT_SIG1)
                    {field, start_field, psdu_start} <=
                        {is_qbpsk ? HT_SIG2 : DATA_OR_VHT, is_qbpsk, !is_qbpsk};
                if (field == DATA_OR_VHT) {field, is_unsupported} <= {DATA, is_qbpsk};
            end
            PARSE_HEADER:
            if (header_decoded) begin
                {state, start_field} <= {signal_ok ? WINDOW : IDLE, 1'b1};
                if (field == HT_SIG2) begin
                    {field, start_ht, psdu_start} <= {HT_LTF, signal_ok, signal_ok};
                    {is_unsupported, ppdu_skipped} <= {2{!signal_ok}};
                end else if (rate[3:0] == SIGNAL_RATE) field <= DATA_OR_HT_SIG1;
                else {field, psdu_start} <= {DATA, signal_ok};
            end
            default: ;
        endcase
        if (out_valid && out_last) state <= IDLE;
        if (clear) begin
            {state, field, start_field} <= {frame_detected ? WINDOW : IDLE, SIGNAL, 1'b1};
            {window_count, transform_count, llr_valid, is_unsupported, ppdu_skipped} <= '0;
            {start_pilots, start_data, start_symbol, start_ht, psdu_start, demapping} <= '0;
        end
    end

    wire unused = &{1'b0, spectrum[19:18], spectrum[1:0]};
endmodule

`default_nettype wire
