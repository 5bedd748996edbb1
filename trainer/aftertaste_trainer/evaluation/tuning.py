"""Choose the penalties of the paper's models on a validation set."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from aftertaste.model.paper.fitting import PaperFit, Penalties, Variant
from aftertaste.model.paper.tuning import SMOOTHNESS, tune_flat
from aftertaste_trainer.evaluation.fitter import Choice, Fitter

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
