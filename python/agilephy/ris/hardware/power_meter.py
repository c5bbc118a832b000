# SPDX-License-Identifier: GPL-3.0-or-later
"""Readings of power and CSI, from a receiver's reports or from an external program."""

import json
import math
import shlex
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.blind_search.csi import CsiAligner, check_csi
from agilephy.ris.text_formats import MAX_LEVEL_DB, parse_numbers

METER_TIMEOUT_S = 10
MAX_AVERAGED_FRAMES = 64

# A linear power, a frame's metadata, or a receiver's cumulative counters.
PowerReport = float | Mapping[str, float]


class Reading(NamedTuple):
    """The mean linear power of one pattern, and the mean CSI of its frames, if it has any."""

    power: float
    csi: NDArray | None


def parse_feedback(feedback: str) -> bool:
    """Return whether ``feedback`` is ``csi`` rather than ``power``, or raise ValueError."""
    if feedback not in ("power", "csi"):
        raise ValueError(f"feedback must be power or csi, got {feedback!r}")
    return feedback == "csi"


def run_csi_command(command: str) -> NDArray[np.complex128] | float:
    """Run ``command``, and return the CSI of its first line, or a power of 0 if it prints none.

    The line is JSON whose ``csi`` is a list of [real, imaginary], as from ``agilephy rx --json``.
    """
    if not (lines := _run_command(command).strip().splitlines()):
        return 0.0
    try:
        real, imaginary = np.array(json.loads(lines[0])["csi"], float).T
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            "the meter must print JSON whose csi is a list of [real, imaginary], got "
            f"{lines[0][:60]!r}"
        ) from None
    return check_csi(real + 1j * imaginary)


def _run_command(command: str) -> str:
    try:
        process = subprocess.run(
            shlex.split(command), stdout=subprocess.PIPE, timeout=METER_TIMEOUT_S, check=True
        )
    except subprocess.SubprocessError as error:
        raise ValueError(f"the meter command failed: {error}") from None
    return process.stdout.decode(errors="replace")


def run_meter_command(command: str) -> float:
    """Run ``command``, which prints one power in dB, and return the linear power."""
    (power_db,) = parse_numbers(_run_command(command), (1,), "one number from the meter")
    if abs(power_db) > MAX_LEVEL_DB:
        raise ValueError(f"the meter must print decibels, got {power_db:g}")
    return 10 ** (power_db / 10)


class PowerMeter:
    """Averages a stream of power reports into one reading for each pattern.

    Args:
        skip: The number of reports to discard after a pattern change, which may have been
            measured with the previous pattern.
        average: The number of following reports to average.
    """

    def __init__(self, skip: int = 1, average: int = 1) -> None:
        if skip < 0 or average < 1:
            raise ValueError(f"skip must be 0 or more and average 1 or more, got {skip}, {average}")
        self._skip, self._average = skip, average
        self._powers: list[float] = []
        self._csi_readings: list[NDArray] = []
        self._samples = self._energy = 0.0
        self._has_frames = False
        self._latest_start_sample: int | None = None

    def add_report(
        self, report: PowerReport, csi: NDArray | None = None, start_sample: int | None = None
    ) -> bool:
        """Add a report of the current pattern. Return whether it ends a sounding interval.

        A frame with ``csi`` ends one only if the receiver sends no counters. Otherwise it adds
        only its CSI, and so does the first MPDU of an aggregate, identified by ``start_sample``.
        """
        had_counters, had_frames = self._has_counters, self._has_frames
        power = self._extract_power(report)
        if csi is not None:
            if start_sample is not None and start_sample == self._latest_start_sample:
                return False
            self._latest_start_sample, self._has_frames = start_sample, True
            # Until a second frame, it is unknown whether counters, which have another scale, will
            # be the reports. The first frame thus ends an interval, but is not measured.
            if not (had_frames or had_counters):
                return True
            if len(self._powers) >= self._skip and len(self._csi_readings) < MAX_AVERAGED_FRAMES:
                self._csi_readings.append(check_csi(csi))
            if self._has_counters:
                return False
        elif had_frames and self._has_counters and not had_counters:
            return False  # The first frame has already ended the interval of these counters.
        self._powers.append(power)
        return True

    def discard_report(self, report: PowerReport) -> None:
        """Exclude a report of another pattern, so that the next counters do not include it."""
        self._extract_power(report)

    def pop_reading(self) -> Reading | None:
        """Return the reading, and start the next one; or None if it needs more reports."""
        if len(self._powers) < self._skip + self._average:
            return None
        powers, csi_readings = self._powers[self._skip :], self._csi_readings
        self._powers, self._csi_readings = [], []
        csi = CsiAligner(len(csi_readings[0])).average(csi_readings) if csi_readings else None
        return Reading(sum(powers) / len(powers), csi)

    @property
    def _has_counters(self) -> bool:
        return self._samples > 0

    def _extract_power(self, report: PowerReport) -> float:
        if not isinstance(report, Mapping):
            power = float(report)
        elif "mean_power" in report and "samples" in report:  # The counters are cumulative.
            samples, energy = report["samples"], report["samples"] * report["mean_power"]
            if samples <= self._samples:  # The receiver's counters were reset.
                self._samples = self._energy = 0
            power = (energy - self._energy) / max(samples - self._samples, 1)
            self._samples, self._energy = samples, energy
        elif key := next((key for key in ("power_dbfs", "rssi_dbfs") if key in report), None):
            power = 10 ** (report[key] / 10)
        else:
            raise ValueError("a reading needs power_dbfs, rssi_dbfs, or mean_power and samples")
        if not 0 <= power < math.inf:
            raise ValueError(f"a reading must be a linear power, not decibels; got {power}")
        return power
