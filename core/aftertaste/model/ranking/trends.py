"""How much each item was being chosen at any moment, from a log of days that names no user.

An item's heat is the sum of 1 / (1 + age / span)^2 over its choices. Ages count back from the community's latest
choice up to the moment, so that an old dump has trends too. A choice counts from the midnight (UTC) after it, so no
later one plays any part; at the present moment all of them count.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.ratings import group
from aftertaste.model.data.trust import day_of
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.simd import load, store, with_lane, zeros
from aftertaste.model.ranking.selection import largest
from aftertaste.values import DAY, now

# The columns of a table of trends.
COUNT, HEAT_DAY, HEAT_DAYS, HEAT_WEEKS, HEAT_MONTHS, HEAT_YEAR = range(6)
COLUMNS = 6
_ROW = (0,) * 8
_SPANS = np.array([np.inf, 1, 4, 14, 60, 400, np.inf, np.inf], np.float32)
# Looking back for a past moment's chart, the stride grows by one for each so many choices.
_SAMPLED, _PAST_CHART = 768, 2048


class Chart(NamedTuple):
    """Items by how much they have been chosen, the latest choices counting most, and the log of that."""

    item: Nums
    heat: Floats


@dataclass(frozen=True)
class Log:
    """Every choice's item and day, oldest first."""

    item: Nums
    day: Nums  # since 1970, rounded up
    items: int
    # From here on is the present, though the last day may not be over. It is not stored.
    opened: int = field(default_factory=now)

    @classmethod
    def of(cls, item: Nums, time: Longs, items: int) -> Log:
        keys = np.sort(day_of(time) << 32 | item)
        return cls(keys.astype(np.int32), (keys >> 32).astype(np.int32), items)

    @cached_property
    def end(self) -> int:
        """The moment from which every choice counts."""
        return min(int(self.day[-1:].sum()) * DAY, self.opened)

    @cached_property
    def by_item(self) -> tuple[Longs, Nums]:
        """Item i was chosen on `days[starts[i]:starts[i + 1]]`. Only past moments need it, so it is not stored."""
        starts, rows = group(self.item, self.items)
        return starts, self.day[rows]

    def known(self, at: int) -> int:
        """How many choices count at `at`."""
        return len(self.item) if at >= self.end else int(self.day.searchsorted(np.int32(at // DAY), "right"))

    def latest(self, at: int) -> int | None:
        """The end of the latest day that counts at `at`, or `at` if that is sooner."""
        known = self.known(at)
        return min(int(self.day[known - 1]) * DAY, at) if known else None

    def trends(self, items: Nums, known: int) -> Floats:
        """A row for each of `items`, from the first `known` choices. An item that had none gets zeros.

        It is padded past `COLUMNS`.
        """
        return _trends(*self.by_item, items, int(self.day[known - 1]) if known else -(2**31), np.reciprocal(_SPANS))

    def table(self) -> Floats:
        """[items + 1, COLUMNS]: the trends from every choice."""
        return self.trends(np.arange(self.items + 1, dtype=np.int32), len(self.item))[:, :COLUMNS]

    def chart(self, known: int, *, sampled: bool = True) -> Chart:
        """From the first `known` choices: its top from a sample of them, or else the whole of it."""
        item, heat = _heat(self.item, known, self.items, _SAMPLED if sampled else known + 1)
        order = largest(heat, _PAST_CHART) if sampled else np.argsort(-heat, kind="stable")
        return Chart(item[order], np.log(heat[order]))


class Trends(NamedTuple):
    log: Log
    table: Floats  # for the present, as is the chart
    chart: Chart

    @classmethod
    def of(cls, log: Log, present: Log) -> Trends:
        return cls(log, present.table(), present.chart(len(present.item), sampled=False))


@kernel
def _trends(starts: Longs, days: Nums, items: Nums, today: int, rates: Floats) -> Floats:
    table = np.zeros((len(items), len(_ROW)), np.float32)
    for k in range(len(items)):
        if not 0 <= items[k] < len(starts) - 1:
            continue
        first, stop = starts[items[k]], starts[items[k] + 1]
        low = first
        while low < stop:
            middle = (low + stop) // 2
            if days[middle] <= today:
                low = middle + 1
            else:
                stop = middle
        if stop == first:
            continue
        # Older choices go in ever longer runs, each at its middle one's age, so the work is logarithmic.
        done, heat = 0, zeros(_ROW)
        while done < stop - first:
            run = min(1 + done // 8 * 2, stop - first - done)
            fading = load(rates, 0, _ROW) * (today - days[stop - 1 - done - run // 2]) + 1
            heat = heat + (zeros(_ROW) + run) / (fading * fading)
            done += run
        store(table, k, with_lane(heat, COUNT, stop - first))
    return table


@kernel
def _heat(log: Nums, known: int, items: int, density: int) -> tuple[Nums, Floats]:
    total = np.zeros(items, np.float32)
    met = np.empty(items + 1, np.int32)
    size, back, recent = 0, 0, max(300, known // 300)
    while back < known:
        stride = 1 + back // density
        share = np.float32(stride / (back + recent))
        for _ in range(min(32, (known - back + stride - 1) // stride)):
            item = np.uint32(log[known - 1 - back])
            met[size] = item
            size += total[item] == 0
            total[item] += share
            back += stride
    value = np.empty(size, np.float32)
    for k in range(size):
        value[k] = total[met[k]]
    return met[:size], value
