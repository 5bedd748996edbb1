"""Frames put aside in numbered piles: in memory while they are small, then on disk."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from aftertaste.files.formats.table import no_room

MEMORY_BYTES = 48 * 2**20


def weight(frame: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16 bytes that point to each text."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())


class Spool:
    def __init__(self, folder: Path, name: str) -> None:
        self._prefix = folder / name
        self._held: defaultdict[int, list[pl.DataFrame]] = defaultdict(list)
        self._files: defaultdict[int, list[Path]] = defaultdict(list)
        self._held_bytes = 0
        self.bytes = 0

    def add(self, frame: pl.DataFrame, pile: int = 0) -> None:
        if frame.is_empty():
            return
        self._held[pile].append(frame)
        self._held_bytes += weight(frame)
        self.bytes += weight(frame)
        if self._held_bytes > MEMORY_BYTES:
            self._spill()

    @property
    def piles(self) -> list[int]:
        return sorted(self._held.keys() | self._files.keys())

    def frames(self, pile: int = 0) -> Iterator[pl.DataFrame]:
        """In the order added, though not cut in the same places."""
        for path in self._files.get(pile, []):
            with path.open("rb") as file:
                yield pl.read_ipc(file)
        if held := self._held.get(pile):
            yield pl.concat(held, how="diagonal_relaxed")

    def clear(self) -> None:
        for paths in self._files.values():
            for path in paths:
                path.unlink()
        self._held.clear()
        self._files.clear()

    def _spill(self) -> None:
        for pile, frames in self._held.items():
            path = Path(f"{self._prefix}-{pile}-{len(self._files[pile])}")
            with no_room():
                pl.concat(frames, how="diagonal_relaxed").write_ipc(path, compression="lz4")
            self._files[pile].append(path)
        self._held.clear()
        self._held_bytes = 0
