# SPDX-License-Identifier: GPL-3.0-or-later
"""The blind search with CSI whose phase and timing differ in every frame."""

import numpy as np
import pytest

from agilephy import ris, wifi
from agilephy.ris.blind_search.csi import CsiAligner
from agilephy.ris.blind_search.evaluation import WidebandMeter, delay_readings
from agilephy.ris.multipath import Multipath, split_cascade
from agilephy.wifi.standard import FRAME_POWER, SUBCARRIERS

SURFACE = ris.make_surface("8x8")
ENDS = ris.Direction(20, 30), ris.Direction(0, 0)


def make_meter(seed, surface=SURFACE, delay_spread_ns=50, **options):
    taps = Multipath(delay_spread_ns, -100, seed).compute_taps(surface, *ENDS)
    return WidebandMeter(split_cascade(surface, taps)[0], surface.states, seed=seed, **options)


def test_aligner_removes_any_phase_and_fractional_delay():
    rng = np.random.default_rng(0)
    response = rng.standard_normal(104).view(complex)
    turns = rng.random((20, 1)) + np.outer(rng.uniform(-30, 30, 20), SUBCARRIERS) / 64
    aligned = CsiAligner(52).align(response * np.exp(2j * np.pi * turns), response)
    np.testing.assert_allclose(aligned / response, 1, atol=0.01)


def test_csi_reaches_half_a_decibel_where_power_does_not_in_twice_the_readings():
    losses_db = []
    for seed in range(100, 104):
        meter = make_meter(seed)
        by_csi = ris.search(meter.measure_csi, 64, budget=160, seed=seed)
        by_power = ris.search(meter.measure_power, 64, budget=320, seed=seed)
        losses_db.append([meter.compute_loss_db(by_csi), meter.compute_loss_db(by_power)])
    csi_loss_db, power_loss_db = np.mean(losses_db, axis=0)
    assert csi_loss_db < 0.5 < power_loss_db


def search_with_receiver(seed, smooth_csi):
    """Return the loss in dB. Each frame has its own phase, carrier offset and fractional delay."""
    rng, meter = np.random.default_rng(0), make_meter(seed)
    taps = Multipath(50, -100, seed).compute_taps(SURFACE, *ENDS) / 8
    frame = wifi.transmit(bytes(30), 6)
    spectrum, turns = np.fft.fft(np.pad(frame, 100), 2048), np.fft.fftfreq(2048)

    def measure_csi(pattern):
        response = np.fft.fft(taps @ SURFACE.get_reflections(pattern), 2048)
        samples = np.fft.ifft(spectrum * response * np.exp(-2j * np.pi * turns * rng.uniform(0, 9)))
        samples *= np.exp(2j * np.pi * (rng.random() + rng.normal(0, 2e-3) * np.arange(2048)))
        samples += rng.normal(0, (FRAME_POWER / 2 / 30) ** 0.5, 4096).view(complex)
        frames = wifi.receive(samples, keep_bad_fcs=True, smooth_csi=smooth_csi)
        return frames[0].csi if frames else 0

    return meter.compute_loss_db(ris.search(measure_csi, 64, budget=160, seed=0))


@pytest.mark.parametrize("smooth_csi", [True, False])
def test_csi_from_the_receiver_reaches_half_a_decibel_on_average(smooth_csi):
    assert np.mean([search_with_receiver(seed, smooth_csi) for seed in range(200, 203)]) < 0.5


@pytest.mark.parametrize(
    ("surface", "options"),
    [
        (SURFACE, {"delay_spread_ns": 0}),
        (SURFACE, {"direct": 16j}),
        (ris.make_surface("6x6", bits=2), {}),
    ],
    ids=["flat", "direct path", "two bits"],
)
def test_default_budget_with_csi_gives_a_good_result(surface, options):
    meter = make_meter(300, surface, **options)
    searcher = ris.Searcher(surface.n_cells, len(surface.states), seed=0, states=surface.states)
    searcher.run_until_done(meter.measure_csi)
    assert meter.compute_loss_db(searcher.pattern) < 0.5
    assert searcher.quality == "good"
    assert searcher.readings <= searcher.budget


def test_late_csi_is_paired_with_its_pattern():
    meter = make_meter(400)
    measure_late = delay_readings(meter.measure_csi, 2)
    assert meter.compute_loss_db(ris.search(measure_late, 64, budget=250, seed=0)) < 0.5


def test_power_starts_the_search_while_no_frame_decodes():
    meter, searcher = make_meter(500), ris.Searcher(64, budget=300, seed=0)
    while not searcher.done:
        csi = meter.measure_csi(searcher.pattern)
        power = np.mean(abs(csi) ** 2)
        searcher.tell(power, csi=1e3 * csi if power > 1.5 * 64 else None)
    assert meter.compute_loss_db(searcher.pattern) < 0.5


@pytest.mark.parametrize("noise_scale", [0, 1])
def test_csi_that_ignores_the_pattern_carries_no_information(noise_scale):
    rng = np.random.default_rng(0)
    with pytest.raises(ris.NoInformationError):
        ris.search(lambda _: 1 + rng.normal(0, noise_scale, 104).view(complex), 16, 2, 100, 0)


@pytest.mark.parametrize(
    ("options", "readings", "expected_message"),
    [
        ({}, [np.ones((2, 52))], "one antenna and one stream"),
        ({}, [np.full(52, np.nan)], "csi must be finite"),
        ({}, [np.ones(52), np.ones(56)], "the first had 52"),
        ({"subcarriers": range(4)}, [np.ones(52)], "and subcarriers 4"),
        ({"n_states": 4}, [np.ones(52)], "needs the 4 reflections"),
        ({"n_cells": 2048}, [np.ones(52)], "1 to 1024 for a search with csi"),
    ],
)
def test_invalid_csi_error_names_cause(options, readings, expected_message):
    searcher = ris.Searcher(**{"n_cells": 8} | options)
    for csi in readings[:-1]:
        searcher.tell(csi=csi)
    with pytest.raises(ValueError, match=expected_message):
        searcher.tell(csi=readings[-1])
