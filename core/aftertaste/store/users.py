"""Finding users, handing over all that is held about one, and erasing one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from aftertaste.model.data.events import Kind
from aftertaste.store.database import Database, now
from aftertaste.store.erasures import record_erasure
from aftertaste.store.events import Event, events_of
from aftertaste.store.numbering import among, lock_ids, next_revision, user_number
from aftertaste.store.ratings import Rating, ratings_of
from aftertaste.store.schema import (
    events,
    items,
    models,
    rating_details,
    rating_marks,
    ratings,
    replaced_ratings,
    shown,
    shown_counts,
    shown_tallies,
    state,
    user_levels,
    users,
)

_LIVE = user_levels.c.version == select(state.c.live_version).scalar_subquery()
# Naming the versions lets the key of `user_levels` find one user's rows.
_ANY_VERSION = user_levels.c.version.in_(select(models.c.version).where(~models.c.pruned))


@dataclass(frozen=True)
class User:
    user: str
    ratings: int
    level: int | None  # when the live model was trained


@dataclass(frozen=True)
class UserLevel:
    version: int
    level: int
    ladder: int
    confidence: float | None
    ratings: int
    taste: list[float]


@dataclass(frozen=True)
class UserExport:
    user: str
    ratings: list[Rating]
    edits: list[tuple[str, int]]  # the item and time of each rating corrected or deleted through the API
    levels: list[UserLevel]
    events: list[Event]
    withdrawn: list[tuple[str, Kind, int]]  # the item, kind and time of each event taken back through the API
    counts: list[dict[str, Any]]  # their rows of `shown_counts`, less the user
    merged: list[str]  # other ids that stand for this user


def user_num(database: Database, user: str) -> int | None:
    with database.read() as connection:
        return _num(connection, user)


def user_ids(database: Database, nums: Collection[int] | None = None) -> dict[int, str]:
    """The ids of these users, or of all. Erased users are missing."""
    with database.read(long=nums is None) as connection:
        query = select(users.c.user_num, users.c.user_id).where(users.c.revision > 0)
        if nums is not None:
            query = query.where(among(connection, users.c.user_num, [int(num) for num in nums]))
        return dict(iter(connection.execute(query).all()))


def search_users(database: Database, text: str, limit: int) -> tuple[list[User], int]:
    """Of those whose id holds the text: the exact id, then the heaviest raters; and how many there are in all."""
    id_, rated = users.c.user_id, select(ratings).where(ratings.c.user_num == users.c.user_num)
    counted = rated.with_only_columns(func.count()).scalar_subquery()
    # The last run's counts choose the page, so that only newcomers' ratings and the page's have to be counted.
    matches = (
        select(users.c.user_num, user_levels.c.level, func.count().over())
        .outerjoin_from(users, user_levels, _LIVE & (user_levels.c.user_num == users.c.user_num))
        .where(id_.icontains(text, autoescape=True), rated.exists())
        .order_by(id_ != text, func.coalesce(user_levels.c.ratings, counted).desc(), id_)
    )
    with database.read() as connection:
        page = connection.execute(matches.limit(limit)).all()
        levels = {num: level for num, level, _ in page}
        rows = connection.execute(
            select(users.c.user_num, id_, counted).where(among(connection, users.c.user_num, levels))
        )
        found = [User(user, count, levels[num]) for num, user, count in rows]
    return sorted(found, key=lambda each: (each.user != text, -each.ratings, each.user)), page[0][2] if page else 0


def export_user(database: Database, user: str) -> UserExport | None:
    with database.read() as connection:
        if (num := _num(connection, user)) is None:
            return None
        edits = connection.execute(
            select(items.c.item_id, rating_marks.c.time)
            .where(rating_marks.c.user_num == num, items.c.item_num == rating_marks.c.item_num)
            .order_by(rating_marks.c.time, items.c.item_id)
        ).all()
        derived = user_levels.select().where(_ANY_VERSION, user_levels.c.user_num == num)
        levels = [
            UserLevel(
                row.version,
                row.level,
                row.ladder,
                row.confidence,
                row.ratings,
                np.frombuffer(row.taste, "<f4").tolist(),
            )
            for row in connection.execute(derived.order_by(user_levels.c.version))
        ]
        withdrawn = select(items.c.item_id, events.c.kind, events.c.time).order_by(events.c.time, items.c.item_id)
        withdrawn = withdrawn.where(events.c.user_num == num, events.c.deleted, items.c.item_num == events.c.item_num)
        counts = select(*list(shown_counts.c)[1:]).where(shown_counts.c.user_num == num)
        return UserExport(
            user,
            ratings_of(connection, user),
            [(item, time) for item, time in edits],
            levels,
            events_of(connection, user, num),
            [(item, Kind(kind), time) for item, kind, time in connection.execute(withdrawn)],
            list(map(dict, connection.execute(counts.order_by(*shown_counts.primary_key)).mappings())),
            sorted(connection.scalars(select(users.c.user_id).where(users.c.merged_into == num))),
        )


def erase_user(database: Database, user: str) -> int:
    """Delete all that is held about a user, under any of their ids, for good. Returns how many ratings and events went.

    An unknown id gets its marker too: the user's ratings may be in a file that has yet to be imported.
    """
    with database.write() as connection:
        lock_ids(connection)
        ids, times, removed = {user}, list[int](), 0
        if (num := connection.scalar(select(user_number(user)))) is not None:
            theirs = users.delete().where((users.c.user_num == num) | (users.c.merged_into == num))
            ids.update(connection.scalars(theirs.returning(users.c.user_id)))
            for table in (ratings, events, shown, rating_marks):
                gone = connection.scalars(table.delete().where(table.c.user_num == num).returning(table.c.time)).all()
                times += gone
                removed += len(gone) * (table is not rating_marks)
            for table in (rating_details, replaced_ratings, shown_counts, shown_tallies):
                connection.execute(table.delete().where(table.c.user_num == num))
            forget_levels(connection, num)
            next_revision(connection)
        record_erasure(connection, ids, now(connection), times)
    return removed


def forget_levels(connection: Connection, num: int) -> None:
    connection.execute(user_levels.delete().where(_ANY_VERSION, user_levels.c.user_num == num))


def _num(connection: Connection, user: str) -> int | None:
    found = select(users.c.user_num).where(users.c.user_num == user_number(user), users.c.revision > 0)
    num: int | None = connection.scalar(found)
    return num
