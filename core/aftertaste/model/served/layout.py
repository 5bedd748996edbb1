"""Which column of the default model's rows holds what.

An item's `features` are (1, quality, factors..., a shift for each class, padding | popularity, traits...). The columns
before the bar are as wide as eq. 2's rows and start in the same way. A user has one weight for each feature.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import FIRST_FACTOR, ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import Width, padded
from aftertaste.model.served.level_model import share_of_shift
from aftertaste.model.settings import Settings

# Popularity and the traits.
DESCRIBING = 24


class Widths(NamedTuple):
    """The lengths of rows, in the form that kernels are compiled for."""

    wide: Width
    narrow: Width


class Masks(NamedTuple):
    """Rows as wide as the features: 1 in the columns that each names, and 0 elsewhere."""

    # The user's bias and factors.
    eq2_user: Floats
    quality: Floats
    shifts: Floats
    # Quality, popularity and the traits, which eq. 2 gives a user no weight for.
    beyond_eq2: Floats


@dataclass(frozen=True)
class Layout:
    levels: int
    classes: int
    factors: slice
    shifts: slice
    narrow: int

    @classmethod
    def of(cls, settings: Settings) -> Layout:
        after = FIRST_FACTOR + settings.factors
        shifts = slice(after, after + settings.classes)
        return cls(settings.levels, settings.classes, slice(FIRST_FACTOR, after), shifts, padded(shifts.stop))

    @property
    def wide(self) -> int:
        return self.narrow + DESCRIBING

    @property
    def popularity(self) -> int:
        return self.narrow

    @property
    def traits(self) -> slice:
        return slice(self.narrow + 1, self.wide)

    @property
    def states(self) -> int:
        """A state is a class and a level, numbered `class * levels + level`."""
        return self.classes * self.levels

    @property
    def solved(self) -> int:
        """The width of an item's system: quality and the factors. The shifts come from the level model's fit."""
        return padded(self.factors.stop)

    @cached_property
    def widths(self) -> Widths:
        return Widths(wide=(0,) * self.wide, narrow=(0,) * self.narrow)

    @cached_property
    def masks(self) -> Masks:
        return Masks(
            eq2_user=self.mask(USER_BIAS, self.factors),
            quality=self.mask(ITEM_BIAS),
            shifts=self.mask(self.shifts),
            beyond_eq2=self.mask(ITEM_BIAS, slice(self.narrow, None)),
        )

    def mask(self, *columns: int | slice) -> Floats:
        mask = np.zeros(self.wide, np.float32)
        for column in columns:
            mask[column] = 1
        return mask


def curve_basis(layout: Layout, position: Floats) -> Floats:
    """[states, narrow]: an item's bias in a state is this row times its features."""
    basis = np.zeros((layout.classes, layout.levels, layout.narrow), np.float32)
    basis[:, :, ITEM_BIAS] = 1
    for own, other in np.ndindex(layout.classes, layout.classes):
        shares = share_of_shift.py_func(position, position[0], own == other, layout.classes)  # type: ignore[attr-defined]
        basis[own, :, layout.shifts.start + other] = shares
    return basis.reshape(layout.states, layout.narrow)
