# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the channel matrices of `solve_wideband` from NumPy and MATLAB files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.solvers.wideband import WidebandChannel
from agilephy.ris.surface import Surface

ROLES = ("cascade", "direct", "states", "noise_power")
AXES = ("users", "subcarriers", "cells")


@dataclass(frozen=True)
class ChannelFile:
    """A file's variables. Each but ``cascade`` is None if it is absent.

    Attributes:
        cascade: [users, subcarriers, cells].
        direct: [users, subcarriers], or one number.
    """

    cascade: NDArray
    direct: NDArray | None
    states: NDArray | None
    noise_power: NDArray | None


def read_channel_file(
    path: Path,
    *,
    direct_path: Path | None = None,
    variables: Mapping[str, str] | None = None,
    axes: Sequence[str] = (),
    cell_count: int | None = None,
) -> ChannelFile:
    """Read a .npy file of the cascade, or a .npz or .mat file with variables named as `ROLES`.

    Args:
        direct_path: A file whose only array is the direct path.
        variables: The variable of each role that has another name in the file.
        axes: The order of the cascade's axes in the file. The default is that of `AXES`, or the
            only order that agrees with the direct path's shape and with ``cell_count``.
    """
    arrays = _assign_roles(path, _load_arrays(path), variables or {})
    if direct_path:
        if "direct" in arrays or len(direct_arrays := _load_arrays(direct_path)) != 1:
            raise ValueError(f"{direct_path} must hold one array, and {path} no variable direct")
        (arrays["direct"],) = direct_arrays.values()
    cascade, direct = np.atleast_2d(arrays["cascade"]), arrays.get("direct")
    if direct is not None and direct.size == 1:
        direct = direct.reshape(())
    order = _find_axis_order(path, cascade, direct, tuple(axes), cell_count)
    if direct is not None and direct.ndim:
        shape = [
            1 if axis == "cells" else size for axis, size in zip(order, cascade.shape, strict=True)
        ]
        direct = _reorder_axes(direct.reshape(shape), order)[..., 0]
    states = np.atleast_1d(arrays["states"].squeeze()) if "states" in arrays else None
    return ChannelFile(_reorder_axes(cascade, order), direct, states, arrays.get("noise_power"))


def make_surface_channel(
    surface: Surface,
    cascade: ArrayLike,
    direct: ArrayLike | None = None,
    states: ArrayLike | None = None,
    noise_power: ArrayLike | None = None,
) -> WidebandChannel:
    """Return a channel with the dead cells of ``surface``, and by default with its states."""
    channel = WidebandChannel.from_arrays(
        cascade,
        surface.states if states is None else states,
        0 if direct is None else direct,
        1 if noise_power is None else noise_power,
    )
    if (cell_count := channel.cascade.shape[-1]) != surface.n_cells:
        raise ValueError(f"cascade has {cell_count} cells, and the surface {surface.n_cells}")
    if not surface.dead:
        return channel
    total_direct = channel.direct + channel.cascade @ surface.stuck_reflections
    switchable = channel.cascade * surface.switchable_mask
    return WidebandChannel(switchable, channel.states, total_direct, channel.noise_power)


def _load_arrays(path: Path) -> dict[str, NDArray]:
    """Return the file's variables by name. Those of a MATLAB struct are named STRUCT.FIELD."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz", ".mat"):
        raise ValueError(f"a channel file must end in .npy, .npz or .mat, got {path.name}")
    with path.open("rb") as file:
        try:
            if suffix == ".mat":
                from scipy.io import loadmat

                variables = loadmat(file)
            else:
                content = np.load(file, allow_pickle=False)
                variables = (
                    {"cascade": content} if isinstance(content, np.ndarray) else dict(content)
                )
        except Exception as error:  # The parsers raise many types on a damaged file.
            advice = "save(FILE, '-v7')" if suffix == ".mat" else "numpy.save or numpy.savez"
            raise ValueError(
                f"cannot read {path} ({error}): write numeric arrays with {advice}"
            ) from None
    return dict(_flatten_structs(variables))


def _flatten_structs(variables: Mapping[str, object]) -> Iterator[tuple[str, NDArray]]:
    for name, value in variables.items():
        if name.startswith("__") or not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            yield from _flatten_structs(
                {f"{name}.{key}": value[key].item() for key in value.dtype.names}
            )
        else:
            yield name, value


def _assign_roles(
    path: Path, arrays: Mapping[str, NDArray], variables: Mapping[str, str]
) -> dict[str, NDArray]:
    listing = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
    for role, name in variables.items():
        if role not in ROLES:
            raise ValueError(f"a variable's role must be one of {', '.join(ROLES)}, got {role!r}")
        if name not in arrays:
            raise ValueError(f"{path} has no variable {name!r}; it holds {listing}")
    default_names = {name.rpartition(".")[2].lower(): name for name in arrays}
    names = {
        role: default_names[role]
        for role in ROLES
        if role in default_names and default_names[role] not in variables.values()
    } | dict(variables)
    others = [name for name in arrays if name not in names.values() and arrays[name].size > 1]
    complex_others = [name for name in others if arrays[name].dtype.kind == "c"]
    if "cascade" not in names and len(candidates := complex_others or others) == 1:
        names["cascade"], complex_others = candidates[0], []
    # An unassigned complex array may be the direct path, without which the pattern would be wrong.
    if "cascade" not in names or (complex_others and not variables and "direct" not in names):
        raise ValueError(
            f"{path} holds {listing}: name the variable of each role, as in cascade=V and "
            "direct=hd (--variable)"
        )
    for name in names.values():
        if arrays[name].dtype.kind not in "iufc":
            raise ValueError(f"{name} in {path} must be a numeric array, got {arrays[name].dtype}")
    return {role: arrays[name] for role, name in names.items()}


def _find_axis_order(
    path: Path,
    cascade: NDArray,
    direct: NDArray | None,
    axes: tuple[str, ...],
    cell_count: int | None,
) -> tuple[str, ...]:
    """Return the name of each axis of ``cascade``."""
    shape, default_order = cascade.shape, AXES[-cascade.ndim :]
    if cascade.ndim > len(AXES):
        raise ValueError(f"the cascade in {path} must have 2 or 3 axes, got the shape {shape}")
    if axes and sorted(axes) != sorted(default_order):
        raise ValueError(
            f"axes must be an order of {','.join(default_order)} for the shape {shape}, "
            f"got {','.join(axes)}"
        )

    def is_consistent(order: tuple[str, ...]) -> bool:
        sizes = dict(zip(order, shape, strict=True))
        size = sizes.pop("cells")
        direct_shape = tuple(length for length in sizes.values() if length > 1)
        # MATLAB stores a vector as a row or a column, and I and Q may be saved as a last axis.
        is_plausible = size > (1 if np.iscomplexobj(cascade) else 2) or size == max(shape)
        return (size == cell_count if cell_count else is_plausible or bool(axes)) and (
            direct is None or not direct.ndim or direct.squeeze().shape == direct_shape
        )

    orders = list(filter(is_consistent, [axes] if axes else permutations(default_order)))
    if default_order in orders:
        return default_order
    if len(orders) == 1 and (axes or np.iscomplexobj(cascade) or 2 not in shape):
        return orders[0]
    facts = f"the cascade in {path} is {cascade.dtype} of shape {shape}"
    facts += "" if direct is None else f", the direct path has the shape {direct.shape}"
    facts += f", and the surface has {cell_count} cells" if cell_count else ""
    if orders:
        raise ValueError(
            f"{facts}, which is ambiguous: save complex [{', '.join(default_order)}], or name the "
            f"axes, as in {','.join(orders[0])} (--axes)"
        )
    raise ValueError(f"{facts}; the direct path needs the cascade's shape without its cells' axis")


def _reorder_axes(array: NDArray, order: tuple[str, ...]) -> NDArray:
    if "users" not in order:
        array, order = array[None], ("users", *order)
    return array.transpose([order.index(axis) for axis in AXES])
