"""What is added to eq. 2 once the levels are known. Each term has a weight, fitted on held-out latest ratings.

Three of them pass on what the model got wrong about the user's recent ratings to items that are alike: in their
traits, their categories, or the words of their names.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.arrays import MINUTE, Floats, Longs, Nums
from aftertaste.model.compiled import kernel, step
from aftertaste.model.lanes import Width, load, total, zeros
from aftertaste.model.layout import DESCRIBING
from aftertaste.model.mood import MOODS, gap_bin
from aftertaste.model.settings import Term
from aftertaste.model.steps import PERIODS, age_of, period_of, slot_of

LEANINGS, CALENDAR, SITTING, SEASON, LIKENESS, CATEGORY, WORDS, DRIFT, FAMILIARITY, UNRATED, POPULARITY, CONSTANT = (
    range(12)
)
TERMS = 12
# The weights before any held-out rating is seen, and how far the truth may lie from them.
_USUAL = np.array([1, 1, 1, 1, 0.5, 0.4, 0.3, 1, 0, 0, 0, 0], np.float32)
_LEEWAY = np.array([0.15, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.3, 0.3, 0.1, 0.02, 0.02])
_NEEDS = {
    LIKENESS: Term.LIKENESS,
    CATEGORY: Term.CATEGORIES,
    WORDS: Term.WORDS,
    DRIFT: Term.DRIFT,
    FAMILIARITY: Term.CHOICES,
}

# How many of a user's latest ratings pass their residuals on.
RECENT = 1024
_BLOCK = 16
_BLOCK_WIDTH = (0,) * _BLOCK
_DRIFT_PERIODS, _DRIFT_RIDGE = 2.0, 30.0


@dataclass(frozen=True)
class Corrections:
    weights: Floats
    # [items + 1, periods]: how each item was received then, against its usual.
    drift: Floats
    # For each tag, how telling it is that two items share it.
    rarity: Floats


def usual_weights(terms: frozenset[Term]) -> Floats:
    weights: Floats = _USUAL * _in_use(terms)
    return weights


def fit_weights(columns: Floats, left: Floats, terms: frozenset[Term]) -> Floats:
    """The weights whose `columns` [ratings, terms] best explain what eq. 2 has `left`."""
    usual, design = usual_weights(terms), columns.astype(np.float64) * _in_use(terms)
    error = left - design @ usual
    # One user's ratings err together, so they are worth fewer than their number.
    ridge = np.diag(3 * (np.mean(error**2) + 1e-6) / _LEEWAY**2)
    weights: Floats = (usual + np.linalg.solve(design.T @ design + ridge, design.T @ error)).astype(np.float32)
    return weights


def _in_use(terms: frozenset[Term]) -> Floats:
    return np.array(
        [bool(terms) and (term not in _NEEDS or _NEEDS[term] in terms) for term in range(TERMS)], np.float32
    )


def smooth_drift(weights: Floats, residuals: Floats) -> Floats:
    """From each item's sums by period, of weights and of weighted residuals."""
    apart = np.abs(np.subtract.outer(np.arange(PERIODS), np.arange(PERIODS)))
    nearness = np.exp(-apart / _DRIFT_PERIODS).astype(np.float32)
    drift: Floats = residuals @ nearness / (weights @ nearness + np.float32(_DRIFT_RIDGE))
    return drift


@step
def _find(keys: Nums, tag: int) -> int:
    """The place of a tag in an open-addressed table, or the free place where it belongs."""
    place = (tag * 2654435761 >> 7) & (len(keys) - 1)
    while keys[place] != 0 and keys[place] != tag + 1:
        place = (place + 1) & (len(keys) - 1)
    return place


@kernel
def recall(
    slot: Nums, residual: Floats, features: Floats, starts: Longs, nums: Nums, values: Floats
) -> tuple[Floats, Nums, Floats]:
    """A user's residuals, laid out for `terms`.

    First in blocks of 16 ratings, [blocks, residual, weight and then each trait, 16]; then summed by tag.
    """
    first_trait, tags = features.shape[1] - DESCRIBING + 1, 0
    blocks = np.zeros((-(-len(slot) // _BLOCK), DESCRIBING + 1, _BLOCK), np.float32)
    for row in range(len(slot)):
        block, place, item = np.uint64(row // _BLOCK), np.uint64(row % _BLOCK), np.uint64(slot[row])
        blocks[block, 0, place], blocks[block, 1, place] = residual[row], 1
        for trait in range(DESCRIBING - 1):
            blocks[block, 2 + trait, place] = features[item, np.uint64(first_trait + trait)]
        tags += starts[slot[row] + 1] - starts[slot[row]]
    size = 2
    while 2 * size < 3 * tags + 2:
        size *= 2
    keys, sums = np.zeros(size, np.int32), np.zeros((size, 2), np.float32)
    for row in range(len(slot)):
        for entry in range(starts[slot[row]], starts[slot[row] + 1]):
            place = np.uint64(_find(keys, nums[entry]))
            keys[place] = nums[entry] + 1
            sums[place, 0] += values[entry] * residual[row]
            sums[place, 1] += values[entry]
    return blocks, keys, sums


@step
def _likeness(blocks: Floats, features: Floats, item: int) -> tuple[float, float]:
    """With each rating weighted by ((1 + cosine) / 2)^8: the shrunk mean residual, and the root mean weight."""
    first_trait = features.shape[1] - DESCRIBING + 1
    above, below, rated = zeros(_BLOCK_WIDTH), zeros(_BLOCK_WIDTH), zeros(_BLOCK_WIDTH)
    for block in range(len(blocks)):
        top = block * (DESCRIBING + 1)
        near = load(blocks, top + 1, _BLOCK_WIDTH)
        rated = rated + near
        for trait in range(DESCRIBING - 1):
            near = (
                near
                + load(blocks, top + 2 + trait, _BLOCK_WIDTH)
                * features[np.uint64(item), np.uint64(first_trait + trait)]
            )
        near = near * 0.5
        for _ in range(3):
            near = near * near
        above, below = above + near * load(blocks, top, _BLOCK_WIDTH), below + near
    return float(total(above) / (total(below) + 3)), float(np.sqrt(total(below) / (total(rated) + 3)))


@kernel
def terms(
    item: Nums,
    at: Longs,
    last_rated: int,
    leanings: Floats,
    mood: Floats,
    blocks: Floats,
    keys: Nums,
    sums: Floats,
    features: Floats,
    counts: Nums,
    first_rated: Longs,
    drift: Floats,
    edges: Longs,
    by_period: Floats,
    by_age: Floats,
    fade: Floats,
    starts: Longs,
    nums: Nums,
    values: Floats,
    rarity: Floats,
    categories: int,
    width: Width,
) -> tuple[Nums, Floats]:
    """Each item's row in the tables, and [items, TERMS]. `at` is one moment for all, or one for each."""
    slots, result = np.empty(len(item), np.int32), np.zeros((len(item), TERMS), np.float32)
    period, sitting, season = 0, 0.0, 0.0
    for n in range(len(item)):
        slot = slots[n] = slot_of(item[n], len(counts) - 1)
        when = at[min(n, len(at) - 1)]
        if n < len(at):
            # Within the first minute nothing fades, so that replies moments apart agree.
            period, gap, sitting, season = period_of(when, edges), gap_bin(max(when - last_rated, MINUTE)), 0.0, 0.0
            for c in range(MOODS // 2):
                sitting += mood[c] * fade[gap, c]
                season += mood[c + MOODS // 2] * fade[gap, c + MOODS // 2]
        result[n, LEANINGS] = total(load(features, slot, width) * load(leanings, 0, width))
        result[n, CALENDAR] = by_period[period] + by_age[age_of(when, first_rated[slot])]
        result[n, SITTING], result[n, SEASON] = sitting, season
        result[n, LIKENESS], result[n, FAMILIARITY] = _likeness(blocks, features, slot)
        for entry in range(starts[slot], starts[slot + 1]):
            place, tag = np.uint64(_find(keys, nums[entry])), nums[entry]
            result[n, CATEGORY if tag < categories else WORDS] += (
                values[entry] * rarity[tag] * sums[place, 0] / (sums[place, 1] + 4)
            )
        result[n, DRIFT], result[n, UNRATED] = drift[slot, period], counts[slot] == 0
        result[n, POPULARITY], result[n, CONSTANT] = features[slot, len(width) - DESCRIBING], 1
    return slots, result
