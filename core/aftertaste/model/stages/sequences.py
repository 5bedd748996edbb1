"""Event sequences as the stage model reads them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Longs, Nums


@dataclass(frozen=True)
class Sequences:
    """Sequence s has the rows `starts[s]:starts[s + 1]`, one or more, oldest first.

    `event` is each row's kind, below `kinds`. A `tied` row has the same time as the one before it, so the same stage.
    """

    starts: Longs
    event: Nums
    tied: Bools
    kinds: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Longs:
        return np.diff(self.starts)

    @cached_property
    def owner(self) -> Nums:
        """The sequence of each row."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def select(self, keep: Bools) -> Sequences:
        rows = keep[self.owner]
        return Sequences(np.append(0, self.lengths[keep].cumsum()), self.event[rows], self.tied[rows], self.kinds)
