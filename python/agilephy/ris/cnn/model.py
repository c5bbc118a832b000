# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs an exported network with onnxruntime."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.cnn import dataset
from agilephy.ris.geometry import Location
from agilephy.ris.surface import PAPER_PITCH_WAVELENGTHS, PAPER_SIDE, Surface
from agilephy.util.onnx_runtime import onnxruntime
from agilephy.util.target import Target, TargetLike

SHIPPED_PATH = Path(__file__).with_name("ris-cnn-int8.onnx")
SHIPPED_PATHS = {"paper": SHIPPED_PATH, "compact": SHIPPED_PATH.with_stem("ris-cnn-compact-int8")}
FORMAT_KEY, FORMAT_VERSION = "agilephy_ris_cnn_version", 1
FPGA_BATCH_SIZE = 80  # The frames of a batch share one transfer of the weights.


def resolve_model_path(model: Path | str) -> Path:
    """Return the file ``model`` if it exists, or else the shipped network of that name."""
    return Path(model) if Path(model).is_file() else SHIPPED_PATHS.get(str(model), Path(model))


def check_format_version(path: Path | str, version: str) -> None:
    """Raise ValueError unless ``version``, a model's `FORMAT_KEY`, is that of this release."""
    if version != str(FORMAT_VERSION):
        raise ValueError(f"{path} has format {version}; this release reads {FORMAT_VERSION}")


class CnnModel:
    """A trained network: ``paper`` or ``compact``, or a file from ``agilephy ris train``.

    Attributes:
        split: The split that it was trained with, which determines its held-out directions.
        image_side: The height and width of its input.
    """

    def __init__(self, path: Path | str = SHIPPED_PATH) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        content = resolve_model_path(path).read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ValueError(f"{path} is not an ONNX model: {error}") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        if FORMAT_KEY not in metadata:
            raise ValueError(f"{path} is not a network from `agilephy ris train`")
        check_format_version(path, metadata[FORMAT_KEY])
        self.split = metadata["split"]
        self.image_side: int = self._session.get_inputs()[0].shape[1]

    def run(self, images: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Return patterns, int64 [n, 225], for images, uint8 [n, image_side, image_side, 3]."""
        return (self._session.run(None, {"image": images})[0] > 0.5).astype(np.int64)


class CnnSolver:
    """The ``cnn`` method on any target. Raises ValueError outside the training conditions."""

    def __init__(
        self,
        surface: Surface,
        source: Location,
        target: TargetLike = "host",
        path: Path | None = None,
    ) -> None:
        matches_training_surface = (
            (surface.rows, surface.columns, len(surface.states)) == (PAPER_SIDE, PAPER_SIDE, 2)
            and np.allclose(surface.pitch_wavelengths, PAPER_PITCH_WAVELENGTHS, rtol=0.005)
            and np.isclose(surface.states[0], -surface.states[1])
            and np.allclose(surface.compute_cell_gains(source), 1, atol=0.1)
        )
        if not matches_training_surface:
            raise ValueError("the method cnn supports only the surface 'paper' at normal incidence")
        target, path = Target.parse(target), path or SHIPPED_PATH
        self._engine = None
        if target.is_host:
            model = CnnModel(path)
            self._run_network, self._batch_size, self._image_side = model.run, 1, model.image_side
        else:
            from agilephy.ris.engine import Engine

            self._engine = Engine(path, target)
            self._run_network, self._batch_size = self._engine.run, FPGA_BATCH_SIZE
            self._image_side = self._engine.layers[0].input_size[0]

    def steer_many(self, angles_deg: NDArray) -> NDArray[np.int64]:
        """Return patterns, int64 [n, 225], for rows of theta and phi, [n, 2]."""
        max_theta_deg = np.abs(angles_deg[:, 0]).max()
        if not max_theta_deg <= dataset.MAX_THETA_DEG:
            raise ValueError(
                f"the method cnn supports theta up to {dataset.MAX_THETA_DEG} degrees, "
                f"got {max_theta_deg:g}"
            )
        patterns = []
        for start in range(0, len(angles_deg), self._batch_size):
            batch = angles_deg[start : start + self._batch_size]
            images = [dataset.image(theta, phi, self._image_side) for theta, phi in batch]
            patterns.append(self._run_network(np.stack(images)))
        return np.vstack(patterns)

    def close(self) -> None:
        """Release the core, if any."""
        if self._engine:
            self._engine.close()
