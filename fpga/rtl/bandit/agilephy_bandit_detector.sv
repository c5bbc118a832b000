// SPDX-License-Identifier: GPL-3.0-or-later
// Two-sided CUSUM change detection for 32 arms; CusumUcbV in agilephy/bandit/algorithms/ucb.py is
// the reference model. `commit` stores the arm's new sums, or zeros unless `is_unchanged`.
// Format:     unsigned with 16 fraction bits; the sums and `threshold` are at most 15.
// Latency:    1 clock from `arm` to the stored sums, and 4 to `is_unchanged`. `mean` is valid 1
//             clock after `arm`. All inputs must remain stable until `commit`.
`default_nettype none

module agilephy_bandit_detector (
    input  wire        clk,
    input  wire [ 4:0] arm,
    input  wire        arm_valid,  // Whether the arm has had a reward.
    input  wire [16:0] reward,
    input  wire [16:0] mean,
    input  wire [19:0] threshold,
    input  wire [16:0] drift,
    input  wire        commit,
    input  wire [19:0] load_data,
    input  wire        load_rise_sum,
    input  wire        load_fall_sum,
    output reg  [19:0] rise_sum,
    output reg  [19:0] fall_sum,
    output reg         is_unchanged
);
    (* ram_style = "distributed" *) reg [19:0] rise_sums_ram[0:31];
    (* ram_style = "distributed" *) reg [19:0] fall_sums_ram[0:31];

    reg signed [21:0] deviation, rise_base, fall_base, new_rise_sum, new_fall_sum;
    wire signed [21:0] limit = 22'(threshold);

    wire [19:0] next_rise_sum = is_unchanged && !new_rise_sum[21] ? new_rise_sum[19:0] : 0;
    wire [19:0] next_fall_sum = is_unchanged && !new_fall_sum[21] ? new_fall_sum[19:0] : 0;

    always @(posedge clk) begin
        rise_sum <= rise_sums_ram[arm];
        fall_sum <= fall_sums_ram[arm];

        deviation <= 22'(reward) - 22'(mean);
        rise_base <= 22'(rise_sum) - 22'(drift);
        fall_base <= 22'(fall_sum) - 22'(drift);

        new_rise_sum <= rise_base + deviation;
        new_fall_sum <= fall_base - deviation;

        is_unchanged <= arm_valid && new_rise_sum <= limit && new_fall_sum <= limit;

        if (commit || load_rise_sum) rise_sums_ram[arm] <= commit ? next_rise_sum : load_data;
        if (commit || load_fall_sum) fall_sums_ram[arm] <= commit ? next_fall_sum : load_data;
    end
endmodule

`default_nettype wire
