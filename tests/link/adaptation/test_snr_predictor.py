# SPDX-License-Identifier: GPL-3.0-or-later
"""The SNR model, on Rayleigh fading from Clarke's model."""

import numpy as np
import pytest
from scipy import integrate, stats

from agilephy.link.adaptation.knowledge_gradient import compute_expected_improvement
from agilephy.link.adaptation.snr_predictor import SnrPredictor

SLOT_S, FEEDBACK_DELAY_SLOTS, REVERSE_DELAY_SLOTS = 4e-3, 5, 3


def make_fading_db(seed, doppler_hz, slot_count):
    """Return the SNR about 20 dB at the start of each slot."""
    angles, phases = 2 * np.pi * np.random.default_rng(seed).random((2, 64, 1))
    cycles = doppler_hz * np.cos(angles) * np.arange(slot_count) * SLOT_S
    return 20 + 20 * np.log10(np.abs(np.exp(2j * np.pi * cycles + 1j * phases).sum(axis=0)) / 8)


def run_predictor(forward_db, reverse_db=None):
    """Return the predictor, and the rms error of its amplitudes in the second half."""
    predictor, rng, errors = SnrPredictor(), np.random.default_rng(0), []
    predictor.set_delay(FEEDBACK_DELAY_SLOTS)
    for slot in range(FEEDBACK_DELAY_SLOTS, len(forward_db)):
        past_slot = slot - FEEDBACK_DELAY_SLOTS
        predictor.add_measurement(past_slot, forward_db[past_slot] + rng.normal(0, 0.5))
        if reverse_db is not None:  # The peer transmits at the end of its slot.
            past_slot = slot - REVERSE_DELAY_SLOTS
            measured_db = reverse_db[past_slot + 1] + rng.normal(0, 0.5)
            predictor.add_reverse_measurement(past_slot, measured_db)
        errors.append(predictor.predict_burst(slot)[0] - 10 ** (forward_db[slot] / 20))
    return predictor, np.sqrt(np.mean(np.square(errors[len(errors) // 2 :])))


def test_reverse_frames_improve_prediction_only_if_channel_is_reciprocal():
    forward_db = make_fading_db(1, 10, 2000)
    feedback_error = run_predictor(forward_db)[1]
    assert run_predictor(forward_db, forward_db - 6)[1] < 0.6 * feedback_error
    assert run_predictor(forward_db, make_fading_db(2, 10, 2000))[1] < 1.1 * feedback_error


@pytest.mark.parametrize("doppler_hz", [2, 10, 50])
def test_fades_are_not_change_points_but_a_drop_is(doppler_hz):
    snrs_db = make_fading_db(3, doppler_hz, 3000)
    predictor = run_predictor(snrs_db[:2500])[0]
    assert predictor.drop_count <= 3
    assert predictor.mean_db == pytest.approx(19, abs=2.5)  # The mean amplitude is 1 dB lower.
    snrs_db[2500:] -= 15
    assert run_predictor(snrs_db[:2750])[0].mean_db == pytest.approx(4, abs=4)


@pytest.mark.parametrize("step_db", [-20, -3, 3, 20])
def test_step_of_static_channel_is_followed_within_30_slots(step_db):
    predictor = run_predictor(np.repeat([20.0, 20.0 + step_db], [300, 35]))[0]
    assert predictor.mean_db == pytest.approx(20 + step_db, abs=1)
    assert predictor.drop_count == (step_db < 0)


@pytest.mark.parametrize(("mean", "std"), [(-3, 2), (0, 1), (5, 4)])
def test_expected_improvement_matches_integral(mean, std):
    expected, _ = integrate.quad(lambda x: x * stats.norm.pdf(x, mean, std), 0, np.inf)
    assert compute_expected_improvement(mean, std) == pytest.approx(expected)
