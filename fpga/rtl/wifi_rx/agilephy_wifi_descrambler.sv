// SPDX-License-Identifier: GPL-3.0-or-later
// Descrambles the traceback's octets (17.3.5.5).
// Format:     input, one octet of padding, SERVICE, then the PSDU; output, the PSDU.
// Latency:    1 clock.
`default_nettype none

module agilephy_wifi_descrambler (
    input  wire         clk,
    input  wire         start,
    input  wire         in_valid,
    input  wire         in_last,
    input  wire  [ 7:0] in,
    output logic        out_valid,
    output logic        out_last,
    output logic [ 7:0] out
);
    // Returns the eight bits of the scrambling sequence that follow the seven in `previous`.
    function automatic [7:0] generate_sequence(input [6:0] previous);
        logic [14:0] bits;
        bits = 15'(previous);
        for (int i = 7; i < 15; i++) bits[i] = bits[i-7] ^ bits[i-4];
        generate_sequence = bits[14:7];
    endfunction

    logic [7:0] sequence_bits;
    logic [1:0] prefix_count;

    always_ff @(posedge clk) begin
        out_valid <= in_valid && prefix_count == 3;
        if (in_valid) begin
            {out, out_last} <= {in ^ sequence_bits, in_last};
            // SERVICE starts with seven zeros, so its scrambled bits are the scrambler state.
            sequence_bits <= generate_sequence(prefix_count == 1 ? {in[0] ^ in[3], in[6:1]}
                : sequence_bits[7:1]);
            if (prefix_count != 3) prefix_count <= prefix_count + 1'b1;
        end
        if (start) {prefix_count, out_valid} <= '0;
    end
endmodule

`default_nettype wire
