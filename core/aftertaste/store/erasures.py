"""What is kept of an erasure, so that nothing erased comes back: a keyed hash of the id, and times."""

import hmac
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from sqlalchemy import Connection, select

from aftertaste.store.database import upsert
from aftertaste.store.numbering import Numbered
from aftertaste.store.rows import Post
from aftertaste.store.schema import erasures, state, users
from aftertaste.values import SECOND

_MARKERS_AT_ONCE = 10_000


class Dated(Protocol):
    @property
    def user(self) -> str: ...
    @property
    def time(self) -> int: ...


class Erasure(NamedTuple):
    at: int
    ahead: frozenset[int]  # the times of erased rows that were dated from the second of `at` on

    def covers(self, time: int) -> bool:
        """A time that was cut to the erasure's own second may be from just after it."""
        return time in self.ahead or (time <= self.at and time != self.at - self.at % SECOND)


def record_erasure(connection: Connection, ids: Iterable[str], at: int, times: Iterable[int]) -> None:
    """`times` are those of the rows that went."""
    salt, ahead = deployment_salt(connection), {time for time in times if time >= at - at % SECOND}
    for user in ids:
        mark = marker(salt, user)
        before = connection.execute(erasures.select().where(erasures.c.marker == mark)).first()
        kept = ahead | {time for time in json.loads(before.times_ahead or "[]") if time > at} if before else ahead
        until = max(at, *kept, before.time if before else at)
        values = {"time": until, "erased_at": at, "times_ahead": json.dumps(sorted(kept))}
        insert = upsert(connection, erasures).values(marker=mark, **values)
        connection.execute(insert.on_conflict_do_update(index_elements=erasures.primary_key, set_=values))


def erasures_of(connection: Connection, ids: Collection[str]) -> dict[str, Erasure]:
    """Those of these very ids that were erased."""
    salt = connection.scalar(select(state.c.erasure_salt).where(erasures.select().exists()))
    if salt is None:
        return {}
    owners, found = {marker(salt, user): user for user in ids}, {}
    markers = list(owners)
    for start in range(0, len(markers), _MARKERS_AT_ONCE):
        some = erasures.c.marker.in_(markers[start : start + _MARKERS_AT_ONCE])
        for row in connection.execute(erasures.select().where(some)):
            found[owners[row.marker]] = Erasure(row.erased_at, frozenset(json.loads(row.times_ahead or "[]")))
    return found


def unerased[Row: Dated](
    connection: Connection, known: Mapping[str, Numbered], posts: Sequence[Post[Row]]
) -> list[Sequence[Row]]:
    """Each post's rows that may be stored. An erasure counts under the id given and the one that it stands for.

    A row dated `arrived` was dated here, just now, so it is new whatever the database's clock says.
    """
    named = {row.user for post in posts for row in post.rows}
    if not (erased := erasures_of(connection, named.union(each.id for each in known.values()))):
        return [post.rows for post in posts]

    def covered(user: str, time: int) -> bool:
        ids = (user, known[user].id) if user in known else (user,)
        return any(erased[each].covers(time) for each in ids if each in erased)

    return [[row for row in rows if row.time == arrived or not covered(row.user, row.time)] for rows, arrived in posts]


def erased_until(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    """For imports: the ids that were erased, or stand for one that was, each with its latest time to keep out."""
    times: dict[bytes, int] = dict(iter(connection.execute(select(erasures.c.marker, erasures.c.time))))
    if not times:
        return {}
    salt, account = deployment_salt(connection), users.alias()
    merged = select(users.c.user_id, account.c.user_id).where(users.c.merged_into == account.c.user_num)
    through = {old: times[mark] for old, new in connection.execute(merged) if (mark := marker(salt, new)) in times}
    found = ((user, (times.get(marker(salt, user)), through.get(user))) for user in ids)
    return {user: max(time for time in both if time is not None) for user, both in found if both != (None, None)}


def deployment_salt(connection: Connection) -> bytes:
    salt: bytes = connection.execute(select(state.c.erasure_salt)).scalar_one()
    return salt


def marker(salt: bytes, user: str) -> bytes:
    return hmac.digest(salt, user.encode(), "sha256")
