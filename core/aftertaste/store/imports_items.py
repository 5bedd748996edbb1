"""What an import changes in the catalogue, and taking that back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json
from sqlalchemy import Column, ColumnElement, Connection, Table, and_, false, func, literal, or_, select

from aftertaste.errors import AftertasteError
from aftertaste.store.database import Database
from aftertaste.store.imports_copy import analyse, copy_into, temporary
from aftertaste.store.items import join_attributes, split_attributes
from aftertaste.store.numbering import WITHDRAWN, among, next_catalogue_revision
from aftertaste.store.rows import put_rows
from aftertaste.store.schema import events, items, ratings, replaced_items, shown
from aftertaste.values import MAX_ATTRIBUTES

_FIELDS = ("name", "categories", "hidden", "attributes")
_FLAGS = ("deleted", "edited")
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class ItemCounts:
    """`protected` items were edited or deleted through the API, and the items file would have undone that."""

    added: int = 0
    changed: int = 0
    protected: int = 0


class StagedItems:
    def __init__(self, connection: Connection, staged: Table, overwrite: bool, unnumbered: int) -> None:
        self._connection, self._staged, self._unnumbered = connection, staged, unnumbered
        new, old = staged.c, items.c
        # An items file replaces what is stored. What a ratings file says only fills gaps.
        self._values = {
            "name": func.coalesce(new.name, old.name, new.spare_name),
            "categories": func.coalesce(new.categories, func.nullif(old.categories, ""), new.spare_categories, ""),
            "hidden": func.coalesce(new.hidden, old.hidden),
            "attributes": func.coalesce(new.attributes, old.attributes),
        }
        self._same_item = old.item_num == new.item_num
        differs = or_(old.deleted, *(old[field].is_distinct_from(value) for field, value in self._values.items()))
        forced = new.listed & old.merged_into.is_(None) if overwrite else false()
        allowed: ColumnElement[bool] = ~old.edited | forced
        self._added = (old.revision == 0) | WITHDRAWN
        self._changed = and_(~self._added, differs, allowed)
        self._protected = and_(differs, ~allowed, new.listed)

    def count(self) -> ItemCounts:
        self._keep_other_attributes()
        counts = (func.count().filter(kind) for kind in (self._added, self._changed, self._protected))
        added, changed, protected = list(self._connection.execute(select(*counts).where(self._same_item)).one())
        return ItemCounts(added + self._unnumbered, changed, protected)

    def apply(self, import_id: int) -> ItemCounts:
        """Needs the writers' lock."""
        counts = self.count()
        if counts.added or counts.changed:
            self._record(import_id)
            stamp = {"revision": next_catalogue_revision(self._connection), "deleted": false(), "edited": false()}
            changes = items.update().where(self._same_item, self._added | self._changed)
            self._connection.execute(changes.values(**self._values, **stamp))
        return counts

    def _keep_other_attributes(self) -> None:
        """Those that the file has no cell for stay as they are."""
        connection, new = self._connection, self._staged.c
        both = select(items.c.item_id, new.item_num, items.c.attributes, new.attributes).where(self._same_item)
        rows = []
        for item, num, stored, given in connection.execute(both.where(new.attributes != items.c.attributes)).all():
            if len(merged := split_attributes(stored) | split_attributes(given)) > MAX_ATTRIBUTES:
                raise AftertasteError(f"An item may have {MAX_ATTRIBUTES} attributes, and {item!r} would have more.")
            rows.append((num, join_attributes(merged)))
        if rows:
            with temporary(connection, "staged_attributes", items.c.item_num, items.c.attributes) as whole:
                copy_into(connection, whole, pl.DataFrame(rows, whole.c.keys(), orient="row"))
                analyse(connection, whole)
                same = new.item_num == whole.c.item_num
                connection.execute(self._staged.update().where(same).values(attributes=whole.c.attributes))

    def _record(self, import_id: int) -> None:
        connection = self._connection
        added = select(literal(import_id), items.c.item_num).where(self._same_item, self._added)
        connection.execute(replaced_items.insert().from_select(["replaced_by", "item_num"], added))
        names = (*_FIELDS, *_FLAGS)
        changes = select(items.c.item_num, *items.c[names], *self._values.values())
        rows = [
            (import_id, num, _as_json(names, cells[: len(names)]), _as_json(_FIELDS, cells[len(names) :]))
            for num, *cells in connection.execute(changes.where(self._same_item, self._changed)).all()
        ]
        copy_into(connection, replaced_items, pl.DataFrame(rows, replaced_items.c.keys(), orient="row"))


@contextmanager
def staged_items(connection: Connection, rows: pl.DataFrame, overwrite: bool) -> Iterator[StagedItems]:
    """`rows` has item_num, `listed` (in the items file), that file's fields, and the ratings file's as spare_*."""
    spares = [Column(f"spare_{field}", items.c[field].type) for field in ("name", "categories")]
    columns = [items.c.item_num, Column("listed", items.c.hidden.type), *(items.c[field] for field in _FIELDS), *spares]
    canonical = [text and join_attributes(split_attributes(text)) for text in rows["attributes"].to_list()]
    rows = rows.with_columns(attributes=pl.Series(canonical, dtype=pl.String))
    with temporary(connection, "staged_items", *columns) as staged:
        copy_into(connection, staged, rows.select(staged.c.keys()).drop_nulls("item_num"))
        analyse(connection, staged)
        yield StagedItems(connection, staged, overwrite, rows["item_num"].null_count())


def withdrawn_items(database: Database) -> set[int]:
    with database.read(long=True) as connection:
        return set(connection.scalars(select(items.c.item_num).where(WITHDRAWN)))


def restore_items(connection: Connection, import_id: int) -> int:
    """Call it once the import's ratings and events are gone. Returns how many items changed."""
    record = replaced_items.c
    if connection.execute(replaced_items.select().where(record.replaced_by == import_id).limit(1)).first() is None:
        return 0
    revision = next_catalogue_revision(connection)
    theirs = select(items, record.before, record.after).where(
        record.replaced_by == import_id,
        record.item_num == items.c.item_num,
        record.before.is_not(None),
        ~items.c.deleted,
    )
    rows = [_restored(dict(row)) | {"revision": revision} for row in connection.execute(theirs).mappings().all()]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        put_rows(connection, items, rows[start : start + _ROWS_AT_ONCE])

    # An item that the import added leaves the catalogue, unless the API has had a use for it since.
    added = set(
        connection.scalars(select(record.item_num).where(record.replaced_by == import_id, record.before.is_(None)))
    )
    added -= set(connection.scalars(select(items.c.merged_into).where(items.c.merged_into.is_not(None))))
    unused = set(added)
    for table in (ratings, events, shown) if added else ():
        unused -= set(connection.scalars(select(table.c.item_num).distinct()))
    blank = {"name": None, "categories": "", "attributes": None, "hidden": False, "revision": revision}
    count = len(rows)
    for nums, deleted in (unused, True), (added - unused, False):
        untouched = items.update().where(among(connection, items.c.item_num, nums), ~items.c.edited)
        count += connection.execute(untouched.values(**blank, deleted=deleted)).rowcount
    return count


def _as_json(names: tuple[str, ...], cells: list[Any]) -> str:
    return to_json(dict(zip(names, cells, strict=True))).decode()


def _restored(row: dict[str, Any]) -> dict[str, Any]:
    """Each field and attribute goes back, unless it has been changed again since."""
    before, after = from_json(row.pop("before")), from_json(row.pop("after"))
    old, new, now = (split_attributes(each["attributes"]) for each in (before, after, row))
    attributes = {name: (old if now.get(name) == new.get(name) else now).get(name) for name in old | now}
    row |= {field: before[field] for field in _FIELDS if row[field] == after[field]}
    row["attributes"] = join_attributes({name: value for name, value in attributes.items() if value is not None})
    return row if row["edited"] else row | {flag: before[flag] for flag in _FLAGS}
