"""The served prediction: eq. 2 at the user's level, plus the weighted terms that `terms` names.

Three terms pass on what the model got wrong about the user's recent ratings to items that are alike: in their traits,
their categories, or the words of their names.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS, rating_at
from aftertaste.model.kernels.simd import load, prefetch, total, zeros
from aftertaste.model.served import terms as term
from aftertaste.model.served.layout import DESCRIBING, Masks, Widths
from aftertaste.model.served.mood import FADE, MOODS, gap_bin
from aftertaste.model.served.parameters import Calendar, Items
from aftertaste.model.served.time_features import NEVER, PERIODS, age_of, period_of, slot_of
from aftertaste.values import MINUTE

# How many of a user's latest ratings pass their residuals on.
_RECENT = 1024
_BLOCK = 16
_BLOCK_WIDTH = (0,) * _BLOCK
_TRAITS = DESCRIBING - 1
# A mean residual is shrunk as if by this many ratings with none.
_SHRINK = 4
# In a recent mean, a rating fades over this many later ones, and the mean is shrunk as if by that many.
_RECENT_MEAN_SPAN, _RECENT_MEAN_SHRINK = 20, 5


class TagRows(NamedTuple):
    """`Tags`, for kernels."""

    starts: Longs
    nums: Nums
    values: Floats
    categories: int
    first_attribute: int


class Predictor(NamedTuple):
    """What a prediction reads of the model."""

    items: Items
    calendar: Calendar
    masks: Masks
    widths: Widths
    corrections: term.Corrections
    tags: TagRows
    centre: float
    spread: float


class UserParameters(NamedTuple):
    """What it reads of the user: eq. 2's rows [1, levels, narrow], weights, last mood, and `recent_residuals`."""

    rows: Floats
    weights: Floats
    mood: Floats
    last_rated: int
    class_num: int
    # Standardised.
    recent_mean: float
    ratings: int
    blocks: Floats
    keys: Nums
    sums: Floats


@step
def _find(keys: Nums, tag: int) -> int:
    """The place of a tag in an open-addressed table, or the free place where it belongs."""
    place = (tag * 2654435761 >> 7) & (len(keys) - 1)
    while keys[np.uint64(place)] != 0 and keys[np.uint64(place)] != tag + 1:
        place = (place + 1) & (len(keys) - 1)
    return place


@kernel
def recent_mean(rating: Floats) -> float:
    total = weight = 0.0
    for row in range(max(len(rating) - 8 * _RECENT_MEAN_SPAN, 0), len(rating)):
        total, weight = total * (1 - 1 / _RECENT_MEAN_SPAN) + rating[row], weight * (1 - 1 / _RECENT_MEAN_SPAN) + 1
    return total / max(weight, 1)


@kernel
def recent_residuals(
    item: Nums, residual: Floats, features: Floats, starts: Longs, nums: Nums, values: Floats
) -> tuple[Floats, Nums, Floats]:
    """A user's latest residuals: in blocks of 16 as [blocks, residual, 1 and each trait, 16], and summed by tag."""
    item, residual = item[-_RECENT:], residual[-_RECENT:]
    first_trait, tags, unknown = features.shape[1] - _TRAITS, 0, len(features) - 1
    blocks = np.zeros((-(-len(item) // _BLOCK), 2 + _TRAITS, _BLOCK), np.float32)
    for row in range(len(item)):
        block, place, slot = np.uint64(row // _BLOCK), np.uint64(row % _BLOCK), slot_of(item[row], unknown)
        tags += starts[slot + 1] - starts[slot]
        prefetch(nums, starts[slot])
        prefetch(values, starts[slot])
        blocks[block, 0, place], blocks[block, 1, place] = residual[row], 1
        for trait in range(_TRAITS):
            blocks[block, 2 + trait, place] = features[np.uint64(slot), np.uint64(first_trait + trait)]
    size = 2
    while 4 * size < 5 * tags + 4:
        size *= 2
    keys, sums = np.zeros(size, np.int32), np.zeros((size, 2), np.float32)
    for row in range(len(item)):
        slot = slot_of(item[row], unknown)
        for entry in range(np.uint64(starts[slot]), np.uint64(starts[slot + 1])):
            place = np.uint64(_find(keys, nums[entry]))
            keys[place] = nums[entry] + 1
            sums[place, 0] += values[entry] * residual[row]
            sums[place, 1] += values[entry]
    return blocks, keys, sums


@step
def _likeness(blocks: Floats, features: Floats, item: int) -> tuple[float, float]:
    """With each rating weighted by ((1 + cosine) / 2)^8: the shrunk mean residual, and the root mean weight."""
    first_trait = features.shape[1] - _TRAITS
    above, below, rated = zeros(_BLOCK_WIDTH), zeros(_BLOCK_WIDTH), zeros(_BLOCK_WIDTH)
    for block in range(len(blocks)):
        top = block * (2 + _TRAITS)
        near = load(blocks, top + 1, _BLOCK_WIDTH)
        rated = rated + near
        for trait in range(_TRAITS):
            near = (
                near
                + load(blocks, top + 2 + trait, _BLOCK_WIDTH)
                * features[np.uint64(item), np.uint64(first_trait + trait)]
            )
        near = near * 0.5
        for _ in range(3):
            near = near * near
        above, below = above + near * load(blocks, top, _BLOCK_WIDTH), below + near
    return float(total(above) / (total(below) + _SHRINK)), float(np.sqrt(total(below) / (total(rated) + _SHRINK)))


@kernel
def predictions(
    model: Predictor, user: UserParameters, item: Nums, at: Longs, first: int, stop: int
) -> tuple[Floats, Floats]:
    """Ratings at the levels `first:stop` (from 0), and [items, TERMS]. `at` is one moment for all, or one for each."""
    ratings, terms = np.empty((len(item), stop - first), np.float32), np.zeros((len(item), term.TERMS), np.float32)
    # Taken out once: reaching into a nested tuple within the loop would count references to all of its arrays.
    alpha, by_level, features, _, _, first_rated = model.items
    edges, by_period, by_age = model.calendar
    weights, drift, rarity, debut, trained_until = model.corrections
    tag_starts, tag_nums, tag_values, categories, first_attribute = model.tags
    wide, narrow, masks = model.widths.wide, model.widths.narrow, model.masks
    unknown, states, lowest = len(features) - 1, len(alpha), user.class_num * user.rows.shape[1]
    preferences = load(user.weights, 0, wide) * load(masks.beyond_eq2, 0, wide) - load(masks.quality, 0, wide)
    on_shifts = load(user.weights, 0, wide) * load(masks.shifts, 0, wide)
    period, sitting, season = 0, 0.0, 0.0
    for n in range(len(item)):
        soon = slot_of(item[min(n + 4, len(item) - 1)], unknown)
        for element in range(0, len(wide), 16):
            prefetch(features, soon * len(wide) + element)
        prefetch(by_level, (soon * states + lowest + first) * len(narrow))
        prefetch(drift, soon * PERIODS + period)
        prefetch(tag_nums, tag_starts[soon])
        slot, when = slot_of(item[n], unknown), at[min(n, len(at) - 1)]
        if n < len(at):
            # Within the first minute nothing fades, so that replies moments apart agree.
            period, gap, sitting, season = (
                period_of(when, edges),
                gap_bin(max(when - user.last_rated, MINUTE)),
                0.0,
                0.0,
            )
            for c in range(MOODS // 2):
                sitting += user.mood[0, c] * FADE[gap, c]
                season += user.mood[0, c + MOODS // 2] * FADE[gap, c + MOODS // 2]
        terms[n, term.PREFERENCES] = total(load(features, slot, wide) * preferences)
        terms[n, term.SHIFTS] = total(load(features, slot, wide) * on_shifts)
        terms[n, term.CALENDAR] = by_period[period] + by_age[age_of(when, first_rated[slot])]
        terms[n, term.SITTING], terms[n, term.SEASON] = sitting, season
        terms[n, term.LIKENESS], terms[n, term.FAMILIARITY] = _likeness(user.blocks, features, slot)
        for entry in range(np.uint64(tag_starts[slot]), np.uint64(tag_starts[slot + 1])):
            tag = tag_nums[entry]
            place = np.uint64(_find(user.keys, tag))
            passed = tag_values[entry] * rarity[tag] * user.sums[place, 0] / (user.sums[place, 1] + _SHRINK)
            terms[
                n, term.CATEGORY if tag < categories else term.WORDS if tag < first_attribute else term.ATTRIBUTES
            ] += passed
        terms[n, term.DRIFT], terms[n, term.UNRATED] = drift[slot, period], first_rated[slot] == NEVER
        terms[n, term.POPULARITY], terms[n, term.CONSTANT] = features[slot, len(wide) - DESCRIBING], 1
        if first_rated[slot] == NEVER and when > trained_until:
            # It is more likely a new release than an item that nobody wants.
            terms[n, term.DEBUT] = debut[age_of(when, trained_until)]
            terms[n, term.UNRATED] = terms[n, term.POPULARITY] = 0
        usual = features[slot, ITEM_BIAS] + user.weights[USER_BIAS] + sitting + season
        terms[n, term.RECENT_MEAN] = (user.recent_mean - usual) * user.ratings / (user.ratings + _RECENT_MEAN_SHRINK)
        added = 0.0
        for t in range(term.TERMS):
            added += terms[n, t] * weights[t]
        for e in range(first, stop):
            eq2 = rating_at(alpha[lowest + e], user.rows, e, by_level, slot * states + lowest + e, narrow)
            ratings[n, e - first] = model.centre + model.spread * (eq2 + added)
    return ratings, terms
