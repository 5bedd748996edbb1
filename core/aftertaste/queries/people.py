"""Lists of people, from the levels that the model's run stored."""

from collections.abc import Iterator, Sequence
from itertools import islice
from threading import Lock
from typing import Annotated, TypedDict

import numpy as np
from cachetools import LRUCache, cached
from pydantic import Field

from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.model.ranking import members
from aftertaste.queries.engine import Engine
from aftertaste.store.activity import items_rated
from aftertaste.store.database import Database
from aftertaste.store.levels import read_user_levels
from aftertaste.store.users import user_ids

_RATINGS_A_QUERY = 200_000
_COUNTS_KEPT = 256


class Expert(TypedDict):
    user: str
    level: int
    confidence: float | None
    ratings: Annotated[int, Field(description="Of items in the categories, if any were given.")]


class Neighbour(TypedDict):
    user: str
    level: int
    ratings: int
    similarity: Annotated[float, Field(description="At most 1, for the same level and the same taste.")]


class Roster:
    """Everyone in one run. Their ids are read for each question, so that someone erased since is never named."""

    def __init__(self, engine: Engine, store: Database) -> None:
        self._store, self._catalogue = store, engine.catalogue
        self._people = read_user_levels(store, engine.version)
        self._ratings = cached(LRUCache(_COUNTS_KEPT), lock=Lock())(self._count)

    def experts(self, categories: Sequence[str], min_ratings: int, limit: int) -> list[Expert]:
        return list(islice(self._experts(tuple(sorted(set(categories))), min_ratings, limit), limit))

    def neighbours(self, user_id: str, user: UserState, limit: int) -> list[Neighbour]:
        people, count = self._people, limit + 1
        while True:
            rows, likeness = members.closest_members(
                user.level, user.taste, people.level, people.taste, people.ratings, count
            )
            found: list[Neighbour] = [
                {
                    "user": other,
                    "level": int(people.level[rows[place]]),
                    "ratings": int(people.ratings[rows[place]]),
                    "similarity": float(likeness[place]),
                }
                for place, other in self._named(rows, count)
                if other != user_id
            ]
            if len(found) >= limit or len(rows) < count:
                return found[:limit]
            count *= 2

    def _named(self, rows: Longs, block: int) -> Iterator[tuple[int, str]]:
        """The places in `rows`, and the ids, of those who are still members."""
        for start in range(0, len(rows), block):
            nums = self._people.user[rows[start : start + block]].tolist()
            ids = user_ids(self._store, nums)
            yield from ((place, ids[num]) for place, num in enumerate(nums, start) if num in ids)

    def _experts(self, categories: tuple[str, ...], least: int, block: int) -> Iterator[Expert]:
        """From the top level down, so that a full page seldom needs the lower levels' ratings to be counted."""
        people = self._people
        for level in np.unique(people.level)[::-1].tolist():
            peers, ratings = np.flatnonzero(people.level == level), self._ratings(categories, level)
            sure = None if people.confidence is None else people.confidence[peers]
            order = members.experts(people.level[peers], sure, ratings, least)
            for place, user in self._named(peers[order], block):
                confidence = None if sure is None else float(sure[order[place]])
                yield {"user": user, "level": level, "confidence": confidence, "ratings": int(ratings[order[place]])}

    def _count(self, categories: tuple[str, ...], level: int) -> Nums:
        peers = self._people.level == level
        users = self._people.user[peers]
        ratings: Nums = self._people.ratings[peers]
        if not categories:
            return ratings
        items = np.flatnonzero(self._catalogue.within(categories)).astype(np.int32)
        if not len(items):
            return np.zeros_like(ratings)
        # In parts, so that no query comes near the database's timeout.
        cuts = np.flatnonzero(np.diff(np.cumsum(ratings) // _RATINGS_A_QUERY)) + 1
        return np.concatenate([items_rated(self._store, part, items) for part in np.split(users, cuts)])
