"""Merging a visitor into an account, and a duplicate item into another."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from aftertaste.store import merges
from aftertaste_service.http.inputs import Body, Id, PathId, sample
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.routes.ratings import Erased

writes = api_router("write", "Merging")


class Merge(Body):
    model_config = sample(**{"from": "visitor-81"})

    old: Id = Field(alias="from", description="The id to give up, which from then on stands for the one in the path.")


@example(ratings=3, events=41)
class Merged(TypedDict):
    ratings: Annotated[
        int, Field(description="How many moved. Where both had one at the same time, the old id's goes.")
    ]
    events: int
    erased: NotRequired[Erased]


@writes.post("/users/{id}/merge")
def merge_users(user: PathId, body: Merge, visit: CurrentVisit) -> Merged:
    """Move all of one user's ratings and events to another, who may be new. Doing so again changes nothing."""
    return _reply(merges.merge_users(visit.state.store, user, body.old))


@writes.post("/items/{id}/merge")
def merge_items(item: PathId, body: Merge, visit: CurrentVisit) -> Merged:
    """Move all of one item's ratings and events to another, with any name, categories and attributes that it lacks."""
    return _reply(merges.merge_items(visit.state.store, item, body.old))


def _reply(merged: merges.Merged) -> Merged:
    reply: Merged = {"ratings": merged.ratings, "events": merged.events}
    if merged.erased:
        reply["erased"] = merged.erased
    return reply
