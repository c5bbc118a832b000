# SPDX-License-Identifier: GPL-3.0-or-later
"""The scenario file: channels, timed events, the nodes of the band, and faults."""

import copy
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from agilephy.air.band import (
    MAX_JAMMERS,
    MAX_LINKS,
    MAX_WIFI_NETWORKS,
    JammerConfig,
    PathConfig,
    ScenarioTable,
    Topology,
    WifiNetworkConfig,
)
from agilephy.air.surface_config import SurfaceConfig
from agilephy.air.traces import FileVersion, Trace, TraceSource, load_trace

DEMO_PATH = Path(__file__).with_name("demo.toml")
VERSION = 1
MAX_FILE_BYTES = 16 << 20
MAX_REPORTED_ERRORS = 8  # Keeps the message of a badly wrong file readable.
# Each (table, key) whose value is a path. `load_scenario` resolves these, and a sweep hashes them.
FILE_KEYS = (("surface", "states_file"), ("channel", "trace"))
TRACE_OPTION_KEYS = tuple(f"trace_{name}" for name in TraceSource._fields[2:])


class ChannelConditions(ScenarioTable):
    """The impairments of a channel. ``busy`` is the duty cycle of its interferer."""

    snr_db: float = Field(0, ge=-200, le=100)
    delay_spread_ns: float = Field(0, ge=0, le=1000)
    doppler_hz: float = Field(0, ge=0, le=2000)
    cfo_hz: float = Field(0, ge=-600e3, le=600e3)
    busy: float = Field(0, ge=0, le=1)
    interferer_db: float = Field(6, ge=-100, le=100)
    interferer_ms: float = Field(1, ge=0.05, le=1000)


class ChannelConfig(ChannelConditions):
    """A ``[[channel]]`` table: a channel's number, and its initial conditions or its trace.

    Attributes:
        trace: A recording that replaces ``snr_db``. `TraceSource` has the keys that follow it.
    """

    number: int = Field(ge=1, le=255)
    trace: Path | None = None
    trace_channel: int | str | None = None
    trace_link: tuple[int, int] | None = None
    trace_transmitter: str | None = None
    trace_interval_ms: float | None = Field(None, ge=1e-3, le=1e9)
    trace_offset_db: float | None = Field(None, ge=-200, le=200)

    def load_trace(self) -> Trace | None:
        """Return the channel's trace, if it has one. An unchanged file is read only once."""
        if self.trace is None:
            return None
        options = (getattr(self, key) for key in TRACE_OPTION_KEYS)
        return load_trace(TraceSource(FileVersion.from_path(self.trace), self.number, *options))

    @model_validator(mode="after")
    def _check_trace(self) -> "ChannelConfig":
        if self.trace is None:
            for key in TRACE_OPTION_KEYS:
                if getattr(self, key) is not None:
                    raise ValueError(f"{key} needs a trace")
            if "snr_db" not in self.model_fields_set:
                raise ValueError("missing required key snr_db, or trace")
        elif "snr_db" in self.model_fields_set:
            raise ValueError("snr_db and trace exclude each other; trace_offset_db shifts a trace")
        return self


class ChannelEvent(ChannelConditions):
    """An ``[[event]]`` table. From ``at_s`` on, its keys override those of the channel."""

    at_s: float = Field(ge=0)
    channel: int


class RestartEvent(ScenarioTable):
    """A ``[[restart]]`` table. At ``at_s``, the endpoint ``end`` of ``link`` loses its state."""

    at_s: float = Field(ge=0)
    end: Literal["leader", "follower"]
    link: int = Field(1, ge=1)


class Scenario(ScenarioTable):
    """The validated content of a scenario file."""

    version: int = VERSION
    seconds: float = Field(10, gt=0)
    seed: int = Field(1, ge=0)
    links: int = Field(1, ge=1, le=MAX_LINKS)
    host_latency_ms: float = Field(5, ge=0, le=100)
    retune_ms: float = Field(0.3, ge=0, le=200)
    phy: Literal["vht", "ht", "ht-bcc", "non-ht"] | None = None
    feedback_loss: float = Field(0, ge=0, le=1)
    feedback_delay_ms: float = Field(0, ge=0, le=1000)
    feedback_repeat: float = Field(0, ge=0, le=1)
    channel: list[ChannelConfig] = Field(min_length=1, max_length=64)
    event: list[ChannelEvent] = Field([])
    restart: list[RestartEvent] = Field([])
    surface: SurfaceConfig | None = None
    jammer: list[JammerConfig] = Field([], max_length=MAX_JAMMERS)
    wifi_network: list[WifiNetworkConfig] = Field([], max_length=MAX_WIFI_NETWORKS)
    path: list[PathConfig] = Field([])

    @property
    def numbers(self) -> tuple[int, ...]:
        """The channel numbers, in the order of the file."""
        return tuple(channel.number for channel in self.channel)

    @property
    def last_change_s(self) -> float:
        """The time of the last event, restart, or start or stop of a jammer or a Wi-Fi network."""
        times_s = [0.0, *(event.at_s for event in self.event), *(r.at_s for r in self.restart)]
        for sources in (self.jammer, self.wifi_network):
            times_s += (source.stop_s or source.start_s for source in sources)
        return max(times_s)

    @property
    def input_paths(self) -> list[Path]:
        """The files that the scenario names."""
        return [Path(table[key]) for table, key in find_file_keys(self.model_dump())]

    def build_topology(self) -> Topology:
        """Return the nodes and the gains between them."""
        return Topology(self.links, self.wifi_network, len(self.jammer), self.path)

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this release reads version {VERSION}, not {version}")
        return version

    @model_validator(mode="after")
    def _check_channel_numbers(self) -> "Scenario":
        numbers = self.numbers
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"a channel number is listed twice in {numbers}")
        references = [("an event", event.channel) for event in self.event]
        references += (("a wifi_network", network.channel) for network in self.wifi_network)
        references += (("a jammer", n) for jammer in self.jammer for n in jammer.channel or ())
        for table, number in references:
            if number not in numbers:
                raise ValueError(f"{table} names channel {number}, not one of {numbers}")
        return self

    @model_validator(mode="after")
    def _check_nodes(self) -> "Scenario":
        for restart in self.restart:
            if restart.link > self.links:
                raise ValueError(f"a restart names link {restart.link}, but links = {self.links}")
        self.build_topology()
        return self

    @model_validator(mode="after")
    def _check_traces(self) -> "Scenario":
        # Reading each trace now reports its faults, and protects it, before any output is opened.
        for channel in self.channel:
            trace = channel.load_trace()
            tables = [channel, *(event for event in self.event if event.channel == channel.number)]
            has_fading = any(table.delay_spread_ns or table.doppler_hz for table in tables)
            if trace and trace.responses is not None and has_fading:
                raise ValueError(
                    f"channel {channel.number} takes its fading from the CSI in {channel.trace}, "
                    "so delay_spread_ns and doppler_hz must be 0"
                )
        return self

    def override(self, changes: Mapping[str, Any]) -> "Scenario":
        """Return a copy with ``changes`` applied, or raise ValueError naming each invalid key.

        A key is a top-level one, ``channel.36.snr_db`` (by number), ``channel.snr_db`` (every
        channel), ``event.1.at_s`` (counted from 1) or ``surface.KEY``. A ``trace`` replaces the
        channel's ``snr_db``.
        """
        keys = self.model_dump(exclude_unset=True)
        for path, value in changes.items():
            *parents, key = path.split(".")
            for table in _select_tables(keys, parents) if parents else [keys]:
                table[key] = copy.deepcopy(value)
                if key == "trace" and value is not None:
                    table.pop("snr_db", None)
        return make_scenario(keys)


def find_file_keys(keys: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each table of ``keys`` that names a file, with the key of its path."""
    for name, key in FILE_KEYS:
        for table in _list_tables(keys, name):
            if isinstance(table.get(key), str | Path):
                yield table, key


def _list_tables(keys: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    value = keys.get(name)
    return [
        table for table in (value if isinstance(value, list) else [value]) if type(table) is dict
    ]


def _select_tables(keys: dict[str, Any], path: list[str]) -> list[dict[str, Any]]:
    name, *selector = path
    tables = [
        table
        for ordinal, table in enumerate(_list_tables(keys, name), 1)
        if selector in ([], [str(table.get("number", ordinal))])
    ]
    if not tables:
        raise ValueError(f"the scenario has no table {'.'.join(path)}")
    return tables


def make_scenario(keys: Mapping[str, Any]) -> Scenario:
    """Return the scenario with these keys, or raise ValueError naming each invalid key."""
    try:
        return Scenario.model_validate(keys)
    except ValidationError as error:
        messages = map(_format_error, error.errors()[:MAX_REPORTED_ERRORS])
        raise ValueError("; ".join(messages)) from None


def _format_error(error: Mapping[str, Any]) -> str:
    location = " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in error["loc"])
    reasons = {"extra_forbidden": "unknown key", "missing": "missing required key"}
    reason = reasons.get(error["type"], error["msg"].removeprefix("Value error, "))
    return f"{location}: {reason}" if location else reason


def load_scenario(path: Path | str = DEMO_PATH) -> Scenario:
    """Read a scenario file, or raise ValueError naming each invalid key.

    A relative path in it is resolved against the file's directory or, if it exists only there,
    the working directory.
    """
    with Path(path).open(encoding="utf-8-sig") as file:
        try:
            text = file.read(MAX_FILE_BYTES)
            if file.read(1):
                raise ValueError(f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
            keys = tomllib.loads(text)
        except ValueError as error:
            raise ValueError(f"{path} is not a scenario in TOML: {error}") from None
    for table, key in find_file_keys(keys):
        candidates = Path(path).absolute().parent / table[key], Path(table[key]).absolute()
        table[key] = next(filter(Path.exists, candidates), candidates[0])
    try:
        return make_scenario(keys)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
