"""Choosing the penalties of the paper's models on held-out latest ratings."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.model.arrays import Floats
from aftertaste.model.paper import Variant, fit_paper
from aftertaste.model.ratings import Timelines
from aftertaste.model.scale import Scale
from aftertaste.model.settings import Settings
from aftertaste.model.sweeps import Penalties

_ROUNDS = 8
_FACTOR = {"factor": 1.6, "bias": 2.0, "smooth": 4.0}
_MOST_STEPS = 6


@dataclass(frozen=True)
class Tuned:
    penalties: Penalties
    predicted: Floats
    mse: float


def usual_penalties(timelines: Timelines) -> Penalties:
    """A factor's square is in ratings, so its penalty goes with their spread."""
    return Penalties(300.0, 4.0, 14 * max(float(timelines.rating.std()), 1e-3))


def try_penalties(
    past: Timelines, held: Timelines, scale: Scale, variant: Variant, penalties: Penalties, settings: Settings
) -> Tuned:
    """A held rating takes the level of its user's last past one."""
    fit = fit_paper(past, variant, penalties, settings, _ROUNDS)
    predicted = np.clip(
        fit.predict(held.user, held.item, fit.level[past.starts[held.user + 1] - 1]), scale.low, scale.high
    )
    return Tuned(penalties, predicted, float(np.mean((predicted - held.rating) ** 2)))


def tune(
    past: Timelines, held: Timelines, scale: Scale, variant: Variant, start: Penalties, settings: Settings
) -> Tuned:
    """Walk each penalty up or down from `start` for as long as the error falls."""
    best = try_penalties(past, held, scale, variant, start, settings)
    for name in ("factor", "bias") if variant == "lf" else _FACTOR:
        for factor in (_FACTOR[name], 1 / _FACTOR[name]):
            before = best
            for _ in range(_MOST_STEPS):
                penalties = replace(best.penalties, **{name: getattr(best.penalties, name) * factor})
                tried = try_penalties(past, held, scale, variant, penalties, settings)
                if tried.mse > best.mse * (1 - 2e-4):
                    break
                best = tried
            if best is not before:
                break
    return best
