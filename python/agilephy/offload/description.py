# SPDX-License-Identifier: GPL-3.0-or-later
"""The description of a core: the source of its constants, wrappers, controller and docs."""

import operator
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

WORD_MASK = 0xFFFF_FFFF
CORE_WORDS = 0x1_0000  # The core's address range. The registers of agilephy_control follow it.


@dataclass(frozen=True)
class Register:
    """A 32-bit register at a word address. It is signed if its minimum is negative."""

    name: str
    address: int
    doc: str
    default: int = 0
    minimum: int = 0
    maximum: int = WORD_MASK
    access: Literal["rw", "r", "w"] = "rw"

    def check_value(self, value: int) -> int:
        """Return ``value`` as an int, or raise ValueError if it is out of range."""
        if not self.minimum <= operator.index(value) <= self.maximum:
            raise ValueError(f"{self.name} must be {self.minimum}..{self.maximum}, got {value}")
        return int(value)


RESET = Register("reset", CORE_WORDS, "Any write resets the core.", access="w")
IDENTITY = Register("identity", CORE_WORDS + 1, "A hash of the core's description.", access="r")
ERRORS = Register("errors", CORE_WORDS + 2, "The error flags raised so far.", access="r")
CLEAR_ERRORS = Register("clear_errors", CORE_WORDS + 3, "Clears these flags.", access="w")
PACKET_WORDS = Register(
    "packet_words",
    CORE_WORDS + 4,
    "If not 0, an input packet also ends after so many words.",
    maximum=0xFFFF,
)
COMMON_REGISTERS = (RESET, IDENTITY, ERRORS, CLEAR_ERRORS, PACKET_WORDS)


@dataclass(frozen=True)
class Memory:
    """A RAM of ``words`` 32-bit words, written through the register bus from ``address`` on."""

    name: str
    address: int
    words: int
    doc: str


@dataclass(frozen=True, eq=False)
class Table:
    """Constants that become the ROM module ``agilephy_<owner or core>_<name>``."""

    name: str
    bits: int
    values: ArrayLike
    registered: bool = True
    owner: str | None = None

    def encode_entries(self) -> list[int]:
        """Return ``values`` in two's complement, or raise ValueError if one exceeds ``bits``."""
        values = [int(value) for value in np.ravel(np.asarray(self.values, dtype=object))]
        if not -(1 << self.bits - 1) <= min(values) <= max(values) < 1 << self.bits:
            raise ValueError(f"the table {self.name} does not fit in {self.bits} bits")
        return [value % (1 << self.bits) for value in values]


@dataclass(frozen=True, eq=False)
class Core:
    """The Verilog module ``agilephy_<name>``, with the ports that docs/fpga.md lists.

    Attributes:
        input, output: The documentation of the packet formats.
        timed_input, timed_output: Whether the stream carries radio samples with timestamps.
        has_sideband_input, has_sideband_output: Whether the module has the 64-bit port
            ``sideband_in`` or ``sideband_out``. An image connects the two with plain wires.
        errors: The name of each bit of the ``error`` port, from bit 0.
        constants: The localparams of the header ``agilephy_<header or name>.vh``.
        parameters: Overrides of the module's Verilog parameters.
        drain_cycles: The maximum number of cycles of processing without a word transfer.
        requires_x310: Whether the core is too large for the E310's FPGA.
        paper: The published resource usage and speed, for the report.
        limits: The bare core's maximum for each field of `synthesis.SynthesisEstimate`.
    """

    name: str
    summary: str = ""
    input: str = ""
    output: str = ""
    input_bits: int = 32
    output_bits: int = 32
    timed_input: bool = False
    timed_output: bool = False
    has_sideband_input: bool = False
    has_sideband_output: bool = False
    registers: tuple[Register, ...] = ()
    memories: tuple[Memory, ...] = ()
    errors: tuple[str, ...] = ("length", "register")
    constants: Mapping[str, int] = field(default_factory=dict)
    parameters: Mapping[str, int] = field(default_factory=dict)
    tables: tuple[Table, ...] = ()
    header: str | None = None
    drain_cycles: int = 1000
    requires_x310: bool = False
    paper: str = ""
    limits: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spans = [(memory.address, memory.words, memory.name) for memory in self.memories]
        spans += [(register.address, 1, register.name) for register in self.all_registers]
        for (start, words, name), (next_start, _, next_name) in pairwise(sorted(spans)):
            if start + words > next_start:
                raise ValueError(f"{self.name}: {name} overlaps {next_name}")
        if len({name for _, _, name in spans}) < len(spans):
            raise ValueError(f"{self.name}: two registers or memories share a name")

    @property
    def module(self) -> str:
        return f"agilephy_{self.name}"

    @property
    def unit_module(self) -> str:
        """The generated module that holds the core and its control registers."""
        return f"{self.module}_unit"

    @property
    def connects_to_radio(self) -> bool:
        return self.timed_input or self.timed_output

    @property
    def all_registers(self) -> tuple[Register, ...]:
        return COMMON_REGISTERS + self.registers

    @cached_property
    def identity(self) -> int:
        """A CRC-32 of the interface that the host and a bitstream must agree on."""
        interface = (
            (self.name, self.input_bits, self.output_bits, self.errors),
            [(r.name, r.address, r.default, r.minimum, r.maximum) for r in self.registers],
            [(memory.name, memory.address, memory.words) for memory in self.memories],
            [(key, int(value)) for key, value in {**self.constants, **self.parameters}.items()],
        )
        return zlib.crc32(repr(interface).encode())

    def get_register(self, name: str, access: str) -> Register:
        """Return the register ``name``, or raise ValueError unless it allows ``access`` (r, w)."""
        for register in self.all_registers:
            if register.name == name and access in register.access:
                return register
        names = ", ".join(r.name for r in self.all_registers if access in r.access)
        verb = "read" if access == "r" else "write"
        raise ValueError(f"{self.name} has no register {name!r} to {verb}; it has {names}")

    def get_memory(self, name: str) -> Memory:
        """Return the memory ``name``, or raise ValueError."""
        for memory in self.memories:
            if memory.name == name:
                return memory
        raise ValueError(f"{self.name} has no memory {name!r}")
