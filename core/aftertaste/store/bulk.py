"""Whole tables as arrays, for training, evaluation and export.

A Python object for each rating would cost more than training does, so the database packs each column of a range of
users into one value, and several ranges are read at once. Each user's ratings come from one statement, so they are
consistent; that is all that the model needs.
"""

# Or `Community` would evaluate the annotation `Timelines`, and so load numba with this module.
from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.store.database import Database, fetch_binary
from aftertaste.store.items import split_attributes, split_categories
from aftertaste.store.schema import counters, rating_details
from aftertaste.store.state import has_ratings, state_of
from aftertaste.values import Attribute
lazy from aftertaste.model.data.ratings import History, Timelines

_USERS_PER_RANGE = 2_000
_READERS = 3
_ROWS_PER_BATCH = 10_000
# In the shape of ratings, to be read in the same way.
_EVENTS = "(SELECT user_num, item_num, CAST(kind AS FLOAT) AS rating, time FROM events WHERE NOT deleted) AS events"
_ARRAY_HEADER = 20  # bytes before the elements of a one-dimensional Postgres array


class Community(NamedTuple):
    timelines: Timelines
    categories: Categories
    names: list[str]  # by item number; empty for an item that has none
    scale: Scale
    attributes: Sequence[Mapping[str, Attribute]] | None = None  # by item number


class Columns(NamedTuple):
    """Every stored rating, in no order. Reading these needs no compiled code, so it can run while that loads."""

    user: Nums
    item: Nums
    rating: Floats
    time: Longs
    events: CommunityEvents  # all but `shown`
    categories: Categories
    names: list[str]
    attributes: list[dict[str, Attribute]]
    scale: Scale

    def community(self) -> Community:
        """The timelines also have a row for what was only tried, with a rating of NaN."""
        timelines = self.events.with_ratings(
            self.user, History(self.item, self.rating, self.time), self.categories.items
        )
        return Community(timelines, self.categories, self.names, self.scale, self.attributes)


class Review(NamedTuple):
    user: int
    item: int
    time: int
    text: str | None
    helpful: int | None
    votes: int | None


def read_community(database: Database) -> Community:
    """Of the ratings alone."""
    return read_columns(database, with_events=False).community()


def read_columns(database: Database, with_events: bool = True) -> Columns:
    with database.read() as connection:
        scale, users = _scale(connection), _numbered(connection, "users")

    def read_range(table: str, first: int) -> list[NDArray[Any]]:
        source = f"FROM {table} WHERE user_num >= {first} AND user_num < {min(first + _USERS_PER_RANGE, users)}"
        with database.read(long=True) as connection:
            return _postgres_range(connection, source) if database.postgres else _sqlite_range(connection, source)

    def read(table: str) -> list[NDArray[Any]]:
        with ThreadPoolExecutor(_READERS) as pool:
            parts = list(pool.map(partial(read_range, table), range(0, users, _USERS_PER_RANGE)))
        return list(map(np.concatenate, zip(*parts, strict=True)))

    events = CommunityEvents.none(users)
    if with_events:
        user, item, kind, time = read(_EVENTS)
        events = CommunityEvents.of(user, item, kind, time, users)
    user, item, rating, time = read("ratings")
    # Read last, so that it has every item that was rated.
    with database.read(long=True) as connection:
        return Columns(user, item, rating, time, events, *_catalogue(connection), state_of(connection).scale or scale)


def read_aspect(database: Database, name: str) -> Community:
    """The ratings that score this aspect, with that score in place of the overall one."""
    with database.read(long=True) as connection:
        scale = _scale(connection)
        scores = (
            (user, item, aspects[name], time) for user, item, time, aspects in _aspects(connection) if name in aspects
        )
        rows = np.fromiter(scores, "i4,i4,f4,i8")
        users, catalogue = _numbered(connection, "users"), _catalogue(connection)
    if len(rows) == 0:
        names = ", ".join(aspect_names(database)) or "none"
        raise AftertasteError(f"No rating has the aspect {name!r}. The aspects stored are: {names}.")
    return Columns(
        rows["f0"], rows["f1"], rows["f2"], rows["f3"], CommunityEvents.none(users), *catalogue, scale
    ).community()


def aspect_names(database: Database) -> list[str]:
    with database.read(long=True) as connection:
        return sorted({name for *_, aspects in _aspects(connection) for name in aspects})


def read_reviews(database: Database) -> Iterator[Review]:
    """Every stored review text or helpfulness count, a batch in memory at a time."""
    details = rating_details.c
    query = select(*rating_details.primary_key, details.review, details.helpful, details.votes)
    query = query.where(details.review.is_not(None) | details.votes.is_not(None) | details.helpful.is_not(None))
    with database.read(long=True) as connection:
        yield from map(Review._make, connection.execute(query.execution_options(yield_per=_ROWS_PER_BATCH)))


def _aspects(connection: Connection) -> Iterator[tuple[int, int, int, dict[str, float]]]:
    details = rating_details.c
    query = select(details.user_num, details.item_num, details.time, details.aspects).where(
        details.aspects.is_not(None)
    )
    for user, item, time, text in connection.execute(query.execution_options(yield_per=_ROWS_PER_BATCH)):
        yield user, item, time, {name: score for name, score in json.loads(text).items() if score is not None}


def _scale(connection: Connection) -> Scale:
    if (scale := state_of(connection).scale) is None or not has_ratings(connection):
        raise AftertasteError("There are no ratings yet. Load some with `aftertaste import FILE`, or post them.")
    return scale


def _numbered(connection: Connection, kind: str) -> int:
    count: int = connection.execute(select(counters.c[kind])).scalar_one()
    return count


def _catalogue(connection: Connection) -> tuple[Categories, list[str], list[dict[str, Attribute]]]:
    size = _numbered(connection, "items")
    categories: list[tuple[str, ...]] = [()] * size
    names = [""] * size
    gather = "json_agg" if connection.dialect.name == "postgresql" else "json_group_array"
    packed = f"CAST({gather}(item_num) AS TEXT), CAST({gather}(coalesce(name, '')) AS TEXT)"
    for text, nums, titles in fetch_binary(connection, f"SELECT categories, {packed} FROM items GROUP BY categories"):
        shared = split_categories(text)
        for num, name in zip(json.loads(nums), json.loads(titles), strict=True):
            categories[num], names[num] = shared, name
    attributes: list[dict[str, Attribute]] = [{}] * size
    for num, text in fetch_binary(connection, "SELECT item_num, attributes FROM items WHERE attributes IS NOT NULL"):
        attributes[num] = split_attributes(text)
    return Categories.of(categories), names, attributes


def _postgres_range(connection: Connection, source: str) -> list[NDArray[Any]]:
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # or each range might scan the whole table
    packed = ", ".join(f"array_send(array_agg({name}))" for name in ("user_num", "item_num", "rating", "time"))
    [row] = fetch_binary(connection, f"SELECT {packed} {source}")
    types = [(">i4", np.int32), (">i4", np.int32), (">f8", np.float32), (">i8", np.int64)]
    return [
        np.frombuffer(memoryview(data or b"")[_ARRAY_HEADER:], [("size", ">i4"), ("value", sent)])["value"].astype(kept)
        for data, (sent, kept) in zip(row, types, strict=True)
    ]


def _sqlite_range(connection: Connection, source: str) -> list[NDArray[Any]]:
    # SQLite can pack only as text, and writes integers several times faster than floats. Multiplying by a power of two
    # is exact, and this one keeps far more bits than the model's float32 does.
    scale = _scale(connection)
    unit = 2.0 ** (48 - math.frexp(max(-scale.low, scale.high))[1])
    packed = f"group_concat(item_num), group_concat(CAST(rating * {unit!r} AS INTEGER)), group_concat(time)"
    rows = fetch_binary(connection, f"SELECT user_num, count(*), {packed} {source} GROUP BY user_num")
    item, rating, time = (np.fromstring(",".join(row[at] for row in rows), np.int64, sep=",") for at in (2, 3, 4))
    user = np.repeat(np.array([row[0] for row in rows], np.int32), np.array([row[1] for row in rows], np.int64))
    return [user, item.astype(np.int32), (rating / unit).astype(np.float32), time]
