# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from agilephy.experiments.papers.cqi import reproduce


@pytest.mark.slow
def test_balanced_accuracies_match_table_3(data):
    findings = {
        finding.figure: finding for finding in reproduce(quick=False, data_directory=data).findings
    }
    for name in ("tree of depth 6", "tree of depth 5", "MLP", "logistic regression", "linear SVM"):
        finding = findings[f"Table 3, {name}: balanced accuracy, %"]
        assert finding.ours == pytest.approx(finding.published, abs=1)
    assert (
        findings["Table 3, boosted trees against the paper's best: balanced accuracy, %"].ours
        > 95.26
    )


def test_missing_data_lists_every_figure_with_download_instructions(tmp_path):
    findings = reproduce(quick=True, data_directory=tmp_path).findings
    # Table 3: five models with three scores and two with one. Table 1a: one. Held-out runs: two.
    assert len({finding.figure for finding in findings}) == 5 * 3 + 2 + 1 + 2
    assert {finding.ours for finding in findings} == {None}
    assert {finding.reason for finding in findings} == {
        "put the five runs of doi:10.15783/c7-s58c-qn61 in DATA/cqi/elasticmon/"
    }
    published = {finding.figure: finding.published for finding in findings}
    assert published["Table 3, tree of depth 6: balanced accuracy, %"] == 95.26
