"""The catalogue: items' names, categories, attributes and hidden flags."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, Final, NamedTuple

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, func, select

from aftertaste.errors import AftertasteError
from aftertaste.store.database import Database
from aftertaste.store.numbering import WITHDRAWN, among, item_number, next_catalogue_revision, number_items
from aftertaste.store.rows import put_rows
from aftertaste.store.schema import CATEGORY_SEPARATOR, counters, items
from aftertaste.store.state import state_of
from aftertaste.values import MAX_ATTRIBUTES, Attribute


class Keep(Enum):
    KEEP = "keep"


KEEP: Final = Keep.KEEP

_ITEMS = select(*items.c["item_num", "item_id", "name", "categories", "hidden", "deleted", "attributes", "merged_into"])
_LISTED = (items.c.revision > 0) & ~items.c.deleted


class Item(NamedTuple):
    num: int
    id: str
    name: str | None
    categories: tuple[str, ...]
    hidden: bool
    deleted: bool
    attributes: dict[str, Attribute]
    merged_into: int | None


@dataclass(frozen=True)
class ItemChange:
    id: str
    name: str | Keep | None = KEEP
    categories: Sequence[str] | Keep = KEEP
    hidden: bool | Keep = KEEP
    attributes: Mapping[str, Attribute | None] = frozendict()  # those not named stay, and None removes one


@dataclass(frozen=True)
class ItemChanges:
    """What brings a copy of the catalogue up to `revision`. Every item's number is below `size`."""

    revision: int
    size: int
    items: list[Item]


def put_items(database: Database, changes: Sequence[ItemChange]) -> int:
    """Create or change items, all or none; this brings a deleted one back. Returns how many were created."""
    if not changes:
        return 0
    with database.write() as connection:
        nums = number_items(connection, (change.id for change in changes))
        stored = connection.execute(items.select().where(among(connection, items.c.item_num, nums.values())))
        rows = {row["item_num"]: dict(row) for row in stored.mappings()}
        created = sum(row["revision"] == 0 or row["deleted"] for row in rows.values())
        stamp = {"revision": next_catalogue_revision(connection), "deleted": False, "edited": True}
        for change in changes:
            row = rows[nums[change.id]]
            row |= _given(change, row["attributes"]) | stamp
        put_rows(connection, items, list(rows.values()))
    return created


def delete_item(database: Database, item: str) -> bool:
    """Forget what describes an item, and take it off every list. Its ratings stay. False if there is none."""
    with database.write() as connection:
        if (num := connection.scalar(_ITEMS.where(_named(item)))) is not None:
            forget_item(connection, items.c.item_num == num)
    return num is not None


def forget_item(connection: Connection, which: ColumnElement[bool], merged_into: int | None = None) -> None:
    gone = {"name": None, "categories": "", "attributes": None, "hidden": False, "deleted": True, "edited": True}
    revision = next_catalogue_revision(connection)
    connection.execute(items.update().where(which).values(revision=revision, merged_into=merged_into, **gone))


def list_rated_items(connection: Connection, nums: Collection[int]) -> None:
    """Add to the catalogue those of these items that so far have only a number."""
    unlisted = among(connection, items.c.item_num, nums) & ((items.c.revision == 0) | WITHDRAWN)
    if nums and connection.execute(select(items.c.item_num).where(unlisted).limit(1)).first():
        revision = next_catalogue_revision(connection)
        connection.execute(items.update().where(unlisted).values(revision=revision, deleted=False))


def get_item(database: Database, item: str) -> Item | None:
    with database.read() as connection:
        return next(iter(_items(connection.execute(_ITEMS.where(_named(item))))), None)


def changed_items(database: Database, since: int = 0) -> ItemChanges:
    """The items changed after a revision, deleted ones included. Since 0, that is the whole catalogue."""
    with database.read(long=True) as connection:
        size = connection.execute(select(counters.c["items"])).scalar_one()
        changed = _items(connection.execute(_ITEMS.where(items.c.revision > since)).all())
        return ItemChanges(state_of(connection).catalogue_revision, size, changed)


def only_added_since(database: Database, revision: int, size: int) -> bool:
    """Whether none of the first `size` items has changed."""
    with database.read() as connection:
        # Adding zero keeps the planner to the index of revisions.
        lowest = connection.scalar(select(func.min(items.c.item_num + 0)).where(items.c.revision > revision))
    return lowest is None or lowest >= size


def split_categories(text: str) -> tuple[str, ...]:
    return tuple(text.split(CATEGORY_SEPARATOR)) if text else ()


def split_attributes(text: str | None) -> dict[str, Attribute]:
    return from_json(text) if text else {}


def join_attributes(attributes: Mapping[str, Attribute]) -> str | None:
    """The same attributes always give the same text, so texts can be compared."""
    return json.dumps(attributes, ensure_ascii=False, sort_keys=True, separators=(",", ":")) if attributes else None


def _named(item: str) -> ColumnElement[bool]:
    return (items.c.item_num == item_number(item)) & _LISTED


def _items(rows: Iterable[Any]) -> list[Item]:
    split = cache(split_categories)  # so that items with the same categories share one tuple
    return [
        Item(num, id_, name, split(categories), hidden, deleted, split_attributes(attributes), merged_into)
        for num, id_, name, categories, hidden, deleted, attributes, merged_into in rows
    ]


def _given(change: ItemChange, stored: str | None) -> dict[str, object]:
    fields: dict[str, object] = {"name": change.name, "hidden": change.hidden}
    if change.categories is not KEEP:
        if any(not name or CATEGORY_SEPARATOR in name for name in change.categories):
            raise AftertasteError(f"A category cannot be empty or hold {CATEGORY_SEPARATOR!r}, which separates them.")
        fields["categories"] = CATEGORY_SEPARATOR.join(dict.fromkeys(change.categories))
    if change.attributes:
        merged = {**split_attributes(stored), **change.attributes}
        attributes = {name: value for name, value in merged.items() if value is not None}
        if len(attributes) > MAX_ATTRIBUTES:
            raise AftertasteError(f"An item may have {MAX_ATTRIBUTES} attributes, and {change.id!r} would have more.")
        fields["attributes"] = join_attributes(attributes)
    return {name: value for name, value in fields.items() if value is not KEEP}
