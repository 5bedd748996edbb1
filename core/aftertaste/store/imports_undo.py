"""The record of the latest imports, and taking one back.

A rating or event carries the id of the import that wrote it until the API writes it too, so it needs no other record,
and follows merges and erasures by itself. Only what an import replaced is copied.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection, Table, exists, func, literal, or_, select

from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database, now, upsert
from aftertaste.store.errors import Conflict, NotFound
from aftertaste.store.events import remove_shown, touch_events
from aftertaste.store.imports_copy import staging, start_writing
from aftertaste.store.imports_items import restore_items
from aftertaste.store.numbering import lock_ids, lock_users, next_revision, same_rating
from aftertaste.store.schema import (
    events,
    imports,
    rating_details,
    rating_marks,
    ratings,
    replaced_items,
    replaced_ratings,
    shown,
    state,
)
from aftertaste.store.state import apply_scale, has_ratings, state_of

KEPT_IMPORTS = 20
KEY = ("user_num", "item_num", "time")
DETAILS = ("aspects", "review", "helpful", "votes")


@dataclass(frozen=True)
class Import:
    """The counts are of what it added or changed. `scale` is there if it set or widened the deployment's."""

    id: int
    files: str
    created_at: int
    undone_at: int | None
    ratings: int
    events: int
    items: int
    scale: str | None
    scale_before: str | None


@dataclass(frozen=True)
class Undone:
    """Of the `ratings` that were taken back, `restored` have their earlier value again. `scale` is today's."""

    id: int
    files: str
    ratings: int
    restored: int
    events: int
    items: int
    scale: str | None


def list_imports(database: Database) -> list[Import]:
    """Newest first."""
    with database.read() as connection:
        return imports_of(connection)


def imports_of(connection: Connection) -> list[Import]:
    return [Import(*row) for row in connection.execute(imports.select().order_by(imports.c.id.desc()))]


def record_import(connection: Connection, entry: Import) -> None:
    connection.execute(imports.insert().values(vars(replace(entry, created_at=now(connection)))))
    if connection.execute(imports.delete().where(imports.c.id <= entry.id - KEPT_IMPORTS)).rowcount:
        for table in replaced_ratings, replaced_items:
            connection.execute(table.delete().where(table.c.replaced_by <= entry.id - KEPT_IMPORTS))


def record_replaced(connection: Connection, pending: Table, import_id: int) -> None:
    """Copy the stored ratings, and the marks of deleted ones, that `pending` is about to replace."""
    if not (has_ratings(connection) or connection.scalar(select(exists(rating_marks.select())))):
        return
    joined = pending.outerjoin(ratings, same_rating(ratings, pending))
    for table in rating_details, rating_marks:
        joined = joined.outerjoin(table, same_rating(table, pending))
    marked = rating_marks.c.time.is_not(None)
    found = select(
        *pending.c[KEY], literal(import_id), *ratings.c["rating", "import_id"], *rating_details.c[DETAILS], marked
    )
    found = found.select_from(joined).where(ratings.c.rating.is_not(None) | marked)
    connection.execute(replaced_ratings.insert().from_select(replaced_ratings.c.keys(), found))


def undo_import(database: Database, expected: int | None = None) -> Undone:
    """Take back the latest import that still stands. With `expected`, only if it is that one."""
    with staging(database) as connection:
        start_writing(connection)
        lock_ids(connection)
        latest = _latest(imports_of(connection), expected)
        owners = set(connection.scalars(select(ratings.c.user_num).where(ratings.c.import_id == latest.id).distinct()))
        taken, restored = _restore_ratings(connection, latest.id) if owners else (0, 0)
        gone: list[int] = []
        if latest.events:
            gone += connection.scalars(
                events.delete().where(events.c.import_id == latest.id).returning(events.c.user_num)
            )
            gone += remove_shown(connection, shown.c.import_id == latest.id)
        lock_users(connection, owners := owners.union(gone))
        next_revision(connection)
        touch_events(connection, owners)
        changed = restore_items(connection, latest.id)
        _restore_scale(connection, latest)
        for table in replaced_ratings, replaced_items:
            connection.execute(table.delete().where(table.c.replaced_by == latest.id))
        connection.execute(imports.update().where(imports.c.id == latest.id).values(undone_at=now(connection)))
        scale = state_of(connection).scale
    return Undone(latest.id, latest.files, taken, restored, len(gone), changed, str(scale) if scale else None)


def _latest(recorded: Sequence[Import], expected: int | None) -> Import:
    latest = next((each for each in recorded if each.undone_at is None), None)
    if any(each.id == expected and each.undone_at for each in recorded):
        raise Conflict(f"Import {expected} has been undone already.")
    if latest is None:
        raise NotFound(f"There is no import to undo. Only the last {KEPT_IMPORTS} are kept.")
    if expected not in (None, latest.id):
        raise Conflict(f"Only the latest import can be undone, and that is {latest.id}.")
    return latest


def _restore_ratings(connection: Connection, import_id: int) -> tuple[int, int]:
    old, its = replaced_ratings.c, ratings.c.import_id == import_id
    replaced = old.replaced_by == import_id
    # What has been deleted or written through the API since stays that way.
    still_there = exists().where(same_rating(ratings, replaced_ratings), its)
    connection.execute(replaced_ratings.delete().where(replaced, ~still_there))
    connection.execute(rating_details.delete().where(exists().where(same_rating(ratings, rating_details), its)))
    taken = connection.execute(ratings.delete().where(its)).rowcount
    restored = connection.execute(select(func.count(old.rating)).where(replaced)).scalar_one()
    for table, wanted in (
        (ratings, old.rating.is_not(None)),
        (rating_details, or_(*(old[name].is_not(None) for name in DETAILS))),
        (rating_marks, old.marked),
    ):
        rows = select(*old[tuple(table.c.keys())]).where(replaced, wanted)
        connection.execute(upsert(connection, table).from_select(table.c.keys(), rows).on_conflict_do_nothing())
    return taken, restored


def _restore_scale(connection: Connection, undone: Import) -> None:
    """Unless it has been changed since, or ratings that were posted on it still need it."""
    if undone.scale is None or state_of(connection).scale != Scale.parse(undone.scale):
        return
    if undone.scale_before:
        with suppress(Conflict):
            apply_scale(connection, Scale.parse(undone.scale_before))
    elif not has_ratings(connection):
        connection.execute(state.update().values(scale_low=None, scale_high=None))
