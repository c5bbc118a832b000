# SPDX-License-Identifier: GPL-3.0-or-later
from agilephy.experiments.papers.findings import Finding
from agilephy.experiments.papers.runner import format_findings


def test_table_has_an_interval_for_several_samples_and_no_repeated_note():
    cases = [([], "note"), ([2], "note"), ([1, 3], None), ([2], None), ([2], "note")]
    findings = [Finding.from_samples("paper", "figure", 1, *case) for case in cases]
    assert [row[2:] for row in format_findings(findings)] == [
        ("skipped", "", "note"),
        ("2", "", "as above"),
        ("2", "-10.71 to 14.71", ""),  # Student's t is 12.71 for one degree of freedom.
        ("2", "", ""),
        ("2", "", "note"),
    ]
