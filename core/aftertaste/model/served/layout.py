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
from aftertaste.model.settings import Settings

# Popularity and the traits.
DESCRIBING = 24


class Widths(NamedTuple):
    """The lengths of rows, in the form that kernels are compiled for."""

    wide: Width
    narrow: Width
    states: Width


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
    def bends(self) -> slice:
        """While items are solved, these columns follow the shifts: how an item's curve departs from a straight line."""
        return slice(self.shifts.stop, self.shifts.stop + min(3, max(0, self.levels - 2)))

    @property
    def solved(self) -> int:
        """The width of an item's system."""
        return padded(self.bends.stop)

    @property
    def regressed(self) -> list[int]:
        """Quality and the shifts, whose prior means are regressed on what items have in common."""
        return [ITEM_BIAS, *range(self.shifts.start, self.shifts.stop)]

    @cached_property
    def widths(self) -> Widths:
        return Widths(wide=(0,) * self.wide, narrow=(0,) * self.narrow, states=(0,) * padded(self.states))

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
    """[states, columns]: an item's bias in a state is its quality plus this row times its shifts and bends."""
    basis = np.zeros((layout.classes, layout.levels, layout.solved), np.float32)
    along = np.linspace(0, np.pi, layout.levels)
    # Classes start alike, at level 1, and part as they climb.
    basis[:, :, layout.shifts] = (
        np.eye(layout.classes)[:, None] * (position - position[0])[:, None] + position[0] / layout.classes
    )
    # Bends are zero at both ends, so a shift is exactly level E less level 1.
    for wave, column in enumerate(range(layout.bends.start, layout.bends.stop), 1):
        basis[:, :, column] = np.sin(wave * along) / 2
    return basis.reshape(layout.states, layout.solved)
