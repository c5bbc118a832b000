# SPDX-License-Identifier: GPL-3.0-or-later
"""The driver of the ``ris_cnn`` core, and the engine that runs a network on any target."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agilephy.offload import Device
from agilephy.offload.cores.ris_cnn import CORE
from agilephy.offload.driver import CoreDriver
from agilephy.ris.cnn.model import SHIPPED_PATH, resolve_model_path
from agilephy.ris.engine.layers import IntArray, run_reference_model
from agilephy.ris.engine.reader import read_layers
from agilephy.ris.engine.schedule import Schedule, make_schedule
from agilephy.util.target import Target, TargetLike


class RisCnnDriver(CoreDriver):
    """The ``ris_cnn`` core, in Verilator or in a USRP."""

    def __init__(self, schedule: Schedule, target: TargetLike) -> None:
        super().__init__(CORE, target)
        self.load(schedule)

    def load(self, schedule: Schedule) -> None:
        """Select the network. The next `run` sends its code and weights."""
        self._schedule, self._has_code = schedule, False

    def run(self, images: NDArray[np.uint8]) -> IntArray:
        """Return int64 [n, cells] for images, uint8 [n, rows, columns, channels], with n >= 1."""
        has_code, self._has_code = self._has_code, False  # An exception forces a reload.
        cells = run_schedule(self.device, self._schedule, images, has_code)
        self._has_code = True
        return cells


class Engine:
    """A network on a target. On ``host`` the core's integer model runs.

    Raises ValueError, naming the layer, for a model that the core cannot run.
    """

    def __init__(self, path: Path | str = SHIPPED_PATH, target: TargetLike = "host") -> None:
        self._driver: RisCnnDriver | None = None
        self.load(path)
        target = Target.parse(target)
        if not target.is_host:
            self._driver = RisCnnDriver(self.schedule, target)

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def load(self, path: Path | str) -> None:
        """Use the model at ``path`` for later images. On ValueError the current one is kept."""
        layers = read_layers(resolve_model_path(path))
        self.schedule, self.layers = make_schedule(layers), layers
        if self._driver:
            self._driver.load(self.schedule)

    def run(self, images: NDArray[np.uint8]) -> IntArray:
        """Return int64 [n, cells], each 0 or 1, for images, uint8 [n, rows, columns, channels]."""
        shape = (*self.layers[0].input_size, self.layers[0].weights.shape[3])
        if images.dtype != np.uint8 or images.shape[1:] != shape:
            raise ValueError(
                f"expected uint8 images of {shape}, got {images.dtype} {images.shape[1:]}"
            )
        if self._driver is None or not len(images):
            return run_reference_model(self.layers, images)
        return self._driver.run(images)

    def close(self) -> None:
        """Release the core, if any."""
        if self._driver:
            self._driver.close()


def run_schedule(
    device: Device, schedule: Schedule, images: NDArray[np.uint8], has_code: bool = False
) -> IntArray:
    """Run one or more images on ``device`` in batches, and return int64 [n, cells].

    ``has_code`` means that the device's last run was of the same ``schedule``.
    """
    cells = []
    for packets in schedule.make_packets(images, has_code):
        device.send(packets)
        cells.append(schedule.unpack_cells(device.receive(1).data))
        device.raise_on_errors()
    return np.vstack(cells)[: len(images)]
