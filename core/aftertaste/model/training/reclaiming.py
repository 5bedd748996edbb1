"""Taking back from the factors what belongs to the levels.

A fit's first rounds hold levels to their prior. Where many people join with experience, a factor meanwhile learns how
high each one's level is, and EM never undoes that: levels then only count ratings, and shifts stay tiny.
"""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Nums

# The factors must explain this share of the shifts, and move standardised ratings by this much in that direction.
_LEAST_SHARE, _LEAST_EFFECT = 0.05, 0.05


def reclaim(factors: Floats, shift: Floats, counts: Nums, user_variance: Floats) -> float:
    """Remove from the items' `factors`, in place, the one direction that resembles their `shift`.

    Returns the variance among users that it held, in squared spans of the levels, or 0 if there is no such direction.
    """
    weight = counts / counts.sum()
    centred, target = factors - weight @ factors, shift - weight @ shift
    gram = (centred.T * weight) @ centred
    blend = np.linalg.solve(gram + 1e-4 * np.eye(len(gram)), (weight * target) @ centred)
    explained = float(blend @ gram @ blend)
    if explained <= _LEAST_SHARE * (weight @ target**2):
        return 0.0
    loading = gram @ blend / explained
    held = float(loading**2 @ user_variance)
    if held * explained < _LEAST_EFFECT**2:
        return 0.0
    factors -= np.outer(centred @ blend, loading)
    return held
