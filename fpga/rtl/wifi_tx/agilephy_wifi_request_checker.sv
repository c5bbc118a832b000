// SPDX-License-Identifier: GPL-3.0-or-later
// Validates each request while it is written to a packet FIFO, and commits or discards it.
// Latency:    1 clock to `out`, and 2 from the last word to `commit`.
// Throughput: one word per clock, with 2 idle clocks after each request.
`default_nettype none

module agilephy_wifi_request_checker (
    input  wire         clk,
    input  wire         rst,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    input  wire         has_space,  // For 8 more words.
    output logic        out_valid,
    output logic        out_last,
    output logic [31:0] out,
    output logic        commit,
    output wire         discard,
    output logic        length_error,
    output logic        header_error
);
    `include "agilephy_wifi_standard.vh"
    `include "agilephy_wifi_tx.vh"
    localparam [2:0] LAST_NON_HT_WORD = 3, HT_WORD = 4, PSDU = 5;

    logic [13:0] words_remaining;  // After the next PSDU word.
    logic [2:0] state;  // The index of the next header word; PSDU; PSDU + 1 past its end.
    logic is_ht, header_ok, accepted;

    wire transfer = s_axis_tvalid && s_axis_tready;
    wire at_end = state == PSDU && words_remaining == 0;
    wire [11:0] signal_octets = s_axis_tdata[11:0];
    wire [15:0] ht_octets = s_axis_tdata[23:8];
    wire [3:0] rate = s_axis_tdata[15:12];

    assign discard = length_error || header_error;

    always_ff @(posedge clk) begin
        s_axis_tready <= has_space && !(transfer && s_axis_tlast) && !accepted;
        {out, out_last} <= {s_axis_tdata, s_axis_tlast};
        out_valid <= transfer && (state < PSDU || state == PSDU && header_ok);
        {commit, accepted, length_error, header_error} <= {accepted, 3'b0};
        if (transfer) begin
            if (state == LAST_NON_HT_WORD && !is_ht) state <= PSDU;
            else if (state < PSDU || at_end) state <= state + 1'b1;
            if (state == 0) begin
                is_ht <= s_axis_tdata[24];
                header_ok <= signal_octets != 0 && s_axis_tdata[22:16] != 0
                    && (s_axis_tdata[24] ? rate == SIGNAL_RATE : rate[3]);
                words_remaining <= {2'b0, 12'(signal_octets - 1'b1) >> 2};
            end
            if (state == HT_WORD) begin
                if (s_axis_tdata[7:3] != 0 || ht_octets == 0 || ht_octets > 16'(MAX_HT_PSDU_OCTETS))
                    header_ok <= 0;
                words_remaining <= 14'(16'(ht_octets - 1'b1) >> 2);
            end
            if (state == PSDU) words_remaining <= words_remaining - 1'b1;
            if (s_axis_tlast) begin
                state <= 0;
                {accepted, length_error, header_error} <=
                    {at_end && header_ok, !at_end, at_end && !header_ok};
            end
        end
        if (rst) {state, s_axis_tready, out_valid, accepted, commit, length_error, header_error} <=
            '0;
    end
endmodule

`default_nettype wire
