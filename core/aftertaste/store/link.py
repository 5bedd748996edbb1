"""One connection to Postgres for the event loop, which spares each trip a thread."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psycopg

from aftertaste.store import postgres
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable

_CANCEL_SECONDS = 2

type Cursor = psycopg.AsyncCursor[Any]


class Link:
    """Runs one job at a time. `on_late` is called as the time limit passes, since ending the job takes longer."""

    def __init__(self, database: Database, on_late: Callable[[Exception], None]) -> None:
        self._database, self._on_late = database, on_late
        self._cursor: Cursor | None = None

    async def run[Result](self, job: Callable[[Cursor], Awaitable[Result]]) -> Result:
        """The job may be run twice."""
        database = self._database
        if self._cursor is not None:
            with suppress(psycopg.OperationalError):  # The server may have restarted since the last trip, and be well.
                return await self._in_time(self._cursor, job)
        await asyncio.to_thread(database.prepare)
        with database.reporting_outages():
            connection = await psycopg.AsyncConnection.connect(
                database.address, autocommit=True, **database.connect_args
            )
            self._cursor = cursor = connection.cursor(binary=True)
            await self._in_time(cursor, _choose_whether_to_prepare)
            return await self._in_time(cursor, job)

    async def close(self) -> None:
        if self._cursor is not None:
            await self._cursor.connection.close()
            self._cursor = None

    async def _in_time[Result](self, cursor: Cursor, job: Callable[[Cursor], Awaitable[Result]]) -> Result:
        """The server cannot be told a time limit without a second trip, so the limit is kept here."""
        stopping: asyncio.Task[None] | None = None

        def give_up() -> None:
            nonlocal stopping
            self._on_late(self._late())
            stopping = asyncio.create_task(_stop(cursor.connection))

        timer, failed = asyncio.get_running_loop().call_later(self._database.timeout, give_up), True
        try:
            result, failed = await job(cursor), False
            return result
        except psycopg.Error as error:
            if stopping:
                raise self._late() from None
            # Whatever stops the job, such as a restore that has dropped its tables, is an outage.
            raise psycopg.OperationalError(str(error)) from error
        finally:
            timer.cancel()
            if stopping:
                await stopping
            if stopping or failed:
                await self.close()

    def _late(self) -> DatabaseUnavailable:
        return DatabaseUnavailable(f"The database {self._database} did not answer in time.")


async def _choose_whether_to_prepare(cursor: Cursor) -> None:
    await cursor.execute(postgres.OWN_PROCESS)
    connection = cursor.connection
    connection.prepare_threshold = None if postgres.pooled(connection.info, await cursor.fetchone()) else 0


async def _stop(connection: psycopg.AsyncConnection[Any]) -> None:
    """Cancel first: a server that is waiting for a lock would never notice that its client had gone."""
    with suppress(psycopg.Error):
        await connection.cancel_safe(timeout=_CANCEL_SECONDS)
    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as link:
        link.shutdown(socket.SHUT_RDWR)
