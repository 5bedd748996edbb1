"""Where a user could go next, and who is already there."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Annotated, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import Field

from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.model.ranking import growth, members
from aftertaste.queries.catalogue import Catalogue
from aftertaste.store.activity import items_rated
from aftertaste.store.database import Database
from aftertaste.store.levels import UserLevels, read_user_levels
from aftertaste.store.users import user_ids
from aftertaste_service.http.inputs import At, Id, InCategories, Limit, NotInCategories, Params, PathId, moment
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, Visit, api_router
from aftertaste_service.live.model import Serving

router = api_router("read", "Growth")

_RATINGS_A_QUERY = 200_000
_COUNTS_KEPT = 256


class GrowParams(Params):
    limit: Limit = 10
    at: At = None
    category: InCategories
    exclude_category: NotInCategories


class PathParams(Params):
    to: Annotated[Id, Field(description="The item to lead toward.")]
    at: At = None


class ExpertParams(Params):
    limit: Limit = 10
    category: InCategories
    min_ratings: int = Field(3, ge=1, lt=2**31, description="Of items in the categories, if any are given.")


class NeighbourParams(Params):
    limit: Limit = 10


class Prospect(TypedDict):
    item: str
    name: str
    level: Annotated[int, Field(description="The level at which it pays off, or of its step on a path.")]
    predicted_rating: Annotated[float, Field(description="At the user's present level.")]
    predicted_at_level: float


_PORTER = {"item": "b204", "name": "Harbour Porter", "level": 4, "predicted_rating": 3.2, "predicted_at_level": 4.1}
_BROWN = {"item": "b88", "name": "Old Quay Brown", "level": 2, "predicted_rating": 3.9, "predicted_at_level": 3.9}


@example(model_version=12, level=2, progression=True, items=[_PORTER])
class GrowInto(TypedDict):
    model_version: int
    level: int
    progression: bool
    items: list[Prospect]


@example(model_version=12, level=2, progression=True, ready=False, target=_PORTER, steps=[_BROWN])
class Path(TypedDict):
    model_version: int
    level: int
    progression: bool
    ready: bool
    target: Prospect
    steps: list[Prospect]


class Expert(TypedDict):
    user: str
    level: int
    confidence: float
    ratings: Annotated[int, Field(description="Of items in the categories, if any were given.")]


@example(model_version=12, progression=True, users=[{"user": "ann", "level": 5, "confidence": 0.97, "ratings": 212}])
class Experts(TypedDict):
    model_version: int
    progression: bool
    users: list[Expert]


class Neighbour(TypedDict):
    user: str
    level: int
    ratings: int
    similarity: Annotated[float, Field(description="At most 1, for the same level and the same taste.")]


@example(model_version=12, level=2, users=[{"user": "ann", "level": 2, "ratings": 48, "similarity": 0.71}])
class Neighbours(TypedDict):
    model_version: int
    level: int
    users: list[Neighbour]


@router.get("/users/{id}/grow-into")
def grow_into(user: PathId, params: Annotated[GrowParams, InQuery()], visit: CurrentVisit) -> GrowInto:
    """Items that the user is not ready for yet, largest gain first, with the level at which each pays off."""
    serving, taste = visit.serving, visit.known_taste(params.at)
    allowed = visit.catalogue.allowed(params.category, params.exclude_category)
    found = growth.grow_into(serving.ranker, serving.model, taste, moment(params.at), params.limit, allowed)
    return {
        "model_version": serving.version,
        "level": taste.level,
        "progression": serving.model.progression,
        "items": _prospects(serving, found),
    }


@router.get("/users/{id}/path")
def path(user: PathId, params: Annotated[PathParams, InQuery()], visit: CurrentVisit) -> Path:
    """A few items, each enjoyable at its step, that lead toward one. It is what similar people did, not a cause."""
    serving, taste = visit.serving, visit.known_taste(params.at)
    if (target := visit.catalogue.num(params.to)) < 0:
        raise unknown_item(params.to)
    found = growth.path_to(serving.ranker, serving.model, taste, target, moment(params.at), visit.catalogue.visible)
    [goal] = _prospects(serving, found.target)
    return {
        "model_version": serving.version,
        "level": taste.level,
        "progression": serving.model.progression,
        "ready": goal["level"] == taste.level,
        "target": goal,
        "steps": _prospects(serving, found.steps),
    }


@router.get("/experts")
def experts(params: Annotated[ExpertParams, InQuery()], visit: CurrentVisit) -> Experts:
    """The most experienced people, among those who rate in a category if one is given. Levels are the last run's."""
    roster = _roster(visit)
    found = islice(roster.experts(tuple(sorted(set(params.category))), params.min_ratings, params.limit), params.limit)
    return {"model_version": visit.serving.version, "progression": visit.serving.model.progression, "users": [*found]}


@router.get("/users/{id}/neighbours")
def neighbours(user: PathId, params: Annotated[NeighbourParams, InQuery()], visit: CurrentVisit) -> Neighbours:
    """The members closest to the user in level and taste. Theirs are the last run's; the user's own are live."""
    taste, roster = visit.known_taste(), _roster(visit)
    people, count = roster.people, params.limit + 1
    while True:
        rows, likeness = members.closest_members(
            taste.level, taste.taste, people.level, people.taste, people.ratings, count
        )
        found: list[Neighbour] = [
            {
                "user": other,
                "level": int(people.level[rows[place]]),
                "ratings": int(people.ratings[rows[place]]),
                "similarity": float(likeness[place]),
            }
            for place, other in roster.named(rows, count)
            if other != user
        ]
        if len(found) >= params.limit or len(rows) < count:
            return {"model_version": visit.serving.version, "level": taste.level, "users": found[: params.limit]}
        count *= 2


class _Roster:
    """Everyone in one run. Their ids are read for each request, so that someone erased since is never named."""

    def __init__(self, store: Database, version: int, catalogue: Catalogue) -> None:
        self.store, self.catalogue = store, catalogue
        self.people: UserLevels = read_user_levels(store, version)
        self._ratings = lru_cache(_COUNTS_KEPT)(self._count)

    def named(self, rows: Longs, block: int) -> Iterator[tuple[int, str]]:
        """The places in `rows`, and the ids, of those who are still members."""
        for start in range(0, len(rows), block):
            nums = self.people.user[rows[start : start + block]].tolist()
            ids = user_ids(self.store, nums)
            yield from ((place, ids[num]) for place, num in enumerate(nums, start) if num in ids)

    def experts(self, categories: tuple[str, ...], least: int, block: int) -> Iterator[Expert]:
        """From the top level down, so that a full page seldom needs the lower levels' ratings to be counted."""
        people = self.people
        for level in np.unique(people.level)[::-1].tolist():
            peers, ratings = np.flatnonzero(people.level == level), self._ratings(categories, level)
            order = members.experts(people.level[peers], people.confidence[peers], ratings, least)
            for place, user in self.named(peers[order], block):
                confidence = float(people.confidence[peers[order[place]]])
                yield {"user": user, "level": level, "confidence": confidence, "ratings": int(ratings[order[place]])}

    def _count(self, categories: tuple[str, ...], level: int) -> Nums:
        peers = self.people.level == level
        users = self.people.user[peers]
        ratings: Nums = self.people.ratings[peers]
        if not categories:
            return ratings
        items = np.flatnonzero(self.catalogue.within(categories)).astype(np.int32)
        if not len(items):
            return np.zeros_like(ratings)
        # In parts, so that no query comes near the database's timeout.
        cuts = np.flatnonzero(np.diff(np.cumsum(ratings) // _RATINGS_A_QUERY)) + 1
        return np.concatenate([items_rated(self.store, part, items) for part in np.split(users, cuts)])


def _roster(visit: Visit) -> _Roster:
    return visit.serving.derived(_roster_reader)(visit.state.store)


def _roster_reader(serving: Serving) -> Callable[[Database], _Roster]:
    version, catalogue = serving.version, serving.catalogue
    return lru_cache(1)(lambda store: _Roster(store, version, catalogue))


def _prospects(serving: Serving, found: growth.Prospects) -> list[Prospect]:
    ids, names = serving.catalogue.ids, serving.catalogue.names
    rows = zip(
        found.item.tolist(), found.level.tolist(), serving.clip(found.now), serving.clip(found.then), strict=True
    )
    return [
        {"item": ids[num], "name": names[num], "level": level, "predicted_rating": now, "predicted_at_level": then}
        for num, level, now, then in rows
    ]
