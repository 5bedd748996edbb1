"""The read behind every request: the deployment's state and one user's history, in one trip shared with other requests.

A read joins the next trip and never the one under way, so it sees every write that was acknowledged before it began.
"""

import asyncio
import os
import sqlite3
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from pydantic_core import to_json

from aftertaste.model.data.ratings import History
from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.state import State

_MOST_IN_A_TRIP = 32
_PACKED = np.dtype([("item", ">i4"), ("rating", ">f8"), ("time", ">i8")])
_STATE = "SELECT live_version, catalogue_revision, keys_revision, scale_low, scale_high, held FROM state LIMIT 1"
_TRIP_NAME = b"aftertaste_trip"
# $1 is a JSON list of [user id, revision]. Given arrays, whose lengths it sees, Postgres would plan every trip afresh.
_TRIP = f"""
SELECT state.*, found.user_num, found.revision, (
    SELECT string_agg(int4send(item_num) || float8send(rating) || int8send(time), '')
    FROM ratings WHERE user_num = found.user_num AND found.revision <> (asked.pair ->> 1)::bigint
)
FROM jsonb_array_elements($1) WITH ORDINALITY AS asked (pair, place)
LEFT JOIN LATERAL (SELECT user_num, revision FROM users WHERE user_id = asked.pair ->> 0 LIMIT 1) AS found ON true
CROSS JOIN ({_STATE}) AS state
ORDER BY place
""".encode()


class Reading(NamedTuple):
    state: State
    user_num: int | None
    revision: int  # 0 for an unknown user
    history: History | None  # every rating, in no order; None if the caller has this revision already


class _Read(NamedTuple):
    user_id: str
    revision: int
    answer: asyncio.Future[Reading]


class Reader:
    """For use on one event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._link = _Postgres(database) if database.postgres else _Sqlite(database)
        self._waiting: list[_Read] = []
        self._courier: asyncio.Task[None] | None = None

    def read(self, user_id: str = "", revision: int = 0) -> asyncio.Future[Reading]:
        """`revision` is that of the history which the caller has already."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Read(user_id, revision, answer))
        if self._courier is None:
            self._courier = asyncio.create_task(self._make_trips())
        return answer

    async def close(self) -> None:
        if self._courier is not None:
            await self._courier
        self._link.close()

    async def _make_trips(self) -> None:
        while self._waiting:
            reads, self._waiting = self._waiting[:_MOST_IN_A_TRIP], self._waiting[_MOST_IN_A_TRIP:]
            try:
                rows = await self._trip(reads)
                state = _state(*rows[0][:6])
                for read, (*_, user_num, revision, packed) in zip(reads, rows, strict=True):
                    history = None if revision and revision == read.revision else _unpack(packed or b"")
                    if not read.answer.cancelled():
                        read.answer.set_result(Reading(state, user_num, revision or 0, history))
            except Exception as error:
                # Those behind fail too, or each trip of a long queue would wait out the timeout in turn.
                reads, self._waiting = reads + self._waiting, []
                for read in reads:
                    if not read.answer.done():
                        read.answer.set_exception(error)
        self._courier = None

    async def _trip(self, reads: list[_Read]) -> list[Any]:
        try:
            return await self._link.fetch(reads)
        except (psycopg.Error, sqlite3.Error) as error:
            self._link.close()
            with self._database.reporting_outages():
                raise error


class _Postgres:
    """Calls libpq directly: a cursor's work for each query is a large part of a whole request's."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: psycopg.Connection[Any] | None = None
        self._socket, self._prepared = -1, False
        self._received: pq.abc.PGresult | None = None
        self._rows = Transformer()
        self._arrival: asyncio.Future[pq.abc.PGresult] | None = None

    async def fetch(self, reads: list[_Read]) -> list[Any]:
        asked = to_json([(read.user_id, read.revision) for read in reads])
        if self._connection is not None:
            try:
                return await self._ask(self._connection.pgconn, asked)
            except psycopg.OperationalError:
                self.close()  # The server may have restarted since the last trip, and be well.
        self._connection = await asyncio.to_thread(self._connect)
        # A copy, because libpq closes its own on an error, while the loop would still be watching it.
        self._socket, self._rows = os.dup(self._connection.fileno()), Transformer(self._connection)
        asyncio.get_running_loop().add_reader(self._socket, self._receive, self._connection.pgconn)
        return await self._ask(self._connection.pgconn, asked)

    def close(self) -> None:
        if self._connection is not None:
            asyncio.get_running_loop().remove_reader(self._socket)
            os.close(self._socket)
            self._connection.close()
            self._connection, self._prepared, self._received = None, False, None

    def _connect(self) -> psycopg.Connection[Any]:
        self._database.prepare()
        connection = psycopg.connect(self._database.address, **self._database.connect_args)
        # A trip fits in the socket's buffer, so sending never waits.
        connection.pgconn.nonblocking = 0
        return connection

    async def _ask(self, link: pq.abc.PGconn, asked: bytes) -> list[Any]:
        if not self._prepared:
            link.send_prepare(_TRIP_NAME, _TRIP)
            await self._result()
            self._prepared = True
        link.send_query_prepared(_TRIP_NAME, [asked], result_format=pq.Format.BINARY)
        result = await self._result()
        self._rows.set_pgresult(result)
        return self._rows.load_rows(0, result.ntuples, tuple)

    async def _result(self) -> pq.abc.PGresult:
        loop = asyncio.get_running_loop()
        self._arrival = loop.create_future()
        timer = loop.call_later(self._database.timeout, self._give_up)
        try:
            result = await self._arrival
        finally:
            timer.cancel()
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.OperationalError(result.get_error_message())
        return result

    def _receive(self, link: pq.abc.PGconn) -> None:
        """A query is over when libpq gives None after its result."""
        try:
            link.consume_input()
        except psycopg.OperationalError as error:
            return self._fail(error)
        while not link.is_busy():
            if (result := link.get_result()) is None:
                if self._received and self._arrival and not self._arrival.done():
                    self._arrival.set_result(self._received)
                self._received = None
                return
            self._received = result

    def _give_up(self) -> None:
        self._fail(DatabaseUnavailable(f"The database {self._database} did not answer in time."))

    def _fail(self, error: Exception) -> None:
        self.close()
        if self._arrival and not self._arrival.done():
            self._arrival.set_exception(error)


class _Sqlite:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | None = None

    async def fetch(self, reads: list[_Read]) -> list[Any]:
        return await asyncio.to_thread(self._fetch, reads)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _fetch(self, reads: list[_Read]) -> list[Any]:
        if self._connection is None:
            self._database.prepare()
            self._connection = sqlite3.connect(self._database.address, **self._database.connect_args)
        execute, rows = self._connection.execute, []
        with self._connection:
            execute("BEGIN")
            state = execute(_STATE).fetchone()
            for read in reads:
                user = execute("SELECT user_num, revision FROM users WHERE user_id = ?", [read.user_id]).fetchone()
                packed = None
                if user and user[1] != read.revision:
                    ratings = execute("SELECT item_num, rating, time FROM ratings WHERE user_num = ?", user[:1])
                    packed = np.array(ratings.fetchall(), _PACKED).tobytes()
                rows.append((*state, *(user or (None, None)), packed))
        return rows


@lru_cache(maxsize=1)
def _state(live: int | None, catalogue: int, keys: int, low: float | None, high: float | None, held: int) -> State:
    return State(live, catalogue, keys, None if low is None or high is None else Scale(low, high), bool(held))


def _unpack(packed: bytes) -> History:
    rows = np.frombuffer(packed, _PACKED)
    return History(rows["item"].astype(np.int32), rows["rating"].astype(np.float32), rows["time"].astype(np.int64))
