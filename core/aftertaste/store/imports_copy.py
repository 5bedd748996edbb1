"""Frames into tables at each database's best rate, and the transaction that an import runs in."""

import io
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl
from sqlalchemy import Column, Connection, MetaData, Table

from aftertaste.store.database import Database, driver, lock_writers
from aftertaste.store.errors import DatabaseUnavailable

_IMPORT_LOCK = 0x696D706F  # any number that other users of the same database are unlikely to pick
_COPY_ROWS = 50_000
_SQLITE_PARAMETERS = 990


@contextmanager
def staging(database: Database) -> Iterator[Connection]:
    """A transaction that may fill temporary tables, and keeps no writer waiting until `start_writing`."""
    with database.bulk() if database.postgres else database.read(long=True) as connection:
        if database.postgres:
            # Two imports of the same ratings would deadlock, so they take turns.
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_IMPORT_LOCK})")
        yield connection


def start_writing(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        # SQLite will not turn a stale reader into a writer. Only temporary tables have been written so far.
        connection.exec_driver_sql("COMMIT")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    lock_writers(connection)


@contextmanager
def temporary(connection: Connection, name: str, *columns: Column[object]) -> Iterator[Table]:
    """An empty temporary table with columns like these, and no constraints."""
    table = Table(name, MetaData(), *(Column(each.name, each.type) for each in columns), prefixes=["TEMPORARY"])
    # On SQLite, one can outlive a failed import on a pooled connection.
    table.drop(connection, checkfirst=True)
    table.create(connection)
    yield table
    table.drop(connection)


def copy_into(connection: Connection, table: Table, rows: pl.DataFrame) -> None:
    if rows.is_empty():
        return
    target = f"{table.name} ({', '.join(rows.columns)})"
    if connection.dialect.name == "postgresql":
        with driver(connection).cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
            for part in rows.iter_slices(_COPY_ROWS):
                part.write_csv(buffer := io.BytesIO(), include_header=False)
                copy.write(buffer.getbuffer())
        return
    # Many rows to a statement, since stepping a statement costs more than storing a short row.
    per_statement = _SQLITE_PARAMETERS // rows.width
    values = f"({', '.join('?' * rows.width)})"
    for part in rows.iter_slices(per_statement * 200):
        cells = list(itertools.chain.from_iterable(zip(*(column.to_list() for column in part), strict=True)))
        for start in range(0, len(cells), per_statement * rows.width):
            some = cells[start : start + per_statement * rows.width]
            driver(connection).execute(
                f"INSERT INTO {target} VALUES {','.join([values] * (len(some) // rows.width))}", some
            )


def analyse(connection: Connection, table: Table) -> None:
    """Nothing analyses a temporary table by itself, and Postgres plans badly without."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ANALYZE {table.name}")


def settle(database: Database) -> None:
    """Ready the tables for reading. The import is stored by now, so a failure here is not one of its own."""
    with suppress(DatabaseUnavailable), database.read(long=True) as connection:
        raw = driver(connection)
        if not database.postgres:
            raw.execute("COMMIT")
            raw.execute("PRAGMA wal_checkpoint(PASSIVE)")
            return
        raw.commit()
        raw.autocommit = True
        try:
            # Vacuuming marks pages as visible to all, which lets the key alone answer a user's history.
            raw.execute(
                "VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) ratings, rating_details, events, shown, users, items"
            )
        finally:
            raw.autocommit = False
