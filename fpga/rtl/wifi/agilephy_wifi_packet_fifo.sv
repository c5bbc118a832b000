// SPDX-License-Identifier: GPL-3.0-or-later
// A packet FIFO with rollback: words are readable only after `commit`, and `discard` drops the
// uncommitted words.
// Latency:    3 clocks from `commit`, then one word per clock.
`default_nettype none

module agilephy_wifi_packet_fifo #(
    parameter integer DEPTH = 2048,
    parameter integer RESERVED_WORDS = 1024
) (
    input  wire         clk,
    input  wire         rst,
    output logic        has_space,  // For RESERVED_WORDS words; the writer must check it.
    input  wire         in_valid,
    input  wire         in_last,
    input  wire  [31:0] in,
    input  wire         commit,  // Commits the words written before this clock.
    input  wire         discard,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
    localparam integer ADDRESS_BITS = $clog2(DEPTH);

    // A word is never read while it is written.
    (* no_rw_check *) logic [32:0] words[DEPTH];
    logic [ADDRESS_BITS-1:0] write_pointer, commit_pointer, read_pointer;
    wire advance = !m_axis_tvalid || m_axis_tready;

    always_ff @(posedge clk) begin
        has_space <= write_pointer - read_pointer < ADDRESS_BITS'(DEPTH - RESERVED_WORDS);
        if (advance) begin
            {m_axis_tlast, m_axis_tdata} <= words[read_pointer];
            m_axis_tvalid <= read_pointer != commit_pointer;
            if (read_pointer != commit_pointer) read_pointer <= read_pointer + 1'b1;
        end
        if (in_valid) begin
            words[write_pointer] <= {in_last, in};
            write_pointer <= write_pointer + 1'b1;
        end
        if (commit) commit_pointer <= write_pointer;
        if (discard) write_pointer <= commit_pointer;
        if (rst) {write_pointer, commit_pointer, read_pointer, m_axis_tvalid} <= '0;
    end
endmodule

`default_nettype wire
