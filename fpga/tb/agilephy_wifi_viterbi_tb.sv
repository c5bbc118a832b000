// SPDX-License-Identifier: GPL-3.0-or-later
// Input: {octet_count, b, a} of 13, 5 and 5 bits, one field per packet. Output: the decoded octets.
`default_nettype none

module agilephy_wifi_viterbi_tb (
    `include "agilephy_wifi_tb_ports.vh"
);
    logic [12:0] octet_count;
    logic input_done;
    wire [63:0] decisions;
    wire decisions_valid, last;
    wire in_transfer = s_axis_tvalid && s_axis_tready, start = rst || m_axis_tvalid && last;

    agilephy_wifi_trellis trellis (
        .clk, .start, .in_valid(in_transfer), .a(s_axis_tdata[4:0]), .b(s_axis_tdata[9:5]),
        .out_valid(decisions_valid), .decisions
    );
    agilephy_wifi_traceback traceback (
        .clk, .start, .octet_count(17'(octet_count)), .skipped_steps(3'd0),
        .in_valid(decisions_valid), .decisions, .out_ready(1'b1), .out_valid(m_axis_tvalid),
        .out_last(last), .out(m_axis_tdata[7:0])
    );
    always_ff @(posedge clk)
        if (start) {octet_count, input_done} <= {13'd1, 1'b0};
        else if (in_transfer) {octet_count, input_done} <= {s_axis_tdata[22:10], s_axis_tlast};
    assign m_axis_tdata[63:8] = '0;
    assign {s_axis_tready, m_axis_tlast, reg_rdata, error} = {!input_done, last, 33'b0};
endmodule

`default_nettype wire
