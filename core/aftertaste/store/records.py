"""All that a request needs of a user, in one row: their ratings, their events and what they were lately shown."""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from aftertaste.model.data.events import NO_EVENTS, Events, Kind
from aftertaste.model.data.ratings import History
from aftertaste.model.kernels.arrays import Longs
from aftertaste.store.database import Database, driver

# Of `shown`, and of `viewed`: older ones say little, and any number may be stored.
_LATEST = 1_000
_BEFORE_ALL = -(2**62)
_RATING = np.dtype([("item", ">i4"), ("rating", ">f8"), ("time", ">i8")])
_ACTION = np.dtype([("item", ">i4"), ("kind", ">i2"), ("time", ">i8")])
_SHOWING = np.dtype([("item", ">i4"), ("revision", ">i8"), ("time", ">i8")])

_ACCOUNT = """
SELECT account.user_num, account.user_id, account.revision, account.shown_revision, account.shown_rewritten
FROM users AS named, users AS account
WHERE named.user_id = {id} AND account.user_num = coalesce(named.merged_into, named.user_num) LIMIT 1"""
_RATINGS = "SELECT item_num, rating, time FROM ratings WHERE user_num = {user}"
_EVENTS = "SELECT item_num, kind, time FROM events WHERE user_num = {user} AND NOT deleted"
_ACTIONS = f"""{_EVENTS} AND kind > {Kind.VIEWED:d} UNION ALL
SELECT * FROM ({_EVENTS} AND kind = {Kind.VIEWED:d} ORDER BY time DESC LIMIT {_LATEST}) AS viewed"""
_SHOWN = f"""
SELECT item_num, revision, time FROM shown WHERE user_num = {{user}} AND time > {{after}}
ORDER BY time DESC, item_num DESC, placement DESC LIMIT {_LATEST}"""
_HELD, _HELD_UNTIL, _HELD_NUM = (f"(asked.value ->> {place})::bigint" for place in (2, 3, 4))
# As `Asked.shown_after`.
_AFTER = f"""CASE WHEN found.user_num = {_HELD_NUM} AND {_HELD} BETWEEN found.shown_rewritten AND found.shown_revision
THEN {_HELD_UNTIL} ELSE {_BEFORE_ALL} END"""


def _packed(query: str, middle: str, only_if: str) -> str:
    rows = query.format(user="found.user_num", after=_AFTER)
    packed = f"string_agg(int4send(item_num) || {middle} || int8send(time), '')"
    return f"CASE WHEN {only_if} THEN (SELECT {packed} FROM ({rows}) AS theirs) END"


_CHANGED = "found.revision <> (asked.value ->> 1)::bigint"
RECORD_COLUMNS = f"""found.*,
{_packed(_RATINGS, "float8send(rating)", _CHANGED)},
{_packed(_ACTIONS, "int2send(kind)", _CHANGED)},
{_packed(_SHOWN, "int8send(revision)", f"found.shown_revision <> {_HELD}")}"""
# Takes a JSON list of `Asked`. Given arrays, whose lengths it sees, Postgres would plan every trip afresh.
RECORD_SOURCE = f"""jsonb_array_elements(%s::jsonb) WITH ORDINALITY AS asked (value, place)
LEFT JOIN LATERAL ({_ACCOUNT.format(id="asked.value ->> 0")}) AS found ON true"""


class Asked(NamedTuple):
    """A user's id, and the revisions that the caller has already."""

    user: str
    revision: int = 0
    shown_revision: int | None = 0  # None if what they were shown is of no interest
    shown_until: int = _BEFORE_ALL  # the time of the latest `shown` that the caller has
    num: int = -1

    def shown_after(self, num: int, revision: int, rewritten: int) -> int:
        """Those up to this time need not be read again."""
        only_added = num == self.num and rewritten <= (self.shown_revision or 0) <= revision
        return self.shown_until if only_added else _BEFORE_ALL


class Showings(NamedTuple):
    events: Events
    stored: Longs  # for each, no more than the user's `shown_revision` once it was stored, and more than before

    def followed_by(self, later: Showings) -> Showings:
        stored = np.concatenate([self.stored, later.stored])[-_LATEST:]
        return Showings(self.events.joined(later.events).select(slice(-_LATEST, None)), stored)


NO_SHOWINGS = Showings(NO_EVENTS, NO_EVENTS.time)


class Record(NamedTuple):
    """A part is None if the caller has it already. An unknown user has the revision 0, and empty parts."""

    num: int | None
    account: str  # the id asked about, or the one that it was merged into
    revision: int
    shown_revision: int
    history: History | None  # every rating, in no order
    actions: Events | None  # every kind but `shown`
    shown: Showings | None
    only_later: bool = False  # `shown` follows on from those which the caller has

    @classmethod
    def unpack(cls, asked: Asked, row: Sequence[Any]) -> Record:
        num, account, revision, shown_revision, rewritten, ratings, actions, shown = row
        same = revision and revision == asked.revision
        return cls(
            num,
            account or asked.user,
            revision or 0,
            shown_revision or 0,
            None if same else _history(ratings or b""),
            None if same else _actions(actions),
            None if shown_revision and shown_revision == asked.shown_revision else _showings(shown),
            num is not None and asked.shown_after(num, shown_revision, rewritten) > _BEFORE_ALL,
        )


def sqlite_record(connection: sqlite3.Connection, asked: Asked) -> tuple[Any, ...]:
    """The row that Postgres would give."""
    if (found := connection.execute(_ACCOUNT.format(id="?"), [asked.user]).fetchone()) is None:
        return (None,) * 8
    num, _, revision, shown_revision, rewritten = found
    given = {"user": num, "after": asked.shown_after(num, shown_revision, rewritten)}

    def packed(query: str, layout: np.dtype[Any], wanted: bool) -> bytes | None:
        rows = connection.execute(query.format(user=":user", after=":after"), given).fetchall() if wanted else None
        return np.array(rows, layout).tobytes() if rows else None

    return (
        *found,
        packed(_RATINGS, _RATING, revision != asked.revision),
        packed(_ACTIONS, _ACTION, revision != asked.revision),
        packed(_SHOWN, _SHOWING, asked.shown_revision not in (shown_revision, None)),
    )


def read_records(database: Database, asked: Sequence[Asked]) -> list[Record]:
    with database.read(long=True) as connection:
        if database.postgres:
            query = f"SELECT {RECORD_COLUMNS} FROM {RECORD_SOURCE} ORDER BY place"
            rows = driver(connection).execute(query, [to_json(asked).decode()], binary=True).fetchall()
        else:
            rows = [sqlite_record(driver(connection), each) for each in asked]
    return list(map(Record.unpack, asked, rows, strict=True))


def _history(packed: bytes) -> History:
    rows = np.frombuffer(packed, _RATING)
    return History(rows["item"].astype(np.int32), rows["rating"].astype(np.float32), rows["time"].astype(np.int64))


def _actions(packed: bytes | None) -> Events:
    if not packed:
        return NO_EVENTS
    rows = np.frombuffer(packed, _ACTION)
    return Events.of(rows["item"].astype(np.int32), rows["kind"].astype(np.int8), rows["time"].astype(np.int64))


def _showings(packed: bytes | None) -> Showings:
    if not packed:
        return NO_SHOWINGS
    rows = np.frombuffer(packed, _SHOWING)[::-1]
    kind = np.full(len(rows), Kind.SHOWN, np.int8)
    events = Events(rows["item"].astype(np.int32), kind, rows["time"].astype(np.int64))
    return Showings(events, rows["revision"].astype(np.int64))
