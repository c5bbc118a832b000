# SPDX-License-Identifier: GPL-3.0-or-later
"""The timing of a DSP48E1 with any of its registers enabled, which nextpnr does not model.

Delays are in ns, for the slow corner of a Zynq-7000 of speed grade -1, from Project X-Ray's
database (CC0).
"""

from collections.abc import Mapping
from typing import NamedTuple

PRE_ADDER_NS = 1.36
CONTROL_SETUP_NS = 0.69  # The slowest of the clock enables, resets and mode registers.
# From the P register's input to the outputs, when that register is bypassed.
BYPASS_TO_P_NS = 0.12
CASCADE_OUTPUT_NS = 0.2  # Added to P's delay for PCOUT, the carry outputs and the flags.
OPERAND_CASCADE_NS = 0.87  # From A, B or their register to ACOUT or BCOUT.
P_REGISTER_TO_P_NS = 0.44


class Stage(NamedTuple):
    """An optional register on the path from an input bus to P.

    Attributes:
        parameter: The cell parameter that enables the register.
        setup_ns: The bus's setup time, if this is the first enabled register.
        clock_to_p_ns: P's delay, if this is the last enabled register.
    """

    parameter: str
    setup_ns: float
    clock_to_p_ns: float = P_REGISTER_TO_P_NS


def is_enabled(parameters: Mapping[str, str], register: str) -> bool:
    """Return whether a register is enabled. Yosys writes binary strings; the default is 1."""
    return int(parameters.get(register, "1"), 2) != 0


def list_stages(parameters: Mapping[str, str], bus: str) -> list[Stage]:
    """Return the registers between the input ``bus`` and P, in order; [] for a control input."""
    has_multiplier = parameters.get("USE_MULT", "MULTIPLY").strip() != "NONE"
    has_pre_adder = parameters.get("USE_DPORT", "FALSE").strip() == "TRUE"
    match bus:
        case "A" | "ACIN" | "B" | "BCIN" if not has_multiplier:
            return [Stage(f"{bus[0]}REG", 0.45, 2.22), Stage("PREG", 1.96)]
        case "A" | "ACIN" | "D" | "INMODE" if has_pre_adder:
            return [
                Stage(f"{bus.removesuffix('CIN')}REG", 0.45, 4.01 + PRE_ADDER_NS),
                Stage("ADREG", 0.4 + PRE_ADDER_NS, 3.69),
                Stage("MREG", 1.93 + PRE_ADDER_NS, 2.31),
                Stage("PREG", 3.72 + PRE_ADDER_NS),
            ]
        case "A" | "ACIN":
            return [Stage("AREG", 0.37, 4.01), Stage("MREG", 1.93, 2.31), Stage("PREG", 3.72)]
        case "B" | "BCIN":
            return [Stage("BREG", 0.45, 3.82), Stage("MREG", 1.75, 2.31), Stage("PREG", 3.54)]
        case "C":
            return [Stage("CREG", 0.24, 2.3), Stage("PREG", 1.7)]
        case "OPMODE" | "ALUMODE" | "CARRYINSEL" | "CARRYIN":
            return [Stage(f"{bus}REG", 0.45, 2.24), Stage("PREG", 2.21)]
        case "PCIN" | "CARRYCASCIN" | "MULTSIGNIN":
            return [Stage("PREG", 1.4)]
    return []


def approximate_parameters(parameters: Mapping[str, str]) -> dict[str, str]:
    """Return the parameters under which nextpnr's DSP model best guides placement.

    That model has only the P register, so it would join the paths on both sides of the others.
    The result is for timing-driven placement only: it does not compute the same function.
    """
    has_operand_registers = is_enabled(parameters, "AREG") and is_enabled(parameters, "BREG")
    if has_operand_registers or is_enabled(parameters, "MREG"):
        return {**parameters, "PREG": "1", "USE_MULT": "NONE"}
    return dict(parameters)
