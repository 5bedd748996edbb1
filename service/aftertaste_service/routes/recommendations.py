"""Personal lists, for members and for visitors."""

import asyncio
from typing import Annotated, Literal, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste.queries.engine import Engine
from aftertaste.queries.lists import Filters, Recommendation, recommend
from aftertaste_service.http import limits
from aftertaste_service.http.direct import DirectRoute, run
from aftertaste_service.http.inputs import (
    Body,
    Id,
    Ids,
    InCategories,
    Level,
    NotInCategories,
    PathId,
    Rating,
    Time,
    sample,
)
from aftertaste_service.http.paging import RankedPage
from aftertaste_service.http.problems import invalid
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, Visit, api_router

direct = api_router("read", "Recommendations", base=DirectRoute)
router = api_router("read", "Recommendations")

_SHORT_LIST = 30
_QUICK = frozenset({"limit", "level"})


class ListParams(RankedPage):
    category: InCategories
    exclude_category: NotInCategories
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    candidate: Ids = Field(default_factory=list, description="Rank only these items.")
    min_rating: Rating | None = Field(None, description="The lowest predicted rating to list.")
    level: Level | None = Field(None, description="List as if at this level: 1 is a beginner.")
    variety: bool = Field(False, description="Spread the list over categories.")


class ListBody(ListParams, Body):
    model_config = sample(candidate=["b17", "b204", "b9"])


class VisitorRating(Body):
    item: Id
    rating: Rating
    time: Time | None = Field(None, description="Without times, the ratings count in the order given.")


class VisitorBody(ListBody):
    model_config = sample(ratings=[{"item": "b17", "rating": 4.5}], limit=5)

    ratings: list[VisitorRating] = Field(max_length=limits.BATCH, fail_fast=True)


_EXAMPLE = {
    "model_version": 12,
    "level": 3,
    "source": "personal",
    "items": [
        {"item": "b204", "name": "Harbour Porter", "score": 7.1, "predicted_rating": 4.3, "reason": "Suits level 3"}
    ],
    "next": None,
}


@example(**_EXAMPLE)
class Recommendations(TypedDict):
    model_version: int
    level: Annotated[int | None, Field(description="The user's own level. Null for someone with no ratings.")]
    source: Literal["personal", "popular"]
    items: list[Recommendation]
    next: str | None


@example(**_EXAMPLE, levels=5, confidence=0.41, unknown_items=[])
class VisitorRecommendations(Recommendations):
    levels: int
    confidence: float | None
    unknown_items: Annotated[list[str], Field(description="Rated items that are not in the catalogue, and so ignored.")]


@direct.get("/users/{id}/recommendations")
async def recommendations(
    user: PathId, params: Annotated[ListParams, InQuery()], visit: CurrentVisit
) -> Recommendations:
    """What this user is likely to try and enjoy, of what they have not rated. Anyone unknown gets a popular list."""
    # A filter or a long list may have to look through the whole catalogue, and a past moment through the ratings.
    long = visit.user.is_heavy or params.limit > _SHORT_LIST or not params.model_fields_set <= _QUICK
    if not long:
        # The requests of one trip then take each stage together, while its code is in the processor's cache.
        visit.user_state()
        await asyncio.sleep(0)
    return await run(_for_member, visit, params, long=long)


@router.post("/users/{id}/recommendations")
def recommendations_with_long_filters(user: PathId, body: ListBody, visit: CurrentVisit) -> Recommendations:
    """The same list, for filters that are too long for a URL. Nothing is stored."""
    return _for_member(visit, body)


@router.post("/visitors/recommendations")
def recommendations_for_a_visitor(body: VisitorBody, visit: CurrentVisit) -> VisitorRecommendations:
    """A level and a list from the ratings in the request. Nothing is stored."""
    engine = visit.engine
    scale = visit.state.seen and visit.state.seen.scale
    for row, given in enumerate(body.ratings):
        if scale and given.rating not in scale:
            raise invalid(f"body.ratings[{row}].rating", f"{given.rating:g} is outside the scale {scale}.")
    first = body.moment() - len(body.ratings)
    items = engine.catalogue.nums(given.item for given in body.ratings)
    ratings = np.array([given.rating for given in body.ratings], np.float32)
    times = np.array([first + row if r.time is None else r.time for row, r in enumerate(body.ratings)], np.int64)
    known = items >= 0
    user = engine.model.infer_user(History(items[known], ratings[known], times[known]).as_of(body.at))
    return {
        **_recommend(engine, user, body),
        "levels": engine.model.levels,
        "confidence": user.confidence if len(user.history.item) else None,
        "unknown_items": [body.ratings[row].item for row in np.flatnonzero(~known).tolist()],
    }


def _for_member(visit: Visit, params: ListParams) -> Recommendations:
    return _recommend(visit.engine, visit.user_state(params.at), params)


def _recommend(engine: Engine, user: UserState, params: ListParams) -> Recommendations:
    model, at = engine.model, params.moment()
    in_body = isinstance(params, Body)
    if params.level and params.level > model.levels:
        raise invalid("body.level" if in_body else "query.level", f"This model has {model.levels} levels.")
    # An empty list in a body means that there is nothing to rank; a query string cannot say that.
    has_candidates = params.candidate or (in_body and "candidate" in params.model_fields_set)
    filters = Filters(
        category=params.category or None,
        exclude_category=params.exclude_category,
        exclude=params.exclude,
        candidates=params.candidate if has_candidates else None,
        min_rating=params.min_rating,
        level=params.level,
        variety=params.variety,
    )
    rows, cursor = params.page(recommend(engine, user, at, params.reach, filters), at)
    personal = len(user.history.item) > 0
    return {
        "model_version": engine.version,
        "level": int(user.level) if personal else None,
        "source": "personal" if personal else "popular",
        "items": rows,
        "next": cursor,
    }
