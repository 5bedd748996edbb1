"""Every user's levels at once, exactly as a request would find them."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.arrays import Floats, Levels
from aftertaste.model.compiled import spread
from aftertaste.model.model import Model
from aftertaste.model.ratings import Timelines
from aftertaste.model.survey import local
from aftertaste.model.users import read_users, steps_of
from aftertaste.model.workers import ROWS_AT_ONCE


@dataclass(frozen=True)
class Paths:
    """`Taste`'s fields: `level` (from 1) and `expected` for each rating, the others for each user."""

    level: Levels
    expected: Floats
    confidence: Floats
    ladder: Levels
    taste: Floats


def find_paths(model: Model, timelines: Timelines) -> Paths:
    t, known = timelines, model.knowledge

    def job(first: int, last: int) -> tuple[Levels, Floats, Floats, Levels, Floats]:
        starts, rows = local(t.starts, first, last)
        standing, reading, _ = read_users(
            known, starts, t.rating[rows], steps_of(known, starts, t.item[rows], t.time[rows])
        )
        return (
            reading.path + 1,
            reading.mean_level + 1,
            np.minimum(reading.confidence, 1),
            reading.ladder,
            model.taste_vectors(standing.weights),
        )

    return Paths(*map(np.concatenate, zip(*spread(job, t.starts, known.settings.threads, ROWS_AT_ONCE), strict=True)))
