"""Where a person is heading: their pace, their chance of reaching the top level and their risk of leaving.

An outlook is a few dozen numbers, with nothing about any one person. `fitting` learns it.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Floats, Levels, Longs
from aftertaste.values import DAY

# The paper's definition of having left.
SIX_MONTHS = 183 * DAY
# How many of `features`, from the first, describe activity alone.
ACTIVITY = 6
_RECENT_RATINGS = 10


def features(time: Longs, mean_levels: Floats, now: int) -> list[float]:
    """A history as it looked at `now`: the times of its ratings, and the mean level at each."""
    count, first, last = len(time), int(time[0]), int(time[-1])
    now = min(max(now, last), last + SIX_MONTHS)
    month, half_year = time.searchsorted((now - 30 * DAY, now - SIX_MONTHS)).tolist()
    silence, level = (now - last) / DAY, float(mean_levels[-1])
    return [
        math.log(count),
        math.log1p((last - first) / DAY),
        math.log1p(silence),
        silence / 30,
        math.log1p(count - month),
        math.log1p(count - half_year),
        level,
        math.log(max(level, 1.0)),
        level - float(mean_levels[0]),
        level - float(mean_levels[max(count - 1 - _RECENT_RATINGS, 0)]),
    ]


def levels_of(path: Levels, mean_levels: Floats | None) -> Floats:
    """The posterior means; or the best path, where there is no posterior and so only leaving is forecast."""
    return path.astype(np.float32) if mean_levels is None else mean_levels


def chance(weights: Sequence[float], values: Sequence[float]) -> float:
    """A logistic regression, with its intercept first. Values beyond its weights are not used."""
    score = weights[0] + sum(weight * value for weight, value in zip(weights[1:], values, strict=False))
    return 0.5 + 0.5 * math.tanh(score / 2)


@dataclass(frozen=True)
class Forecast:
    """A logistic regression and its baseline of activity alone, each with its AUC on people left out of the fit."""

    weights: list[float]
    activity_weights: list[float]
    auc: float
    activity_auc: float
    cases: int


@dataclass(frozen=True)
class Peers:
    """People with at least `ratings[b]` ratings, and fewer than the next band's, have the mean level `quantiles[b]`.

    `usual[b]` is the median of the levels that they have surely reached, which is lower.
    """

    ratings: list[int]
    quantiles: list[list[float]]
    usual: list[int] | None = None  # not stored with snapshots of format 1

    def rank(self, ratings: int, level: float) -> tuple[float, float] | tuple[None, None]:
        """The share of such people below this level, counting equals as half, and their median level."""
        if (band := bisect_right(self.ratings, ratings) - 1) < 0:
            return None, None
        quantiles, level = self.quantiles[band], round(level, 3)
        below = (bisect_left(quantiles, level) + bisect_right(quantiles, level)) / 2
        return below / len(quantiles), self.usual[band] if self.usual else quantiles[len(quantiles) // 2]


class Prospects(NamedTuple):
    """A field is None where the community's data cannot say."""

    pace: float | None = None
    typical_level: float | None = None
    reach_top: float | None = None
    leaving: float | None = None


@dataclass(frozen=True)
class Outlook:
    levels: int
    horizon_days: int
    peers: Peers | None
    reach_top: Forecast | None
    leaving: Forecast | None

    def of(self, user: UserState, now: int) -> Prospects:
        """`now` is the time of the community's latest rating, so that an old dump's silences count from its end."""
        time = user.history.time
        if not len(time):
            return Prospects()
        values = features(time, levels_of(user.path, user.mean_levels), now)
        pace, typical = self.peers.rank(len(time), values[ACTIVITY]) if self.peers else (None, None)
        reach_top = chance(self.reach_top.weights, values) if self.reach_top else None
        leaving = chance(self.leaving.weights, values) if self.leaving else None
        return Prospects(
            pace,
            typical,
            1.0 if user.level == self.levels and user.mean_levels is not None else reach_top,
            1.0 if now - int(time[-1]) >= SIX_MONTHS else leaving,
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Outlook:
        peers = Peers(**stored["peers"]) if stored["peers"] else None
        top, leaving = (Forecast(**stored[name]) if stored[name] else None for name in ("reach_top", "leaving"))
        return cls(stored["levels"], stored["horizon_days"], peers, top, leaving)
