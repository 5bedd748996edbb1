"""Posting and taking back events."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from fastapi import Query
from pydantic import Field

from aftertaste.model.data.events import Kind
from aftertaste.store import events as stored
from aftertaste.store.rows import Post
from aftertaste.store.tokens import BadToken, verify
from aftertaste.values import now
from aftertaste_service.http import limits
from aftertaste_service.http.direct import DirectPost, run
from aftertaste_service.http.inputs import Body, Id, Params, PathId, PathItem, Time, sample
from aftertaste_service.http.problems import Problem, invalid
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.routes.ratings import Erased

posts = api_router("write", "Events", base=DirectPost)
writes = api_router("write", "Events")

if TYPE_CHECKING:
    EventKind = str
else:
    EventKind = StrEnum("EventKind", [kind.name for kind in Kind])
_KINDS = {kind.name.lower(): kind for kind in Kind}


class NewEvent(Body):
    user: Id
    item: Id
    kind: EventKind = Field(strict=False)
    time: Time | None = Field(None, description="Now by default. Give it, so that a retry stores nothing twice.")
    list: str | None = Field(None, max_length=limits.TEXT, description="The `list` of the reply that the item was in.")


class NewEvents(Body):
    model_config = sample(events=[{"user": "ann", "item": "b204", "kind": "saved", "time": "2024-03-01T19:30:00Z"}])

    events: list[NewEvent] = Field(max_length=limits.BATCH, fail_fast=True)

    def to_store(self, moment: int, list_key: bytes) -> Post[stored.Event]:
        rows: list[stored.Event] = []
        for event in self.events:
            try:
                placement, _, control = ("", 0, False) if event.list is None else verify(list_key, event.list)
            except BadToken as error:
                raise invalid(f"body.events[{len(rows)}].list", str(error)) from None
            time = moment if event.time is None else event.time
            rows.append(stored.Event(event.user, event.item, _KINDS[event.kind], time, placement, control))
        return Post(rows, moment)


class EventDeletionParams(Params):
    kind: EventKind | None = Field(None, description="By default, every kind.")


@example(stored=2, repeated=0)
class PostedEvents(TypedDict):
    stored: Annotated[int, Field(description="New events.")]
    repeated: Annotated[int, Field(description="Those that were there already.")]
    erased: NotRequired[Erased]


@posts.post("/events")
async def post_events(body: NewEvents, visit: CurrentVisit) -> PostedEvents:
    """Store events, all or none, before replying. They count from the next request on, on every worker."""
    post = await run(body.to_store, now(), visit.state.list_key, long=visit.large_body)
    posted = await visit.state.events.post(post, visit.large_body)
    reply: PostedEvents = {"stored": posted.stored, "repeated": posted.repeated}
    if posted.erased:
        reply["erased"] = posted.erased
    return reply


@writes.delete("/users/{id}/events/{item}", status_code=204)
def delete_events(
    user: PathId, item: PathItem, params: Annotated[EventDeletionParams, Query()], visit: CurrentVisit
) -> None:
    """Take back the user's events for an item. A later import does not bring them back, except for `shown`."""
    if not stored.delete_events(visit.state.store, user, item, _KINDS[params.kind] if params.kind else None):
        raise Problem(404, f"There is no such event for {item!r} by {user!r}.")
