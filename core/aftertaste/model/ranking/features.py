"""The numbers that describe one user's candidates, a row for each feature."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import prefetch
from aftertaste.model.ranking import evidence as profile
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.kin import kin_of
from aftertaste.model.ranking.shortlist import LINKS, recency, shortlist
from aftertaste.model.ranking.trends import COLUMNS as TRENDS
from aftertaste.model.ranking.words import name_matches
from aftertaste.values import DAY

# Logarithms: the item's links from the user's history, its trends, and how its categories and name match.
LINK_LATEST, LINK_RECENT, LINK_LIKED, LINK_ALL = range(4)
COUNT, HEAT_DAYS, HEAT_WEEKS, HEAT_MONTHS, AGE = range(4, 9)
CATEGORY_LATEST, CATEGORY_ALL, MAINSTREAM, NAME = range(9, 13)
# How it is rated, and how far it is from what the user has been choosing.
QUALITY, COUNT_DISTANCE, AGE_DISTANCE, QUALITY_DISTANCE = range(13, 17)
# The same for all of a user's candidates, so they act only by changing what the others count for.
USER_COUNT, USER_AGE, USER_QUALITY, USER_GAP, USER_PACE, USER_RATINGS = range(17, 23)
FEATURES = 23

NO_ITEMS = np.zeros(0, np.int32)
_NO_TRENDS = np.zeros((0, TRENDS), np.float32)
_LATELY = 20  # the ratings that say what kind of item a user has been choosing
_CATEGORY_HISTORY = 100
# Added before each logarithm is taken: about the least value that tells anything.
_FLOORS = np.array([0.0007, 0.001, 0.0004, 0.001, 1, 0.01, 0.03, 0.1, 1, 0.1, 0.1, 0.1, 1], np.float32)


class Candidates(NamedTuple):
    """A user's shortlist, which is the first `listed` items, followed by any others that were asked about."""

    items: Nums
    listed: int
    features: Floats  # [FEATURES, items and some spare columns]
    sources: Nums  # the rated item that leads to each most strongly, or -1
    habits: Floats  # [categories, 2]: the root of each one's share of the user's choices, lately and overall
    usual: float  # the user's mean rating


def candidates(
    evidence: Evidence, categories: Categories, history: History, level: int, at: int, extra: Nums = NO_ITEMS
) -> Candidates:
    log = evidence.log
    past = at < log.end
    known = log.known(at) if past else 0
    items, links, sources, listed, usual = shortlist(
        history.item,
        history.rating,
        *evidence.neighbours,
        log.leaders(known) if past else evidence.leaders,
        evidence.favourites[level - 1],
        kin_of(history.item, *evidence.kin),
        extra,
        evidence.mean,
        evidence.deviation,
    )
    features, habits = _describe(
        items,
        links,
        name_matches(items, history.item, *evidence.words),
        history.item,
        history.time,
        # Stopping the clock at the snapshot's end keeps a list still while nothing new is known.
        at if past else log.end,
        evidence.profiles,
        log.trends(np.concatenate((items, history.item[-_LATELY:])), known) if past else _NO_TRENDS,
        categories.starts,
        categories.nums,
        len(categories.names),
    )
    return Candidates(items, listed, features, sources, habits, usual)


@step
def _take_logs(values: Floats, bits: Nums, count: int) -> None:
    """Natural logarithms of positive values, in place and to within 0.002, in a form that vectorises."""
    for k in range(count):
        octave = np.float32(np.int32((bits[k] >> 23) - 127))
        rest = np.float32(np.int32(bits[k] & 0x7FFFFF)) * np.float32(2.0**-23)
        series = rest * (np.float32(0.98620) + rest * (np.float32(-0.40775) + rest * np.float32(0.11470)))
        values[k] = octave * np.float32(0.69315) + series


@step
def _find_habits(rated: Nums, starts: Longs, nums: Nums, habits: Floats) -> None:
    lately = overall = 0.0
    for back in range(min(_CATEGORY_HISTORY, len(rated))):
        item = rated[len(rated) - 1 - back]
        if 0 <= item < len(starts) - 1:
            short, long = recency(back)
            lately, overall = lately + short + long, overall + 1
            part = 1 / (starts[item + 1] - starts[item])
            for entry in range(starts[item], starts[item + 1]):
                habits[nums[entry], 0] += (short + long) * part
                habits[nums[entry], 1] += part
    for category in range(len(habits)):
        if habits[category, 1]:
            habits[category, 0] = np.sqrt(habits[category, 0] / lately)
            habits[category, 1] = np.sqrt(habits[category, 1] / overall)


@kernel
def _describe(
    items: Nums,
    links: Floats,
    names: Floats,
    rated: Nums,
    time: Longs,
    at: int,
    profiles: Floats,
    past_trends: Floats,
    category_starts: Longs,
    category_nums: Nums,
    categories: int,
) -> tuple[Floats, Floats]:
    """`past_trends` is empty for the present, or else has a row for each item and then for the latest rated ones."""
    size, latest, unknown = len(items), min(_LATELY, len(rated)), len(profiles) - 1
    for k in range(size):
        prefetch(profiles, min(items[k], unknown) * profile.COLUMNS)
        prefetch(category_starts, items[k])
    habits = np.zeros((categories, 2), np.float32)
    _find_habits(rated, category_starts, category_nums, habits)

    # The latest rated items are described in further columns, to learn what the user tends to choose.
    width = (size + latest + 31) // 32 * 32
    flat = np.zeros(FEATURES * width, np.float32)
    x = flat.reshape(FEATURES, width)
    for k in range(size + latest):
        item = items[k] if k < size else rated[len(rated) - latest - size + k]
        row = np.uint32(item if 0 <= item < unknown else unknown)
        for column in range(TRENDS):
            x[COUNT + column, k] = past_trends[k, column] if len(past_trends) else profiles[row, column]
        x[QUALITY, k] = profiles[row, profile.QUALITY]
        x[MAINSTREAM, k] = profiles[row, profile.MAINSTREAM]
    for k in range(size):
        for column in range(LINKS):
            x[column, k] = links[k, column]
        x[NAME, k] = names[k]
        first, stop = category_starts[items[k]], category_starts[items[k] + 1]
        part = np.float32(1) / np.sqrt(np.float32(stop - first))
        for entry in range(first, stop):
            x[CATEGORY_LATEST, k] += habits[category_nums[entry], 0] * part
            x[CATEGORY_ALL, k] += habits[category_nums[entry], 1] * part
    for feature in range(QUALITY):
        for k in range(width):
            x[feature, k] += _FLOORS[feature]
    _take_logs(flat, flat.view(np.int32), QUALITY * width)

    count = age = quality = gap = pace = 0.0
    total = 1e-9
    for back in range(latest):
        short, long = recency(back)
        weight, k = short + long, size + latest - 1 - back
        total += weight
        count += weight * x[COUNT, k]
        age += weight * x[AGE, k]
        quality += weight * x[QUALITY, k]
    if latest:
        gap = np.log(0.003 + min(max(0, at - time[len(time) - 1]) / DAY, 365))
        pace = np.log(0.003 + (time[len(time) - 1] - time[max(0, len(time) - 10)]) / DAY)
    user = (count / total, age / total, quality / total, gap, pace, np.log(1.0 + min(len(rated), 1000)))
    for column in range(len(user)):
        for k in range(width):
            x[USER_COUNT + column, k] = user[column]
    for column, feature in enumerate((COUNT, AGE, QUALITY)):
        for k in range(width):
            x[COUNT_DISTANCE + column, k] = abs(x[feature, k] - np.float32(user[column]))
    return x, habits
