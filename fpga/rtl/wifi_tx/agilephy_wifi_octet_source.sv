// SPDX-License-Identifier: GPL-3.0-or-later
// Outputs the octets of SIGNAL, HT-SIG (19.3.9.4.3), SERVICE and the PSDU, then zeros.
// Latency:    the outputs are valid 3 clocks after `rst` rises, and 5 after `advance`.
`default_nettype none

module agilephy_wifi_octet_source (
    input  wire         clk,
    input  wire         rst,  // Asserted between frames; the header is valid before it ends.
    input  wire  [15:0] signal_word,
    input  wire  [ 4:0] rate,
    input  wire  [15:0] octet_count,
    input  wire         is_aggregated,
    input  wire         is_short_gi,
    output logic        next_word,
    input  wire  [31:0] word,
    input  wire         advance,
    output logic [ 7:0] octet,
    output logic        is_scrambled,
    output logic        is_tail  // The octet starts with the six tail bits.
);
    `include "agilephy_wifi_standard.vh"
    localparam [3:0] LAST_SIGNAL = 2, SERVICE = 9, PSDU = 11, TAIL = 12, PAD = 13;

    logic [15:0] psdu_index;
    logic [7:0] crc, psdu_octet;
    logic [3:0] state;  // The octet's index before the PSDU, then PSDU, TAIL and PAD.
    logic parity, at_last_octet;

    // Smoothing, not sounding and the reserved bit are 1; 20 MHz, no STBC, BCC.
    wire [33:0] ht_sig =
        {2'b0, is_short_gi, 3'b0, is_aggregated, 3'b111, octet_count, 5'b0, rate[2:0]};
    wire [127:0] header_bits =
        {62'b0, crc, ht_sig, 6'b0, parity, signal_word[11:0], 1'b0, signal_word[15:12]};

    always_ff @(posedge clk) begin
        {crc, parity} <= {compute_crc8(ht_sig, 34), ^signal_word};
        psdu_octet <= word[8*psdu_index[1:0]+:8];
        octet <= state == PSDU ? psdu_octet : header_bits[8*state+:8];
        {is_scrambled, is_tail} <= {state >= SERVICE, state == TAIL};
        at_last_octet <= psdu_index + 1'b1 == octet_count;
        next_word <= advance && state == PSDU && psdu_index[1:0] == 3;
        if (advance) begin
            if (state == PSDU) psdu_index <= psdu_index + 1'b1;
            if (state == LAST_SIGNAL && !rate[4]) state <= SERVICE;
            else if (state == PSDU ? at_last_octet : state != PAD) state <= state + 1'b1;
        end
        if (rst) {state, psdu_index, next_word} <= '0;
    end

    wire unused = &{1'b0, rate[3]};
endmodule

`default_nettype wire
