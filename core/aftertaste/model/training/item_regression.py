"""What items have in common: the prior of an item's quality or shift, from what is known without its ratings.

    quality = intercept + popularity terms + traits . w + the effects of its categories, words and attributes + own
    shift   = intercept + general terms                 + the effects of its categories, words and attributes + own

Each group of effects, and `own`, has a variance learned from the ratings by MacKay's fixed point. So a thin or unseen
item borrows from its like as far as that has proved true on this site.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator, cg

from aftertaste.model.data.tags import Matrix, Tags
from aftertaste.model.kernels.arrays import Bools, Floats, Longs
from aftertaste.model.kernels.solver import PINNED

# The groups of effects. The intercept's variance is fixed.
INTERCEPT, GENERAL, TRAITS, CATEGORIES, WORDS, TEXTS, NUMBERS, GROUPS = range(8)
FIRST_VARIANCES = np.array([1, 0.01, 0.01, 0.02, 0.003, 0.02, 0.003], np.float32)
_LEAST_VARIANCE = 1e-7


@dataclass(frozen=True)
class Design:
    """Items, and the unknown item, by effects: an intercept, general columns, traits, and then tags."""

    dense: Floats
    tags: Matrix
    by_tag: Matrix
    group: Longs

    @classmethod
    def of(cls, general: list[np.ndarray], traits: Floats | None, tags: Tags) -> Design:
        columns = [np.ones_like(general[0]), *general, *([] if traits is None else traits.T)]
        sizes = [1, len(general), len(columns) - 1 - len(general), tags.categories]
        dense = np.column_stack(columns).astype(np.float32, copy=False)
        return cls(
            dense, tags.matrix, Matrix(tags.matrix.T), np.append(np.repeat(np.arange(WORDS), sizes), WORDS + tags.kinds)
        )

    def explain(self, effects: Floats) -> Floats:
        split = self.dense.shape[1]
        explained: Floats = self.dense @ effects[:split] + self.tags @ effects[split:]
        return explained

    def collect(self, values: Floats) -> Floats:
        return np.concatenate([values @ self.dense, self.by_tag @ values])

    def variance(self, effect_variances: Floats) -> Floats:
        """The variance of `explain`, given independent variances of the effects."""
        split = self.dense.shape[1]
        variance: Floats = (
            np.square(self.dense) @ effect_variances[:split] + self.tags.power(2) @ effect_variances[split:]
        )
        return variance


@dataclass(frozen=True)
class Regression:
    """The effects, their posterior variances, and the groups' prior variances."""

    design: Design
    effects: Floats
    effect_variances: Floats
    group_variances: Floats

    @property
    def tag_effects(self) -> Floats:
        return self.effects[self.design.dense.shape[1] :]


def regress(
    design: Design, evidence: np.ndarray, weight: np.ndarray, variances: Floats, start: Floats | None
) -> Regression:
    """Ridge regression of `evidence`, by conjugate gradients, and the groups' next variances."""
    ridge = 1 / variances[design.group]
    seen = np.concatenate(
        [np.einsum("i,ij,ij->j", weight, design.dense, design.dense), design.by_tag.power(2) @ weight]
    )
    effect_variances = 1 / (seen + ridge)
    effects = conjugate_gradients(
        lambda x: design.collect(weight * design.explain(x)) + ridge * x,
        design.collect(weight * evidence),
        seen + ridge,
        # Later rounds go on from here, so a few steps are enough once there is a start.
        30 if start is None else 8,
        start,
    )
    squares = np.bincount(design.group, effects**2, GROUPS)
    freedom = np.bincount(design.group, seen * effect_variances, GROUPS)
    learned = next_variance(squares, freedom, variances)
    learned[INTERCEPT] = variances[INTERCEPT]
    return Regression(design, effects, effect_variances, learned)


def conjugate_gradients(
    times: Callable[[Floats], np.ndarray], right: Floats, diagonal: Floats, steps: int, start: Floats | None = None
) -> Floats:
    """Solve `times(x) = right`, roughly. The matrix's `diagonal` preconditions it."""
    shape = (len(right), len(right))
    system, rough = (
        LinearOperator(shape, times, dtype=np.float32),
        LinearOperator(shape, lambda x: x / diagonal, dtype=np.float32),
    )
    return np.asarray(cg(system, right, start, rtol=1e-4, maxiter=steps, M=rough)[0], np.float32)


def next_variance(squares: ArrayLike, freedom: ArrayLike, variance: Floats | np.float32) -> Floats:
    """MacKay's update, the sum of squares over the degrees of freedom used, held back when there are few."""
    learned: Floats = np.clip(
        np.add(squares, variance / 2) / (np.maximum(freedom, 0) + 1 / 2), _LEAST_VARIANCE, 4
    ).astype(np.float32)
    return learned


def is_free(variance: Floats) -> Bools:
    """Which columns are fitted. The others are pinned to their prior mean by a variance of almost nothing."""
    return variance > 10 / PINNED
