"""What an import changes in the catalogue."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Column, ColumnElement, Connection, Table, and_, false, func, or_, select

from aftertaste.store.imports_copy import analyse, copy_into, temporary
from aftertaste.store.numbering import next_catalogue_revision
from aftertaste.store.schema import items

_FIELDS = ("name", "categories", "hidden")


@dataclass(frozen=True)
class ItemCounts:
    """`protected` items were edited or deleted through the API, and the items file would have undone that."""

    added: int = 0
    changed: int = 0
    protected: int = 0


class StagedItems:
    def __init__(self, connection: Connection, staged: Table, overwrite: bool, unnumbered: int) -> None:
        self._connection, self._unnumbered = connection, unnumbered
        new, old = staged.c, items.c
        # An items file replaces what is stored. What a ratings file says only fills gaps.
        self._values = {
            "name": func.coalesce(new.name, old.name, new.spare_name),
            "categories": func.coalesce(new.categories, func.nullif(old.categories, ""), new.spare_categories, ""),
            "hidden": func.coalesce(new.hidden, old.hidden),
        }
        self._same_item = old.item_num == new.item_num
        differs = or_(old.deleted, *(old[field].is_distinct_from(value) for field, value in self._values.items()))
        allowed: ColumnElement[bool] = ~old.edited | new.listed if overwrite else ~old.edited
        self._added = old.revision == 0
        self._changed = and_(~self._added, differs, allowed)
        self._protected = and_(differs, ~allowed, new.listed)

    def count(self) -> ItemCounts:
        counts = (func.count().filter(kind) for kind in (self._added, self._changed, self._protected))
        added, changed, protected = list(self._connection.execute(select(*counts).where(self._same_item)).one())
        return ItemCounts(added + self._unnumbered, changed, protected)

    def apply(self) -> ItemCounts:
        """Needs the writers' lock."""
        counts = self.count()
        if counts.added or counts.changed:
            stamp = {"revision": next_catalogue_revision(self._connection), "deleted": false(), "edited": false()}
            changes = items.update().where(self._same_item, self._added | self._changed)
            self._connection.execute(changes.values(**self._values, **stamp))
        return counts


@contextmanager
def staged_items(connection: Connection, rows: pl.DataFrame, overwrite: bool) -> Iterator[StagedItems]:
    """`rows` has item_num, `listed` (in the items file), that file's fields, and the ratings file's as spare_*."""
    spares = [Column(f"spare_{field}", items.c[field].type) for field in ("name", "categories")]
    columns = [items.c.item_num, Column("listed", items.c.hidden.type), *(items.c[field] for field in _FIELDS), *spares]
    with temporary(connection, "staged_items", *columns) as staged:
        copy_into(connection, staged, rows.select(staged.c.keys()).drop_nulls("item_num"))
        analyse(connection, staged)
        yield StagedItems(connection, staged, overwrite, rows["item_num"].null_count())
