// SPDX-License-Identifier: GPL-3.0-or-later
// Input: sc16. Output, for each preamble: {sample_count, gain, cfo} of 32, 17 and 15 bits.
`default_nettype none

module agilephy_wifi_synchronizer_tb (
    `include "agilephy_wifi_tb_ports.vh"
);
    logic [31:0] sample, sample_count;
    logic [2:0] transfer_history;
    wire transfer = s_axis_tvalid && s_axis_tready;

    agilephy_wifi_synchronizer synchronizer (
        .clk, .rst, .enable(transfer_history[1]), .in(sample), .has_second_stf(1'b0), .armed(),
        .stf_present(), .level(), .magnitude(),
        .frame_detected(m_axis_tvalid), .gain(m_axis_tdata[31:15]), .cfo(m_axis_tdata[14:0])
    );
    always_ff @(posedge clk) begin
        if (transfer) sample <= s_axis_tdata[31:0];
        transfer_history <= rst ? '0 : {transfer_history[1:0], transfer};
        sample_count <= rst ? '0 : sample_count + 32'(transfer);
    end
    assign m_axis_tdata[63:32] = sample_count;
    assign {s_axis_tready, m_axis_tlast, reg_rdata, error} = {transfer_history == 0, 1'b1, 33'b0};
endmodule

`default_nettype wire
