# SPDX-License-Identifier: GPL-3.0-or-later
"""The LDPC decoder's speed on each SIMD target, in payload Mb per CPU-second.

The 1944-bit codewords are 3 dB above ns-3's threshold for each MCS, in AWGN.
"""

import numpy as np

import timing
from agilephy import _kernels
from agilephy.cli.output import print_table
from ideal_receiver import CODEWORD_BITS, MODULATIONS, compute_llrs, make_codewords, quantize_llrs
from reference_waveforms import ppdu_signals

CODEWORD_COUNT = 1000
MARGIN_DB = 3
REPEAT_COUNT = 3


def measure_mbps(llrs: np.ndarray, numerator: int, payload: bytes) -> float:
    start_s = timing.get_cpu_time_s()
    decoded, _ = _kernels.decode_ldpc(llrs, CODEWORD_BITS, numerator)
    elapsed_s = timing.get_cpu_time_s() - start_s
    assert decoded == payload
    return 8 * len(payload) / elapsed_s / 1e6


def main() -> None:
    rng = np.random.default_rng(0)
    rows = [[target] for target in _kernels.list_simd_targets()]
    for mcs, (n_bpscs, numerator) in enumerate(MODULATIONS):
        payload, bits = make_codewords(rng, numerator, CODEWORD_COUNT)
        snr = np.array([10 ** ((ppdu_signals.THRESHOLD_SNR_DB["ldpc"][mcs] + MARGIN_DB) / 10)])
        llrs = quantize_llrs(compute_llrs(rng, bits, snr, np.arange(n_bpscs), n_bpscs))
        for row in rows:
            _kernels.select_simd_target(row[0])
            row.append(
                f"{max(measure_mbps(llrs, numerator, payload) for _ in range(REPEAT_COUNT)):.0f}"
            )
    print_table(["MCS", *map(str, range(len(MODULATIONS)))], rows, "Mb per CPU-second")


if __name__ == "__main__":
    main()
