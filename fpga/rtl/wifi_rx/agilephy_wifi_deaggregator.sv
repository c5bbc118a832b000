// SPDX-License-Identifier: GPL-3.0-or-later
// Splits a PSDU into MPDUs, packs each into words and checks its FCS (9.2.4.8, 9.7). In an A-MPDU
// every word between two MPDUs is tested as a delimiter, so a corrupt one loses only its own MPDU.
// Format:     output little-endian, zero-padded. `fcs_ok` is valid with the last word.
// Latency:    1 clock to a word, 2 from a delimiter to `mpdu_start`.
// Throughput: one octet per clock, but one per 4 clocks in an A-MPDU.
`default_nettype none

module agilephy_wifi_deaggregator (
    input  wire         clk,
    input  wire         clear,
    input  wire         psdu_start,
    input  wire         is_aggregated,
    input  wire  [11:0] psdu_octets,  // Unless `is_aggregated`.
    input  wire         in_valid,
    input  wire         in_last,
    input  wire  [ 7:0] in,
    output logic        psdu_done,
    output logic        mpdu_start,
    output logic [11:0] mpdu_octets,  // Stable from `mpdu_start`.
    output logic        out_valid,
    output logic        out_last,
    output logic [31:0] out,
    output wire         fcs_ok
);
    `include "agilephy_wifi_standard.vh"
    localparam [31:0] POLYNOMIAL = 32'hedb88320, RESIDUE = 32'hdebb20e3;
    localparam [7:0] DELIMITER_SIGNATURE = 8'h4e;

    function automatic [31:0] update_crc(input [31:0] previous, input [7:0] octet);
        update_crc = previous ^ 32'(octet);
        for (int i = 0; i < 8; i++) update_crc =
            update_crc >> 1 ^ (update_crc[0] ? POLYNOMIAL : '0);
    endfunction

    logic [31:0] crc;
    logic [11:0] octets_remaining;
    logic [1:0] byte_lane;
    logic in_mpdu, is_between_mpdus, has_candidate;

    wire is_last_octet = in_last || octets_remaining == 1;
    // A length too short for an FCS is padding.
    wire is_delimiter =
        out[31:16] == {DELIMITER_SIGNATURE, compute_crc8(34'(out[15:0]), 16)} && out[15:6] != 0;

    always_ff @(posedge clk) begin
        out_valid <= in_valid && in_mpdu && (byte_lane == 3 || is_last_octet);
        has_candidate <= in_valid && byte_lane == 3 && is_between_mpdus && !in_last;
        psdu_done <= in_valid && in_last;
        if (in_valid) begin
            for (int i = 0; i < 4; i++)
                if (byte_lane == 2'(i)) out[8*i+:8] <= in;
                else if (byte_lane == 0) out[8*i+:8] <= '0;
            {crc, byte_lane, out_last} <= {update_crc(crc, in), byte_lane + 1'b1, is_last_octet};
            octets_remaining <= octets_remaining - 1'b1;
            if (byte_lane == 0) is_between_mpdus <= !in_mpdu;
            if (is_last_octet) in_mpdu <= 0;
        end
        mpdu_start <= is_aggregated ? has_candidate && is_delimiter : psdu_start;
        if (has_candidate || psdu_start) mpdu_octets <= is_aggregated ? out[15:4] : psdu_octets;
        if (mpdu_start) {in_mpdu, octets_remaining, crc} <= {1'b1, mpdu_octets, 32'hffffffff};
        if (clear) {byte_lane, in_mpdu, has_candidate, mpdu_start, psdu_done, out_valid} <= '0;
    end

    assign fcs_ok = crc == RESIDUE;
endmodule

`default_nettype wire
