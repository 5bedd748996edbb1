"""Ratings as the model reads them: each user's latest rating of each item, oldest first.

A rating of NaN is an item that was tried and not rated. It counts as a choice, and never replaces a rating.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, spread, step


class History(NamedTuple):
    """One user's ratings."""

    item: Nums
    rating: Floats
    time: Longs

    @classmethod
    def empty(cls) -> History:
        return cls(np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    def as_of(self, at: int | None = None) -> History:
        """Cut after `at`, keep each item's latest rating, and order by time, then item. Any order may come in."""
        last = np.iinfo(np.int64).max if at is None else at
        item, rating, time, latest, earliest = _as_of(self.item, self.rating, self.time, last)
        if len(latest) == len(item):
            return History(item, rating, time)
        revised = _Revised(item[latest], rating[latest], time[latest])
        revised.earliest = History(item[earliest], rating[earliest], time[earliest])
        return revised

    @property
    def firsts(self) -> History:
        """The same items as each was first met, before `as_of` put a later rating in its place."""
        return self


class _Revised(History):
    earliest: History

    @property
    def firsts(self) -> History:
        return self.earliest


@dataclass(frozen=True)
class Timelines:
    """Every user's history, end to end: user u has the rows `starts[u]:starts[u + 1]`, which may be none."""

    starts: Longs
    item: Nums
    rating: Floats
    time: Longs
    items: int
    # `History.firsts` for everyone, with the same `starts`, if any item was met again.
    firsts: History | None = None

    @classmethod
    def of(cls, user: Nums, item: Nums, rating: Floats, time: Longs, users: int, items: int) -> Timelines:
        """From ratings in any order, with repeats."""
        starts, order = group(np.ascontiguousarray(user, np.int32), users)
        item, rating, time = np.asarray(item, np.int32), np.asarray(rating, np.float32), np.asarray(time, np.int64)
        everything = cls(starts, item[order], rating[order], time[order], items)
        latest, earliest = np.empty((2, len(order)), np.bool_)
        rows = History(everything.item, everything.rating, everything.time)
        spread(lambda first, last: _tidy_users(first, last, starts, *rows, items, latest, earliest), starts)
        if latest.all():
            return everything
        return replace(everything.select(latest), firsts=History._make(column[earliest] for column in rows))

    def __len__(self) -> int:
        return len(self.item)

    @property
    def users(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Longs:
        """Ratings per user."""
        return np.diff(self.starts)

    @cached_property
    def user(self) -> Nums:
        """The user of each row."""
        return np.repeat(np.arange(self.users, dtype=np.int32), self.counts)

    @cached_property
    def by_item(self) -> tuple[Longs, Nums]:
        """`(starts, rows)`: item i was rated in `rows[starts[i]:starts[i + 1]]`."""
        return group(self.item, self.items)

    @cached_property
    def raters(self) -> Nums:
        """The user of each of `by_item`'s rows."""
        return taken(self.user, self.by_item[1])

    @cached_property
    def item_sums(self) -> Doubles:
        """The sum of each item's ratings."""
        return np.bincount(self.item, self.rating, self.items).astype(np.float64, copy=False)

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        """The ratings' mean and standard deviation, which is 1 where they hardly vary."""
        mean, deviation = float(self.rating.mean(dtype=np.float64)), float(self.rating.std(dtype=np.float64))
        return mean, deviation if deviation > 1e-3 * abs(mean) and deviation > 0 else 1.0

    @cached_property
    def _has_rating(self) -> Bools | None:
        tried = np.isnan(self.rating)
        return ~tried if tried.any() else None

    @property
    def rated(self) -> Timelines:
        """Without what was only tried."""
        return self if self._has_rating is None else self._rated

    @cached_property
    def _rated(self) -> Timelines:
        assert self._has_rating is not None
        return self.select(self._has_rating)

    def history(self, user: int) -> History:
        rows = slice(self.starts[user], self.starts[user + 1])
        return History(self.item[rows], self.rating[rows], self.time[rows])

    def select(self, keep: Bools) -> Timelines:
        """The same users and items with only some of the rows."""
        return Timelines(starts_of(self.starts, keep), self.item[keep], self.rating[keep], self.time[keep], self.items)


def starts_of(starts: Longs, keep: Bools) -> Longs:
    """Where the groups start among the rows that are kept."""
    return starts - np.searchsorted(np.flatnonzero(~keep), starts)


@kernel
def rows_by_then(starts: Longs, time: Longs, other_starts: Longs, other_time: Longs) -> Longs:
    """For each row, the same user's last other row that is no later, or else their first, or else -1."""
    rows = np.empty(len(time), np.int64)
    for user in range(len(starts) - 1):
        other, stop = other_starts[user], other_starts[user + 1]
        for row in range(starts[user], starts[user + 1]):
            while other + 1 < stop and other_time[other + 1] <= time[row]:
                other += 1
            rows[row] = other if other < stop else -1
    return rows


def local(starts: Longs, first: int, last: int) -> tuple[Longs, slice]:
    """The groups `first:last` as starts from 0, and their rows."""
    return starts[first : last + 1] - starts[first], slice(starts[first], starts[last])


@kernel
def taken[Value: np.generic](values: NDArray[Value], rows: Nums) -> NDArray[Value]:
    """`values[rows]`, without numpy's copy of `rows` into 64 bits."""
    result = np.empty(len(rows), values.dtype)
    for n in range(len(rows)):
        result[n] = values[np.uint32(rows[n])]
    return result


@kernel
def group(key: Nums, groups: int) -> tuple[Longs, Nums]:
    """A stable counting sort: `(starts, rows)`, where group g has `rows[starts[g]:starts[g + 1]]`."""
    starts = np.zeros(groups + 2, np.int64)
    for row in range(len(key)):
        if not 0 <= key[row] < groups:
            raise ValueError("a user or item number is out of range")
        starts[key[row] + 2] += 1
    for g in range(groups):
        starts[g + 2] += starts[g + 1]
    rows = np.empty(len(key), np.int32)
    for row in range(len(key)):
        rows[starts[key[row] + 1]] = row
        starts[key[row] + 1] += 1
    return starts[:-1], rows


@kernel
def drawn(time: Longs, item: Nums, share: float) -> Bools:
    """A `share` of the ratings, each by its own lot, so that the sample is the same however the users are split."""
    chosen = np.empty(len(time), np.bool_)
    for row in range(len(time)):
        chosen[row] = np.uint64(time[row] + item[row]) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40) < share * 2**24
    return chosen


@step
def _before(item: Nums, time: Longs, a: int, b: int) -> bool:
    return bool((time[a] < time[b]) | ((time[a] == time[b]) & (item[a] < item[b])))


@step
def _sift(item: Nums, rating: Floats, time: Longs, start: int, root: int, size: int) -> None:
    while 2 * root + 1 < size:
        left = 2 * root + 1
        child = left + _before(item, time, start + left, start + min(left + 1, size - 1))
        if not _before(item, time, start + root, start + child):
            return
        _swap(item, rating, time, start + root, start + child)
        root = child


@step
def _swap(item: Nums, rating: Floats, time: Longs, a: int, b: int) -> None:
    item[a], item[b] = item[b], item[a]
    rating[a], rating[b] = rating[b], rating[a]
    time[a], time[b] = time[b], time[a]


@step
def _sort(item: Nums, rating: Floats, time: Longs, start: int, stop: int) -> None:
    """Heapsort by (time, item): numba's own sorts take one key and seconds to compile."""
    in_order = True
    for row in range(start + 1, stop):
        in_order &= _before(item, time, row - 1, row)
    if in_order:
        return
    for root in range((stop - start) // 2 - 1, -1, -1):
        _sift(item, rating, time, start, root, stop - start)
    for size in range(stop - start - 1, 0, -1):
        _swap(item, rating, time, start, start + size)
        _sift(item, rating, time, start, 0, size)


@step
def _mark(key: Nums, rating: Floats, start: int, stop: int, seen: Longs, latest: Bools, earliest: Bools) -> None:
    """Among one user's sorted rows, mark each item's latest rating and its first row. `seen` has a place for each key.

    A place holds 1 + the row last chosen, so what earlier users left there is below `start`.
    """
    for row in range(start, stop):
        before = seen[key[row]] - 1
        earliest[row] = before < start
        latest[row] = earliest[row] or rating[row] == rating[row] or rating[before] != rating[before]
        if latest[row]:
            seen[key[row]] = row + 1
            if not earliest[row]:
                latest[before] = False


@kernel
def _tidy_users(
    first: int,
    last: int,
    starts: Longs,
    item: Nums,
    rating: Floats,
    time: Longs,
    items: int,
    latest: Bools,
    earliest: Bools,
) -> None:
    """Sort each user's rows in place, and mark them."""
    seen = np.zeros(items, np.int64)
    for user in range(first, last):
        for row in range(starts[user], starts[user + 1]):
            if not 0 <= item[row] < items:
                raise ValueError("an item number is out of range")
        _sort(item, rating, time, starts[user], starts[user + 1])
        _mark(item, rating, starts[user], starts[user + 1], seen, latest, earliest)


@kernel
def _as_of(item: Nums, rating: Floats, time: Longs, at: int) -> tuple[Nums, Floats, Longs, Longs, Longs]:
    """The sorted rows up to `at`, and which of them are each item's latest rating and its first row."""
    size = len(item)
    item, rating, time = item.copy(), rating.copy(), time.copy()
    _sort(item, rating, time, 0, size)
    while size and time[size - 1] > at:
        size -= 1
    slots = 2
    while slots < 2 * size:
        slots *= 2
    # Items get keys from an open-addressed set, since a table of all of them would cost more than the history.
    marks, key = np.zeros(slots, np.int64), np.empty(size, np.int32)
    for row in range(size):
        mark, slot = 2 * item[row] + 1, (item[row] * 2654435761 >> 7) & (slots - 1)
        while marks[slot] != 0 and marks[slot] != mark:
            slot = (slot + 1) & (slots - 1)
        marks[slot], key[row] = mark, slot
    latest, earliest = np.empty(size, np.bool_), np.empty(size, np.bool_)
    _mark(key, rating, 0, size, np.zeros(slots, np.int64), latest, earliest)
    return item[:size], rating[:size], time[:size], latest.nonzero()[0], earliest.nonzero()[0]
