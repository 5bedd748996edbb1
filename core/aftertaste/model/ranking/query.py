"""What is asked of a list, and what comes back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.events import NO_EVENTS, Events
from aftertaste.model.kernels.arrays import Bools, Floats, Nums


class Query(NamedTuple):
    """A page of one total order, which `limit` and `offset` do not change. Ties go to the lower item number."""

    limit: int = 10
    offset: int = 0
    allowed: Bools | None = None  # for each item of the live catalogue
    exclude: Nums | None = None
    candidates: Nums | None = None  # rank only these
    min_rating: float | None = None
    level: int | None = None  # as if the user were at this level, from 1
    variety: bool = False  # spread the list over categories
    events: Events = NO_EVENTS  # the user's, up to the moment asked about


class Ranked(NamedTuple):
    """A page, best first. It is short only when the items have run out."""

    item: Nums
    score: Floats
    predicted: Floats  # clipped to the scale
    reason: NDArray[np.int8]  # a `Reason`
    about: Nums  # the item, category or level that the reason names
