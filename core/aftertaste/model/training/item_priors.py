"""The items' prior, refitted each round from their posteriors."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.served.layout import Layout
from aftertaste.model.training.item_regression import (
    FIRST_VARIANCES,
    Design,
    Regression,
    is_free,
    next_variance,
    regress,
)
from aftertaste.model.warm_start import ItemPrior

# On little data the estimate can fall to nothing, and would then stay there.
_LEAST_QUALITY_VARIANCE = 0.04


def initial_item_prior(layout: Layout) -> ItemPrior:
    variance = np.full(layout.solved, 1 / PINNED, np.float32)
    variance[ITEM_BIAS], variance[layout.factors] = 0.15, 0.1
    return ItemPrior(variance, FIRST_VARIANCES)


def refit_item_prior(
    prior: ItemPrior, design: Design, prior_means: Floats, means: Floats, variances: Floats, earlier: Regression | None
) -> tuple[ItemPrior, Regression]:
    """Moves the `prior_means` of quality, and its posterior `means` with them, in place."""
    # Dividing the prior out of the posterior leaves what the item's own ratings say, and how firmly.
    reliability = np.maximum(1 - variances[:, ITEM_BIAS] / prior.variance[ITEM_BIAS], 0)
    centre = prior_means[:, ITEM_BIAS]
    evidence = centre + (means[:, ITEM_BIAS] - centre) / np.maximum(reliability, 1e-6)
    weight, start = reliability / prior.variance[ITEM_BIAS], earlier.effects if earlier else None
    regression = regress(design, evidence, weight, prior.group_variances, start)
    centre[:] = design.explain(regression.effects)
    means[:, ITEM_BIAS] = centre + reliability * (evidence - centre)

    apart = means - prior_means
    freedom = len(means) - variances.sum(axis=0, dtype=np.float64) / prior.variance
    learned = np.maximum(next_variance(np.einsum("ij,ij->j", apart, apart), freedom, prior.variance), 1e-4)
    variance = np.where(is_free(prior.variance), learned, prior.variance)
    variance[ITEM_BIAS] = max(variance[ITEM_BIAS], _LEAST_QUALITY_VARIANCE)
    return ItemPrior(variance, regression.group_variances), regression
