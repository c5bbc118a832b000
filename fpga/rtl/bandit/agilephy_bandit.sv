// SPDX-License-Identifier: GPL-3.0-or-later
// Selects one of up to 32 channels by UCB, UCB_V, UCB_T or CUSUM UCB_V. The arms are
// time-multiplexed on one datapath.
// agilephy/offload/cores/bandit.py describes the packets and the registers.
// Each input word uses the register values at the time it was accepted. The memories and the `turn`
// register are writable only in IDLE; any other write is ignored and sets the `busy` error flag.
// Latency:    2 * n_arms + 47 clocks from a feedback word to its decision; n_arms + 3 more with
//             forgetting, and 5 more with change detection.
// Throughput: one word at a time.
`default_nettype none

module agilephy_bandit #(
    parameter integer WORD_BITS = 16  // 5 to 27, including four integer bits.
) (
    input  wire        clk,
    input  wire        rst,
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
    output reg  [31:0] reg_rdata,
    output reg  [ 3:0] error
);
    `include "agilephy_bandit.vh"
    localparam integer FRACTION_BITS = WORD_BITS - 4;

    localparam [3:0] IDLE = 0;
    localparam [3:0] DECODE = 1;
    localparam [3:0] DECAY = 2;  // Multiplies each arm's pull count by the forgetting factor.
    localparam [3:0] UPDATE = 3;  // Updates the statistics of the rewarded arm.
    localparam [3:0] SUM_PULLS = 4;  // Sums the pull counts into n.
    localparam [3:0] COMPUTE_LOGS = 5;  // Computes the logarithms that all bounds share.
    localparam [3:0] SCAN = 6;  // Finds the maximum bound.
    localparam [3:0] SELECT = 7;
    localparam [3:0] RESPOND = 8;
    localparam [3:0] DETECT = 9;  // Before UPDATE: restarts the rewarded arm if its mean changed.
    localparam [3:0] CHECK_CANDIDATE = 10;  // Before SELECT.

    // Pipeline latencies, in clocks from an arm's read address to its result.
    localparam [5:0] DECAY_LATENCY = 3;
    localparam [5:0] DETECT_LATENCY = 4;
    localparam [5:0] UPDATE_LATENCY = 16;
    localparam [5:0] BOUND_LATENCY = 16;

    reg [3:0] state, state_next;
    reg [5:0] state_cycle;  // Clocks since this state was entered.
    reg idle, detecting, updating;  // Decoded from state_next, because they have a high fan-out.
    assign s_axis_tready = idle;
    assign m_axis_tvalid = state == RESPOND;
    assign m_axis_tlast = 1'b1;

    // ---- Registers

    reg [5:0] n_arms_reg;
    reg [1:0] algorithm_reg;
    reg [19:0] alpha_reg, alpha2_reg, threshold_reg;
    reg [16:0] forgetting_reg, drift_reg;
    reg [9:0] exploration_index;

    // A bitwise comparison with a constant maps to a few LUTs; `<=` would infer a carry chain.
    function automatic is_at_most(input [31:0] left, input [31:0] right);
        is_at_most = 1;
        for (int b = 0; b < 32; b++) if (left[b] != right[b]) is_at_most = right[b];
    endfunction

    function automatic is_in_range(input [31:0] value, input [31:0] minimum, input [31:0] maximum);
        is_in_range = is_at_most(minimum, value) && is_at_most(value, maximum);
    endfunction

    wire [4:0] bus_arm = reg_addr[4:0];
    wire [15:0] bus_page = {reg_addr[15:5], 5'd0};
    wire is_memory_access = reg_addr[15:8] == 0 && reg_addr[7:6] != 0;
    // A write is validated in its first clock and committed in the second.
    reg in_range, bus_write, needs_idle, is_register_access, is_nonzero;
    reg [7:2] is_page;  // Indexed by a memory's address / 32.
    wire write_rejected = needs_idle && !idle;
    wire write_register = bus_write && in_range && is_register_access;
    wire write_state = bus_write && in_range && idle;
    always @(posedge clk) begin
        bus_write <= reg_write;
        needs_idle <= is_memory_access || reg_addr == REG_TURN;
        is_register_access <= reg_addr[15:3] == 0;
        is_nonzero <= reg_wdata != 0;
        for (int page = 2; page < 8; page++) is_page[page] <= reg_addr[15:5] == 11'(page);
        case (is_memory_access ? bus_page : reg_addr)
            REG_N_ARMS: in_range <= is_in_range(reg_wdata, REG_N_ARMS_MIN, REG_N_ARMS_MAX);
            REG_ALGORITHM: in_range <= is_at_most(reg_wdata, REG_ALGORITHM_MAX);
            REG_ALPHA, REG_ALPHA2, REG_THRESHOLD: in_range <=
                is_in_range(reg_wdata, REG_ALPHA_MIN, REG_ALPHA_MAX);
            REG_DRIFT: in_range <= is_at_most(reg_wdata, REG_DRIFT_MAX);
            MEM_RISE_SUMS, MEM_FALL_SUMS: in_range <= is_at_most(reg_wdata, REG_THRESHOLD_MAX);
            REG_FORGETTING: in_range <=
                is_in_range(reg_wdata, REG_FORGETTING_MIN, REG_FORGETTING_MAX);
            REG_TURN: in_range <= is_at_most(reg_wdata, REG_TURN_MAX);
            MEM_PULLS: in_range <= 1;
            MEM_MEANS, MEM_VARIANCES: in_range <= is_at_most(reg_wdata, 32'h100_0000);
            MEM_ORDER: in_range <= is_at_most(reg_wdata, 31);
            default: in_range <= 0;
        endcase
        if (write_register && reg_addr[2:0] == REG_N_ARMS[2:0])
            n_arms_reg <= reg_wdata[5:0];
        if (write_register && reg_addr[2:0] == REG_ALGORITHM[2:0])
            algorithm_reg <= reg_wdata[1:0];
        if (write_register && reg_addr[2:0] == REG_ALPHA[2:0])
            alpha_reg <= reg_wdata[19:0];
        if (write_register && reg_addr[2:0] == REG_ALPHA2[2:0])
            alpha2_reg <= reg_wdata[19:0];
        if (write_register && reg_addr[2:0] == REG_FORGETTING[2:0])
            forgetting_reg <= reg_wdata[16:0];
        if (write_register && reg_addr[2:0] == REG_THRESHOLD[2:0])
            threshold_reg <= reg_wdata[19:0];
        if (write_register && reg_addr[2:0] == REG_DRIFT[2:0])
            drift_reg <= reg_wdata[16:0];
        if (rst) begin
            n_arms_reg <= REG_N_ARMS_DEFAULT[5:0];
            algorithm_reg <= REG_ALGORITHM_DEFAULT[1:0];
            alpha_reg <= REG_ALPHA_DEFAULT[19:0];
            alpha2_reg <= REG_ALPHA2_DEFAULT[19:0];
            forgetting_reg <= REG_FORGETTING_DEFAULT[16:0];
            threshold_reg <= REG_THRESHOLD_DEFAULT[19:0];
            drift_reg <= REG_DRIFT_DEFAULT[16:0];
        end
    end

    // ---- Input word

    reg [31:0] word;
    reg last;
    reg [7:0] word_count;
    reg [4:0] last_arm;
    reg is_ucb_v, is_ucb_t, detects_changes;
    reg [19:0] alpha, alpha2, threshold;
    reg [16:0] drift;
    reg [15:0] decay;  // 1 - forgetting, Q0.16.
    reg has_decay, is_valid_feedback;
    always @(posedge clk) begin
        if (idle) begin
            {last, word} <= {s_axis_tlast, s_axis_tdata};
            last_arm <= 5'(n_arms_reg - 6'd1);
            is_ucb_v <= algorithm_reg == ALGORITHM_UCB_V || algorithm_reg == ALGORITHM_CUSUM_UCB_V;
            detects_changes <= algorithm_reg == ALGORITHM_CUSUM_UCB_V;
            is_ucb_t <= algorithm_reg == ALGORITHM_UCB_T;
            {alpha, alpha2, threshold, drift} <= {alpha_reg, alpha2_reg, threshold_reg, drift_reg};
            decay <= 16'(17'h1_0000 - forgetting_reg);
            has_decay <= forgetting_reg[15:0] != 0;
            is_valid_feedback <= s_axis_tdata[31] && {1'b0, s_axis_tdata[4:0]} < n_arms_reg
                && (!s_axis_tdata[30] || s_axis_tdata[29:5] == 0);
        end
        if (state == DECODE) word_count <= last ? 0 : word_count + 1;
        if (rst) word_count <= 0;
    end

    wire [4:0] word_arm = word[4:0];
    wire restart = state == DECODE && !word[31];

    always @(posedge clk) begin
        error[ERROR_LENGTH] <= state == DECODE && !last && &word_count;
        error[ERROR_REGISTER] <= bus_write && !in_range;
        error[ERROR_FEEDBACK] <= state == DECODE && word[31] && !is_valid_feedback && !(&word);
        error[ERROR_BUSY] <= bus_write && write_rejected;
        if (rst) error <= 0;
    end

    // ---- State machine

    // The arm at the output of this state's pipeline; above 31 while the pipeline fills.
    wire [5:0] pipeline_latency =
        state == SCAN ? BOUND_LATENCY : state == DECAY ? DECAY_LATENCY : 1;
    wire [5:0] result_arm = state_cycle - pipeline_latency;
    reg at_last_arm;  // result_arm == last_arm.
    reg [4:0] read_arm;  // bus_arm after IDLE, word_arm in DETECT and UPDATE, else state_cycle.
    wire [3:0] state_after_word = last ? SUM_PULLS : IDLE;
    wire [3:0] state_after_decay = detects_changes ? DETECT : UPDATE;
    always @* begin
        state_next = state;
        case (state)
            IDLE: if (s_axis_tvalid) state_next = DECODE;
            DECODE: state_next =
                !is_valid_feedback ? state_after_word : has_decay ? DECAY : state_after_decay;
            DECAY: if (at_last_arm) state_next = state_after_decay;
            DETECT: if (state_cycle == DETECT_LATENCY) state_next = UPDATE;
            UPDATE: if (state_cycle == UPDATE_LATENCY) state_next = state_after_word;
            SUM_PULLS: if (at_last_arm) state_next = COMPUTE_LOGS;
            COMPUTE_LOGS: if (state_cycle == 8) state_next = SCAN;
            SCAN: if (at_last_arm) state_next = CHECK_CANDIDATE;
            CHECK_CANDIDATE: state_next = SELECT;
            SELECT: state_next = RESPOND;
            default: if (m_axis_tready) state_next = IDLE;
        endcase
    end

    always @(posedge clk) begin
        state <= rst ? IDLE : state_next;
        idle <= rst || state_next == IDLE;
        detecting <= !rst && state_next == DETECT;
        updating <= !rst && state_next == UPDATE;
        state_cycle <= state_next == state ? state_cycle + 1 : 0;
        at_last_arm <= state_next == state && result_arm == {1'b0, last_arm} - 6'd1;
        read_arm <= idle ? bus_arm : state_next == DETECT || state_next == UPDATE ? word_arm
            : state_next == state ? state_cycle[4:0] + 5'd1 : 0;
    end

    // ---- Per-arm statistics

    reg [31:0] arm_valid;  // An invalid arm reads as zero, so all arms are cleared in one clock.
    (* ram_style = "distributed" *) reg [31:0] pulls_ram[0:31];
    (* ram_style = "distributed" *) reg [24:0] means_ram[0:31];
    (* ram_style = "distributed" *) reg [24:0] variances_ram[0:31];

    reg [31:0] pulls, pulls_delayed, decayed_pulls, new_pulls;  // Q16.16.
    reg [24:0] mean, variance;  // Q1.24.
    reg [39:0] pulls_decrement;  // Q16.24.
    reg [37:0] total_pulls;  // n, Q22.16.
    wire [24:0] new_mean, new_variance;
    wire unused = &{1'b0, pulls_decrement[7:0]};

    reg update_done, detection_done, write_decayed;
    wire [4:0] addressed_arm = idle ? bus_arm : word_arm;
    wire [4:0] write_arm = write_decayed ? 5'(state_cycle - DECAY_LATENCY) : addressed_arm;
    wire write_pulls = write_state && is_page[MEM_PULLS[7:5]];

    always @(posedge clk) begin
        pulls <= arm_valid[read_arm] ? pulls_ram[read_arm] : 0;
        mean <= arm_valid[read_arm] ? means_ram[read_arm] : 0;
        variance <= arm_valid[read_arm] ? variances_ram[read_arm] : 0;

        update_done <= !rst && updating && state_cycle == UPDATE_LATENCY - 1;
        detection_done <= !rst && detecting && state_cycle == DETECT_LATENCY - 1;
        write_decayed <= !rst && state == DECAY && !at_last_arm && state_cycle >= DECAY_LATENCY - 1;

        pulls_delayed <= pulls;
        pulls_decrement <= pulls[31:8] * decay;
        decayed_pulls <= pulls_delayed - pulls_decrement[39:8];
        new_pulls <= &pulls[31:16] ? 32'hFFFF_FFFF : pulls + 32'h1_0000;
        if (state == SUM_PULLS)
            total_pulls <= state_cycle == 0 ? 38'h1_0000 : total_pulls + 38'(pulls);

        if (write_pulls || update_done || write_decayed)
            pulls_ram[write_arm] <= idle ? reg_wdata : updating ? new_pulls : decayed_pulls;
        if (write_state && is_page[MEM_MEANS[7:5]] || update_done)
            means_ram[write_arm] <= idle ? reg_wdata[24:0] : new_mean;
        if (write_state && is_page[MEM_VARIANCES[7:5]] || update_done)
            variances_ram[write_arm] <= idle ? reg_wdata[24:0] : new_variance;
    end

    wire [19:0] rise_sum, fall_sum;
    wire is_unchanged;
    agilephy_bandit_detector detector (
        .clk, .arm(addressed_arm), .arm_valid(arm_valid[read_arm]),
        .reward(17'({word[30-:FRACTION_BITS+1], 16'd0} >> FRACTION_BITS)), .mean(mean[24:8]),
        .threshold, .drift, .commit(detection_done), .load_data(reg_wdata[19:0]),
        .load_rise_sum(write_state && is_page[MEM_RISE_SUMS[7:5]]),
        .load_fall_sum(write_state && is_page[MEM_FALL_SUMS[7:5]]), .rise_sum, .fall_sum,
        .is_unchanged
    );

    wire arm_valid_next = idle ? is_nonzero : updating || is_unchanged;
    for (genvar arm = 0; arm < 32; arm++) begin : g_arm
        always @(posedge clk)
            if (rst || restart) arm_valid[arm] <= 0;
            else if ((write_pulls || update_done || detection_done) && addressed_arm == arm)
                arm_valid[arm] <= arm_valid_next;
    end

    // ---- Arithmetic. n, the factors and the pull counts share one log2 unit (latency 4).

    reg [37:0] log_input;
    wire signed [14:0] log_output;
    reg signed [14:0] log_alpha_term, log_alpha2_term;
    agilephy_bandit_log2 #(.BITS(38), .FRACTION_BITS(16)) count_log2 (
        .clk, .value(log_input), .logarithm(log_output)
    );

    always @(posedge clk) begin
        if (state != COMPUTE_LOGS) log_input <= {6'd0, updating ? new_pulls : pulls};
        else if (state_cycle[2])
            log_input <= log_output[13:8] == 0 ? 38'h1_0000 : 38'({log_output, 8'd0});
        else if (state_cycle[1:0] == 0) log_input <= total_pulls;
        else log_input <= {18'd0, state_cycle[0] ? alpha : alpha2};

        if (state == DECODE) {log_alpha_term, log_alpha2_term} <= {2{15'(LOG2_LN2)}};
        if (state == COMPUTE_LOGS && (state_cycle == 5 || state_cycle == 8))
            log_alpha_term <= log_alpha_term + log_output;
        if (state == COMPUTE_LOGS && (state_cycle == 6 || state_cycle == 8))
            log_alpha2_term <= log_alpha2_term + log_output;
    end

    wire [23:0] step_size;
    wire [FRACTION_BITS:0] mean_delayed, variance_delayed;
    wire [WORD_BITS-1:0] bound;
    agilephy_bandit_statistics #(.FRACTION_BITS(FRACTION_BITS)) statistics_update (
        .clk, .reward(word[30-:FRACTION_BITS+1]), .step_size, .mean, .variance, .new_mean,
        .new_variance
    );
    agilephy_delay #(.BITS(2 * FRACTION_BITS + 2), .DEPTH(7)) moments_delay (
        .clk, .in({mean[24-:FRACTION_BITS+1], variance[24-:FRACTION_BITS+1]}),
        .out({mean_delayed, variance_delayed})
    );
    agilephy_bandit_bound #(.WORD_BITS(WORD_BITS)) confidence_bound (
        .clk, .is_ucb_v, .is_ucb_t, .compute_step_size(updating), .log_alpha_term, .log_alpha2_term,
        .log_pulls(log_output), .mean(mean_delayed), .variance(variance_delayed), .step_size,
        .bound
    );

    // ---- Arm selection; agilephy/bandit/policy.py is the reference model

    // The default exploration order, until the host loads one: a permutation polynomial on 0..31.
    (* ram_style = "distributed" *) reg [4:0] order_ram[0:31];
    initial for (int i = 0; i < 32; i++) order_ram[i] = 5'(6 * i * i + 13 * i + 7);

    wire [4:0] candidate_arm = order_ram[exploration_index[4:0]];
    wire candidate_enabled = candidate_arm <= last_arm;
    wire is_retry_round = !exploration_index[9] || exploration_index[8:5] == 0;
    // Entries of order_ram above last_arm are skipped while the bounds are computed.
    wire deciding = state == SUM_PULLS || state == COMPUTE_LOGS || state == SCAN;

    wire bound_valid;
    agilephy_delay #(.BITS(1), .DEPTH(32'(BOUND_LATENCY))) valid_delay (
        .clk, .in(arm_valid[read_arm]), .out(bound_valid)
    );

    reg best_valid, candidate_is_unplayed;
    reg [4:0] selected_arm;
    reg [WORD_BITS-1:0] best_bound;
    assign m_axis_tdata = {27'(best_bound), selected_arm};

    always @(posedge clk) begin
        if (state == COMPUTE_LOGS) {best_valid, best_bound, selected_arm} <= 0;
        if (state == SCAN && !result_arm[5] && bound_valid && (!best_valid || bound > best_bound))
            {best_valid, best_bound, selected_arm} <= {1'b1, bound, result_arm[4:0]};
        candidate_is_unplayed <= candidate_enabled && !arm_valid[candidate_arm];
        if (state == SELECT && candidate_is_unplayed && (is_retry_round || !best_valid))
            selected_arm <= candidate_arm;

        if (state == SELECT || deciding && !candidate_enabled)
            exploration_index <= exploration_index + 10'd1 | {exploration_index[9], 9'd0};
        if (write_register && idle && reg_addr[2:0] == REG_TURN[2:0])
            exploration_index <= reg_wdata[9:0];
        if (rst || restart) exploration_index <= 0;
        if (write_state && is_page[MEM_ORDER[7:5]]) order_ram[bus_arm] <= reg_wdata[4:0];
    end

    // ---- Register reads. A memory's data takes all three clocks: read_arm, the RAM, reg_rdata.

    reg [19:0] register_data;
    always @(posedge clk) begin
        case (reg_addr[2:0])
            REG_N_ARMS[2:0]: register_data <= 20'(n_arms_reg);
            REG_ALGORITHM[2:0]: register_data <= 20'(algorithm_reg);
            REG_ALPHA[2:0]: register_data <= alpha_reg;
            REG_ALPHA2[2:0]: register_data <= alpha2_reg;
            REG_FORGETTING[2:0]: register_data <= 20'(forgetting_reg);
            REG_THRESHOLD[2:0]: register_data <= threshold_reg;
            REG_DRIFT[2:0]: register_data <= 20'(drift_reg);
            REG_TURN[2:0]: register_data <= 20'(exploration_index);
        endcase
        reg_rdata <= (is_register_access ? 32'(register_data) : 0)
            | (is_page[MEM_PULLS[7:5]] ? pulls : 0)
            | (is_page[MEM_MEANS[7:5]] ? 32'(mean) : 0)
            | (is_page[MEM_VARIANCES[7:5]] ? 32'(variance) : 0)
            | (is_page[MEM_ORDER[7:5]] ? 32'(order_ram[read_arm]) : 0)
            | (is_page[MEM_RISE_SUMS[7:5]] ? 32'(rise_sum) : 0)
            | (is_page[MEM_FALL_SUMS[7:5]] ? 32'(fall_sum) : 0);
    end
endmodule

`default_nettype wire
