"""Events as they are written, listed and taken back.

Events of known users and items lock only those users' rows, so any number are written at once.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, select

from aftertaste.model.data.events import Kind
from aftertaste.store.database import Database, driver
from aftertaste.store.erasures import unerased
from aftertaste.store.items import list_rated_items
from aftertaste.store.numbering import (
    Numbered,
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
from aftertaste.store.rows import as_table
from aftertaste.store.schema import events, items, shown, users
from aftertaste.values import DAY, now

SHOWN_KEPT = 35 * DAY

# User number, item number, kind, time, placement ("" without a token) and whether the list was the control group's.
type Row = tuple[int, int, int, int, str, bool]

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
    user_ids, item_ids = {event.user for event in batch}, {event.item for event in batch}
    with database.beside_writers() as connection:
        hold_off_merges(connection)
        known, item_nums = find_users(connection, user_ids), listed_items(connection, item_ids)
        if len(known) == len(user_ids) and len(item_nums) == len(item_ids):
            user_nums = {user: each.num for user, each in known.items()}
            lock_users(connection, user_nums.values())
            return _store(connection, batch, _unerased(connection, known, batch, arrived), user_nums, item_nums)
    # Only a new id needs the writers' lock, to be given its number.
    with database.write() as connection:
        kept = _unerased(connection, find_users(connection, user_ids), batch, arrived)
        user_nums = number_users(connection, (event.user for event in kept))
        item_nums = number_items(connection, (event.item for event in kept))
        list_rated_items(connection, item_nums.values())
        lock_users(connection, user_nums.values())
        return _store(connection, batch, kept, user_nums, item_nums)


def insert_events(connection: Connection, rows: Iterable[Row], import_id: int | None = None) -> tuple[int, set[int]]:
    """Store those that are new. Returns how many, and whose: pass those users to `touch_events`.

    An import does not bring back an event that was taken back through the API, but a post does.
    """
    distinct = {(*row[:4], row[4] if row[2] == Kind.SHOWN else ""): row for row in rows}.values()
    source = "NULL" if import_id is None else f"{import_id:d}"
    owners: list[int] = []
    if actions := [row for row in distinct if row[2] != Kind.SHOWN]:
        given, parameters = as_table(connection, _ROW, actions)
        revive = "UPDATE SET deleted = false, import_id = NULL WHERE events.deleted" if import_id is None else "NOTHING"
        statement = f"""
            INSERT INTO events (user_num, kind, time, item_num, placement, import_id)
            SELECT user_num, kind, time, item_num, placement, {source} FROM {given} WHERE true
            ON CONFLICT (user_num, kind, time, item_num) DO {revive} RETURNING user_num"""
        owners += [user for (user,) in driver(connection).execute(statement, parameters).fetchall()]
    if showings := [row for row in distinct if row[2] == Kind.SHOWN]:
        given, parameters = as_table(connection, _ROW, showings)
        # Where a day's events have been counted and have expired, one sent again could not be told from a new one.
        statement = f"""
            INSERT INTO shown (user_num, item_num, time, revision, placement, control, import_id)
            SELECT user_num, item_num, time, {_clock()}, placement, control, {source} FROM {given}
            WHERE time >= {now() - SHOWN_KEPT + DAY} OR (
                SELECT 1 FROM shown_counts AS counts
                WHERE (counts.user_num, counts.day, counts.placement) = (given.user_num, {day_of("given.time")},
                    given.placement) LIMIT 1
            ) IS NULL
            ON CONFLICT DO NOTHING RETURNING user_num"""
        owners += [user for (user,) in driver(connection).execute(statement, parameters).fetchall()]
    return len(owners), set(owners)


def touch_events(connection: Connection, nums: Collection[int], only_shown: bool = False) -> None:
    """Record that these users' events changed. Being shown things leaves their history, and their state, current."""
    if nums:
        clock, revision = _clock(), users.c.revision
        history = case((revision == 0, clock), else_=revision) if only_shown else above(connection, revision, clock)
        changed = users.update().where(among(connection, users.c.user_num, nums))
        connection.execute(
            changed.values(revision=history, shown_revision=above(connection, users.c.shown_revision, clock))
        )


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


def _unerased(
    connection: Connection, known: Mapping[str, Numbered], batch: Sequence[Event], arrived: int | None
) -> list[Event]:
    allowed = unerased(connection, known, [(event.user, event.time) for event in batch], arrived)
    return [event for event, kept in zip(batch, allowed, strict=True) if kept]


def _store(
    connection: Connection,
    batch: Sequence[Event],
    kept: Sequence[Event],
    user_nums: Mapping[str, int],
    item_nums: Mapping[str, int],
) -> Posted:
    rows = [(user_nums[e.user], item_nums[e.item], int(e.kind), e.time, e.placement, e.control) for e in kept]
    stored, owners = insert_events(connection, rows)
    if stored < len(rows):
        _claim(connection, rows)
    active = {row[0] for row in rows if row[2] != Kind.SHOWN}
    touch_events(connection, owners & active)
    touch_events(connection, owners - active, only_shown=True)
    return Posted(stored, len(kept) - stored, len(batch) - len(kept))


def _clock() -> int:
    return time.time_ns() // 1000
