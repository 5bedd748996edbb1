"""Whether a new model may replace the live one.

The live model has seen most of the ratings that a candidate holds out, so scoring both on those would favour it.
Instead each is judged by the error it had, in its own run, on ratings that it had not seen, held out by the same rule.
"""

import math
from collections.abc import Mapping
from typing import Any

type Metrics = Mapping[str, Any]

_LEAST_RATINGS = 100  # below this, not even the standard error can be trusted
_RISE = 1.10
_STANDARD_ERRORS = 3
_RISE_IN_SHARE = 1.05


def objection(finite: bool, candidate: Metrics, live: Metrics | None) -> str | None:
    """Why the candidate must not be published, if it must not."""
    if not finite:
        return "The model is not finite."
    if live is None or min(candidate["validation_ratings"] or 0, live.get("validation_ratings") or 0) < _LEAST_RATINGS:
        return None
    new, old = candidate["mse"], live["mse"]
    clearly_worse = new > _RISE * old and new - old > _STANDARD_ERRORS * math.hypot(candidate["se"], live["se"])
    # Ratings that have merely come to spread wider raise the error too, but not the share of variance left unexplained.
    explains_less = new * live["variance"] >= _RISE_IN_SHARE * old * candidate["variance"]
    if clearly_worse and explains_less:
        return f"Its validation error (MSE {new:.4g}) is clearly above the live model's ({old:.4g})."
    return None
