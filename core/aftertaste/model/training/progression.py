"""Do tastes here change with experience at all?

Fitted levels will find a pattern in pure noise, so this test does without them. It asks whether items are rated
differently late in a user's own history than early in it, by more than chance and more than the calendar explains:
item by item, by category, and with quality.
"""

import numpy as np
from scipy import special

from aftertaste.model.data.ratings import local
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Longs
from aftertaste.model.kernels.jit import kernel, spread
from aftertaste.model.kernels.simd import width_of
from aftertaste.model.kernels.solver import accumulate
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.served.time_features import PERIODS, TimeFeatures
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_step import POSTERIOR, RESIDUAL, WEIGHT, Expectations

# In standard deviations. Once found, progression is kept on less, so that it does not come and go from night to night.
TO_FIND, TO_KEEP = 4.0, 2.5

_ONE, _PERIOD, _ALONG, _RATING = range(4)
_LEAST_RATINGS = 8
_SLOPE_PRIOR = 4


def evidence_of_progression(expectations: Shards[Expectations], parameters: Parameters, tags: Tags) -> float:
    """The strongest of the three tests, as a z-score."""
    tested, size, score, squares = _scores(expectations, parameters)
    counts = parameters.items.counts[:-1]
    if size.sum() < 1 or squares.sum() < 1e-3 * counts[tested].sum():
        return 0.0
    variance = np.maximum(size * squares / (counts[tested] - 2), 1e-9)
    weight = size / (size + 10)
    by_item = _excess(weight, score**2 / variance)
    member = tags.matrix[:-1, : tags.categories][tested].T
    spreads = member.power(2) @ variance
    # A film in two genres counts in both, which makes the categories' scores agree more than chance would.
    overlap = max(1.0, member.nnz / max(1, int(np.count_nonzero(member.sum(axis=0)))))
    by_category = _excess((spreads > 1) * 1.0, (member @ score) ** 2 / np.maximum(spreads, 1e-9)) / np.sqrt(overlap)
    quality = parameters.quality[:-1][tested].astype(np.float64)
    quality = quality - size @ quality / size.sum()
    by_quality = abs(quality @ score) / np.sqrt(quality**2 @ variance + 1e-9)
    return float(max(by_item, by_category, by_quality))


def share_confirmed(expectations: Shards[Expectations], parameters: Parameters) -> float:
    """The slope of items' change within histories on their fitted shifts: about 1 if the levels are real.

    Levels can also soak up a lasting difference in taste between people, and the shifts then overstate how much anyone
    changes.
    """
    tested, size, score, _ = _scores(expectations, parameters)
    shift = parameters.mean_shift[:-1][tested].astype(np.float64)
    shift = shift - size @ shift / (size.sum() + 1e-9)
    # Drawn towards 1, so that shifts too small to judge widen no interval.
    return float(np.clip((shift @ score + _SLOPE_PRIOR) / (shift**2 @ size + _SLOPE_PRIOR), 0, 1))


def _scores(expectations: Shards[Expectations], parameters: Parameters) -> tuple[Bools, Doubles, Doubles, Doubles]:
    """Which items can be tested, and for those the weighted sums of z * z, z * rating and rating * rating.

    z is how far along the rater was. The item's mean and its trend over the calendar are taken out of both.
    """
    counts = parameters.items.counts[:-1]
    tested = counts >= _LEAST_RATINGS
    moments = expectations.total(_moments, parameters)[tested].astype(np.float64)
    for nuisance in (_ONE, _PERIOD):
        column = moments[:, :, nuisance]
        pivot = column[:, nuisance] + 1e-4 * counts[tested]
        moments = moments - column[:, :, None] * column[:, None, :] / pivot[:, None, None]
    size, score = moments[:, _ALONG, _ALONG], moments[:, _ALONG, _RATING]
    # Growing harsher or kinder towards everything is no change of taste.
    return tested, size, score - size * score.sum() / (size.sum() + 1e-9), moments[:, _RATING, _RATING]


def _excess(weight: np.ndarray, squares: np.ndarray) -> float:
    """The z-score of a weighted sum of squares that are chi-squared by chance (Satterthwaite, then Wilson-Hilferty)."""
    if weight.sum() <= 0:
        return 0.0
    spread = 2 * (weight @ weight) / (9 * weight.sum() ** 2)
    return float((special.cbrt(weight @ squares / weight.sum()) - 1 + spread) / np.sqrt(spread))


def _moments(expectations: Expectations, parameters: Parameters) -> Floats:
    """For each item, the weighted products of (1, period, how far along, rating with the level's part put back)."""
    t, threads = expectations.shard.timelines, parameters.settings.threads
    positions = np.tile(parameters.level_prior.position, parameters.layout.classes)
    columns = np.empty((len(t), 4), np.float32)

    def fill(first: int, last: int) -> None:
        starts, rows, timing = expectations.shard.between(first, last)
        _fill(
            starts,
            timing,
            expectations.records[rows],
            positions,
            parameters.level_prior.mean_position,
            parameters.mean_shift,
            columns[rows],
        )

    def add(first: int, last: int) -> Floats:
        starts, among = local(t.by_item[0], first, last)
        level, target = np.zeros(starts[-1], np.int8), np.zeros(starts[-1], np.float32)
        return accumulate(
            starts, t.by_item[1][among], level, target, np.zeros(1, np.float32), columns[:, None], width_of(columns)
        )[:, 0, :-1]

    spread(fill, t.starts, threads)
    return np.concatenate(spread(add, t.by_item[0], threads))


@kernel
def _fill(
    starts: Longs,
    timing: TimeFeatures,
    records: Floats,
    positions: Floats,
    mean_position: Floats,
    shift: Floats,
    columns: Floats,
) -> None:
    for user in range(len(starts) - 1):
        mean_along = mean_level = 0.0
        for row in range(starts[user], starts[user + 1]):
            here, level = np.uint64(row), np.float32(0)
            for state in range(len(positions)):
                level += records[here, POSTERIOR + state] * positions[state]
            columns[here, _ALONG], columns[here, _RATING] = mean_position[np.uint32(timing.before[here])], level
            mean_along, mean_level = mean_along + columns[here, _ALONG], mean_level + columns[here, _RATING]
        count = starts[user + 1] - starts[user]
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            root, climbed = np.sqrt(records[here, WEIGHT]), columns[here, _RATING] - mean_level / count
            columns[here, _ONE], columns[here, _PERIOD] = root, root * (timing.period[here] - PERIODS // 2)
            columns[here, _ALONG] = root * (columns[here, _ALONG] - mean_along / count)
            columns[here, _RATING] = root * (records[here, RESIDUAL] + climbed * shift[np.uint32(timing.slot[here])])
