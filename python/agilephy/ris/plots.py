# SPDX-License-Identifier: GPL-3.0-or-later
"""Plots of a pattern, its radiation diagram, and the readings of a search."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from agilephy.ris.geometry import NORMAL, Location
from agilephy.ris.surface import Surface
from agilephy.util.atomic import atomic_write

DYNAMIC_RANGE_DB = 40


def save_plot(figure: Figure, path: Path) -> None:
    """Write ``figure`` atomically, in the format of the suffix of ``path``."""
    with atomic_write(path) as partial:
        figure.savefig(partial)


def plot_pattern(
    surface: Surface,
    pattern: ArrayLike,
    source: Location = NORMAL,
    beams: Sequence[Location] = (),
    nulls: Sequence[Location] = (),
    powers: Sequence[float] = (),
) -> Figure:
    """Return a figure of the pattern, its radiation diagram, and any linear ``powers``."""
    panel_count = 3 if len(powers) else 2
    figure = Figure(figsize=(5 * panel_count, 4.2), layout="constrained")
    cell_axes, diagram_axes, *reading_axes = figure.subplots(1, panel_count)
    draw_cells(cell_axes, surface, pattern)
    draw_diagram(diagram_axes, surface, pattern, source)
    for locations, marker, label in ((beams, "o", "beam"), (nulls, "s", "null")):
        if locations:
            u, v = zip(*(location.uv for location in locations), strict=True)
            diagram_axes.scatter(u, v, 140, "none", marker, edgecolors="red", label=label)
            diagram_axes.legend(loc="upper right", fontsize="small")
    for axes in reading_axes:
        # A reading without a frame has no power, and is omitted.
        axes.plot(10 * np.ma.log10(powers), ".", markersize=3)
        axes.set(title="Search", xlabel="Reading", ylabel="Power (dB)")
    return figure


def draw_cells(axes: Axes, surface: Surface, pattern: ArrayLike) -> None:
    """Draw each cell's state, as seen from the front. Dead cells are blank."""
    from matplotlib import colormaps

    n_states = len(surface.states)
    states = np.where(surface.switchable_mask, np.ravel(pattern), np.nan).reshape(surface.rows, -1)
    colormap = colormaps["cividis"].resampled(n_states)
    aspect = surface.pitch_m[1] / surface.pitch_m[0]
    image = axes.imshow(
        states, colormap, aspect=aspect, interpolation="nearest", vmin=-0.5, vmax=n_states - 0.5
    )
    axes.figure.colorbar(image, ax=axes, label="State", ticks=range(n_states), shrink=0.8)
    axes.set(title="Pattern, from the front", xlabel="Column", ylabel="Row")
    axes.locator_params(integer=True)


def draw_diagram(
    axes: Axes, surface: Surface, pattern: ArrayLike, source: Location = NORMAL
) -> None:
    """Draw the radiation diagram over u and v."""
    gains_db = surface.compute_radiation_diagram(pattern, source)
    peak_db = np.nanmax(gains_db)
    image = axes.imshow(
        gains_db,
        origin="lower",
        extent=(-1, 1, -1, 1),
        vmin=peak_db - DYNAMIC_RANGE_DB,
        vmax=peak_db,
    )
    axes.figure.colorbar(image, ax=axes, label="Gain over one cell (dB)", shrink=0.8)
    axes.set(title="Far field", xlabel="u = sin θ cos φ", ylabel="v = sin θ sin φ")
    axes.locator_params(nbins=4)
