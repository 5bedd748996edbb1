"""How likely a user is to try each candidate: a linear rule, plus one hidden layer that lets the features interact.

    appeal(x) = linear . x + sum over h of out_h * max(0, hidden_h . x + bias_h)

It is learned by softmax over each example's candidates. The penalty pulls it toward a fixed linear rule, which is all
that a site with few ratings gets.
"""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.ranking import features as f
from aftertaste.model.ranking.adam import Adam
from aftertaste.model.ranking.features import FEATURES

HIDDEN = 32
# A network is one table. Row h is hidden unit h: its weights, BIAS and OUT. Row LINEAR is the linear rule.
LINEAR, BIAS, OUT = HIDDEN, FEATURES, FEATURES + 1

# One linear rule, fitted to held-out training rows of the five data sets in docs/results.md together, and rounded.
_PRIOR = {
    f.LINK_LATEST: 0.12,
    f.LINK_RECENT: 0.18,
    f.LINK_LIKED: 0.18,
    f.LINK_ALL: 0.13,
    f.LINK_SITTING: 0.04,
    f.LINK_LASTING: 0.05,
    f.COUNT: -0.23,
    f.HEAT_DAY: 0.09,
    f.HEAT_DAYS: 0.09,
    f.HEAT_WEEKS: 0.19,
    f.HEAT_MONTHS: 0.21,
    f.CATEGORY_LATEST: 0.1,
    f.CATEGORY_ALL: 0.08,
    f.NAME_LATEST: 0.13,
    f.QUALITY: 0.21,
    f.STAGE: -0.21,
    f.SEQUENCE: 0.43,
    f.STAGE_DISTANCE: -0.17,
}
# Policy: a stranger has no history to learn from.
_FOR_STRANGERS = {f.COUNT: 0.6, f.HEAT_WEEKS: 0.15, f.HEAT_YEAR: 0.35, f.QUALITY: 0.4, f.LEVEL: 0.5}
_FEWEST_EXAMPLES = 30
_BATCH, _MOST_STEPS, _EPOCHS, _RATE, _PENALTY = 96, 800, 20, 0.012, 15.0


class Examples(NamedTuple):
    """Moments in users' histories, each with a sample of its candidates."""

    features: Floats  # [examples, candidates, FEATURES]
    chosen: Floats  # [examples, candidates]: 0 unless the user went on to rate it
    offset: Floats  # the log of how many candidates each stands for


def prior_network() -> Floats:
    return _linear(_PRIOR)


def strangers_network() -> Floats:
    """For someone with no ratings: much rated, lately too, and well rated."""
    return _linear(_FOR_STRANGERS)


def _linear(weights: dict[int, float]) -> Floats:
    network = np.zeros((HIDDEN + 1, FEATURES + 2), np.float32)
    network[LINEAR, list(weights)] = list(weights.values())
    return network


def learn_network(examples: Examples, seed: int = 0) -> Floats:
    """Adam on standardised features. A feature that never varied keeps its prior weight and no other."""
    count = len(examples.chosen)
    network = prior_network()
    if count < _FEWEST_EXAMPLES:
        return network
    sample = examples.features[:: 1 + count // 1000].reshape(-1, FEATURES)
    centre, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    unit = np.where(spread > 1e-4, 1 / np.maximum(spread, 0.05), 0)
    chosen = examples.chosen / examples.chosen.sum(axis=1).mean()

    random = np.random.default_rng(seed)
    learned = np.zeros_like(network)
    learned[:HIDDEN, :FEATURES] = random.normal(0, 0.5 / np.sqrt(FEATURES), (HIDDEN, FEATURES))
    learned[:HIDDEN, OUT] = random.normal(0, 0.1, HIDDEN)
    adam = Adam(learned)
    steps = int(np.clip(_EPOCHS * count // _BATCH, 40, _MOST_STEPS))
    # BLAS on several threads would sum in an order that depends on how many.
    with threadpool_limits(1, "blas"):
        offset = examples.offset + examples.features @ network[LINEAR, :FEATURES]
        x = np.ones((*chosen.shape, FEATURES + 1), np.float32)
        np.subtract(examples.features, centre.astype(np.float32), out=x[..., :FEATURES])
        x[..., :FEATURES] *= unit.astype(np.float32)
        for done in range(1, steps + 1):
            batch = random.integers(count, size=min(_BATCH, count))
            slope = gradient(learned, x[batch], chosen[batch], offset[batch]) + _PENALTY / count * learned
            adam.descend(slope, _RATE * (1 - done / steps))

    learned[:, :FEATURES] *= unit
    learned[:HIDDEN, BIAS] -= (learned[:HIDDEN, :FEATURES] * centre).sum(axis=1)
    learned[LINEAR, FEATURES:] = 0
    return network + learned


def gradient(network: Floats, x: Floats, chosen: Floats, offset: Floats) -> Floats:
    """Of the mean over examples of -sum(chosen * log softmax(appeal + offset)). `x` ends with a column of ones."""
    rows = x.reshape(-1, FEATURES + 1)
    active = np.maximum(rows @ network[:HIDDEN, :OUT].T, 0)
    appeal = (rows @ network[LINEAR, :OUT] + active @ network[:HIDDEN, OUT]).reshape(chosen.shape) + offset
    odds = np.exp(np.maximum(appeal - appeal.max(axis=1, keepdims=True), -40))
    expected = odds * (chosen.sum(axis=1, keepdims=True) / odds.sum(axis=1, keepdims=True))
    error = (expected - chosen).ravel() / len(chosen)
    slope = np.zeros_like(network)
    slope[LINEAR, :OUT] = error @ rows
    slope[:HIDDEN, OUT] = error @ active
    slope[:HIDDEN, :OUT] = (((active > 0) * error[:, None]).T @ rows) * network[:HIDDEN, OUT, None]
    return slope
