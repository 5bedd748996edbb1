"""What training learns: everything that a user's history is read against. Nothing here belongs to one user.

Ratings are standardised, as (rating - centre) / spread. Item tables end with one more row than there are items: the
unknown item's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import Layout, Masks, Widths
from aftertaste.model.served.level_model import LevelModel
from aftertaste.model.settings import Settings


class Items(NamedTuple):
    # Eq. 2: [states] and [items + 1, states, narrow].
    alpha: Floats
    by_level: Floats
    # What does not depend on the level [items + 1, wide], and the posterior variance of its narrow columns.
    features: Floats
    variance: Floats
    counts: Nums
    first_rated: Longs

    @property
    def starts(self) -> Longs:
        """Item i has `starts[i + 1] - starts[i]` ratings."""
        return np.append(0, np.cumsum(self.counts[:-1], dtype=np.int64))


class UserPrior(NamedTuple):
    """The normal prior of a user's weights."""

    # The mean is `base`, with `bias_slopes` times the average features of the user's items added to the bias.
    base: Floats
    bias_slopes: Floats
    variance: Floats
    # The penalties on how a user's eq. 2 parameters move between levels.
    level_steps: Side


class Noise(NamedTuple):
    # The mean squared residual before the user's weights are fitted, and after.
    raw: float
    fitted: float
    # The variance of a rating's noise, and relative to it that of the mood at each time scale.
    variance: float
    mood: Floats
    # A user's noise is shrunk towards everyone's as if by this many ratings.
    prior_ratings: float


class Calendar(NamedTuple):
    """The community's own effects: of the period, each with as many ratings, and of an item's age."""

    edges: Longs
    period: Floats
    age: Floats


class Tables(NamedTuple):
    """`Parameters`, and what follows from them, in the form that kernels take."""

    items: Items
    calendar: Calendar
    user_prior: UserPrior
    noise: Noise
    masks: Masks
    widths: Widths
    # Where each level lies, and the column of the first class's shift.
    position: Floats
    first_shift: int
    centre: float
    spread: float


@dataclass(frozen=True)
class Parameters:
    settings: Settings
    centre: float
    spread: float
    items: Items
    calendar: Calendar
    user_prior: UserPrior
    noise: Noise
    level_model: LevelModel

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.settings)

    @cached_property
    def tables(self) -> Tables:
        return Tables(
            items=self.items,
            calendar=self.calendar,
            user_prior=self.user_prior,
            noise=self.noise,
            masks=self.layout.masks,
            widths=self.layout.widths,
            position=self.level_model.prior.position,
            first_shift=self.layout.shifts.start,
            centre=self.centre,
            spread=self.spread,
        )
