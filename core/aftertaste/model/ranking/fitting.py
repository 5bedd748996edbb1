"""Fit a ranker."""

from typing import Any

import numpy as np

from aftertaste.model.arrays import Levels
from aftertaste.model.categories import Categories
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.ratings import Timelines


def fit_ranker(
    timelines: Timelines,
    categories: Categories,
    level: Levels,
    levels: int,
    trial: Any,
    previous: Ranker | None = None,
    threads: int | None = None,
) -> Ranker:
    return Ranker(np.bincount(timelines.item, minlength=timelines.items).astype(np.float32))
