"""What the default model's next fit needs, besides the model, to go on from this one. No request reads it."""

from dataclasses import dataclass

from aftertaste.model.kernels.arrays import Floats, Halves


@dataclass(frozen=True)
class ItemPrior:
    # Of each column, about its prior mean.
    variance: Floats
    # For quality and each shift, the variance of each group of effects in the regression for that mean.
    group_variances: Floats


@dataclass(frozen=True)
class ItemPosterior:
    """[items + 1, columns] each, with only the columns that a later fit reads."""

    means: Halves
    variances: Halves
    prior_means: Halves


@dataclass(frozen=True)
class ProgressionTest:
    found: bool = False
    # As a z-score.
    evidence: float = 0.0
    # How many ratings there were, or -1 before the first test.
    ratings: int = -1
    # How much of the shifts shows as change within people's own histories.
    confirmed: float = 1.0


@dataclass(frozen=True)
class WarmStart:
    item_prior: ItemPrior
    items: ItemPosterior
    # Where the next trial starts. `items` has seen the held-out ratings, and would flatter it.
    trial_items: ItemPosterior
    # The length that each item's traits had before they were scaled to 1.
    trait_lengths: Floats
    # How many ratings there were at the last fit from nothing.
    cold_ratings: int
    test: ProgressionTest
