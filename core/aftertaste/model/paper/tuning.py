"""Choosing the penalties of the paper's models on held-out ratings."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitter import Choice, Fitter
from aftertaste.model.paper.fitting import PaperFit, Variant

# The paper's grid for λ, which weighs eq. 5 against the sum of squared errors.
SMOOTHNESS = tuple(10.0**power for power in range(6))
_FIRST_SMOOTHNESS = 2
# The L2 penalties, which the paper leaves out and its slides add without a value.
_BIAS = tuple(2.0**power for power in range(-2, 8))
_FACTOR = tuple(2.0 ** (power / 2) for power in range(-2, 17))
# What (d) may pay for each level that a user climbs, in units of the flat model's MSE. The paper's DP pays nothing.
_CLIMB = (0.0, 1.0, 2.0)


class Tuner:
    """Searches for the `Choice` whose fit has the least `error`."""

    def __init__(self, fitter: Fitter, error: Callable[[PaperFit], float]) -> None:
        self.error = cache(lambda choice: error(fitter.fit(choice)))

    def flat(self, unit: float = 1.0) -> Choice:
        return Choice("lf", tune_flat(lambda penalties: self.error(Choice("lf", penalties)), unit))

    def smoothed(self, variant: Variant, flat: Choice) -> Choice:
        """Walks along λ's grid while the error falls, with the L2 penalties that suit the flat model."""
        choices, at = [Choice(variant, replace(flat.penalties, smooth=each)) for each in SMOOTHNESS], _FIRST_SMOOTHNESS
        while (best := choices.index(min(choices[max(at - 1, 0) : at + 2], key=self.error))) != at:
            at = best
        return choices[at]

    def steadied(self, printed: Choice, flat: Choice) -> Choice:
        """(d) with a better start or a cost for climbing, if those help. Better levels can bear less smoothing."""
        choices = (
            Choice("d", replace(printed.penalties, smooth=smooth), climb * self.error(flat), biases_first)
            for smooth in (printed.penalties.smooth, max(printed.penalties.smooth / 10, SMOOTHNESS[0]))
            for climb in _CLIMB
            for biases_first in (False, True)
        )
        return min(choices, key=self.error)


def latest_error(past: Timelines, held: Timelines, scale: Scale) -> Callable[[PaperFit], float]:
    """The MSE of a fit to `past`, when each held rating takes the level of its user's last past one."""

    def error(fit: PaperFit) -> float:
        predicted = fit.predict(held.user, held.item, fit.level[past.starts[held.user + 1] - 1])
        return float(np.mean((np.clip(predicted, scale.low, scale.high) - held.rating) ** 2))

    return error


def usual_penalties(timelines: Timelines) -> Penalties:
    """For when there is too little to hold any out."""
    return Penalties(smooth=100.0, bias=4.0, factor=14 * factor_unit(timelines))


def tune_flat(error: Callable[[Penalties], float], unit: float = 1.0) -> Penalties:
    """The flat model's two L2 penalties: a coarse pass, then single steps until neither improves."""

    def penalties(bias: int, factor: int) -> Penalties:
        return Penalties(smooth=0.0, bias=_BIAS[bias], factor=_FACTOR[factor] * unit)

    score = cache(lambda bias, factor: error(penalties(bias, factor)))
    bias = len(_BIAS) // 2 - 1
    # The error is flat once the factors are shrunk to nothing, so a walk that started there would never leave.
    factor = min(range(2, len(_FACTOR), 3), key=lambda f: score(bias, f))
    while True:
        steps = [(bias, factor), (bias - 1, factor), (bias + 1, factor), (bias, factor - 1), (bias, factor + 1)]
        best = min(
            ((b, f) for b, f in steps if 0 <= b < len(_BIAS) and 0 <= f < len(_FACTOR)), key=lambda at: score(*at)
        )
        if best == (bias, factor):
            return penalties(bias, factor)
        bias, factor = best


def factor_unit(timelines: Timelines) -> float:
    """A product of two factors is a rating, so their penalty goes with the ratings' spread."""
    return max(float(timelines.rating.std()), 1e-3)
