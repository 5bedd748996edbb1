"""Snapshots as bytes: named numeric arrays and no pickle, stored in chunks under one checksum.

The layout is an 8-byte length, a JSON index of that length, and then the arrays, each on a 64-byte boundary so that
they can be used where they lie.
"""

import hashlib
import json
import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from aftertaste.errors import AftertasteError
from aftertaste.model.settings import FORMAT_VERSION
from aftertaste.store.database import Database, fetch_binary
from aftertaste.store.errors import DamagedSnapshot, NotFound
from aftertaste.store.schema import LARGEST_NUMBER, models, snapshot_chunks

if TYPE_CHECKING:
    from aftertaste.model.snapshot import Snapshot

Arrays = Mapping[str, NDArray[Any]]
Bytes = NDArray[np.uint8]

CHUNK = 4 * 2**20
_ALIGNMENT = 64
_SUFFIX = ".snapshot"


@dataclass(frozen=True)
class Packed:
    format: int
    data: Bytes
    checksum: str


def pack(arrays: Arrays, format_version: int) -> Packed:
    index, size = {}, 0
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} is not numeric")
        index[name] = (array.dtype.str, array.shape, size)
        size = _aligned(size + array.nbytes)
    text = json.dumps(index).encode()
    header = len(text).to_bytes(8, "little") + text
    data = np.zeros(_aligned(len(header)) + size, np.uint8)
    data[: len(header)] = np.frombuffer(header, np.uint8)
    for name, place in unpack(data).items():
        place[...] = arrays[name]
    return Packed(format_version, data, _checksum(data))


def unpack(data: Bytes) -> dict[str, NDArray[Any]]:
    """Views of `data`, not copies."""
    end = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: np.frombuffer(data, dtype, math.prod(shape), _aligned(end) + offset).reshape(shape)
        for name, (dtype, shape, offset) in json.loads(data[8:end].tobytes()).items()
    }


def write_chunks(connection: Connection, version: int, data: Bytes) -> None:
    for position, start in enumerate(range(0, len(data), CHUNK)):
        row = {"version": version, "position": position, "data": data[start : start + CHUNK].tobytes()}
        connection.execute(snapshot_chunks.insert(), row)


def load_snapshot(database: Database, version: int, folder: Path | None = None) -> Snapshot:
    """A stored model, checked. Processes that name the same `folder` share one copy of it in memory."""
    return as_snapshot(version, *load_arrays(database, version, folder))


def as_snapshot(version: int, format_version: int, arrays: Arrays) -> Snapshot:
    from aftertaste.model.snapshot import Snapshot

    if format_version > FORMAT_VERSION:
        raise DamagedSnapshot(f"Model {version} was written by a later release of Aftertaste. Upgrade, or train again.")
    try:
        return Snapshot.from_arrays(arrays)
    except (AftertasteError, KeyError, TypeError, ValueError) as error:
        raise DamagedSnapshot(f"Model {version} cannot be read: {error}") from error


def load_arrays(database: Database, version: int, folder: Path | None = None) -> tuple[int, dict[str, NDArray[Any]]]:
    """A stored snapshot's format version and arrays."""
    with database.read(long=True) as connection:
        stored = models.select().where(models.c.version == version, ~models.c.pruned)
        if not 0 < version <= LARGEST_NUMBER or (row := connection.execute(stored).first()) is None:
            raise NotFound(f"There is no model {version}, or it has been pruned.")
        if folder is not None and (shared := _map(folder, row.checksum)) is not None:
            return row.format, unpack(shared)
        data, filled = _aligned_bytes(row.size), 0
        for chunk in _chunks(connection, version):
            if (filled := filled + len(chunk)) <= len(data):
                data[filled - len(chunk) : filled] = np.frombuffer(chunk, np.uint8)
    if filled != len(data) or _checksum(data) != row.checksum:
        raise DamagedSnapshot(f"Model {version} is damaged: it does not match its checksum. Train again, or roll back.")
    return row.format, unpack(data if folder is None else _share(folder, row.checksum, data))


def _chunks(connection: Connection, version: int) -> Iterator[bytes]:
    positions = select(snapshot_chunks.c.position).where(snapshot_chunks.c.version == version)
    for position in sorted(connection.scalars(positions)):
        query = f"SELECT data FROM snapshot_chunks WHERE version = {version:d} AND position = {position:d}"
        yield fetch_binary(connection, query)[0][0]


def _share(folder: Path, checksum: str, data: Bytes) -> Bytes:
    """The same bytes, mapped from a file that replaces the folder's others; or as they are, if none can be written."""
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder) as draft:
            draft.write(data.data)
            draft.flush()
            # A link, unlike a rename, leaves in place a file that another worker has just mapped.
            (folder / f"{checksum}{_SUFFIX}").hardlink_to(draft.name)
        for other in folder.glob(f"*{_SUFFIX}"):
            if other.stem != checksum:
                other.unlink(missing_ok=True)
    shared = _map(folder, checksum)
    return data if shared is None else shared


def _map(folder: Path, checksum: str) -> Bytes | None:
    try:
        # Copy-on-write, because numba would compile its kernels again for read-only arrays.
        data = np.asarray(np.memmap(folder / f"{checksum}{_SUFFIX}", np.uint8, "c"))
    except OSError, ValueError:
        return None
    return data if _checksum(data) == checksum else None


def _checksum(data: Bytes) -> str:
    return hashlib.sha256(data.data).hexdigest()


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _aligned_bytes(size: int) -> Bytes:
    room = np.empty(size + _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :][:size]
