"""From features and predicted ratings to scores, and from a score back to its main cause.

    odds = exp(appeal) * chance that the user rates the item at or above their mean

taken relative to the shortlist. A score is odds / (1 + odds), plus 1 on the shortlist, and plus 2 for its most
appealing items, the finalists. So a first page needs predicted ratings for the finalists alone.
"""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.ranking import features as f
from aftertaste.model.ranking.features import FEATURES
from aftertaste.model.ranking.network import BIAS, HIDDEN, LINEAR, OUT
from aftertaste.model.ranking.reasons import Reason
from aftertaste.model.ranking.selection import largest

FINALISTS = 40
SHORTLISTED, FINALIST = 1.0, 2.0
_HEADROOM = 3.0  # keeps the best odds near 1, where scores are furthest apart
_NEW = float(np.log1p(90))  # days since an item's first rating
_TELLING_NAME = 1.0  # shared words such as "the" stay below this
_RATED, _CATEGORY, _TRENDING, _NEW_HERE, _POPULAR, _LEVEL, _TASTE, _WELL_RATED, _NAMESAKE = range(9)
_CAUSES = 9
_UNTRIED = int(Reason.UNTRIED)


def _causes() -> Nums:
    """The reason that each feature speaks for, or `_CAUSES` for none."""
    cause = np.full(FEATURES, _CAUSES, np.int32)
    cause[[f.LINK_LATEST, f.LINK_RECENT, f.LINK_LIKED, f.LINK_ALL]] = Reason.RATED
    cause[[f.CATEGORY_LATEST, f.CATEGORY_ALL, f.MAINSTREAM]] = Reason.CATEGORY
    cause[[f.HEAT_DAYS, f.HEAT_WEEKS]] = Reason.TRENDING
    cause[[f.COUNT, f.HEAT_MONTHS]] = Reason.POPULAR
    cause[f.AGE], cause[f.QUALITY], cause[f.NAME] = Reason.NEW, Reason.WELL_RATED, Reason.NAMESAKE
    return cause


_CAUSE_OF = _causes()


@step
def _against(predicted: float, usual: float, enjoyment: Floats) -> float:
    """1 / the chance of a rating at or above `usual`."""
    return float(1 + np.exp(np.float32(min(30.0, -enjoyment[0] - enjoyment[1] * (predicted - usual)))))


@kernel
def appraise(items: Nums, listed: int, x: Floats, sources: Nums, network: Floats, finalists: int) -> Floats:
    """exp(appeal) for each candidate, having moved the shortlist's `finalists` most appealing to the front."""
    width = x.shape[1]
    appeal = np.zeros(width, np.float32)
    for unit in range(HIDDEN + 1):
        out, least = (network[unit, OUT], np.float32(0)) if unit < HIDDEN else (np.float32(1), np.float32(-1e30))
        if out:
            for k in range(width):
                drive = network[unit, BIAS]
                for feature in range(FEATURES):
                    drive += network[unit, feature] * x[feature, k]
                appeal[k] += out * (drive if drive > least else least)
    typical = 0.0
    for k in range(listed):
        typical += appeal[k] / listed
    odds = np.empty(len(items), np.float32)
    for k in range(len(items)):
        odds[k] = np.exp(np.float32(min(40.0, max(-40.0, appeal[k] - typical - _HEADROOM))))

    chosen = np.zeros(listed + 1, np.float32)
    for k in largest(odds[:listed], finalists):
        chosen[k] = 1
    free = 0
    for k in range(finalists, listed):
        if chosen[k]:
            while chosen[free]:
                free += 1
            chosen[free] = 1
            items[k], items[free] = items[free], items[k]
            sources[k], sources[free] = sources[free], sources[k]
            odds[k], odds[free] = odds[free], odds[k]
            for feature in range(FEATURES):
                x[feature, k], x[feature, free] = x[feature, free], x[feature, k]
    return odds


@kernel
def score(odds: Floats, predicted: Floats, usual: float, enjoyment: Floats) -> Floats:
    """From 0 to 1, for as many candidates as have predictions."""
    scores = np.empty(len(predicted), np.float32)
    for k in range(len(predicted)):
        scores[k] = odds[k] / (odds[k] + _against(predicted[k], usual, enjoyment))
    return scores


@kernel
def first_page(
    items: Nums, scores: Floats, predicted: Floats, allowed: Bools, floor: float, wanted: int
) -> tuple[Longs, Floats]:
    """The places and final scores of the best finalists. An empty `allowed` allows all."""
    places, best = np.empty(wanted + 1, np.int64), np.empty(wanted + 1, np.float32)
    size = 0
    for k in range(len(scores)):
        if predicted[k] < floor or (len(allowed) and not allowed[items[k]]):
            continue
        value, rank = scores[k] + np.float32(FINALIST), size
        while rank and (value > best[rank - 1] or (value == best[rank - 1] and items[k] < items[places[rank - 1]])):
            places[rank], best[rank] = places[rank - 1], best[rank - 1]
            rank -= 1
        places[rank], best[rank] = k, value
        size = min(size + 1, wanted)
    return places[:size], best[:size]


@kernel
def explain(
    places: Longs,
    items: Nums,
    listed: int,
    x: Floats,
    sources: Nums,
    habits: Floats,
    usual: float,
    finalists: int,
    by_level: Floats,
    network: Floats,
    enjoyment: Floats,
    category_starts: Longs,
    category_nums: Nums,
    level: int,
    progression: bool,
    low: float,
    high: float,
) -> tuple[Nums, Floats, NDArray[np.int8], Nums]:
    """`(item, clipped prediction, reason, about)` for the candidates at `places`.

    The reason is the group of features without which the item would fall furthest, were they the shortlist's average,
    among those whose words are true of it. What its predicted rating adds is split in two: the part that it would have
    at any level is taste, and the rest is the user's level.
    """
    typical = np.zeros(FEATURES, np.float32)
    for feature in range(FEATURES):
        total = np.float32(0)
        for k in range(listed):
            total += x[feature, k]
        typical[feature] = total / max(listed, 1)
    levels, typical_rating, typical_overall = by_level.shape[1], 0.0, 0.0
    for k in range(finalists):
        typical_rating += by_level[k, level - 1] / finalists
        for other in range(levels):
            typical_overall += by_level[k, other] / (finalists * levels)
    by_feature = np.empty((FEATURES + 2, HIDDEN + 1), np.float32)
    for unit in range(HIDDEN + 1):
        for feature in range(FEATURES + 2):
            by_feature[feature, unit] = network[unit, feature]

    page, clipped = np.empty(len(places), np.int32), np.empty(len(places), np.float32)
    reason, about = np.empty(len(places), np.int8), np.empty(len(places), np.int32)
    drive, part = np.empty(HIDDEN, np.float32), np.empty((_CAUSES + 1, HIDDEN), np.float32)
    gain = np.empty(_CAUSES + 1, np.float32)
    for row in range(len(places)):
        k = places[row]
        for cause in range(_CAUSES + 1):
            gain[cause] = 0
            for unit in range(HIDDEN):
                part[cause, unit] = 0
        for unit in range(HIDDEN):
            drive[unit] = by_feature[BIAS, unit]
        for feature in range(FEATURES):
            cause, value, excess = _CAUSE_OF[feature], x[feature, k], x[feature, k] - typical[feature]
            gain[cause] += by_feature[feature, LINEAR] * excess
            for unit in range(HIDDEN):
                drive[unit] += by_feature[feature, unit] * value
                part[cause, unit] += by_feature[feature, unit] * excess
        for cause in range(_CAUSES):
            total = np.float32(0)
            for unit in range(HIDDEN):
                # max(0, a) is (a + |a|) / 2, which vectorises.
                change = part[cause, unit] + abs(drive[unit]) - abs(drive[unit] - part[cause, unit])
                total += by_feature[OUT, unit] * change
            gain[cause] += total / 2
        predicted, at_any_level = by_level[k, level - 1], typical_rating - typical_overall
        for other in range(levels):
            at_any_level += by_level[k, other] / levels
        against = _against(at_any_level, usual, enjoyment)
        liking = np.log(_against(typical_rating, usual, enjoyment) / against)
        gain[_LEVEL] = np.log(against / _against(predicted, usual, enjoyment))
        gain[_TASTE if x[f.USER_RATINGS, k] > 0 else _WELL_RATED] += liking

        category, habit = -1, np.float32(0)
        for entry in range(category_starts[items[k]], category_starts[items[k] + 1]):
            if habits[category_nums[entry], 0] > habit:
                category, habit = category_nums[entry], habits[category_nums[entry], 0]
        true = (
            sources[k] >= 0,
            category >= 0,
            x[f.HEAT_WEEKS, k] > max(typical[f.HEAT_WEEKS], 0),
            x[f.AGE, k] < min(typical[f.AGE], _NEW) and x[f.COUNT, k] > 0,
            x[f.COUNT, k] > typical[f.COUNT],
            progression and predicted > typical_rating,
            x[f.USER_RATINGS, k] > 0 and predicted > typical_rating,
            x[f.QUALITY, k] > max(typical[f.QUALITY], 0),
            x[f.NAME, k] > max(typical[f.NAME], _TELLING_NAME),
        )
        # A link or a category is a cause even where the shortlist has stronger ones, since most items have neither.
        best, most = _RATED if true[_RATED] else _CATEGORY if true[_CATEGORY] else _UNTRIED, np.float32(0)
        for cause in range(_CAUSES):
            if true[cause] and gain[cause] > most:
                best, most = cause, gain[cause]
        page[row], clipped[row], reason[row] = items[k], min(max(predicted, low), high), best
        about[row] = sources[k] if best == _RATED else category if best == _CATEGORY else level
    return page, clipped, reason, about
