"""Half-sweeps: one side's eq. 2 parameters solved against the other's. The same code serves users and items."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.rule import FIRST_FACTOR, ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import padded, width_of
from aftertaste.model.kernels.solver import PINNED, accumulate, solve

# Without any L2 a thin user's system is singular; this much keeps float32 elimination sound.
_LEAST_RIDGE = 1e-3
UNIT = np.ones(1, np.float32)


@dataclass(frozen=True)
class Penalties:
    """objective = squared errors + smooth * eq. 5 + (bias * |beta|^2 + factor * |gamma|^2) / E, over all levels.

    Dividing by E makes parameters that are equal at every level cost what they do in the flat model.
    """

    smooth: float
    bias: float
    factor: float


class Side(NamedTuple):
    """The penalties of one side, for each column of its rows."""

    mean: Floats
    ridge: Floats
    smooth: Floats

    @classmethod
    def of(cls, bias_column: int, penalties: Penalties, levels: int, factors: int) -> Side:
        columns = padded(FIRST_FACTOR + factors)
        mean, ridge = np.zeros((1, columns), np.float32), np.full(columns, PINNED, np.float32)
        mean[0, USER_BIAS + ITEM_BIAS - bias_column] = 1
        ridge[bias_column] = max(penalties.bias / levels, _LEAST_RIDGE)
        ridge[FIRST_FACTOR : FIRST_FACTOR + factors] = max(penalties.factor / levels, _LEAST_RIDGE)
        return cls(mean, ridge, np.full(columns, penalties.smooth, np.float32))

    def solve(self, equations: Floats, theta: Floats, weight: Floats = UNIT) -> None:
        unused = np.empty((1, len(self.ridge)), np.float32)
        solve(equations, weight, self.mean, self.ridge, self.smooth, theta, unused, width_of(theta))

    def sweep(
        self,
        starts: Longs,
        other: Nums,
        level: Levels,
        target: Floats,
        alpha: Floats,
        fixed: Floats,
        theta: Floats,
        weight: Floats = UNIT,
    ) -> None:
        """Fill `theta` for the groups of `starts`. Levels count from 0."""
        self.solve(accumulate(starts, other, level, target, alpha, fixed, width_of(fixed)), theta, weight)
