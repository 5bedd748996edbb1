"""What people did with items, other than rate them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Bools, Longs, Nums


class Kind(IntEnum):
    """The numbers are stored."""

    SHOWN = 0
    VIEWED = 1
    SAVED = 2
    TRIED = 3
    DISMISSED = 4


class Events(NamedTuple):
    """One user's events, oldest first. An item may come many times, and may be newer than the model."""

    item: Nums
    kind: NDArray[np.int8]
    time: Longs

    @classmethod
    def of(cls, item: Nums, kind: NDArray[np.int8], time: Longs) -> Events:
        """From events in any order."""
        order = np.lexsort((kind, item, time))
        return cls(item[order].astype(np.int32), kind[order].astype(np.int8), time[order].astype(np.int64))

    def select(self, rows: Bools | Longs | slice) -> Events:
        return Events(self.item[rows], self.kind[rows], self.time[rows])

    def as_of(self, at: int | None) -> Events:
        if at is None or not len(self.time) or self.time[-1] <= at:
            return self
        return self.select(slice(np.searchsorted(self.time, at, "right")))

    def joined(self, other: Events) -> Events:
        if not (len(self.time) and len(other.time)):
            return self if len(self.time) else other
        time = np.concatenate([self.time, other.time])
        both = Events(np.concatenate([self.item, other.item]), np.concatenate([self.kind, other.kind]), time)
        return both.select(np.argsort(time, kind="stable"))

    def settled(self) -> Nums:
        """The items that were tried or dismissed, which no personal list holds."""
        return self.item[self.kind >= Kind.TRIED] if len(self.item) else self.item


NO_EVENTS = Events(np.zeros(0, np.int32), np.zeros(0, np.int8), np.zeros(0, np.int64))


@dataclass(frozen=True)
class CommunityEvents:
    """Everyone's events, end to end: user u has the rows `starts[u]:starts[u + 1]`, oldest first."""

    starts: Longs
    item: Nums
    kind: NDArray[np.int8]
    time: Longs

    @classmethod
    def of(cls, user: Nums, item: Nums, kind: NDArray[np.int8], time: Longs, users: int) -> CommunityEvents:
        """From events in any order."""
        order = np.lexsort((kind, item, time, user))
        starts = np.concatenate([[0], np.cumsum(np.bincount(user, minlength=users))])
        return cls(starts, item[order].astype(np.int32), kind[order].astype(np.int8), time[order].astype(np.int64))

    @classmethod
    def none(cls, users: int) -> CommunityEvents:
        return cls(np.zeros(users + 1, np.int64), *NO_EVENTS)

    @property
    def user(self) -> Nums:
        """The user of each row."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def of_user(self, user: int) -> Events:
        rows = slice(self.starts[user], self.starts[user + 1])
        return Events(self.item[rows], self.kind[rows], self.time[rows])
