"""Trying the recommender as a newcomer would. Nothing is stored."""

from typing import Any

import numpy as np
from pydantic import Field

from aftertaste.model.data.events import Events, Kind
from aftertaste.model.data.ratings import History
from aftertaste.model.data.scale import Scale
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters
from aftertaste.queries.lists import recommend
from aftertaste.queries.rows import describer
from aftertaste.store.database import Database
from aftertaste.store.state import some_ratings
from aftertaste.values import now
from aftertaste_service.dashboard.showcase import well_known
from aftertaste_service.http import limits
from aftertaste_service.http.inputs import Ids, Params, Rating

_LISTED = 10
_PLAYED = 12  # ratings that stand for a beginner or an expert
_PLAYED_AMONG = 1_000
_STEPS = (10, 5, 1, 0.5, 0.25, 0.2, 0.1, 0.05, 0.01)
_MOST_STEPS = 100
_SAMPLED, _ON_A_STEP = 20_000, 0.98


class VisitorParams(Params):
    item: Ids = Field(default_factory=list)
    rating: list[Rating] = Field(default_factory=list, max_length=limits.LIST)
    dismissed: Ids = Field(default_factory=list)


def rating_steps(scale: Scale, given: list[float]) -> list[float]:
    """The coarsest steps that nearly all of these ratings fall on; or, where they fall anywhere, fine ones."""
    span = scale.high - scale.low
    places = [(step, (np.array(given) - scale.low) / step) for step in _STEPS]
    fitting = [(step, at) for step, at in places if round(span / step, 6) in range(1, _MOST_STEPS + 1)]
    used = (step for step, at in fitting if (np.abs(at - at.round()) < 1e-3).sum() >= _ON_A_STEP * len(given))
    step = next(used, fitting[-1][0] if fitting else span / 10)
    return [round(value, 6) for value in np.linspace(scale.low, scale.high, round(span / step) + 1).tolist()]


def props(engine: Engine, store: Database) -> dict[str, Any]:
    """The scale's steps, and what a typical beginner and a typical expert choose, with their ratings."""
    model, describe = engine.model, describer(engine)
    steps = np.array(rating_steps(model.scale, some_ratings(store, _SAMPLED)))
    items = well_known(engine, _PLAYED_AMONG)
    # The paper's model knows nothing of choices, so there they differ most in their ratings.
    by_shift = model.check is None
    lateness = model.shifts.shift[items] if by_shift else model.typical_levels[items]
    items = items[np.argsort(lateness, kind="stable")]

    def played(chosen: slice, level: int) -> list[dict[str, Any]]:
        nearest = steps[np.abs(model.curves(items[chosen])[0][:, level, None] - steps).argmin(axis=1)]
        rated = zip(items[chosen].tolist(), nearest.tolist(), strict=True)
        return [{**describe(num), "rating": rating} for num, rating in rated]

    return {"steps": steps.tolist(), "beginner": played(slice(_PLAYED), 0), "expert": played(slice(-_PLAYED, None), -1)}


def visit_with(engine: Engine, params: VisitorParams) -> dict[str, Any]:
    """They come from a link, so what is no longer in the catalogue or on the scale is left out."""
    catalogue, describe, at = engine.catalogue, describer(engine), now()
    given = zip(catalogue.nums(params.item).tolist(), params.rating, strict=False)
    rated = {num: rating for num, rating in given if num >= 0 and rating in engine.model.scale}
    dismissed = [num for num in dict.fromkeys(catalogue.nums(params.dismissed).tolist()) if num >= 0]
    items, ratings = np.array(list(rated), np.int32), np.array(list(rated.values()), np.float32)
    user = engine.model.infer_user(History(items, ratings, np.arange(at - len(rated), at)).as_of(None))
    events = Events.of(
        np.array(dismissed, np.int32), np.full(len(dismissed), Kind.DISMISSED, np.int8), np.full(len(dismissed), at)
    )
    return {
        "rated": [{**describe(num), "rating": rating} for num, rating in rated.items()],
        "dismissed": list(map(describe, dismissed)),
        "level": int(user.level),
        "mean_level": float(user.mean_levels[-1]) if rated and user.mean_levels is not None else None,
        "items": recommend(engine, user, at, _LISTED, Filters(), events).top(),
    }
