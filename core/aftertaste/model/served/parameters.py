"""What training learns: everything that a user's history is read against. Nothing here belongs to one user.

Ratings are standardised, as (rating - centre) / spread. Item tables end with one more row than there are items: the
unknown item's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import Layout, Masks, Widths
from aftertaste.model.served.level_prior import Chain, LevelPrior
from aftertaste.model.settings import Settings, Term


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
    chain: Chain
    masks: Masks
    widths: Widths
    class_shares: Floats
    levels: int
    centre: float
    spread: float
    # A user's noise is shrunk towards everyone's as if by this many ratings.
    noise_prior_ratings: float
    use_emissions: bool


@dataclass(frozen=True)
class Parameters:
    settings: Settings
    centre: float
    spread: float
    items: Items
    calendar: Calendar
    user_prior: UserPrior
    noise: Noise
    level_prior: LevelPrior
    # Whether ratings inform the levels. Without progression, levels follow their prior alone.
    use_emissions: bool

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.settings)

    @cached_property
    def tables(self) -> Tables:
        prior = self.level_prior
        return Tables(
            items=self.items,
            calendar=self.calendar,
            user_prior=self.user_prior,
            noise=self.noise,
            chain=Chain(initial=prior.initial_row, transitions=prior.transitions, mean_position=prior.mean_position),
            masks=self.layout.masks,
            widths=self.layout.widths,
            class_shares=self.class_shares,
            levels=self.layout.levels,
            centre=self.centre,
            spread=self.spread,
            noise_prior_ratings=8.0 if Term.NOISE in self.settings.terms else 1e12,
            use_emissions=self.use_emissions,
        )

    @cached_property
    def class_shares(self) -> Floats:
        """A wide row that has, in the column of each class's shift, that class's share of the users."""
        shares = self.layout.mask()
        shares[self.layout.shifts] = self.level_prior.start.sum(axis=1)
        return shares

    @cached_property
    def mean_shift(self) -> Floats:
        """Each item's shift, averaged over the classes."""
        shift: Floats = self.items.features[:, self.layout.shifts] @ self.class_shares[self.layout.shifts]
        return shift

    @cached_property
    def quality(self) -> Floats:
        return np.ascontiguousarray(self.items.features[:, ITEM_BIAS])
