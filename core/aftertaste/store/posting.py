"""Posts that arrive together are committed together. Each is still stored whole or not at all, and fails alone."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from aftertaste.store import appending, events, ratings
from aftertaste.store.database import Database
from aftertaste.store.erasures import Dated
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.grouping import Groups
from aftertaste.store.link import Link
from aftertaste.store.rows import Post

_MOST_ROWS = 2_500  # in one group

type _Store[Row, Posted] = Callable[[Database, Sequence[Post[Row]]], Sequence[Posted | Exception]]


class Poster[Row: Dated, Posted]:
    """For one event loop. There are two queues, so that the usual post never waits behind one that needs a lock."""

    def __init__(
        self,
        database: Database,
        usual: appending.Appending[Row],
        all_new: Callable[[int], Posted],
        store: _Store[Row, Posted],
    ) -> None:
        self._database, self._all_new, self._store = database, all_new, store
        self._appender = appending.Appender(usual, database.timeout)
        self._usual = Groups[Post[Row], bool](self._append, _MOST_ROWS)
        self._others = Groups[Post[Row], Posted](lambda posts: asyncio.to_thread(self._store_all, posts), _MOST_ROWS)
        self._link = Link(database, self._usual.fail)

    async def post(self, post: Post[Row], large: bool = False) -> Posted:
        """Returns once the rows are durable. A `large` post gets a transaction of its own."""
        size = len(post.rows)
        if large:
            [outcome] = await asyncio.to_thread(self._store, self._database, [post])
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        if self._database.postgres and await self._usual.add(post, size):
            return self._all_new(size)
        return await self._others.add(post, size)

    async def close(self) -> None:
        await self._usual.finish()
        await self._others.finish()
        await self._link.close()

    async def _append(self, posts: list[Post[Row]]) -> list[bool]:
        return await self._link.run(partial(self._appender.append, posts))

    def _store_all(self, posts: list[Post[Row]]) -> Sequence[Posted | Exception]:
        try:
            return self._store(self._database, posts)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            return [error] if len(posts) == 1 else [self._store_all([post])[0] for post in posts]


def rating_poster(database: Database) -> Poster[ratings.Rating, ratings.Posted]:
    return Poster(database, appending.RATINGS, lambda rows: ratings.Posted(rows, 0, 0), ratings.store_ratings)


def event_poster(database: Database) -> Poster[events.Event, events.Posted]:
    return Poster(database, appending.EVENTS, lambda rows: events.Posted(rows, 0, 0), events.store_events)
