"""The items' prior, refitted each round from their posteriors."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.served.layout import Layout
from aftertaste.model.training.item_regression import (
    FIRST_VARIANCES,
    INTERCEPT,
    Design,
    Regression,
    is_free,
    next_variance,
    regress,
)
from aftertaste.model.warm_start import ItemPrior

_THIN = 15
_NONE = 1e-5
# On little data the estimate can fall to nothing, and would then stay there.
_LEAST_QUALITY_VARIANCE = 0.04
# The variances of a faint shift: an item's own, and by `item_regression`'s groups.
_FAINT, _FAINT_GROUPS = 0.004, np.array([1, 0.01, 0.005, 0.005, 0.0001], np.float32)


def initial_item_prior(layout: Layout) -> ItemPrior:
    variance = np.full(layout.solved, 1 / PINNED, np.float32)
    variance[ITEM_BIAS], variance[layout.factors], variance[layout.shifts] = 0.15, 0.1, 0.05
    variance[layout.bends] = 0.005
    return ItemPrior(variance, np.tile(FIRST_VARIANCES, (1 + layout.classes, 1)))


def with_bends(prior: ItemPrior, layout: Layout, allowed: bool) -> ItemPrior:
    """Levels that only count ratings cannot tell a bent curve from an item's quality, so curves stay straight."""
    variance = prior.variance.copy()
    released = np.where(is_free(variance), variance, initial_item_prior(layout).variance)
    variance[layout.bends] = released[layout.bends] if allowed else 1 / PINNED
    return ItemPrior(variance, prior.group_variances)


def with_shifts_bounded(prior: ItemPrior, layout: Layout, progression: bool) -> ItemPrior:
    """Never below `_FAINT`, where a variance of zero would promise shifts of exactly zero.

    Without progression never above it either: large shifts could only be fitting light against heavy raters.
    """
    variance, groups = prior.variance.copy(), prior.group_variances.copy()
    bound = np.maximum if progression else lambda _, faint: faint
    variance[layout.shifts], groups[1:] = bound(variance[layout.shifts], _FAINT), bound(groups[1:], _FAINT_GROUPS)
    groups[1:, INTERCEPT] = 1 if progression else _NONE
    return ItemPrior(variance, groups)


def refit_item_prior(
    layout: Layout,
    prior: ItemPrior,
    design: Design,
    counts: Nums,
    prior_means: Floats,
    means: Floats,
    variances: Floats,
    earlier: list[Regression],
) -> tuple[ItemPrior, list[Regression]]:
    """Moves `prior_means`, and the posterior `means` with them, in place."""
    fitted = []
    for n, column in enumerate(layout.regressed):
        # Dividing the prior out of the posterior leaves what the item's own ratings say, and how firmly.
        reliability = np.maximum(1 - variances[:, column] / prior.variance[column], 0)
        evidence = prior_means[:, column] + (means[:, column] - prior_means[:, column]) / np.maximum(reliability, 1e-6)
        regression = regress(
            design,
            evidence,
            reliability / prior.variance[column],
            prior.group_variances[n],
            earlier[n].effects if earlier else None,
        )
        prior_means[:, column] = design.explain(regression.effects)
        means[:, column] = prior_means[:, column] + reliability * (evidence - prior_means[:, column])
        if column == ITEM_BIAS:
            # A thin item's quality is mostly the noise of its few ratings, and explaining those by it would overfit.
            design = design.for_shifts((means[:, column] * counts**2.0 / (counts**2.0 + _THIN**2)).astype(np.float32))
        fitted.append(regression)
    apart = means - prior_means
    freedom = len(means) - variances.sum(axis=0, dtype=np.float64) / prior.variance
    variance = np.where(
        is_free(prior.variance),
        np.maximum(next_variance(np.einsum("ij,ij->j", apart, apart), freedom, prior.variance), 1e-4),
        prior.variance,
    )
    variance[ITEM_BIAS] = max(variance[ITEM_BIAS], _LEAST_QUALITY_VARIANCE)
    return ItemPrior(variance, np.stack([regression.group_variances for regression in fitted])), fitted
