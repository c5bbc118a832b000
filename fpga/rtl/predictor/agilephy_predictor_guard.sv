// SPDX-License-Identifier: GPL-3.0-or-later
// The fallback to hold-last, for one axis at a time. lib/predict/guard.h is the reference model.
// Format:     signed integers. All inputs must remain stable from `valid` until `commit`.
// Latency:    12 clocks from `valid` to `done`.
// Throughput: one word per 13 clocks.
`default_nettype none

module agilephy_predictor_guard #(
    parameter integer WORD_BITS = 24
) (
    input  wire                        clk,
    input  wire                        valid,
    input  wire                        commit,  // Stores the axis's new state; requires `done`.
    input  wire        [          2:0] axis,
    input  wire        [          7:0] sample_index,  // Modulo 256.
    input  wire        [          7:0] horizon,
    input  wire                        has_history,  // At least `horizon` samples came before.
    input  wire signed [WORD_BITS-1:0] sample,
    input  wire signed [WORD_BITS-1:0] prediction,
    output reg                         done,
    output reg  signed [WORD_BITS-1:0] result
);
    localparam integer STEP_BITS = WORD_BITS + 1, PRODUCT_BITS = 2 * STEP_BITS;
    localparam integer AVERAGE_BITS = 6, CREDIT_DECAY_BITS = 12;
    localparam integer SUM_BITS = PRODUCT_BITS + AVERAGE_BITS;
    localparam integer CREDIT_BITS = PRODUCT_BITS + CREDIT_DECAY_BITS;
    localparam [1:0] HELD = 3;  // The shift of a step that was not made.
    localparam [3:0] LATENCY = 12;

    reg [3:0] cycle;
    always @(posedge clk) begin
        cycle <= !valid || done ? 0 : cycle + 4'd1;
        done <= valid && !commit && (done || cycle == LATENCY - 1);
    end

    // ---- Clocks 1 to 5: the prediction of `horizon` samples ago, and the products

    reg [WORD_BITS+STEP_BITS+1:0] history[0:2047], old_entry;
    reg [10:0] old_address;
    reg signed [STEP_BITS-1:0] full_step, old_step, change;
    reg [1:0] old_shift;
    wire signed [PRODUCT_BITS-1:0] product, energy, change_energy, full_energy;

    always @(posedge clk) begin
        old_address <= {sample_index - horizon, axis};
        full_step <= STEP_BITS'(prediction) - STEP_BITS'(sample);

        old_entry <= history[old_address];

        change <= STEP_BITS'(sample) - STEP_BITS'($signed(old_entry[WORD_BITS-1:0]));
        {old_shift, old_step} <= old_entry[WORD_BITS+:STEP_BITS+2];
        if (!has_history) {change, old_step} <= 0;
    end

    agilephy_predictor_multiplier #(.BITS(STEP_BITS)) step_by_change (
        .clk, .left(old_step), .right(change), .product
    );
    agilephy_predictor_multiplier #(.BITS(STEP_BITS)) step_squared (
        .clk, .left(old_step), .right(old_step), .product(energy)
    );
    agilephy_predictor_multiplier #(.BITS(STEP_BITS)) change_squared (
        .clk, .left(change), .right(change), .product(change_energy)
    );
    agilephy_predictor_multiplier #(.BITS(STEP_BITS)) full_step_squared (
        .clk, .left(full_step), .right(full_step), .product(full_energy)
    );

    // ---- Clocks 6 to 8: the averages and the credit

    (* ram_style = "distributed" *) reg [SUM_BITS-1:0] correlations[0:7], step_energies[0:7];
    (* ram_style = "distributed" *) reg [CREDIT_BITS-1:0] credits[0:7];

    reg signed [SUM_BITS-1:0] old_correlation, decayed_correlation, scaled_product, correlation;
    reg signed [SUM_BITS-1:0] old_step_energy, decayed_step_energy, scaled_energy, step_energy;
    reg signed [SUM_BITS-1:0] threshold, reserve, income, refund, refund_high, refund_low;
    reg signed [CREDIT_BITS-1:0] old_credit, decayed_credit, credit_with_income, credit;
    wire [1:0] scale_shift = old_shift == HELD ? 0 : old_shift;

    always @(posedge clk) begin
        old_correlation <= has_history ? correlations[axis] : 0;
        old_step_energy <= has_history ? step_energies[axis] : 0;
        old_credit <= has_history ? credits[axis] : 0;

        decayed_correlation <= old_correlation - (old_correlation >>> AVERAGE_BITS);
        decayed_step_energy <= old_step_energy - (old_step_energy >>> AVERAGE_BITS);
        decayed_credit <= old_credit - (old_credit >>> CREDIT_DECAY_BITS);
        reserve <= (SUM_BITS'(full_energy) <<< 3) + (SUM_BITS'(full_energy) <<< 2);

        scaled_product <= SUM_BITS'(product) <<< scale_shift;
        scaled_energy <= SUM_BITS'(energy) <<< {scale_shift, 1'b0};
        income <= (SUM_BITS'(change_energy) <<< 1) + SUM_BITS'(change_energy) >>> 5;
        refund_high <= (SUM_BITS'(product) <<< 1) + (SUM_BITS'(energy) <<< 3);
        refund_low <= (SUM_BITS'(energy) <<< 1) + SUM_BITS'(energy);

        correlation <= decayed_correlation + scaled_product;
        step_energy <= decayed_step_energy + scaled_energy;
        credit_with_income <= decayed_credit + CREDIT_BITS'(income);
        refund <= old_shift == HELD ? 0 : refund_high + refund_low;

        credit <= credit_with_income + CREDIT_BITS'(refund);
        threshold <= step_energy - (step_energy >>> 2);
    end

    // ---- Clocks 9 to 12: the smallest shift that is allowed

    reg [2:0] is_affordable, is_typical, is_correlated;
    wire [2:0] is_allowed = is_affordable & is_typical & is_correlated;
    reg [1:0] shift;
    reg signed [STEP_BITS-1:0] step;
    reg signed [SUM_BITS-1:0] reserved;
    reg signed [CREDIT_BITS-1:0] new_credit;
    // The division by 2 or 4 rounds towards zero.
    wire [1:0] rounding = full_step < 0 && shift != HELD ? {shift[1], |shift} : 0;

    always @(posedge clk) begin
        for (int k = 0; k < 3; k++) begin
            is_affordable[k] <= CREDIT_BITS'(reserve) >>> 2 * k <= credit;
            is_typical[k] <=
                CREDIT_BITS'(reserve) >>> 2 * k <= CREDIT_BITS'(step_energy) <<< 2;
            is_correlated[k] <= correlation > threshold >>> k;
        end

        shift <= is_allowed[0] ? 0 : is_allowed[1] ? 1 : is_allowed[2] ? 2 : HELD;

        step <= full_step + $signed(STEP_BITS'(rounding)) >>> (shift == HELD ? 0 : shift);
        reserved <= shift == HELD ? 0 : reserve >>> {shift, 1'b0};

        result <= shift == HELD ? sample : sample + step[WORD_BITS-1:0];
        new_credit <= credit - CREDIT_BITS'(reserved);

        if (commit) begin
            history[{sample_index, axis}] <= {shift, step, sample};
            correlations[axis] <= correlation;
            step_energies[axis] <= step_energy;
            credits[axis] <= new_credit;
        end
    end
endmodule

`default_nettype wire
