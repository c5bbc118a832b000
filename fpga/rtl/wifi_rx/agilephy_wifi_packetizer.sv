// SPDX-License-Identifier: GPL-3.0-or-later
// Builds one output packet per MPDU, and reports the outcome of each MPDU, and of each PPDU that
// yields none or is aborted.
// A packet is stored until its FCS is known, so that invalid frames do not reach the host. To bound
// the latency, a long packet switches to cut-through CUT_THROUGH_WORDS before its end; its last
// word carries the outcome. If the FIFO has no space for a maximum-length packet, the whole frame
// is dropped.
`default_nettype none

module agilephy_wifi_packetizer (
    input  wire         clk,
    input  wire         rst,
    input  wire         clear,
    input  wire         overrun,
    input  wire         keep_bad_fcs,
    input  wire         csi_valid,
    input  wire  [31:0] csi,
    input  wire         ppdu_start,
    input  wire         ppdu_done,
    input  wire         is_unsupported,
    input  wire         mpdu_start,
    input  wire  [11:0] mpdu_octets,
    output logic        in_header,  // 60 clocks from `mpdu_start`, in which no word may arrive.
    output wire  [ 2:0] header_index,
    input  wire  [31:0] header_word,
    input  wire         word_valid,
    input  wire         word_last,
    input  wire  [31:0] word,
    input  wire         fcs_ok,
    output logic        frame_done,  // Pulse; qualifies the next two.
    output logic [ 1:0] outcome,
    output wire         dropped,
    output wire  [31:0] m_axis_tdata,
    output wire         m_axis_tlast,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
    `include "agilephy_wifi_rx.vh"
    localparam [1:0] FCS_OK = 2'(OUTCOME_FCS_OK), HT = 2'(OUTCOME_HIGH_THROUGHPUT);
    localparam [1:0] FCS_BAD = 2'(OUTCOME_FCS_BAD), TRUNCATED = 2'(OUTCOME_TRUNCATED);
    localparam [9:0] CUT_THROUGH_WORDS = 32;
    localparam [5:0] FIRST_GAIN = 4;  // The 52 gains and the 8 header words then end at index 63.

    (* ram_style = "block", no_rw_check *) logic [31:0] gains[64];
    logic [31:0] gain, header_reg, data;
    logic [9:0] words_remaining;
    logic [5:0] write_index, read_index;
    logic in_ppdu, in_mpdu, has_mpdu, ends_packet, space_reserved, samples_lost, cut_through;
    logic gain_valid, header_valid, valid, last, commit, discard;
    wire has_space;

    wire deliverable = ends_packet && (outcome == FCS_OK || outcome == FCS_BAD && keep_bad_fcs);
    wire delivered = space_reserved && (cut_through || deliverable);
    assign dropped = deliverable && !space_reserved;
    assign header_index = read_index[2:0];

    agilephy_wifi_packet_fifo #(.RESERVED_WORDS(LONGEST_PACKET)) fifo (
        .clk, .rst, .has_space, .in_valid(valid), .in_last(last), .in(data), .commit, .discard,
        .m_axis_tdata, .m_axis_tlast, .m_axis_tvalid, .m_axis_tready
    );

    always_ff @(posedge clk) begin
        if (csi_valid) begin
            gains[write_index] <= csi;
            write_index <= write_index + 1'b1;
        end
        if (in_header) begin
            {gain, header_reg} <= {gains[read_index], header_word};
            {read_index, in_header} <= {read_index + 1'b1, read_index != '1};
        end
        {gain_valid, header_valid} <= {in_header && read_index < 56, in_header && read_index >= 56};

        data <= frame_done ? 32'(outcome) : gain_valid ? gain : header_valid ? header_reg : word;
        valid <= frame_done ? delivered
            : space_reserved && (gain_valid || header_valid || word_valid && in_mpdu);
        last <= frame_done;
        commit <= valid && last || cut_through;
        discard <= frame_done && ends_packet && !delivered;
        {frame_done, ends_packet} <= '0;

        if (overrun) samples_lost <= 1;
        if (ppdu_start) in_ppdu <= 1;
        if (mpdu_start) begin
            {in_mpdu, has_mpdu, in_header, read_index} <= {3'b111, FIRST_GAIN};
            {space_reserved, words_remaining} <= {has_space, mpdu_octets[11:2]};
        end
        outcome <= in_mpdu && fcs_ok ? FCS_OK : is_unsupported ? HT
            : samples_lost ? TRUNCATED : FCS_BAD;
        if (word_valid && in_mpdu) begin
            words_remaining <= words_remaining - 1'b1;
            if (words_remaining == CUT_THROUGH_WORDS && space_reserved && !is_unsupported)
                cut_through <= 1;
            if (word_last) {in_mpdu, frame_done, ends_packet} <= 3'b011;
        end
        if (ppdu_done) in_ppdu <= 0;
        if (ppdu_done && !has_mpdu) frame_done <= 1;
        if (frame_done) cut_through <= 0;
        if (clear) begin
            {in_ppdu, in_mpdu, has_mpdu, in_header, gain_valid, header_valid, samples_lost} <= '0;
            {frame_done, ends_packet, write_index} <= {in_ppdu, in_mpdu, FIRST_GAIN};
            outcome <= is_unsupported ? HT : TRUNCATED;
        end
        if (rst) {frame_done, cut_through, valid, commit, discard} <= '0;
    end

    wire unused = &{1'b0, mpdu_octets[1:0]};
endmodule

`default_nettype wire
