"""The usual post, on Postgres: new rows of known items, stored by one statement that waits for no other kind of writer.

Nothing is decided here. A post with a new item, a merged user, a row that is there already, or one that an erasure or
the scale may keep out is left whole for `ratings.store_ratings` or `events.store_events`.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import psycopg
from pydantic_core import to_json

from aftertaste.model.data.events import Kind
from aftertaste.store import postgres
from aftertaste.store.erasures import Dated, marker
from aftertaste.store.events import SURELY_KEPT, Event
from aftertaste.store.link import Cursor
from aftertaste.store.numbering import HOLD_OFF_MERGES
from aftertaste.store.ratings import Rating, column_value
from aftertaste.store.rows import Post

# One plan, of index probes, whatever the tables held when it was made. A lock that is held for long stops one group.
_SETTINGS = frozendict(
    lock_timeout=200, plan_cache_mode="force_generic_plan", enable_seqscan="off", enable_nestloop="off"
)
_SHOWN = int(Kind.SHOWN)
_NEXT_SHOWN = "greatest(shown_revision + 1, $1::bigint)"
# Takes ids and their markers. It does nothing while the writers' lock is held, nor for an id that was erased.
_NUMBER_USERS = """
WITH new AS MATERIALIZED (
    SELECT id
    FROM ROWS FROM (json_array_elements_text($1::json), json_array_elements_text($2::json)) AS ids (id, digits)
    WHERE (SELECT true FROM users WHERE user_id = id) IS NULL
        AND (SELECT true FROM erasures WHERE marker = decode(digits, 'hex')) IS NULL
), reserved AS (
    UPDATE counters SET users = users + (SELECT count(*) FROM new)
    WHERE id = (SELECT id FROM counters WHERE EXISTS (SELECT FROM new) FOR UPDATE SKIP LOCKED) RETURNING users
)
INSERT INTO users (user_num, user_id, revision)
SELECT (SELECT users FROM reserved) - row_number() OVER (ORDER BY id COLLATE "C" DESC), id, 0 FROM new
WHERE EXISTS (SELECT FROM reserved)"""


class Appending[Row](NamedTuple):
    statement: str
    columns: Callable[[Sequence[Row]], Sequence[Sequence[Any]]]
    key: Callable[[Row], Hashable]


def _statement(columns: dict[str, str], usual: str, writes: str, of_user: str = "") -> str:
    """Takes the clock, the salt, the users, their markers, and the rows as one JSON list for each column."""
    names = ", ".join(("post", "user_id", "item_id", *columns))
    lists = ", ".join(f"json_array_elements_text(${place}::json)" for place in range(5, 8 + len(columns)))
    return f"""
    WITH locked AS MATERIALIZED (
        SELECT user_id, user_num, shown_revision FROM users
        WHERE user_id = ANY(ARRAY(SELECT json_array_elements_text($3::json))) AND merged_into IS NULL
            AND $2::bytea = (SELECT erasure_salt FROM state)
        ORDER BY user_num FOR UPDATE
    ), people AS MATERIALIZED (
        SELECT locked.*, (SELECT time FROM erasures WHERE marker = decode(digits, 'hex')) AS erased_until {of_user}
        FROM ROWS FROM (json_array_elements_text($3::json), json_array_elements_text($4::json)) AS ids (user_id, digits)
        JOIN locked USING (user_id)
    ), given AS MATERIALIZED (
        SELECT post::int, people.*, (
            SELECT coalesce(merged_into, item_num) FROM items
            WHERE items.item_id = sent.item_id AND revision > 0 AND (edited OR NOT deleted)
        ) AS item_num, {", ".join(f"{name}::{kind}" for name, kind in columns.items())}
        FROM ROWS FROM ({lists}) AS sent ({names}) LEFT JOIN people USING (user_id)
    ), unusual AS MATERIALIZED (
        SELECT DISTINCT post FROM given
        WHERE user_num IS NULL OR item_num IS NULL OR time <= erased_until OR ({usual}) IS NOT TRUE
    ), new AS NOT MATERIALIZED (SELECT * FROM given WHERE post NOT IN (SELECT post FROM unusual)), {writes}
    SELECT erasure_salt, ARRAY(SELECT post FROM unusual) FROM state"""


def _absent(table: str, *key: str) -> str:
    same = " AND ".join(f"{table}.{name} = given.{name}" for name in ("user_num", "item_num", "time", *key))
    return f"(SELECT true FROM {table} WHERE {same}) IS NULL"


def _among(condition: str) -> str:
    return f"user_num IN (SELECT user_num FROM new WHERE {condition})"


def _rating_columns(rows: Sequence[Rating]) -> list[Sequence[Any]]:
    user, item, rating, times, aspects, *rest = zip(*rows, strict=True)
    return [user, item, rating, times, [column_value(each or None) for each in aspects], *rest]


RATINGS = Appending[Rating](
    _statement(
        {"rating": "float8", "time": "bigint", "aspects": "text", "review": "text", "helpful": "int", "votes": "int"},
        f"rating BETWEEN (SELECT scale_low FROM state) AND (SELECT scale_high FROM state) AND {_absent('ratings')}",
        # A run asks only whether the revision has moved since the last one began, so it need move only once.
        """rated AS (
            INSERT INTO ratings (user_num, item_num, time, rating) SELECT user_num, item_num, time, rating FROM new
        ), detailed AS (
            INSERT INTO rating_details (user_num, item_num, time, aspects, review, helpful, votes)
            SELECT user_num, item_num, time, aspects, review, helpful, votes FROM new
            WHERE num_nonnulls(aspects, review, helpful, votes) > 0
        ), touched AS (
            UPDATE users SET revision = greatest(revision + 1, $1::bigint)
            WHERE user_num = ANY(ARRAY(SELECT user_num FROM new))
        ), moved AS (
            UPDATE counters SET revision = greatest(revision + 1, $1::bigint) WHERE EXISTS (SELECT FROM new)
                AND revision = (SELECT revision FROM runs WHERE revision IS NOT NULL ORDER BY id DESC LIMIT 1)
        )""",
    ),
    _rating_columns,
    lambda row: (row.user, row.item, row.time),
)

EVENTS = Appending[Event](
    _statement(
        {"kind": "smallint", "time": "bigint", "placement": "text", "control": "bool"},
        f"""CASE kind WHEN {_SHOWN}
            THEN time >= $1::bigint / 1000 - {SURELY_KEPT} AND (time > shown_until OR {_absent("shown", "placement")})
            ELSE {_absent("events", "kind")} END""",
        f"""acted AS (
            INSERT INTO events (user_num, kind, time, item_num, placement)
            SELECT user_num, kind, time, item_num, placement FROM new WHERE kind <> {_SHOWN}
        ), showings AS (
            INSERT INTO shown (user_num, item_num, time, revision, placement, control)
            SELECT user_num, item_num, time, {_NEXT_SHOWN}, placement, control FROM new WHERE kind = {_SHOWN}
        ), touched AS (
            UPDATE users SET
                revision = CASE WHEN revision = 0 OR {_among(f"kind <> {_SHOWN}")}
                    THEN greatest(revision + 1, $1::bigint) ELSE revision END,
                shown_revision = CASE WHEN {_among(f"kind = {_SHOWN}")} THEN {_NEXT_SHOWN} ELSE shown_revision END,
                shown_rewritten = CASE WHEN {_among(f"kind = {_SHOWN} AND (time > shown_until) IS NOT TRUE")}
                    THEN {_NEXT_SHOWN} ELSE shown_rewritten END
            WHERE user_num = ANY(ARRAY(SELECT DISTINCT user_num FROM new))
        )""",
        # Null if the lock was waited for: this statement cannot see what its holder stored.
        """, (
            SELECT (SELECT max(time) FROM shown WHERE shown.user_num = locked.user_num) FROM users
            WHERE users.user_num = locked.user_num AND users.shown_revision = locked.shown_revision
        ) AS shown_until""",
    ),
    lambda rows: list(zip(*rows, strict=True)),
    lambda row: (*row[:4], row.placement if row.kind == _SHOWN else ""),
)


type _ByPlace[Row] = dict[int, Sequence[Row]]


class Appender[Row: Dated]:
    def __init__(self, kind: Appending[Row], timeout: float) -> None:
        self._kind = kind
        self._begin = (
            f"BEGIN; {postgres.begin(writes=True, long=False, timeout=timeout, **_SETTINGS)}; {HOLD_OFF_MERGES}"
        )
        self._salt = b""  # until a reply tells it

    async def append(self, posts: Sequence[Post[Row]], cursor: Cursor) -> list[bool]:
        """Whether each post was stored, and is durable."""
        connection, offered = cursor.connection, self._without_repeats(posts)
        raw = psycopg.AsyncRawCursor(connection)
        if not offered:
            return [False] * len(posts)
        try:
            await connection.execute(self._begin, prepare=False)
            if left := await self._store(raw, offered):
                await raw.execute(_NUMBER_USERS, self._users(left))
                left = await self._store(raw, left) if raw.rowcount else left
            await connection.commit()
        except psycopg.DatabaseError:
            # A lock was held, or another worker stored one of the rows first. If the connection is lost, this raises.
            await connection.rollback()
            return [False] * len(posts)
        return [place in offered and place not in left for place in range(len(posts))]

    async def _store(self, cursor: psycopg.AsyncRawCursor[Any], posts: _ByPlace[Row]) -> _ByPlace[Row]:
        """Returns those that were not stored."""
        places = [place for place, rows in posts.items() for _ in rows]
        columns = self._kind.columns([row for rows in posts.values() for row in rows])
        clock, salt = time.time_ns() // 1000, self._salt
        given = (clock, salt, *self._users(posts), *(to_json(each).decode() for each in (places, *columns)))
        await cursor.execute(self._kind.statement, given, binary=True)
        [(self._salt, unusual)] = await cursor.fetchall()
        return {place: posts[place] for place in unusual} if self._salt == salt else await self._store(cursor, posts)

    def _users(self, posts: _ByPlace[Row]) -> list[str]:
        users = list({row.user for rows in posts.values() for row in rows})
        return [to_json(each).decode() for each in (users, [marker(self._salt, user).hex() for user in users])]

    def _without_repeats(self, posts: Sequence[Post[Row]]) -> _ByPlace[Row]:
        """The posts that repeat no row of the group."""
        seen, found = set[Hashable](), {}
        for place, (rows, _) in enumerate(posts):
            before = len(seen)
            seen.update(map(self._kind.key, rows))
            if len(seen) - before == len(rows) > 0:
                found[place] = rows
        return found
