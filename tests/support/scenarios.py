# SPDX-License-Identifier: GPL-3.0-or-later
"""Scenarios for the link's tests."""

from agilephy import air


def make_static_scenario(*snrs_db, seconds=1, **scenario_keys):
    """Return a scenario with a channel for each of ``snrs_db``, numbered 36, 40 and so on."""
    channels = [{"number": 36 + 4 * i, "snr_db": snr_db} for i, snr_db in enumerate(snrs_db)]
    return air.make_scenario({"seconds": seconds, "channel": channels, **scenario_keys})
