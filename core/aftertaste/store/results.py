"""What became of what was shown: counted from the events while they are kept, and from `shown_counts` after that.

An outcome goes to the latest showing of its item to that member, up to `WINDOW` before it, and in the placement of
its own `list` if it has one. A showing counts each kind of outcome once.

Only the members whose events or ratings have changed since `tally_shown` are counted afresh.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, CursorResult, case, func, literal, select

from aftertaste.model.data.events import Kind
from aftertaste.store.database import Database
from aftertaste.store.events import SHOWN_KEPT, day_of
from aftertaste.store.numbering import among, lock_users
from aftertaste.store.schema import shown, shown_tallies, users
from aftertaste.store.state import state_of
from aftertaste.values import DAY, EARLIEST, LATEST, now

WINDOW = 14 * DAY
COUNTS = ("shown", "viewed", "tried", "rated", "liked")

# So that neither memory nor any lock grows with the site.
_USERS_AT_ONCE, _USERS_LOCKED = 1_000, 100
_RATED = -1  # beside the kinds of event
_NAMES = ", ".join(COUNTS)
_SUMS = ", ".join(f"CAST(sum({name}) AS BIGINT)" for name in COUNTS)

# Rows of user, time, placement, control and `COUNTS`: one for each showing, and one more for each that had an outcome.
_SHOWINGS = f"""
WITH outcomes AS (
    SELECT user_num, item_num, time, placement, kind, 0 AS rating FROM events
    WHERE user_num THEIRS AND kind IN ({Kind.VIEWED:d}, {Kind.TRIED:d}) AND NOT deleted
        AND time >= :since AND time < :until + {WINDOW}
    UNION ALL
    SELECT user_num, item_num, time, '', {_RATED}, rating FROM ratings
    WHERE user_num THEIRS AND time >= :since AND time < :until + {WINDOW}
), credited AS (
    SELECT shown.user_num, shown.item_num, shown.time, shown.placement, control, kind, CASE
        WHEN kind <> {_RATED} OR rating < :middle THEN 0
        WHEN rating >= (SELECT avg(rating) - 1e-9 FROM ratings WHERE ratings.user_num = shown.user_num) THEN 1 ELSE 0
    END AS liked
    FROM outcomes CROSS JOIN shown
    WHERE shown.user_num = outcomes.user_num AND shown.item_num = outcomes.item_num AND shown.user_num THEIRS
        AND shown.time BETWEEN outcomes.time - {WINDOW} AND outcomes.time
        AND shown.time >= :since AND shown.time < :until
        AND shown.placement <> '' AND outcomes.placement IN ('', shown.placement) AND (
            SELECT 1 FROM shown AS later
            WHERE later.user_num = shown.user_num AND later.time BETWEEN shown.time AND outcomes.time
                AND later.item_num = shown.item_num AND (later.time > shown.time OR later.placement < shown.placement)
                AND later.placement <> '' AND outcomes.placement IN ('', later.placement) LIMIT 1
        ) IS NULL
), showings AS (
    SELECT user_num, time, placement, control, 1 AS shown, 0 AS viewed, 0 AS tried, 0 AS rated, 0 AS liked FROM shown
    WHERE user_num THEIRS AND time >= :since AND time < :until AND placement <> ''
    UNION ALL
    SELECT user_num, time, placement, control, 0, max(CAST(kind = {Kind.VIEWED:d} AS INTEGER)),
        max(CAST(kind = {Kind.TRIED:d} AS INTEGER)), max(CAST(kind = {_RATED} AS INTEGER)), max(liked)
    FROM credited GROUP BY user_num, item_num, time, placement, control
)"""
# The showings count up to `until`, and the tallies from then on.
_BY_MEMBER = f"""{_SHOWINGS}
SELECT placement, control, {_SUMS} FROM (
    SELECT user_num, placement, control, {_NAMES} FROM showings WHERE :since < :until
    UNION ALL
    SELECT user_num, placement, control, {_NAMES} FROM shown_tallies WHERE user_num THEIRS AND day >= :until / {DAY}
    UNION ALL
    SELECT user_num, placement, control, {_NAMES} FROM shown_counts WHERE user_num THEIRS AND day >= :day
) AS everything GROUP BY user_num, placement, control"""
_ADD_COUNTS = f"""{_SHOWINGS}
INSERT INTO {{table}} (user_num, day, placement, control, {_NAMES})
SELECT user_num, {day_of("time")}, placement, control, {_SUMS} FROM showings WHERE true GROUP BY 1, 2, 3, 4
ON CONFLICT (user_num, day, placement, control) DO UPDATE SET
{", ".join(f"{name} = {{table}}.{name} + excluded.{name}" for name in COUNTS)}"""


class MemberCounts(NamedTuple):
    """One member's, in one placement and group."""

    placement: str
    control: bool
    shown: int
    viewed: int
    tried: int
    rated: int
    liked: int


def read_counts(database: Database, since: int | None = None) -> list[MemberCounts]:
    """Of what was shown from `since` on. Expired events count by whole days, from the day of `since`."""
    start = EARLIEST if since is None else since
    with database.read(long=True) as connection:
        middle, found = _middle(connection), list[MemberCounts]()
        tallied = users.c.tallied == _stamp(middle)
        for whose, until in (tallied, -(-start // DAY) * DAY), (~tallied, LATEST):
            for nums in batched(_ever_shown(connection, whose), _USERS_AT_ONCE, strict=False):
                rows = _run(connection, _BY_MEMBER, nums, since=start, until=until, day=start // DAY, middle=middle)
                found += [MemberCounts(placement, bool(control), *counts) for placement, control, *counts in rows.all()]
    return found


def tally_shown(database: Database) -> Iterator[None]:
    """Count again for those whose events or ratings have changed. It pauses between transactions, and may be left."""
    with database.read(long=True) as connection:
        changed = _ever_shown(connection, users.c.tallied != _stamp(_middle(connection)))
    for nums in batched(changed, _USERS_LOCKED, strict=False):
        with database.write(long=True) as connection:
            middle, theirs = _middle(connection), among(connection, users.c.user_num, nums)
            # Read first, so that whatever is posted during the counting leaves it out of date.
            stamps = connection.execute(select(users.c.user_num, _stamp(middle)).where(theirs)).all()
            connection.execute(shown_tallies.delete().where(among(connection, shown_tallies.c.user_num, nums)))
            _run(connection, _ADD_COUNTS.format(table="shown_tallies"), nums, middle=middle)
            if stamps:
                lock_users(connection, nums)
                stamp = case({row[0]: literal(row[1], BigInteger) for row in stamps}, value=users.c.user_num)
                connection.execute(users.update().where(theirs).values(tallied=stamp))
        yield


def expire_shown(database: Database, at: int | None = None) -> int:
    """Replace whole days of old `shown` events by their counts. Returns how many went."""
    until, gone = ((now() if at is None else at) - SHOWN_KEPT) // DAY * DAY, 0
    with database.read(long=True) as connection:
        oldest = select(func.min(shown.c.time)).where(shown.c.user_num == users.c.user_num).scalar_subquery()
        owners, middle = _ever_shown(connection, oldest < until), _middle(connection)
    for nums in batched(owners, _USERS_LOCKED, strict=False):
        with database.write(long=True) as connection:
            # No old event may arrive between the counting and the deleting.
            lock_users(connection, nums)
            _run(connection, _ADD_COUNTS.format(table="shown_counts"), nums, until=until, middle=middle)
            old = among(connection, shown.c.user_num, nums) & (shown.c.time < until)
            gone += connection.execute(shown.delete().where(old)).rowcount
            old = among(connection, shown_tallies.c.user_num, nums) & (shown_tallies.c.day < until // DAY)
            connection.execute(shown_tallies.delete().where(old))
    return gone


def _run(connection: Connection, sql: str, nums: Sequence[int], **given: float) -> CursorResult[*tuple[Any, ...]]:
    """Written into the SQL, so that the planner sees them. They are all numbers."""
    for name, value in ({"since": EARLIEST, "until": LATEST} | given).items():
        sql = sql.replace(f":{name}", f"({value})")
    return connection.exec_driver_sql(sql.replace("THEIRS", f"IN ({', '.join(map(str, nums))})"))


def _ever_shown(connection: Connection, whose: ColumnElement[bool]) -> Sequence[int]:
    query = select(users.c.user_num).where(users.c.shown_revision > 0, whose)
    return connection.scalars(query.order_by(users.c.user_num)).all()


def _stamp(middle: float) -> ColumnElement[int]:
    """Changes with all that a user's counts depend on."""
    return users.c.revision + users.c.shown_revision + zlib.crc32(str(middle).encode())


def _middle(connection: Connection) -> float:
    scale = state_of(connection).scale
    return (scale.low + scale.high) / 2 if scale else 0.0
