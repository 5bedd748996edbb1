"""The prior over paths of levels: where they start, and how likely a step up is.

The chance of a step depends on how many ratings someone has made, so it can learn
that most people climb early and some never do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Floats
from aftertaste.model.kernels.simd import padded

# A transition's kind is its stage (log2 of the ratings so far) and its size (log2 of how many shared the last time).
STAGES, SIZES = 12, 8
TIED = STAGES * SIZES
KINDS = TIED + 1
# Beyond this many ratings the prior's expected level no longer changes.
LONGEST = 1 << STAGES

_USERS_OF_PRIOR = 20
_STEPS_OF_PRIOR = 2
# The initial prior keeps this much weight however many people there are. Where ratings say little about levels, a free
# prior slowly crowds everyone into one or two of them, and spends the rest on outliers.
_PRIOR_SHARE = 0.3


class Chain(NamedTuple):
    """A `LevelPrior` as the Markov chain that kernels run."""

    initial: Floats
    transitions: Floats
    mean_position: Floats


@dataclass(frozen=True)
class LevelPrior:
    """`start` [classes, levels]; `hazard` [stages, levels - 1], per rating; `position` [levels].

    Positions are evenly spaced, span 1, and average 0 over the ratings, which keeps quality and shift apart.
    """

    start: Floats
    hazard: Floats
    position: Floats

    @classmethod
    def initial(cls, levels: int, classes: int) -> LevelPrior:
        """Most start at the bottom, and the level grows with the logarithm of the ratings made."""
        start = np.tile(0.4 ** np.arange(levels), (classes, 1))
        per_rating = (levels - 1) / 4 / (12 + 1.5 * 2.0 ** np.arange(STAGES))
        hazard = np.repeat(np.minimum(per_rating, 0.5)[:, None], levels - 1, axis=1)
        position = np.linspace(-0.5, 0.5, levels) * (levels > 1)
        return cls(*(np.asarray(array, np.float32) for array in (start / start.sum(), hazard, position)))

    @cached_property
    def _one_step(self) -> Doubles:
        levels = len(self.position)
        lower, step = np.arange(levels - 1), np.tile(np.eye(levels), (STAGES, 1, 1))
        step[:, lower, lower], step[:, lower, lower + 1] = 1 - self.hazard, self.hazard
        return step

    @cached_property
    def initial_row(self) -> Floats:
        """`start` as one padded row of states."""
        return np.pad(self.start.ravel(), (0, padded(self.start.size) - self.start.size))

    @cached_property
    def transitions(self) -> Floats:
        """[kinds, 2, states, padded states]: each kind's transition matrix, and its transpose."""
        classes, levels = self.start.shape
        powers = [self._one_step]
        for _ in range(SIZES - 1):
            powers.append(powers[-1] @ powers[-1])
        within = np.concatenate([np.stack(powers, axis=1).reshape(TIED, levels, levels), np.eye(levels)[None]])
        matrices = np.kron(np.eye(classes), within)
        table = np.zeros((KINDS, 2, self.start.size, len(self.initial_row)), np.float32)
        table[:, 0, :, : self.start.size], table[:, 1, :, : self.start.size] = matrices, matrices.transpose(0, 2, 1)
        return table

    @cached_property
    def mean_position(self) -> Floats:
        """The expected position after 0, 1, ... LONGEST - 1 ratings, knowing nothing else."""
        marginals = self.start.sum(axis=0, dtype=np.float64)[None]
        for step in self._one_step:
            # Each stage doubles the table: its rows follow from the last one by 1, 2, ... steps.
            ahead, power = marginals[-1:] @ step, step
            while len(ahead) < len(marginals):
                ahead, power = np.concatenate([ahead, ahead @ power]), power @ power
            marginals = np.concatenate([marginals, ahead])
        expected: Floats = (marginals @ self.position).astype(np.float32)
        return expected

    def centred(self, average: float) -> LevelPrior:
        return LevelPrior(self.start, self.hazard, self.position - np.float32(average))

    def refitted(self, starts: Doubles, counted: Doubles) -> LevelPrior:
        """From the expected counts of first states, and the transitions that `forward_backward` counted."""
        classes, levels = self.start.shape
        prior, transitions = (
            LevelPrior.initial(levels, classes),
            (counted * self.transitions[:, 0])[..., : self.start.size],
        )
        starts = starts.reshape(classes, levels)
        start = starts + (_USERS_OF_PRIOR + _PRIOR_SHARE * starts.sum()) * prior.start
        counts = np.einsum("tscecf->tsef", transitions[:TIED].reshape(STAGES, SIZES, classes, levels, classes, levels))
        climbs = np.stack([counts[:, :, : e + 1, e + 1 :].sum(axis=(1, 2, 3)) for e in range(levels - 1)], axis=1)
        visits = (counts.sum(axis=3) + counts.sum(axis=2))[..., :-1] / 2
        exposure = np.einsum("tse,s->te", visits, 2.0 ** np.arange(SIZES))
        held = _STEPS_OF_PRIOR + _PRIOR_SHARE * exposure * prior.hazard
        hazard = np.minimum((climbs + held) / (exposure + held / prior.hazard), 0.5)
        ratings = (starts + transitions.sum(axis=(0, 1)).reshape(classes, levels)).sum(axis=0)
        refitted = LevelPrior((start / start.sum()).astype(np.float32), hazard.astype(np.float32), self.position)
        return refitted.centred(float(np.average(self.position, weights=ratings)))
