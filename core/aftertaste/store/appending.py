"""The usual post, on Postgres: new rows of known users and items, stored by one statement without the writers' lock.

Nothing is decided here. A post with a new id, a merged user, a row that is there already, or one that an erasure or the
scale may keep out is left whole for `ratings.store_ratings` or `events.store_events`.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import psycopg
from pydantic_core import to_json

from aftertaste.model.data.events import Kind
from aftertaste.store import postgres
from aftertaste.store.erasures import marker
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


class Appending[Row](NamedTuple):
    statement: str
    columns: Callable[[Sequence[Row]], Sequence[Sequence[Any]]]
    key: Callable[[Row], Hashable]


def _statement(columns: dict[str, str], usual: str, writes: str) -> str:
    """Takes the clock, the salt, the users, their markers, and the rows as one JSON list for each column."""
    names = ", ".join(("post", "user_id", "item_id", *columns))
    lists = ", ".join(f"json_array_elements_text(${place}::json)" for place in range(5, 8 + len(columns)))
    return f"""
    WITH people AS MATERIALIZED (
        SELECT user_id, user_num, greatest(shown_revision + 1, $1::bigint) AS shown_revision FROM users
        WHERE user_id = ANY(ARRAY(SELECT json_array_elements_text($3::json))) AND merged_into IS NULL
            AND $2::bytea = (SELECT erasure_salt FROM state)
        ORDER BY user_num FOR UPDATE
    ), erased AS MATERIALIZED (
        SELECT user_id, (SELECT time FROM erasures WHERE marker = decode(digits, 'hex')) AS until
        FROM ROWS FROM (json_array_elements_text($3::json), json_array_elements_text($4::json)) AS ids (user_id, digits)
    ), given AS MATERIALIZED (
        SELECT post::int, user_num, shown_revision, until, (
            SELECT coalesce(merged_into, item_num) FROM items
            WHERE items.item_id = sent.item_id AND revision > 0 AND (edited OR NOT deleted)
        ) AS item_num, {", ".join(f"{name}::{kind}" for name, kind in columns.items())}
        FROM ROWS FROM ({lists}) AS sent ({names}) LEFT JOIN people USING (user_id) LEFT JOIN erased USING (user_id)
    ), unusual AS MATERIALIZED (
        SELECT DISTINCT post FROM given
        WHERE ((user_num, item_num) IS NOT NULL AND (until IS NULL OR time > until) AND {usual}) IS NOT TRUE
    ), new AS MATERIALIZED (SELECT * FROM given WHERE post NOT IN (SELECT post FROM unusual)), {writes}
    SELECT erasure_salt, ARRAY(SELECT post FROM unusual) FROM state"""


def _absent(table: str, *key: str) -> str:
    same = " AND ".join(f"{table}.{name} = given.{name}" for name in ("user_num", "item_num", "time", *key))
    return f"(SELECT true FROM {table} WHERE {same}) IS NULL"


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
            UPDATE users SET revision = greatest(revision + 1, $1) WHERE user_num = ANY(ARRAY(SELECT user_num FROM new))
        ), moved AS (
            UPDATE counters SET revision = greatest(revision + 1, $1) WHERE EXISTS (SELECT FROM new)
                AND revision = (SELECT revision FROM runs WHERE revision IS NOT NULL ORDER BY id DESC LIMIT 1)
        )""",
    ),
    _rating_columns,
    lambda row: (row.user, row.item, row.time),
)

EVENTS = Appending[Event](
    _statement(
        {"kind": "smallint", "time": "bigint", "placement": "text", "control": "bool"},
        f"""CASE kind WHEN {_SHOWN} THEN time >= $1 / 1000 - {SURELY_KEPT} AND {_absent("shown", "placement")}
            ELSE {_absent("events", "kind")} END""",
        f"""acted AS (
            INSERT INTO events (user_num, kind, time, item_num, placement)
            SELECT user_num, kind, time, item_num, placement FROM new WHERE kind <> {_SHOWN}
        ), showings AS (
            INSERT INTO shown (user_num, item_num, time, revision, placement, control)
            SELECT user_num, item_num, time, shown_revision, placement, control FROM new WHERE kind = {_SHOWN}
        ), touched AS (
            UPDATE users SET shown_revision = greatest(shown_revision + 1, $1), revision = CASE
                WHEN revision = 0 OR user_num IN (SELECT user_num FROM new WHERE kind <> {_SHOWN})
                THEN greatest(revision + 1, $1) ELSE revision END
            WHERE user_num = ANY(ARRAY(SELECT DISTINCT user_num FROM new))
        )""",
    ),
    lambda rows: list(zip(*rows, strict=True)),
    lambda row: (*row[:4], row.placement if row.kind == _SHOWN else ""),
)


class Appender[Row]:
    def __init__(self, kind: Appending[Row], timeout: float) -> None:
        self._kind = kind
        self._begin = (
            f"BEGIN; {postgres.begin(writes=True, long=False, timeout=timeout, **_SETTINGS)}; {HOLD_OFF_MERGES}"
        )
        self._salt = b""  # until a reply tells it

    async def append(self, posts: Sequence[Post[Row]], cursor: Cursor) -> list[bool]:
        """Whether each post was stored, and is durable."""
        places, rows = self._without_repeats(posts)
        if not rows:
            return [False] * len(posts)
        columns, salt, connection = self._kind.columns(rows), self._salt, cursor.connection
        users = list(set(columns[0]))
        lists = (users, [marker(salt, user).hex() for user in users], places, *columns)
        try:
            await connection.execute(self._begin, prepare=False)
            given = (time.time_ns() // 1000, salt, *(to_json(each).decode() for each in lists))
            raw = psycopg.AsyncRawCursor(connection)
            await raw.execute(self._kind.statement, given, binary=True)
            [(self._salt, unusual)] = await raw.fetchall()
            await connection.commit()
        except psycopg.DatabaseError:
            # A lock was held, or another worker stored one of the rows first. If the connection is lost, this raises.
            await connection.rollback()
            return [False] * len(posts)
        if self._salt != salt:
            return await self.append(posts, cursor)
        stored = set(places).difference(unusual)
        return [place in stored for place in range(len(posts))]

    def _without_repeats(self, posts: Sequence[Post[Row]]) -> tuple[list[int], list[Row]]:
        """The rows of the posts that repeat no row of the group, and the post that each is from."""
        seen, places, rows = set[Hashable](), list[int](), list[Row]()
        for place, post in enumerate(posts):
            before = len(seen)
            seen.update(map(self._kind.key, post.rows))
            if len(seen) - before == len(post.rows):
                places += [place] * len(post.rows)
                rows += post.rows
        return places, rows
