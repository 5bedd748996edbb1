"""Filters, variety and pages, for any list that has a few likely items and a way to score the rest."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.ranking.query import Query

type Scorer = Callable[[Nums], Floats]
_CROWDING = 1.5


class Tier(NamedTuple):
    """Items whose scores, once lifted, are above those of every later tier."""

    items: Nums
    scores: Floats
    lift: float


def find_page(
    query: Query,
    categories: Categories,
    *,
    tiers: Iterable[Tier],
    score_rest: Scorer,
    predict: Scorer,
    barred: Nums,
) -> tuple[Nums, Floats]:
    """The page's items and scores. No score may be negative.

    The rest of the catalogue is scored only if the tiers do not fill the page.
    """
    wanted = query.offset + query.limit
    if query.exclude is not None:
        barred = np.concatenate((barred, query.exclude))
    open_to = np.ones(categories.items, np.bool_) if query.allowed is None else query.allowed.copy()
    if query.candidates is not None:
        given = np.zeros_like(open_to)
        given[_within(query.candidates, len(given))] = True
        open_to &= given
    open_to[_within(barred, len(open_to))] = False

    items, scores = np.zeros(0, np.int32), np.zeros(0, np.float32)

    def add(more: Nums, their_scores: Floats, lift: float) -> None:
        nonlocal items, scores
        if query.min_rating is not None and len(more):
            good = predict(more) >= query.min_rating
            more, their_scores = more[good], their_scores[good]
        their_scores = (_varied(more, their_scores, categories) if query.variety else their_scores) + np.float32(lift)
        order = best_first(more, their_scores, wanted - len(items))
        items, scores = np.concatenate((items, more[order])), np.concatenate((scores, their_scores[order]))

    for tier in tiers:
        if len(items) < wanted:
            kept = open_to[tier.items]
            open_to[tier.items] = False
            add(tier.items[kept], tier.scores[kept], tier.lift)
    if len(items) < wanted and len(rest := np.flatnonzero(open_to).astype(np.int32)):
        add(rest, score_rest(rest), 0)
    return items[query.offset :], scores[query.offset :]


def best_first(items: Nums, scores: Floats, count: int) -> Longs:
    """The places of the `count` highest scores, which are not negative. Ties go to the lower item number."""
    keys = -scores.view(np.int32).astype(np.int64) << 32 | items
    if 0 < count < len(keys) // 4:
        some = np.argpartition(keys, count)[:count]
        return some[np.argsort(keys[some])]
    return np.argsort(keys)[:count]


def _within(items: Nums, catalogue: int) -> Nums:
    return items[(items >= 0) & (items < catalogue)]


def _varied(items: Nums, scores: Floats, categories: Categories) -> Floats:
    """Lower each score by the number of better items in its categories."""
    order = best_first(items, scores, len(items))
    rank, category = entries(categories, items[order])
    by_category = np.argsort(category, kind="stable")
    grouped = category[by_category]
    ahead = np.arange(len(grouped)) - np.searchsorted(grouped, grouped)
    sizes = np.maximum(np.bincount(rank, minlength=len(items)), 1)
    varied = scores.copy()
    varied[order] /= (1 + np.bincount(rank[by_category], ahead, len(items)) / sizes) ** _CROWDING
    return varied


def entries(categories: Categories, items: Nums) -> tuple[Longs, Nums]:
    """`(place in items, category)` for every category of each of the items."""
    first = categories.starts[items]
    sizes = categories.starts[items + 1] - first
    place = np.repeat(np.arange(len(items)), sizes)
    return place, categories.nums[np.arange(len(place)) + (first - np.cumsum(sizes) + sizes)[place]]
