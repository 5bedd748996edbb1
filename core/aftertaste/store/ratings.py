"""Ratings as the API writes, lists and deletes them."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select, tuple_

from aftertaste.model.data.scale import Scale
from aftertaste.store import schema
from aftertaste.store.database import Database
from aftertaste.store.erasures import unerased
from aftertaste.store.errors import InvalidRating
from aftertaste.store.items import list_rated_items
from aftertaste.store.numbering import (
    RatingKey,
    among,
    among_keys,
    find_users,
    item_number,
    lock_users,
    number_items,
    number_users,
    same_rating,
    touch_users,
    user_number,
)
from aftertaste.store.rows import Post, put_rows
from aftertaste.store.schema import items, rating_details, rating_marks
from aftertaste.store.state import state_of

_DETAILS = ("aspects", "review", "helpful", "votes")
_WITH_DETAILS = schema.ratings.outerjoin(rating_details, same_rating(schema.ratings, rating_details))
_VALUES = (schema.ratings.c.rating, *(rating_details.c[name] for name in _DETAILS))

type _Fields = dict[str, Any]


class Rating(NamedTuple):
    user: str
    item: str
    rating: float
    time: int
    aspects: dict[str, float] | None = None
    review: str | None = None
    helpful: int | None = None
    votes: int | None = None


@dataclass(frozen=True)
class Posted:
    """How many ratings of a batch were new, changed a stored one, changed nothing, or predate an erasure."""

    stored: int
    corrected: int
    repeated: int
    erased: int = 0


def post_ratings(database: Database, batch: Sequence[Rating], arrived: int | None = None) -> Posted:
    """Store all or none. Later rows correct earlier ones, and a detail that is None stays as it is.

    `arrived` is the time that was given to those that came without one.
    """
    [outcome] = store_ratings(database, [Post(batch, arrived)])
    if isinstance(outcome, InvalidRating):
        raise outcome
    return outcome


def store_ratings(database: Database, posts: Sequence[Post[Rating]]) -> list[Posted | InvalidRating]:
    """As `post_ratings` for each in turn, in one transaction."""
    with database.write() as connection:
        scale = state_of(connection).scale
        refusals = [_off_the_scale(post.rows, scale) for post in posts]
        valid = [Post[Rating](()) if refusal else post for post, refusal in zip(posts, refusals, strict=True)]
        known = find_users(connection, {rating.user for post in valid for rating in post.rows})
        kept = unerased(connection, known, valid)
        user_nums = number_users(connection, (rating.user for ratings in kept for rating in ratings))
        item_nums = number_items(connection, (rating.item for ratings in kept for rating in ratings))
        lock_users(connection, user_nums.values())
        keys = [[(user_nums[each.user], item_nums[each.item], each.time) for each in ratings] for ratings in kept]
        before = _stored(connection, set[RatingKey]().union(*keys))

        changed: dict[RatingKey, _Fields] = {}
        corrected: set[RatingKey] = set()
        outcomes: list[Posted | InvalidRating] = []
        for post, refusal, ratings, theirs in zip(posts, refusals, kept, keys, strict=True):
            sent: dict[RatingKey, _Fields] = {}
            for key, rating in zip(theirs, ratings, strict=True):
                sent[key] = (sent.get(key) or changed.get(key) or before.get(key, {})) | _fields(rating)
            sent = {key: fields for key, fields in sent.items() if fields != (changed.get(key) or before.get(key))}
            again = [key for key in sent if key in changed or key in before]
            changed |= sent
            corrected.update(again)
            counts = len(sent) - len(again), len(again), len(ratings) - len(sent), len(post.rows) - len(ratings)
            outcomes.append(refusal or Posted(*counts))

        _write(connection, schema.ratings, ("rating",), changed)
        _write(connection, rating_details, _DETAILS, changed)
        _mark(connection, corrected)
        if before:
            # Sent through the API too, a rating outlasts the undoing of its import.
            imported = among_keys(connection, schema.ratings, before) & schema.ratings.c.import_id.is_not(None)
            connection.execute(schema.ratings.update().where(imported).values(import_id=None))
        list_rated_items(connection, {item for _, item, _ in changed})
        touch_users(connection, {user for user, _, _ in changed})
    return outcomes


def page_ratings(
    database: Database, user: str, limit: int | None, before: tuple[int, str] | None = None
) -> list[Rating]:
    """A user's ratings, newest first. `before` is the time and item of the last one on the page before."""
    with database.read() as connection:
        return ratings_of(connection, user, limit, before)


def ratings_of(
    connection: Connection, user: str, limit: int | None = None, before: tuple[int, str] | None = None
) -> list[Rating]:
    rated = schema.ratings.c
    query = (
        select(items.c.item_id, rated.time, *_VALUES)
        .select_from(_WITH_DETAILS.join(items, items.c.item_num == rated.item_num))
        .where(rated.user_num == user_number(user))
        .order_by(rated.time.desc(), items.c.item_id.desc())
        .limit(limit)
    )
    if before is not None:
        query = query.where(tuple_(rated.time, items.c.item_id) < before)
    return [
        Rating(user, item, rating, time, json.loads(aspects) if aspects else None, *rest)
        for item, time, rating, aspects, *rest in connection.execute(query)
    ]


def delete_ratings(database: Database, user: str, item: str, time: int | None = None) -> int:
    """Delete the user's rating of the item at `time`, or all their ratings of it. Returns how many there were."""
    rated = schema.ratings.c
    deletion = schema.ratings.delete().where(
        rated.user_num == user_number(user),
        rated.item_num == item_number(item),
    )
    if time is not None:
        deletion = deletion.where(rated.time == time)
    with database.write() as connection:
        keys = [(row[0], row[1], row[2]) for row in connection.execute(deletion.returning(*schema.ratings.primary_key))]
        if keys:
            connection.execute(rating_details.delete().where(among_keys(connection, rating_details, keys)))
            replaced = schema.replaced_ratings.c
            earlier = (replaced.item_num == keys[0][1]) & among(connection, replaced.time, [key[2] for key in keys])
            connection.execute(schema.replaced_ratings.delete().where(replaced.user_num == keys[0][0], earlier))
            _mark(connection, keys)
            touch_users(connection, [keys[0][0]])
    return len(keys)


def _off_the_scale(ratings: Sequence[Rating], scale: Scale | None) -> InvalidRating | None:
    for row, rating in enumerate(ratings):
        if scale is None:
            return InvalidRating(
                row, "There is no rating scale yet. Set AFTERTASTE_SCALE (such as 1:5), or import a file first."
            )
        if rating.rating not in scale:
            return InvalidRating(row, f"The rating {rating.rating:g} is outside the scale {scale}.")
    return None


def _fields(rating: Rating) -> _Fields:
    details = (rating.aspects or None, rating.review, rating.helpful, rating.votes)
    return _present(rating.rating, *details)


def _present(*values: object) -> _Fields:
    return {name: value for name, value in zip(("rating", *_DETAILS), values, strict=True) if value is not None}


def _stored(connection: Connection, keys: Collection[RatingKey]) -> dict[RatingKey, _Fields]:
    query = select(*schema.ratings.primary_key, *_VALUES).select_from(_WITH_DETAILS)
    rows = connection.execute(query.where(among_keys(connection, schema.ratings, keys)))
    return {
        (user, item, time): _present(rating, json.loads(aspects) if aspects else None, *rest)
        for user, item, time, rating, aspects, *rest in rows
    }


def _key_fields(key: RatingKey) -> _Fields:
    return {"user_num": key[0], "item_num": key[1], "time": key[2]}


def _write(connection: Connection, table: Table, names: Sequence[str], changed: Mapping[RatingKey, _Fields]) -> None:
    """Write the named fields of those ratings that have any of them."""
    rows = [
        _key_fields(key) | {name: column_value(fields.get(name)) for name in names}
        for key, fields in changed.items()
        if not fields.keys().isdisjoint(names)
    ]
    put_rows(connection, table, rows)


def column_value(value: object) -> object:
    return json.dumps(value, sort_keys=True, separators=(",", ":")) if isinstance(value, dict) else value


def _mark(connection: Connection, keys: Collection[RatingKey]) -> None:
    put_rows(connection, rating_marks, list(map(_key_fields, keys)))
