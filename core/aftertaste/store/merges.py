"""Merging one user or item into another. The old id keeps its row, which then points to the new one."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, literal, select, union

from aftertaste.store.database import Database, upsert
from aftertaste.store.erasures import Erasure, erasures_of
from aftertaste.store.errors import Conflict, NotFound
from aftertaste.store.events import touch_events
from aftertaste.store.items import forget_item, join_attributes, split_attributes
from aftertaste.store.numbering import (
    among,
    find_users,
    lock_ids,
    next_catalogue_revision,
    next_revision,
    number_users,
)
from aftertaste.store.schema import (
    events,
    items,
    rating_details,
    rating_marks,
    ratings,
    replaced_ratings,
    shown,
    shown_counts,
    shown_tallies,
    users,
)
from aftertaste.store.users import forget_levels
from aftertaste.values import DAY, MAX_ATTRIBUTES

_TABLES = (rating_details, rating_marks, ratings, replaced_ratings, events, shown)


class Merged(NamedTuple):
    """What moved. A row that both had at the same time stays as the new id had it."""

    ratings: int = 0
    events: int = 0
    erased: int = 0  # left behind, since they date from before the account's erasure


def merge_users(database: Database, user: str, old: str) -> Merged:
    """`user` may be new. Merging the same two again changes nothing."""
    with database.write(long=True) as connection:
        lock_ids(connection)
        known = find_users(connection, {user, old})
        if old not in known:
            raise NotFound(f"There is no user {old!r}, so there is nothing to merge.")
        account = known[user].id if user in known else user
        if _done_already(user, account, old, known[old].id):
            return Merged()
        source, target = known[old].num, number_users(connection, [account])[account]
        erasure = erasures_of(connection, [account]).get(account)
        erased = _drop_erased(connection, source, erasure) if erasure else 0
        merged = _move_user(connection, source, target)
        moving = users.update().where((users.c.user_num == source) | (users.c.merged_into == source))
        connection.execute(moving.values(merged_into=target, revision=0))
        forget_levels(connection, source)
        return merged._replace(erased=erased)


def merge_items(database: Database, item: str, old: str) -> Merged:
    """`item` also takes the name, categories and attributes that it lacks."""
    with database.write(long=True) as connection:
        lock_ids(connection)
        kept = {}
        for each in (item, old):
            row = connection.execute(items.select().where(items.c.item_id == each, items.c.revision > 0)).first()
            if row is not None and row.merged_into is not None:
                row = connection.execute(items.select().where(items.c.item_num == row.merged_into)).one()
            if row is None or (row.deleted and each == item):
                raise NotFound(f"There is no item {each!r}.")
            kept[each] = row
        source, target = kept[old], kept[item]
        if _done_already(item, target.item_id, old, source.item_id):
            return Merged()
        merged = _move_item(connection, source.item_num, target.item_num)
        attributes = split_attributes(target.attributes)
        spare = [pair for pair in split_attributes(source.attributes).items() if pair[0] not in attributes]
        filled = {
            "name": target.name or source.name,
            "categories": target.categories or source.categories,
            "attributes": join_attributes(attributes | dict(spare[: MAX_ATTRIBUTES - len(attributes)])),
            "revision": next_catalogue_revision(connection),
        }
        connection.execute(items.update().where(items.c.item_num == target.item_num).values(filled))
        moving = (items.c.item_num == source.item_num) | (items.c.merged_into == source.item_num)
        forget_item(connection, moving, merged_into=target.item_num)
        return merged


def follow_merges(connection: Connection, user_nums: Collection[int], item_nums: Collection[int]) -> None:
    """For an import, last, under the writers' lock: move what it stored under numbers that were merged meanwhile."""
    for table, nums, move in (users, user_nums, _move_user), (items, item_nums, _move_item):
        merged = select(table.c[0], table.c.merged_into).where(table.c.merged_into.is_not(None))
        for source, target in connection.execute(merged.where(among(connection, table.c[0], nums))).all():
            lock_ids(connection)
            move(connection, source, target)
            if table is users:
                connection.execute(users.update().where(users.c.user_num == source).values(revision=0))


def _done_already(new: str, new_stands_for: str, old: str, old_stands_for: str) -> bool:
    if old == new_stands_for:
        raise Conflict(f"{new!r} stands for {old!r} already, so it would be merged with itself.")
    if old_stands_for not in (old, new_stands_for):
        raise Conflict(f"{old!r} has been merged into {old_stands_for!r}. To join that with {new!r}, merge it by name.")
    return old_stands_for == new_stands_for


def _drop_erased(connection: Connection, user: int, erasure: Erasure) -> int:
    """Erasing and then merging comes to the same as merging and then erasing."""
    dropped = 0
    for table in _TABLES:
        theirs = table.c.user_num == user
        times = [time for time in connection.scalars(select(table.c.time).where(theirs)) if erasure.covers(time)]
        covered = theirs & among(connection, table.c.time, times)
        connection.execute(table.delete().where(covered))
        dropped += len(times) * (table in (ratings, events, shown))
    connection.execute(
        shown_counts.delete().where(shown_counts.c.user_num == user, shown_counts.c.day <= erasure.at // DAY)
    )
    return dropped


def _move_user(connection: Connection, source: int, target: int) -> Merged:
    merged = _move(connection, "user_num", source, target, [source])
    counts, sums = shown_counts.c, ("shown", "viewed", "tried", "rated", "liked")
    theirs = select(literal(target), *list(counts)[1:]).where(counts.user_num == source)
    insert = upsert(connection, shown_counts).from_select(counts.keys(), theirs)
    added = {name: counts[name] + insert.excluded[name] for name in sums}
    connection.execute(insert.on_conflict_do_update(index_elements=shown_counts.primary_key, set_=added))
    for table in shown_counts, shown_tallies:
        connection.execute(table.delete().where(table.c.user_num == source))
    touch_events(connection, [target])
    next_revision(connection)
    return merged


def _move_item(connection: Connection, source: int, target: int) -> Merged:
    # No index starts with the item, so each table is scanned, but only this once.
    having = union(*(select(table.c.user_num).where(table.c.item_num == source) for table in _TABLES))
    owners = connection.scalars(having).all()
    merged = _move(connection, "item_num", source, target, owners)
    touch_events(connection, owners)
    return merged


def _move(connection: Connection, column: str, source: int, target: int, owners: Collection[int]) -> Merged:
    def doubled(table: Table, within: Table) -> ColumnElement[bool]:
        other = within.alias()
        same = (other.c[key.name] == (target if key.name == column else key) for key in table.primary_key)
        return select(other).where(and_(*same)).exists()

    # A row that both had outlasts the undoing of an import, unless that import brought both.
    for table in (ratings, events, shown):
        twin = table.alias()
        same = (twin.c[key.name] == (source if key.name == column else key) for key in table.primary_key)
        elsewhere = select(twin).where(*same, twin.c.import_id.is_distinct_from(table.c.import_id)).exists()
        kept = (table.c[column] == target) & among(
            connection, table.c.user_num, [*owners, target] if column == "user_num" else owners
        )
        connection.execute(table.update().where(kept, table.c.import_id.is_not(None), elsewhere).values(import_id=None))
    moved = {}
    for table in _TABLES:
        theirs = (table.c[column] == source) & among(connection, table.c.user_num, owners)
        twice = theirs & doubled(table, ratings if table is rating_details else table)
        connection.execute(table.delete().where(twice))
        moved[table] = connection.execute(table.update().where(theirs).values({column: target})).rowcount
    return Merged(moved[ratings], moved[events] + moved[shown])
