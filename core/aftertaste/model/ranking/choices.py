"""A user's ratings and events in one form: items, each with a weight and a liking.

A rating or a `tried` weighs 1, and interest less. Liking is the rating's margin over the user's usual one, or over the
middle of the scale if that is higher. It is 0 where there is no rating, and at its lowest for a dismissed item.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.data.events import Events, Kind
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step

# A liking below `_TOLERATED` begins to count against an item's neighbours, and at `_LOATHED` it does so in full.
_TOLERATED, _LOATHED = -1.25, -2.5
_PRIOR_RATINGS = 2
# Of each kind, so that a day's browsing does not crowd out the ratings.
_MOST_EVENTS = 16


class Norms(NamedTuple):
    """How the community rates."""

    mean: float
    deviation: float
    middle: float  # of the scale
    unit: float  # of liking: small enough that the scale's lowest rating is loathed

    @classmethod
    def of(cls, mean: float, deviation: float, scale: Scale) -> Norms:
        middle = (scale.low + scale.high) / 2
        return cls(mean, deviation, middle, min(deviation, (scale.low - middle) / _LOATHED))


class Choices(NamedTuple):
    """Oldest first."""

    item: Nums
    weight: Floats
    liking: Floats
    # The rating less the higher of the user's own mean and the scale's middle, or NaN. Reasons need it to be 0 or more.
    margin: Floats
    time: Longs


def read_history(history: History, norms: Norms) -> tuple[Choices, float]:
    """The user's choices, and their usual rating: their mean, which starts from the community's."""
    weight, liking, margin, usual = _read(history.rating, *norms)
    return Choices(history.item, weight, liking, margin, history.time), usual


def with_events(choices: Choices, events: Events, kind_weights: Floats) -> Choices:
    """An item counts once: by its rating, or else by its strongest kind of event."""
    rows = np.flatnonzero(events.kind != Kind.SHOWN)[::-1]
    if not len(rows):
        return choices
    # Most users have a handful, and for so few a set is several times faster than numpy's set functions.
    rows = rows[np.argsort(-events.kind[rows], kind="stable")]
    seen, kept, taken = set(choices.item.tolist()), [], dict.fromkeys(events.kind[rows].tolist(), 0)
    for row, item, its_kind in zip(rows.tolist(), events.item[rows].tolist(), events.kind[rows].tolist(), strict=True):
        if item not in seen and (its_kind == Kind.TRIED or taken[its_kind] < _MOST_EVENTS):
            kept.append(row)
            taken[its_kind] += 1
        seen.add(item)
    if not len(rows := np.array(kept, np.intp)):
        return choices
    kind = events.kind[rows]
    liking = np.where(kind == Kind.DISMISSED, np.float32(_LOATHED), np.float32(0))
    margin = np.full(len(rows), np.nan, np.float32)
    more = Choices(events.item[rows], kind_weights[kind], liking, margin, events.time[rows])
    both = [np.concatenate((choices[column], more[column])) for column in range(len(more))]
    order = np.lexsort((both[0], both[-1]))
    return Choices._make(column[order] for column in both)


def likings(timelines: Timelines, norms: Norms) -> Floats:
    """For every row of every user."""
    return _likings(timelines.starts, timelines.rating, *norms)


def ties_shuffled(timelines: Timelines) -> Nums:
    """An order of the rows. Those of one user and time come by item number, which is no order to learn from."""
    tied = np.append(False, (np.diff(timelines.time) == 0) & (np.diff(timelines.user) == 0))
    return np.argsort(np.cumsum(~tied) + np.random.default_rng(0).random(len(timelines)), kind="stable").astype(
        np.int32
    )


@step
def count_back(weight: Floats, time: Longs, first: int, stop: int, backs: Floats) -> None:
    """Fill `backs`, latest first, with the weight of the choices after each. Those of one time share a place."""
    k, later, size = 0, np.float32(0), min(len(backs), stop - first)
    while k < size:
        end, tied = k + 1, np.float32(0)
        while end < size and time[stop - 1 - end] == time[stop - 1 - k]:
            end, tied = end + 1, tied + weight[stop - 1 - end]
        shared = np.sqrt((later + 2) * (later + tied + 2)) - 2 if tied else later
        for same in range(k, end):
            backs[same] = shared
        k, later = end, later + tied + weight[stop - 1 - k]


@step
def aversion(liking: float) -> np.float32:
    """From 0 to 1: how much of a choice counts against what is like it, and not for it."""
    return np.float32(max(0.0, (liking - _TOLERATED) / (_LOATHED - _TOLERATED)))


@step
def recency(back: float) -> tuple[float, float]:
    """What a choice counts for after `back` later ones: in the short run, and in the longer one."""
    return 1.6 / (back + 2) ** 2, 0.4 / (back + 3)


@kernel
def _read(
    rating: Floats, mean: float, deviation: float, middle: float, unit: float
) -> tuple[Floats, Floats, Floats, float]:
    total, count = 0.0, 0
    for value in rating:
        if not np.isnan(value):
            total, count = total + value, count + 1
    usual = (total + _PRIOR_RATINGS * mean) / (count + _PRIOR_RATINGS)
    pivot, bar = max(usual, middle), np.float32(max(total / max(count, 1), middle))
    weight, liking, margin = np.empty_like(rating), np.empty_like(rating), np.empty_like(rating)
    for row in range(len(rating)):
        weight[row], margin[row] = 1, rating[row] - bar
        liking[row] = 0 if np.isnan(rating[row]) else min(max((rating[row] - pivot) / unit, _LOATHED), -_LOATHED)
    return weight, liking, margin, usual


@kernel
def _likings(starts: Longs, rating: Floats, mean: float, deviation: float, middle: float, unit: float) -> Floats:
    liking = np.empty_like(rating)
    for user in range(len(starts) - 1):
        own = _read(rating[starts[user] : starts[user + 1]], mean, deviation, middle, unit)[1]
        for row in range(len(own)):
            liking[starts[user] + row] = own[row]
    return liking
