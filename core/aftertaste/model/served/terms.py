"""What is added to eq. 2 once the levels are known. Each term has a weight, fitted on held-out latest ratings."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.served.time_features import PERIODS
from aftertaste.model.settings import Term

PREFERENCES, CALENDAR, SITTING, SEASON, LIKENESS, CATEGORY, WORDS, DRIFT = range(8)
FAMILIARITY, UNRATED, POPULARITY, CONSTANT, SHIFTS, ATTRIBUTES, RECENT_MEAN, DEBUT, TERMS = range(8, 17)
# The weights before any held-out rating is seen, and how far the truth may lie from them.
_USUAL = np.array([1, 1, 1, 1, 0.5, 0.4, 0.3, 1, 0, 0, 0, 0, 1, 0.4, 0.08, 1], np.float32)
_LEEWAY = np.array([0.15, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.3, 0.3, 0.1, 0.02, 0.02, 0.2, 0.3, 0.08, 0.1])
_NEEDS = frozendict(
    {
        LIKENESS: Term.LIKENESS,
        CATEGORY: Term.CATEGORIES,
        WORDS: Term.WORDS,
        DRIFT: Term.DRIFT,
        FAMILIARITY: Term.CHOICES,
        RECENT_MEAN: Term.MOOD,
    }
)

_DRIFT_PERIODS, _DRIFT_RIDGE = 2.0, 30.0


class Corrections(NamedTuple):
    weights: Floats
    # [items + 1, periods]: how each item was received then, against its usual.
    drift: Floats
    # For each tag, how telling it is that two items share it.
    rarity: Floats
    # What an item that had no ratings at `trained_until` tends to get later, by its greatest possible age.
    debut: Floats
    trained_until: int


def usual_weights(terms: frozenset[Term]) -> Floats:
    weights: Floats = _USUAL * _in_use(terms)
    return weights


def fit_weights(columns: Floats, left: Floats, terms: frozenset[Term]) -> Floats:
    """The weights whose `columns` [ratings, terms] best explain what eq. 2 has `left`."""
    usual, design = usual_weights(terms), columns.astype(np.float64) * _in_use(terms)
    error = left - design @ usual
    # One user's ratings err together, so they are worth fewer than their number.
    ridge = np.diag(3 * (np.mean(error**2) + 1e-6) / _LEEWAY**2)
    weights: Floats = (usual + np.linalg.solve(design.T @ design + ridge, design.T @ error)).astype(np.float32)
    return weights


def _in_use(terms: frozenset[Term]) -> Floats:
    return np.array([term not in _NEEDS or _NEEDS[term] in terms for term in range(TERMS)], np.float32)


def smooth_drift(weights: Floats, residuals: Floats) -> Floats:
    """From each item's sums by period, of weights and of weighted residuals."""
    apart = np.abs(np.subtract.outer(np.arange(PERIODS), np.arange(PERIODS)))
    nearness = np.exp(-apart / _DRIFT_PERIODS).astype(np.float32)
    drift: Floats = residuals @ nearness / (weights @ nearness + np.float32(_DRIFT_RIDGE))
    return drift
