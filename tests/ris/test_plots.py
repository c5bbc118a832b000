# SPDX-License-Identifier: GPL-3.0-or-later
from agilephy import ris
from agilephy.ris.plots import plot_pattern


def test_reading_without_power_does_not_stretch_the_axis():
    figure = plot_pattern(ris.make_surface("2x2"), [0, 1, 1, 0], powers=[1e-6, 0, 1e-4])
    (axes,) = (axes for axes in figure.axes if axes.get_title() == "Search")
    low_db, high_db = axes.get_ylim()
    assert -65 < low_db < -60 < -40 < high_db < -35
