# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes the reference Wi-Fi waveforms of tests/support importable by the benchmarks."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import ppdu_signals, wifi_reference, wifi_worst_cases

__all__ = ["ppdu_signals", "wifi_reference", "wifi_worst_cases"]
