"""Logistic regression with a normal prior on its weights."""

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Doubles

_MOST_STEPS = 50
_SETTLED = 1e-6


def fit_logistic(
    design: Doubles, outcome: Bools, prior_mean: Doubles | float = 0.0, prior_strength: Doubles | float = 1.0
) -> Doubles:
    """The weights w that minimise, by Newton's method,

        sum(log(1 + exp(design @ w)) - outcome * (design @ w)) + sum(prior_strength * (w - prior_mean)^2) / 2

    `design` is [cases, weights], with a column of ones for an intercept. With no cases w is the prior mean.
    """
    weights, strength = (np.zeros(design.shape[1]) + value for value in (prior_mean, prior_strength))

    def loss(w: Doubles) -> float:
        score = design @ w
        return float(np.sum(np.logaddexp(0, score) - outcome * score) + strength @ (w - prior_mean) ** 2 / 2)

    current = loss(weights)
    for _ in range(_MOST_STEPS):
        chance = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        gradient = design.T @ (chance - outcome) + strength * (weights - prior_mean)
        step = np.linalg.solve((design.T * (chance * (1 - chance))) @ design + np.diag(strength), gradient)
        # From a start that is confident and wrong, a whole step overshoots.
        while (reached := loss(weights - step)) > current and np.abs(step).max() > _SETTLED:
            step /= 2
        weights, current = weights - step, reached
        if np.abs(step).max() <= _SETTLED:
            break
    return weights
