"""What a history is read against to find its levels. Nothing here belongs to one user.

A hidden Markov model whose state is a class and a level. The level never falls, and two things tell of it:

    rating   = quality_i + (generosity + shift_i) * position(e) + lasting_u . features_i + noise
    lateness_i of the item chosen = choices.centre + choices.slope * position(e) + lasting_u' + noise

The lasting weights are the user's own and have normal priors, so what someone was like from the start is not taken for
experience. Ratings are standardised, as (rating - centre) / spread.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.jit import step
from aftertaste.model.kernels.simd import Width, padded, top_bit

# The chance of a step up, and the noise, depend on the band that the number of ratings so far is in: 1, 2-3, 4-7, ...
BANDS = 12

# The columns of `LevelModel.items`. The first `FEATURES` have lasting weights. An item with no ratings has a row of
# zeros, and tells nothing.
RATED, QUALITY, SHIFT, FIRST_TASTE = range(4)
FEATURES = 6
TASTES = slice(FIRST_TASTE, FEATURES)
QUALITY_VARIANCE, LATENESS, COLUMNS = range(FEATURES, FEATURES + 3)


class LevelPrior(NamedTuple):
    # [classes, levels]: where people start.
    start: Floats
    # [BANDS, levels - 1]: the chance of a step up before each further rating.
    hazard: Floats
    # [levels]: rising, spanning 1, and averaging 0 over the ratings, which keeps quality and shift apart.
    position: Floats


class Choices(NamedTuple):
    centre: float
    slope: float
    noise: float
    lasting_variance: float


NO_CHOICES = Choices(centre=0.0, slope=0.0, noise=1.0, lasting_variance=0.0)


class LevelModel(NamedTuple):
    centre: float
    spread: float
    prior: LevelPrior
    choices: Choices
    # [items + 1, COLUMNS] and [items + 1, classes]. The last row is the unknown item's. SHIFT is the classes' mean.
    items: Floats
    shifts: Floats
    generosity: float
    # [COLUMNS] and [BANDS]
    lasting_variance: Floats
    noise: Floats

    @property
    def width(self) -> Width:
        """Of a padded row of states."""
        return (0,) * padded(self.prior.start.size)


@step
def band_of(ratings: int) -> int:
    return min(top_bit(max(ratings, 1)), BANDS - 1)


@step
def share_of_shift(position: float, first: float, is_own_class: bool, classes: int) -> np.float32:
    """How much of a class's shift applies at a position. Classes start alike, at `first`, and part as they climb."""
    return np.float32((position - first) * is_own_class + first / classes)
