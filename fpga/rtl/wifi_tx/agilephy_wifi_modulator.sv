// SPDX-License-Identifier: GPL-3.0-or-later
// Turns one request into the samples of its PPDU. It encodes a symbol while it maps the previous.
// Format:     the header is constant while `rst` is low; out sc16.
// Latency:    about 150 clocks from the end of `rst` to the first sample.
// Throughput: a symbol in 4 clocks more than its coded bits, and in at least 110.
`default_nettype none

module agilephy_wifi_modulator (
    input  wire        clk,
    input  wire        rst,  // Asserted between frames, for at least 3 clocks.
    input  wire [15:0] signal_word,
    input  wire [ 4:0] rate,
    input  wire [15:0] octet_count,
    input  wire        is_aggregated,
    input  wire        is_short_gi,
    input  wire [ 6:0] seed,
    input  wire [15:0] gain,
    output wire        next_word,
    input  wire [31:0] word,
    output wire [31:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready
);
    `include "agilephy_wifi_standard.vh"
    localparam [1:0] NEXT_SYMBOL = 0, ENCODE = 1, WAIT_BUFFER = 2, DRAIN = 3;
    localparam [2:0] L_STF = 0, L_LTF = 1, SIGNAL = 2, HT_SIG1 = 3, HT_SIG2 = 4, HT_STF = 5;
    localparam [2:0] HT_LTF = 6, DATA = 7;

    logic [2:0] field;
    logic [1:0] state;
    logic start;

    wire [17:0] sample_re, sample_im;
    wire [11:0] bin_re, bin_im;
    wire [7:0] octet;
    wire [5:0] carrier, sample_index;
    wire [2:0] bit_index;
    wire [1:0] modulation;
    wire next_octet, is_scrambled, is_tail, coded_valid, coded_bit, coded_last, finished;
    wire mapping, has_space, bins_valid, samples_valid;

    wire is_ht = rate[4];
    wire is_stf = field == L_STF || field == HT_STF, is_ltf = field == L_LTF || field == HT_LTF;
    wire [7:0] symbol_samples = field <= L_LTF ? 160 : field == DATA && is_short_gi ? 72 : 80;

    agilephy_wifi_octet_source octet_source (
        .clk, .rst, .signal_word, .rate, .octet_count, .is_aggregated, .is_short_gi, .next_word,
        .word, .advance(next_octet), .octet, .is_scrambled, .is_tail
    );
    agilephy_wifi_encoder encoder (
        .clk, .rst, .seed, .next_octet, .octet, .is_scrambled, .is_tail,
        .start(state == NEXT_SYMBOL && !is_stf && !is_ltf),
        .rate(field == DATA ? rate : 5'(SIGNAL_RATE)), .out_valid(coded_valid), .out_bit(coded_bit),
        .out_carrier(carrier), .out_bit_index(bit_index), .out_last(coded_last), .modulation,
        .finished
    );
    agilephy_wifi_mapper mapper (
        .clk, .rst, .in_valid(coded_valid), .in_bit(coded_bit), .in_carrier(carrier),
        .in_bit_index(bit_index), .start, .is_stf, .is_ltf,
        .is_qbpsk(field == HT_SIG1 || field == HT_SIG2), .is_ht(is_ht && field >= HT_LTF),
        .modulation, .busy(mapping), .out_valid(bins_valid), .out({bin_re, bin_im})
    );
    // Swapping the real and imaginary components at the input and output gives the inverse FFT.
    agilephy_wifi_fft fft (
        .clk, .rst, .in_valid(bins_valid), .in({bin_im, bin_re}), .out_valid(samples_valid),
        .out_bin(sample_index), .out({sample_im, sample_re})
    );
    agilephy_wifi_cp_inserter cp_inserter (
        .clk, .rst, .gain, .is_windowed(!is_ht), .has_space, .reserve(start),
        .reserve_last(finished), .reserve_samples(symbol_samples), .in_valid(samples_valid),
        .in_index(sample_index), .in({sample_re, sample_im}), .m_axis_tdata, .m_axis_tlast,
        .m_axis_tvalid, .m_axis_tready
    );

    always_ff @(posedge clk) begin
        start <= state == WAIT_BUFFER && has_space && !mapping && !start;
        if (state == NEXT_SYMBOL) state <= is_stf || is_ltf ? WAIT_BUFFER : ENCODE;
        if (coded_last) state <= WAIT_BUFFER;
        if (start) begin
            state <= finished ? DRAIN : NEXT_SYMBOL;
            field <= field == DATA || field == SIGNAL && !is_ht ? DATA : field + 1'b1;
        end
        if (rst) {state, field, start} <= {NEXT_SYMBOL, L_STF, 1'b0};
    end
endmodule

`default_nettype wire
