"""When simulated people rate, and how fast they progress."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Doubles, Levels, Longs, Nums
from aftertaste.simulation.recipe import Recipe
from aftertaste.values import DAY, MINUTE, SECOND

OPENING = 1_420_070_400_000  # 2015-01-01
CLOSING = 1_735_689_600_000  # 2025-01-01
_SILENCE = 270 * DAY


class Visits(NamedTuple):
    """The rows of some users, before anything is picked or rated."""

    user: Nums
    time: Longs
    level: Levels
    sitting: Longs


@dataclass(frozen=True)
class Careers:
    """`promotions[u, e]` is how many ratings user u has behind them on leaving level e + 1."""

    starts: Longs
    joined: Doubles
    last_seen: Doubles
    left: Bools
    promotions: Doubles
    change_times: Longs

    @classmethod
    def draw(cls, recipe: Recipe, rng: np.random.Generator) -> Careers:
        users, steps = recipe.users, recipe.levels - 1
        slowness, stuck = rng.normal(size=users), rng.random(users) < recipe.stuck
        lengths = recipe.pace * np.exp(0.6 * slowness)[:, None] * rng.gamma(4, 1 / 4, (users, steps))
        lengths *= np.linspace(0.7, 1.3, steps) if steps > 1 else 1
        lengths[stuck] = np.inf
        skipped = np.where(rng.random(users) < recipe.experienced, rng.integers(1, recipe.levels, users), 0)
        lengths[np.arange(steps) < skipped[:, None]] = 0

        restlessness = slowness + stuck + rng.normal(size=users)
        left = restlessness.argsort().argsort() >= users * (1 - recipe.leavers)
        latest = np.where(left, CLOSING - _SILENCE, CLOSING - 60 * DAY * rng.random(users))
        joined = OPENING + (latest - OPENING) * rng.uniform(0, 0.95, users)
        last_seen = np.where(left, joined + (latest - joined) * rng.uniform(0.1, 1, users), latest)

        # Later years hold more ratings, so the dates lean late to give every level its share.
        shares = np.sqrt((np.arange(1, recipe.levels) + rng.uniform(-0.3, 0.3, steps)) / recipe.levels)
        changes = (OPENING + (CLOSING - OPENING) * shares).astype(np.int64) // DAY * DAY
        starts = np.concatenate([[0], _counts(recipe, rng).cumsum()])
        promotions = lengths.cumsum(axis=1)
        return cls(starts, joined, last_seen, left, promotions, changes if recipe.community_change else changes[:0])

    def visits(self, recipe: Recipe, rng: np.random.Generator, first: int, last: int) -> Visits:
        counts = np.diff(self.starts[first : last + 1])
        heads, rows = self.starts[first:last] - self.starts[first], int(counts.sum())
        user, head = np.repeat(np.arange(first, last, dtype=np.int32), counts), np.repeat(heads, counts)
        opens = rng.random(rows) < 1 / recipe.sitting
        opens[heads] = True

        def so_far(gaps: Doubles) -> Doubles:
            total = gaps.cumsum()
            return np.asarray(total - total[head])

        waited = so_far(opens * rng.exponential(size=rows))
        lingered = so_far(
            (rng.random(rows) >= recipe.ties) * rng.uniform(10 * SECOND, 5 * MINUTE, rows) + opens * SECOND
        )
        tails = heads + counts - 1
        span = (self.last_seen[first:last] - self.joined[first:last] - lingered[tails]).clip(0)
        pace = span / np.maximum(waited[tails], 1e-9)
        ahead = (waited[tails][user - first] - waited) * pace[user - first] + lingered[tails][user - first] - lingered
        time = (self.last_seen[user] - ahead).astype(np.int64) // SECOND * SECOND

        sitting = opens.cumsum() - 1
        if recipe.community_change:
            level = 1 + np.searchsorted(self.change_times, time, "right")
        else:
            # People move up between sittings, so ratings with equal times share a level.
            moved = opens & (np.diff(time, prepend=0) != 0)
            moved[heads] = True
            behind = np.maximum.accumulate(np.where(moved, np.arange(rows), 0)) - head
            level = 1 + (behind[:, None] >= self.promotions[user]).sum(axis=1)
        return Visits(user, time, level.astype(np.int8), sitting)


def _counts(recipe: Recipe, rng: np.random.Generator) -> Longs:
    """Long-tailed numbers of ratings that add up exactly, with nobody near the whole catalogue unless they must be."""
    most = min(recipe.items, max(int(0.4 * recipe.items), 1 + int(1.5 * recipe.ratings / recipe.users)))
    weights = rng.lognormal(0, recipe.activity_tail, recipe.users)
    counts = np.ones(recipe.users, np.int64)
    while spare := recipe.ratings - int(counts.sum()):
        weights[counts == most] = 0
        counts = np.minimum(counts + rng.multinomial(spare, weights / weights.sum()), most)
    return counts
