"""The read behind every request: the deployment's state and one user's history, in one trip shared with other requests.

A read joins the next trip and never the one under way, so it sees every write that was acknowledged before it began.
"""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database
from aftertaste.store.grouping import Groups
from aftertaste.store.link import Cursor, Link
from aftertaste.store.records import RECORD_COLUMNS, RECORD_SOURCE, Asked, Record, sqlite_record
from aftertaste.store.state import State

_MOST_IN_A_TRIP = 32
_STATE = "SELECT live_version, catalogue_revision, keys_revision, scale_low, scale_high, held FROM state LIMIT 1"
_TRIP = f"SELECT state.*, {RECORD_COLUMNS} FROM {RECORD_SOURCE} CROSS JOIN ({_STATE}) AS state ORDER BY place"


class ReadResult(NamedTuple):
    state: State
    record: Record


class Reader:
    """For use on one event loop."""

    def __init__(self, database: Database) -> None:
        self._reads = Groups(self._trip, _MOST_IN_A_TRIP)
        self._link = Link(database, self._reads.fail) if database.postgres else _Sqlite(database)

    def read(self, asked: Asked) -> asyncio.Future[ReadResult]:
        return self._reads.add(asked)

    async def close(self) -> None:
        await self._reads.finish()
        await self._link.close()

    async def _trip(self, reads: list[Asked]) -> list[ReadResult]:
        link, distinct = self._link, list(dict.fromkeys(reads))
        rows = await (link.run(partial(_fetch, distinct)) if isinstance(link, Link) else link.fetch(distinct))
        state = _state(*rows[0][:6])
        found = {
            asked: ReadResult(state, Record.unpack(asked, row[6:])) for asked, row in zip(distinct, rows, strict=True)
        }
        return [found[asked] for asked in reads]


async def _fetch(reads: list[Asked], cursor: Cursor) -> list[Any]:
    await cursor.execute(_TRIP, [to_json(reads).decode()])
    return await cursor.fetchall()


class _Sqlite:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1)  # its own, which no long job can be holding

    async def fetch(self, reads: list[Asked]) -> list[Any]:
        with self._database.reporting_outages():
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, self._fetch, reads)
            except sqlite3.Error:
                await self.close()
                raise

    async def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _fetch(self, reads: list[Asked]) -> list[Any]:
        if self._connection is None:
            self._database.prepare()
            self._connection = sqlite3.connect(self._database.address, **self._database.connect_args)
        with self._connection as connection:
            connection.execute("BEGIN")
            state = connection.execute(_STATE).fetchone()
            return [(*state, *sqlite_record(connection, asked)) for asked in reads]


@lru_cache(maxsize=1)
def _state(live: int | None, catalogue: int, keys: int, low: float | None, high: float | None, held: int) -> State:
    return State(live, catalogue, keys, None if low is None or high is None else Scale(low, high), bool(held))
