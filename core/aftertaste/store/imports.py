"""A file's ratings and items into the store, all or nothing, while the service goes on writing.

Ids are numbered first, in short transactions; a bare number is invisible to readers. The rows are then compared with
what is stored. On Postgres, new ratings go straight to their table, where nobody sees them yet. Everything else waits
in a temporary table until the last step, the only one that holds the writers' lock.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import Column, Connection, Integer, Table, Text, case, cast, exists, func, or_, select, true, tuple_

from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database, upsert
from aftertaste.store.erasures import erased_until
from aftertaste.store.errors import Conflict
from aftertaste.store.imports_copy import analyse, copy_into, settle, staging, start_writing, temporary
from aftertaste.store.imports_items import ItemCounts, staged_items
from aftertaste.store.numbering import among, reserve, same_rating, touch_users
from aftertaste.store.schema import erasures, items, rating_details, rating_marks, ratings, users
from aftertaste.store.state import apply_scale, state_of

_KEY = ("user_num", "item_num", "time")
_DETAILS = ("aspects", "review", "helpful", "votes")
_ROW = (*ratings.c, *(rating_details.c[name] for name in _DETAILS))

_IDS_AT_ONCE = 50_000
_ATTEMPTS = 3
_WORTH_SETTLING = 1_000
# Postgres' codes for a key that another transaction stored first, and for a deadlock.
_COLLISIONS = ("23505", "40P01")
_NEW, _CORRECTED, _PROTECTED = range(3)


@dataclass(frozen=True)
class Delivery:
    """What an import brings.

    `items` has `item` (sorted ids) and the columns that `staged_items` asks for. Each call of `parts` starts the
    ratings again: `user` and `item` as places in those lists, `time`, `rating`, and any of the stored details, sorted
    by the first three. `erased` is the erasures that the rows were already checked against.
    """

    users: pl.Series
    items: pl.DataFrame
    parts: Callable[[], Iterable[pl.DataFrame]]
    ratings: int
    scale: Scale | None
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


def find_erased(database: Database, ids: Sequence[str]) -> dict[str, int]:
    with database.read(long=True) as connection:
        return erased_until(connection, ids)


def store_delivery(
    database: Database, delivery: Delivery, *, overwrite: bool, dry_run: bool, progress: Callable[[float], None]
) -> Stored:
    user_nums = _numbers(database, users, delivery.users, dry_run)
    item_nums = _numbers(database, items, delivery.items["item"], dry_run)
    for _ in range(_ATTEMPTS):
        try:
            with staging(database) as connection, temporary(connection, "pending", *_ROW) as pending:
                load = _Load(connection, pending, delivery, user_nums, item_nums, overwrite, dry_run)
                stored = load.run(progress)
        except Exception as error:
            causes = (error, error.__cause__, getattr(error.__cause__, "orig", None))
            if not any(getattr(cause, "sqlstate", None) in _COLLISIONS for cause in causes):
                raise
        else:
            if not dry_run and stored.new + stored.corrected + stored.items.added >= _WORTH_SETTLING:
                settle(database)
            return stored
    raise Conflict("The same ratings kept arriving through the API during the import. Nothing was stored: try again.")


def _numbers(database: Database, table: Table, ids: pl.Series, dry_run: bool) -> pl.Series:
    """The number of each of the sorted ids. A dry run gives out none, and leaves new ids null."""
    num, id_ = table.c[0], table.c[1]
    numbers = [pl.Series(dtype=pl.Int32)]
    for some in ids.alias(id_.name).to_frame().iter_slices(_IDS_AT_ONCE):
        with database.read(long=True) if dry_run else database.write(long=True) as connection:
            wanted = some.to_series().to_list()
            between = (id_ >= wanted[0]) & (id_ <= wanted[-1])
            known = {}
            if connection.scalar(select(exists().where(between))):
                known = dict(iter(connection.execute(select(id_, num).where(among(connection, id_, wanted))).all()))
            found = pl.Series(num.name, [known.get(each) for each in wanted], pl.Int32)
            if not dry_run and (new := found.is_null()).any():
                first = reserve(connection, "users" if table is users else "items", found.null_count())
                found = found.fill_null((new.cum_sum() + first - 1).cast(pl.Int32))
                copy_into(connection, table, some.with_columns(found, revision=0).filter(new))
        numbers.append(found)
    return pl.concat(numbers, rechunk=True)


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
    ) -> None:
        self._connection, self._pending, self._delivery = connection, pending, delivery
        self._user_nums, self._item_nums = user_nums, item_nums
        self._overwrite, self._dry_run = overwrite, dry_run
        self._direct = connection.dialect.name == "postgresql"
        self._stored = Stored()
        self._touched: set[int] = set()

    def run(self, progress: Callable[[float], None]) -> Stored:
        connection, delivery = self._connection, self._delivery
        done = 0
        for part in delivery.parts():
            self._add(part)
            done += part.height
            progress(done / delivery.ratings)
        catalogue = delivery.items.with_columns(item_num=self._item_nums)
        with staged_items(connection, catalogue, self._overwrite) as staged:
            if self._dry_run:
                self._stored.items = staged.count()
                return self._stored
            analyse(connection, self._pending)
            start_writing(connection)
            self._set_scale()
            self._apply_pending()
            self._drop_newly_erased()
            touch_users(connection, self._touched)
            self._stored.items = staged.apply()
        return self._stored

    def _add(self, part: pl.DataFrame) -> None:
        numbers = {"user_num": self._user_nums.gather(part["user"]), "item_num": self._item_nums.gather(part["item"])}
        rows = part.with_columns(**numbers).select(*_KEY, pl.exclude("user", "item", *_KEY))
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
            copy_into(self._connection, ratings, new.select(*_KEY, "rating"))
            if details := [name for name in _DETAILS if name in new.columns]:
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
            if details := [staged.c[name] for name in _DETAILS if name in rows.columns]:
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

    def _set_scale(self) -> None:
        current, scale = state_of(self._connection).scale, self._delivery.scale
        if scale and current is None:
            apply_scale(self._connection, scale)
        elif scale and current and not (scale.low in current and scale.high in current):
            raise Conflict(f"The deployment's scale became {current} during the import. Nothing was stored: try again.")

    def _apply_pending(self) -> None:
        connection, pending = self._connection, self._pending
        if connection.scalar(select(exists(rating_marks.select()))):
            if self._overwrite:
                connection.execute(rating_marks.delete().where(tuple_(*rating_marks.c).in_(select(*pending.c[_KEY]))))
            else:
                # Corrected or deleted through the API since the rows were compared.
                late = connection.execute(pending.delete().where(exists().where(same_rating(rating_marks, pending))))
                self._recount(late.rowcount)
                self._stored.protected += late.rowcount
        insert = upsert(connection, ratings).from_select(
            ratings.c.keys(), select(*pending.c[(*_KEY, "rating")]).where(true())
        )
        connection.execute(insert.on_conflict_do_update(index_elements=_KEY, set_={"rating": insert.excluded.rating}))
        detailed = select(*pending.c[(*_KEY, *_DETAILS)]).where(
            or_(*(pending.c[name].is_not(None) for name in _DETAILS))
        )
        insert = upsert(connection, rating_details).from_select([*_KEY, *_DETAILS], detailed)
        merged = {name: func.coalesce(insert.excluded[name], rating_details.c[name]) for name in _DETAILS}
        connection.execute(insert.on_conflict_do_update(index_elements=_KEY, set_=merged))

    def _drop_newly_erased(self) -> None:
        connection, delivery = self._connection, self._delivery
        if not self._touched or not connection.scalar(select(exists(erasures.select()))):
            return
        for user, until in erased_until(connection, delivery.users).items():
            if delivery.erased.get(user) != until:
                num = self._user_nums[delivery.users.search_sorted(user)]
                # Erased before being numbered, they may have posted since; those ratings are not the import's.
                kept = connection.scalar(select(exists().where(users.c.user_num == num, users.c.revision > 0)))
                for table in (rating_details, ratings):
                    theirs = table.delete().where(table.c.user_num == num, table.c.time <= until if kept else true())
                    dropped = connection.execute(theirs).rowcount
                connection.execute(users.delete().where(users.c.user_num == num, users.c.revision == 0))
                self._recount(dropped)
                self._stored.erased += dropped

    def _recount(self, dropped: int) -> None:
        corrected = min(dropped, self._stored.corrected)
        self._stored.corrected -= corrected
        self._stored.new -= dropped - corrected
