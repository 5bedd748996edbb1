"""Filters, variety and pages, for any list that has a few likely items and a way to score the rest."""

from collections.abc import Callable

import numpy as np

from aftertaste.model.arrays import Floats, Longs, Nums
from aftertaste.model.categories import Categories
from aftertaste.model.ranking.query import Query

Scorer = Callable[[Nums], Floats]
_CROWDING = 1.5


def find_page(
    query: Query,
    categories: Categories,
    *,
    first: tuple[Nums, Floats],
    lift: float,
    score_rest: Scorer,
    predict: Scorer,
    barred: Nums,
) -> tuple[Nums, Floats]:
    """The page's items and scores. No score may be negative, and none of the rest above `lift` plus one of the first.

    The rest of the catalogue is scored only if the first items do not fill the page.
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

    def best(items: Nums, scores: Floats, count: int, lift: float) -> tuple[Nums, Floats]:
        if query.min_rating is not None and len(items):
            good = predict(items) >= query.min_rating
            items, scores = items[good], scores[good]
        if query.variety:
            scores = _varied(items, scores, categories)
        scores = scores + np.float32(lift)
        order = best_first(items, scores, count)
        return items[order], scores[order]

    kept = open_to[first[0]]
    items, scores = best(first[0][kept], first[1][kept], wanted, lift)
    if len(items) < wanted:
        open_to[first[0]] = False
        rest = np.flatnonzero(open_to).astype(np.int32)
        if len(rest):
            more, their_scores = best(rest, score_rest(rest), wanted - len(items), 0)
            items, scores = np.concatenate((items, more)), np.concatenate((scores, their_scores))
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
