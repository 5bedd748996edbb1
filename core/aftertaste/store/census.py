"""Exact counts of the ratings, kept current by counting again only for the blocks of users that have changed."""

from threading import Lock
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Text, bindparam, cast, func, select

from aftertaste.store.database import Database, fetch_binary
from aftertaste.store.schema import counters, ratings

_BLOCK = 64
_STAMPS = f"SELECT user_num / {_BLOCK}, sum(revision) FROM users GROUP BY 1"
_COUNT = select(
    func.count(), func.count(ratings.c.user_num.distinct()), func.aggregate_strings(cast(ratings.c.item_num, Text), ",")
).where(ratings.c.user_num >= bindparam("first"), ratings.c.user_num < bindparam("first") + _BLOCK)


class Counted(NamedTuple):
    ratings: int
    users: int  # who have a rating
    rated_items: int


class Census:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, Lock()
        self._stamps: dict[int, int] = {}
        self._counts: dict[int, tuple[int, int]] = {}  # each block's ratings and users
        self._rated_in = np.zeros(0, np.int32)  # for each item, any one block that has rated it, or -1
        self._counted = Counted(0, 0, 0)

    def count(self) -> Counted:
        with self._lock, self._database.read(long=True) as connection:
            stamps = dict(fetch_binary(connection, _STAMPS))
            if stamps != self._stamps:
                before, self._stamps = self._stamps, {}  # so that a failure leaves nothing half done
                changed = {block for block in stamps.keys() | before.keys() if stamps.get(block) != before.get(block)}
                if not (before and self._update(connection, changed)):
                    self._counts, self._rated_in = {}, self._rated_in[:0]
                    self._update(connection, set(stamps))
                total, users = (sum(each[part] for each in self._counts.values()) for part in (0, 1))
                self._stamps, self._counted = stamps, Counted(total, users, int(np.count_nonzero(self._rated_in >= 0)))
            return self._counted

    def _update(self, connection: Connection, blocks: set[int]) -> bool:
        """False if an item is no longer rated in its block, since only a whole count can tell whether it is at all."""
        if (added := connection.execute(select(counters.c["items"])).scalar_one() - len(self._rated_in)) < 0:
            return False
        self._rated_in = rated_in = np.pad(self._rated_in, (0, added), constant_values=-1)
        rated_in[doubted := np.isin(rated_in, list(blocks))] = -1
        for block in blocks:
            total, users, items = connection.execute(_COUNT, {"first": block * _BLOCK}).one()
            self._counts[block] = total, users
            rated_in[np.fromstring(items or "", np.int32, sep=",")] = block
        return bool((rated_in[doubted] >= 0).all())
