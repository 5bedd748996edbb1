"""One person's journey: what they chose and loved at each level, what they have left behind, and what lies ahead."""

from collections import Counter
from typing import Any

import numpy as np

from aftertaste.charts.people import journey_figure
from aftertaste.charts.style import thin
from aftertaste.model.data.events import Events
from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Bools, Longs
from aftertaste.queries.engine import Engine
from aftertaste.queries.member import only_rated
from aftertaste.queries.rows import describer
from aftertaste.values import DAY, format_time, now
from aftertaste_service.dashboard.claims import directions
from aftertaste_service.dashboard.showcase import well_known
from aftertaste_service.dashboard.tastes import MARKS

_PER_STAGE, _LISTED = 3, 5
_ONE_SITTING = 0.5  # with more of their ratings than this inside one day, dates would pile the marks up
_AHEAD_AMONG, _AHEAD_BY = 1_000, 0.5


def journey(engine: Engine, state: UserState, events: Events) -> dict[str, Any]:
    """With no progression, all of their ratings are one stage."""
    user, scale, levelled = only_rated(state), engine.model.scale, engine.model.progression is not False
    rating = user.history.rating
    if not len(rating):
        return {"stages": [], "figure": None, "outgrown": [], "ahead": []}
    # The allowance is for someone who gives everything the same rating, whose mean may round above it.
    liked = rating >= max(rating.mean(dtype=np.float64) - 1e-6, (scale.low + scale.high) / 2)
    path = user.path if levelled else np.ones_like(user.path)
    return {
        "stages": [
            {"level": level, **_stage(engine, user, np.flatnonzero(path == level), liked)}
            for level in np.unique(path).tolist()
        ],
        **(_drawn(engine, user, levelled) if len(rating) > 1 else {"figure": None}),
        "outgrown": _outgrown(engine, user, liked) if levelled else [],
        "ahead": _ahead(engine, state, events) if levelled else [],
    }


def _stage(engine: Engine, user: UserState, rows: Longs, liked: Bools) -> dict[str, Any]:
    """One of only a few ratings lists them all, and no favourites."""
    item, rating, time = user.history
    few = len(rows) <= _PER_STAGE
    chosen = Counter(name for num in item[rows].tolist() for name in engine.catalogue.categories_of(num))
    loved = rows[(liked[rows] | few) & engine.catalogue.exists[item[rows]]]
    loved = loved[np.lexsort((-engine.model.counts[item[loved]], -rating[loved]))[:_PER_STAGE]]
    return {
        "from": format_time(int(time[rows[0]])),
        "to": format_time(int(time[rows[-1]])),
        "ratings": len(rows),
        "mean_rating": float(rating[rows].mean()),
        "few": few,
        "chose": [{"category": name, "ratings": count} for name, count in chosen.most_common(_PER_STAGE)],
        "items": [_rated(engine, user, row) for row in loved.tolist()],
    }


def _drawn(engine: Engine, user: UserState, levelled: bool) -> dict[str, Any]:
    item, rating, time = user.history
    place = np.arange(len(time))
    by_date = bool((time.searchsorted(time + DAY) - place).max() <= _ONE_SITTING * len(time))
    shown = thin(time if by_date else place, rating, most=MARKS)
    names = [engine.catalogue.names[num] for num in item[shown].tolist()]
    level, order = user.path[shown] if levelled else None, None if by_date else shown + 1
    figure = journey_figure(time[shown], rating[shown], names, level, engine.model.levels, order)
    return {"figure": figure, "marks": len(shown), "by_date": by_date}


def _outgrown(engine: Engine, user: UserState, liked: Bools) -> list[dict[str, Any]]:
    """What they liked at a lower level and people clearly outgrow, by how much they are predicted to have cooled."""
    item = user.history.item
    rows = np.flatnonzero(liked & (user.path < user.level) & (directions(engine)[item] < 0))
    rows = rows[engine.catalogue.visible[item[rows]]]
    by_level = engine.clip(engine.model.by_level(user, item[rows], now()))
    change = by_level[:, user.level - 1] - by_level[np.arange(len(rows)), user.path[rows] - 1]
    return [
        {**_rated(engine, user, int(rows[n])), "change": float(change[n])}
        for n in np.argsort(change, kind="stable")[:_LISTED].tolist()
        if change[n] < 0
    ]


def _ahead(engine: Engine, user: UserState, events: Events) -> list[dict[str, Any]]:
    """Well-known items that people usually come to at a higher level than theirs, and that they should like most."""
    model, items = engine.model, engine.derived(well_known, _AHEAD_AMONG)
    done = np.concatenate([user.history.item, events.settled()])
    later = model.typical_levels[items] - user.level
    items = items[(later >= _AHEAD_BY) & (later < _AHEAD_BY + 2) & ~np.isin(items, done)]
    predicted, describe = engine.clip(model.predict(user, items, now())), describer(engine)
    return [
        {
            **describe(int(items[n])),
            "predicted_rating": float(predicted[n]),
            "level": int(model.typical_levels[items[n]] + 0.5),
        }
        for n in np.argsort(-predicted, kind="stable")[:_LISTED].tolist()
    ]


def _rated(engine: Engine, user: UserState, row: int) -> dict[str, Any]:
    item, rating, _ = user.history
    return {**describer(engine)(int(item[row])), "rating": float(str(rating[row])), "level": int(user.path[row])}
