"""Fitting a stage model of a given shape by expectation-maximisation."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Doubles
from aftertaste.model.kernels.jit import cores
from aftertaste.model.stages.model import Counts, Reading, StageModel
from aftertaste.model.stages.sequences import Sequences

_MOST_ROUNDS, _TRIAL_ROUNDS = 200, 10
# Small logs have the most local optima, and can afford the most starts.
_EVENTS_OVER_STARTS, _MOST_STARTS = 150_000, 10
# In nats an event.
_SETTLED = 5e-4


class Fit(NamedTuple):
    model: StageModel
    reading: Reading
    converged: bool

    @property
    def log_likelihood(self) -> float:
        return float(self.reading.log_likelihood.sum())


def fit(sequences: Sequences, classes: int, stages: int, seed: int, near: Iterable[Doubles] = ()) -> Fit:
    """Give several starts a few rounds each, and finish the best. `near` holds memberships from similar shapes."""
    rng = np.random.default_rng([seed, classes, stages])
    guesses = [_first_guess(sequences, _split_to(classes, membership, rng), stages) for membership in near]
    starts = min(max(_EVENTS_OVER_STARTS // len(sequences.event), 2) - len(guesses), _MOST_STARTS)
    for start in range(starts if classes * stages > 1 else 1):
        membership = rng.dirichlet(np.ones(classes), len(sequences))
        guesses.append(_first_guess(sequences, membership, stages, skew=rng.lognormal(0, 0.6) if start else 1))
    with ThreadPoolExecutor(cores()) as pool:
        tried = pool.map(lambda guess: improve(sequences, guess, _TRIAL_ROUNDS), guesses)
        best = max(tried, key=lambda trial: trial.log_likelihood)
    return best if best.converged else improve(sequences, best.model)


def _split_to(classes: int, membership: Doubles, rng: np.random.Generator) -> Doubles:
    """Halve the largest class at random, until there are enough."""
    while membership.shape[1] < classes:
        largest = membership.sum(axis=0).argmax()
        moved = membership[:, largest] * (rng.random(len(membership)) < 0.5)
        membership = np.column_stack([membership, moved])
        membership[:, largest] -= moved
    return membership


def _first_guess(sequences: Sequences, membership: Doubles, stages: int, skew: float = 1) -> StageModel:
    """Cut every sequence into stages by position (equal ones, with no skew), given its chance of each class."""
    owner, classes = sequences.owner, membership.shape[1]
    place = (np.arange(len(owner)) - sequences.starts[owner] + 0.5) / sequences.lengths[owner]
    cell = sequences.event.astype(np.int64) * stages + (place**skew * stages).astype(np.int64)
    counts = Counts.zeros(sequences.kinds, classes, stages)
    for c in range(classes):
        counts.emit[:, c] = np.bincount(cell, membership[owner, c], sequences.kinds * stages).reshape(-1, stages)
    members = membership.sum(axis=0)
    ahead = 0.3 ** np.arange(stages)
    stay = max(sequences.lengths.mean() / stages - 1, 0.5)
    counts.start[:] = members[:, None] * ahead / ahead.sum()
    for stage in range(stages):
        counts.move[:, stage, stage:] = members[:, None] * np.append(stay, ahead[: stages - stage - 1])
    return StageModel.from_counts(counts)


def improve(sequences: Sequences, model: StageModel, rounds: int = _MOST_ROUNDS) -> Fit:
    reading = model.read(sequences)
    for done in range(rounds):
        before, model = reading.log_likelihood.sum(), StageModel.from_counts(reading.counts, model.stage_of)
        reading = model.read(sequences)
        # Classes that start alike take some rounds to part, and gain little until they do.
        if done >= 8 and reading.log_likelihood.sum() - before < _SETTLED * len(sequences.event):
            return Fit(model, reading, converged=True)
    return Fit(model, reading, converged=False)
