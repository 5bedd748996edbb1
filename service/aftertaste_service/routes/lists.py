"""Lists that are the same for everyone."""

from collections.abc import Callable
from typing import Annotated, Literal, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Nums
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste_service.http.inputs import InCategories, NotInCategories
from aftertaste_service.http.paging import Page, RankedPage
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.live.model import Serving

router = api_router("read", "Lists")

Shift = Annotated[float, Field(description="How much more experts like it than beginners do, against the usual item.")]


class AcquiredTasteParams(Page):
    direction: Literal["experts", "beginners"] = Field("experts", description="Whose favourites to list.")
    category: InCategories
    min_ratings: int = Field(5, ge=0, lt=2**31)


class ChartParams(RankedPage):
    category: InCategories
    exclude_category: NotInCategories


class AcquiredTaste(TypedDict):
    item: str
    name: str
    shift: Shift
    low: float
    high: float
    ratings: int
    mean_rating: float | None
    categories: list[str]


_SHIFT = {"shift": 0.62, "low": 0.41, "high": 0.83, "ratings": 318}


@example(
    model_version=12,
    progression=True,
    items=[{"item": "b204", "name": "Harbour Porter", **_SHIFT, "mean_rating": 4.1, "categories": ["Porter"]}],
    next=None,
)
class AcquiredTastes(TypedDict):
    model_version: int
    progression: bool
    items: list[AcquiredTaste]
    next: str | None


class CategoryShift(TypedDict):
    category: str
    items: int
    ratings: int
    shift: Shift
    low: float
    high: float


@example(model_version=12, categories=[{"category": "Porter", "items": 14, **_SHIFT}])
class CategoryShifts(TypedDict):
    model_version: int
    categories: list[CategoryShift]


class ChartEntry(TypedDict):
    item: str
    name: str
    score: float


@example(model_version=12, items=[{"item": "b17", "name": "Meadow Pils", "score": 912}], next=None)
class Chart(TypedDict):
    model_version: int
    items: list[ChartEntry]
    next: str | None


@router.get("/acquired-tastes")
def acquired_tastes(params: Annotated[AcquiredTasteParams, InQuery()], visit: CurrentVisit) -> AcquiredTastes:
    """Items by their shift, strongest first, with its 95% interval. One with no shift at all is in both directions."""
    serving, catalogue = visit.serving, visit.catalogue
    shifts, sign = serving.model.shifts, 1 if params.direction == "experts" else -1
    wanted = catalogue.allowed(params.category) & (shifts.ratings >= params.min_ratings) & (sign * shifts.shift >= 0)
    order = serving.derived(_by_shift)[::sign]
    listed = order[wanted[order]]
    rows, cursor = params.page(listed)
    return {
        "model_version": serving.version,
        "progression": serving.model.progression,
        "items": [
            {
                "item": catalogue.ids[num],
                "name": catalogue.names[num],
                "shift": float(shifts.shift[num]),
                "low": float(shifts.low[num]),
                "high": float(shifts.high[num]),
                "ratings": int(shifts.ratings[num]),
                "mean_rating": serving.mean_rating(num),
                "categories": catalogue.categories_of(num),
            }
            for num in listed[rows].tolist()
        ],
        "next": cursor,
    }


@router.get("/categories")
def categories(visit: CurrentVisit) -> CategoryShifts:
    """Every category that has a visible item, from the experts' favourite to the beginners'."""
    return visit.serving.derived(_category_shifts)


@router.get("/popular")
def popular(params: Annotated[ChartParams, InQuery()], visit: CurrentVisit) -> Chart:
    """The most rated items, as of the model's training. `score` is the number of ratings."""
    return _chart(visit.serving, visit.serving.ranker.popular, params)


@router.get("/trending")
def trending(params: Annotated[ChartParams, InQuery()], visit: CurrentVisit) -> Chart:
    """The items most rated lately, counted back from the latest rating up to `at` that the model was trained on."""
    return _chart(visit.serving, visit.serving.ranker.trending, params)


def _chart(serving: Serving, rank: Callable[[Model, int, Query], Ranked], params: ChartParams) -> Chart:
    catalogue, at = serving.catalogue, params.moment()
    allowed = catalogue.allowed(params.category, params.exclude_category)
    ranked = rank(serving.model, at, Query(limit=params.reach, allowed=allowed))
    rows, cursor = params.page(ranked.item, at)
    scored = zip(ranked.item[rows].tolist(), ranked.score[rows].tolist(), strict=True)
    return {
        "model_version": serving.version,
        "items": [{"item": catalogue.ids[num], "name": catalogue.names[num], "score": score} for num, score in scored],
        "next": cursor,
    }


def _by_shift(serving: Serving) -> Nums:
    return np.argsort(-serving.model.shifts.shift, kind="stable").astype(np.int32)


def _category_shifts(serving: Serving) -> CategoryShifts:
    members, shifts = serving.model.categories, serving.model.category_shifts
    sizes = np.bincount(members.nums[serving.catalogue.visible[members.owners]], minlength=len(members.names))
    return {
        "model_version": serving.version,
        "categories": [
            {
                "category": members.names[num],
                "items": int(sizes[num]),
                "ratings": int(shifts.ratings[num]),
                "shift": float(shifts.shift[num]),
                "low": float(shifts.low[num]),
                "high": float(shifts.high[num]),
            }
            for num in np.argsort(-shifts.shift, kind="stable").tolist()
            if sizes[num]
        ],
    }
