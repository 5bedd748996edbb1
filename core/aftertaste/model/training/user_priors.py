"""The prior of a user's weights, and people's noise and mood, refitted each round."""

from dataclasses import replace

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.mood import MOODS, fit_mood
from aftertaste.model.served.parameters import People
from aftertaste.model.settings import Term
from aftertaste.model.training.item_regression import next_variance
from aftertaste.model.training.user_step import Tally

FACTOR_VARIANCE = 0.05
# A step up changes an eq. 2 parameter by this share of its variance among users or items.
STEP_SHARE = 0.01
_LEAST_NOISE = 1e-3
# On little data the estimate can fall to nothing, and would then stay there.
_LEAST_BIAS_VARIANCE = 0.03
# A shift's weight is how far up the ladder the user is, against others with as many ratings.
_LEVEL_VARIANCE = 0.04
# It varies more where people join at every level, or where it also says which of several classes they are in.
MOST_LEVEL_VARIANCE = 0.15


def initial_people(layout: Layout, terms: frozenset[Term]) -> People:
    variance = np.full(layout.wide, 1 / PINNED, np.float32)
    variance[USER_BIAS], variance[layout.factors] = 0.2, FACTOR_VARIANCE
    if Term.SENSITIVITY in terms:
        variance[ITEM_BIAS], variance[layout.popularity] = 0.05, 0.003
    if Term.TRAITS in terms:
        variance[layout.traits] = 0.05
    nothing, mood = layout.mask(), np.zeros(MOODS, np.float32)
    return People(
        layout.mask(ITEM_BIAS),
        nothing,
        variance,
        0.5,
        0.7,
        0.5,
        mood,
        stepping(layout, variance, 0.5, USER_BIAS),
    )


def stepping(layout: Layout, variance: Floats, noise: float, bias_lane: int | None) -> Side:
    """The penalties that let eq. 2's parameters move a little from level to level, about their level-free values."""
    smooth = np.full(layout.narrow, PINNED, np.float32)
    lanes = [*range(layout.factors.start, layout.factors.stop), *([] if bias_lane is None else [bias_lane])]
    smooth[lanes] = np.minimum(noise / (STEP_SHARE * variance[lanes]), 1e8)
    return Side(
        np.zeros((1, layout.narrow), np.float32),
        smooth / np.float32(4),
        np.where(smooth < PINNED / 2, smooth, 0).astype(np.float32),
    )


def refit_people(
    people: People,
    layout: Layout,
    terms: frozenset[Term],
    tally: Tally,
    ratings: int,
    item_freedom: float,
    listening: bool,
) -> People:
    weights, variances, prior, chosen = np.concatenate(tally.people, axis=1)
    free = people.variance > 10 / PINNED
    trust = np.maximum(1 - variances / people.variance, 0) * free
    # What each user's own ratings say, times the trust in it.
    said = trust * prior + (weights - prior) * free
    base, generosity = people.base.copy(), layout.mask()
    base[USER_BIAS] = said[:, USER_BIAS].sum() / (trust[:, USER_BIAS].sum() + 1)
    if Term.CHOICES in terms:
        design = np.column_stack([np.ones(len(chosen)), chosen])
        bias = _regress(design, said[:, USER_BIAS], trust[:, USER_BIAS], people.variance[USER_BIAS])
        base[USER_BIAS], generosity = bias[0], bias[1:]
    variance = people.variance.copy()
    learned = next_variance(np.square(weights - prior).sum(axis=0), trust.sum(axis=0), variance)
    variance[free] = np.maximum(learned, 1e-4)[free]
    variance[USER_BIAS] = max(variance[USER_BIAS], _LEAST_BIAS_VARIANCE)
    least = _LEVEL_VARIANCE if layout.classes == 1 else MOST_LEVEL_VARIANCE
    variance[layout.shifts] = np.maximum(people.variance[layout.shifts], least) if listening else 1 / PINNED
    raw_squares, squares, _, freedom = tally.noise
    noise = max(squares / max(ratings - freedom - item_freedom, ratings / 4), _LEAST_NOISE)
    fitted_noise, raw_noise = max(squares / ratings, _LEAST_NOISE), max(raw_squares / ratings, _LEAST_NOISE)
    mood = fit_mood(tally.variogram) if tally.variogram.any() else people.mood
    return replace(
        people,
        base=base,
        generosity=generosity,
        variance=variance,
        fitted_noise=float(fitted_noise),
        raw_noise=float(raw_noise),
        noise=float(noise),
        mood=mood,
        side=stepping(layout, variance, noise, USER_BIAS),
    )


def _regress(design: np.ndarray, said: Floats, trust: Floats, variance: float) -> Floats:
    """Weighted ridge regression, each coefficient's penalty set by the evidence for it."""
    gram, right = (design.T * trust) @ design / variance, design.T @ said / variance
    ridge = np.full(len(gram), 10.0)
    for _ in range(8):
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coefficients = inverse @ right
        ridge = np.clip((1 - ridge * inverse.diagonal() + 0.2) / (coefficients**2 + 2e-3), 1, 1e6)
    fitted: Floats = coefficients.astype(np.float32)
    return fitted
