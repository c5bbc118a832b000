# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the papers' reproductions in parallel, and writes their report."""

import importlib
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from agilephy.experiments.papers.findings import Finding
from agilephy.experiments.parallel import map_in_processes
from agilephy.experiments.report import HtmlReport, render_png
from agilephy.util.atomic import atomic_write


class Part(NamedTuple):
    """A section of the report. ``description`` defines the terms of its table and plots."""

    title: str
    description: str


# Each key is a module of this package with a function ``reproduce(quick, data_directory)``.
PARTS = {
    "bandit": Part(
        "Reconfigurable PHY (Singh et al.): the bandits",
        "A multi-armed bandit selects one channel in each slot. demo and mu1 to mu4 are the "
        "paper's distributions of channel gains; change1 to change3 vary over time. Regret is the "
        "reward lost against always selecting the best channel. default is our policy.",
    ),
    "link": Part(
        "Reconfigurable PHY (Singh et al.): bit errors and throughput",
        "mu3 to mu8 are the paper's distributions of channel gains. The channel is selected by the "
        "bandit, at random, or by an oracle that knows the best. switch selects QPSK or 16-QAM "
        "from the learned gain. default is our own channel selection and rate control.",
    ),
    "band": Part(
        "Reconfigurable PHY (Singh et al.): adaptation in a shared band",
        "Our default link, simulated at the frame level, in conditions that the paper omits. "
        "'A over B' is the ratio A / B. Jain's index is 1 if all links have equal goodput.",
    ),
    "cqi": Part(
        "CQI classifiers (Torres-Alvarado et al.)",
        "Each model classifies the channel quality indicator (CQI) as low or high. Sensitivity is "
        "the recall of low, specificity that of high, and balanced accuracy their mean. Table 3 "
        "splits all rows at random; leaving one run out tests on an unseen recording.",
    ),
    "ris": Part(
        "A CNN for reconfigurable surfaces (Martín-Martín et al.)",
        "Each method computes a one-bit pattern for a beam. Loss is the gain below that of exact, "
        "the optimum. cnn and greedy are the paper's methods, sweep is that of our FPGA core, and "
        "search uses only readings of the received power.",
    ),
    "predict": Part(
        "Tactile prediction (Silva et al.)",
        "Tables 9 and 10 give the mean squared error of a number format against double precision, "
        "for a robot arm's joint angle. M is the regression's window, and the horizon the number "
        "of samples predicted ahead. 18.14 is 18 bits, of which 14 are fractional.",
    ),
}
INTRODUCTION = (
    "Each table gives a published value beside ours. Where ours is a mean of several samples, it "
    "has a 95% confidence interval by Student's t. A row is skipped if its data is absent."
)
QUICK_CAVEAT = (
    "This quick run has fewer and shorter trials, so its values differ from a full run's."
)
TABLE_HEADINGS = ("figure", "published", "ours", "95% interval", "note")
REPORT_NAME = "report.html"

TableRows = list[tuple[str, ...]]


def reproduce_papers(
    parts: Sequence[str],
    output_directory: Path,
    *,
    quick: bool = False,
    data_directory: Path | None = None,
    on_table: Callable[[str, TableRows], object] = lambda title, rows: None,
) -> list[Finding]:
    """Reproduce ``parts``, write `REPORT_NAME` and the plots, and return the findings.

    ``on_table`` is called with each part's title and rows, in the order of ``parts``.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    report = HtmlReport("The four papers, reproduced" + (" (quick)" if quick else ""))
    report.add_paragraph(f"{INTRODUCTION} {QUICK_CAVEAT}" if quick else INTRODUCTION)
    findings: list[Finding] = []
    task = partial(_reproduce_part, quick=quick, data_directory=data_directory)
    with closing(map_in_processes(task, parts)) as results:
        for part, (part_findings, images) in zip(parts, results, strict=True):
            findings += part_findings
            rows = format_findings(part_findings)
            report.add_heading(PARTS[part].title)
            report.add_paragraph(PARTS[part].description)
            report.add_table(TABLE_HEADINGS, rows)
            for name, png in images.items():
                report.add_image(png, name)
                with atomic_write(output_directory / f"{name}.png") as temporary_path:
                    temporary_path.write_bytes(png)
            on_table(PARTS[part].title, rows)
    report.save(output_directory / REPORT_NAME)
    return findings


def _reproduce_part(
    part: str, quick: bool, data_directory: Path | None
) -> tuple[list[Finding], dict[str, bytes]]:
    """Return the findings and each plot as PNG, because a figure cannot always be pickled."""
    result = importlib.import_module(f"{__package__}.{part}").reproduce(quick, data_directory)
    return result.findings, {name: render_png(figure) for name, figure in result.plots.items()}


def format_findings(findings: Sequence[Finding]) -> TableRows:
    """Return the cells under `TABLE_HEADINGS`. A note is printed once for consecutive rows."""
    return [
        (
            finding.figure,
            _format_value(finding.published),
            "skipped" if finding.ours is None else _format_value(finding.ours),
            " to ".join(map(_format_value, finding.interval or ())),
            "as above" if reason and index else reason or "",
        )
        for reason, group in groupby(findings, attrgetter("reason"))
        for index, finding in enumerate(group)
    ]


def _format_value(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if value >= 1e4 else f"{value:.4g}"
