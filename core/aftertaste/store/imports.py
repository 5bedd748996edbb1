"""A file's ratings, items and events into the store, all or nothing, while the service goes on writing.

Ids are numbered first, in short transactions; a bare number is invisible to readers. The rows are then compared with
what is stored. On Postgres, a large file's new rows go straight to their tables, where nobody sees them yet. The rest
waits in a temporary table until the last step, the only one that holds the writers' lock.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    case,
    cast,
    exists,
    func,
    literal,
    or_,
    select,
    true,
    tuple_,
)

from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database, upsert
from aftertaste.store.erasures import erased_until
from aftertaste.store.errors import Conflict
from aftertaste.store.events import remove_shown
from aftertaste.store.imports_copy import analyse, copy_into, settle, staging, start_writing, temporary
from aftertaste.store.imports_events import EventCounts, StagedEvents, staged_events
from aftertaste.store.imports_ids import number_ids
from aftertaste.store.imports_items import ItemCounts, StagedItems, staged_items
from aftertaste.store.imports_order import placed_in_order
from aftertaste.store.imports_undo import DETAILS, KEY, Import, imports_of, record_import, record_replaced
from aftertaste.store.merges import follow_merges
from aftertaste.store.numbering import among, lock_users, next_revision, same_rating, touch_users
from aftertaste.store.schema import (
    erasures,
    events,
    rating_details,
    rating_marks,
    ratings,
    replaced_ratings,
    shown,
    shown_counts,
    users,
)
from aftertaste.store.state import apply_scale, state_of

_ROW = (*ratings.c[(*KEY, "rating")], *rating_details.c[DETAILS])

_ATTEMPTS = 3
# So few keep writers waiting only briefly, and then cannot deadlock with a post of the same row.
_ROWS_UNDER_LOCK = 50_000
_WORTH_SETTLING = 1_000
# Postgres' codes for a key that another transaction stored first, and for a deadlock.
_COLLISIONS = ("23505", "40P01")
_NEW, _CORRECTED, _PROTECTED = range(3)


@dataclass(frozen=True)
class Delivery:
    """What an import brings.

    `items` has `item` (sorted ids) and the columns that `staged_items` asks for. Each call of `ratings` starts
    them again: `user` and `item` as places in those lists, `time`, `rating`, and any of the stored details, sorted
    by the first three. `events` likewise. `erased` is the erasures that the rows were already checked against.
    """

    files: str
    users: pl.Series
    items: pl.DataFrame
    ratings: Callable[[], Iterable[pl.DataFrame]]
    events: Callable[[], Iterable[pl.DataFrame]]
    rows: int
    scale: Scale | None
    widen: bool
    row_order: bool
    erased: Mapping[str, int]


@dataclass
class Stored:
    """What became of the ratings. `protected` ones would have undone a correction or deletion made through the API."""

    new: int = 0
    corrected: int = 0
    repeated: int = 0
    protected: int = 0
    erased: int = 0
    items: ItemCounts = field(default_factory=ItemCounts)
    events: EventCounts = field(default_factory=EventCounts)
    import_id: int | None = None  # None if nothing changed


class _Overtaken(Exception):
    """Another import, or an undo, has changed what the rows were compared with."""


def store_delivery(
    database: Database, delivery: Delivery, *, overwrite: bool, dry_run: bool, progress: Callable[[float], None]
) -> Stored:
    user_nums = number_ids(database, "users", delivery.users, dry_run)
    item_nums = number_ids(database, "items", delivery.items["item"], dry_run)
    for attempt in range(_ATTEMPTS):
        try:
            with staging(database) as connection, temporary(connection, "pending", *_ROW) as pending:
                # After a collision, everything waits for the lock, where there can be no other.
                direct = database.postgres and attempt == 0 and delivery.rows > _ROWS_UNDER_LOCK
                load = _Load(connection, pending, delivery, user_nums, item_nums, overwrite, dry_run, direct)
                stored = load.run(progress)
        except _Overtaken:
            continue
        except Exception as error:
            causes = (error, error.__cause__, getattr(error.__cause__, "orig", None))
            if not any(getattr(cause, "sqlstate", None) in _COLLISIONS for cause in causes):
                raise
        else:
            if (
                not dry_run
                and stored.new + stored.corrected + stored.items.added + stored.events.new >= _WORTH_SETTLING
            ):
                settle(database)
            return stored
    raise Conflict("The same rows kept changing during the import. Nothing was stored: try again.")


class _Load:
    def __init__(
        self,
        connection: Connection,
        pending: Table,
        delivery: Delivery,
        user_nums: pl.Series,
        item_nums: pl.Series,
        overwrite: bool,
        dry_run: bool,
        direct: bool,
    ) -> None:
        self._connection, self._pending, self._delivery = connection, pending, delivery
        self._user_nums, self._item_nums = user_nums, item_nums
        self._overwrite, self._dry_run = overwrite, dry_run
        self._direct = direct
        self._stored = Stored()
        self._touched: set[int] = set()
        self._earlier = imports_of(connection)
        self._id = self._earlier[0].id + 1 if self._earlier else 1

    def run(self, progress: Callable[[float], None]) -> Stored:
        connection, delivery, stored = self._connection, self._delivery, self._stored
        catalogue = delivery.items.with_columns(item_num=self._item_nums)
        with staged_events(connection, self._id, self._overwrite) as staged:
            done, stored.events = 0, staged.counts
            for parts, add in (delivery.ratings, self._add), (delivery.events, staged.add):
                for part in parts():
                    user, item = self._user_nums.gather(part["user"]), self._item_nums.gather(part["item"])
                    add(part.with_columns(user_num=user, item_num=item).select(*KEY, pl.exclude("user", "item", *KEY)))
                    done += part.height
                    progress(done / delivery.rows)
            staged.compare()
            with staged_items(connection, catalogue, self._overwrite) as listed:
                if self._dry_run:
                    stored.items = listed.count()
                else:
                    self._write(staged, listed)
        return stored

    def _write(self, staged: StagedEvents, listed: StagedItems) -> None:
        connection, stored = self._connection, self._stored
        analyse(connection, self._pending)
        if self._direct:
            staged.store()
        start_writing(connection)
        if imports_of(connection) != self._earlier:
            raise _Overtaken
        lock_users(connection, self._touched | staged.owners)
        if not self._direct:
            staged.store()
        before = state_of(connection).scale
        scale = self._set_scale(before)
        self._apply_pending()
        for num, until in self._newly_erased(staged.owners).items():
            self._drop_erased(num, until)
        staged.touch_owners()
        touch_users(connection, self._touched)
        stored.items = listed.apply(self._id)
        follow_merges(connection, self._user_nums.to_list(), self._item_nums.to_list())
        counts = stored.new + stored.corrected, stored.events.new, stored.items.added + stored.items.changed
        if any(counts) or scale:
            next_revision(connection)
            scales = (str(each) if each and scale else None for each in (scale, before))
            record_import(connection, Import(self._id, self._delivery.files, 0, None, *counts, *scales))
            stored.import_id = self._id

    def _add(self, rows: pl.DataFrame) -> None:
        if self._delivery.row_order:
            rows = placed_in_order(self._connection, rows)
        candidates = among(self._connection, users.c.user_num, rows["user_num"].drop_nulls().unique().to_list())
        known = self._connection.scalars(select(users.c.user_num).where(candidates, users.c.revision > 0)).all()
        # A user with no revision has no ratings to compare with.
        comparable = pl.col("user_num").is_in(list(known)).fill_null(False) & pl.col("item_num").is_not_null()
        unseen, seen = rows.filter(~comparable), rows.filter(comparable)
        kinds = self._compare(seen)
        new, corrected = pl.concat([unseen, seen[kinds[_NEW]]]), seen[kinds[_CORRECTED]]
        self._stored.new += new.height
        self._stored.corrected += corrected.height
        self._stored.protected += len(kinds[_PROTECTED])
        self._stored.repeated += seen.height - sum(map(len, kinds))
        if self._dry_run:
            return
        self._touched.update(new["user_num"].unique(), corrected["user_num"].unique())
        if not (new["user_num"].is_sorted() and self._item_nums.is_sorted()):
            new = new.sort("user_num", "item_num", maintain_order=True)
        if self._direct:
            copy_into(self._connection, ratings, new.select(*KEY, "rating", import_id=self._id))
            if details := [name for name in DETAILS if name in new.columns]:
                detailed = new.filter(pl.any_horizontal(pl.col(details).is_not_null()))
                copy_into(self._connection, rating_details, detailed.drop("rating"))
        else:
            copy_into(self._connection, self._pending, new)
        copy_into(self._connection, self._pending, corrected)

    def _compare(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The positions of the new, the corrected and the protected rows. The others repeat what is stored."""
        kinds = [pl.Series(dtype=pl.UInt32)] * 3
        if rows.is_empty():
            return kinds
        with temporary(self._connection, "staged", Column("place", Integer), *_ROW) as staged:
            copy_into(self._connection, staged, rows.with_row_index("place"))
            analyse(self._connection, staged)
            joined = staged.outerjoin(ratings, same_rating(ratings, staged))
            differences = [staged.c.rating.is_distinct_from(ratings.c.rating)]
            if details := [staged.c[name] for name in DETAILS if name in rows.columns]:
                joined = joined.outerjoin(rating_details, same_rating(rating_details, staged))
                differences += [new.is_not(None) & new.is_distinct_from(rating_details.c[new.name]) for new in details]
            marked = exists().where(same_rating(rating_marks, staged))
            unmarked = case((ratings.c.rating.is_(None), _NEW), else_=_CORRECTED)
            # Under --overwrite a deleted rating is a correction too, so that its mark goes with the others'.
            kind = case((marked, _CORRECTED if self._overwrite else _PROTECTED), else_=unmarked).label("kind")
            found = select(kind, staged.c.place).select_from(joined).where(or_(*differences)).subquery()
            query = select(found.c.kind, func.aggregate_strings(cast(found.c.place, Text), ",")).group_by(found.c.kind)
            for each, places in self._connection.execute(query).all():
                kinds[each] = pl.Series([places]).str.split(",").explode().cast(pl.UInt32).sort()
        return kinds

    def _set_scale(self, current: Scale | None) -> Scale | None:
        """Returns the scale, if this changed it."""
        scale = self._delivery.scale
        if scale is None or (current and scale.low in current and scale.high in current):
            return None
        if current and not (self._delivery.widen and current.low in scale and current.high in scale):
            raise Conflict(f"The deployment's scale became {current} during the import. Nothing was stored: try again.")
        apply_scale(self._connection, scale)
        return scale

    def _apply_pending(self) -> None:
        connection, pending = self._connection, self._pending
        marks = connection.scalar(select(exists(rating_marks.select())))
        if marks and not self._overwrite:
            # Corrected or deleted through the API since the rows were compared.
            late = connection.execute(pending.delete().where(exists().where(same_rating(rating_marks, pending))))
            self._recount(late.rowcount)
            self._stored.protected += late.rowcount
        record_replaced(connection, pending, self._id)
        if marks and self._overwrite:
            connection.execute(rating_marks.delete().where(tuple_(*rating_marks.c).in_(select(*pending.c[KEY]))))
        rows = select(*pending.c[(*KEY, "rating")], literal(self._id)).where(true())
        insert = upsert(connection, ratings).from_select([*KEY, "rating", "import_id"], rows)
        values = {"rating": insert.excluded.rating, "import_id": self._id}
        connection.execute(insert.on_conflict_do_update(index_elements=KEY, set_=values))
        detailed = select(*pending.c[(*KEY, *DETAILS)]).where(or_(*(pending.c[name].is_not(None) for name in DETAILS)))
        insert = upsert(connection, rating_details).from_select([*KEY, *DETAILS], detailed)
        merged = {name: func.coalesce(insert.excluded[name], rating_details.c[name]) for name in DETAILS}
        connection.execute(insert.on_conflict_do_update(index_elements=KEY, set_=merged))

    def _newly_erased(self, with_events: set[int]) -> dict[int, int | None]:
        """Users erased since the rows were checked. One who has written since then has a time up to which rows go."""
        connection, delivery = self._connection, self._delivery
        if not (self._touched or with_events) or not connection.scalar(select(exists(erasures.select()))):
            return {}
        found: dict[int, int | None] = {}
        for user, until in erased_until(connection, delivery.users).items():
            if delivery.erased.get(user) != until:
                num = self._user_nums[delivery.users.search_sorted(user)]
                returned = connection.scalar(select(exists().where(users.c.user_num == num, users.c.revision > 0)))
                found[num] = until if returned else None
        return found

    def _drop_erased(self, num: int, until: int | None) -> None:
        connection, counts = self._connection, self._stored.events

        def theirs(table: Table) -> ColumnElement[bool]:
            return (table.c.user_num == num) & (true() if until is None else table.c.time <= until)

        for table in rating_details, replaced_ratings:
            connection.execute(table.delete().where(theirs(table)))
        dropped = connection.execute(ratings.delete().where(theirs(ratings))).rowcount
        self._recount(dropped)
        self._stored.erased += dropped
        dropped = connection.execute(events.delete().where(theirs(events))).rowcount
        dropped += len(remove_shown(connection, theirs(shown)))
        counts.new, counts.erased = counts.new - dropped, counts.erased + dropped
        if until is None:
            for table in shown_counts, users:
                connection.execute(table.delete().where(table.c.user_num == num))

    def _recount(self, dropped: int) -> None:
        corrected = min(dropped, self._stored.corrected)
        self._stored.corrected -= corrected
        self._stored.new -= dropped - corrected
