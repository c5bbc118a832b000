# SPDX-License-Identifier: GPL-3.0-or-later

import pytest

from agilephy.experiments.papers.bandit import reproduce


@pytest.mark.slow
def test_reproduction_matches_paper():
    result = reproduce(quick=True, data_directory=None)
    shares = {"works": (0.8, 1), "fails": (0, 0.1)}
    for finding in result.findings:
        if finding.published in shares:
            assert shares[finding.published][0] < finding.ours < shares[finding.published][1]
        elif finding.figure.startswith("Fig. 8"):
            assert finding.ours == pytest.approx(finding.published, rel=0.1)
    assert "6TiSCH" in result.findings[-1].reason
    assert set(result.plots) == {"bandit_word_length", "bandit_regret"}
