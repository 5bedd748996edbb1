"""Items' traits: where each stands among the others by who rated it, whatever they thought of it.

They are the leading singular vectors of the who-rated-what matrix, damped by how much each user and item has. An item
with one rating has traits too, which is where learned factors have nothing.
"""

import numpy as np
from scipy import sparse

from aftertaste.model.data.ratings import Timelines, local
from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.model.kernels.jit import spread
from aftertaste.model.served.layout import DESCRIBING
from aftertaste.model.training.shards import Shards

_DAMPING = 5
_COLD_ROUNDS = 8
_TRAITS = DESCRIBING - 1


def find_traits(
    shards: Shards[Timelines], counts: Nums, seed: int, start: Floats | None, threads: int | None
) -> Floats:
    """[items, traits] by subspace iteration. From a `start` it takes one step, and keeps the axes as they were."""
    damp = ((counts + _DAMPING) ** -0.5).astype(np.float32)[:, None]
    # The very first singular vector says only how popular an item is.
    popular = counts[:, None] * damp
    popular = (popular / np.linalg.norm(popular)).astype(np.float32)
    vectors = (
        np.random.default_rng(seed).standard_normal((len(counts), _TRAITS), np.float32) if start is None else start
    )
    for _ in range(_COLD_ROUNDS if start is None else 1):
        vectors = _orthonormal(vectors - popular @ (popular.T @ vectors))
        vectors = shards.total(_through_raters, vectors * damp, threads) * damp
    vectors -= popular @ (popular.T @ vectors)
    if start is None:
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1]
    # One step scaled each axis by its singular value squared.
    return np.asarray(vectors / np.sqrt(np.maximum(np.linalg.norm(vectors, axis=0), 1e-6)), np.float32)


def _orthonormal(vectors: Floats) -> Floats:
    """By Cholesky, which leaves vectors that are already orthogonal pointing as they did."""
    gram = (vectors.T @ vectors).astype(np.float64)
    lower = np.linalg.cholesky(gram + (1e-5 * gram.diagonal().max() + 1e-12) * np.eye(len(gram)))
    result: Floats = vectors @ np.linalg.inv(lower).T.astype(np.float32)
    return result


def _through_raters(shard: Timelines, vectors: Floats, threads: int | None) -> Floats:
    """For each item, the sum over its raters of the damped sum of their items' vectors."""
    ones = np.ones(len(shard), np.float32)

    def summed(starts: np.ndarray, columns: Nums, table: Floats) -> Floats:
        def job(first: int, last: int) -> Floats:
            own, rows = local(starts, first, last)
            entries = (ones[rows], columns[rows], own.astype(np.int32))
            return np.asarray(sparse.csr_array(entries, shape=(last - first, len(table))) @ table, np.float32)

        return np.concatenate(spread(job, starts, threads))

    tastes = summed(shard.starts, shard.item, vectors) / (shard.counts + _DAMPING).astype(np.float32)[:, None]
    return summed(shard.by_item[0], shard.raters, tastes)
