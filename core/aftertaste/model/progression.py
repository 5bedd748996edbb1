"""Do tastes here change with experience at all?

Fitted levels will find a pattern in pure noise, so this test does without them. It asks whether items are rated
differently late in a user's own history than early in it, by more than chance and more than the calendar explains:
item by item, by category, and with quality.
"""

import numpy as np
from scipy import special

from aftertaste.model.arrays import Floats
from aftertaste.model.compiled import spread
from aftertaste.model.knowledge import Knowledge
from aftertaste.model.lanes import width_of
from aftertaste.model.solver import accumulate
from aftertaste.model.survey import CHANCES, RESIDUAL, WEIGHT, Survey, local, within_user
from aftertaste.model.tags import Tags
from aftertaste.model.workers import ROWS_AT_ONCE, Parts

# In standard deviations. Once found, progression is kept on less, so that it does not come and go from night to night.
TO_FIND, TO_KEEP = 4.0, 2.5

_ONE, _PERIOD, _ALONG, _RATING = range(4)
_LEAST_RATINGS = 8


def evidence_of_progression(surveys: Parts[Survey], known: Knowledge, tags: Tags) -> float:
    """The strongest of the three tests, as a z-score."""
    counts = known.items.counts[:-1]
    tested = counts >= _LEAST_RATINGS
    moments = surveys.total(_moments, known)[tested].astype(np.float64)
    for nuisance in (_ONE, _PERIOD):
        column = moments[:, :, nuisance]
        pivot = column[:, nuisance] + 1e-4 * counts[tested]
        moments = moments - column[:, :, None] * column[:, None, :] / pivot[:, None, None]
    size, score, squares = moments[:, _ALONG, _ALONG], moments[:, _ALONG, _RATING], moments[:, _RATING, _RATING]
    if size.sum() < 1 or squares.sum() < 1e-3 * counts[tested].sum():
        return 0.0
    # Growing harsher or kinder towards everything is no change of taste.
    score = score - size * score.sum() / size.sum()
    variance = np.maximum(size * squares / (counts[tested] - 2), 1e-9)
    weight = size / (size + 10)
    by_item = _excess(weight, score**2 / variance)
    member = tags.matrix[:-1, : tags.categories][tested].T
    spreads = member.power(2) @ variance
    # A film in two genres counts in both, which makes the categories' scores agree more than chance would.
    overlap = max(1.0, member.nnz / max(1, np.count_nonzero(member.sum(axis=0))))
    by_category = _excess((spreads > 1) * 1.0, (member @ score) ** 2 / np.maximum(spreads, 1e-9)) / np.sqrt(overlap)
    quality = known.quality[:-1][tested]
    quality = quality - size @ quality / size.sum()
    by_quality = abs(quality @ score) / np.sqrt(quality**2 @ variance + 1e-9)
    return float(max(by_item, by_category, by_quality))


def _excess(weight: np.ndarray, squares: np.ndarray) -> float:
    """The z-score of a weighted sum of squares that are chi-squared by chance (Satterthwaite, then Wilson-Hilferty)."""
    if weight.sum() <= 0:
        return 0.0
    spread = 2 * (weight @ weight) / (9 * weight.sum() ** 2)
    return float((special.cbrt(weight @ squares / weight.sum()) - 1 + spread) / np.sqrt(spread))


def _moments(survey: Survey, known: Knowledge) -> Floats:
    """For each item, the weighted products of (1, period, how far along, rating with the level's part put back)."""
    t, threads = survey.part.timelines, known.settings.threads
    columns = np.zeros((len(t), 1, 8), np.float32)
    positions = np.tile(known.ladder.position, known.layout.classes)

    def fill(first: int, last: int) -> None:
        starts, rows, steps = survey.part.between(first, last)
        records, out = survey.records[rows], columns[rows, 0]

        climbed = within_user(records[:, CHANCES : CHANCES + len(positions)] @ positions, starts)
        root = np.sqrt(records[:, WEIGHT])
        out[:, _ONE], out[:, _PERIOD] = root, root * (steps.period - np.float32(8))
        out[:, _ALONG] = root * within_user(known.ladder.expected.take(steps.before), starts)
        out[:, _RATING] = root * (records[:, RESIDUAL] + climbed * known.mean_shift.take(steps.slot))

    def add(first: int, last: int) -> Floats:
        starts, among = local(t.by_item[0], first, last)
        level, target = np.zeros(starts[-1], np.int8), np.zeros(starts[-1], np.float32)
        return accumulate(
            starts, t.by_item[1][among], level, target, np.zeros(1, np.float32), columns, width_of(columns)
        )[:, 0, :4, :4].copy()

    spread(fill, t.starts, threads, ROWS_AT_ONCE)
    return np.concatenate(spread(add, t.by_item[0], threads, ROWS_AT_ONCE))
