"""The map of acquired tastes and the tables beside it, for a search and its filters."""

from typing import Any

import numpy as np
from pydantic import Field

from aftertaste.charts.style import SERIES, Figure, thin
from aftertaste.charts.tastes import MOST_HIGHLIGHTS, taste_map
from aftertaste.model.data.scale import Scale
from aftertaste.model.interface import Shifts
from aftertaste.model.kernels.arrays import Bools, Longs, Nums
from aftertaste_service.http.inputs import InCategories, Params, Text
from aftertaste_service.live.model import Serving

MARKS = 2_500  # a browser draws this many in about a tenth of a second
_ROWS = 10
_FOUND_ROWS = 25
_LARGE_CATEGORIES = 30
_SLIGHT = 0.05  # of the scale


class TasteParams(Params):
    q: Text = ""
    category: InCategories
    min_ratings: int = Field(5, ge=1, lt=2**31)


def strength(serving: Serving) -> dict[str, bool]:
    """Levels can differ in other ways, such as how steady ratings are, while items shift little or not at all."""
    model = serving.model
    clear = np.abs(model.shifts.shift[_clear(model.shifts)])
    return {"shifts": len(clear) > 0, "large_shifts": bool((clear >= _slight(model.scale)).any())}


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
        mapped[thin(model.means[mapped], model.shifts.shift[mapped], model.counts[mapped], MARKS)], marked
    )
    return {
        "figure": _map(serving, shown, marked, params.category) if len(shown) else None,
        "items": len(mapped),
        "thinned": len(mapped) > MARKS,
        "clear": int(_clear(model.shifts)[mapped].sum()),
        "experts": item_rows(serving, rising[:_ROWS]),
        "beginners": item_rows(serving, falling[:_ROWS]),
        "best_rated": item_rows(serving, mapped[np.argsort(-model.means[mapped], kind="stable")[:_ROWS]]),
        "most_rated": item_rows(serving, mapped[np.argsort(-model.counts[mapped], kind="stable")[:_ROWS]]),
        "matches": len(found),
        "found": item_rows(serving, found[:_FOUND_ROWS]),
    }


def _slight(scale: Scale) -> float:
    return _SLIGHT * (scale.high - scale.low)


def _clear(shifts: Shifts) -> Bools:
    return (shifts.low > 0) | (shifts.high < 0)


def _search(serving: Serving, text: str, allowed: Bools) -> Longs:
    if not text.strip():
        return np.zeros(0, np.int64)
    found, exact = serving.catalogue.search(text)
    found = found[np.lexsort((-serving.model.counts[found], ~exact))]
    return found[allowed[found]].astype(np.int64)


def _map(serving: Serving, shown: Longs, marked: Longs, chosen: list[str]) -> Figure:
    model, catalogue, nums = serving.model, serving.catalogue, shown.tolist()
    coloured = chosen or serving.derived(_telling_categories)
    # An item has one colour, however many categories it is in.
    categories = [min(catalogue.categories_of(num), key=lambda name: name not in coloured, default="") for num in nums]
    figure = taste_map(
        model.means[shown],
        model.shifts.shift[shown],
        model.counts[shown],
        [catalogue.names[num] for num in nums],
        categories,
        ids=[catalogue.ids[num] for num in nums],
        highlight=np.isin(shown, marked),
        coloured=coloured or None,
    )
    # An axis fitted to negligible shifts would make them look large.
    if np.abs(model.shifts.shift[shown]).max() < (reach := _slight(model.scale)):
        figure["layout"]["yaxis"]["range"] = [-reach, reach]
    return figure


def _telling_categories(serving: Serving) -> list[str]:
    """The large ones that shift furthest each way. Where too few shift, none: the map then colours the largest."""
    shifts, members = serving.model.category_shifts, serving.model.categories
    largest = np.argsort(-np.bincount(members.nums), kind="stable")[:_LARGE_CATEGORIES]
    clear = largest[_clear(shifts)[largest]]
    order = [members.names[num] for num in clear[np.argsort(-shifts.shift[clear], kind="stable")].tolist()]
    each_way = len(SERIES) // 2
    return order[:each_way] + order[-each_way:] if len(order) >= 2 * each_way else []


def item_rows(serving: Serving, nums: Longs | Nums) -> list[dict[str, Any]]:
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
