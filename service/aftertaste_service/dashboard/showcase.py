"""Well-known items that show what the levels mean on this site."""

from typing import Any

import numpy as np

from aftertaste.charts.contrast import contrast
from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.predictions import curve
from aftertaste.queries.rows import describer
from aftertaste.queries.tastes import item_shifts
from aftertaste_service.dashboard.claims import USUAL_MINIMUM, directions

_WELL_KNOWN = 200
_FAVOURITES = 3  # of each level
_BEST_RATED = 5


def well_known(engine: Engine, most: int = _WELL_KNOWN) -> Nums:
    """The most rated first."""
    counts = engine.model.counts
    rated = np.flatnonzero(engine.catalogue.visible & (counts > 0))
    return rated[np.argsort(-counts[rated], kind="stable")[:most]].astype(np.int32)


def showcase(engine: Engine) -> dict[str, Any]:
    items, describe = engine.derived(well_known), describer(engine)

    def best(ratings: Floats, count: int) -> list[dict[str, Any]]:
        rows = np.argsort(-ratings, kind="stable")[:count]
        rated = zip(items[rows].tolist(), engine.clip(ratings[rows]).tolist(), strict=True)
        return [{**describe(num), "rating": rating} for num, rating in rated]

    return {
        "contrast": _contrast(engine),
        "favourites": [best(ratings, _FAVOURITES) for ratings in engine.model.curves(items)[0].T],
        "best_rated": best(engine.model.means[items], _BEST_RATED),
    }


def _contrast(engine: Engine) -> dict[str, Any] | None:
    """The surest acquired taste and the surest outgrown one, as far as there are any."""
    shifts, direction = engine.model.shifts, directions(engine)
    listed = engine.catalogue.visible & (shifts.ratings >= USUAL_MINIMUM)
    # With no intervals, the largest shifts are the flukes of items that few have rated.
    pool = engine.derived(well_known) if shifts.low is None else np.flatnonzero(listed)
    low, high = shifts.bounds
    items = [
        int(some[margin[some].argmax()])
        for sign, margin in ((1, low), (-1, -high))
        if len(some := pool[direction[pool] == sign])
    ]
    if not items:
        return None
    rows = item_shifts(engine, np.array(items))
    lines = zip(*(curve(engine, item) for item in items), strict=True)
    return {"items": rows, "figure": contrast([row["name"] for row in rows], *lines)}
