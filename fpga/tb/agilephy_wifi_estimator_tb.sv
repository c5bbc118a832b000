// SPDX-License-Identifier: GPL-3.0-or-later
// Input: {bin, real, imaginary} of 6, 16 and 16 bits, for two symbols. Each further word requests
// the gain of its bin, but one with bit 38 set announces the 64 words of an HT-LTF.
// Output: {noise_energy, gain} of 32 bits each.
`default_nettype none

module agilephy_wifi_estimator_tb (
    `include "agilephy_wifi_tb_ports.vh"
);
    logic [7:0] count;
    logic [1:0] response_valid;
    wire ready;
    wire start_ht = s_axis_tvalid && ready && s_axis_tdata[38];

    agilephy_wifi_estimator estimator (
        .clk, .clear(rst), .start_ht, .in_valid(s_axis_tvalid && count < 128),
        .in_bin(s_axis_tdata[37:32]), .in(s_axis_tdata[31:0]), .ready, .bin(s_axis_tdata[37:32]),
        .gain(m_axis_tdata[31:0]), .signal_energy(), .noise_energy(m_axis_tdata[63:32])
    );
    always_ff @(posedge clk) begin
        count <= rst ? '0 : start_ht ? 8'd64 : count + 8'(s_axis_tvalid && count < 128);
        response_valid <= {response_valid[0], s_axis_tvalid && ready && !start_ht};
    end
    assign m_axis_tvalid = response_valid[1];
    assign {s_axis_tready, m_axis_tlast, reg_rdata, error} = {count < 128 || ready, 1'b1, 33'b0};
endmodule

`default_nettype wire
