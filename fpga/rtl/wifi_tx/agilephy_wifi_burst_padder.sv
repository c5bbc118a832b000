// SPDX-License-Identifier: GPL-3.0-or-later
// Adds zero samples before and after each burst. A radio's interpolation filters are reset at the
// end of a burst, so without trailing zeros the frame's last samples would not be transmitted.
// Format:     sc16. The counts are constant from the reset before each burst to its last output.
// Latency:    none. The leading zeros start when the first sample is valid, so no gap follows them.
// Throughput: one sample per clock; the input stalls while zeros are output.
`default_nettype none

module agilephy_wifi_burst_padder (
    input  wire        clk,
    input  wire        rst,
    input  wire [ 7:0] leading_count,
    input  wire [ 7:0] trailing_count,
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output wire [31:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready
);
    logic [7:0] zeros_remaining;
    logic is_padding, is_trailing;

    wire is_last_zero = zeros_remaining == 1;

    assign s_axis_tready = m_axis_tready && !is_padding;
    assign m_axis_tvalid = s_axis_tvalid || is_trailing;
    assign m_axis_tdata = is_padding ? '0 : s_axis_tdata;
    assign m_axis_tlast =
        is_padding ? is_trailing && is_last_zero : s_axis_tlast && trailing_count == 0;

    always_ff @(posedge clk) begin
        if (m_axis_tvalid && m_axis_tready) begin
            zeros_remaining <= is_padding ? zeros_remaining - 1'b1 : trailing_count;
            if (is_padding && is_last_zero) {is_padding, is_trailing} <= '0;
            if (!is_padding && s_axis_tlast) {is_padding, is_trailing} <= {2{trailing_count != 0}};
        end
        if (rst)
            {zeros_remaining, is_padding, is_trailing} <= {leading_count, leading_count != 0, 1'b0};
    end
endmodule

`default_nettype wire
