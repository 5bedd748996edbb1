"""Choose the penalties of the paper's models on a validation set."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from aftertaste.model.paper import PaperFit, Penalties, Variant
from aftertaste_trainer.evaluation.fitter import Choice, Fitter

# The paper's grid for λ, which weighs eq. 5 against the sum of squared errors.
SMOOTHNESS = tuple(10.0**power for power in range(6))
# The L2 penalties, which the paper leaves out and its slides add without a value.
BIAS = tuple(2.0**power for power in range(-2, 8))
FACTOR = tuple(2.0 ** (power / 2) for power in range(-2, 17))
# What (d) may pay for each level that a user climbs, in units of the flat model's MSE. The paper's DP pays nothing.
CLIMB = (0.0, 1.0, 2.0)


def tune(
    fitter: Fitter, error: Callable[[PaperFit], float], progress: Callable[[str, float], None]
) -> dict[str, Choice]:
    """Each model's best choice. Those with levels try every λ, with the L2 penalties that suit the flat model."""
    score = cache(lambda choice: error(fitter.fit(choice)))
    progress("Tuning (lf)", 0.0)
    flat = tune_flat(lambda penalties: score(Choice("lf", penalties)))
    best = {"lf_plain": Choice("lf", Penalties(smooth=0.0, bias=0.0, factor=0.0)), "lf": Choice("lf", flat)}
    variants: dict[str, Variant] = {"a": "a", "b": "b", "c": "c", "d_plain": "d"}
    for done, (name, variant) in enumerate(variants.items(), 1):
        progress(f"Tuning ({variant})", done / 6)
        best[name] = min((Choice(variant, replace(flat, smooth=smooth)) for smooth in SMOOTHNESS), key=score)
    # Better levels can bear less smoothing.
    plain = best["d_plain"].penalties
    steadier = (
        Choice("d", replace(plain, smooth=smooth), climb * score(best["lf"]), biases_first)
        for smooth in (plain.smooth, max(plain.smooth / 10, SMOOTHNESS[0]))
        for climb in CLIMB
        for biases_first in (False, True)
    )
    return best | {"d": min(steadier, key=score)}


def tune_flat(error: Callable[[Penalties], float]) -> Penalties:
    """The flat model's two L2 penalties: a coarse pass over each, then single steps until neither improves."""
    score = cache(lambda bias, factor: error(Penalties(smooth=0.0, bias=BIAS[bias], factor=FACTOR[factor])))
    bias = len(BIAS) // 2 - 1
    # The error is flat once the factors are shrunk to nothing, so a walk that started there would never leave.
    factor = min(range(2, len(FACTOR), 3), key=lambda f: score(bias, f))
    while True:
        steps = [(bias, factor), (bias - 1, factor), (bias + 1, factor), (bias, factor - 1), (bias, factor + 1)]
        best = min(((b, f) for b, f in steps if 0 <= b < len(BIAS) and 0 <= f < len(FACTOR)), key=lambda at: score(*at))
        if best == (bias, factor):
            return Penalties(smooth=0.0, bias=BIAS[bias], factor=FACTOR[factor])
        bias, factor = best
