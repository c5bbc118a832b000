# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy ris solve`` and ``codebook``: patterns for known locations or a known channel."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from agilephy import ris
from agilephy.cli.options import JsonOption, TargetOption
from agilephy.cli.output import print_json, print_table
from agilephy.cli.ris.common import (
    DEFAULT_GHZ,
    LOCATION_FORMAT,
    BitsOption,
    BoardOption,
    DeadCellsOption,
    DirectPathOption,
    FrequencyOption,
    PitchOption,
    PlotOption,
    SeedOption,
    SourceOption,
    StatesOption,
    SurfaceOption,
    describe_pattern,
    parse_surface,
    print_pattern,
)
from agilephy.ris.channel_file import AXES, make_surface_channel, read_channel_file
from agilephy.ris.geometry import NORMAL, Location, parse_location
from agilephy.ris.hardware.board import open_board
from agilephy.ris.solvers.dispatch import BeamSolution, solve_locations
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.solvers.wideband import WidebandChannel
from agilephy.ris.text_formats import format_states, parse_direct_path, to_hex
from agilephy.util.key_values import split_assignment


def solve(
    to: Annotated[
        list[str] | None,
        Option(help=f"The receiver: {LOCATION_FORMAT}. Repeat it for several beams."),
    ] = None,
    null: Annotated[list[str] | None, Option(help="A location to null. Repeatable.")] = None,
    source: SourceOption = "0,0",
    name: Annotated[
        str | None, Option("--surface", help="paper (the default), opensourceris, or ROWSxCOLUMNS.")
    ] = None,
    frequency_ghz: FrequencyOption = DEFAULT_GHZ,
    pitch_mm: PitchOption = "",
    bits: BitsOption = 1,
    states: StatesOption = None,
    dead: DeadCellsOption = None,
    direct: DirectPathOption = None,
    method: Annotated[str, Option(help="default, exact, greedy, cnn or sweep.")] = "default",
    model: Annotated[
        Path | None, Option(help="For cnn: paper, compact, or a file from `ris train`.")
    ] = None,
    target: TargetOption = "host",
    seed: SeedOption = 0,
    channel: Annotated[
        Path | None,
        Option(help="In place of --to: a .npy, .npz or .mat file of [users,] subcarriers, cells."),
    ] = None,
    direct_channel: Annotated[
        Path | None, Option(help="With --channel: a file of the direct path, [users,] subcarriers.")
    ] = None,
    variable: Annotated[
        list[str] | None,
        Option(help="ROLE=NAME of cascade, direct, states or noise_power. Repeatable."),
    ] = None,
    axes: Annotated[
        str, Option(help="The file's axis order, such as cells,subcarriers,users.")
    ] = "",
    objective: Annotated[str, Option(help="With --channel: sum_rate or min_rate.")] = "sum_rate",
    noise_power: Annotated[
        float | None, Option(help="Linear, on one subcarrier. Default: the file's, or 1.")
    ] = None,
    board: BoardOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Find the pattern for known directions or positions, or for a measured wideband channel."""

    def make_surface(surface_name: str) -> ris.Surface:
        return parse_surface(surface_name, frequency_ghz, pitch_mm, bits, states, dead)

    if channel:
        if to or null or direct or model or (source, method, target) != ("0,0", "default", "host"):
            raise ValueError(
                "--channel excludes --to, --null, --from, --direct, --method, --model and --target"
            )
        if not name and (dead or board or plot or pitch_mm):
            raise ValueError(
                "with --channel, --dead, --pitch-mm, --board and --plot need --surface"
            )
        content = read_channel_file(
            channel,
            direct_path=direct_channel,
            variables=dict(map(split_assignment, variable or ())),
            axes=axes.replace(",", " ").split(),
            cell_count=make_surface(name).n_cells if name else None,
        )
        if content.states is not None and (states or bits != 1):
            raise ValueError(f"{channel} has its own states, so --states and --bits do not apply")
        surface = make_surface(name or f"1x{content.cascade.shape[-1]}")
        noise = content.noise_power if noise_power is None else noise_power
        wideband = make_surface_channel(
            surface, content.cascade, content.direct, content.states, noise
        )
        pattern = wideband.solve(objective)
        if plot or board:
            surface = replace(surface, states=tuple(wideband.states.tolist()))
            _plot_and_apply_pattern(surface, pattern, plot, board, NORMAL)
        _print_wideband_result(wideband, objective, surface, pattern, json)
        return
    if not to:
        raise ValueError("give --to with the receiver's location, or --channel with a file")
    if direct_channel or variable or axes or objective != "sum_rate" or noise_power is not None:
        raise ValueError(
            "--direct-channel, --variable, --axes, --objective and --noise-power need --channel"
        )
    surface = make_surface(name or "paper")
    transmitter = parse_location(source)
    beams, nulls = list(map(parse_location, to)), list(map(parse_location, null or ()))
    solution = solve_locations(
        surface,
        beams,
        nulls,
        transmitter,
        method=method,
        target=target,
        direct=parse_direct_path(direct),
        model=model,
        seed=seed,
    )
    _plot_and_apply_pattern(surface, solution.pattern, plot, board, transmitter, beams, nulls)
    _print_beam_result(solution, to, null or [], target, surface, json)


def codebook(
    source: SourceOption = "0,0",
    name: SurfaceOption = "paper",
    frequency_ghz: FrequencyOption = DEFAULT_GHZ,
    pitch_mm: PitchOption = "",
    bits: BitsOption = 1,
    states: StatesOption = None,
    dead: DeadCellsOption = None,
    max_theta_deg: Annotated[float, Option(help="Half-angle of the cone to cover.")] = 60,
    loss_db: Annotated[float, Option(help="Allowed loss for a direction between beams.")] = 3,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """List patterns whose beams cover a cone of directions."""
    surface = parse_surface(name, frequency_ghz, pitch_mm, bits, states, dead)
    beam_codebook = ris.make_codebook(
        surface, parse_location(source), max_theta_deg, loss_db, target
    )
    entries = zip(beam_codebook.directions, beam_codebook.patterns, strict=True)
    if json:
        method = {"method": beam_codebook.method}
        print_json(
            [vars(beam) | method | describe_pattern(surface, cells) for beam, cells in entries]
        )
        return
    print(f" theta     phi  pattern, by {beam_codebook.method} on {target}")
    for beam, pattern in entries:
        digits = to_hex(pattern) if len(surface.states) == 2 else format_states(pattern)
        print(f"{beam.theta_deg:6.2f} {beam.phi_deg:7.2f}  {digits}")


def _plot_and_apply_pattern(
    surface: ris.Surface,
    pattern: Pattern,
    plot: Path | None,
    board: str | None,
    source: Location,
    beams: Sequence[Location] = (),
    nulls: Sequence[Location] = (),
) -> None:
    if plot:
        from agilephy.ris.plots import plot_pattern, save_plot

        save_plot(plot_pattern(surface, pattern, source, beams, nulls), plot)
    if board:
        with closing(open_board(board, surface)) as driver:
            driver.set_pattern(pattern)


def _print_beam_result(
    solution: BeamSolution,
    beams: list[str],
    nulls: list[str],
    target: str,
    surface: ris.Surface,
    is_json: bool,
) -> None:
    gains = list(zip(beams + nulls, solution.gains_db, solution.optimal_gains_db, strict=True))
    if is_json:
        records = [{"end": text, "gain_db": gain, "best_db": best} for text, gain, best in gains]
        summary = {"method": solution.method, "target": target, "gain_db": solution.gains_db[0]}
        groups = {"beams": records[: len(beams)], "nulls": records[len(beams) :]}
        print_json(summary | groups | describe_pattern(surface, solution.pattern))
        return
    rows = [
        ("beam" if index < len(beams) else "null", text, f"{gain:.2f}", f"{best:.2f}")
        for index, (text, gain, best) in enumerate(gains)
    ]
    headings = "Role", "Toward", "Gain over one cell (dB)", "Optimum (dB)"
    print_table(headings, rows, f"{solution.method} on {target}")
    print_pattern(surface, solution.pattern)


def _print_wideband_result(
    channel: WidebandChannel, objective: str, surface: ris.Surface, pattern: Pattern, is_json: bool
) -> None:
    rates, uniform_rates = map(channel.compute_rates, (pattern, np.zeros_like(pattern)))
    sizes = dict(zip(AXES, channel.cascade.shape, strict=True))
    if is_json:
        summary = {"method": "wideband", "objective": objective, "noise_power": channel.noise_power}
        totals = {"sum_rate": float(rates.sum()), "min_rate": float(rates.min()), "rates": rates}
        print_json(
            summary | sizes | totals | describe_pattern(surface, pattern, len(channel.states))
        )
        return
    rows = [(user, f"{rate:.4g}", f"{uniform_rates[user]:.4g}") for user, rate in enumerate(rates)]
    print(
        f"{sizes['cells']} cells, {sizes['subcarriers']} subcarriers, "
        f"noise power {channel.noise_power:g}"
    )
    print_table(
        ("User", "Rate (bit/s/Hz)", "With all cells in state 0"), rows, f"wideband, {objective}"
    )
    print_pattern(surface, pattern, len(channel.states))
