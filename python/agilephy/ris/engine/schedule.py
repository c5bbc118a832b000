# SPDX-License-Identifier: GPL-3.0-or-later
"""Allocates the core's memories for a network, and orders the packets that run it.

The front layers run a frame at a time, with their weights resident and the frame's rows striped
over the lanes. The last of them gathers its output into one lane. The tail layers then run on a
whole batch, each frame in one lane, while their weights stream through the code memory's halves.
In a resident schedule the weights of all layers stay in the code memory instead.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from agilephy.offload.cores import ris_cnn as core
from agilephy.offload.cores.ris_cnn import LANES, WORD_BYTES
from agilephy.ris.engine.layers import IntArray, Layer
from agilephy.ris.engine.lowering import (
    LayerRun,
    TensorLayout,
    WordArray,
    divide_round_up,
    lower_layer,
)
from agilephy.ris.engine.reader import annotate_layer_errors

MAX_SLOTS = 8  # The maximum number of frames of a batch in one lane.
HALF_ENTRIES = core.CODE_ENTRIES // 2  # The code memory is double-buffered for tail layers.


def _make_packet(command: str, words: WordArray | None = None, **fields: int) -> WordArray:
    body = np.empty(0, np.uint64) if words is None else words.ravel()
    fields = {"COMMAND": core.COMMAND[command], "COUNT": len(body), **fields}
    header = sum(value << core.HEADER[name] for name, value in fields.items())
    return np.concatenate([np.array([header], np.uint64), body])


def _make_output_layout(layer: Layer, lane_rows: int | None = None) -> TensorLayout:
    """Return the layout of a layer's output, striped if ``lane_rows`` is given."""
    rows, columns = layer.output_size
    pixel_bytes = divide_round_up(len(layer.biases), WORD_BYTES) * WORD_BYTES
    return TensorLayout(rows, columns, pixel_bytes, lane_rows or rows, lane_rows is not None)


class Schedule:
    """A network with ``n_front`` front layers. Raises ValueError if it does not fit the core.

    Attributes:
        is_resident: Whether the tail's weights also stay in the core.
        batch_size: The maximum number of frames that share one pass of the tail's weights.
        cycles_per_frame: The estimated clock cycles per frame in a full batch.
    """

    def __init__(self, layers: Sequence[Layer], n_front: int, is_resident: bool = False) -> None:
        self.is_resident = is_resident
        front, tail = layers[:n_front], layers[n_front:]
        self._n_cells = len(layers[-1].biases)
        striped = self._make_striped_layouts(front)
        self._image = striped[0]
        gathered = [
            replace(striped[-1], lane_rows=striped[-1].rows, striped=False),
            *map(_make_output_layout, tail),
        ]
        self._slot_words = [
            LANES * striped[-1].lane_words,
            *(layout.lane_words for layout in gathered[1:]),
        ]
        self._allocate_memory(layers, [layout.lane_words for layout in striped[:-1]])
        self._front = self._lower_layers(front, striped, gathers=True)
        self._tail = self._lower_layers(tail, gathered, gathers=False)
        self._check_code(front, tail)
        slots = self.batch_size // LANES
        tail_cycles = sum(
            max(slots * run.cycle_count, run.entries.size) for runs in self._tail for run in runs
        )
        self.cycles_per_frame = (
            sum(run.cycle_count for runs in self._front for run in runs)
            + tail_cycles / self.batch_size
        )

    @staticmethod
    def _make_striped_layouts(front: Sequence[Layer]) -> list[TensorLayout]:
        """Return the layouts of the image and the outputs. Stripe heights follow the strides."""
        strides = [layer.strides[0] for layer in reversed(front)]
        cumulative_strides = np.cumprod([1, *strides])[::-1].tolist()
        heights = [front[0].input_size[0], *(layer.output_size[0] for layer in front)]
        last_stripe_rows = max(
            divide_round_up(rows, LANES * factor)
            for rows, factor in zip(heights, cumulative_strides, strict=True)
        )
        image = TensorLayout(
            *front[0].input_size,
            front[0].weights.shape[3],
            last_stripe_rows * cumulative_strides[0],
            striped=True,
        )
        return [
            image,
            *(
                _make_output_layout(layer, last_stripe_rows * factor)
                for layer, factor in zip(front, cumulative_strides[1:], strict=True)
            ),
        ]

    def _allocate_memory(self, layers: Sequence[Layer], stripe_words: list[int]) -> None:
        """Choose ``batch_size`` and each tensor's address.

        The gathered frames come first. The other tensors alternate between the two ends of the
        remaining memory.
        """
        available_words = core.LANE_WORDS - core.IMAGE_WORDS
        with annotate_layer_errors(layers[0].name):
            if stripe_words[0] > core.IMAGE_WORDS:
                raise ValueError(
                    f"its input takes more than {LANES * WORD_BYTES * core.IMAGE_WORDS} bytes"
                )
        for slots in range(1 if self.is_resident else MAX_SLOTS, 0, -1):
            gathered, *later = (slots * words for words in self._slot_words)
            sizes = [0, *stripe_words[1:], 0, *later]
            required_words = [gathered + a + b for a, b in itertools.pairwise(sizes)]
            if max(required_words) <= available_words:
                break
        else:
            with annotate_layer_errors(layers[required_words.index(max(required_words))].name):
                raise ValueError("its input and output do not fit in the core's memory")
        self.batch_size = slots * LANES
        addresses = [
            core.LANE_WORDS - size if i % 2 else core.IMAGE_WORDS + gathered
            for i, size in enumerate(sizes)
        ]
        addresses[0], addresses[len(stripe_words)] = 0, core.IMAGE_WORDS
        self._front_addresses = addresses[: len(stripe_words) + 1]
        self._tail_addresses = addresses[len(stripe_words) :]

    @staticmethod
    def _lower_layers(
        layers: Sequence[Layer], tensors: list[TensorLayout], gathers: bool
    ) -> list[list[LayerRun]]:
        runs = []
        for layer, (source, target) in zip(layers, itertools.pairwise(tensors), strict=True):
            with annotate_layer_errors(layer.name):
                runs.append(
                    list(lower_layer(layer, source, target, gathers and target is tensors[-1]))
                )
        return runs

    def _check_code(self, front: Sequence[Layer], tail: Sequence[Layer]) -> None:
        entries = cycles = 0
        resident_runs = self._front + self._tail * self.is_resident
        for layer, runs in zip([*front, *tail], resident_runs, strict=False):
            entries += sum(1 + len(run.entries) for run in runs)
            cycles += sum(run.cycle_count for run in runs)
            with annotate_layer_errors(layer.name):
                if entries > core.CODE_ENTRIES or cycles > core.MAX_CALL_CYCLES:
                    raise ValueError("it exceeds the core's code memory or cycle limit")
        slots = self.batch_size // LANES
        for layer, (run, *_) in zip(tail, self._tail, strict=True):
            with annotate_layer_errors(layer.name):
                if (
                    slots + len(run.entries) > HALF_ENTRIES
                    or slots * run.cycle_count > core.MAX_CALL_CYCLES
                ):
                    raise ValueError("one output exceeds the core's code memory or cycle limit")

    def make_packets(
        self, images: NDArray[np.uint8], has_code: bool = False
    ) -> Iterator[list[WordArray]]:
        """Yield each batch's packets. The core sends one reply each.

        A batch includes its code, unless the schedule is resident and the core ``has_code``.
        """
        initial_packets = self._make_image_packets(images[0], is_exclusive=True)
        for batch_start in range(0, len(images), self.batch_size):
            count = min(self.batch_size, len(images) - batch_start)
            packets, initial_packets = initial_packets, []
            if not (self.is_resident and has_code):
                packets.append(_make_packet("CODE", self._make_resident_code(), ALONE=1))
            has_code = True
            for frame in range(count):
                slot, lane = divmod(frame, LANES)
                offset = slot * self._slot_words[0]
                # The first layer is a separate call, so that the next image can load after it.
                starts = [0, len(self._front[0])][: len(self._front)]
                packets += [
                    _make_packet("CALL", ADDRESS=start, LANE=lane, COUNT=offset) for start in starts
                ]
                if batch_start + frame + 1 < len(images):
                    packets += self._make_image_packets(
                        images[batch_start + frame + 1], is_exclusive=len(starts) == 1
                    )
            yield packets + self._make_tail_packets(divide_round_up(count, LANES))

    def unpack_cells(self, reply: WordArray) -> IntArray:
        """Return a reply as int64 [frames, cells], with frames padded to a multiple of LANES."""
        groups = divide_round_up(self._n_cells, WORD_BYTES)
        by_frame = np.ascontiguousarray(reply.reshape(groups, -1).T, "<u8")
        return by_frame.view(np.uint8)[:, : self._n_cells].astype(np.int64)

    def _make_image_packets(self, image: NDArray[np.uint8], is_exclusive: bool) -> list[WordArray]:
        rows = np.zeros((len(image), self._image.row_words * WORD_BYTES), np.uint8)
        rows[:, : image[0].size] = image.reshape(len(image), -1)
        starts = range(0, len(rows), self._image.lane_rows)
        stripes = (rows[start : start + self._image.lane_rows].view("<u8") for start in starts)
        return [
            _make_packet("IMAGE", stripe, LANE=lane, ALONE=is_exclusive)
            for lane, stripe in enumerate(stripes)
        ]

    def _make_resident_code(self) -> WordArray:
        """Return the descriptors, then the weights, of the front and of a resident tail."""
        layers = self._front + self._tail * self.is_resident
        addresses = [
            *itertools.pairwise(self._front_addresses),
            *itertools.pairwise(self._tail_addresses),
        ]
        descriptors: list[WordArray] = []
        scales_address = sum(map(len, layers))
        for runs, (source, target) in zip(layers, addresses, strict=False):
            ends_call = any(runs is x for x in (self._front[0], self._front[-1], self._tail[-1]))
            for run in runs:
                descriptors.append(
                    run.encode(
                        source,
                        target,
                        SCALES=scales_address,
                        EMITS=runs is self._tail[-1],
                        ENDS_REPLY=run is self._tail[-1][-1],
                        RETURNS=ends_call and run is runs[-1],
                    )
                )
                scales_address += len(run.entries)
        return np.vstack([*descriptors, *(run.entries for runs in layers for run in runs)])

    def _make_tail_packets(self, slots: int) -> list[WordArray]:
        if self.is_resident:
            return [_make_packet("CALL", ADDRESS=sum(map(len, self._front)))]
        packets: list[WordArray] = []
        halves = itertools.cycle((0, HALF_ENTRIES))
        for index, runs in enumerate(self._tail):
            addresses, steps = (
                np.array(x[index : index + 2]) for x in (self._tail_addresses, self._slot_words)
            )
            for run, code_address in zip(runs, halves, strict=False):
                descriptors = [
                    run.encode(
                        *(addresses + slot * steps),
                        SCALES=code_address + slots,
                        EMITS=runs is self._tail[-1],
                        ENDS_REPLY=run is runs[-1] and slot == slots - 1,
                        RETURNS=slot == slots - 1,
                    )
                    for slot in range(slots)
                ]
                code = np.vstack([*descriptors, run.entries])
                packets.append(
                    _make_packet("CODE", code, ADDRESS=code_address * WORD_BYTES, ALONE=not packets)
                )
                packets.append(_make_packet("CALL", ADDRESS=code_address))
        return packets


def make_schedule(layers: Sequence[Layer]) -> Schedule:
    """Return the fastest schedule, resident if possible, or raise ValueError naming a layer."""
    with annotate_layer_errors(layers[0].name):
        if len(layers) < 2:
            raise ValueError("a convolution must come before the last layer")
    candidates, errors = [], []
    for n_front in range(1, len(layers)):
        try:
            candidates.append(Schedule(layers, n_front))
        except ValueError as error:
            errors.append(str(error))
        with suppress(ValueError):
            candidates.append(Schedule(layers, n_front, is_resident=True))
    if not candidates:
        raise ValueError(max(errors, key=errors.count))
    return min(candidates, key=lambda x: (not x.is_resident, x.cycles_per_frame))
