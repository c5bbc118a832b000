# SPDX-License-Identifier: GPL-3.0-or-later
"""The options and the pattern output that the ``ris`` commands share."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from agilephy import ris
from agilephy.cli.options import make_plot_option
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.states import MAX_BITS
from agilephy.ris.surface import DEFAULT_FREQUENCY_HZ
from agilephy.ris.text_formats import format_states, parse_numbers, to_hex

LOCATION_FORMAT = "THETA,PHI in degrees or X,Y,Z in metres"
DEFAULT_GHZ = DEFAULT_FREQUENCY_HZ / 1e9
MAX_PRINTED_SIDE = 100

SurfaceOption = Annotated[str, Option("--surface", help="paper, opensourceris, or ROWSxCOLUMNS.")]
FrequencyOption = Annotated[float, Option(help="The carrier frequency.")]
PitchOption = Annotated[
    str, Option(help="Cell spacing: PITCH or X,Y. Default: the preset's, or half a wavelength.")
]
BitsOption = Annotated[int, Option(help="Phase resolution of ideal states, 1 to 4.")]
StatesOption = Annotated[Path | None, Option(help="A table of measured states by frequency.")]
DeadCellsOption = Annotated[
    list[str] | None, Option(help="ROW,COLUMN of a dead cell, from 0. Repeatable.")
]
SourceOption = Annotated[str, Option("--from", help=f"The transmitter: {LOCATION_FORMAT}.")]
DirectPathOption = Annotated[
    str | None, Option(help="DB,DEGREES of the direct path, relative to the path through one cell.")
]
BoardOption = Annotated[
    str | None, Option(help="The serial port of an OpenSourceRIS board to set.")
]
PlotOption = Annotated[
    Path | None, make_plot_option(help="Plot the pattern and its beam to this image file.")
]
SeedOption = Annotated[int, Option(min=0)]


def parse_surface(
    name: str,
    frequency_ghz: float,
    pitch_mm: str,
    bits: int,
    states: Path | None,
    dead: list[str] | None,
) -> ris.Surface:
    """Return the surface that the options describe."""
    pitch_m = [mm / 1e3 for mm in parse_numbers(pitch_mm, (0, 1, 2), "a pitch, or X,Y")]
    cells = [tuple(parse_numbers(cell, (2,), "ROW,COLUMN", int)) for cell in dead or ()]
    return ris.make_surface(
        name, frequency_ghz * 1e9, pitch_m=pitch_m, bits=bits, states_file=states, dead=cells
    )


def describe_pattern(
    surface: ris.Surface, pattern: np.ndarray, state_count: int | None = None
) -> dict[str, object]:
    """Return a pattern's JSON keys. ``state_count`` overrides that of ``surface``."""
    digits = to_hex(pattern) if (state_count or len(surface.states)) == 2 else None
    return {"rows": surface.rows, "columns": surface.columns, "pattern": pattern, "hex": digits}


def print_pattern(surface: ris.Surface, pattern: Pattern, state_count: int | None = None) -> None:
    """Print a pattern as a grid if it fits and, with two states, as hexadecimal."""
    state_count = state_count or len(surface.states)
    if max(surface.rows, surface.columns) <= MAX_PRINTED_SIDE and state_count <= 2**MAX_BITS:
        print(
            "",
            *(" ".join(format_states(row)) for row in pattern.reshape(surface.rows, -1)),
            sep="\n",
        )
    elif state_count > 2 or len(pattern) > MAX_PRINTED_SIDE**2:
        print("\nThe pattern is too large to print: use --json or --plot.")
        return
    if state_count == 2:
        print(f"\n0x{to_hex(pattern)}")
