"""Whether a new model may replace the live one.

A site's error rises and falls with what its members rate, so no two runs' errors are compared alone. A candidate is
set against its own flat baseline, and against the live model on the very same ratings. It has been fitted to all of
those, so a sound fit starts with an advantage.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Doubles
from aftertaste_trainer.arrivals import Arrivals

type Metrics = Mapping[str, Any]

NOT_FINITE = "The model is not finite."
_LEAST_RATINGS = 100  # below this, not even the standard error can be trusted
_COMPARED = 500
_RISE = 1.10
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Incumbent:
    """The live model, its own run's validation error, and its errors on `arrivals.new`."""

    model: Model
    validation_mse: float | None
    arrivals: Arrivals
    new_errors: Doubles


def objection(candidate: Model, metrics: Metrics, live: Incumbent) -> str | None:
    """Why a finite candidate must not be published, if it must not."""
    return below_baseline(metrics) or _below_live_model(candidate, live)


def below_baseline(metrics: Metrics) -> str | None:
    mse, flat = metrics["mse"], metrics["flat_mse"]
    if flat is None or not _clearly_above(mse, flat, metrics["se"], metrics["validation_ratings"]):
        return None
    return f"Its validation error (MSE {mse:.4g}) is clearly above a flat model's ({flat:.4g})."


def _below_live_model(candidate: Model, live: Incumbent) -> str | None:
    arrivals = live.arrivals
    for which, sample, known in (
        ("the ratings that have arrived since", arrivals.new, live.new_errors[:_COMPARED]),
        ("members' earlier ratings", arrivals.old, None),
    ):
        if len(rows := sample[:_COMPARED]) < _LEAST_RATINGS:
            continue
        errors = arrivals.squared_errors(candidate, rows)
        # A live model can be good on ratings that it has seen merely by having learnt them by heart.
        if (mse := errors.mean()) <= _RISE * (live.validation_mse or 0):
            continue
        theirs = arrivals.squared_errors(live.model, rows) if known is None else known
        if not math.isfinite(mse):
            return NOT_FINITE
        if _clearly_above(mse, theirs.mean(), (errors - theirs).std() / math.sqrt(len(rows)), len(rows)):
            return f"On {which}, its error (MSE {mse:.4g}) is clearly above the live model's ({theirs.mean():.4g})."
    return None


def _clearly_above(error: float, other: float, se: float, ratings: int) -> bool:
    return ratings >= _LEAST_RATINGS and error > _RISE * other and error - other > _STANDARD_ERRORS * se
