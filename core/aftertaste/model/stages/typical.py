"""What happens in each stage of each class."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Longs
from aftertaste.model.stages.search import Progression
from aftertaste.model.stages.sequences import Sequences


class Stage(NamedTuple):
    """`typical` holds kinds of event, most telling first; `shares` is of every kind, among this stage's events."""

    class_num: int
    stage: int
    sequences: int
    events: int
    typical: Longs
    shares: Doubles


def describe_stages(sequences: Sequences, progression: Progression, most: int = 10) -> list[Stage]:
    """Typical events are both common in a stage and commoner there than overall: p·log(p / overall) is largest."""
    classes, stages = progression.shape
    cell = progression.class_of[sequences.owner].astype(np.int64) * stages + progression.stage
    pairs = np.bincount(cell * sequences.kinds + sequences.event, minlength=classes * stages * sequences.kinds)
    counts = pairs.reshape(classes * stages, sequences.kinds)
    overall = counts.sum(axis=0) / counts.sum()
    arrives = np.diff(cell, prepend=-1) != 0
    arrives[sequences.starts[:-1]] = True
    visitors = np.bincount(cell[arrives], minlength=len(counts))

    described = []
    for num in np.flatnonzero(visitors).tolist():
        shares = counts[num] / counts[num].sum()
        kinds = np.flatnonzero((shares >= overall) & (shares > 0))
        # With one class and one stage nothing is commoner than overall, and the shares decide.
        typical = kinds[np.lexsort((-shares[kinds], -shares[kinds] * np.log(shares[kinds] / overall[kinds])))][:most]
        described.append(Stage(*divmod(num, stages), int(visitors[num]), int(counts[num].sum()), typical, shares))
    return described
