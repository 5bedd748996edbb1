"""From features and predicted ratings to scores.

    odds = exp(appeal) * the chance that the user rates the item at or above their mean

taken relative to the shortlist, and a score is odds / (1 + odds). What people try is not all that they are glad of, so
rules are laid over what was learned: what is like something loathed sinks, a category that the user is devoted to gets
its share, an item that is predicted poor falls behind, and fashion counts less for the lapsed.
The rules' constants are policy.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.ranking.choices import Norms
from aftertaste.model.ranking.features import AVERSE_CATEGORY, AVERSE_LINK, FEATURES, HEAT_MONTHS, USER_GAP
from aftertaste.model.ranking.habits import DEVOTION
from aftertaste.model.ranking.network import BIAS, HIDDEN, LINEAR, OUT
from aftertaste.model.ranking.selection import among
from aftertaste.values import DAY

_HEADROOM = 3.0  # keeps the best odds near 1, where scores are furthest apart
# In log odds: the most that an item sinks for its links and for its category, and the most that a category is raised.
_SINK_BY_LINK, _SINK_BY_CATEGORY, _MOST_RAISED = 3.0, 4.0, 5.0
# A prediction is poor below the scale's middle, or this many standard deviations below both the user's mean and the
# community's. It costs at least these log odds.
_POOR, _POOR_COST = 0.5, 3.0
# A user begins to lapse after one time away, and has after the other. Then log heat counts this much less.
_LAPSING, _LAPSED, _LESS_FASHION = 90 * DAY, 365 * DAY, 0.5


def for_absence(network: Floats, away: int) -> Floats:
    """Those who come back mostly try what is in fashion, but what brings them back is what they liked."""
    lapsed = min(1.0, (away - _LAPSING) / (_LAPSED - _LAPSING))
    if lapsed > 0:
        network = network.copy()
        network[:, USER_GAP] *= 1 - lapsed
        network[LINEAR, HEAT_MONTHS] -= _LESS_FASHION * lapsed
    return network


class Enjoyment(NamedTuple):
    """For one user: the log odds of a rating at or above `usual` are `constant + slope * (prediction - usual)`."""

    constant: float
    slope: float
    usual: float
    poor: float

    @classmethod
    def of(cls, curve: Floats, usual: float, norms: Norms) -> Enjoyment:
        poor = max(min(usual, norms.mean) - _POOR * norms.deviation, min(norms.mean, norms.middle))
        constant, slope = curve.tolist()
        return cls(constant, slope, usual, poor)


@step
def _against(predicted: float, constant: float, slope: float, usual: float) -> float:
    """-log(the chance of a rating at or above `usual`)."""
    return float(np.log(1 + np.exp(np.float32(min(30.0, -constant - slope * (predicted - usual))))))


@kernel
def appraise(x: Floats, network: Floats) -> Floats:
    """The appeal of each column."""
    appeal = np.empty(x.shape[1], np.float32)
    for k in range(len(appeal)):
        appeal[k] = (
            -np.float32(_SINK_BY_LINK) * x[AVERSE_LINK, k] - np.float32(_SINK_BY_CATEGORY) * x[AVERSE_CATEGORY, k]
        )
    for unit in range(HIDDEN + 1):
        out, least = (network[unit, OUT], np.float32(0)) if unit < HIDDEN else (np.float32(1), np.float32(-1e30))
        if out:
            for k in range(len(appeal)):
                drive = network[unit, BIAS]
                for feature in range(FEATURES):
                    drive += network[unit, feature] * x[feature, k]
                appeal[k] += out * (drive if drive > least else least)
    return appeal


@kernel
def calibrate(items: Nums, appeal: Floats, habits: Floats, starts: Longs, nums: Nums) -> tuple[float, Floats]:
    """The shortlist's mean appeal, and the log odds that bring each category up to the share of it that is owed."""
    typical, whole = 0.0, 1e-30
    for k in range(len(items)):
        typical += appeal[k] / len(items)
    raised = np.zeros(len(habits), np.float32)
    for k in range(len(items)):
        odds = np.exp(np.float32(min(40.0, appeal[k] - typical)))
        whole += odds
        for entry in range(starts[items[k]], starts[items[k] + 1]):
            raised[nums[entry]] += odds
    for category in range(len(habits)):
        share, owed = max(raised[category] / whole, 1e-9), habits[category, DEVOTION]
        raised[category] = min(_MOST_RAISED, np.log(owed * (1 - share) / (share * (1 - owed)))) if share < owed else 0
    return typical, raised


@kernel
def find_odds(items: Nums, appeal: Floats, typical: float, raised: Floats, starts: Longs, nums: Nums) -> Floats:
    odds = np.empty(len(items), np.float32)
    for k in range(len(items)):
        most = np.float32(0)
        for entry in range(starts[items[k]], starts[items[k] + 1]):
            most = max(most, raised[nums[entry]])
        odds[k] = np.exp(np.float32(min(40.0, max(-40.0, appeal[k] + most - typical - _HEADROOM))))
    return odds


@kernel
def score(odds: Floats, predicted: Floats, constant: float, slope: float, usual: float, poor: float) -> Floats:
    """From 0 to 1."""
    scores = np.empty(len(odds), np.float32)
    for k in range(len(odds)):
        against = _against(predicted[k], constant, slope, usual)
        if predicted[k] < poor:
            against += _POOR_COST + slope * (poor - predicted[k])
        scores[k] = odds[k] / (odds[k] + np.exp(np.float32(min(60.0, against))))
    return scores


@kernel
def taste_gains(predicted: Floats, others: Floats, constant: float, slope: float, usual: float, poor: float) -> Floats:
    """The log odds that each prediction adds, over the mean of `others`. It adds none unless it is at least `usual`."""
    typical, gains = 0.0, np.zeros(len(predicted), np.float32)
    for other in others:
        typical += other / len(others)
    for k in range(len(predicted)):
        if predicted[k] >= usual:
            gains[k] = _against(typical, constant, slope, usual) - _against(predicted[k], constant, slope, usual)
    return gains


@kernel
def best_of(
    items: Nums, scores: Floats, predicted: Floats, floor: float, allowed: Bools, excluded: Nums, wanted: int
) -> Longs:
    """The places of the highest scores among those that pass, the lower item number first in a tie.

    An empty `allowed` allows all.
    """
    places, size = np.empty(wanted + 1, np.int64), 0
    for k in range(len(scores)):
        if predicted[k] >= floor and (not len(allowed) or allowed[items[k]]) and not among(items[k], excluded):
            rank = size
            while rank and (
                scores[k] > scores[places[rank - 1]]
                or (scores[k] == scores[places[rank - 1]] and items[k] < items[places[rank - 1]])
            ):
                places[rank] = places[rank - 1]
                rank -= 1
            places[rank] = k
            size = min(size + 1, wanted)
    return places[:size]
