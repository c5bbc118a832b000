// SPDX-License-Identifier: GPL-3.0-or-later
// Viterbi traceback of a field that ends in state 0, into octets, LSB first. It traces two steps
// per clock whenever it is idle, and outputs the bits more than TRACEBACK_OCTETS octets old.
// Format:     the field has `octet_count` * 8 - `skipped_steps` steps. A decision is the input bit
//             six steps earlier, so the output starts with `skipped_steps` + 6 padding bits and
//             omits the tail.
// Latency:    at most 300 clocks from the last step to the last octet.
`default_nettype none

module agilephy_wifi_traceback (
    input  wire         clk,
    input  wire         start,
    input  wire  [16:0] octet_count,
    input  wire  [ 2:0] skipped_steps,  // Even.
    input  wire         in_valid,  // Steps past the field's end are ignored.
    input  wire  [63:0] decisions,
    input  wire         out_ready,  // Permits an octet on the next clock.
    output logic        out_valid,
    output logic        out_last,
    output logic [ 7:0] out
);
    localparam [8:0] TRACEBACK_OCTETS = 16, MIN_BLOCK_OCTETS = 4;

    (* no_rw_check *) logic [63:0] even_steps[512], odd_steps[512];
    logic [63:0] even_read, odd_read, even_decisions, odd_decisions;
    (* no_rw_check *) logic [7:0] decoded[512];
    logic [19:0] step;
    logic [16:0] last_octet_index;
    logic [10:0] pair_index, pair_index_1, pair_index_2;
    logic [8:0] decoded_count, converged_count, output_count, backlog_count;  // Modulo 512.
    logic [5:0] state;
    logic [1:0] valid, last_pair, finishing;
    logic tracing, busy, in_last_octet, complete, has_block;

    wire [8:0] stored_count = step[11:3];
    wire has_output = out_ready && output_count != decoded_count;
    wire at_last_pair = pair_index == {decoded_count, 2'b0};
    wire odd_bit = odd_decisions[state];
    wire even_bit =
        odd_bit ? even_decisions[{1'b1, state[5:1]}] : even_decisions[{1'b0, state[5:1]}];

    always_ff @(posedge clk) begin
        if (in_valid && !complete) begin
            if (step[0]) odd_steps[step[9:1]] <= decisions;
            else even_steps[step[9:1]] <= decisions;
            {step, complete} <= {step + 1'b1, in_last_octet && step[2:0] == 7};
        end
        {last_octet_index, in_last_octet} <= {octet_count - 1'b1, step[19:3] == last_octet_index};

        {valid, last_pair, pair_index_2, pair_index_1} <=
            {valid[0], tracing, last_pair[0], at_last_pair, pair_index_1, pair_index};
        if (valid[1]) begin
            state <= {even_bit, odd_bit, state[5:2]};
            // The state holds the six bits that follow these two, newest lowest.
            if (pair_index_2[1:0] == 0)
                decoded[pair_index_2[10:2]] <= {
                    state[0], state[1], state[2], state[3], state[4], state[5], odd_bit, even_bit
                };
            if (last_pair[1]) decoded_count <= converged_count;
        end
        if (valid[0]) {even_decisions, odd_decisions} <= {even_read, odd_read};
        if (tracing) begin
            {even_read, odd_read} <= {even_steps[pair_index[8:0]], odd_steps[pair_index[8:0]]};
            {pair_index, tracing} <= {pair_index - 1'b1, !at_last_pair};
        end
        backlog_count <= stored_count - decoded_count;
        has_block <=
            complete ? backlog_count != 0 : backlog_count >= TRACEBACK_OCTETS + MIN_BLOCK_OCTETS;
        finishing <= {finishing[0], valid[1] && last_pair[1]};  // Until `has_block` is up to date.
        if (finishing[1]) busy <= 0;
        if (!busy && has_block) begin
            {pair_index, state, tracing, busy} <= {stored_count - 1'b1, 2'b11, 6'b0, 2'b11};
            converged_count <= complete ? stored_count : stored_count - TRACEBACK_OCTETS;
        end

        {out_valid, out} <= {has_output, decoded[output_count]};
        out_last <= complete && output_count == last_octet_index[8:0];
        if (has_output) output_count <= output_count + 1'b1;
        if (start) begin
            step <= 20'(skipped_steps);
            {decoded_count, output_count, tracing, busy, valid, out_valid} <= '0;
            {complete, backlog_count, has_block, finishing} <= '0;
        end
    end
endmodule

`default_nettype wire
