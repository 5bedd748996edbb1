"""Opening the database, and the kinds of transaction on it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.settings import Config
from aftertaste.store import schema
from aftertaste.store.errors import DatabaseUnavailable, UnsupportedDatabase
lazy from aftertaste.store import postgres
lazy from aftertaste_migrations import upgrade

_MIGRATION_LOCK = 0x61667465  # any number that other users of the same database are unlikely to pick
# Postgres's codes for a read-only standby, a transaction left idle and a missing privilege.
_REFUSALS = ("25006", "25P03", "42501")
_OLDEST_SQLITE = (3, 35)
_URL_FORMS = "Write the database URL as postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH."


class Database:
    """Pools of connections, safe to share between threads.

    Nothing connects until the first transaction, which also migrates, so a service can start before its database does.
    `scale` is stored then, unless the database has one.
    """

    def __init__(self, url: str, timeout: float = 10, scale: Scale | None = None) -> None:
        self.url = _parse(url)
        self.postgres = self.url.get_backend_name() == "postgresql"
        self.timeout = timeout
        self._scale = scale
        self._prepared = False
        self._preparing = threading.Lock()
        # Apart, so that writers who are waiting their turn hold no connection that a read needs.
        self._readers, self._writers = self._pool(5, 4), self._pool(4, 2)

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.database_url, config.database_timeout, config.scale)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __str__(self) -> str:
        """Where the database is, without its password."""
        return self.url.set(drivername=self.url.get_backend_name(), query={}).render_as_string()

    @property
    def address(self) -> str:
        """What the driver's own `connect` takes: a libpq string, password included, or the path of the SQLite file."""
        if not self.postgres:
            return str(self.url.database)
        _, parts = self._readers.dialect.create_connect_args(self.url)
        return postgres.address({name: value for name, value in parts.items() if name != "context"})

    @property
    def connect_args(self) -> dict[str, Any]:
        """Keyword arguments for the driver's `connect`."""
        if not self.postgres:
            return {"timeout": self.timeout, "isolation_level": None, "check_same_thread": False}
        options = postgres.socket_options(self.timeout)
        return {name: options[name] for name in options.keys() - self.url.query.keys()} | {"client_encoding": "utf8"}

    def close(self) -> None:
        self._readers.dispose()
        self._writers.dispose()

    def check(self) -> None:
        """Raise if the database is of a kind that is not supported. One that is down may yet come up."""
        try:
            with self._transaction(writes=False, long=False):
                pass
        except UnsupportedDatabase:
            raise
        except DatabaseUnavailable:
            pass

    def read(self, *, long: bool = False) -> AbstractContextManager[Connection]:
        """One consistent view, which no writer blocks. `long` lifts the time limit on queries."""
        self.prepare()
        return self._transaction(writes=False, long=long)

    @contextmanager
    def write(self, *, long: bool = False) -> Iterator[Connection]:
        """All or nothing, and one writer at a time, so revisions become visible in order and nothing deadlocks."""
        self.prepare()
        with self._transaction(writes=True, long=long) as connection:
            lock_writers(connection)
            yield connection

    def beside_writers(self) -> AbstractContextManager[Connection]:
        """A short write that, on Postgres, locks only its own rows."""
        self.prepare()
        return self._transaction(writes=True, long=False)

    def bulk(self) -> AbstractContextManager[Connection]:
        """A long write. On Postgres, other writers carry on until it calls `lock_writers`."""
        self.prepare()
        return self._transaction(writes=True, long=True)

    def prepare(self) -> None:
        """Migrate if need be. Several processes may do so at once: one migrates, and the others wait."""
        if self._prepared:
            return
        with self._transaction(writes=False, long=False) as connection:
            current = _migration(connection) == schema.HEAD
        if not current:
            self.migrate()
        if self._scale is not None:
            self._store_first_scale(self._scale)
        self._prepared = True

    def migrate(self, target: str = schema.HEAD) -> str | None:
        """Upgrade in one transaction. Returns the migration that the database was at, or None if it was empty."""
        with self._preparing, self._transaction(writes=True, long=True) as connection:
            if self.postgres:
                connection.exec_driver_sql(
                    f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
                )
            found = _migration(connection)
            if found is not None and found > schema.HEAD:
                raise AftertasteError(f"{self} was written by a later release of Aftertaste. Upgrade to open it.")
            try:
                upgrade(connection, target)
            except (exc.ProgrammingError, exc.OperationalError) as error:
                raise DatabaseUnavailable(f"Cannot create Aftertaste's tables in {self}: {_cause(error)}") from error
        return found

    def _store_first_scale(self, scale: Scale) -> None:
        unset = schema.state.c.scale_low.is_(None)
        with self._transaction(writes=False, long=False) as connection:
            if connection.execute(schema.state.select().where(unset)).first() is None:
                return
        with self._transaction(writes=True, long=False) as connection:
            connection.execute(schema.state.update().where(unset).values(scale_low=scale.low, scale_high=scale.high))

    @contextmanager
    def _transaction(self, *, writes: bool, long: bool) -> Iterator[Connection]:
        with self.reporting_outages(), (self._writers if writes else self._readers).connect() as connection:
            link = driver(connection)
            try:
                with connection.begin():
                    if self.postgres:
                        connection.exec_driver_sql(postgres.begin(writes=writes, long=long, timeout=self.timeout))
                        link.time_limit = None if long else self.timeout
                    else:
                        # A transaction that reads first and writes later would fail at once instead of waiting.
                        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                    yield connection
            finally:
                if self.postgres:
                    link.time_limit = self.timeout

    @contextmanager
    def reporting_outages(self) -> Iterator[None]:
        """Turn the driver's errors about the database itself, wrapped by SQLAlchemy or not, into one type."""
        dbapi = self._readers.dialect.loaded_dbapi
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            if (
                isinstance(cause, exc.TimeoutError | dbapi.OperationalError | dbapi.InterfaceError)
                or type(cause) is sqlite3.DatabaseError  # the file is damaged, or is no database
                or getattr(cause, "sqlstate", None) in _REFUSALS
            ):
                raise DatabaseUnavailable(f"The database {self} is unavailable: {_cause(error)}") from error
            raise

    def _pool(self, size: int, overflow: int) -> Engine:
        engine = create_engine(
            self.url,
            connect_args=self.connect_args,
            pool_size=size,
            max_overflow=overflow,
            pool_pre_ping=self.postgres,
            pool_timeout=self.timeout,
            hide_parameters=True,
        )
        if self.postgres:
            event.listen(engine, "do_connect", self._connect_postgres)
        else:
            event.listen(engine, "connect", self._configure_sqlite)
        return engine

    def _connect_postgres(self, _dialect: object, _record: object, _positional: object, named: dict[str, Any]) -> Any:
        return postgres.connect(self.timeout, **named)

    def _configure_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # Switching a new file to WAL does not wait for other processes that are doing the same.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("PRAGMA journal_size_limit = 67108864")
        connection.execute("PRAGMA secure_delete = ON")  # or an erased user would stay in the file's free space


def open_database(config: Config) -> Database:
    """The deployment's database, reached and migrated. Close it, or use it in a `with`."""
    database = Database.of(config)
    database.prepare()
    return database


def lock_writers(connection: Connection) -> None:
    """Keep other writers waiting until this transaction ends. On SQLite, every write transaction does so anyway."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SELECT 1 FROM counters FOR UPDATE")


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def driver(connection: Connection) -> Any:
    """The psycopg or sqlite3 connection underneath, in the same transaction."""
    return connection.connection.driver_connection


def fetch_binary(connection: Connection, query: str) -> list[tuple[Any, ...]]:
    """Rows straight from the driver. Through SQLAlchemy, Postgres would send bytes as hexadecimal text."""
    options = {"binary": True} if connection.dialect.name == "postgresql" else {}
    return list(driver(connection).execute(query, **options).fetchall())


def now(connection: Connection) -> int:
    """The database's clock, which every process agrees on."""
    if connection.dialect.name == "postgresql":
        return int(connection.execute(text("SELECT extract(epoch FROM clock_timestamp()) * 1000")).scalar_one())
    return time.time_ns() // 1_000_000


def _migration(connection: Connection) -> str | None:
    if not inspect(connection).has_table("aftertaste_migration"):
        return None
    return connection.scalar(text("SELECT version_num FROM aftertaste_migration"))  # type: ignore[no-any-return]


def _cause(error: Exception) -> str:
    cause = getattr(error, "orig", error)
    # SQLite gives only "disk I/O error" for a quota or a limit on file size.
    full = getattr(cause, "sqlite_errorcode", None) in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
    return str(cause).strip().partition("\n")[0] + (": the disk may be full" if full else "")


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        raise AftertasteError(_URL_FORMS) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise AftertasteError("In the database URL, write the @ in the password as %40.")
        postgres.address(dict(url.query))
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:") and not url.host:
        if url.query:
            raise AftertasteError(f"An SQLite URL takes no parameters, and this one has {', '.join(url.query)}.")
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            needed = ".".join(map(str, _OLDEST_SQLITE))
            raise UnsupportedDatabase(
                f"Aftertaste needs SQLite {needed} or later, and this Python has {sqlite3.sqlite_version}."
                " Use another build of Python, or Postgres."
            )
        return url
    raise AftertasteError(_URL_FORMS)
