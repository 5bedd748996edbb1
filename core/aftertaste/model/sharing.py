"""What items have in common: the prior of an item's quality or shift, from what is known without its ratings.

    value = intercept + popularity and quality terms + traits . w + its categories' effects + its words' effects + own

Each group of effects, and `own`, has a variance learned from the ratings by MacKay's fixed point. So a thin or unseen
item borrows from its like as far as that has proved true on this site.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from aftertaste.model.arrays import Floats
from aftertaste.model.tags import Matrix, Tags

# The groups of effects. The intercept's variance is fixed.
INTERCEPT, GENERAL, TRAITS, CATEGORIES, WORDS = range(5)
GROUPS = 5
FIRST_VARIANCES = np.array([1, 0.01, 0.01, 0.02, 0.003], np.float32)
# The dense columns: 1, popularity, its square, quality (0 when quality itself is explained), and then the traits.
QUALITY = 3
_LEAST_VARIANCE = 1e-7


@dataclass(frozen=True)
class Design:
    """Items, and the unknown item, by effects. Its quality column is filled in for each use."""

    dense: Floats
    tags: Matrix
    by_tag: Matrix
    group: np.ndarray

    @classmethod
    def of(cls, describing: Floats, tags: Tags) -> "Design":
        popularity = describing[:, :1]
        dense = np.hstack([np.ones_like(popularity), popularity, popularity**2 / 2, 0 * popularity, describing[:, 1:]])
        sizes = [1, QUALITY, describing.shape[1] - 1, tags.categories, len(tags.vocabulary)]
        return cls(dense, tags.matrix, Matrix(tags.matrix.T), np.repeat(np.arange(GROUPS), sizes))

    def explain(self, effects: Floats) -> Floats:
        split = self.dense.shape[1]
        explained: Floats = self.dense @ effects[:split] + self.tags @ effects[split:]
        return explained

    def collect(self, values: Floats) -> Floats:
        return np.concatenate([values @ self.dense, self.by_tag @ values])

    def variance(self, doubt: Floats) -> Floats:
        """The variance of `explain`, given independent variances of the effects."""
        split = self.dense.shape[1]
        variance: Floats = np.square(self.dense) @ doubt[:split] + self.tags.power(2) @ doubt[split:]
        return variance


@dataclass(frozen=True)
class Shared:
    """The effects, their posterior variances, and the groups' prior variances."""

    effects: Floats
    doubt: Floats
    variances: Floats


def share(design: Design, evidence: Floats, weight: Floats, variances: Floats, start: Floats | None) -> Shared:
    """Ridge regression of `evidence`, by conjugate gradients, and the groups' next variances."""
    ridge = 1 / variances[design.group]
    seen = np.concatenate(
        [np.einsum("i,ij,ij->j", weight, design.dense, design.dense), design.by_tag.power(2) @ weight]
    )
    size, doubt = len(ridge), 1 / (seen + ridge)
    system = LinearOperator(
        (size, size), lambda x: design.collect(weight * design.explain(x)) + ridge * x, dtype=np.float32
    )
    rough = LinearOperator((size, size), lambda x: doubt * x, dtype=np.float32)
    # Later rounds go on from here, so a few steps are enough once there is a start.
    effects, _ = cg(
        system, design.collect(weight * evidence), start, rtol=1e-4, maxiter=30 if start is None else 8, M=rough
    )
    squares = np.bincount(design.group, effects**2, GROUPS)
    freedom = np.bincount(design.group, seen * doubt, GROUPS)
    learned = next_variance(squares, freedom, variances)
    learned[INTERCEPT] = variances[INTERCEPT]
    return Shared(effects.astype(np.float32), doubt, learned)


def next_variance(squares: np.ndarray, freedom: np.ndarray, variance: Floats) -> Floats:
    """MacKay's update, the sum of squares over the degrees of freedom used, held back when there are few."""
    learned: Floats = np.clip((squares + variance / 2) / (np.maximum(freedom, 0) + 1 / 2), _LEAST_VARIANCE, 4).astype(
        np.float32
    )
    return learned
