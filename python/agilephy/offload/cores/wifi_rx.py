# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the 802.11a/n receiver core."""

from agilephy.offload.cores.wifi_formats import LONGEST_PACKET, REPORT_SAMPLES, Outcome
from agilephy.offload.cores.wifi_tables import LEVEL_PER_RMS, RX_CONSTANTS, RX_TABLES
from agilephy.offload.description import Core, Register

CLOCKS_PER_SAMPLE = 5  # At 20 MS/s and 100 MHz.
FOUND_SAMPLES = 337  # Detection delay: the preamble plus the synchronizer's pipeline.

COUNTERS = {
    "samples": "Input samples.",
    "clipped": "Samples with I or Q within 1% of full scale.",
    "overruns": "Timestamp discontinuities, which indicate lost samples.",
    "detected": "Detected preambles.",
    "signal_ok": "PPDUs with a valid SIGNAL field. Each increments one of the next four counters; "
    "an A-MPDU does so for each MPDU.",
    "fcs_ok": "Frames with a valid FCS.",
    "fcs_bad": "Frames with an invalid FCS.",
    "high_throughput": "Skipped PPDUs: VHT, and HT with a corrupt HT-SIG, an MCS above 7, LDPC, "
    "STBC, 40 MHz, or over 4095 bytes without aggregation.",
    "truncated": "Frames aborted by an overrun, a new preamble or `give_up`.",
    "dropped": "Frames dropped because the output FIFO was full.",
}


CORE = Core(
    name="wifi_rx",
    summary="802.11a/n receiver: takes samples, and outputs one packet per MPDU.",
    input="sc16 samples, at most one per 4 clocks.",
    output="52 channel gains as sc16. Then 8 words: the MPDU's octets [11:0] and the RATE field "
    "[15:12], or for HT the MCS [14:12], short GI [15] and the PSDU's octets [31:16]; the first "
    "sample's time in ticks, low word first; the CFO in 2^-18 turns per sample; gain [16:0], "
    "smoothing not recommended [30], A-MPDU [31]; signal, noise and pilot energy. Then the MPDU, "
    "little-endian, and a status word: "
    + ", ".join(f"{outcome.value} {outcome.name.lower()}" for outcome in Outcome)
    + ".",
    timed_input=True,
    has_sideband_output=True,
    registers=(
        Register("keep_bad_fcs", 0, "1 also delivers frames with an invalid FCS.", maximum=1),
        Register(
            "ticks_per_sample",
            1,
            "Timestamp increment per sample.",
            default=1,
            minimum=1,
            maximum=255,
        ),
        Register("dc", 2, "The DC offset estimate, as sc16. A write presets it."),
        Register("give_up", 3, "Any write aborts the current frame.", access="w"),
        Register("busy", 4, "1 during a preamble or a frame.", access="r"),
        Register("level", 5, "About 96 times the rms of the last 64 samples.", access="r"),
        Register(
            "energy_threshold",
            6,
            "The channel is busy above this `level`, measured over 16 samples.",
            default=LEVEL_PER_RMS * 328,  # -40 dBFS.
            maximum=2**24 - 1,
        ),
        Register(
            "channel_busy", 7, "The clear-channel assessment that `wifi_tx` gets.", access="r"
        ),
        *(
            Register(name, 8 + index, doc, access="r")
            for index, (name, doc) in enumerate(COUNTERS.items())
        ),
    ),
    errors=("register",),
    constants={
        **RX_CONSTANTS,
        **{f"OUTCOME_{outcome.name}": outcome.value for outcome in Outcome},
        "FOUND_SAMPLES": FOUND_SAMPLES,
        "LONGEST_PACKET": LONGEST_PACKET,
        "REPORT_SAMPLES": REPORT_SAMPLES,
    },
    tables=RX_TABLES,
    drain_cycles=1200,
    paper="15,354 LUT with the transmitter and the bandit, for two modulations and hard decisions",
    limits={"lut": 9400, "dsp": 46, "bram36": 13, "logic_delay_ns": 6},
)
