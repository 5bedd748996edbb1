"""Posting and taking back events."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from fastapi import Query
from pydantic import Field

from aftertaste.model.data.events import Kind
from aftertaste.store import events as stored
from aftertaste.store.tokens import BadToken, verify
from aftertaste.values import now
from aftertaste_service.http import limits
from aftertaste_service.http.inputs import Body, Id, Params, PathId, PathItem, Time, sample
from aftertaste_service.http.problems import Problem, invalid
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.routes.ratings import Erased

writes = api_router("write", "Events")

if TYPE_CHECKING:
    EventKind = str
else:
    EventKind = StrEnum("EventKind", [kind.name for kind in Kind])


class NewEvent(Body):
    user: Id
    item: Id
    kind: EventKind = Field(strict=False)
    time: Time | None = Field(None, description="Now by default. Give it, so that a retry stores nothing twice.")
    list: str | None = Field(None, max_length=limits.TEXT, description="The `list` of the reply that the item was in.")


class NewEvents(Body):
    model_config = sample(events=[{"user": "ann", "item": "b204", "kind": "saved", "time": "2024-03-01T19:30:00Z"}])

    events: list[NewEvent] = Field(max_length=limits.BATCH, fail_fast=True)


class EventDeletionParams(Params):
    kind: EventKind | None = Field(None, description="By default, every kind.")


@example(stored=2, repeated=0)
class PostedEvents(TypedDict):
    stored: Annotated[int, Field(description="New events.")]
    repeated: Annotated[int, Field(description="Those that were there already.")]
    erased: NotRequired[Erased]


@writes.post("/events")
def post_events(body: NewEvents, visit: CurrentVisit) -> PostedEvents:
    """Store events, all or none, before replying. They count from the next request on, on every worker."""
    moment, rows = now(), []
    for row, event in enumerate(body.events):
        try:
            placement, _, control = ("", 0, False) if event.list is None else verify(visit.state.list_key, event.list)
        except BadToken as error:
            raise invalid(f"body.events[{row}].list", str(error)) from None
        time = moment if event.time is None else event.time
        rows.append(stored.Event(event.user, event.item, Kind[event.kind.upper()], time, placement, control))
    posted = stored.post_events(visit.state.store, rows, moment)
    reply: PostedEvents = {"stored": posted.stored, "repeated": posted.repeated}
    if posted.erased:
        reply["erased"] = posted.erased
    return reply


@writes.delete("/users/{id}/events/{item}", status_code=204)
def delete_events(
    user: PathId, item: PathItem, params: Annotated[EventDeletionParams, Query()], visit: CurrentVisit
) -> None:
    """Take back the user's events for an item. A later import does not bring them back, except for `shown`."""
    if not stored.delete_events(visit.state.store, user, item, Kind[params.kind.upper()] if params.kind else None):
        raise Problem(404, f"There is no such event for {item!r} by {user!r}.")
