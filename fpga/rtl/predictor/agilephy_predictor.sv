// SPDX-License-Identifier: GPL-3.0-or-later
// Haptic predictor. Six SIMD lanes, one per axis, execute the loaded program once per sample.
// agilephy/predict/fpga compiles regression, MLP-BP and RMLP-BP, and defines the instruction set.
// Format:     input and output have one signed word per axis, with FRACTION_BITS fraction bits. A
//             packet holds any whole number of samples, and its response has the same length.
// Latency:    steps + n_axes + 9 clocks, from a sample's last word to its prediction's last word.
// Throughput: one sample per steps + 9 clocks: 16 for regression over 7 points, 89 for a 4-4-1
//             network with online training. Back-pressure drops nothing. With `guard_horizon`, each
//             output word takes 13 clocks, while the next sample is processed.
`default_nettype none

module agilephy_predictor #(
    parameter integer WORD_BITS = 24,
    parameter integer FRACTION_BITS = 14
) (
    input  wire        clk,
    input  wire        rst,  // Synchronous, active high.
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output wire [31:0] m_axis_tdata,
    output wire        m_axis_tlast,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire        reg_write,
    output wire [31:0] reg_rdata,
    output reg  [ 3:0] error
);
    `include "agilephy_predictor.vh"

    localparam integer ROW_BITS = LANES * WORD_BITS;
    localparam [1:0] IDLE = 0, ISSUE = 1, DRAIN = 2, DONE = 3;
    reg [1:0] state;

    // Registers. All except `pause` are writable only between samples, while paused.
    reg pause;
    reg [2:0] n_axes;
    reg [7:0] instruction_count, guard_horizon;
    (* ram_style = "distributed" *) reg [31:0] instructions[0:MEM_PROGRAM_WORDS-1];

    wire loading = reg_write && pause && state == IDLE;
    wire write_pause = reg_write && reg_addr == REG_PAUSE && reg_wdata <= REG_PAUSE_MAX;
    wire write_axes =
        loading && reg_addr == REG_N_AXES && reg_wdata != 0 && reg_wdata <= REG_N_AXES_MAX;
    wire write_instruction_count = loading && reg_addr == REG_STEPS && reg_wdata <= REG_STEPS_MAX;
    wire write_guard_horizon =
        loading && reg_addr == REG_GUARD_HORIZON && reg_wdata <= REG_GUARD_HORIZON_MAX;
    wire write_program = loading && reg_addr[15:7] == MEM_PROGRAM[15:7];
    wire write_variable = loading && reg_addr[15:6] == MEM_VARIABLES[15:6];
    reg load_variable, clear_history;

    assign reg_rdata = reg_addr == REG_PAUSE ? 32'(pause)
        : reg_addr == REG_N_AXES ? 32'(n_axes)
        : reg_addr == REG_STEPS ? 32'(instruction_count)
        : reg_addr == REG_GUARD_HORIZON ? 32'(guard_horizon)
        : reg_addr == REG_BUSY ? 32'(state != IDLE) : 0;

    always @(posedge clk) begin
        if (write_pause) pause <= reg_wdata[0];
        if (write_axes) n_axes <= reg_wdata[2:0];
        if (write_instruction_count) instruction_count <= reg_wdata[7:0];
        if (write_guard_horizon) guard_horizon <= reg_wdata[7:0];
        if (write_program) instructions[reg_addr[6:0]] <= reg_wdata;
        load_variable <= write_variable;
        clear_history <= write_instruction_count;
        if (rst) begin
            pause <= REG_PAUSE_DEFAULT[0];
            n_axes <= REG_N_AXES_DEFAULT[2:0];
            instruction_count <= REG_STEPS_DEFAULT[7:0];
            guard_horizon <= REG_GUARD_HORIZON_DEFAULT[7:0];
        end
    end

    // Input buffer: receives the next sample while the program runs.
    reg [ROW_BITS-1:0] sample;
    reg [2:0] in_axis;
    reg in_full, in_last, in_truncated;

    wire negative = s_axis_tdata[31];
    wire in_range = s_axis_tdata[31:WORD_BITS-1] == {(33 - WORD_BITS) {negative}};
    wire [WORD_BITS-1:0] word =
        in_range ? s_axis_tdata[WORD_BITS-1:0] : {negative, {(WORD_BITS - 1) {!negative}}};
    wire in_transfer = s_axis_tvalid && s_axis_tready;
    wire sample_complete = in_axis + 3'd1 >= n_axes;
    wire accept = state == IDLE && in_full && !pause;
    // Otherwise the last prediction is repeated.
    wire run = accept && !in_truncated && instruction_count != 0;

    assign s_axis_tready = !in_full;

    integer axis;
    always @(posedge clk) begin
        for (axis = 0; axis < LANES; axis = axis + 1) begin
            if (in_transfer && in_axis == 3'(axis)) sample[axis*WORD_BITS+:WORD_BITS] <= word;
        end
        if (accept) in_full <= 0;
        if (in_transfer) begin
            in_full <= sample_complete || s_axis_tlast;
            in_axis <= sample_complete || s_axis_tlast ? 0 : in_axis + 3'd1;
            in_last <= s_axis_tlast;
            in_truncated <= !sample_complete;
        end
        error[ERROR_LENGTH] <= accept && in_truncated;
        error[ERROR_RANGE] <= in_transfer && !in_range;
        error[ERROR_UNLOADED] <= accept && instruction_count == 0;
        error[ERROR_REGISTER] <= reg_write && !(write_pause || write_axes
            || write_instruction_count || write_guard_horizon || write_program || write_variable);
        if (rst) begin
            in_full <= 0;
            in_axis <= 0;
            error <= 0;
        end
    end

    // Sequencer. issued[n] was fetched n + 1 clocks ago; issued[2] is the lanes' stage 0.
    reg [7:0] program_counter;
    reg [6:0] valid;
    (* mem2reg *) reg [31:0] issued[0:6];
    reg executed, ends_packet;
    reg [ROW_BITS-1:0] accepted_sample;
    reg [2:0] out_remaining;
    wire load_response = state == DONE && out_remaining == 0;

    integer stage;
    always @(posedge clk) begin
        issued[0] <= instructions[program_counter[6:0]];
        for (stage = 1; stage < 7; stage = stage + 1) issued[stage] <= issued[stage-1];
        valid <= {valid[5:0], state == ISSUE};
        program_counter <= state == ISSUE ? program_counter + 8'd1 : 0;
        if (accept) begin
            state <= run ? ISSUE : DONE;
            executed <= run;
            accepted_sample <= sample;
            ends_packet <= in_last;
        end
        if (state == ISSUE && program_counter + 8'd1 == instruction_count) state <= DRAIN;
        if (state == DRAIN && valid[5:0] == 0) state <= DONE;
        if (load_response) state <= IDLE;
        if (rst) begin
            state <= IDLE;
            valid <= 0;
        end
    end

    // Ring buffers of the last 256 samples and predictions.
    // A read from before the first sample returns the first sample.
    reg [ROW_BITS-1:0] history[0:511];
    reg [ROW_BITS-1:0] history_row;
    reg [8:0] history_address;
    reg [7:0] write_index;
    reg wrapped;
    wire [ROW_BITS-1:0] results;
    wire [7:0] age = issued[0][A_AT+:8];
    wire [8:0] read_index = {1'b0, write_index} - {1'b0, age};
    wire finish = load_response && executed;

    always @(posedge clk) begin
        history_address <= read_index[8] && !wrapped ? 0
            : {issued[0][SOURCE_AT+:2] == SOURCE_PREDICTION, read_index[7:0]};
        history_row <= history[history_address];
        if (run || finish) history[{state[0], write_index}] <= state[0] ? results : sample;
        if (finish) write_index <= write_index + 8'd1;
        if (finish && &write_index) wrapped <= 1;
        if (rst || clear_history) begin
            write_index <= 0;
            wrapped <= 0;
        end
    end

    genvar lane;
    generate
        for (lane = 0; lane < LANES; lane = lane + 1) begin : g_lane
            agilephy_predictor_lane #(
                .WORD_BITS(WORD_BITS), .FRACTION_BITS(FRACTION_BITS)
            ) datapath (
                .clk, .history_0(history_row[lane*WORD_BITS+:WORD_BITS]),
                .use_history_0(issued[2][SOURCE_AT+:2] != SOURCE_VARIABLE),
                .a_0(issued[2][A_AT+:6]), .b_0(issued[2][B_AT+:6]), .c_0(issued[2][C_AT+:6]),
                .gated_1(issued[3][START_AT+:2] == START_GATED),
                .start_2(issued[4][START_AT+:2] != START_NONE),
                .relu_4(issued[6][STORE_AT+:2] == STORE_RELU),
                .store_4(load_variable || (valid[6] && issued[6][STORE_AT+:2] != STORE_NONE)),
                .destination_4(load_variable ? reg_addr[5:0] : issued[6][TARGET_AT+:6]),
                .load_4(load_variable), .load_data_4(reg_wdata[WORD_BITS-1:0]),
                .result(results[lane*WORD_BITS+:WORD_BITS])
            );
        end
    endgenerate

    // Output buffer: sends the response while the next sample is processed.
    reg [ROW_BITS-1:0] response, out_sample;
    reg [2:0] out_axis;
    reg [7:0] out_index, out_horizon;
    reg out_last, out_guarded, out_has_history;
    wire guard_done;
    wire [WORD_BITS-1:0] guarded_word;
    wire out_transfer = m_axis_tvalid && m_axis_tready;

    agilephy_predictor_guard #(.WORD_BITS(WORD_BITS)) guard (
        .clk, .valid(out_remaining != 0), .commit(out_transfer && out_guarded), .axis(out_axis),
        .sample_index(out_index), .horizon(out_horizon), .has_history(out_has_history),
        .sample(out_sample[WORD_BITS-1:0]), .prediction(response[WORD_BITS-1:0]),
        .done(guard_done), .result(guarded_word)
    );

    assign m_axis_tvalid = out_remaining != 0 && (guard_done || !out_guarded);
    assign m_axis_tlast = out_last && out_remaining == 1;
    assign m_axis_tdata = 32'($signed(out_guarded ? guarded_word : response[WORD_BITS-1:0]));

    always @(posedge clk) begin
        if (load_response) begin
            {response, out_sample} <= {results, accepted_sample};
            {out_remaining, out_axis} <= {n_axes, 3'd0};
            {out_last, out_index, out_horizon} <= {ends_packet, write_index, guard_horizon};
            out_guarded <= executed && guard_horizon != 0;
            out_has_history <= wrapped || write_index >= guard_horizon;
        end else if (out_transfer) begin
            response <= response >> WORD_BITS;
            out_sample <= out_sample >> WORD_BITS;
            out_remaining <= out_remaining - 3'd1;
            out_axis <= out_axis + 3'd1;
        end
        if (rst) out_remaining <= 0;
    end
endmodule

`default_nettype wire
