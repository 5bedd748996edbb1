"""The map of acquired tastes and the tables beside it, for a search and its filters."""

from typing import Any

import numpy as np
from pydantic import Field

from aftertaste.charts.style import SERIES, Figure, thin
from aftertaste.charts.tastes import MOST_HIGHLIGHTS, taste_map
from aftertaste.model.data.scale import Scale
from aftertaste.model.interface import Shifts
from aftertaste.model.kernels.arrays import Bools, Longs, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters
from aftertaste.queries.lists import search
from aftertaste.queries.tastes import AcquiredTaste, Direction, acquired_tastes, item_shifts
from aftertaste_service.http.inputs import InCategories, Params, Text

MARKS = 2_500  # a browser draws this many in about a tenth of a second
_ROWS = 10
_FOUND_ROWS = 25
_LARGE_CATEGORIES = 30
_SLIGHT = 0.05  # of the scale


class TasteParams(Params):
    q: Text = ""
    category: InCategories
    min_ratings: int = Field(5, ge=1, lt=2**31)


def strength(engine: Engine) -> dict[str, bool]:
    """Levels can differ in other ways, such as how steady ratings are, while items shift little or not at all."""
    model = engine.model
    clear = np.abs(model.shifts.shift[_clear(model.shifts)])
    return {
        "intervals": model.shifts.low is not None,
        "shifts": len(clear) > 0,
        "large_shifts": bool((clear >= _slight(model.scale)).any()),
    }


def tastes(engine: Engine, params: TasteParams) -> dict[str, Any]:
    model, catalogue = engine.model, engine.catalogue
    filters = Filters(params.category or None)
    allowed = filters.allowed(catalogue)
    mapped = np.flatnonzero(allowed & (model.counts >= params.min_ratings))
    found = search(catalogue, engine, params.q, allowed) if params.q.strip() else np.zeros(0, np.int32)
    # A search finds an item however few its ratings, but one with none has no mean to be drawn at.
    marked = found[model.counts[found] > 0][:MOST_HIGHLIGHTS]
    shown = np.union1d(
        mapped[thin(model.means[mapped], model.shifts.shift[mapped], model.counts[mapped], MARKS)], marked
    )

    def favourites(direction: Direction) -> list[AcquiredTaste]:
        return [
            row for row in acquired_tastes(engine, direction, params.min_ratings, filters).top(_ROWS) if row["shift"]
        ]

    return {
        "figure": _map(engine, shown, marked, params.category) if len(shown) else None,
        "items": len(mapped),
        "thinned": len(mapped) > MARKS,
        "clear": None if model.shifts.low is None else int(_clear(model.shifts)[mapped].sum()),
        "experts": favourites("experts"),
        "beginners": favourites("beginners"),
        "best_rated": item_shifts(engine, mapped[np.argsort(-model.means[mapped], kind="stable")[:_ROWS]]),
        "most_rated": item_shifts(engine, mapped[np.argsort(-model.counts[mapped], kind="stable")[:_ROWS]]),
        "matches": len(found),
        "found": item_shifts(engine, found[:_FOUND_ROWS]),
    }


def _slight(scale: Scale) -> float:
    return _SLIGHT * (scale.high - scale.low)


def _clear(shifts: Shifts) -> Bools:
    low, high = shifts.bounds
    return (low > 0) | (high < 0)


def _map(engine: Engine, shown: Longs, marked: Nums, chosen: list[str]) -> Figure:
    model, catalogue, nums = engine.model, engine.catalogue, shown.tolist()
    coloured = chosen or engine.derived(_telling_categories)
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


def _telling_categories(engine: Engine) -> list[str]:
    """The large ones that shift furthest each way. Where too few shift, none: the map then colours the largest."""
    shifts, members = engine.model.category_shifts, engine.model.categories
    largest = np.argsort(-np.bincount(members.nums), kind="stable")[:_LARGE_CATEGORIES]
    clear = largest[_clear(shifts)[largest]]
    order = [members.names[num] for num in clear[np.argsort(-shifts.shift[clear], kind="stable")].tolist()]
    each_way = len(SERIES) // 2
    return order[:each_way] + order[-each_way:] if len(order) >= 2 * each_way else []
