"""Events as they are written, listed and taken back.

Events of known users and items lock only those users' rows, so any number are written at once.
"""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, select

from aftertaste.model.data.events import Kind
from aftertaste.store.database import Database, driver
from aftertaste.store.erasures import unerased
from aftertaste.store.items import list_rated_items
from aftertaste.store.numbering import (
    above,
    among,
    find_users,
    hold_off_merges,
    item_number,
    listed_items,
    lock_users,
    number_items,
    number_users,
    user_number,
)
from aftertaste.store.rows import Post, as_table
from aftertaste.store.schema import events, items, shown, users
from aftertaste.values import DAY, now

SHOWN_KEPT = 35 * DAY
SURELY_KEPT = SHOWN_KEPT - DAY

# User number, item number, kind, time, placement ("" without a token) and whether the list was the control group's.
type Row = tuple[int, int, int, int, str, bool]
type _Key = tuple[int, int, int, int, str]  # only the placement of a `shown` is part of it

_ROW = {"user_num": "int", "item_num": "int", "kind": "int", "time": "bigint", "placement": "text", "control": "bool"}


class Event(NamedTuple):
    user: str
    item: str
    kind: Kind
    time: int
    placement: str = ""
    control: bool = False


class Posted(NamedTuple):
    """How many events of a batch were new, were there already, or date from before their user's erasure."""

    stored: int
    repeated: int
    erased: int


def post_events(database: Database, batch: Sequence[Event], arrived: int | None = None) -> Posted:
    """Store all or none. `arrived` is the time that was given to those that came without one."""
    return store_events(database, [Post(batch, arrived)])[0]


def store_events(database: Database, posts: Sequence[Post[Event]]) -> list[Posted]:
    """As `post_events` for each in turn, in one transaction."""
    sent = [event for post in posts for event in post.rows]
    user_ids, item_ids = {event.user for event in sent}, {event.item for event in sent}
    with database.beside_writers() as connection:
        hold_off_merges(connection)
        known = find_users(connection, user_ids)
        if len(known) == len(user_ids) and len(item_nums := listed_items(connection, item_ids)) == len(item_ids):
            user_nums = {user: each.num for user, each in known.items()}
            return _store(connection, posts, unerased(connection, known, posts), user_nums, item_nums)
    # Only a new id needs the writers' lock, to be given its number.
    with database.write() as connection:
        kept = unerased(connection, find_users(connection, user_ids), posts)
        user_nums = number_users(connection, (event.user for rows in kept for event in rows))
        item_nums = number_items(connection, (event.item for rows in kept for event in rows))
        list_rated_items(connection, item_nums.values())
        return _store(connection, posts, kept, user_nums, item_nums)


def touch_events(connection: Connection, nums: Collection[int], only_shown: bool = False) -> None:
    """Record that these users' events changed. Being shown things leaves their history, and their state, current."""
    if nums:
        clock, revision = _clock(), users.c.revision
        history = case((revision == 0, clock), else_=revision) if only_shown else above(connection, revision, clock)
        changed = users.update().where(among(connection, users.c.user_num, nums))
        latest = above(connection, users.c.shown_revision, clock)
        connection.execute(changed.values(revision=history, shown_revision=latest, shown_rewritten=latest))


def delete_events(database: Database, user: str, item: str, kind: Kind | None = None) -> int:
    """Take back the user's events of this kind, or of any, for an item. Returns how many there were."""
    with database.write() as connection:
        owner, subject = connection.execute(select(user_number(user), item_number(item))).one()
        if owner is None or subject is None:
            return 0
        lock_users(connection, [owner])
        theirs = events.update().where(events.c.user_num == owner, events.c.item_num == subject, ~events.c.deleted)
        theirs = theirs if kind is None else theirs.where(events.c.kind == int(kind))
        gone = connection.execute(theirs.values(deleted=True, import_id=None)).rowcount
        if kind in (None, Kind.SHOWN):
            gone += len(remove_shown(connection, (shown.c.user_num == owner) & (shown.c.item_num == subject)))
        touch_events(connection, [owner] if gone else [])
    return gone


def remove_shown(connection: Connection, which: ColumnElement[bool]) -> list[int]:
    """Returns the user of each one that went."""
    return list(connection.scalars(shown.delete().where(which).returning(shown.c.user_num)))


def events_of(connection: Connection, user: str, num: int) -> list[Event]:
    """Newest first."""
    actions = select(items.c.item_id, *events.c["kind", "time", "placement"])
    actions = actions.where(events.c.user_num == num, ~events.c.deleted, items.c.item_num == events.c.item_num)
    showings = select(items.c.item_id, *shown.c["time", "placement", "control"])
    showings = showings.where(shown.c.user_num == num, items.c.item_num == shown.c.item_num)
    found = [Event(user, item, Kind(kind), *rest) for item, kind, *rest in connection.execute(actions)]
    found += [Event(user, item, Kind.SHOWN, *rest) for item, *rest in connection.execute(showings)]
    return sorted(found, key=lambda event: (event.time, event.item, event.kind), reverse=True)


def day_of(time_column: str) -> str:
    """SQL for `time // DAY`. Its own division rounds toward zero, so the days are counted from before 1900."""
    return f"(({time_column} + {30_000 * DAY}) / {DAY} - 30000)"


def _claim(connection: Connection, rows: Sequence[Row]) -> None:
    """Sent through the API too, an event outlasts the undoing of its import."""
    given, parameters = as_table(connection, _ROW, rows)
    for table, which in (events, "true"), (shown, f"given.kind = {Kind.SHOWN:d}"):
        same = " AND ".join(f"{table.name}.{key.name} = given.{key.name}" for key in table.primary_key)
        statement = f"UPDATE {table.name} SET import_id = NULL FROM {given} WHERE {same} AND {which} AND import_id > 0"
        driver(connection).execute(statement, parameters)


def _store(
    connection: Connection,
    posts: Sequence[Post[Event]],
    kept: Sequence[Sequence[Event]],
    user_nums: Mapping[str, int],
    item_nums: Mapping[str, int],
) -> list[Posted]:
    lock_users(connection, user_nums.values())
    rows: dict[_Key, Row] = {}
    first_sent_in: dict[_Key, int] = {}
    for place, theirs in enumerate(kept):
        for user, item, kind, when, placement, control in theirs:
            row = (user_nums[user], item_nums[item], int(kind), when, placement, control)
            if first_sent_in.setdefault(key := (*row[:4], placement if kind == Kind.SHOWN else ""), place) == place:
                rows[key] = row
    new = _insert(connection, rows.values())
    if len(new) < len(rows):
        _claim(connection, list(rows.values()))
    active = {key[0] for key in new if key[2] != Kind.SHOWN}
    touch_events(connection, active)
    touch_events(connection, {key[0] for key in new} - active, only_shown=True)
    stored = Counter(first_sent_in[key] for key in new)
    return [
        Posted(stored[place], len(theirs) - stored[place], len(post.rows) - len(theirs))
        for place, (post, theirs) in enumerate(zip(posts, kept, strict=True))
    ]


def _insert(connection: Connection, rows: Collection[Row]) -> list[_Key]:
    """Returns those that are new, or had been taken back."""
    new: list[_Key] = []
    if actions := [row for row in rows if row[2] != Kind.SHOWN]:
        given, parameters = as_table(connection, _ROW, actions)
        statement = f"""
            INSERT INTO events (user_num, kind, time, item_num, placement)
            SELECT user_num, kind, time, item_num, placement FROM {given} WHERE true
            ON CONFLICT (user_num, kind, time, item_num) DO UPDATE SET deleted = false, import_id = NULL
            WHERE events.deleted RETURNING user_num, item_num, kind, time, ''"""
        new += driver(connection).execute(statement, parameters).fetchall()
    if showings := [row for row in rows if row[2] == Kind.SHOWN]:
        given, parameters = as_table(connection, _ROW, showings)
        # Where a day's events have been counted and have expired, one sent again could not be told from a new one.
        statement = f"""
            INSERT INTO shown (user_num, item_num, time, revision, placement, control)
            SELECT user_num, item_num, time, {_clock()}, placement, control FROM {given}
            WHERE time >= {now() - SURELY_KEPT} OR (
                SELECT 1 FROM shown_counts AS counts
                WHERE (counts.user_num, counts.day, counts.placement) = (given.user_num, {day_of("given.time")},
                    given.placement) LIMIT 1
            ) IS NULL
            ON CONFLICT DO NOTHING RETURNING user_num, item_num, {Kind.SHOWN:d}, time, placement"""
        new += driver(connection).execute(statement, parameters).fetchall()
    return new


def _clock() -> int:
    return time.time_ns() // 1000
