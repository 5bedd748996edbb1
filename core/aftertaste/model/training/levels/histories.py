"""Where each rating stands in its user's history, told without any model or any rating's value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn
from aftertaste.model.kernels.arrays import Bools, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.training.levels.prior import LONGEST

HALVES = 2


class Places(NamedTuple):
    """For each rating."""

    # How many came before it, up to LONGEST - 1. Ratings with the same time count as the middle one of them.
    before: Nums
    # The logarithm of its number, less the user's mean; and that mean, which says how much they rate.
    late: Floats
    activity: Floats
    # Standardised.
    time: Floats
    # Which half of the members its user is in. Each half is held out from the other.
    half: Levels


@dataclass(frozen=True)
class Histories:
    timelines: Timelines
    places: Places
    # [items + 1]: the number of ratings, and whether anyone has rated or tried it.
    counts: Nums
    chosen: Bools
    threads: int | None

    @classmethod
    def of(cls, timelines: Timelines, threads: int | None) -> Histories:
        t = timelines
        first = t.starts[:-1].clip(max=len(t) - 1)
        half = drawn(t.time[first], t.item[first], 1 / HALVES).astype(np.int8)
        time = (t.time - t.time[0]).astype(np.float32)
        time = (time - time.mean()) / (time.std() + np.float32(1))
        before, late, activity = _count(t.starts, t.time)
        activity -= activity.mean()
        places = Places(before, late, activity, time, np.repeat(half, t.counts))
        counts, chosen = (np.append(np.diff(each.by_item[0]), 0).astype(np.int32) for each in (t.rated, t))
        return cls(t, places, counts, chosen > 0, threads)


@kernel
def _count(starts: Longs, time: Longs) -> tuple[Nums, Floats, Floats]:
    size = len(time)
    before, late, activity = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.float32)
    for user in range(len(starts) - 1):
        first, stop = starts[user], starts[user + 1]
        start, mean = first, 0.0
        while start < stop:
            end = start + 1
            while end < stop and time[end] == time[start]:
                end += 1
            middle = (start + end - 1) / 2 - first
            for row in range(start, end):
                before[row], late[row] = min(int(middle), LONGEST - 1), np.log(middle + 2)
            mean += (end - start) * late[start] / (stop - first)
            start = end
        for row in range(first, stop):
            late[row], activity[row] = late[row] - mean, mean
    return before, late, activity
