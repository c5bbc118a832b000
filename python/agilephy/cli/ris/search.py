# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy ris search``: a blind search, in simulation or on a bench."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Option

from agilephy import ris
from agilephy.cli.options import JsonOption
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
    describe_pattern,
    parse_surface,
    print_pattern,
)
from agilephy.ris.blind_search.evaluation import delay_readings, make_surface_meter
from agilephy.ris.blind_search.searcher import check_cell_count
from agilephy.ris.geometry import parse_location
from agilephy.ris.hardware.bench_search import run_bench_search
from agilephy.ris.hardware.board import open_board
from agilephy.ris.hardware.power_meter import parse_feedback
from agilephy.ris.multipath import DEFAULT_RICE_FACTOR_DB, Multipath
from agilephy.ris.text_formats import parse_direct_path

EXIT_NO_INFORMATION = 1


def search(
    to: Annotated[str, Option(help=f"The simulated receiver: {LOCATION_FORMAT}.")] = "20,30",
    source: SourceOption = "0,0",
    name: Annotated[
        str | None, Option("--surface", help="As for solve; opensourceris with --board.")
    ] = None,
    frequency_ghz: FrequencyOption = DEFAULT_GHZ,
    pitch_mm: PitchOption = "",
    bits: BitsOption = 1,
    states: StatesOption = None,
    dead: DeadCellsOption = None,
    direct: DirectPathOption = None,
    feedback: Annotated[str, Option(help="What a reading is: power, or a frame's csi.")] = "power",
    delay_spread_ns: Annotated[
        float, Option(help="Of the simulated multipath from the surface to the receiver.")
    ] = 0,
    rice_factor_db: Annotated[
        float, Option(help="The simulated line of sight over the scattered paths.")
    ] = DEFAULT_RICE_FACTOR_DB,
    snr_db: Annotated[float, Option(help="Simulated SNR of a random pattern's reading.")] = 20,
    jitter_db: Annotated[
        float, Option(help="Standard deviation of the simulated meter's gain.")
    ] = 0.25,
    budget: Annotated[
        int | None, Option(help="Maximum number of readings. Default: as many as the noise needs.")
    ] = None,
    lag: Annotated[
        int | None,
        Option(help="Delay of a reading in patterns, also simulated. Default: estimated."),
    ] = None,
    board: BoardOption = None,
    meter: Annotated[
        str | None, Option(help="With --board: a program that prints one power in dB, or CSI.")
    ] = None,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Find a pattern from received power or CSI, in simulation or on a bench.

    If the readings carry no information, the exit status is 1.
    """
    if bool(board) != bool(meter):
        raise ValueError("a search on hardware needs both --board and --meter")
    uses_csi = parse_feedback(feedback)
    name = name or ("opensourceris" if board else "paper")
    surface = parse_surface(name, frequency_ghz, pitch_mm, bits, states, dead)
    transmitter, receiver = parse_location(source), parse_location(to)
    direct_gain = parse_direct_path(direct)
    multipath = Multipath(delay_spread_ns, rice_factor_db, seed)
    check_cell_count(surface.n_cells, uses_csi)
    searcher = ris.Searcher(
        surface.n_cells, len(surface.states), budget, seed, states=surface.states, lag=lag
    )
    loss_db = None
    try:
        if board and meter:
            with closing(open_board(board, surface)) as driver:
                powers = run_bench_search(searcher, driver, meter, uses_csi)
        else:
            simulated_meter, measure = make_surface_meter(
                surface, receiver, transmitter, direct_gain, multipath, uses_csi,
                snr_db=snr_db, jitter_db=jitter_db, seed=seed + 1,
            )  # fmt: skip
            powers = searcher.run_until_done(delay_readings(measure, lag or 0))
            searcher.check_result()
            loss_db = simulated_meter.compute_loss_db(searcher.pattern)
    except ris.NoInformationError as error:
        typer.echo(f"agilephy: {error}", err=True)
        raise typer.Exit(EXIT_NO_INFORMATION) from None
    pattern = searcher.pattern
    if plot:
        from agilephy.ris import plots

        beams = [] if board else [receiver]
        figure = plots.plot_pattern(surface, pattern, transmitter, beams, (), powers)
        plots.save_plot(figure, plot)
    if json:
        summary = {"readings": searcher.readings, "lag": searcher.lag, "loss_db": loss_db}
        print_json(summary | {"quality": searcher.quality} | describe_pattern(surface, pattern))
        return
    row = searcher.readings, searcher.lag, "unknown" if loss_db is None else f"{loss_db:.2f}"
    headings = "Readings", "Lag", "Loss against optimum (dB)", "Quality"
    print_table(headings, [(*row, searcher.quality)], board or "Simulated")
    print_pattern(surface, pattern)
