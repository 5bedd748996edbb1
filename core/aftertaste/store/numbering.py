"""Dense numbers for outside ids, and revisions. Neither is given out twice. Both need the writers' lock."""

import json
import time
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    ScalarSelect,
    Table,
    Text,
    and_,
    any_,
    func,
    literal,
    select,
    tuple_,
)

from aftertaste.store.rows import put_rows
from aftertaste.store.schema import counters, items, state, users

type RatingKey = tuple[int, int, int]  # user number, item number, time

# Added by an import that was undone. Such an item joins the catalogue again as a new one does.
WITHDRAWN = items.c.deleted & ~items.c.edited

_ACCOUNTS = users.alias()
_MERGE_LOCK = 0x6D657267  # any number that other users of the same database are unlikely to pick
HOLD_OFF_MERGES = f"SELECT pg_advisory_xact_lock_shared({_MERGE_LOCK})"


class Numbered(NamedTuple):
    """What an id stands for: itself, or what it was merged into."""

    num: int
    id: str


def among(connection: Connection, column: Column[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """`column IN values` as one parameter, so that there may be any number of values."""
    if connection.dialect.name == "postgresql":
        kind = ARRAY(column.type if column.type.python_type is int else Text())
        return column == any_(literal(list(values), kind))
    return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value")))


def among_keys(connection: Connection, table: Table, keys: Collection[RatingKey]) -> ColumnElement[bool]:
    """As `among`, for the keys of ratings."""
    if connection.dialect.name == "postgresql":
        parts = [func.unnest(literal([key[part] for key in keys], ARRAY(BigInteger))) for part in range(3)]
        wanted = select(*parts)
    else:
        each = func.json_each(json.dumps(list(keys))).table_valued("value")
        wanted = select(*(func.json_extract(each.c.value, f"$[{part}]") for part in range(3)))
    return tuple_(*table.primary_key).in_(wanted)


def same_rating(one: Table, other: Table) -> ColumnElement[bool]:
    return and_(*(column == other.c[column.name] for column in one.primary_key))


def reserve(connection: Connection, kind: Literal["users", "items"], count: int) -> int:
    """The first of `count` new numbers in a row."""
    counter = counters.c[kind]
    after: int = connection.execute(counters.update().values({kind: counter + count}).returning(counter)).scalar_one()
    return after - count


def above(connection: Connection, revision: Column[int], least: int) -> ColumnElement[int]:
    return (func.greatest if connection.dialect.name == "postgresql" else func.max)(revision + 1, least)


def next_revision(connection: Connection) -> int:
    """Above every earlier one. It follows the clock, so that even a restored backup does not repeat any."""
    step = counters.update().values(revision=above(connection, counters.c.revision, time.time_ns() // 1000))
    revision: int = connection.execute(step.returning(counters.c.revision)).scalar_one()
    return revision


def next_catalogue_revision(connection: Connection) -> int:
    """Tell the workers that items are changing. Give every changed item the revision that this returns."""
    revision = next_revision(connection)
    connection.execute(state.update().values(catalogue_revision=revision))
    return revision


def standing_for(table: Table) -> ColumnElement[int]:
    """The number that a row of `users` or `items` stands for."""
    return func.coalesce(table.c.merged_into, table.c[0])


def user_number(user: str) -> ScalarSelect[int]:
    named = users.alias()
    return select(func.coalesce(named.c.merged_into, named.c.user_num)).where(named.c.user_id == user).scalar_subquery()


def item_number(item: str) -> ScalarSelect[int]:
    named = items.alias()
    return select(func.coalesce(named.c.merged_into, named.c.item_num)).where(named.c.item_id == item).scalar_subquery()


def find_users(connection: Connection, ids: Collection[str]) -> dict[str, Numbered]:
    """Those of the ids that have a number."""
    query = select(users.c.user_id, _ACCOUNTS.c.user_num, _ACCOUNTS.c.user_id)
    query = query.where(among(connection, users.c.user_id, ids), _ACCOUNTS.c.user_num == standing_for(users))
    return {user: Numbered(num, account) for user, num, account in connection.execute(query)}


def listed_items(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    """The numbers of those that have joined the catalogue."""
    query = select(items.c.item_id, standing_for(items)).where(among(connection, items.c.item_id, ids))
    return dict(iter(connection.execute(query.where(items.c.revision > 0, ~WITHDRAWN))))


def hold_off_merges(connection: Connection) -> None:
    """For a write without the writers' lock: until it ends, no id is merged or erased, nor the scale narrowed."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(HOLD_OFF_MERGES)


def lock_ids(connection: Connection) -> None:
    """The other side of `hold_off_merges`. Take the writers' lock first."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MERGE_LOCK})")


def lock_users(connection: Connection, nums: Collection[int]) -> None:
    """Always in one order, since posts are written without the writers' lock and would otherwise deadlock."""
    if connection.dialect.name == "postgresql":
        rows = select(users.c.user_num).where(among(connection, users.c.user_num, nums)).order_by(users.c.user_num)
        connection.execute(select(func.count()).select_from(rows.with_for_update().subquery()))


def number_users(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    """Each id's number. New ids are numbered in sorted order, and get revision 0."""
    return _number(connection, "users", users, set(ids))


def number_items(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    """As `number_users`. An item joins the catalogue when it gets a revision."""
    return _number(connection, "items", items, set(ids))


def touch_users(connection: Connection, nums: Collection[int]) -> None:
    """Record that these users' ratings changed, which drops whatever the workers hold about them."""
    if nums:
        lock_users(connection, nums)
        changed = users.update().where(among(connection, users.c.user_num, nums))
        connection.execute(changed.values(revision=above(connection, users.c.revision, next_revision(connection))))


def _number(connection: Connection, kind: Literal["users", "items"], table: Table, ids: set[str]) -> dict[str, int]:
    num, id_ = table.c[0], table.c[1]
    found = select(id_, standing_for(table)).where(among(connection, id_, ids))
    known: dict[str, int] = dict(iter(connection.execute(found)))
    if new := sorted(ids - known.keys()):
        added = {each: number for number, each in enumerate(new, reserve(connection, kind, len(new)))}
        put_rows(connection, table, [{id_.name: each, num.name: added[each], "revision": 0} for each in new])
        known |= added
    return known
