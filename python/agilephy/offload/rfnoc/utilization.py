# SPDX-License-Identifier: GPL-3.0-or-later
"""The FPGA resource utilization of an image: its cores plus the RFNoC infrastructure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from agilephy.offload.description import Core
from agilephy.offload.rfnoc.image import IMAGES, USRP_MODELS, UsrpModel, resolve_cores
from agilephy.offload.toolchain.synthesis import SynthesisEstimate

BRAM36_WORDS = 512  # 64-bit words.
MAX_UTILIZATION = 0.8  # The remainder is reserved for logic outside the image core, and routing.

# From Yosys on UHD 4.3's Verilog, rounded up; tests/offload/toolchain/test_synthesis.py checks the
# sum. The E310's radio, its endpoint and the crossbars. Yosys cannot read the X310's.
FRAMEWORK_RESOURCES = {"e310": {"lut": 12_900, "ff": 18_000, "bram36": 24}}
# A NoC shell, a wrapper and a port of the control crossbar.
BLOCK_RESOURCES = {"lut": 1900, "ff": 2700, "bram36": 2}
# A stream endpoint, excluding its buffer, and a port of the CHDR crossbar.
ENDPOINT_RESOURCES = {"lut": 4400, "ff": 6050, "bram36": 4}


@dataclass(frozen=True)
class ImageUtilization:
    """The resources that an image uses on a USRP model, by the keys of ``model.capacity``."""

    model: UsrpModel
    image_name: str
    resources: dict[str, float]

    @property
    def fits(self) -> bool:
        return fits_in_fpga(self.model, self.resources)


def estimate_resources(
    model: UsrpModel, cores: Sequence[Core], core_estimates: Iterable[SynthesisEstimate] = ()
) -> dict[str, float]:
    """Return the RFNoC overhead of ``cores`` plus ``core_estimates``, for each resource type."""
    total = Counter[str](FRAMEWORK_RESOURCES.get(model.name, {}))
    for estimate in core_estimates:
        total.update(asdict(estimate))
    for core in cores:
        total.update(BLOCK_RESOURCES)
        if not core.connects_to_radio:
            total.update(ENDPOINT_RESOURCES, bram36=model.packet_buffer_words // BRAM36_WORDS)
    return {resource: total[resource] for resource in model.capacity}


def fits_in_fpga(model: UsrpModel, resources: Mapping[str, float]) -> bool:
    """Return whether each of ``resources`` is below `MAX_UTILIZATION` of the model's capacity."""
    return all(resources[key] < MAX_UTILIZATION * count for key, count in model.capacity.items())


def estimate_images(estimates: Mapping[Core, SynthesisEstimate]) -> list[ImageUtilization]:
    """Return the utilization of the images that these cores form, on each model that runs them.

    The images are those of `IMAGES`, each X310-only core alone, and all the cores together.
    """
    images = {name: resolve_cores([name]) for name in IMAGES}
    images = {name: cores for name, cores in images.items() if set(cores) <= set(estimates)}
    images |= {core.name: [core] for core in estimates if core.requires_x310}
    if not any(set(cores) == set(estimates) for cores in images.values()):
        images["all of these"] = list(estimates)
    return [
        ImageUtilization(
            model, name, estimate_resources(model, cores, (estimates[core] for core in cores))
        )
        for model in USRP_MODELS.values()
        for name, cores in images.items()
        if all(map(model.supports_core, cores))
    ]
