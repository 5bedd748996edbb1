"""Event sequences with known classes and stages, made without the model's own assumptions about timing."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.stages.sequences import Sequences


class Planted(NamedTuple):
    sequences: Sequences
    class_of: np.ndarray
    stage: np.ndarray


def plant(classes, stages, count=400, kinds=40, seed=0, mirrored=False):
    """`mirrored`: the second class has the first one's events in reverse, so counts cannot tell them apart."""
    rng = np.random.default_rng(seed)
    emit = 0.7 * rng.dirichlet(np.full(kinds, 0.1), (classes, stages)) + 0.3 / kinds
    if mirrored:
        emit[1] = emit[0, ::-1]
    class_of = rng.integers(classes, size=count)
    paths = [np.repeat(np.arange(stages), rng.integers(2, 12, stages)) for _ in range(count)]
    paths = [path[: max(3, int(len(path) * rng.uniform(0.6, 1.4)))] for path in paths]
    lengths, stage = [len(path) for path in paths], np.concatenate(paths)
    chances = emit[np.repeat(class_of, lengths), stage].cumsum(axis=1)
    event = (rng.random((len(stage), 1)) > chances[:, :-1]).sum(axis=1).astype(np.int32)
    return Planted(
        Sequences(np.append(0, np.cumsum(lengths)), event, np.zeros(len(event), bool), kinds), class_of, stage
    )
