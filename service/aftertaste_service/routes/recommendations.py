"""Personal lists, for members and for visitors."""

import asyncio
import builtins
import re
from typing import Annotated, Literal, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.model.data.events import NO_EVENTS
from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste.queries.filters import UnknownCategories
from aftertaste.queries.lists import Recommendation, recommend
from aftertaste.queries.member import is_known
from aftertaste.store.tokens import DEFAULT_PLACEMENT, Origin, in_control_group, sign
from aftertaste_service.http import limits
from aftertaste_service.http.direct import DirectRoute, run
from aftertaste_service.http.filters import FilterParams
from aftertaste_service.http.inputs import Body, Id, Level, PathId, Placement, Rating, Time, sample
from aftertaste_service.http.paging import RankedPage
from aftertaste_service.http.problems import invalid
from aftertaste_service.http.replies import ROW_EXAMPLE, example
from aftertaste_service.http.routing import CurrentVisit, Visit, api_router
from aftertaste_service.live.users import User

_SHORT_LIST = 30
_QUICK = frozenset({"limit", "level", "placement", "category", "exclude_category", "where"})
_UNFILTERED = re.compile(rb"((limit|level|placement)=[^&]*+&?)*+")


class _ListRoute(DirectRoute):
    def needs_new_items(self, query: bytes) -> bool:
        """A filter may pick one out. A plain list gives it a turn, which can as well begin a moment later."""
        return not _UNFILTERED.fullmatch(query)


direct = api_router("read", "Recommendations", base=_ListRoute)
router = api_router("read", "Recommendations")


class ListParams(RankedPage, FilterParams):
    min_rating: Rating | None = Field(None, description="The lowest predicted rating to list.")
    level: Level | None = Field(None, description="List as if at this level: 1 is a beginner.")
    variety: bool = Field(False, description="Spread the list over categories.")
    placement: Placement = Field(DEFAULT_PLACEMENT, description="Where it will be shown, such as `home` or `email`.")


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
        {**ROW_EXAMPLE, "score": 7.1, "predicted_rating": 4.3, "reason": "Suits level 3", "because": {"kind": "level"}}
    ],
    "list": "home.12.personal.5d41402abc4b2a76b971",
    "unknown_categories": [],
    "next": None,
}


@example(**_EXAMPLE)
class Recommendations(TypedDict):
    model_version: int
    level: Annotated[int | None, Field(description="The user's own level. Null for a stranger.")]
    source: Literal["personal", "popular"]
    items: builtins.list[Recommendation]
    list: Annotated[str, Field(description="Says which placement, model and group made this. Send it with events.")]
    unknown_categories: UnknownCategories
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
    """What they are likely to try and enjoy, less what they rated, tried or dismissed. Strangers get a popular list."""
    # A new filter or a long list may have to look through the whole catalogue, and a past moment through the ratings.
    usual = params.limit <= _SHORT_LIST and params.model_fields_set <= _QUICK and params.is_ready(visit.catalogue)
    long = visit.user.is_heavy or not usual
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
        **_recommend(visit, user, body),
        "levels": engine.model.levels,
        "confidence": user.confidence if len(user.history.item) else None,
        "unknown_items": [body.ratings[row].item for row in np.flatnonzero(~known).tolist()],
    }


def _for_member(visit: Visit, params: ListParams) -> Recommendations:
    return _recommend(visit, visit.user_state(params.at), params, visit.user)


def _recommend(visit: Visit, state: UserState, params: ListParams, user: User | None = None) -> Recommendations:
    engine, at = visit.engine, params.moment()
    if params.level and params.level > engine.model.levels:
        field = "body.level" if isinstance(params, Body) else "query.level"
        raise invalid(field, f"This model has {engine.model.levels} levels.")
    filters = params.filters(engine.catalogue, min_rating=params.min_rating, level=params.level, variety=params.variety)
    events, shown_revision, control = NO_EVENTS, 0, False
    if user:
        shown_revision = params.cursor.shown_revision if params.cursor else user.shown_revision
        events = user.events(params.at, shown_revision)
        control = in_control_group(user.account, visit.state.settings.control_share)
    rows, cursor = params.page(recommend(engine, state, at, params.reach, filters, events, control), at, shown_revision)
    known = is_known(state, events)
    return {
        "model_version": engine.version,
        "level": int(state.level) if known else None,
        "source": "personal" if known and not control else "popular",
        "items": rows,
        "list": sign(visit.state.list_key, Origin(params.placement, engine.version, control)),
        "unknown_categories": filters.unknown_categories(engine.catalogue),
        "next": cursor,
    }
