"""How much each rating and each account counts, so that a burst of new accounts cannot push an item.

An account is established once it is a month old and has five ratings, and from then on it counts in full. So does a
new one, unless it is part of a crowd: more new accounts on one item, over the last month or so, than

    allowed = 3 + 3 * (the site's odds of a rating being a new account's * (the item's established raters + 1)
                       + the new accounts that the item usually draws)

Each of a crowd's ratings counts (allowed / crowd)^2, so the larger the crowd, the less all of it counts. On a young
site, or one of light raters, the odds are high, and nobody is held back.
"""

import numpy as np

from aftertaste.model.data.ratings import Timelines, group, taken
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.values import DAY

# These are policy, not fitted: what an account must invest to count in full, and how unusual a crowd must be.
_WEEK, _MONTH, _YEAR, _RATINGS = 7, 30, 365, 5
_FEW, _MARGIN, _CLEAR_CROWD = 3.0, 3.0, 0.25


def day_of(time: Longs) -> Longs:
    """Days since 1970, rounded up, so that no rating counts before it was made."""
    return -(-time // DAY)


def account_weights(timelines: Timelines) -> Floats:
    """From 0 to 1 for each user: 1 if they are established by now, or else the least weight of their ratings."""
    weights, active = np.ones(timelines.users, np.float32), np.flatnonzero(timelines.counts)
    least = np.minimum.reduceat(rating_weights(timelines), timelines.starts[active])
    weights[active] = np.where(_established(timelines)[timelines.starts[active + 1] - 1], 1, least)
    return weights


def rating_weights(timelines: Timelines) -> Floats:
    """From 0 to 1 for each rating, as it stood at the end of its day. No later rating changes it."""
    if not len(timelines):
        return np.zeros(0, np.float32)
    established, dates = _established(timelines), day_of(timelines.time)
    day = (dates - dates.min()).astype(np.int32)
    ratings, settled = np.bincount(day).cumsum(), np.bincount(day, established).cumsum()
    by_day = group(day, len(ratings))[1]
    starts, rows = group(taken(timelines.item, by_day), timelines.items)
    return _weigh(starts, taken(by_day, rows), day, established, (ratings - settled) / np.maximum(settled, 1e-9))


def in_bursts(timelines: Timelines, weights: Floats) -> Bools:
    """With hindsight: every row of the accounts, still new, that were in a clear crowd or just ahead of one."""
    crowded, flagged = weights < _CLEAR_CROWD, np.zeros(timelines.users, np.bool_)
    if crowded.any():
        new = np.flatnonzero(~_established(timelines)[timelines.starts[timelines.user + 1] - 1])
        keys = (timelines.item.astype(np.int64) << 32) + day_of(timelines.time)
        crowds = np.append(np.unique(keys[crowded]), 2**62)
        flagged[timelines.user[new[crowds[np.searchsorted(crowds, keys[new])] - keys[new] <= _WEEK]]] = True
    return flagged[timelines.user]


def thinned(timelines: Timelines, weights: Floats) -> Bools:
    """A sample of the rows in which each item keeps, at every date, the sum of its weights, rounded up."""
    doubted = np.flatnonzero(weights < 1)
    doubted = doubted[np.lexsort((timelines.time[doubted], timelines.item[doubted]))]
    keep = np.ones(len(timelines), np.bool_)
    keep[doubted] = _thin(timelines.item[doubted], weights[doubted])
    return keep


@kernel
def _thin(item: Nums, weights: Floats) -> Bools:
    keep, owed = np.empty(len(item), np.bool_), 0.0
    for row in range(len(item)):
        owed = weights[row] + (owed if row and item[row] == item[row - 1] else 0.0)
        keep[row] = owed > 0
        owed -= keep[row]
    return keep


def _established(timelines: Timelines) -> Bools:
    """For each rating, whether its account was established when it was made."""
    first = timelines.starts[timelines.user]
    old: Bools = timelines.time - timelines.time[first] >= _MONTH * DAY
    return old & (np.arange(len(timelines)) - first >= _RATINGS)


@kernel
def _weigh(starts: Longs, rows: Nums, day: Nums, established: Bools, odds: Doubles) -> Floats:
    """`rows[starts[i]:starts[i + 1]]` are item i's ratings, oldest first. `odds` has an entry for each day."""
    weights = np.ones(len(rows), np.float32)
    for item in range(len(starts) - 1):
        crowd = settled = usual = 0.0
        first, yesterday = starts[item], 0
        while first < starts[item + 1]:
            today, stop, new = day[rows[first]], first, 0
            while stop < starts[item + 1] and day[rows[stop]] == today:
                new += not established[rows[stop]]
                stop += 1
            fading = np.exp((yesterday - today) / _MONTH)
            crowd, settled = crowd * fading + new, settled * fading + (stop - first - new)
            usual *= np.exp((yesterday - today) / _YEAR)
            allowed = _FEW + _MARGIN * (odds[today] * (settled + 1) + usual)
            weight = (allowed / max(crowd, allowed)) ** 2
            usual += weight * new * _MONTH / _YEAR
            for entry in range(first, stop):
                weights[rows[entry]] = 1 if established[rows[entry]] else weight
            first, yesterday = stop, today
    return weights
