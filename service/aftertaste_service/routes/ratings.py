"""Posting, reading and deleting ratings."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Any, NotRequired, TypedDict

from fastapi import Query
from pydantic import Field

from aftertaste.queries.catalogue import Catalogue
from aftertaste.store import ratings as stored
from aftertaste.store.errors import InvalidRating
from aftertaste.store.rows import Post
from aftertaste.values import EARLIEST, LATEST, check_id, now
from aftertaste_service.http import limits
from aftertaste_service.http.direct import DirectPost, run
from aftertaste_service.http.inputs import (
    Body,
    Category,
    Id,
    Limit,
    Params,
    PathId,
    PathItem,
    Rating,
    Review,
    Time,
    sample,
)
from aftertaste_service.http.paging import BAD_CURSOR
from aftertaste_service.http.problems import Problem, invalid, unknown_user
from aftertaste_service.http.replies import Instant, example, instant
from aftertaste_service.http.routing import CurrentVisit, api_router

reads = api_router("read", "Ratings")
posts = api_router("write", "Ratings", base=DirectPost)
writes = api_router("write", "Ratings")

Votes = Annotated[int, Field(ge=0, lt=2**31)]
Erased = Annotated[int, Field(description="Not stored: they date from before their user's erasure. Absent if none.")]


class NewRating(Body):
    user: Id
    item: Id
    rating: Rating
    time: Time | None = Field(None, description="Now by default. Give it, so that a retry stores nothing twice.")
    aspects: dict[Category, Rating] | None = Field(None, max_length=limits.ASPECTS, description="Such as aroma.")
    review: Review | None = None
    helpful: Votes | None = Field(None, description="How many of `votes` found the review helpful.")
    votes: Votes | None = None

    def to_store(self, moment: int) -> stored.Rating:
        details = (self.aspects, self.review, self.helpful, self.votes)
        return stored.Rating(self.user, self.item, self.rating, moment if self.time is None else self.time, *details)


class NewRatings(Body):
    model_config = sample(ratings=[{"user": "ann", "item": "b204", "rating": 4.5, "time": "2024-03-01T19:30:00Z"}])

    ratings: list[NewRating] = Field(max_length=limits.BATCH, fail_fast=True)

    def to_store(self, moment: int) -> Post[stored.Rating]:
        return Post([row.to_store(moment) for row in self.ratings], moment)


def _write_cursor(rating: stored.Rating) -> str:
    return urlsafe_b64encode(f"{rating.time}:{rating.item}".encode()).decode().rstrip("=")


def _read_cursor(text: str) -> tuple[int, str]:
    try:
        time, item = urlsafe_b64decode(f"{text}==").decode().split(":", 1)
        if EARLIEST <= int(time) <= LATEST:
            return int(time), check_id(item)
    except ValueError:
        pass
    raise invalid("query.cursor", BAD_CURSOR)


class RatingsParams(Params):
    limit: Limit = 10
    cursor: str | None = Field(None, description="The `next` of the page before.")


class DeletionParams(Params):
    time: Time | None = Field(None, description="Only the rating of this time. By default, all of this item's.")


@example(stored=2, corrected=1, repeated=0)
class Posted(TypedDict):
    stored: Annotated[int, Field(description="New ratings.")]
    corrected: Annotated[int, Field(description="Those that replaced another value for the same user, item and time.")]
    repeated: Annotated[int, Field(description="Those that were there already.")]
    erased: NotRequired[Erased]


EXAMPLE = {"item": "b204", "name": "Harbour Porter", "rating": 4.5, "time": "2024-03-01T19:30:00Z"}


class StoredRating(TypedDict):
    item: str
    name: str
    rating: float
    time: Instant
    aspects: NotRequired[dict[str, float]]
    review: NotRequired[str]
    helpful: NotRequired[int]
    votes: NotRequired[int]


@example(ratings=[EXAMPLE], next=None)
class StoredRatings(TypedDict):
    ratings: list[StoredRating]
    next: str | None


@posts.post("/ratings")
async def post_ratings(body: NewRatings, visit: CurrentVisit) -> Posted:
    """Store ratings, all or none, before replying. They count from the next request on, on every worker."""
    post = await run(body.to_store, now(), long=visit.large_body)
    try:
        posted = await visit.state.ratings.post(post, visit.large_body)
    except InvalidRating as error:
        raise invalid(f"body.ratings[{error.row}].rating", str(error)) from None
    reply: Posted = {"stored": posted.stored, "corrected": posted.corrected, "repeated": posted.repeated}
    if posted.erased:
        reply["erased"] = posted.erased
    return reply


@reads.get("/users/{id}/ratings")
def read_ratings(user: PathId, params: Annotated[RatingsParams, Query()], visit: CurrentVisit) -> StoredRatings:
    """Every rating that is stored for the user, newest first, earlier ratings of the same item included."""
    if not len(visit.user.member.ratings.item):
        raise unknown_user(user)
    before = None if params.cursor is None else _read_cursor(params.cursor)
    found = stored.page_ratings(visit.state.store, user, params.limit + 1, before)
    page = found[: params.limit]
    return {
        "ratings": [describe(rating, visit.catalogue) for rating in page],
        "next": _write_cursor(page[-1]) if len(found) > len(page) else None,
    }


@writes.delete("/users/{id}/ratings/{item}", status_code=204)
def delete_rating(
    user: PathId, item: PathItem, params: Annotated[DeletionParams, Query()], visit: CurrentVisit
) -> None:
    """Delete the user's ratings of an item. A later import does not bring them back."""
    if not stored.delete_ratings(visit.state.store, user, item, params.time):
        raise Problem(404, f"There is no such rating of {item!r} by {user!r}.")


def describe(rating: stored.Rating, catalogue: Catalogue) -> StoredRating:
    num = catalogue.num(rating.item)
    name = catalogue.names[num] if num >= 0 else rating.item
    described: StoredRating = {"item": rating.item, "name": name, "rating": rating.rating, "time": instant(rating.time)}
    details = {"aspects": rating.aspects, "review": rating.review, "helpful": rating.helpful, "votes": rating.votes}
    given: Any = {field: value for field, value in details.items() if value is not None}
    described.update(given)
    return described
