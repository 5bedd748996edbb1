"""What training learns: everything that a user's history is read against. Nothing here belongs to one user.

Ratings are standardised, as (rating - centre) / spread. Item tables end with one more row than there are items: the
unknown item's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import Width
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.level_prior import Ladder
from aftertaste.model.settings import Settings, Term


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


class Tables(NamedTuple):
    """`Knowledge` in the flat form that kernels take."""

    alpha: Floats
    by_level: Floats
    features: Floats
    doubt: Floats
    first_rated: Longs
    edges: Longs
    by_period: Floats
    by_age: Floats
    # Rows as wide as `features`, named below.
    lanes: Floats
    mood: Floats
    step_ridge: Floats
    step_smooth: Floats
    first: Floats
    moves: Floats
    expected: Floats
    levels: int
    centre: float
    spread: float
    raw_noise: float
    fitted_noise: float
    noise: float
    # A user's noise is shrunk towards everyone's as if by this many ratings.
    firmness: float
    listening: bool
    plain: bool
    wide: Width
    narrow: Width
    states: Width


# The rows of `Tables.lanes`: the users' prior, each class's share of a shift, and masks of eq. 2's user parameters,
# the item's bias, the shifts, and the terms beyond eq. 2.
BASE, GENEROSITY, RIDGE, SHARES, OWN, QUALITY, SHIFTS, BEYOND = range(8)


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
    def tables(self) -> Tables:
        items, people, calendar, ladder, layout = self.items, self.people, self.calendar, self.ladder, self.layout
        shares = layout.mask(layout.shifts)
        shares[layout.shifts] *= ladder.start.sum(axis=1)
        masks = (
            layout.mask(USER_BIAS, layout.factors),
            layout.mask(ITEM_BIAS),
            layout.mask(layout.shifts),
            layout.mask(ITEM_BIAS, slice(layout.narrow, None)),
        )
        lanes = np.array([people.base, people.generosity, 1 / people.variance, shares, *masks], np.float32)
        return Tables(
            items.alpha,
            items.by_level,
            items.features,
            items.doubt,
            items.first_rated,
            calendar.edges,
            calendar.period,
            calendar.age,
            lanes,
            people.mood,
            people.side.ridge,
            people.side.smooth,
            ladder.first,
            ladder.moves,
            ladder.expected,
            layout.levels,
            self.centre,
            self.spread,
            people.raw_noise,
            people.fitted_noise,
            people.noise,
            8.0 if Term.NOISE in self.settings.terms else 1e12,
            self.listening,
            self.settings.plain,
            layout.wide_width,
            layout.narrow_width,
            layout.state_width,
        )

    @cached_property
    def mean_shift(self) -> Floats:
        """Each item's shift, averaged over the classes."""
        shift: Floats = self.items.features[:, self.layout.shifts] @ self.tables.lanes[SHARES, self.layout.shifts]
        return shift

    @cached_property
    def quality(self) -> Floats:
        return np.ascontiguousarray(self.items.features[:, ITEM_BIAS])
