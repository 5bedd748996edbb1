"""How much the views may say about change on this site."""

from dataclasses import asdict
from typing import Any

import numpy as np

from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Levels
from aftertaste.queries.engine import Engine

USUAL_MINIMUM = 5  # ratings, as /acquired-tastes has it
_SLIGHT = 0.05  # of the scale


def slight(scale: Scale) -> float:
    """A smaller shift is too small to notice."""
    return _SLIGHT * (scale.high - scale.low)


def directions(engine: Engine) -> Levels:
    """1 for each acquired taste and -1 for each outgrown one. The paper's model has no verdicts, so size must do."""
    shifts = engine.model.shifts
    if shifts.verdict is not None:
        return shifts.verdict
    return (np.sign(shifts.shift) * (np.abs(shifts.shift) >= slight(engine.model.scale))).astype(np.int8)


def claims(engine: Engine) -> dict[str, Any]:
    model, shifts = engine.model, engine.model.shifts
    listed = engine.catalogue.visible & (model.counts >= USUAL_MINIMUM)
    verdict = listed * (0 if shifts.verdict is None else shifts.verdict)
    change = shifts.expert_rating - shifts.beginner_rating - shifts.shift
    return {
        "progression": model.progression,
        # The paper's model tests nothing, and its levels are shown as it finds them.
        "show_levels": model.progression is not False,
        "intervals": shifts.low is not None,
        "check": asdict(model.check) if model.check and model.check.evidence else None,
        "acquired": int((verdict > 0).sum()),
        "outgrown": int((verdict < 0).sum()),
        "large_shifts": bool((np.abs(verdict * shifts.shift) >= slight(model.scale)).any()),
        # What all items gain between the first level and the last, which shifts leave out.
        "common_change": float(np.average(change, weights=model.counts)),
    }
