// SPDX-License-Identifier: GPL-3.0-or-later
// An INT8 engine for convolutional networks: 8 lanes x 8 output channels x 8 inputs, or 512
// multiply-adds per clock. The lanes share addresses and weights. In the first layers each lane
// holds a stripe of one frame's rows; in the last it holds whole frames, so that each streamed
// weight is reused across the batch. agilephy/ris/engine compiles the packets and holds the
// bit-exact model.
// Format:     uint8 activations, channel-minor, 8 per word, little-endian.
// Latency:    a run takes one clock per step plus about 40.
// Throughput: loads run at one word per clock, concurrently with runs. Back-pressure drops nothing.
`default_nettype none

module agilephy_ris_cnn (
    input  wire        clk,
    input  wire        rst,  // Synchronous, active high.
    input  wire [63:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output wire [63:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire        reg_write,
    output wire [31:0] reg_rdata,
    output wire [ 2:0] error
);
    `include "agilephy_ris_cnn.vh"

    wire queued, running, call, image_write, code_write;
    wire [63:0] header, word;
    wire [14:0] address;
    wire unused = &{1'b0, reg_wdata};

    assign reg_rdata = 32'(reg_addr == REG_BUSY && (queued || running));
    assign error[ERROR_REGISTER] = reg_write;

    agilephy_ris_cnn_input_parser input_parser (
        .length_error(error[ERROR_LENGTH]), .command_error(error[ERROR_COMMAND]), .*
    );

    wire [511:0] descriptor, scales, weights_9;
    wire [14:0] first_target, target_0, address_4;
    wire [10:0] entry_0, entry_5;
    reg [10:0] entry_6;
    wire [7:0] lane_mask_5;
    wire [2:0] gather_lane;
    wire start, generating, draining, first_0, last_0, above_2, below_2;

    agilephy_ris_cnn_sequencer sequencer (
        .code_address(address[13:0]), .code_word(word), .call_header(header), .*
    );
    agilephy_ris_cnn_address_generator address_generator (.*);

    // Delay lines for a step's control signals. A numeric suffix is the pipeline stage.
    wire above_8, below_8, first_17;
    wire [14:0] target_27;
    reg [14:0] target_28, target_29;
    reg first_18;
    reg [29:1] last;
    agilephy_delay #(.BITS(11), .DEPTH(5)) entry_delay (.clk, .in(entry_0), .out(entry_5));
    agilephy_delay #(.BITS(2), .DEPTH(6)) neighbor_delay (
        .clk, .in({above_2, below_2}), .out({above_8, below_8})
    );
    agilephy_delay #(.BITS(1), .DEPTH(17)) first_delay (.clk, .in(first_0), .out(first_17));
    agilephy_delay #(.BITS(15), .DEPTH(27)) target_delay (.clk, .in(target_0), .out(target_27));

    wire [511:0] weights_10;
    wire [8*SUM_BITS-1:0] biases;
    for (genvar n = 0; n < 8; n = n + 1) begin : g_channel
        agilephy_ris_cnn_skew skew (
            .clk, .word(weights_9[64*n+:64]), .skewed(weights_10[64*n+:64])
        );
        assign biases[SUM_BITS*n+:SUM_BITS] = scales[64*n+MULTIPLIER_BITS+:SUM_BITS];
    end

    reg [1:0] pair_21;
    reg [33:0] multipliers_low_22, multipliers_high_22, multipliers_high_23;
    wire [127:0] pair_scales = scales[128*pair_21+:128];
    wire unused_biases = &{1'b0, pair_scales};

    always @(posedge clk) begin
        last <= rst ? 0 : {last[28:1], last_0};
        // The reset prevents mapping to shift-register LUTs, which are too slow to drive an adder.
        {entry_6, first_18, target_28} <= rst ? 0 : {entry_5, first_17, target_27};
        target_29 <= target_28 + first_target;
        pair_21 <= last[20] ? 0 : pair_21 + 2'd1;
        {multipliers_high_22[16:0], multipliers_low_22[16:0]} <= pair_scales[0+:MULTIPLIER_BITS];
        {multipliers_high_22[33:17], multipliers_low_22[33:17]} <= pair_scales[64+:MULTIPLIER_BITS];
        multipliers_high_23 <= multipliers_high_22;
    end

    wire [511:0] results;
    wire [63:0] gather_word;
    wire [14:0] gather_address;
    wire gather_write;

    agilephy_ris_cnn_output_serializer output_serializer (.valid(last[29]), .target(target_29), .*);

    // Lane n's word is words_8[n + 1]; words 0 and 9 are zero padding.
    wire [10*64-1:0] words_8;
    assign words_8[0+:64] = 0;
    assign words_8[9*64+:64] = 0;

    for (genvar n = 0; n < 8; n = n + 1) begin : g_lane
        reg [63:0] values_9;
        always @(posedge clk) begin
            values_9 <= above_8 ? words_8[64*n+:64]
                : below_8 ? words_8[64*(n+2)+:64] : words_8[64*(n+1)+:64];
        end

        agilephy_ris_cnn_memory #(
            .IMAGE_PAGES(IMAGE_WORDS / 1024), .PAGES(LANE_WORDS / 1024)
        ) memory (
            .clk, .address_4, .read_enable_5(lane_mask_5[n]), .word_8(words_8[64*(n+1)+:64]),
            .image_write(image_write && header[HEADER_LANE+:3] == n), .image_address(address),
            .image_word(word),
            .result_write(descriptor[RUN_GATHERS] ? gather_write && gather_lane == n
                : last[29] && !descriptor[RUN_EMITS]),
            .result_address(descriptor[RUN_GATHERS] ? gather_address : target_29),
            .result_word(descriptor[RUN_GATHERS] ? gather_word : results[64*n+:64])
        );

        agilephy_ris_cnn_lane #(.SUM_BITS(SUM_BITS)) lane (
            .last_19(last[19]), .result_29(results[64*n+:64]), .*
        );
    end
endmodule

`default_nettype wire
