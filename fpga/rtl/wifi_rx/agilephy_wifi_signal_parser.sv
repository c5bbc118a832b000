// SPDX-License-Identifier: GPL-3.0-or-later
// Parses and validates SIGNAL (17.3.4) and HT-SIG (19.3.9.4.3) from the traceback's octets.
// Format:     each field follows 6 padding bits. `rate` is that of SIGNAL itself after `clear`.
// Latency:    `decoded` pulses 2 clocks after the last octet; the other outputs then hold.
`default_nettype none

module agilephy_wifi_signal_parser (
    input  wire         clk,
    input  wire         clear,
    input  wire         is_ht_sig,
    input  wire         in_valid,
    input  wire         in_last,
    input  wire  [ 7:0] in,
    output logic        decoded,
    output logic        is_valid,  // And, for HT-SIG, describes a PPDU that the core can decode.
    output logic [ 4:0] rate,
    output logic [15:0] octet_count,
    output logic        is_aggregated,
    output logic        is_short_gi,
    output logic        is_smoothing_off
);
    `include "agilephy_wifi_standard.vh"
    // Extension streams, LDPC, STBC, 40 MHz, and an MCS above 7.
    localparam [33:0] UNSUPPORTED_BITS = 34'h3_7000_00f8;

    logic [47:0] bits;
    logic complete;

    wire [17:0] signal_field = bits[47:30];
    wire [33:0] ht_sig = bits[39:6];
    wire signal_ok =
        signal_field[3] && !signal_field[4] && signal_field[16:5] != 0 && !(^signal_field);
    // Only an A-MPDU may exceed 4095 octets, because a packet must fit in the output FIFO.
    wire ht_sig_ok = (ht_sig & UNSUPPORTED_BITS) == 0 && ht_sig[23:8] != 0
        && (ht_sig[27] || ht_sig[23:20] == 0)
        && bits[47:40] == compute_crc8(ht_sig & ~UNSUPPORTED_BITS, 34);

    always_ff @(posedge clk) begin
        if (in_valid) bits <= {in, bits[47:8]};
        {decoded, complete} <= {complete, in_valid && in_last};
        if (complete && is_ht_sig) begin
            {is_valid, rate, octet_count} <= {ht_sig_ok, 2'b10, ht_sig[2:0], ht_sig[23:8]};
            {is_short_gi, is_aggregated, is_smoothing_off} <= {ht_sig[31], ht_sig[27], !ht_sig[24]};
        end else if (complete)
            {is_valid, rate[3:0], octet_count} <=
                {signal_ok, signal_field[3:0], 4'b0, signal_field[16:5]};
        if (clear) begin
            rate <= 5'(SIGNAL_RATE);
            {decoded, complete, is_aggregated, is_short_gi, is_smoothing_off} <= '0;
        end
    end

    wire unused = &{1'b0, bits[5:0]};
endmodule

`default_nettype wire
