"""Where a fit with several classes of progression starts.

People are grouped by how their ratings change as they go on, which a lasting taste cannot explain.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.linalg import svds

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.training.levels.e_step import LATE, ONE, RATING, Expectations

_SHIFT_VARIANCE = 0.3


def first_class_shifts(expectations: Expectations, quality: Floats, classes: int, seed: int) -> Floats:
    """[items + 1, classes]"""
    t, records = expectations.histories.timelines, expectations.within
    along = records[:, LATE] * np.float32(expectations.rise)
    scores, sizes = (
        sparse.csr_array((values, t.item, t.starts), shape=(t.users, t.items + 1))
        for values in (along * (records[:, RATING] - records[:, ONE] * quality[t.item]), along**2)
    )
    common = scores.sum(axis=0) / (sizes.sum(axis=0) + 1 / _SHIFT_VARIANCE)
    scores = scores - sizes @ sparse.diags_array(common)
    apart = np.zeros((t.items + 1, classes), np.float32)
    if min(scores.shape) > 2 * classes and abs(scores).sum() > 0:
        damp = [sparse.diags_array((sizes.sum(axis=axis) + 10) ** -0.5) for axis in (1, 0)]
        users = svds(damp[0] @ scores @ damp[1], classes - 1, random_state=seed)[0]
        member = np.eye(classes)[vq(users, kmeans(users, classes, seed=seed)[0])[0]]
        apart[:] = (scores.T @ member) / (sizes.T @ member + 1 / _SHIFT_VARIANCE)
    return np.asarray(common[:, None] + apart - apart.mean(axis=1, keepdims=True), np.float32)
