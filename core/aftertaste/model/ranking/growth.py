"""What a user is not ready for yet, and a way there.

Each prediction is set against the same user's for a typical item at the same level, so that growing more or less
generous with experience is not taken for an acquired taste.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.interface import Model, UserState
from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.ranker import Ranker

# In standard deviations of the ratings: a smaller gain is not worth waiting for, and a larger margin is a liking.
_NOTICEABLE = 0.15
_MOST_OF_THE_GAIN = 0.7
_TYPICAL_ITEMS = 256
_STEEPEST = 5000  # only the items with the largest shifts can have much to gain
_FEWEST_STEPS, _MOST_STEPS, _NEARBY = 3, 6, 300


class Prospects(NamedTuple):
    """Items, with the user's predicted ratings of them, clipped to the scale."""

    item: Nums
    level: Longs  # from 1
    now: Floats  # at the user's present level
    then: Floats  # at `level`


class Path(NamedTuple):
    target: Prospects  # one item; its level is the user's own if they are ready for it
    steps: Prospects


def grow_into(
    ranker: Ranker, model: Model, taste: UserState, at: int, limit: int, allowed: Bools | None = None
) -> Prospects:
    """Unrated items that the user would not much like now and will later, by how much they gain."""
    shift = model.shifts.shift
    items = np.flatnonzero(_open_to(model, taste, allowed) & model.shifts.rises).astype(np.int32)
    if len(items) > _STEEPEST:
        items = np.sort(items[np.argpartition(-shift[items], _STEEPEST)[:_STEEPEST]])
    ratings, margin = _by_level(ranker, model, taste, items, at)
    level, now = _pays_off_at(model, taste, items, margin), margin[:, taste.level - 1]
    later = margin[np.arange(len(items)), level - 1]
    rows = np.flatnonzero((level > taste.level) & (now < _NOTICEABLE) & (later >= 0))
    gain = margin[rows, taste.level - 1 :].max(axis=1) - now[rows]
    rows = rows[np.argsort(-gain, kind="stable")[:limit]]
    return _prospects(taste, items[rows], level[rows], ratings[rows])


def path_to(ranker: Ranker, model: Model, taste: UserState, target: int, at: int, allowed: Bools | None = None) -> Path:
    """Items for the levels before the target pays off: each enjoyable at its step, like the target, and harder."""
    goal = np.array([target], np.int32)
    goal_ratings, goal_margin = _by_level(ranker, model, taste, goal, at)
    last = _pays_off_at(model, taste, goal, goal_margin)
    climb = int(last[0]) - taste.level
    count = int(np.clip(climb, _FEWEST_STEPS, _MOST_STEPS)) if climb else 0

    open_to = _open_to(model, taste, allowed)
    open_to[target] = False
    nearby = ranker.similar(model, target, Query(limit=_NEARBY if count else 0, allowed=open_to))
    # The best rated items stand by, in case nothing near the target is enjoyable yet.
    spare = np.setdiff1d(ranker.evidence.favourites, np.append(nearby.item, -1))
    items = np.append(nearby.item, spare[open_to[spare]]).astype(np.int32)
    ratings, margin = _by_level(ranker, model, taste, items, at)
    closeness = np.pad(nearby.score, (0, len(items) - len(nearby.item))) + _led_there(ranker, target, items) / 2
    hardness = (margin[:, -1] - margin[:, 0]) / max(float(np.ptp(goal_margin)), _NOTICEABLE)

    rows: list[int] = []
    levels: list[int] = []
    for step in range(count):
        level = taste.level + step * climb // count
        enjoyment = margin[:, level - 1]
        merit = closeness + np.minimum(enjoyment, 1) / 4 - np.abs(hardness - (step + 1) / (count + 1))
        merit[enjoyment < 0] = merit[rows] = -np.inf
        if merit.max(initial=-np.inf) > -np.inf:
            rows.append(int(merit.argmax()))
            levels.append(level)
    steps = _prospects(taste, items[rows], np.array(levels, np.int64), ratings[rows])
    return Path(_prospects(taste, goal, last, goal_ratings), steps)


def _open_to(model: Model, taste: UserState, allowed: Bools | None) -> Bools:
    open_to = model.counts > 0 if allowed is None else (model.counts > 0) & allowed
    rated = taste.history.item
    open_to[rated[(rated >= 0) & (rated < len(open_to))]] = False
    return open_to


def _by_level(ranker: Ranker, model: Model, taste: UserState, items: Nums, at: int) -> tuple[Floats, Floats]:
    """[items, levels]: the clipped predictions, and their margins over a typical item in standard deviations."""
    log = ranker.evidence.log.item
    typical = model.by_level(taste, log[:: 1 + len(log) // _TYPICAL_ITEMS].copy(), at).mean(axis=0)
    ratings = model.by_level(taste, items, at)
    return np.clip(ratings, model.scale.low, model.scale.high), (ratings - typical) / ranker.evidence.norms.deviation


def _pays_off_at(model: Model, taste: UserState, items: Nums, margin: Floats) -> Longs:
    """The first level that brings most of an item's gain, and makes it better than typical if any level does.

    It is the user's own level where there is nothing noticeable, or nothing clear, to gain.
    """
    ahead = margin[:, taste.level - 1 :]
    now, best = ahead[:, 0], ahead.max(axis=1)
    enough = np.maximum(now + _MOST_OF_THE_GAIN * (best - now), np.minimum(best, 0))
    gains = (best - now >= _NOTICEABLE) & model.shifts.rises[items]
    return np.where(gains, (ahead >= enough[:, None]).argmax(axis=1), 0) + taste.level


def _led_there(ranker: Ranker, target: int, items: Nums) -> Floats:
    """From 0 to 1: how strongly people rated each item shortly before the target."""
    neighbours, _, earlier = ranker.evidence.neighbours.of(target)
    strength: Floats = (items[:, None] == neighbours) @ (earlier / earlier.max(initial=1e-30))
    return strength


def _prospects(taste: UserState, items: Nums, level: Longs, ratings: Floats) -> Prospects:
    return Prospects(items, level, ratings[:, taste.level - 1], ratings[np.arange(len(items)), level - 1])
