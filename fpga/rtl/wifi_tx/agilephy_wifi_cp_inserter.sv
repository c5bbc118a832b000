// SPDX-License-Identifier: GPL-3.0-or-later
// Double-buffers IFFT outputs, and applies the cyclic prefix, the gain and, if `is_windowed`, the
// window of 17.3.2.5, which adds a final sample.
// Format:     in {real, imaginary}, 65536 for 1; gain 4096 for 1; out sc16, saturating.
// Latency:    4 clocks.
// Throughput: one sample per clock; back-pressure stalls it.
`default_nettype none

module agilephy_wifi_cp_inserter (
    input  wire         clk,
    input  wire         rst,
    input  wire  [15:0] gain,
    input  wire         is_windowed,
    output wire         has_space,  // For one more symbol.
    input  wire         reserve,  // Reserves a bank for the next symbol.
    input  wire         reserve_last,
    input  wire  [ 7:0] reserve_samples,  // The symbol's length, with its prefix.
    input  wire         in_valid,
    input  wire  [ 5:0] in_index,  // 63 comes last.
    input  wire  [35:0] in,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
    (* no_rw_check *) logic [35:0] banks[128];
    logic [35:0] sample;
    logic [7:0] index;  // Counts up to -1, so that its low 6 bits are the index within the period.
    logic [7:0] next_start_index;
    logic [1:0] reserved_count, filled_count;
    logic write_bank, read_bank, last_reserved, first, send_final_sample;
    logic [2:0] valid, last;
    logic at_symbol_boundary, at_period_start, is_final_sample;

    wire advance = !m_axis_tvalid || m_axis_tready;
    wire reading = advance && filled_count != 0 && !send_final_sample;
    wire read_done = reading && index == '1;
    wire burst_done = read_done && last_reserved && reserved_count == 1;
    wire write_done = in_valid && in_index == 63;
    wire [31:0] scaled;

    assign has_space = reserved_count != 2;

    always_ff @(posedge clk) begin
        if (in_valid) banks[{write_bank, in_index}] <= in;
        if (write_done) write_bank <= !write_bank;
        if (reserve) {last_reserved, next_start_index} <= {reserve_last, -reserve_samples};
        reserved_count <= reserved_count + 2'(reserve) - 2'(read_done);
        filled_count <= filled_count + 2'(write_done) - 2'(read_done);
        if (advance) begin
            sample <= banks[{read_bank, index[5:0]}];
            {at_symbol_boundary, at_period_start} <= {first && is_windowed, index[5:0] == 0};
            {m_axis_tvalid, valid} <= {valid, reading || send_final_sample};
            {m_axis_tlast, last} <= {last, is_windowed ? send_final_sample : burst_done};
            {m_axis_tdata, is_final_sample} <= {scaled, send_final_sample};
            send_final_sample <= 0;
        end
        if (reading) {index, first} <= {index + 1'b1, read_done};
        if (read_done) {read_bank, index} <= {!read_bank, next_start_index};
        if (reserve && reserved_count == 2'(read_done)) index <= -reserve_samples;
        if (burst_done) send_final_sample <= is_windowed;
        if (rst) begin
            first <= 1;
            {reserved_count, filled_count, write_bank, read_bank} <= '0;
            {send_final_sample, valid, m_axis_tvalid} <= '0;
        end
    end

    for (genvar component = 0; component < 2; component++) begin : g_component
        wire signed [17:0] value = is_final_sample ? '0 : sample[18*component+:18];
        logic signed [17:0] cyclic_extension;  // The previous symbol's next sample.
        logic signed [18:0] windowed_sum;
        logic signed [35:0] product;

        always_ff @(posedge clk) begin
            if (advance) begin
                if (valid[0] && (at_period_start || last[0])) cyclic_extension <= value;
                windowed_sum <=
                    19'(value) + (at_symbol_boundary ? 19'(cyclic_extension) : 19'(value));
                product <= windowed_sum * $signed({1'b0, gain}) + 36'sd8192;
            end
            if (rst) cyclic_extension <= '0;
        end
        agilephy_wifi_saturate #(.IN_BITS(22), .OUT_BITS(16)) saturate (
            .in(product[35:14]), .out(scaled[16*component+:16])
        );
        wire unused = &{1'b0, product[13:0]};
    end
endmodule

`default_nettype wire
