"""The prior of a user's weights, and the noise and mood, refitted in each M-step."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.mood import MOODS, fit_mood
from aftertaste.model.served.parameters import Noise, Parameters, UserPrior
from aftertaste.model.settings import Term
from aftertaste.model.training.item_regression import is_free, next_variance
from aftertaste.model.training.user_step import Statistics

FACTOR_VARIANCE = 0.05
# A step up changes an eq. 2 parameter by this share of its variance among users or items.
STEP_SHARE = 0.01
_LEAST_NOISE = 1e-3
# The least and the most ratings that everyone's noise counts for, against a user's own.
_FEWEST_PRIOR_RATINGS, _ALL_ALIKE = 6.0, 200.0
_DISPERSION_PRIOR = 50
INITIAL_NOISE = Noise(raw=0.7, fitted=0.5, variance=0.5, mood=np.zeros(MOODS, np.float32), prior_ratings=_ALL_ALIKE)
# On little data the estimate can fall to nothing, and would then stay there.
_LEAST_BIAS_VARIANCE = 0.03


def initial_user_prior(layout: Layout, terms: frozenset[Term]) -> UserPrior:
    variance = np.full(layout.wide, 1 / PINNED, np.float32)
    variance[USER_BIAS], variance[layout.factors] = 0.2, FACTOR_VARIANCE
    if layout.levels > 1:
        variance[layout.shifts] = 0.02
    if Term.SENSITIVITY in terms:
        variance[ITEM_BIAS], variance[layout.popularity] = 0.05, 0.003
    if Term.TRAITS in terms:
        variance[layout.traits] = 0.05
    level_steps = level_step_penalties(layout, variance, INITIAL_NOISE.variance, USER_BIAS)
    return UserPrior(base=layout.mask(ITEM_BIAS), bias_slopes=layout.mask(), variance=variance, level_steps=level_steps)


def level_step_penalties(layout: Layout, variance: Floats, noise: float, bias_column: int | None) -> Side:
    """The penalties that let eq. 2's parameters move a little from level to level, about their level-free values."""
    smooth = np.full(layout.narrow, PINNED, np.float32)
    columns = [*range(layout.factors.start, layout.factors.stop), *([] if bias_column is None else [bias_column])]
    smooth[columns] = np.minimum(noise / (STEP_SHARE * variance[columns]), 1e8)
    return Side(
        np.zeros((1, layout.narrow), np.float32),
        smooth / np.float32(4),
        np.where(smooth < PINNED / 2, smooth, 0).astype(np.float32),
    )


def refit_noise(noise: Noise, statistics: Statistics, ratings: int, item_freedom: float, own: bool) -> Noise:
    """`own` lets each user have their own noise, as far as users prove to differ."""
    variance = statistics.dispersion[0] / (statistics.dispersion[1] + _DISPERSION_PRIOR)
    raw_squares, squares, _, expected_squares, user_freedom = statistics.noise.tolist()
    return Noise(
        raw=max(raw_squares / ratings, _LEAST_NOISE),
        fitted=max(expected_squares / ratings, _LEAST_NOISE),
        variance=max(squares / max(ratings - user_freedom - item_freedom, ratings / 4), _LEAST_NOISE),
        mood=fit_mood(statistics.variogram) if statistics.variogram.any() else noise.mood,
        prior_ratings=max(2 / max(float(variance), 2 / _ALL_ALIKE), _FEWEST_PRIOR_RATINGS) if own else PINNED,
    )


def refit_user_prior(parameters: Parameters, statistics: Statistics, noise: Noise) -> UserPrior:
    old, layout, terms = parameters.user_prior, parameters.layout, parameters.settings.terms
    weights, variances, prior, chosen = np.concatenate(statistics.users, axis=1)
    free = is_free(old.variance)
    reliability = np.maximum(1 - variances / old.variance, 0) * free
    # What each user's own ratings say, times its reliability.
    said = reliability * prior + (weights - prior) * free
    base, bias_slopes = old.base.copy(), layout.mask()
    base[USER_BIAS] = said[:, USER_BIAS].sum() / (reliability[:, USER_BIAS].sum() + 1)
    if Term.CHOICES in terms:
        # A thin item's quality and factors hold its raters' own ratings, so these would seem to foretell them.
        chosen = chosen * (1 - layout.mask(slice(ITEM_BIAS, layout.narrow)))
        design = np.column_stack([np.ones(len(chosen)), chosen])
        bias = _regress(design, said[:, USER_BIAS], reliability[:, USER_BIAS], old.variance[USER_BIAS])
        base[USER_BIAS], bias_slopes = bias[0], bias[1:]
    variance = old.variance.copy()
    learned = next_variance(np.square(weights - prior).sum(axis=0), reliability.sum(axis=0), variance)
    variance[free] = np.maximum(learned, 1e-4)[free]
    variance[USER_BIAS] = max(variance[USER_BIAS], _LEAST_BIAS_VARIANCE)
    level_steps = level_step_penalties(layout, variance, noise.variance, USER_BIAS)
    return UserPrior(base=base, bias_slopes=bias_slopes, variance=variance, level_steps=level_steps)


def _regress(design: np.ndarray, said: Floats, reliability: Floats, variance: float) -> Floats:
    """Weighted ridge regression, each coefficient's penalty set by the evidence for it."""
    gram, right = (design.T * reliability) @ design / variance, design.T @ said / variance
    ridge = np.full(len(gram), 10.0)
    for _ in range(8):
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coefficients = inverse @ right
        ridge = np.clip((1 - ridge * inverse.diagonal() + 0.2) / (coefficients**2 + 2e-3), 1, 1e6)
    fitted: Floats = coefficients.astype(np.float32)
    return fitted
