"""What became of what was shown: counted from the events while they are kept, and from `shown_counts` after that.

An outcome goes to the latest showing of its item to that member, up to `WINDOW` before it, and in the placement of
its own `list` if it has one. A showing counts each kind of outcome once.
"""

from typing import NamedTuple

from sqlalchemy import Connection, select, text

from aftertaste.model.data.events import Kind
from aftertaste.store.database import Database
from aftertaste.store.events import SHOWN_KEPT, day_of
from aftertaste.store.numbering import lock_users
from aftertaste.store.schema import counters, shown
from aftertaste.store.state import state_of
from aftertaste.values import DAY, EARLIEST, LATEST, now

WINDOW = 14 * DAY
COUNTS = ("shown", "viewed", "tried", "rated", "liked")

_USERS_AT_ONCE = 1_000
_RATED = -1  # beside the kinds of event
_THEIRS = "user_num >= :first AND user_num < :last"
_SUMS = ", ".join(f"CAST(sum({name}) AS BIGINT)" for name in COUNTS)

# Rows of user, time, placement, control and `COUNTS`: one for each showing, and one more for each that had an outcome.
_SHOWINGS = f"""
WITH outcomes AS (
    SELECT user_num, item_num, time, placement, kind, 0 AS liked FROM events
    WHERE {_THEIRS} AND kind IN ({Kind.VIEWED:d}, {Kind.TRIED:d}) AND NOT deleted
        AND time >= :since AND time < :until + {WINDOW}
    UNION ALL
    SELECT user_num, item_num, time, '', {_RATED}, CAST(rating >= :middle AND rating >= mean - 1e-9 AS INTEGER)
    FROM ratings
    JOIN (SELECT user_num, avg(rating) AS mean FROM ratings WHERE {_THEIRS} GROUP BY 1) AS means USING (user_num)
    WHERE {_THEIRS} AND time >= :since AND time < :until + {WINDOW}
), credited AS (
    SELECT shown.user_num, shown.item_num, shown.time, shown.placement, control, kind, liked, row_number() OVER (
        PARTITION BY shown.user_num, shown.item_num, kind, outcomes.time ORDER BY shown.time DESC, shown.placement
    ) AS place
    FROM outcomes CROSS JOIN shown
    WHERE shown.user_num = outcomes.user_num AND shown.item_num = outcomes.item_num
        AND shown.user_num >= :first AND shown.user_num < :last
        AND shown.time BETWEEN outcomes.time - {WINDOW} AND outcomes.time
        AND shown.placement <> '' AND outcomes.placement IN ('', shown.placement)
), showings AS (
    SELECT user_num, time, placement, control, 1 AS shown, 0 AS viewed, 0 AS tried, 0 AS rated, 0 AS liked FROM shown
    WHERE {_THEIRS} AND time >= :since AND time < :until AND placement <> ''
    UNION ALL
    SELECT user_num, time, placement, control, 0, max(CAST(kind = {Kind.VIEWED:d} AS INTEGER)),
        max(CAST(kind = {Kind.TRIED:d} AS INTEGER)), max(CAST(kind = {_RATED} AS INTEGER)), max(liked)
    FROM credited WHERE place = 1 AND time >= :since AND time < :until
    GROUP BY user_num, item_num, time, placement, control
)"""
_BY_MEMBER = f"""{_SHOWINGS}
SELECT placement, control, {_SUMS} FROM (
    SELECT user_num, placement, control, {", ".join(COUNTS)} FROM showings
    UNION ALL
    SELECT user_num, placement, control, {", ".join(COUNTS)} FROM shown_counts WHERE {_THEIRS} AND day >= :day
) AS everything GROUP BY user_num, placement, control"""
_KEEP_COUNTS = f"""{_SHOWINGS}
INSERT INTO shown_counts (user_num, day, placement, control, {", ".join(COUNTS)})
SELECT user_num, {day_of("time")}, placement, control, {_SUMS} FROM showings WHERE true GROUP BY 1, 2, 3, 4
ON CONFLICT (user_num, day, placement, control) DO UPDATE SET
{", ".join(f"{name} = shown_counts.{name} + excluded.{name}" for name in COUNTS)}"""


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
        period = {"since": start, "until": LATEST, "day": start // DAY, "middle": _middle(connection)}
        return [
            MemberCounts(placement, bool(control), *counts)
            for members in _ranges(connection)
            for placement, control, *counts in connection.execute(text(_BY_MEMBER), period | members)
        ]


def expire_shown(database: Database, at: int | None = None) -> int:
    """Replace whole days of old `shown` events by their counts. Returns how many went."""
    until, gone = ((now() if at is None else at) - SHOWN_KEPT) // DAY * DAY, 0
    with database.read() as connection:
        ranges, period = _ranges(connection), {"since": EARLIEST, "until": until, "middle": _middle(connection)}
    for members in ranges:
        old = shown.c.user_num.between(members["first"], members["last"] - 1) & (shown.c.time < until)
        with database.read(long=True) as connection:
            if connection.execute(select(shown.c.time).where(old).limit(1)).first() is None:
                continue
        with database.write(long=True) as connection:
            # No old event may arrive between the counting and the deleting.
            lock_users(connection, range(members["first"], members["last"]))
            connection.execute(text(_KEEP_COUNTS), period | members)
            gone += connection.execute(shown.delete().where(old)).rowcount
    return gone


def _ranges(connection: Connection) -> list[dict[str, int]]:
    """A few users at a time, so that neither memory nor any lock grows with the site."""
    users = connection.execute(select(counters.c.users)).scalar_one()
    return [{"first": first, "last": first + _USERS_AT_ONCE} for first in range(0, users, _USERS_AT_ONCE)]


def _middle(connection: Connection) -> float:
    scale = state_of(connection).scale
    return (scale.low + scale.high) / 2 if scale else 0.0
