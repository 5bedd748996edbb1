"""Finding a user, and their rights over their data."""

from typing import Annotated, TypedDict, cast

from fastapi import Query
from pydantic import Field

from aftertaste.model.data.events import Kind
from aftertaste.store.users import erase_user, export_user, search_users
from aftertaste.values import DAY
from aftertaste_service.http.inputs import Limit, Params, PathId, Text
from aftertaste_service.http.problems import unknown_user
from aftertaste_service.http.replies import Instant, example, instant
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.routes.events import EventKind
from aftertaste_service.routes.ratings import EXAMPLE, StoredRating, describe

reads = api_router("read", "Users")
writes = api_router("write", "Users")


class UserSearchParams(Params):
    q: Text = Field("", description="Part of an id. With none, the people who have rated most.")
    limit: Limit = 10


class FoundUser(TypedDict):
    user: str
    ratings: int
    level: Annotated[int | None, Field(description="As of the live model's training.")]


@example(users=[{"user": "ann", "ratings": 41, "level": 2}], total=1)
class FoundUsers(TypedDict):
    users: list[FoundUser]
    total: Annotated[int, Field(description="How many match in all.")]


class Edit(TypedDict):
    item: str
    time: Instant


class StoredEvent(TypedDict):
    item: str
    kind: EventKind
    time: Instant
    placement: str | None


class ShownCount(TypedDict):
    day: Instant
    placement: str
    control: bool
    shown: int
    viewed: int
    tried: int
    rated: int
    liked: int


DerivedLevel = TypedDict(
    "DerivedLevel",
    {
        "model_version": int,
        "level": int,
        "class": int,
        "confidence": float | None,
        "ratings": int,
        "taste": list[float],
    },
)


@example(
    user="ann",
    ratings=[EXAMPLE],
    edits=[],
    events=[{"item": "b9", "kind": "saved", "time": "2024-03-01T19:35:00Z", "placement": None}],
    deleted_events=[],
    shown_counts=[],
    merged_ids=[],
    levels=[{"model_version": 12, "level": 2, "class": 1, "confidence": 0.83, "ratings": 41, "taste": [0.3, -0.1]}],
)
class UserExport(TypedDict):
    user: str
    ratings: list[StoredRating]
    edits: Annotated[list[Edit], Field(description="Ratings corrected or deleted here, which imports leave alone.")]
    events: list[StoredEvent]
    deleted_events: Annotated[list[StoredEvent], Field(description="Taken back here, which imports leave alone.")]
    shown_counts: Annotated[list[ShownCount], Field(description="What is left of `shown` events that have expired.")]
    merged_ids: Annotated[list[str], Field(description="Other ids that stand for this user.")]
    levels: Annotated[list[DerivedLevel], Field(description="What each kept model's run worked out about them.")]


@reads.get("/users")
def find_users(params: Annotated[UserSearchParams, Query()], visit: CurrentVisit) -> FoundUsers:
    """Users whose id holds the text: an exact match, then those who have rated most."""
    found, total = search_users(visit.state.store, params.q, params.limit)
    return {
        "users": [{"user": user.user, "ratings": user.ratings, "level": user.level} for user in found],
        "total": total,
    }


@reads.get("/users/{id}/export")
def export(user: PathId, visit: CurrentVisit) -> UserExport:
    """Everything that is held about the user."""
    if (held := export_user(visit.state.store, user)) is None:
        raise unknown_user(user)
    return {
        "user": user,
        "ratings": [describe(rating, visit.catalogue) for rating in held.ratings],
        "edits": [{"item": item, "time": instant(time)} for item, time in held.edits],
        "events": [_event(each.item, each.kind, each.time, each.placement) for each in held.events],
        "deleted_events": [_event(*each) for each in held.withdrawn],
        "shown_counts": [cast(ShownCount, each | {"day": instant(each["day"] * DAY)}) for each in held.counts],
        "merged_ids": held.merged,
        "levels": [
            {
                "model_version": derived.version,
                "level": derived.level,
                "class": derived.ladder + 1,
                "confidence": derived.confidence,
                "ratings": derived.ratings,
                "taste": derived.taste,
            }
            for derived in held.levels
        ],
    }


@writes.delete("/users/{id}", status_code=204)
def erase(user: PathId, visit: CurrentVisit) -> None:
    """Erase the user for good, under all their ids: no rollback, retried post or later import brings anything back.

    An id with no ratings or events gets 404, and its earlier ones are kept out all the same.
    """
    if not erase_user(visit.state.store, user):
        raise unknown_user(user)


def _event(item: str, kind: Kind, time: int, placement: str = "") -> StoredEvent:
    return {"item": item, "kind": kind.name.lower(), "time": instant(time), "placement": placement or None}
