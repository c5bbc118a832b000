// SPDX-License-Identifier: GPL-3.0-or-later
// Input: {modulation, weight, value} of 2, 18 and 18 bits. Output, 5 words later: three LLRs.
`default_nettype none

module agilephy_wifi_demapper_tb (
    `include "agilephy_wifi_tb_ports.vh"
);
    agilephy_wifi_demapper demapper (
        .clk, .enable(s_axis_tvalid), .modulation(s_axis_tdata[37:36]),
        .weight(s_axis_tdata[35:18]), .in(s_axis_tdata[17:0]), .out(m_axis_tdata[14:0])
    );
    assign {m_axis_tvalid, m_axis_tdata[63:15]} = {s_axis_tvalid, 49'b0};
    assign {s_axis_tready, m_axis_tlast, reg_rdata, error} = {1'b1, 1'b1, 33'b0};
endmodule

`default_nettype wire
