"""People worth looking at: those who have rated most are all at the top, with nothing left to grow into."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from aftertaste.store.database import Database
from aftertaste.store.levels import read_user_levels
from aftertaste.store.users import user_ids
from aftertaste_service.live.model import Serving

_LISTED = 15
_LONG_HISTORY = 200


def at_each_level(store: Database, serving: Serving) -> list[dict[str, Any]]:
    chosen = serving.derived(_chooser)(store)
    # Ids are read afresh, so that someone erased since the run is never named.
    ids = user_ids(store, list(chosen))
    return [{"user": ids[num], **about} for num, about in chosen.items() if num in ids]


def _chooser(serving: Serving) -> Callable[[Database], dict[int, dict[str, int]]]:
    version, levels = serving.version, serving.model.levels

    @lru_cache(1)
    def choose(store: Database) -> dict[int, dict[str, int]]:
        people = read_user_levels(store, version)
        order = np.argsort(-people.confidence * people.ratings.clip(max=_LONG_HISTORY), kind="stable")
        return {
            int(people.user[row]): {"level": level, "ratings": int(people.ratings[row])}
            for level in range(1, levels + 1)
            for row in order[people.level[order] == level][: max(1, _LISTED // levels)]
        }

    return choose
