"""What people did with items, other than rate them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Bools, Longs, Nums
lazy from aftertaste.model.data.ratings import History, Timelines, starts_of  # numba, which `Kind` does not need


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

    def with_ratings(self, ratings: History) -> History:
        """The ratings, and a rating of NaN for each `tried`, in no order."""
        if not len(self.kind) or not (tried := self.kind == Kind.TRIED).any():
            return ratings
        unrated = np.full(np.count_nonzero(tried), np.nan, np.float32)
        return History(
            np.concatenate([ratings.item, self.item[tried]]),
            np.concatenate([ratings.rating, unrated]),
            np.concatenate([ratings.time, self.time[tried]]),
        )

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

    def with_ratings(self, user: Nums, ratings: History, items: int, at: int | None = None) -> Timelines:
        """Everyone's choices up to `at`: see `Events.with_ratings`. `user` has the user of each rating."""
        rows = Events(self.item, self.kind, self.time).with_ratings(ratings)
        if rows is not ratings:
            user = np.concatenate([user, self.user[self.kind == Kind.TRIED]])
        kept = slice(None) if at is None else rows.time <= at
        return Timelines.of(
            user[kept], rows.item[kept], rows.rating[kept], rows.time[kept], len(self.starts) - 1, items
        )

    def actions(self) -> CommunityEvents:
        """Every kind but `shown`, which is all that a run reads."""
        kept = self.kind != Kind.SHOWN
        return CommunityEvents(starts_of(self.starts, kept), self.item[kept], self.kind[kept], self.time[kept])

    def of_user(self, user: int) -> Events:
        rows = slice(self.starts[user], self.starts[user + 1])
        return Events(self.item[rows], self.kind[rows], self.time[rows])
