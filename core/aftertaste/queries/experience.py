"""A user's level, and how they came to it. Times are Unix milliseconds."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aftertaste.model.interface import UserState
from aftertaste.model.outlook.forecasts import Prospects
from aftertaste.queries.engine import Engine
from aftertaste.queries.member import only_rated


class Stretch(NamedTuple):
    level: int
    first: int
    last: int
    ratings: int


class Experience(NamedTuple):
    level: int
    mean_level: float | None
    levels: int
    confidence: float | None
    ratings: int
    progression: bool | None
    class_: int
    trajectory: list[Stretch]
    pace: float | None
    typical_level: float | None
    chance_of_top_level: float | None
    horizon_days: int | None
    risk_of_leaving: float | None


class Timeline(NamedTuple):
    """The latest rating of each item, oldest first."""

    item: list[str]
    name: list[str]
    rating: list[float]
    time: list[int]
    level: list[int]


def experience(engine: Engine, user: UserState, at: int) -> Experience:
    """The forecasts go by their ratings. Someone who has not even tried anything is a beginner, with no trajectory."""
    outlook, path, time = engine.release.outlook, user.path, user.history.time
    # Silence is counted back from the community's latest rating, so that an old dump does not make leavers of everyone.
    forecasts = (
        outlook.of(only_rated(user), int(time.max(initial=engine.ranker.latest(at) or 0))) if outlook else Prospects()
    )
    rated = ~np.isnan(user.history.rating)
    cuts = [*np.flatnonzero(np.diff(path, prepend=0)).tolist(), len(path)]
    return Experience(
        level=int(user.level),
        mean_level=None if user.mean_levels is None else float(user.mean_levels[-1] if len(path) else user.level),
        levels=engine.model.levels,
        confidence=user.confidence,
        ratings=int(rated.sum()),
        progression=engine.model.progression,
        class_=int(user.class_num) + 1,
        trajectory=[
            Stretch(int(path[a]), int(time[a]), int(time[b - 1]), int(rated[a:b].sum())) for a, b in pairwise(cuts)
        ],
        pace=forecasts.pace,
        typical_level=forecasts.typical_level,
        chance_of_top_level=forecasts.reach_top,
        horizon_days=outlook.horizon_days if outlook else None,
        risk_of_leaving=forecasts.leaving,
    )


def timeline(engine: Engine, user: UserState) -> Timeline:
    user = only_rated(user)
    catalogue, history, nums = engine.catalogue, user.history, user.history.item.tolist()
    return Timeline(
        [catalogue.ids[num] for num in nums],
        [catalogue.names[num] for num in nums],
        history.rating.astype(str).astype(np.float64).tolist(),  # by way of text, so that float32's 4.2 is 4.2
        history.time.tolist(),
        user.path.tolist(),
    )
