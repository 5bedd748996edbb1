"""Where a fit with several classes of progression starts.

From a random start the factors take the classes' differences for fixed tastes. So a model with one class is fitted
first, and people are grouped by how their ratings change as they go on, which a fixed taste cannot explain.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.linalg import svds

from aftertaste.model.kernels.arrays import Doubles, Floats
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_step import POSTERIOR, RESIDUAL, WEIGHT, Expectations

_SHIFT_VARIANCE = 0.3


def split_into_classes(
    expectations: Shards[Expectations], parameters: Parameters, means: Floats, layout: Layout
) -> Floats:
    """The items' solved columns in `layout`, from a one-class fit's `means`."""
    scores, sizes = (
        sparse.vstack(pieces, format="csr") for pieces in zip(*expectations.gather(_changes, parameters), strict=True)
    )
    common = scores.sum(axis=0) / (sizes.sum(axis=0) + 1 / _SHIFT_VARIANCE)
    scores = scores - sizes @ sparse.diags_array(common)
    apart = np.zeros((len(means), layout.classes), np.float32)
    if min(scores.shape) > 2 * layout.classes and abs(scores).sum() > 0:
        damp = [sparse.diags_array((sizes.sum(axis=axis) + 10) ** -0.5) for axis in (1, 0)]
        users = svds(damp[0] @ scores @ damp[1], layout.classes - 1, random_state=parameters.settings.seed)[0]
        group = vq(users, kmeans(users, layout.classes, seed=parameters.settings.seed)[0])[0]
        member = np.eye(layout.classes)[group]
        apart[:] = (scores.T @ member) / (sizes.T @ member + 1 / _SHIFT_VARIANCE)
        apart -= apart.mean(axis=1, keepdims=True)
    # The factors give back what they had taken of the difference.
    root = np.sqrt(parameters.items.counts)[:, None]
    factors = means[:, parameters.layout.factors]
    taken = np.linalg.lstsq(factors * root, apart * root, rcond=1e-3)[0]
    clean = factors @ taken
    directions = np.linalg.svd(taken, full_matrices=False)[0][:, : layout.classes - 1]
    columns = np.zeros((len(means), layout.solved), np.float32)
    columns[:, ITEM_BIAS], columns[:, layout.factors] = (
        means[:, ITEM_BIAS],
        factors - factors @ directions @ directions.T,
    )
    columns[:, layout.shifts] = common[:, None] + apart + clean
    return columns


def _changes(expectations: Expectations, parameters: Parameters) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Sampled users by items: how far along in their own history they were, times the rating's change, and squared.

    The fitted levels' part is put back, since with opposite classes the levels may have sorted people by class.
    """
    t, records = expectations.shard.timelines, expectations.records

    def within_users(values: Floats) -> Doubles:
        centred: Doubles = values - (np.bincount(t.user, values, t.users) / np.maximum(t.counts, 1))[t.user]
        return centred

    climbed = within_users(
        records[:, POSTERIOR : POSTERIOR + parameters.layout.levels] @ parameters.level_prior.position
    )
    along = within_users(parameters.level_prior.mean_position[expectations.shard.timing.before])
    change, weighted = records[:, RESIDUAL] + climbed * parameters.mean_shift[t.item], records[:, WEIGHT] * along

    def matrix(values: Doubles) -> sparse.csr_array:
        return sparse.csr_array((values, t.item, t.starts), shape=(t.users, t.items + 1))[expectations.shard.sampled]

    return matrix(weighted * change), matrix(weighted * along)
