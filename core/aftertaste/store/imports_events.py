"""An import's events. They wait in a temporary table, where those that are already stored drop out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
from sqlalchemy import ColumnElement, Connection, Table, and_, exists, literal, literal_column, select

from aftertaste.model.data.events import Kind
from aftertaste.store.database import upsert
from aftertaste.store.events import day_of, touch_events
from aftertaste.store.imports_copy import analyse, copy_into, temporary
from aftertaste.store.schema import events, shown, shown_counts
from aftertaste.values import now

_COLUMNS = (*events.c["user_num", "item_num", "kind", "time", "placement"], shown.c.control)


@dataclass
class EventCounts:
    """`protected` ones were taken back through the API."""

    new: int = 0
    repeated: int = 0
    protected: int = 0
    erased: int = 0


class StagedEvents:
    def __init__(self, connection: Connection, staged: Table, import_id: int, overwrite: bool) -> None:
        self._connection, self._staged, self._id, self._overwrite = connection, staged, import_id, overwrite
        self._is_shown = staged.c.kind == int(Kind.SHOWN)
        self._active: set[int] = set()
        self.owners: set[int] = set()
        self.counts = EventCounts()

    def add(self, rows: pl.DataFrame) -> None:
        """In a dry run, an id that is new has no number."""
        self.counts.new += rows.height
        copy_into(self._connection, self._staged, rows.select(self._staged.c.keys()).drop_nulls())

    def compare(self) -> None:
        if not self.counts.new:
            return
        connection, staged = self._connection, self._staged
        analyse(connection, staged)

        def drop(table: Table, *conditions: ColumnElement[bool]) -> int:
            same = and_(*(key == staged.c[key.name] for key in table.primary_key if key.name != "day"), *conditions)
            anything = connection.scalar(select(exists(table.select())))
            return connection.execute(staged.delete().where(exists().where(same))).rowcount if anything else 0

        self.counts.repeated = drop(events, ~events.c.deleted) + drop(shown, self._is_shown)
        # Once a day's `shown` have been counted and have expired, one sent again could not be told from a new one.
        counted = shown_counts.c.day == literal_column(day_of(f"{staged.name}.time"))
        self.counts.repeated += drop(shown_counts, self._is_shown, counted)
        self.counts.protected = 0 if self._overwrite else drop(events)
        self.counts.new -= self.counts.repeated + self.counts.protected
        for user, only_shown in connection.execute(select(staged.c.user_num, self._is_shown).distinct()):
            self.owners.add(user)
            if not only_shown:
                self._active.add(user)

    def store(self) -> None:
        if not self.owners:
            return
        connection, staged, stored = self._connection, self._staged.c, 0
        names = ("user_num", "item_num", "time", "placement")
        insert = upsert(connection, events).from_select(
            [*names, "kind", "import_id"], select(*staged[names], staged.kind, literal(self._id)).where(~self._is_shown)
        )
        revived = {"deleted": False, "import_id": self._id}
        actions = insert.on_conflict_do_update(
            index_elements=events.primary_key, set_=revived, where=events.c.deleted & self._overwrite
        )
        showings = upsert(connection, shown).from_select(
            [*names, "control", "revision", "import_id"],
            select(*staged[names], staged.control, literal(now() * 1000), literal(self._id)).where(self._is_shown),
        )
        for statement in actions, showings.on_conflict_do_nothing():
            stored += connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount
        # The others were posted after they were compared.
        self.counts.repeated += self.counts.new - stored
        self.counts.new = stored

    def touch_owners(self) -> None:
        """Needs their rows locked."""
        connection = self._connection
        touch_events(connection, self._active)
        touch_events(connection, self.owners - self._active, only_shown=True)


@contextmanager
def staged_events(connection: Connection, import_id: int, overwrite: bool) -> Iterator[StagedEvents]:
    with temporary(connection, "staged_events", *_COLUMNS) as staged:
        yield StagedEvents(connection, staged, import_id, overwrite)
