# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from agilephy import ris
from support.ris_channels import (
    CupModel,
    compute_optimality_ratio,
    compute_rates,
    make_multipath_channel,
)

OBJECTIVES = ["sum_rate", "min_rate"]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("snr_db", [-70, -10, 10, 40, 150])
def test_rate_matches_exhaustive_search(objective, snr_db):
    rng, ratios = np.random.default_rng([snr_db + 100, len(objective)]), []
    for user_count, cell_count, states in (
        (1, 14, (1, -1)),
        (3, 14, (0.9, -0.3 + 0.6j)),
        (2, 8, (1, 0.5j, 0)),
    ):
        cascade, direct = make_multipath_channel(rng, user_count, 18, cell_count, 12)
        arguments = cascade, states, direct, 10 ** (-snr_db / 10), objective
        ratios.append(compute_optimality_ratio(ris.solve_wideband(*arguments), *arguments))
    assert min(ratios) > 0.999


def test_rate_is_at_least_that_of_the_cup_organisers_method():
    model, ratios = CupModel(seed=100), []
    for has_line_of_sight in (False, False, False, False, True, True):
        cascade, direct = model.draw_user(has_line_of_sight)
        patterns = [
            ris.solve_wideband(cascade, model.states, direct, model.NOISE_POWER),
            model.solve_by_power_iteration(cascade, direct),
        ]
        rates = compute_rates(cascade, model.states[patterns].T, direct, model.NOISE_POWER)
        ratios.append(rates[0] / rates[1])
    assert min(ratios) > 1 - 1e-9
    assert np.mean(ratios) > 1.001


def test_flat_channel_reaches_the_exact_narrowband_optimum():
    cascade = np.random.default_rng(0).standard_normal(600).view(complex)
    states = np.array([1, 1j, -1, -1j])
    powers = [
        abs(2 + cascade @ states[pattern]) ** 2
        for pattern in (
            ris.solve(cascade, states, 2),
            ris.solve_wideband(cascade[None], states, 2),
            ris.solve_wideband(np.tile(cascade, (100, 1)), states, 2),
        )
    ]
    assert powers[1] == powers[0]
    assert powers[2] > 0.995 * powers[0]


def test_min_rate_equalises_unequal_users():
    cascade, direct = make_multipath_channel(np.random.default_rng(1), 3, 80, 200, 4)
    cascade[0] *= 0.4
    patterns = [ris.solve_wideband(cascade, (1, -1), direct, 1, name) for name in OBJECTIVES]
    sum_rates, min_rates = compute_rates(cascade, 1 - 2 * np.transpose(patterns), direct, 1).T
    assert sum_rates.sum() > min_rates.sum()
    assert min_rates.min() > 1.1 * sum_rates.min()
    assert np.ptp(min_rates) < 0.05 * min_rates.min()


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_result_is_independent_of_units_and_memory_order(scale):
    cascade, direct = make_multipath_channel(np.random.default_rng(2), 2, 20, 12, 5)
    scaled = np.asfortranarray(cascade * scale)
    np.testing.assert_array_equal(
        ris.solve_wideband(scaled, direct=direct * scale, noise_power=scale**2),
        ris.solve_wideband(cascade, direct=direct),
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"cascade": np.zeros((4, 3))},
        {"cascade": np.zeros((4, 3)), "direct": 1},
        {"cascade": np.ones((4, 3)), "states": [1j]},
        {"cascade": np.ones((2, 4, 3)) * [[[0]], [[1]]], "objective": "min_rate"},
    ],
)
def test_degenerate_channel_gives_valid_indices(arguments):
    pattern = ris.solve_wideband(**arguments)
    assert pattern.shape == (3,)
    assert set(pattern) <= set(range(len(arguments.get("states", (1, -1)))))


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"cascade": np.ones(3)}, r"cascade must have the shape \[subcarriers, cells\]"),
        ({"cascade": np.ones((0, 3))}, "cascade must have the shape"),
        ({"cascade": [[1, np.nan]]}, "must be finite"),
        ({"cascade": "12"}, "cascade must be numeric"),
        ({"direct": np.inf}, "must be finite"),
        ({"direct": np.ones(3)}, r"direct must be one number or have the shape \(4,\)"),
        ({"states": np.arange(257)}, "at most 256"),
        ({"noise_power": -90}, "noise_power must be a linear power"),
        ({"objective": "max"}, "sum_rate or min_rate"),
    ],
)
def test_invalid_argument_error_names_cause(changes, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        ris.solve_wideband(**{"cascade": np.ones((4, 3))} | changes)
