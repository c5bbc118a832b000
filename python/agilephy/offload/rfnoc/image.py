# SPDX-License-Identifier: GPL-3.0-or-later
"""FPGA images: the USRP models, the named sets of cores, and the image builder's YAML."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml

from agilephy.offload.cores import find_core, list_core_names
from agilephy.offload.description import Core
from agilephy.offload.rfnoc.uhd_source import UhdVersion

IMAGES = {
    "link": ("wifi_tx", "wifi_rx", "bandit", "cqi_tree"),
    "classifiers": ("cqi_tree", "cqi_dense"),
    "control": ("bandit", "predictor", "ris"),
    "learners": ("bandit", "cqi_tree", "cqi_dense", "predictor", "ris"),
}
DEVICE_BLOCK = "_device_"  # The image builder's name for the logic outside the image core.
NO_PORT = "_none_"  # The port of DEVICE_BLOCK by which a port is declared unconnected.


@dataclass(frozen=True, eq=False)
class UsrpModel:
    """A USRP model's parameters, from UHD's board files and Xilinx's data sheets.

    Attributes:
        build_targets: UHD's make target for each speed grade of the FPGA. The first is the default.
        clock: The cores' clock: ``rfnoc_chdr`` at 100 MHz, or ``ce``, whose 214 MHz they halve.
        has_resamplers: Whether a DUC and a DDC lie between each radio and its streams.
        radios: For each radio block, the board's ports for its control and its samples.
        gpio_port: The board's GPIO port, which the image builder knows from UHD 4.10.
        sample_buffer_words: The buffer size of an endpoint that feeds a radio.
        packet_buffer_words: The buffer size of an endpoint that feeds a core.
    """

    name: str
    build_targets: dict[int, str]
    capacity: dict[str, int]
    clock: str
    has_resamplers: bool
    radios: tuple[tuple[str, str], ...]
    gpio_port: str
    sample_buffer_words: int
    packet_buffer_words: int

    @property
    def has_fast_clock(self) -> bool:
        return self.clock == "ce"

    def get_build_target(self, speed_grade: int | None = None) -> str:
        """Return UHD's make target, or raise ValueError if the model has no such speed grade."""
        if speed_grade is None:
            return next(iter(self.build_targets.values()))
        if speed_grade not in self.build_targets:
            grades = " or ".join(map(str, sorted(self.build_targets)))
            raise ValueError(f"the {self.name}'s speed grade is {grades}, got {speed_grade}")
        return self.build_targets[speed_grade]

    def supports_core(self, core: Core) -> bool:
        """Return whether the model's FPGA can hold ``core``."""
        return self.name == "x310" or not core.requires_x310


USRP_MODELS = {
    "e310": UsrpModel(
        name="e310",
        build_targets={3: "E310_SG3", 1: "E310_SG1"},
        capacity={"lut": 53_200, "ff": 106_400, "dsp": 220, "bram36": 140},
        clock="rfnoc_chdr",
        has_resamplers=False,
        radios=(("ctrlport", "radio"),),
        gpio_port="int_gpio",
        sample_buffer_words=4096,
        packet_buffer_words=2048,
    ),
    "x310": UsrpModel(
        name="x310",
        build_targets={2: "X310_HG"},
        capacity={"lut": 254_200, "ff": 508_400, "dsp": 1540, "bram36": 795},
        clock="ce",
        has_resamplers=True,
        radios=(("ctrlport_radio0", "radio0"), ("ctrlport_radio1", "radio1")),
        gpio_port="fp_gpio",
        sample_buffer_words=32768,
        packet_buffer_words=8192,
    ),
}


def find_usrp_model(name: str) -> UsrpModel:
    """Return the USRP model ``name``, or raise ValueError."""
    if name.lower() not in USRP_MODELS:
        raise ValueError(f"the device must be {' or '.join(USRP_MODELS)}, got {name!r}")
    return USRP_MODELS[name.lower()]


def resolve_cores(names: Sequence[str]) -> list[Core]:
    """Expand image names and core names into a list of distinct cores."""
    valid_names = [*IMAGES, *list_core_names()]
    for name in names:
        if name.lower() not in valid_names:
            raise ValueError(
                f"unknown image or core {name!r}; choose from {', '.join(valid_names)}"
            )
    core_names = (core for name in names for core in IMAGES.get(name.lower(), [name.lower()]))
    return [find_core(name) for name in dict.fromkeys(core_names)]


Hop = tuple[str, str, str]  # A block, and the ports by which a stream enters and leaves it.


class _ImageGraph:
    def __init__(self) -> None:
        self.endpoints: dict[str, Any] = {}
        self.blocks: dict[str, Any] = {}
        self.connections: list[dict[str, str]] = []
        self.clocks: list[dict[str, str]] = []

    @staticmethod
    def make_edge(source: str, source_port: str, sink: str, sink_port: str) -> dict[str, str]:
        return {"srcblk": source, "srcport": source_port, "dstblk": sink, "dstport": sink_port}

    def connect(self, source: str, source_port: str, sink: str, sink_port: str) -> None:
        self.connections.append(self.make_edge(source, source_port, sink, sink_port))

    def add_block(self, name: str, kind: str, clock: tuple[str, str], **parameters: int) -> None:
        self.blocks[name] = {"block_desc": f"{kind}.yml", "parameters": parameters}
        self.clocks.append(self.make_edge(DEVICE_BLOCK, clock[0], name, clock[1]))

    def add_loop(self, hops: Sequence[Hop], buffer_words: int) -> None:
        """Connect a new endpoint's output through ``hops`` and back to its input."""
        name = f"ep{len(self.endpoints)}"
        self.endpoints[name] = {"ctrl": name == "ep0", "data": True, "buff_size": buffer_words}
        endpoint = (name, "in0", "out0")
        for (source, _, source_port), (sink, sink_port, _) in pairwise([endpoint, *hops, endpoint]):
            self.connect(source, source_port, sink, sink_port)


def get_instance_name(core: Core) -> str:
    """Return the name of the core's block in the image."""
    return f"{core.name}0"


def _connect_sidebands(image: _ImageGraph, cores: Sequence[Core]) -> None:
    sources = [get_instance_name(core) for core in cores if core.has_sideband_output]
    for core in cores:
        if core.has_sideband_input and sources:
            image.connect(sources[0], "sideband_out", get_instance_name(core), "sideband_in")


def render_image_yaml(
    model: UsrpModel, cores: Sequence[Core], version: UhdVersion, speed_grade: int | None = None
) -> str:
    """Return the input of the image builder of UHD ``version``.

    Cores with a timed stream are connected to the first channel of the first radio. Every other
    core has its own stream endpoint. Endpoints are large, so the radios' second channels have none.
    """
    image = _ImageGraph()
    clock, half_rate = (model.clock, "ce"), int(model.has_fast_clock)
    for core in cores:
        image.add_block(get_instance_name(core), core.module, clock, HALF_RATE=half_rate)
    tx_hops = [(get_instance_name(core), "in", "out") for core in cores if core.timed_output]
    rx_hops = [(get_instance_name(core), "in", "out") for core in cores if core.timed_input]

    for index, (control_port, sample_port) in enumerate(model.radios):
        radio, duc, ddc = f"radio{index}", f"duc{index}", f"ddc{index}"
        image.add_block(radio, "radio", ("radio", "radio"), NUM_PORTS=2)
        image.connect(radio, "ctrlport", DEVICE_BLOCK, control_port)
        image.connect(DEVICE_BLOCK, sample_port, radio, "radio")
        image.connect(DEVICE_BLOCK, "time", radio, "time")
        if version >= (4, 7):
            image.connect(DEVICE_BLOCK, NO_PORT, radio, "in_1")
            image.connect(radio, "out_1", DEVICE_BLOCK, NO_PORT)
        hops = [(radio, "in_0", "out_0")]
        if model.has_resamplers:
            image.add_block(duc, "duc", ("ce", "ce"), NUM_PORTS=1)
            image.add_block(ddc, "ddc", ("ce", "ce"), NUM_PORTS=1)
            hops = [(duc, "in_0", "out_0"), *hops, (ddc, "in_0", "out_0")]
        image.add_loop(hops if index else tx_hops + hops + rx_hops, model.sample_buffer_words)
    for core in cores:
        if not core.connects_to_radio:
            image.add_loop([(get_instance_name(core), "in", "out")], model.packet_buffer_words)
    _connect_sidebands(image, cores)
    if version >= (4, 10):
        image.connect(DEVICE_BLOCK, NO_PORT, DEVICE_BLOCK, model.gpio_port)

    description = {
        "schema": "rfnoc_imagebuilder_args",
        "copyright": "The gr-agilephy project",
        "license": "SPDX-License-Identifier: GPL-3.0-or-later",
        "version": "1.0",
        "chdr_width": 64,
        "device": model.name,
        "default_target": model.get_build_target(speed_grade),
        "stream_endpoints": image.endpoints,
        "noc_blocks": image.blocks,
        "connections": image.connections,
        "clk_domains": image.clocks,
    }
    return yaml.safe_dump(description, sort_keys=False, default_flow_style=None, width=100)
