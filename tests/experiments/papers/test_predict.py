# SPDX-License-Identifier: GPL-3.0-or-later
from agilephy.experiments.papers.predict import reproduce


def test_quantization_errors_match_dead_zone_estimate():
    findings = reproduce(quick=True, data_directory=None).findings
    network_errors = [finding.ours for finding in findings if "Table 10" in finding.figure]
    for mse, fraction_bits in zip(network_errors, [14, 12, 10] * 2, strict=True):
        assert 0.3 < mse / ((2.0**-fraction_bits / 0.008) ** 2 / 10) < 3
    assert all(0 < f.ours < f.published for f in findings if "Table 9" in f.figure)
    assert findings[-1].ours is None
