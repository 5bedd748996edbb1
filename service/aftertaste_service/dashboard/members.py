"""People worth looking at: those who have rated most are all at the top, with nothing left to grow into."""

from typing import Any

import numpy as np

from aftertaste.queries.engine import Engine
from aftertaste.store.database import Database
from aftertaste.store.levels import read_user_levels
from aftertaste.store.users import user_ids

_LISTED = 15
_LONG_HISTORY = 200


def at_each_level(store: Database, engine: Engine) -> list[dict[str, Any]]:
    chosen = engine.derived(_choose, store)
    # Ids are read afresh, so that someone erased since the run is never named.
    ids = user_ids(store, list(chosen))
    return [{"user": ids[num], **about} for num, about in chosen.items() if num in ids]


def _choose(engine: Engine, store: Database) -> dict[int, dict[str, int]]:
    people, levels = read_user_levels(store, engine.version), engine.model.levels
    sure = 1 if people.confidence is None else people.confidence
    order = np.argsort(-sure * people.ratings.clip(max=_LONG_HISTORY), kind="stable")
    return {
        int(people.user[row]): {"level": level, "ratings": int(people.ratings[row])}
        for level in range(1, levels + 1)
        for row in order[people.level[order] == level][: max(1, _LISTED // levels)]
    }
