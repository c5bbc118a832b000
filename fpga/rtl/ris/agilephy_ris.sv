// SPDX-License-Identifier: GPL-3.0-or-later
// Computes the RIS pattern for a direction. In the optimal pattern, each cell selects the state
// with the largest projection onto one common reference phase. Two passes over the cells score 16
// reference phases, and a third outputs the states for the best one. agilephy/ris/fpga.py is the
// reference model.
// Format:     see agilephy/offload/cores/ris.py. The registers are latched when a direction
//             arrives.
// Latency:    3 clocks per cell plus about 110, to the last output word.
// Throughput: one pattern at a time. An invalid packet sets an error flag and has no response.
`default_nettype none

module agilephy_ris (
    input  wire        clk,
    input  wire        rst,  // Synchronous, active high.
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output reg  [31:0] m_axis_tdata,
    output reg         m_axis_tlast,
    output reg         m_axis_tvalid,
    input  wire        m_axis_tready,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire        reg_write,
    output reg  [31:0] reg_rdata,
    output reg  [ 2:0] error
);
    `include "agilephy_ris.vh"

    // Registers and tables.
    reg [12:0] cells;
    reg [8:0] columns;
    reg [16:0] pitch_x, pitch_y;
    reg [4:0] spacing;
    reg [3:0] states[0:MEM_STATES_WORDS-1];
    reg [8:0] incident_phases[0:MEM_LIGHTING_WORDS-1];
    reg in_range;
    // A write takes effect one clock after reg_write, while its address and data still hold.
    reg write_enable;

    wire is_states_address = reg_addr[15:8] == MEM_STATES[15:8];
    wire is_scores_address = reg_addr[15:10] == MEM_SCORES[15:10];
    wire is_incident_address = reg_addr[15:12] == MEM_LIGHTING[15:12];

    always @* begin
        case (reg_addr)
            REG_CELLS: in_range = reg_wdata >= REG_CELLS_MIN && reg_wdata <= REG_CELLS_MAX;
            REG_COLUMNS: in_range = reg_wdata >= REG_COLUMNS_MIN && reg_wdata <= REG_COLUMNS_MAX;
            REG_PITCH_X, REG_PITCH_Y: in_range = reg_wdata <= REG_PITCH_X_MAX;
            REG_SPACING: in_range = reg_wdata >= REG_SPACING_MIN && reg_wdata <= REG_SPACING_MAX;
            default:
            in_range = is_scores_address || is_states_address && ~|reg_wdata[31:4]
                || is_incident_address && ~|reg_wdata[31:9];
        endcase
    end

    always @(posedge clk) begin
        write_enable <= reg_write && in_range;
        if (write_enable && is_states_address) states[reg_addr[7:0]] <= reg_wdata[3:0];
        if (write_enable && is_incident_address) incident_phases[reg_addr[11:0]] <= reg_wdata[8:0];
        if (write_enable && reg_addr == REG_CELLS) cells <= reg_wdata[12:0];
        if (write_enable && reg_addr == REG_COLUMNS) columns <= reg_wdata[8:0];
        if (write_enable && reg_addr == REG_PITCH_X) pitch_x <= reg_wdata[16:0];
        if (write_enable && reg_addr == REG_PITCH_Y) pitch_y <= reg_wdata[16:0];
        if (write_enable && reg_addr == REG_SPACING) spacing <= reg_wdata[4:0];
        case (reg_addr)
            REG_CELLS: reg_rdata <= {19'd0, cells};
            REG_COLUMNS: reg_rdata <= {23'd0, columns};
            REG_PITCH_X: reg_rdata <= {15'd0, pitch_x};
            REG_PITCH_Y: reg_rdata <= {15'd0, pitch_y};
            REG_SPACING: reg_rdata <= {27'd0, spacing};
            default: reg_rdata <= 0;
        endcase
        if (rst) begin
            cells <= REG_CELLS_DEFAULT[12:0];
            columns <= REG_COLUMNS_DEFAULT[8:0];
            pitch_x <= REG_PITCH_X_DEFAULT[16:0];
            pitch_y <= REG_PITCH_Y_DEFAULT[16:0];
            spacing <= REG_SPACING_DEFAULT[4:0];
        end
    end

    // Input stage, and the phase increments between adjacent cells.
    localparam [2:0] IDLE = 0, DISCARD = 1, COMPUTE_COSINES = 2, START_PASS = 3, SCAN = 4;
    localparam [2:0] DRAIN = 5, COMPARE = 6;
    localparam signed [15:0] QUARTER_TURN = 16384;

    reg [2:0] state;
    reg [11:0] last_cell;
    reg [7:0] last_column;
    reg [16:0] latched_pitch_x, latched_pitch_y;
    reg [4:0] latched_spacing;
    reg signed [37:0] column_phase_step, row_phase_step;  // In turns, with 31 fraction bits.
    wire cosines_done;
    wire signed [19:0] u, v;
    wire signed [15:0] theta = s_axis_tdata[31:16];
    wire theta_in_range = theta >= -QUARTER_TURN && theta <= QUARTER_TURN;
    wire request_valid = state == IDLE && s_axis_tvalid;
    wire accept = request_valid && s_axis_tlast && theta_in_range;
    reg start;
    reg [31:0] direction;
    wire unused = &{1'b0, column_phase_step[37:31], column_phase_step[10:0], row_phase_step[37:31],
        row_phase_step[10:0]};
    assign s_axis_tready = state == IDLE || state == DISCARD;

    agilephy_ris_cosines cosines (
        .clk, .rst, .start, .theta(direction[31:16]), .phi(direction[15:0]),
        .done(cosines_done), .u, .v
    );

    always @(posedge clk) begin
        start <= accept && !rst;
        direction <= s_axis_tdata;
        if (state == IDLE) begin
            last_cell <= cells[11:0] - 1;
            last_column <= columns[7:0] - 1;
            {latched_pitch_x, latched_pitch_y, latched_spacing} <= {pitch_x, pitch_y, spacing};
        end
        column_phase_step <= u * $signed({1'b0, latched_pitch_x});
        row_phase_step <= v * $signed({1'b0, latched_pitch_y});
        error[ERROR_LENGTH] <= !rst && request_valid && !s_axis_tlast;
        error[ERROR_DIRECTION] <= !rst && request_valid && s_axis_tlast && !theta_in_range;
        error[ERROR_REGISTER] <= !rst && reg_write && !in_range;
    end

    // Stages: 0 generates the cell index, 1 reads the incident phase, 2 adds it, 3 looks up the
    // state.
    reg [4:0] reference;  // 0 and 8 start the two scoring passes; 16 starts the output pass.
    reg [11:0] cell_index;
    reg [7:0] column;
    reg [19:0] phase_0, row_phase;
    reg [7:0] phase_1, phase_2, reference_phase;
    reg [8:0] incident_phase_1;
    reg [3:0] cell_state_3;
    reg [2:0] nibble_index;
    reg [3:1] valid, last;
    reg cell_disabled_2;
    wire [3:0] best_reference;
    wire emitting = reference[4];
    wire advance = !m_axis_tvalid || m_axis_tready;
    wire [19:0] next_row_phase = row_phase - row_phase_step[30:11];

    agilephy_ris_scorer scorer (
        .clk, .clear(state == COMPUTE_COSINES), .accumulate(valid[2] && !cell_disabled_2),
        .phase(phase_2), .compare(state == COMPARE), .reference(reference[3:0]), .best_reference,
        .write(reg_write && is_scores_address), .write_addr(reg_addr[9:0]), .write_data(reg_wdata)
    );

    always @(posedge clk) begin
        reference_phase <= emitting ? {4'd0, best_reference} * {3'd0, latched_spacing} : 8'd0;
        case (state)
            IDLE: if (request_valid) state <=
                accept ? COMPUTE_COSINES : s_axis_tlast ? IDLE : DISCARD;
            DISCARD: if (s_axis_tvalid && s_axis_tlast) state <= IDLE;
            COMPUTE_COSINES: if (cosines_done) {state, reference} <= {START_PASS, 5'd0};
            START_PASS: {state, cell_index, column, phase_0, row_phase, nibble_index} <=
                {SCAN, 63'd0};
            SCAN:
            if (advance) begin
                cell_index <= cell_index + 1;
                if (column == last_column)
                    {column, phase_0, row_phase} <= {8'd0, {2{next_row_phase}}};
                else {column, phase_0} <= {column + 8'd1, phase_0 + column_phase_step[30:11]};
                if (cell_index == last_cell) state <= DRAIN;
            end
            DRAIN: if (valid == 0 && !m_axis_tvalid) state <= emitting ? IDLE : COMPARE;
            default: begin
                reference <= reference + 1;
                if (&reference[2:0]) state <= START_PASS;
            end
        endcase
        if (advance) begin
            valid <= {valid[2:1], state == SCAN};
            last <= {last[2:1], cell_index == last_cell};
            incident_phase_1 <= incident_phases[cell_index];
            phase_1 <= phase_0[19:12] - reference_phase;
            phase_2 <= phase_1 + incident_phase_1[7:0];
            cell_disabled_2 <= incident_phase_1[8];
            cell_state_3 <= cell_disabled_2 ? 4'd0 : states[phase_2];
            m_axis_tvalid <= emitting && valid[3] && (last[3] || &nibble_index);
            if (emitting && valid[3]) begin
                if (nibble_index == 0) m_axis_tdata <= 0;
                m_axis_tdata[{~nibble_index, 2'b00}+:4] <= cell_state_3;
                m_axis_tlast <= last[3];
                nibble_index <= nibble_index + 1;
            end
        end
        if (rst) {state, valid, m_axis_tvalid} <= {IDLE, 4'd0};
    end
endmodule

`default_nettype wire
