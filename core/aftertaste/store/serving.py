"""The read behind every request: the deployment's state and one user's history, in one trip shared with other requests.

A read joins the next trip and never the one under way, so it sees every write that was acknowledged before it began.
"""

import asyncio
import socket
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import psycopg
from pydantic_core import to_json

from aftertaste.model.data.scale import Scale
from aftertaste.store import postgres
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.records import RECORD_COLUMNS, RECORD_SOURCE, Asked, Record, sqlite_record
from aftertaste.store.state import State

_MOST_IN_A_TRIP = 32
_CANCEL_SECONDS = 2
_STATE = "SELECT live_version, catalogue_revision, keys_revision, scale_low, scale_high, held FROM state LIMIT 1"
_TRIP = f"SELECT state.*, {RECORD_COLUMNS} FROM {RECORD_SOURCE} CROSS JOIN ({_STATE}) AS state ORDER BY place"


class ReadResult(NamedTuple):
    state: State
    record: Record


class _PendingRead(NamedTuple):
    asked: Asked
    answer: asyncio.Future[ReadResult]


class Reader:
    """For use on one event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._link = _Postgres(database, self._fail) if database.postgres else _Sqlite(database)
        self._waiting: list[_PendingRead] = []
        self._task: asyncio.Task[None] | None = None

    def read(self, user_id: str = "", revision: int = 0, shown_revision: int = 0) -> asyncio.Future[ReadResult]:
        """The revisions are those which the caller has already."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_PendingRead(Asked(user_id, revision, shown_revision), answer))
        if self._task is None:
            self._task = asyncio.create_task(self._make_trips())
        return answer

    async def close(self) -> None:
        if self._task is not None:
            await self._task
        await self._link.close()

    async def _make_trips(self) -> None:
        while self._waiting:
            reads, self._waiting = self._waiting[:_MOST_IN_A_TRIP], self._waiting[_MOST_IN_A_TRIP:]
            try:
                rows = await self._trip(reads)
                state = _state(*rows[0][:6])
                for read, row in zip(reads, rows, strict=True):
                    if not read.answer.done():
                        read.answer.set_result(ReadResult(state, Record.unpack(read.asked, row[6:])))
            except Exception as error:
                self._fail(reads, error)
        self._task = None

    def _fail(self, reads: list[_PendingRead], error: Exception) -> None:
        # Those behind fail too, or each trip of a long queue would wait out the timeout in turn.
        reads, self._waiting = reads + self._waiting, []
        for read in reads:
            if not read.answer.done():
                read.answer.set_exception(error)

    async def _trip(self, reads: list[_PendingRead]) -> list[Any]:
        try:
            return await self._link.fetch(reads)
        except (psycopg.Error, sqlite3.Error) as error:
            await self._link.close()
            with self._database.reporting_outages():
                raise error


class _Postgres:
    def __init__(self, database: Database, fail: Callable[[list[_PendingRead], Exception], None]) -> None:
        self._database, self._fail = database, fail
        self._cursor: psycopg.AsyncCursor[Any] | None = None

    async def fetch(self, reads: list[_PendingRead]) -> list[Any]:
        database, asked = self._database, to_json([read.asked for read in reads]).decode()
        if self._cursor is not None:
            try:
                return await self._ask(self._cursor, reads, _TRIP, asked)
            except psycopg.OperationalError:
                await self.close()  # The server may have restarted since the last trip, and be well.
        await asyncio.to_thread(database.prepare)
        connection = await psycopg.AsyncConnection.connect(database.address, autocommit=True, **database.connect_args)
        self._cursor = cursor = connection.cursor(binary=True)
        [own_process] = await self._ask(cursor, reads, postgres.OWN_PROCESS)
        connection.prepare_threshold = None if postgres.pooled(connection.info, own_process) else 0
        return await self._ask(cursor, reads, _TRIP, asked)

    async def close(self) -> None:
        if self._cursor is not None:
            await self._cursor.connection.close()
            self._cursor = None

    async def _ask(
        self, cursor: psycopg.AsyncCursor[Any], reads: list[_PendingRead], query: str, *given: str
    ) -> list[Any]:
        """The server cannot be told a time limit without a second trip, so the limit is kept here."""
        stopping: asyncio.Task[None] | None = None

        def give_up() -> None:
            nonlocal stopping
            self._fail(reads, self._late())
            stopping = asyncio.create_task(_stop(cursor.connection))

        timer = asyncio.get_running_loop().call_later(self._database.timeout, give_up)
        try:
            await cursor.execute(query, given)
            return await cursor.fetchall()
        except psycopg.Error as error:
            if stopping:
                raise self._late() from None
            # Whatever stops this query, such as a restore that has dropped its tables, is an outage.
            raise psycopg.OperationalError(str(error)) from error
        finally:
            timer.cancel()
            if stopping:
                await stopping
                await self.close()

    def _late(self) -> DatabaseUnavailable:
        return DatabaseUnavailable(f"The database {self._database} did not answer in time.")


async def _stop(connection: psycopg.AsyncConnection[Any]) -> None:
    """Cancel first: a server that is waiting for a lock would never notice that its client had gone."""
    with suppress(psycopg.Error):
        await connection.cancel_safe(timeout=_CANCEL_SECONDS)
    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as link:
        link.shutdown(socket.SHUT_RDWR)


class _Sqlite:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1)  # its own, which no long job can be holding

    async def fetch(self, reads: list[_PendingRead]) -> list[Any]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._fetch, reads)

    async def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _fetch(self, reads: list[_PendingRead]) -> list[Any]:
        if self._connection is None:
            self._database.prepare()
            self._connection = sqlite3.connect(self._database.address, **self._database.connect_args)
        with self._connection as connection:
            connection.execute("BEGIN")
            state = connection.execute(_STATE).fetchone()
            return [(*state, *sqlite_record(connection, read.asked)) for read in reads]


@lru_cache(maxsize=1)
def _state(live: int | None, catalogue: int, keys: int, low: float | None, high: float | None, held: int) -> State:
    return State(live, catalogue, keys, None if low is None or high is None else Scale(low, high), bool(held))
