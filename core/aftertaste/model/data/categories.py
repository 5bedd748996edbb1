"""Which categories each item is in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Doubles, Longs, Nums


@dataclass(frozen=True)
class Categories:
    """Item i is in the categories `nums[starts[i]:starts[i + 1]]`, which index `names`."""

    names: tuple[str, ...]
    starts: Longs
    nums: Nums

    @classmethod
    def of(cls, names_by_item: Iterable[Iterable[str]]) -> Categories:
        rows = [tuple(row) for row in names_by_item]
        distinct = {row: sorted(set(row)) for row in set(rows)}
        names = tuple(sorted({name for row in distinct for name in row}))
        num_of = {name: num for num, name in enumerate(names)}
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum([len(distinct[row]) for row in rows], out=starts[1:])
        return cls(names, starts, np.array([num_of[name] for row in rows for name in distinct[row]], np.int32))

    @classmethod
    def none(cls, items: int) -> Categories:
        return cls((), np.zeros(items + 1, np.int64), np.zeros(0, np.int32))

    @property
    def items(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> Nums:
        """The item that each entry of `nums` belongs to."""
        return np.repeat(np.arange(self.items, dtype=np.int32), np.diff(self.starts))

    def sums(self, values: NDArray[Any]) -> Doubles:
        """For each category, the sum of `values`, which has one for each entry of `nums`."""
        return np.bincount(self.nums, values, len(self.names)).astype(np.float64, copy=False)

    def shares(self, counts: Nums) -> Doubles:
        """Each entry's share of its category's ratings. In a category that nobody has rated yet they are equal."""
        weight = counts[self.owners] + 1e-6
        return np.asarray(weight / self.sums(weight)[self.nums])

    def covering(self, items: int) -> Categories:
        """With at least this many items. Those added are in no category."""
        return Categories(self.names, np.pad(self.starts, (0, max(0, items - self.items)), "edge"), self.nums)
