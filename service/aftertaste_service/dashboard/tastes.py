"""The map of acquired tastes and the tables beside it, for a search and its filters."""

from typing import Any

import numpy as np
from pydantic import Field

from aftertaste.charts.style import Figure, thin
from aftertaste.charts.tastes import MOST_HIGHLIGHTS, taste_map
from aftertaste.model.arrays import Bools, Longs
from aftertaste_service.inputs import InCategories, Params, Text
from aftertaste_service.serving import Serving

_MARKS = 2_500  # a browser draws this many in about a tenth of a second
_ROWS = 10
_FOUND_ROWS = 25


class TasteParams(Params):
    q: Text = ""
    category: InCategories
    min_ratings: int = Field(5, ge=1, lt=2**31)


def tastes(serving: Serving, params: TasteParams) -> dict[str, Any]:
    model, catalogue = serving.model, serving.catalogue
    allowed = catalogue.allowed(params.category)
    mapped = np.flatnonzero(allowed & (model.counts >= params.min_ratings))
    by_shift = mapped[np.argsort(-model.shifts.shift[mapped], kind="stable")]
    rising = by_shift[model.shifts.shift[by_shift] > 0]
    falling = by_shift[model.shifts.shift[by_shift] < 0][::-1]
    found = _search(serving, params.q, allowed)
    # A search finds an item however few its ratings, but one with none has no mean to be drawn at.
    marked = found[model.counts[found] > 0][:MOST_HIGHLIGHTS]
    shown = np.union1d(
        mapped[thin(model.means[mapped], model.shifts.shift[mapped], model.counts[mapped], _MARKS)], marked
    )
    return {
        "figure": _map(serving, shown, marked, params.category) if len(shown) else None,
        "items": len(mapped),
        "thinned": len(mapped) > _MARKS,
        "clear": int(np.count_nonzero((model.shifts.low[mapped] > 0) | (model.shifts.high[mapped] < 0))),
        "experts": _rows(serving, rising[:_ROWS]),
        "beginners": _rows(serving, falling[:_ROWS]),
        "best_rated": _rows(serving, mapped[np.argsort(-model.means[mapped], kind="stable")[:_ROWS]]),
        "most_rated": _rows(serving, mapped[np.argsort(-model.counts[mapped], kind="stable")[:_ROWS]]),
        "matches": len(found),
        "found": _rows(serving, found[:_FOUND_ROWS]),
    }


def _search(serving: Serving, text: str, allowed: Bools) -> Longs:
    if not text.strip():
        return np.zeros(0, np.int64)
    found, exact = serving.catalogue.search(text)
    found = found[np.lexsort((-serving.model.counts[found], ~exact))]
    return found[allowed[found]].astype(np.int64)


def _map(serving: Serving, shown: Longs, marked: Longs, chosen: list[str]) -> Figure:
    model, catalogue, nums = serving.model, serving.catalogue, shown.tolist()
    # The map gives an item one colour: that of the chosen category, or else of its first.
    categories = [min(catalogue.categories_of(num), key=lambda name: name not in chosen, default="") for num in nums]
    return taste_map(
        model.means[shown],
        model.shifts.shift[shown],
        model.counts[shown],
        [catalogue.names[num] for num in nums],
        categories,
        ids=[catalogue.ids[num] for num in nums],
        highlight=np.isin(shown, marked),
    )


def _rows(serving: Serving, nums: Longs) -> list[dict[str, Any]]:
    catalogue, shifts = serving.catalogue, serving.model.shifts
    return [
        {
            "item": catalogue.ids[num],
            "name": catalogue.names[num],
            "categories": catalogue.categories_of(num),
            "ratings": int(shifts.ratings[num]),
            "mean_rating": serving.mean_rating(num),
            **{end: float(getattr(shifts, end)[num]) for end in ("shift", "low", "high")},
        }
        for num in nums.tolist()
    ]
