"""The paper's protocol: which ratings are held out, who is pooled, and the level that a held-out rating takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Longs

type Split = Literal["final", "random"]
HELD_SHARE = 0.1
FEWEST_RATINGS = 3  # one each to train, validate and test
TOP = 5.0


@dataclass(frozen=True)
class Holdout:
    """Ratings to fit and ratings to score. Held row r takes its level from row `nearest[r]` of `past`."""

    past: Timelines
    held: Timelines
    nearest: Longs

    @classmethod
    def of(cls, past: Timelines, held: Timelines) -> Holdout:
        return cls(past, held, nearest_rows(past, held))


def normalised(rating: Floats, scale: Scale) -> Doubles:
    """To a top of 5, by multiplying as the paper does. A scale that starts below zero is moved up to zero first."""
    zero = min(scale.low, 0.0)
    return (np.asarray(rating, np.float64) - zero) * TOP / (scale.high - zero)


def held_rows(timelines: Timelines, split: Split, min_ratings: int, seed: int) -> tuple[Bools, Bools]:
    """`(validation, test)`: a tenth each of the ratings of every user with enough. In `final`, test comes last."""
    user, counts = timelines.user, timelines.counts
    from_end = timelines.starts[user + 1] - 1 - np.arange(len(timelines))
    if split == "random":
        from_end = from_end[shuffled_rows(timelines, seed)]
    size = np.where(counts >= min_ratings, np.maximum(np.rint(counts * HELD_SHARE), 1), 0)[user]
    test = from_end < size
    return (from_end < 2 * size) & ~test, test


def shuffled_rows(timelines: Timelines, seed: int) -> Longs:
    """A permutation of the rows that keeps each with its user."""
    return np.argsort(timelines.user + np.random.default_rng(seed).random(len(timelines)) / 2)


def pooled(timelines: Timelines, light: Bools) -> Timelines:
    """The `light` users' ratings move to one more user, the background, who may have rated an item many times."""
    moved = light[timelines.user]
    background = np.flatnonzero(moved)
    background = background[np.argsort(timelines.time[background], kind="stable")]
    rows = np.concatenate([np.flatnonzero(~moved), background])
    starts = np.concatenate([[0], timelines.counts[~light].cumsum(), [len(timelines)]])
    return Timelines(starts, timelines.item[rows], timelines.rating[rows], timelines.time[rows], timelines.items)


def nearest_rows(past: Timelines, held: Timelines) -> Longs:
    """For each held row, the same user's row of `past` that is closest in time: the earlier of two as close."""
    nearest = np.empty(len(held), np.int64)
    for user in np.flatnonzero(held.counts).tolist():
        known, asked = past.history(user).time, held.history(user).time
        after = known.searchsorted(asked, "right")
        before, after = (after - 1).clip(0), after.clip(max=len(known) - 1)
        closer = np.where(known[after] - asked < asked - known[before], after, before)
        nearest[held.starts[user] : held.starts[user + 1]] = past.starts[user] + closer
    return nearest
