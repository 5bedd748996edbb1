"""What the store knows about a file's ids, and their numbers."""

from collections.abc import Sequence
from typing import Literal

import polars as pl
from sqlalchemy import exists, select

from aftertaste.store.database import Database
from aftertaste.store.erasures import erased_until
from aftertaste.store.imports_copy import copy_into
from aftertaste.store.numbering import WITHDRAWN, among, reserve
from aftertaste.store.schema import items, users

type IdKind = Literal["users", "items"]

_TABLES = frozendict(users=users, items=items)
_IDS_AT_ONCE = 50_000


def find_erased(database: Database, ids: Sequence[str]) -> dict[str, int]:
    with database.read(long=True) as connection:
        return erased_until(connection, ids)


def find_known(database: Database, kind: IdKind, ids: Sequence[str]) -> Sequence[str]:
    table = _TABLES[kind]
    with database.read(long=True) as connection:
        known = select(table.c[1]).where(among(connection, table.c[1], ids), table.c.revision > 0)
        return connection.scalars(known.where(~WITHDRAWN) if table is items else known).all()


def find_merged(database: Database, kind: IdKind, ids: Sequence[str]) -> dict[str, str]:
    """Those of the ids that stand for another, each with that one."""
    old, new = _TABLES[kind], _TABLES[kind].alias()
    with database.read(long=True) as connection:
        merged = select(old.c[1], new.c[1]).where(old.c.merged_into.is_not(None), old.c.merged_into == new.c[0])
        successors: dict[str, str] = dict(iter(connection.execute(merged)))
    return {each: successors[each] for each in ids if each in successors} if successors else {}


def number_ids(database: Database, kind: IdKind, ids: pl.Series, dry_run: bool) -> pl.Series:
    """The number of each of the sorted ids. A dry run gives out none, and leaves new ids null."""
    table = _TABLES[kind]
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
                first = reserve(connection, kind, found.null_count())
                found = found.fill_null((new.cum_sum() + first - 1).cast(pl.Int32))
                copy_into(connection, table, some.with_columns(found, revision=0).filter(new))
        numbers.append(found)
    return pl.concat(numbers, rechunk=True)
