"""What the default model's next fit needs, besides the model, to go on from this one. No request reads it."""

from dataclasses import dataclass

from aftertaste.model.kernels.arrays import Floats, Halves


@dataclass(frozen=True)
class ItemPrior:
    # Of each column, about its prior mean.
    variance: Floats
    # Of each group of effects in the regression for the prior mean of quality.
    group_variances: Floats


@dataclass(frozen=True)
class ItemPosterior:
    """[items + 1, columns] each, with only the columns that a later fit reads."""

    means: Halves
    variances: Halves
    prior_means: Halves


@dataclass(frozen=True)
class ShiftPrior:
    # The variance of a shift about what items like it have, and of each group of effects in the regression for that.
    own: float
    groups: Floats


@dataclass(frozen=True)
class LevelsWarmStart:
    # Whether levels and shifts were fitted together.
    refined: bool
    shift_prior: ShiftPrior
    # The time of the latest rating.
    latest: int


@dataclass(frozen=True)
class WarmStart:
    item_prior: ItemPrior
    items: ItemPosterior
    # Where the next trial starts. `items` has seen the held-out ratings, and would flatter it.
    trial_items: ItemPosterior
    # The length that each item's traits had before they were scaled to 1.
    trait_lengths: Floats
    # How many ratings were fitted: this time, and at the last fit from nothing.
    ratings: int
    cold_ratings: int
    levels: LevelsWarmStart
