// SPDX-License-Identifier: GPL-3.0-or-later
// The transmitter's configuration registers and statistics counters.
// Latency:    1 clock for a read, 2 for a write.
`default_nettype none

module agilephy_wifi_tx_registers (
    input  wire         clk,
    input  wire         rst,
    input  wire  [15:0] reg_addr,
    input  wire  [31:0] reg_wdata,
    input  wire         reg_write,
    output logic [31:0] reg_rdata,
    output logic        register_error,
    output logic        listen_before_talk,
    output logic [ 7:0] ticks_per_sample,
    output logic [ 9:0] turnaround,
    output logic [31:0] max_deferral,
    output logic [ 9:0] contention_window,
    input  wire         sent,
    input  wire         refused,
    input  wire         deferred,
    input  wire         expired
);
    `include "agilephy_wifi_tx.vh"

    logic [31:0] sent_count, refused_count, deferred_count, expired_count;
    logic write_valid;
    logic is_in_range;

    always_comb
        case (reg_addr)
            REG_LISTEN_BEFORE_TALK: is_in_range = reg_wdata[31:1] == 0;
            REG_TICKS_PER_SAMPLE: is_in_range = reg_wdata[31:8] == 0 && reg_wdata[7:0] != 0;
            REG_TURNAROUND, REG_CONTENTION_WINDOW: is_in_range = reg_wdata[31:10] == 0;
            default: is_in_range = 1;
        endcase

    always_ff @(posedge clk) begin
        if (sent) sent_count <= sent_count + 1;
        if (refused) refused_count <= refused_count + 1;
        if (deferred) deferred_count <= deferred_count + 1;
        if (expired) expired_count <= expired_count + 1;

        {write_valid, register_error} <= {reg_write && is_in_range, reg_write && !is_in_range};
        if (write_valid)
            case (reg_addr)
                REG_LISTEN_BEFORE_TALK: listen_before_talk <= reg_wdata[0];
                REG_TICKS_PER_SAMPLE: ticks_per_sample <= reg_wdata[7:0];
                REG_TURNAROUND: turnaround <= reg_wdata[9:0];
                REG_MAX_DEFERRAL: max_deferral <= reg_wdata;
                REG_CONTENTION_WINDOW: contention_window <= reg_wdata[9:0];
                default: ;
            endcase

        case (reg_addr)
            REG_SENT: reg_rdata <= sent_count;
            REG_REFUSED: reg_rdata <= refused_count;
            REG_DEFERRED: reg_rdata <= deferred_count;
            REG_EXPIRED: reg_rdata <= expired_count;
            REG_LISTEN_BEFORE_TALK: reg_rdata <= 32'(listen_before_talk);
            REG_TICKS_PER_SAMPLE: reg_rdata <= 32'(ticks_per_sample);
            REG_TURNAROUND: reg_rdata <= 32'(turnaround);
            REG_MAX_DEFERRAL: reg_rdata <= max_deferral;
            REG_CONTENTION_WINDOW: reg_rdata <= 32'(contention_window);
            default: reg_rdata <= '0;
        endcase

        if (rst) begin
            {sent_count, refused_count, deferred_count, expired_count} <= '0;
            {listen_before_talk, write_valid, register_error} <= '0;
            ticks_per_sample <= 8'(REG_TICKS_PER_SAMPLE_DEFAULT);
            turnaround <= 10'(REG_TURNAROUND_DEFAULT);
            max_deferral <= REG_MAX_DEFERRAL_DEFAULT;
            contention_window <= 10'(REG_CONTENTION_WINDOW_DEFAULT);
        end
    end
endmodule

`default_nettype wire
