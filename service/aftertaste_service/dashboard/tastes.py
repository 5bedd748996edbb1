"""Acquired tastes for an editor: tables of items and categories, their CSV, and the map."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field
lazy import polars as pl

from aftertaste.charts.style import SERIES, Figure, thin
from aftertaste.charts.tastes import MOST_HIGHLIGHTS, taste_map
from aftertaste.model.kernels.arrays import Bools, Longs, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.lists import search
from aftertaste.queries.tastes import CategoryShift, category_shifts, item_shifts
from aftertaste.values import Attribute
from aftertaste_service.dashboard.claims import USUAL_MINIMUM, directions, slight
from aftertaste_service.http.filters import FilterParams
from aftertaste_service.http.inputs import Limit, Params, Text
lazy from aftertaste.files.writing import csv_bytes

MARKS = 2_500  # a browser draws this many in about a tenth of a second
_LARGE_CATEGORIES = 30
_MOST_OFFERED = 1_000  # categories, or values of one attribute
_OF_CHANGE = ("verdict", "beginner_rating", "expert_rating", "shift", "low", "high")


class TableParams(Params):
    sort: Literal["name", "verdict", "beginner_rating", "expert_rating", "shift", "mean_rating", "ratings"] = "shift"
    ascending: bool = False
    limit: Limit = 20


class TasteParams(TableParams, FilterParams):
    q: Text = ""
    min_ratings: int = Field(USUAL_MINIMUM, ge=0, lt=2**31)
    show: Literal["acquired", "outgrown", "all"] = "all"


def item_table(engine: Engine, params: TasteParams) -> dict[str, Any]:
    """`unfiltered` is how many items the search would find with no filter."""
    passing, listed = _passing(engine, params), _listed(engine, params)
    direction = directions(engine)[passing]
    return {
        "rows": item_shifts(engine, listed[: params.limit]),
        "total": len(listed),
        "counts": {"acquired": int((direction > 0).sum()), "outgrown": int((direction < 0).sum()), "all": len(passing)},
        "unfiltered": len(_found(engine, params.q, engine.catalogue.visible)),
    }


def categories_in_order(engine: Engine, params: TableParams) -> list[CategoryShift]:
    def key(row: Mapping[str, Any]) -> Any:
        if params.sort == "verdict":
            return {"acquired": 1, "outgrown": -1}.get(row["verdict"], 0), row["shift"]
        return row["category"].casefold() if params.sort == "name" else row.get(params.sort, 0)

    return sorted(category_shifts(engine), key=key, reverse=not params.ascending)


def items_csv(engine: Engine, params: TasteParams) -> bytes:
    """Every row, with a column for each attribute."""
    rows = item_shifts(engine, _listed(engine, params))
    own = ("item", "name", "categories", *_figures(engine), "mean_rating")
    columns = _columns(rows, own) | {"categories": ["|".join(row["categories"]) for row in rows]}
    for name in dict.fromkeys(name for row in rows for name in row["attributes"]):
        # A header is users' text too, and with a prefix no spreadsheet takes it for a formula.
        columns[f"attribute.{name}"] = [_cell(row["attributes"].get(name)) for row in rows]
    return _csv(columns)


def categories_csv(engine: Engine, params: TableParams) -> bytes:
    return _csv(_columns(categories_in_order(engine, params), ("category", "items", *_figures(engine))))


def filter_choices(engine: Engine) -> dict[str, Any]:
    """The most rated categories, and each attribute's commonest values."""
    catalogue = engine.catalogue
    values: dict[str, Counter[str]] = defaultdict(Counter)
    numeric: set[str] = set()
    for num in np.flatnonzero(catalogue.visible).tolist():
        for name, value in catalogue.attributes[num].items():
            seen = values[name]
            if isinstance(value, bool):
                seen[str(value).lower()] += 1
            elif isinstance(value, int | float):
                numeric.add(name)
            else:
                seen.update([value] if isinstance(value, str) else value)
    largest = sorted(category_shifts(engine), key=lambda row: -row["ratings"])[:_MOST_OFFERED]
    return {
        "categories": sorted(row["category"] for row in largest),
        "attributes": [
            {"name": name, "numeric": name in numeric, "values": [each for each, _ in seen.most_common(_MOST_OFFERED)]}
            for name, seen in sorted(values.items())
        ],
    }


def item_map(engine: Engine, params: TasteParams) -> dict[str, Any]:
    """What the filters let through, with a ring around what the search finds."""
    model, shifts = engine.model, engine.model.shifts
    mapped = _passing(engine, params.model_copy(update={"q": "", "min_ratings": max(params.min_ratings, 1)}))
    found = _passing(engine, params) if params.q.strip() else mapped[:0]
    # One with no ratings has no mean to be drawn at.
    marked = found[model.counts[found] > 0][:MOST_HIGHLIGHTS]
    shown = np.union1d(mapped[thin(model.means[mapped], shifts.shift[mapped], model.counts[mapped], MARKS)], marked)
    return {
        "figure": _map(engine, shown, marked, params.category) if len(shown) else None,
        "items": len(mapped),
        "thinned": len(mapped) > MARKS,
    }


def _found(engine: Engine, text: str, among: Bools) -> Nums:
    return search(engine.catalogue, engine, text, among) if text.strip() else np.flatnonzero(among).astype(np.int32)


def _passing(engine: Engine, params: TasteParams) -> Nums:
    found = _found(engine, params.q, params.filters(engine.catalogue).allowed(engine.catalogue))
    return found[engine.model.counts[found] >= params.min_ratings]


def _listed(engine: Engine, params: TasteParams) -> Nums:
    model, items = engine.model, _passing(engine, params)
    if params.show != "all":
        items = items[directions(engine)[items] == (1 if params.show == "acquired" else -1)]
    keys: list[Any]
    match params.sort:
        case "name":
            keys = [engine.derived(_alphabetical_places)]
        case "verdict":
            keys = [model.shifts.shift, directions(engine)]
        case "mean_rating":
            keys = [np.where(model.counts > 0, model.means, np.nan)]
        case name:
            keys = [getattr(model.shifts, name)]
    return items[np.lexsort([key[items] if params.ascending else -key[items] for key in keys])]


def _alphabetical_places(engine: Engine) -> Longs:
    names = [name.casefold() for name in engine.catalogue.names]
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _figures(engine: Engine) -> tuple[str, ...]:
    return ("ratings",) if engine.model.progression is False else (*_OF_CHANGE, "ratings")


def _columns(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, list[Any]]:
    return {name: [round(cell, 3) if isinstance(cell := row[name], float) else cell for row in rows] for name in names}


def _cell(value: Attribute | None) -> Attribute | None:
    return "|".join(value) if isinstance(value, list) else value


def _csv(columns: Mapping[str, list[Any]]) -> bytes:
    # Without the byte order mark, Excel takes the file for a legacy encoding.
    return "\ufeff".encode() + csv_bytes(pl.DataFrame(columns, strict=False))


def _map(engine: Engine, shown: Nums, marked: Nums, chosen: list[str]) -> Figure:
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
    if np.abs(model.shifts.shift[shown]).max() < (reach := slight(model.scale)):
        figure["layout"]["yaxis"]["range"] = [-reach, reach]
    return figure


def _telling_categories(engine: Engine) -> list[str]:
    """The large ones that shift furthest each way. Where too few shift, none: the map then colours the largest."""
    shifts, members = engine.model.category_shifts, engine.model.categories
    largest = np.argsort(-np.bincount(members.nums), kind="stable")[:_LARGE_CATEGORIES]
    low, high = shifts.bounds
    clear = largest[((low > 0) | (high < 0))[largest]]
    order = [members.names[num] for num in clear[np.argsort(-shifts.shift[clear], kind="stable")].tolist()]
    each_way = len(SERIES) // 2
    return order[:each_way] + order[-each_way:] if len(order) >= 2 * each_way else []
