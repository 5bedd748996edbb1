"""Finding users, handing over all that is held about one, and erasing one."""

import hmac
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, select

from aftertaste.store.database import Database, now, upsert
from aftertaste.store.numbering import among, next_revision
from aftertaste.store.ratings import Rating, ratings_of
from aftertaste.store.schema import (
    erasures,
    items,
    models,
    rating_details,
    rating_marks,
    ratings,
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


def search_users(database: Database, text: str, limit: int) -> list[User]:
    """The exact id, then ids that start with the text, then ids that hold it. With no text, the heaviest raters."""
    id_ = users.c.user_id
    rated = select(ratings).where(ratings.c.user_num == users.c.user_num)
    everyone = select(users.c.user_num, id_).where(rated.exists()).order_by(id_)
    if text:
        searches = [
            everyone.where(id_ >= text, id_ < text + chr(0x10FFFF)),
            everyone.where(id_.icontains(text, autoescape=True)),
        ]
    else:
        heaviest = select(user_levels.c.user_num).where(_LIVE).order_by(user_levels.c.ratings.desc()).limit(limit)
        searches = [everyone.where(users.c.user_num.in_(heaviest)), everyone]
    found: dict[int, str] = {}
    with database.read() as connection:
        for search in searches:
            if len(found) < limit:
                found.update(iter(connection.execute(search.limit(limit))))
        level = select(user_levels.c.level).where(_LIVE, user_levels.c.user_num == users.c.user_num)
        facts = select(id_, rated.with_only_columns(func.count()).scalar_subquery(), level.scalar_subquery())
        rows = connection.execute(facts.where(among(connection, users.c.user_num, found)))
        by_id = {row[0]: User(*row) for row in rows}
    listed = [by_id[user] for user in found.values()][:limit]
    return listed if text else sorted(listed, key=lambda user: -user.ratings)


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
        return UserExport(user, ratings_of(connection, user), [(item, time) for item, time in edits], levels)


def erase_user(database: Database, user: str) -> int:
    """Delete all that is held about a user, and keep imports from bringing it back. Returns how many ratings went.

    An unknown id gets its marker too: the user's ratings may be in a file that has yet to be imported.
    """
    with database.write() as connection:
        marker = _marker(_salt(connection), user)
        # Ratings may be dated a little ahead of the clock.
        times = [now(connection), *connection.scalars(select(erasures.c.time).where(erasures.c.marker == marker))]
        removed: list[int] = []
        num = connection.scalar(users.delete().where(users.c.user_id == user).returning(users.c.user_num))
        if num is not None:
            removed += connection.scalars(ratings.delete().where(ratings.c.user_num == num).returning(ratings.c.time))
            marks = rating_marks.delete().where(rating_marks.c.user_num == num)
            times += connection.scalars(marks.returning(rating_marks.c.time))
            connection.execute(rating_details.delete().where(rating_details.c.user_num == num))
            connection.execute(user_levels.delete().where(_ANY_VERSION, user_levels.c.user_num == num))
            next_revision(connection)
        until = max(times + removed)
        insert = upsert(connection, erasures).values(marker=marker, time=until)
        connection.execute(insert.on_conflict_do_update(index_elements=erasures.primary_key, set_={"time": until}))
    return len(removed)


def erased_until(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    """Those of the ids that were erased, each with the time up to which their ratings must not come back."""
    times: dict[bytes, int] = dict(iter(connection.execute(erasures.select())))
    if not times:
        return {}
    salt = _salt(connection)
    return {user: times[marker] for user in ids if (marker := _marker(salt, user)) in times}


def _num(connection: Connection, user: str) -> int | None:
    num: int | None = connection.scalar(select(users.c.user_num).where(users.c.user_id == user, users.c.revision > 0))
    return num


def _salt(connection: Connection) -> bytes:
    salt: bytes = connection.execute(select(state.c.erasure_salt)).scalar_one()
    return salt


def _marker(salt: bytes, user: str) -> bytes:
    return hmac.digest(salt, user.encode(), "sha256")
