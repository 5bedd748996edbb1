"""The progression-stage model (Yang, McAuley, Leskovec, LePendu and Shah 2014), as a full probability model.

A sequence has one class c, and each of its events a state s that never goes down:

    P(events) = Σ_c Σ_paths start[c, s_1] · Π_t move[c, s_t-1, s_t] · Π_t emit[event_t, c, s_t]

Summing over classes and paths is what makes a held-out likelihood fair. Were a held-out sequence given its best path
for nothing, more stages would always look better, even on noise.

A stage is one state, or several in a row that share their events: a chain of states describes how long a stage lasts
better than one state can.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Floats, Levels
from aftertaste.model.kernels.viterbi import best_paths
from aftertaste.model.stages.expectation import expect
from aftertaste.model.stages.sequences import Sequences


class Counts(NamedTuple):
    """Expected numbers of starts, moves and events, shaped like the model's arrays."""

    start: Doubles
    move: Doubles
    emit: Doubles

    @classmethod
    def zeros(cls, kinds: int, classes: int, states: int) -> Counts:
        return cls(np.zeros((classes, states)), np.zeros((classes, states, states)), np.zeros((kinds, classes, states)))


def overall_mix(counts: Counts) -> tuple[Doubles, float]:
    """The chance of each kind of event, and its perplexity: how many kinds are in common use."""
    overall = counts.emit.sum(axis=(1, 2)) + 0.5
    overall /= overall.sum()
    return overall, float(np.exp(-(overall * np.log(overall)).sum()))


class Reading(NamedTuple):
    """What a model makes of some sequences: `membership[sequence, class]` is a chance."""

    log_likelihood: Doubles
    membership: Doubles
    counts: Counts


@dataclass(frozen=True)
class StageModel:
    """`start[class, state]` sums to 1, `move[class, from, to]` over `to`, and `emit[kind, class, state]` over kinds."""

    start: Doubles
    move: Doubles
    emit: Doubles
    stage_of: Levels

    @classmethod
    def from_counts(cls, counts: Counts, stage_of: Levels | None = None) -> StageModel:
        """Each stage's events are shrunk toward the overall mix, and harder where more kinds are in common use."""
        classes, states = counts.start.shape
        if stage_of is None:
            stage_of = np.tile(np.arange(states, dtype=np.int8), (classes, 1))
        overall, kinds_in_use = overall_mix(counts)
        emit = counts.emit.copy()
        for c in np.flatnonzero(stage_of[:, -1] < states - 1):
            emit[:, c] = np.einsum("ks,st->kt", emit[:, c], stage_of[c, :, None] == stage_of[c])
        emit += (kinds_in_use * overall)[:, None, None]
        start, move = counts.start + 0.1, np.triu(counts.move + 0.1)
        return cls(start / start.sum(), move / move.sum(axis=2, keepdims=True), emit / emit.sum(axis=0), stage_of)

    @property
    def classes(self) -> int:
        return len(self.start)

    @property
    def states(self) -> int:
        return int(self.start.shape[1])

    @property
    def stages(self) -> list[int]:
        """How many each class has."""
        return [int(last) + 1 for last in self.stage_of[:, -1]]

    def read(self, sequences: Sequences) -> Reading:
        return self._read(sequences, np.empty((0, self.states), np.float32))

    def assign(self, sequences: Sequences) -> tuple[Reading, Levels]:
        """Also each event's stage, from 0: within the likeliest class, the path that expects the most stages right."""
        chance = np.zeros((len(sequences.event), self.states), np.float32)
        reading = self._read(sequences, chance)
        stage = np.empty(len(chance), np.int8)
        best_paths(sequences.starts, np.negative(chance, out=chance), sequences.tied, stage)
        return reading, stage

    def _read(self, sequences: Sequences, chance: Floats) -> Reading:
        counts = Counts.zeros(*self.emit.shape)
        reading = Reading(np.empty(len(sequences)), np.empty((len(sequences), self.classes)), counts)
        belief = np.empty((self.classes, sequences.lengths.max(), self.states))
        data = sequences.starts, sequences.event, sequences.tied
        expect(*data, self.start, self.move, self.emit, belief, *reading[:2], *counts, self.stage_of, chance)
        return reading
