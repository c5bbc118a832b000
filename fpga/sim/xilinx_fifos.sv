// SPDX-License-Identifier: GPL-3.0-or-later
// Models of the dual-clock FIFOs that UHD generates with Xilinx's tools. They have the same
// architecture (first-word fall-through, Gray-coded pointers), so they also estimate resource use.
`default_nettype none

module dual_clock_fifo #(
    parameter integer BITS = 5,
    parameter integer WIDTH = 72
) (
    input wire rst, wr_clk, wr_en, rd_clk, rd_en,
    input wire [WIDTH-1:0] din,
    output reg [WIDTH-1:0] dout,
    output wire full,
    output reg empty
);
    reg [WIDTH-1:0] words[0:2**BITS-1];
    reg [BITS:0] write_pointer, read_pointer, write_gray, read_gray;
    reg [BITS:0] write_sync1, write_sync2, read_sync1, read_sync2;
    wire write = wr_en && !full;
    wire fetch = (empty || rd_en) && read_gray != write_sync2;
    wire [BITS:0] write_next = write_pointer + write, read_next = read_pointer + fetch;
    assign full = rst || write_gray == {~read_sync2[BITS:BITS-1], read_sync2[BITS-2:0]};

    always @(posedge wr_clk) begin
        if (write) words[write_pointer[BITS-1:0]] <= din;
        {write_pointer, write_gray} <= {write_next, write_next ^ write_next >> 1};
        {read_sync2, read_sync1} <= {read_sync1, read_gray};
        if (rst) {write_pointer, write_gray, read_sync1, read_sync2} <= 0;
    end
    always @(posedge rd_clk) begin
        if (fetch) dout <= words[read_pointer[BITS-1:0]];
        empty <= rst || !fetch && (empty || rd_en);
        {read_pointer, read_gray} <= {read_next, read_next ^ read_next >> 1};
        {write_sync2, write_sync1} <= {write_sync1, write_gray};
        if (rst) {read_pointer, read_gray, write_sync1, write_sync2} <= 0;
    end
endmodule

`define UHD_FIFO(name, bits) \
module name ( \
    input wire rst, wr_clk, wr_en, rd_clk, rd_en, input wire [71:0] din, \
    output wire [71:0] dout, output wire full, empty, \
    output wire [bits:0] wr_data_count, rd_data_count \
); \
    dual_clock_fifo #(.BITS(bits)) fifo ( \
        .rst, .wr_clk, .wr_en, .rd_clk, .rd_en, .din, .dout, .full, .empty \
    ); \
endmodule

`UHD_FIFO(fifo_short_2clk, 5)
`UHD_FIFO(fifo_4k_2clk, 9)

// From 4.11, UHD uses this wrapper of Xilinx's xpm_fifo_async instead.
module fifo_xpm_2clk #(
    parameter integer WIDTH = 72,
    parameter integer DEPTH = 32,
    parameter TYPE = "auto"
) (
    input wire rst, wr_clk, wr_en, rd_clk, rd_en, input wire [WIDTH-1:0] din,
    output wire [WIDTH-1:0] dout, output wire full, empty,
    output wire [$clog2(DEPTH):0] wr_data_count, rd_data_count
);
    dual_clock_fifo #(.BITS($clog2(DEPTH)), .WIDTH(WIDTH)) fifo (
        .rst, .wr_clk, .wr_en, .rd_clk, .rd_en, .din, .dout, .full, .empty
    );
endmodule

`default_nettype wire
