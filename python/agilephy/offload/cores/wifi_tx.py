# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the 802.11a/n transmitter core."""

from agilephy.offload.cores.wifi_formats import REPORT_SAMPLES
from agilephy.offload.cores.wifi_tables import TX_CONSTANTS, TX_TABLES
from agilephy.offload.description import Core, Register

QUEUE_WORDS = 16384
MAX_HT_PSDU_OCTETS = 49200  # More than the 5484 us of the longest PPDU hold.
TURNAROUND_SAMPLES = 180  # A slot time.

COUNTERS = {
    "sent": "Bursts sent.",
    "refused": "Requests rejected for an invalid length or header.",
    "deferred": "Bursts sent after their time, because the channel was busy.",
    "expired": "Requests dropped because the channel was not clear within `max_deferral`.",
}

CORE = Core(
    name="wifi_tx",
    summary="802.11a/n transmitter: takes a PSDU, and outputs a timed burst of samples.",
    input="Word 0: octets [11:0], the RATE field with R1 lowest [15:12], scrambler state [22:16], "
    "timed [23], HT [24]. Word 1: gain [15:0], 4096 for unity; zero samples before [23:16] and "
    "after [31:24] the frame. Words 2, 3: the time of the burst's first sample in ticks, low word "
    "first. For HT, word 0 has the LENGTH and RATE of L-SIG, and word 4 the MCS [7:0], the PSDU's "
    "octets [23:8], A-MPDU [24] and short GI [25]. Then the PSDU, little-endian.",
    output="One burst of sc16 samples, for non-HT windowed as in Annex G; 0.113 of full scale rms "
    "at gain 1.",
    timed_output=True,
    has_sideband_input=True,
    registers=(
        *(
            Register(name, address, doc, access="r")
            for address, (name, doc) in enumerate(COUNTERS.items())
        ),
        Register(
            "listen_before_talk",
            4,
            "1 starts a burst only when `wifi_rx` finds the channel clear.",
            maximum=1,
        ),
        Register("ticks_per_sample", 5, "As in `wifi_rx`.", default=1, minimum=1, maximum=255),
        Register(
            "turnaround",
            6,
            "Samples from the last one assessed to the start of a burst. It must cover the "
            "latency from the radio to `wifi_rx` and from `wifi_tx` to the radio.",
            default=TURNAROUND_SAMPLES,
            maximum=1023,
        ),
        Register(
            "max_deferral",
            7,
            "Ticks by which a burst may be deferred before it is dropped.",
            default=2_000_000,
        ),
        Register(
            "contention_window",
            8,
            "The mask of the random backoff, in slots: one less than a power of 2.",
            default=15,
            maximum=1023,
        ),
    ),
    errors=("length", "header", "register", "carrier_sense"),
    constants={
        **TX_CONSTANTS,
        "QUEUE_WORDS": QUEUE_WORDS,
        "MAX_HT_PSDU_OCTETS": MAX_HT_PSDU_OCTETS,
        "REPORT_SAMPLES": REPORT_SAMPLES,
    },
    tables=TX_TABLES,
    paper="15,354 LUT with the receiver and the bandit; 17.5 us a symbol",
    limits={"lut": 2500, "dsp": 14, "bram36": 20, "logic_delay_ns": 6},
)
