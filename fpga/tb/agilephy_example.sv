// SPDX-License-Identifier: GPL-3.0-or-later
// A minimal core, for testing the offload path and as a template: it adds the `offset` register to
// each word, and copies its sideband input to its sideband output. tests/support/example_core.py
// is its description.
// Latency:    1 clock.
// Throughput: 1 word per clock.
`default_nettype none

module agilephy_example #(
    parameter integer BITS = 32
) (
    input  wire            clk,
    input  wire            rst,
    input  wire [BITS-1:0] s_axis_tdata,
    input  wire            s_axis_tlast,
    input  wire            s_axis_tvalid,
    output wire            s_axis_tready,
    input  wire [    63:0] s_axis_ttime,
    input  wire            s_axis_thas_time,
    output reg  [BITS-1:0] m_axis_tdata,
    output reg             m_axis_tlast,
    output reg             m_axis_tvalid,
    input  wire            m_axis_tready,
    output reg  [    63:0] m_axis_ttime,
    output reg             m_axis_thas_time,
    input  wire [    63:0] sideband_in,
    output reg  [    63:0] sideband_out,
    input  wire [    15:0] reg_addr,
    input  wire [    31:0] reg_wdata,
    input  wire            reg_write,
    output reg  [    31:0] reg_rdata,
    output wire [     0:0] error
);
    `include "agilephy_example.vh"

    reg signed [7:0] offset;
    reg [31:0] timed_words;
    reg [31:0] scratch[0:MEM_SCRATCH_WORDS-1];
    reg first;
    wire [7:0] square;
    agilephy_example_squares squares (.clk, .en(1'b1), .addr(offset[3:0]), .data(square));

    wire write_offset = reg_write && reg_addr == REG_OFFSET;
    wire in_range = $signed(reg_wdata) >= $signed(REG_OFFSET_MIN)
        && $signed(reg_wdata) <= $signed(REG_OFFSET_MAX);
    wire in_scratch = reg_addr[15:4] == MEM_SCRATCH[15:4];
    assign error[ERROR_REGISTER] = write_offset && !in_range;
    assign s_axis_tready = m_axis_tready || !m_axis_tvalid;

    always @(posedge clk) begin
        sideband_out <= sideband_in;
        if (s_axis_tready) m_axis_tvalid <= s_axis_tvalid;
        if (s_axis_tready && s_axis_tvalid) begin
            m_axis_tdata <= s_axis_tdata + {{BITS - 8{offset[7]}}, offset};
            m_axis_tlast <= s_axis_tlast;
            first <= s_axis_tlast;
            if (first) {m_axis_thas_time, m_axis_ttime} <= {s_axis_thas_time, s_axis_ttime};
            if (s_axis_thas_time) timed_words <= timed_words + 1;
        end
        if (write_offset && in_range) offset <= reg_wdata[7:0];
        if (reg_write && in_scratch) scratch[reg_addr[3:0]] <= reg_wdata;
        case (reg_addr)
            REG_OFFSET: reg_rdata <= {{24{offset[7]}}, offset};
            REG_SQUARE: reg_rdata <= {24'd0, square};
            REG_TIMED_WORDS: reg_rdata <= timed_words;
            default: reg_rdata <= scratch[reg_addr[3:0]];
        endcase
        if (rst) begin
            m_axis_tvalid <= 0;
            first <= 1;
            timed_words <= 0;
            offset <= REG_OFFSET_DEFAULT[7:0];
        end
    end
endmodule

`default_nettype wire
