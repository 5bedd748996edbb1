"""Which lane of the served model's rows holds what.

An item's `features` are (1, quality, factors..., a shift for each class, padding | popularity, traits...). The lanes
before the bar are as wide as eq. 2's rows and start in the same way. A user has one weight for each feature.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import FIRST_FACTOR
from aftertaste.model.kernels.simd import Width, padded
from aftertaste.model.settings import Settings

# Popularity and the traits.
DESCRIBING = 24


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
        shifts = slice(after, after + settings.classes * (not settings.plain))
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
        """A state is a class and a level on its ladder, numbered `class * levels + level`."""
        return self.classes * self.levels

    @property
    def bends(self) -> slice:
        """While items are solved, these lanes follow the shifts: how an item's curve departs from a straight line."""
        return slice(self.shifts.stop, self.shifts.stop + min(3, max(0, self.levels - 2)))

    @property
    def solved(self) -> int:
        """The width of an item's system."""
        return padded(self.bends.stop)

    @cached_property
    def narrow_width(self) -> Width:
        return (0,) * self.narrow

    @cached_property
    def wide_width(self) -> Width:
        return (0,) * self.wide

    @cached_property
    def state_width(self) -> Width:
        return (0,) * padded(self.states)

    def mask(self, *lanes: int | slice) -> Floats:
        mask = np.zeros(self.wide, np.float32)
        for lane in lanes:
            mask[lane] = 1
        return mask
