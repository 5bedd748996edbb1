"""Every user's levels at once, exactly as a request would find them."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.ratings import Timelines, local
from aftertaste.model.kernels.arrays import Floats, Levels
from aftertaste.model.kernels.jit import spread
from aftertaste.model.served.infer_user import NO_TALLY, read_users
from aftertaste.model.served.model import Model
from aftertaste.model.served.user_weights import WEIGHTS
from aftertaste.model.training.shards import ROWS_AT_ONCE


@dataclass(frozen=True)
class Paths:
    """`UserState`'s fields: `level` (from 1) and `expected` for each rating, the others for each user."""

    level: Levels
    expected: Floats
    confidence: Floats
    ladder: Levels
    taste: Floats


def find_paths(model: Model, timelines: Timelines) -> Paths:
    t, known = timelines, model.knowledge

    def job(first: int, last: int) -> tuple[Levels, Floats, Floats, Levels, Floats]:
        starts, rows = local(t.starts, first, last)
        reading = read_users(known.tables, starts, t.item[rows], t.rating[rows], t.time[rows], NO_TALLY)
        return (
            reading.path + 1,
            reading.mean_level + 1,
            reading.confidence,
            reading.ladder,
            reading.standing.users[WEIGHTS] * model.taste_scale,
        )

    return Paths(*map(np.concatenate, zip(*spread(job, t.starts, known.settings.threads, ROWS_AT_ONCE), strict=True)))
