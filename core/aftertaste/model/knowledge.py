"""What training learns: everything that a user's history is read against. Nothing here belongs to one user.

Ratings are standardised, as (rating - centre) / spread. Item tables end with one more row than there are items: the
unknown item's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.model.arrays import Floats, Longs, Nums
from aftertaste.model.ladder import Ladder
from aftertaste.model.layout import Layout
from aftertaste.model.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.settings import Settings
from aftertaste.model.sweeps import Side


@dataclass(frozen=True)
class Items:
    # Eq. 2: [states] and [items + 1, states, narrow].
    alpha: Floats
    by_level: Floats
    # What does not depend on the level [items + 1, wide], and the posterior variance of its narrow lanes.
    features: Floats
    doubt: Floats
    counts: Nums
    first_rated: Longs


@dataclass(frozen=True)
class People:
    """The prior of a user's weights, and how noisy and moody people are."""

    # The mean is `base`, with `generosity` times the average features of the user's items added to the bias.
    base: Floats
    generosity: Floats
    variance: Floats
    # The variance of a rating's noise: when fitted, before the user's own weights are taken out, and in truth.
    fitted_noise: float
    raw_noise: float
    noise: float
    mood: Floats
    # The penalties on how a user's eq. 2 parameters move between levels.
    side: Side


@dataclass(frozen=True)
class Calendar:
    """The community's own effects: of the period, each with as many ratings, and of an item's age."""

    edges: Longs
    period: Floats
    age: Floats


@dataclass(frozen=True)
class Knowledge:
    settings: Settings
    centre: float
    spread: float
    items: Items
    people: People
    calendar: Calendar
    ladder: Ladder
    # Whether ratings inform the levels. Without progression, levels follow the ladder's prior alone.
    listening: bool

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.settings)

    @cached_property
    def ridge(self) -> Floats:
        return (1 / self.people.variance).astype(np.float32)

    @cached_property
    def roles(self) -> Floats:
        """Masks of the wide lanes: eq. 2's user parameters, the item's bias, the shifts, and the terms beyond eq. 2."""
        layout = self.layout
        beyond = layout.mask(ITEM_BIAS, slice(layout.narrow, None))
        return np.stack(
            [layout.mask(USER_BIAS, layout.factors), layout.mask(ITEM_BIAS), layout.mask(layout.shifts), beyond]
        )

    @cached_property
    def mean_shift(self) -> Floats:
        """Each item's shift, averaged over the classes."""
        shift: Floats = (
            self.items.features[:, self.layout.shifts]
            @ self.ladder.start.sum(axis=1)[: self.layout.shifts.stop - self.layout.shifts.start]
        )
        return shift

    @cached_property
    def quality(self) -> Floats:
        return np.ascontiguousarray(self.items.features[:, ITEM_BIAS])
