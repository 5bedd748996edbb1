"""Lists of people. Each argument has an entry for every member, and the results index those."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums

_A_LEVEL_APART = 0.25  # in units of the cosine between two tastes
_HALF_KNOWN = 10  # the ratings at which half of an apparent likeness of taste is believed


def experts(level: Levels, confidence: Floats | None, ratings: Nums, least: int) -> Longs:
    """Those with at least `least` ratings, by level, and within it by how sure the level is and how much they rated."""
    rows = np.flatnonzero(ratings >= max(least, 1))
    sure = 1 if confidence is None else confidence[rows]
    return rows[np.lexsort((-sure * np.log1p(ratings[rows]), -level[rows]))]


def closest_members(
    own_level: int, own_taste: Floats, level: Levels, taste: Floats, ratings: Nums, count: int
) -> tuple[Longs, Floats]:
    """The `count` nearest in level and taste, and their likeness: at most 1, for the same level and taste."""
    if not len(level):
        return np.zeros(0, np.int64), np.zeros(0, np.float32)
    # The angle, since by distance everyone is nearest to the people of whom least is known.
    lengths = np.sqrt(np.einsum("ud,ud->u", taste, taste) * (own_taste @ own_taste))
    cosine = np.einsum("ud,d->u", taste, own_taste) / np.maximum(lengths, 1e-12)
    likeness = cosine * ratings / (ratings + _HALF_KNOWN) - _A_LEVEL_APART * np.abs(level - own_level)
    count = min(count, len(level))
    rows = np.flatnonzero(likeness >= np.partition(likeness, -count)[-count])
    rows = rows[np.argsort(-likeness[rows], kind="stable")[:count]]
    return rows, likeness[rows].astype(np.float32)
