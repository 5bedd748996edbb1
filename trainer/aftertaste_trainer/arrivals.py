"""The ratings that have arrived since the live model was trained, and how well it predicted them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Doubles, Longs

_MOST_SCORED = 2_000
_MOST_LATEST, _ONE_IN = 10, 4  # of each member's ratings, as validation holds out


@dataclass(frozen=True)
class Arrivals:
    """`new` and `old` are random samples of rows. The old are among the last of each member's that the model saw."""

    timelines: Timelines
    count: int
    new: Longs
    old: Longs

    @classmethod
    def since(cls, timelines: Timelines, trained_at: int, last_day: int, seen: Longs) -> Arrivals:
        """`seen` is how many ratings each member had then, and `last_day` the start of the day of the latest.

        Nothing records when a rating arrived. One that is backdated into a member's history cannot be told from those
        around it, so it is not taken for new.
        """
        seen = np.minimum(seen, timelines.counts)
        first_new, added = timelines.starts[:-1] + seen, timelines.counts - seen
        rows = _runs(first_new, added)
        rows = rows[(timelines.time[rows] >= last_day) | np.repeat(seen == 0, added)]
        new = np.union1d(rows, np.flatnonzero(timelines.time > trained_at))
        latest = np.minimum(seen // _ONE_IN, _MOST_LATEST)
        old = _runs(first_new - latest, latest)
        old = old[timelines.time[old] <= trained_at]
        draw = np.random.default_rng(0).choice
        return cls(timelines, len(new), *(draw(part, min(len(part), _MOST_SCORED), False) for part in (new, old)))

    def squared_errors(self, model: Model, rows: Longs) -> Doubles:
        """Each rating is predicted as a request would have, from its member's history up to then."""
        data, predicted = self.timelines, np.empty(len(rows))
        firsts = data.starts[np.searchsorted(data.starts, rows, "right") - 1]
        for n, (first, row) in enumerate(zip(firsts.tolist(), rows.tolist(), strict=True)):
            user = model.infer_user(History(data.item[first:row], data.rating[first:row], data.time[first:row]))
            [predicted[n]] = model.predict(user, data.item[row : row + 1], int(data.time[row]))
        errors: Doubles = predicted.clip(model.scale.low, model.scale.high) - data.rating[rows]
        return np.square(errors)

    def accuracy(self, version: int, errors: Doubles) -> dict[str, Any] | None:
        """For the run's metrics, given a model's errors on `new`."""
        if not len(errors) or not np.isfinite(errors).all():
            return None
        se = float(errors.std(ddof=1)) / math.sqrt(len(errors)) if len(errors) > 1 else None
        return {"version": version, "ratings": self.count, "scored": len(errors), "mse": float(errors.mean()), "se": se}


def _runs(firsts: Longs, lengths: Longs) -> Longs:
    """`lengths[k]` rows from each `firsts[k]`, end to end."""
    rows: Longs = np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
    return rows
