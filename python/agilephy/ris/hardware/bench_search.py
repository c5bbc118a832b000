# SPDX-License-Identifier: GPL-3.0-or-later
"""A blind search on a test bench: a board, and an external program as the meter."""

from numpy.typing import ArrayLike

from agilephy.ris.blind_search.searcher import Searcher
from agilephy.ris.hardware.board import Board
from agilephy.ris.hardware.power_meter import run_csi_command, run_meter_command
from agilephy.ris.solvers.exact import Pattern


def run_bench_search(
    searcher: Searcher, board: Board, meter_command: str, uses_csi: bool = False
) -> list[float]:
    """Complete the search, apply its result to ``board``, and return the linear powers."""

    def measure(pattern: Pattern) -> ArrayLike:
        board.set_pattern(pattern)
        return (run_csi_command if uses_csi else run_meter_command)(meter_command)

    powers = searcher.run_until_done(measure)
    searcher.check_result()
    board.set_pattern(searcher.pattern)
    return powers
