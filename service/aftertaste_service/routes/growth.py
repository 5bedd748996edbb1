"""Where a user could go next, and who is already there."""

from typing import Annotated, TypedDict

from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.queries import lists
from aftertaste.queries.filters import Filters, UnknownCategories
from aftertaste.queries.lists import Prospect
from aftertaste.queries.people import Expert, Neighbour, Roster
from aftertaste_service.http.filters import FilterParams
from aftertaste_service.http.inputs import At, Id, InCategories, Limit, Params, PathId, moment
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.replies import ROW_EXAMPLE, example
from aftertaste_service.http.routing import CurrentVisit, api_router

router = api_router("read", "Growth")


class GrowParams(FilterParams):
    limit: Limit = 10
    at: At = None


class PathParams(FilterParams):
    to: Annotated[Id, Field(description="The item to lead toward.")]
    at: At = None


class ExpertParams(Params):
    limit: Limit = 10
    category: InCategories
    min_ratings: int = Field(3, ge=1, lt=2**31, description="Of items in the categories, if any are given.")


class NeighbourParams(Params):
    limit: Limit = 10


_PORTER = {**ROW_EXAMPLE, "level": 4, "predicted_rating": 3.2, "predicted_at_level": 4.1}
_BROWN = {**_PORTER, "item": "b88", "name": "Old Quay Brown", "level": 2, "predicted_at_level": 3.2}


@example(model_version=12, level=2, progression=True, items=[_PORTER], unknown_categories=[])
class GrowInto(TypedDict):
    model_version: int
    level: int
    progression: bool | None
    items: list[Prospect]
    unknown_categories: UnknownCategories


@example(
    model_version=12, level=2, progression=True, ready=False, target=_PORTER, steps=[_BROWN], unknown_categories=[]
)
class Path(TypedDict):
    model_version: int
    level: int
    progression: bool | None
    ready: bool
    target: Prospect
    steps: list[Prospect]
    unknown_categories: UnknownCategories


@example(
    model_version=12,
    progression=True,
    users=[{"user": "ann", "level": 5, "confidence": 0.97, "ratings": 212}],
    unknown_categories=[],
)
class Experts(TypedDict):
    model_version: int
    progression: bool | None
    users: list[Expert]
    unknown_categories: UnknownCategories


@example(model_version=12, level=2, users=[{"user": "ann", "level": 2, "ratings": 48, "similarity": 0.71}])
class Neighbours(TypedDict):
    model_version: int
    level: int
    users: list[Neighbour]


@router.get("/users/{id}/grow-into")
def grow_into(user: PathId, params: Annotated[GrowParams, InQuery()], visit: CurrentVisit) -> GrowInto:
    """Items that the user is not ready for yet, largest gain first, with the level at which each pays off."""
    engine, state = visit.engine, visit.known_user_state(params.at)
    filters = params.filters(engine.catalogue)
    return {
        "model_version": engine.version,
        "level": state.level,
        "progression": engine.model.progression,
        "items": lists.grow_into(engine, state, moment(params.at), params.limit, filters, visit.user.events(params.at)),
        "unknown_categories": filters.unknown_categories(engine.catalogue),
    }


@router.get("/users/{id}/path")
def path(user: PathId, params: Annotated[PathParams, InQuery()], visit: CurrentVisit) -> Path:
    """A few items, each enjoyable at its step, that lead toward one. It is what similar people did, not a cause."""
    engine, state = visit.engine, visit.known_user_state(params.at)
    if (target := visit.catalogue.num(params.to)) < 0:
        raise unknown_item(params.to)
    filters = params.filters(engine.catalogue)
    goal, steps = lists.path_to(engine, state, moment(params.at), target, filters, visit.user.events(params.at))
    return {
        "model_version": engine.version,
        "level": state.level,
        "progression": engine.model.progression,
        "ready": goal["level"] == state.level,
        "target": goal,
        "steps": steps,
        "unknown_categories": filters.unknown_categories(engine.catalogue),
    }


@router.get("/experts")
def experts(params: Annotated[ExpertParams, InQuery()], visit: CurrentVisit) -> Experts:
    """The most experienced people, among those who rate in a category if one is given. Levels are the last run's."""
    engine = visit.engine
    found = engine.derived(Roster, visit.state.store).experts(params.category, params.min_ratings, params.limit)
    return {
        "model_version": engine.version,
        "progression": engine.model.progression,
        "users": found,
        "unknown_categories": Filters(params.category).unknown_categories(engine.catalogue),
    }


@router.get("/users/{id}/neighbours")
def neighbours(user: PathId, params: Annotated[NeighbourParams, InQuery()], visit: CurrentVisit) -> Neighbours:
    """The members closest to the user in level and taste. Theirs are the last run's; the user's own are live."""
    engine, state = visit.engine, visit.known_user_state()
    found = engine.derived(Roster, visit.state.store).neighbours(visit.user.account, state, params.limit)
    return {"model_version": engine.version, "level": state.level, "users": found}
