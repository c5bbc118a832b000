# SPDX-License-Identifier: GPL-3.0-or-later
"""The key that identifies a sweep's row: everything that its results depend on."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agilephy.experiments.sweep.grid import Row

_SETUP_SALT = "0.1.0"  # Part of the stored format: format v1 hashed this release number.
_SETUP_DIGITS = 8
_KEY_PATTERN = re.compile(r"v1-(\w{8})-(\w{16})|v2-(\w{8})-(\w{16})-r(\d+)-(\w{16})")


class PointKey(NamedTuple):
    """Digests of a row's setup, point and input files, and the revision of its simulator."""

    setup: str
    point: str
    revision: int
    inputs: str

    def __str__(self) -> str:
        return f"v2-{self.setup}-{self.point}-r{self.revision}-{self.inputs}"


class InputHasher:
    """Hashes the files that ``list_inputs`` returns for a point. Each file is read once."""

    def __init__(self, list_inputs: Callable[[Row], Sequence[Path]]) -> None:
        self._list_inputs = list_inputs
        self._point_digests: dict[str, str] = {}
        self._file_digests: dict[Path, str] = {}
        self._file_versions: dict[Path, tuple[int, int]] = {}

    @property
    def has_modules(self) -> bool:
        """Whether a Python module is among the files hashed so far."""
        return any(path.suffix == ".py" for path in self._file_digests)

    def compute_digest(self, point: Row) -> str:
        """Return the digest of the names and contents of the point's input files."""
        selector = repr([value for value in point.values() if not isinstance(value, int | float)])
        if selector not in self._point_digests:
            files = [(path.name, self._hash_file(path)) for path in self._list_inputs(point)]
            self._point_digests[selector] = _compute_digest(sorted(files))
        return self._point_digests[selector]

    def check_unchanged(self) -> None:
        """Raise ValueError if a file's content has changed since it was hashed."""
        for path, version in self._file_versions.items():
            if _get_version(path) != version and _read_digest(path) != self._file_digests[path]:
                raise ValueError(f"{path} changed during the sweep: run the sweep again")

    def _hash_file(self, path: Path) -> str:
        if path not in self._file_digests:
            self._file_versions[path] = _get_version(path)
            self._file_digests[path] = _read_digest(path)
        return self._file_digests[path]


def make_point_keys(
    points: Sequence[Row], setup: str, revision: int, hasher: InputHasher
) -> list[PointKey]:
    """Return the key of each point."""
    setup_digest = _compute_digest((_SETUP_SALT, setup, list(points[0])))[:_SETUP_DIGITS]
    return [
        PointKey(setup_digest, _compute_digest(point), revision, hasher.compute_digest(point))
        for point in points
    ]


def parse_point_key(text: str) -> PointKey | None:
    """Return the key, or None if ``text`` is not one. Format v1 is revision 0 without inputs."""
    if not (match := _KEY_PATTERN.fullmatch(text.strip())):
        return None
    if match[1]:
        return PointKey(match[1], match[2], 0, _compute_digest([]))
    return PointKey(match[3], match[4], int(match[5]), match[6])


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ctime_ns, status.st_size
