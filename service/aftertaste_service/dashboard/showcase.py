"""Well-known items that show what the levels mean on this site."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from aftertaste.charts.contrast import contrast
from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.predictions import curve

_WELL_KNOWN = 200
_FAVOURITES = 3  # of each level
_BEST_RATED = 8
_STARTERS = 24


@dataclass(frozen=True)
class Showcase:
    """The most rated items, and the average person's rating of each at each level. Other fields index these."""

    engine: Engine
    items: Nums
    rating: Floats
    # Only items whose interval excludes zero, the surest first.
    of_experts: list[int]
    of_beginners: list[int]

    @classmethod
    def of(cls, engine: Engine) -> Showcase:
        model = engine.model
        rated = np.flatnonzero(engine.catalogue.visible & (model.counts > 0))
        items = rated[np.argsort(-model.counts[rated], kind="stable")[:_WELL_KNOWN]].astype(np.int32)
        low, high = model.shifts.bounds
        experts, beginners = (
            [row for row in np.argsort(-margin, kind="stable").tolist() if margin[row] > 0]
            for margin in (low[items], -high[items])
        )
        return cls(engine, items, model.curves(items)[0], experts, beginners)

    def contrast(self) -> dict[str, Any] | None:
        """The clearest acquired taste beside its opposite, if any of these items shifts clearly."""
        if not (self.of_experts or self.of_beginners):
            return None
        shift = self.engine.model.shifts.shift[self.items]
        rows = [next(iter(self.of_experts), int(shift.argmax())), next(iter(self.of_beginners), int(shift.argmin()))]
        experts, beginners = map(self._describe, rows)
        lines = zip(*(curve(self.engine, item) for item in self.items[rows].tolist()), strict=True)
        figure = contrast([experts["name"], beginners["name"]], *lines)
        return {"experts": experts, "beginners": beginners, "figure": figure}

    def favourites(self) -> list[list[dict[str, Any]]]:
        """For each level."""
        return [self._best(ratings, _FAVOURITES) for ratings in self.rating.T]

    def best_rated(self) -> list[dict[str, Any]]:
        return self._best(self.rating[:, 0], _BEST_RATED)

    def starters(self) -> list[dict[str, Any]]:
        """What a visitor should rate: the items that tell most about their level, then the most rated."""
        telling = (row for pair in zip_longest(self.of_experts, self.of_beginners) for row in pair if row is not None)
        rows = list(dict.fromkeys(chain(telling, range(len(self.items)))))
        return [self._describe(row) for row in rows[:_STARTERS]]

    def _best(self, ratings: Floats, count: int) -> list[dict[str, Any]]:
        return [self._describe(row) for row in np.argsort(-ratings, kind="stable")[:count].tolist()]

    def _describe(self, row: int) -> dict[str, Any]:
        catalogue, num = self.engine.catalogue, int(self.items[row])
        return {
            "item": catalogue.ids[num],
            "name": catalogue.names[num],
            "categories": catalogue.categories_of(num),
            "by_level": self.engine.clip(self.rating[row]).tolist(),
        }
