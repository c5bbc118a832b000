# SPDX-License-Identifier: GPL-3.0-or-later
"""The summary and the HTML report of a demo run."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from agilephy.air import Air
from agilephy.experiments.demo.events import CONDITION_LABELS, list_events
from agilephy.experiments.demo.runner import SystemRun
from agilephy.experiments.demo.timeline import plot_timeline
from agilephy.experiments.report import HtmlReport
from agilephy.ris.geometry import parse_location
from agilephy.ris.plots import draw_cells, draw_diagram

FINAL_WINDOW_S = 1.0  # The "final" values are averaged over this last part of the run.

TERMS = {
    "Air time": "The simulated time.",
    "TDD": "Time-division duplex: the two radios take turns on one channel.",
    "PPDU format": "The 802.11 frame format: NON-HT (802.11a), HT (802.11n) or VHT (802.11ac).",
    "Goodput": "The payload that is delivered in order, per second of air time. A table gives the "
    "mean over the whole run, summed over the links; the plot shows the first link in 0.2 s means.",
    "Outage": "The time without a delivery, after the first one.",
    "PHY rate": "The bit rate of the data frames' modulation and coding scheme.",
    "Learning link": "The default policy: a multi-armed bandit selects the channel, and the rate "
    "follows the measured SNR and losses.",
    "Minstrel-HT": "The rate control algorithm of Linux Wi-Fi drivers, here on this link's MAC. It "
    "stays on the channel that is best in hindsight, and has the same RIS search.",
    "Oracle": "A reference that reads the true state of every channel, and so never probes. It has "
    "the gain of the best RIS pattern from the start. Beside a Wi-Fi network it is no upper bound.",
    "Level": "samples runs the transmitter, the channel and the receiver on every sample; frames "
    "draws each frame's loss from a model of that receiver.",
    "Wi-Fi network": "Stations that send to an access point with CSMA/CA, on the link's medium.",
    "Jammer": "A source of Gaussian noise. The plot marks the channels that it may jam.",
    "Interferer": "Noise bursts on one channel. Its duty cycle is their share of the time.",
    "RIS": "Reconfigurable intelligent surface: a grid of reflecting cells. A pattern gives each "
    "cell's state, and so steers the reflection.",
    "Path gain": "The gain of the direct and reflected paths together, relative to the unblocked "
    "direct path. It adds to each channel's SNR.",
    "SNR": "Signal-to-noise ratio at the receiver, at a path gain of 0 dB.",
    "CQI": "Channel quality indicator, 0 to 15, in steps of 2 dB of SNR. The classifier infers "
    "whether it is low or high from the link's traffic counters.",
    "Haptic error": "The distance between the position that is sent and the one that is played "
    "out at the same instant, either predicted or held from the last sample that arrived.",
}

_STEERING_DESCRIPTIONS = {
    "search": "A blind search found it from the receiver's measurements, without the geometry.",
    "exact": "It was computed from the true channel.",
    "none": "The surface was not steered.",
}


def compute_summary(run: SystemRun) -> dict[str, Any]:
    """Return the run's metrics, as printed by ``agilephy demo --json``."""
    is_final = run.get_column("time_s") > run.result.seconds - FINAL_WINDOW_S
    channels, counts = np.unique(run.get_column("channel")[is_final], return_counts=True)
    errors = run.compute_haptic_errors_mm()
    return {
        "seconds": run.result.seconds,
        "file_intact": run.file_s is not None,
        "file_bytes": run.file_bytes,
        "file_s": run.file_s,
        "goodput_mbps": run.result.goodput_mbps,
        "packets_delivered": run.result.packets_delivered,
        "packet_faults": run.packet_error_count,
        "longest_outage_ms": run.result.longest_outage_ms,
        "final_channel": int(channels[counts.argmax()]),
        "final_goodput_mbps": float(run.get_column("goodput_mbps")[is_final].mean()),
        "weakest_path_db": float(run.get_column("path_db").min()),
        "final_path_db": float(np.median(run.get_column("path_db")[is_final])),
        "cqi_accuracy": run.cqi_accuracy,
        **{
            f"haptic_{method}_mm": float(np.nanmedian(errors_mm))
            for method, errors_mm in errors.items()
        },
        "neighbor_goodput_mbps": run.result.neighbor_goodput_mbps,
        "baselines": {
            name: {
                "policy": baseline.result.policy,
                "goodput_mbps": baseline.result.goodput_mbps,
                "longest_outage_ms": baseline.result.longest_outage_ms,
                "neighbor_goodput_mbps": baseline.result.neighbor_goodput_mbps,
            }
            for name, baseline in run.baselines.items()
        },
    }


def describe_subsystems(run: SystemRun, file_name: str) -> list[tuple[str, str]]:
    """Return each subsystem's name with a one-line result."""
    summary = compute_summary(run)
    minstrel, oracle = run.baselines["minstrel"], run.baselines["oracle"]
    high_share = run.get_column("high").mean()
    parts = {
        "File": f"{file_name}: {run.file_bytes:,} bytes arrived intact in {run.file_s:.2f} s"
        if summary["file_intact"]
        else f"{file_name} did not arrive",
        "Link": f"goodput {summary['goodput_mbps']:.1f} Mb/s over {summary['seconds']:.3g} s, "
        f"ending at {summary['final_goodput_mbps']:.1f} Mb/s "
        f"on channel {summary['final_channel']}; "
        f"{summary['packet_faults']} packets lost or duplicated; "
        f"longest outage {summary['longest_outage_ms']:.0f} ms",
        "Minstrel": f"goodput {minstrel.result.goodput_mbps:.1f} Mb/s with {minstrel.label}, "
        "the best fixed channel",
        "Oracle": f"goodput {oracle.result.goodput_mbps:.1f} Mb/s, knowing every channel's state",
        "CQI": f"low or high, from the link's counters: {summary['cqi_accuracy']:.1%} correct; "
        f"a constant answer would score {max(high_share, 1 - high_share):.1%}",
    }
    if run.scenario.wifi_network:
        parts["Wi-Fi"] = (
            f"the neighbours carried {run.result.neighbor_goodput_mbps:.1f} Mb/s beside the link, "
            f"and {minstrel.result.neighbor_goodput_mbps:.1f} Mb/s beside Minstrel-HT"
        )
    if run.pattern is not None:
        parts["RIS"] = (
            f"the path gain was {summary['weakest_path_db']:.0f} dB at its lowest, "
            f"and ended at {summary['final_path_db']:.1f} dB"
        )
    if run.haptic:
        parts["Haptics"] = (
            f"median error {summary['haptic_predicted_mm']:.3g} mm with prediction, "
            f"{summary['haptic_held_mm']:.3g} mm holding the last sample"
        )
    return list(parts.items())


def make_report(run: SystemRun, file_name: str) -> HtmlReport:
    """Return the HTML report of ``run``."""
    report = HtmlReport("A radio link that learns")
    report.add_paragraph(
        f"Two 802.11 radios (PPDU format {run.result.phy.upper()}, 20 MHz) form a TDD link, which "
        "is simulated sample by sample. It starts with no knowledge of the channels, and learns "
        "which channel and rate to use. It carries a file, saturating test traffic and a 1 kHz "
        "haptic stream. The last section defines the terms."
    )
    report.add_table(("Part", "Result"), describe_subsystems(run, file_name))
    report.add_heading("Events")
    events = list_events(run.scenario, run.result.seconds)
    report.add_table(("Air time (s)", "Event"), ((f"{e.time_s:g}", e.description) for e in events))
    report.add_plot(
        plot_timeline(run), "Goodput, channel, rate, path gain, CQI and haptic error over time"
    )
    _add_comparison(report, run)
    _add_surface(report, run)
    report.add_heading("Initial channel conditions")
    keys = ("snr_db", "delay_spread_ns", "doppler_hz", "cfo_hz", "busy")
    labels = [CONDITION_LABELS[key] for key in keys]
    air = Air(run.scenario)
    report.add_table(
        ("Channel", *(label[0].upper() + label[1:] for label in labels)),
        (
            [number, *(f"{getattr(air.get_period(index, 0).conditions, key):g}" for key in keys)]
            for index, number in enumerate(run.scenario.numbers)
        ),
    )
    report.add_heading("Terms")
    report.add_table(("Term", "Definition"), TERMS.items())
    return report


def _add_comparison(report: HtmlReport, run: SystemRun) -> None:
    report.add_heading("Comparison")
    report.add_paragraph(
        "Every run has the same channels, events and seed. Minstrel-HT and the oracle run at "
        "the faster frame level, and spend no airtime on the haptic stream."
    )
    runs = [("Learning link", run.result), *((b.label, b.result) for b in run.baselines.values())]
    headings = ("Goodput (Mb/s)", "Longest outage (ms)", "Wi-Fi networks' goodput (Mb/s)")
    report.add_table(
        ("Selection", "Level", *headings),
        (
            (
                label,
                result.level,
                f"{result.goodput_mbps:.1f}",
                f"{result.longest_outage_ms:.0f}",
                f"{result.neighbor_goodput_mbps:.1f}",
            )
            for label, result in runs
        ),
    )


def _add_surface(report: HtmlReport, run: SystemRun) -> None:
    if not (config := run.scenario.surface) or run.pattern is None:
        return
    report.add_heading("Final RIS pattern")
    report.add_paragraph(_STEERING_DESCRIPTIONS[config.steering])
    figure = Figure(figsize=(9.6, 4), layout="constrained")
    cells, beam = figure.subplots(1, 2)
    draw_cells(cells, config.build_surface(), run.pattern)
    draw_diagram(beam, config.build_surface(), run.pattern, parse_location(config.transmitter))
    report.add_plot(figure, "The cells' states, and the beam that they form")
