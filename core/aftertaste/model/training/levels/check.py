"""Do the shifts come true of members whom they were not fitted to?

Shifts are estimated from each half of the members alone, and set against how the other half's ratings change within
their own histories. That measure uses no fitted level, and a lasting taste cannot pass it.
"""

from collections.abc import Sequence

import numpy as np

from aftertaste.model.interface import Check
from aftertaste.model.kernels.arrays import Doubles, Floats
from aftertaste.model.served.level_model import QUALITY, SHIFT, LevelModel
from aftertaste.model.training.levels.e_step import LATE, ONE, POSITION, RATING, Expectations
from aftertaste.model.training.levels.shifts import Evidence

# The least evidence, and share of the promised change, that it takes. Once found, progression is kept on less, so that
# it does not come and go from night to night.
_TO_FIND, _TO_KEEP = (3.5, 0.5), (1.5, 0.3)
_NEAR_AN_END, _ENDS_PRIOR = 0.15, 100


def compare(promised: Sequence[Floats], seen: Sequence[Evidence]) -> tuple[float, float]:
    """The z-score as if ratings were independent, and the change seen over that promised. Both are by half."""
    kept, size = 0.0, 1e-9
    for shift, change in zip(promised[::-1], seen, strict=True):
        # Growing harsher or kinder towards everything is no change of taste.
        shift = shift - change.precision @ shift / (change.precision.sum() + 1e-9)
        kept, size = kept + float(shift @ change.score), size + float(shift**2 @ change.precision)
    # Each half's test of the other repeats the same agreement, so together they count as one.
    return kept / np.sqrt(len(seen) * size), kept / size


def design_effect(expectations: Expectations, model: LevelModel) -> float:
    """How many times more a sum along the shifts varies because one person's ratings change together."""
    promised, unshifted, _ = _along_shifts(expectations, model)
    terms = promised * (unshifted - promised)
    by_user = _by_user(expectations, terms)
    return max(float(by_user @ by_user / (np.einsum("i,i", terms, terms, dtype=np.float64) + 1e-12)), 1.0)


def change_at_the_ends(expectations: Expectations, model: LevelModel) -> float:
    """Of those who began at the top or never left the bottom: their unexplained change, as a share of the usual change.

    Real levels leave them none. A lasting taste that passes for levels puts its extremes there, who change like anyone.
    """
    t, position = expectations.histories.timelines, model.prior.position
    first, last = (expectations.position[rows[t.counts > 0]] for rows in (t.starts[:-1], t.starts[1:] - 1))
    at_an_end = (first > position[-1] - _NEAR_AN_END) | (last < position[0] + _NEAR_AN_END)
    promised, unshifted, shifted = _along_shifts(expectations, model)
    seen, size = (_by_user(expectations, promised * each)[at_an_end].sum() for each in (unshifted - shifted, promised))
    return float(seen / (size + _ENDS_PRIOR))


def _along_shifts(expectations: Expectations, model: LevelModel) -> tuple[Floats, Floats, Floats]:
    """For each record: the change that is usual by then, the rating less its quality, and its level's part of that."""
    item, records = expectations.histories.timelines.item, expectations.within
    quality, shift = model.items[:, QUALITY].take(item), model.items[:, SHIFT].take(item)
    return (
        records[:, LATE] * shift * np.float32(expectations.rise),
        records[:, RATING] - records[:, ONE] * quality,
        records[:, POSITION] * (shift + np.float32(model.generosity)),
    )


def _by_user(expectations: Expectations, terms: Floats) -> Doubles:
    t = expectations.histories.timelines
    sums: Doubles = np.add.reduceat(terms, t.starts[:-1][t.counts > 0], dtype=np.float64)
    return sums


def has_progression(check: Check, had: bool) -> bool:
    evidence, come_true = _TO_KEEP if had else _TO_FIND
    return check.evidence > evidence and check.come_true > come_true
