// SPDX-License-Identifier: GPL-3.0-or-later
// Constants and functions of IEEE 802.11-2020, clauses 17 and 19. A `rate_code` is {0, the RATE
// field of SIGNAL with R1 in bit 0} for non-HT, and {1, MCS} for HT.

/* verilator lint_off UNUSEDPARAM */
/* verilator lint_off UNUSEDSIGNAL */
/* verilator lint_off VARHIDDEN */
localparam [3:0] SIGNAL_RATE = 4'b1011;
localparam [1:0] BPSK = 0, QPSK = 1, QAM16 = 2, QAM64 = 3;

function automatic [1:0] get_modulation(input [4:0] rate_code);
    if (!rate_code[4]) get_modulation = ~rate_code[1:0];
    else
        case (rate_code[2:0])
            0: get_modulation = BPSK;
            1, 2: get_modulation = QPSK;
            3, 4: get_modulation = QAM16;
            default: get_modulation = QAM64;
        endcase
endfunction

function automatic [8:0] get_coded_bit_count(input [4:0] rate_code);
    case (get_modulation(rate_code))
        BPSK: get_coded_bit_count = rate_code[4] ? 52 : 48;
        QPSK: get_coded_bit_count = rate_code[4] ? 104 : 96;
        QAM16: get_coded_bit_count = rate_code[4] ? 208 : 192;
        QAM64: get_coded_bit_count = rate_code[4] ? 312 : 288;
    endcase
endfunction

// Each code rate transmits a prefix of A0 B0 A1 B2 A3 B4 (Figures 17-9 and 19-11). Returns the
// prefix's last index.
function automatic [2:0] get_last_puncture_index(input [4:0] rate_code);
    if (!rate_code[4])
        get_last_puncture_index = rate_code[2] ? 3 : get_modulation(rate_code) == QAM64 ? 2 : 1;
    else
        case (rate_code[2:0])
            0, 1, 3: get_last_puncture_index = 1;
            5: get_last_puncture_index = 2;
            7: get_last_puncture_index = 5;
            default: get_last_puncture_index = 3;
        endcase
endfunction

// The CRC of HT-SIG (19.3.9.4.4) and of an MPDU delimiter (9.7.2), over the lowest `bit_count` of
// `field_bits`. The first transmitted bit is in bit 0 of both.
function automatic [7:0] compute_crc8(input [33:0] field_bits, input integer bit_count);
    logic [7:0] remainder;
    remainder = '1;
    for (int i = 0; i < 34; i++)
        if (i < bit_count) remainder = remainder >> 1 ^ {8{remainder[0] ^ field_bits[i]}} & 8'he0;
    compute_crc8 = ~remainder;
endfunction

// {B, A} of 17.3.5.6, for the newest input in bit 0.
function automatic [1:0] compute_code_bits(input [6:0] inputs);
    compute_code_bits = {^(inputs & 7'b1001111), ^(inputs & 7'b1101101)};
endfunction

// One step of the scrambler (17.3.5.5). Its output is bit 0 of the result.
function automatic [6:0] advance_scrambler(input [6:0] scrambler_state);
    advance_scrambler = {scrambler_state[5:0], scrambler_state[6] ^ scrambler_state[3]};
endfunction
/* verilator lint_on VARHIDDEN */
/* verilator lint_on UNUSEDSIGNAL */
/* verilator lint_on UNUSEDPARAM */
