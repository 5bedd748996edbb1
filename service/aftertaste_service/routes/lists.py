"""Lists that are the same for everyone."""

from collections.abc import Callable
from typing import Annotated, TypedDict

from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.queries import lists, tastes
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters, UnknownCategories
from aftertaste.queries.lists import ChartEntry
from aftertaste.queries.onboarding import items_to_ask
from aftertaste.queries.rows import Listing, Row
from aftertaste.queries.tastes import AcquiredTaste, CategoryShift, Direction
from aftertaste_service.http.filters import FilterParams
from aftertaste_service.http.inputs import Limit
from aftertaste_service.http.paging import Page, RankedPage
from aftertaste_service.http.replies import ROW_EXAMPLE, example
from aftertaste_service.http.routing import CurrentVisit, api_router

router = api_router("read", "Lists")


class AcquiredTasteParams(Page, FilterParams):
    direction: Direction = Field("experts", description="Whose favourites to list.")
    min_ratings: int = Field(5, ge=0, lt=2**31)
    all: bool = Field(False, description="Every item that leans that way, whatever its verdict.")


class OnboardingParams(FilterParams):
    limit: Limit = 10


class ChartParams(RankedPage, FilterParams):
    pass


_SHIFT = {
    "shift": 0.62,
    "low": 0.41,
    "high": 0.83,
    "ratings": 318,
    "verdict": "acquired",
    "beginner_rating": 3.7,
    "expert_rating": 4.3,
}


@example(
    model_version=12,
    progression=True,
    items=[{**ROW_EXAMPLE, **_SHIFT}],
    unknown_categories=[],
    next=None,
)
class AcquiredTastes(TypedDict):
    model_version: int
    progression: bool | None
    items: list[AcquiredTaste]
    unknown_categories: UnknownCategories
    next: str | None


@example(model_version=12, categories=[{"category": "Porter", "items": 14, **_SHIFT}])
class CategoryShifts(TypedDict):
    model_version: int
    categories: list[CategoryShift]


@example(model_version=12, items=[{**ROW_EXAMPLE, "score": 318}], unknown_categories=[], next=None)
class Chart(TypedDict):
    model_version: int
    items: list[ChartEntry]
    unknown_categories: UnknownCategories
    next: str | None


@example(model_version=12, items=[dict(ROW_EXAMPLE)], unknown_categories=[])
class Onboarding(TypedDict):
    model_version: int
    items: list[Row]
    unknown_categories: UnknownCategories


@router.get("/acquired-tastes")
def acquired_tastes(params: Annotated[AcquiredTasteParams, InQuery()], visit: CurrentVisit) -> AcquiredTastes:
    """The items with that direction's verdict, by shift, strongest first. It is empty where nothing clearly shifts."""
    engine, filters = visit.engine, params.filters(visit.catalogue)
    listing = tastes.acquired_tastes(engine, params.direction, params.min_ratings, filters, params.all)
    rows, cursor = params.page(listing)
    return {
        "model_version": engine.version,
        "progression": engine.model.progression,
        "items": rows,
        "unknown_categories": filters.unknown_categories(engine.catalogue),
        "next": cursor,
    }


@router.get("/categories")
def categories(visit: CurrentVisit) -> CategoryShifts:
    """Every category that has a visible item, from the experts' favourite to the beginners'."""
    return {"model_version": visit.engine.version, "categories": tastes.category_shifts(visit.engine)}


@router.get("/popular")
def popular(params: Annotated[ChartParams, InQuery()], visit: CurrentVisit) -> Chart:
    """The most rated items, as of the model's training. `score` is the number of ratings."""
    return _chart(visit.engine, lists.popular, params)


@router.get("/trending")
def trending(params: Annotated[ChartParams, InQuery()], visit: CurrentVisit) -> Chart:
    """The items most rated lately, counted back from the latest rating up to `at` that the model was trained on."""
    return _chart(visit.engine, lists.trending, params)


@router.get("/onboarding")
def onboarding(params: Annotated[OnboardingParams, InQuery()], visit: CurrentVisit) -> Onboarding:
    """Items that a newcomer is likely to know, across categories, whose ratings tell most of their taste and level."""
    engine, filters = visit.engine, params.filters(visit.catalogue)
    return {
        "model_version": engine.version,
        "items": items_to_ask(engine, params.limit, filters),
        "unknown_categories": filters.unknown_categories(engine.catalogue),
    }


def _chart(
    engine: Engine, ask: Callable[[Engine, int, int, Filters], Listing[ChartEntry]], params: ChartParams
) -> Chart:
    at, filters = params.moment(), params.filters(engine.catalogue)
    rows, cursor = params.page(ask(engine, at, params.reach, filters), at)
    unknown = filters.unknown_categories(engine.catalogue)
    return {"model_version": engine.version, "items": rows, "unknown_categories": unknown, "next": cursor}
