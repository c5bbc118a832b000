// SPDX-License-Identifier: GPL-3.0-or-later
// The receiver's configuration registers and statistics counters.
// Latency:    2 clocks.
`default_nettype none

module agilephy_wifi_rx_registers (
    input  wire         clk,
    input  wire         rst,
    input  wire  [15:0] reg_addr,
    input  wire  [31:0] reg_wdata,
    input  wire         reg_write,
    output logic [31:0] reg_rdata,
    output logic        register_error,
    output logic        keep_bad_fcs,
    output logic [ 7:0] ticks_per_sample,
    output logic [23:0] energy_threshold,
    output logic        preset_dc,
    output logic        abort_frame,
    input  wire  [31:0] dc,
    input  wire  [23:0] level,
    input  wire         busy,
    input  wire         channel_busy,
    input  wire         sample_valid,
    input  wire  [31:0] sample,
    input  wire         overrun,
    input  wire         signal_decoded,
    input  wire         signal_ok,
    input  wire         frame_done,
    input  wire  [ 1:0] outcome,
    input  wire         dropped
);
    `include "agilephy_wifi_rx.vh"

    function automatic is_full_scale(input [7:0] upper_bits);
        is_full_scale = upper_bits == 8'h7f || upper_bits == 8'h80;
    endfunction

    logic [31:0] sample_count, clipped_count, overrun_count, detected_count, signal_ok_count;
    logic [31:0] dropped_count;
    logic [127:0] outcome_counts;
    logic [4:0] address;  // The unused address 31 for any beyond it.
    logic write_valid, is_in_range;

    always_comb
        case (reg_addr)
            REG_KEEP_BAD_FCS: is_in_range = reg_wdata[31:1] == 0;
            REG_TICKS_PER_SAMPLE: is_in_range = reg_wdata[31:8] == 0 && reg_wdata[7:0] != 0;
            REG_ENERGY_THRESHOLD: is_in_range = reg_wdata[31:24] == 0;
            default: is_in_range = 1;
        endcase

    always_ff @(posedge clk) begin
        if (sample_valid) begin
            sample_count <= sample_count + 1;
            if (is_full_scale(sample[31:24]) || is_full_scale(sample[15:8]))
                clipped_count <= clipped_count + 1;
        end
        if (overrun) overrun_count <= overrun_count + 1;
        if (signal_decoded) detected_count <= detected_count + 1;
        if (signal_decoded && signal_ok) signal_ok_count <= signal_ok_count + 1;
        if (frame_done) begin
            if (dropped) dropped_count <= dropped_count + 1;
            for (int i = 0; i < 4; i++)
                if (outcome == 2'(i)) outcome_counts[32*i+:32] <= outcome_counts[32*i+:32] + 1;
        end

        {write_valid, register_error} <= {reg_write && is_in_range, reg_write && !is_in_range};
        preset_dc <= reg_write && reg_addr == REG_DC;
        abort_frame <= reg_write && reg_addr == REG_GIVE_UP;
        address <= reg_addr[15:5] == 0 ? reg_addr[4:0] : '1;
        if (write_valid)
            case (16'(address))
                REG_KEEP_BAD_FCS: keep_bad_fcs <= reg_wdata[0];
                REG_TICKS_PER_SAMPLE: ticks_per_sample <= reg_wdata[7:0];
                REG_ENERGY_THRESHOLD: energy_threshold <= reg_wdata[23:0];
                default: ;
            endcase

        case (16'(address))
            REG_KEEP_BAD_FCS: reg_rdata <= 32'(keep_bad_fcs);
            REG_TICKS_PER_SAMPLE: reg_rdata <= 32'(ticks_per_sample);
            REG_DC: reg_rdata <= dc;
            REG_BUSY: reg_rdata <= 32'(busy);
            REG_ENERGY_THRESHOLD: reg_rdata <= 32'(energy_threshold);
            REG_CHANNEL_BUSY: reg_rdata <= 32'(channel_busy);
            REG_LEVEL: reg_rdata <= 32'(level);
            REG_SAMPLES: reg_rdata <= sample_count;
            REG_CLIPPED: reg_rdata <= clipped_count;
            REG_OVERRUNS: reg_rdata <= overrun_count;
            REG_DETECTED: reg_rdata <= detected_count;
            REG_SIGNAL_OK: reg_rdata <= signal_ok_count;
            REG_FCS_OK: reg_rdata <= outcome_counts[32*OUTCOME_FCS_OK+:32];
            REG_FCS_BAD: reg_rdata <= outcome_counts[32*OUTCOME_FCS_BAD+:32];
            REG_HIGH_THROUGHPUT: reg_rdata <= outcome_counts[32*OUTCOME_HIGH_THROUGHPUT+:32];
            REG_TRUNCATED: reg_rdata <= outcome_counts[32*OUTCOME_TRUNCATED+:32];
            REG_DROPPED: reg_rdata <= dropped_count;
            default: reg_rdata <= '0;
        endcase

        if (rst) begin
            {sample_count, clipped_count, overrun_count, detected_count, signal_ok_count,
                dropped_count, outcome_counts} <= '0;
            {keep_bad_fcs, write_valid, register_error} <= '0;
            energy_threshold <= 24'(REG_ENERGY_THRESHOLD_DEFAULT);
            ticks_per_sample <= 8'(REG_TICKS_PER_SAMPLE_DEFAULT);
        end
    end

    wire unused = &{1'b0, sample[23:16], sample[7:0]};
endmodule

`default_nettype wire
