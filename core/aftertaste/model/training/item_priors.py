"""The items' prior, refitted each round from their posteriors."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.served.layout import Layout
from aftertaste.model.training.item_regression import FIRST_VARIANCES, INTERCEPT, Design, Shared, next_variance, share

_THIN = 15
_NONE = 1e-5
# On little data the estimate can fall to nothing, and would then stay there.
_LEAST_QUALITY_VARIANCE = 0.04
# The variances of a faint shift: an item's own, and by `sharing`'s groups.
_FAINT, _FAINT_GROUPS = 0.004, np.array([1, 0.01, 0.005, 0.005, 0.0001], np.float32)


@dataclass(frozen=True)
class ItemPrior:
    """`own`: the variance of each lane about its mean. `groups`: for quality and each shift, `sharing`'s variances."""

    own: Floats
    groups: Floats

    @classmethod
    def initial(cls, layout: Layout) -> ItemPrior:
        own = np.full(layout.solved, 1 / PINNED, np.float32)
        own[ITEM_BIAS], own[layout.factors], own[layout.shifts], own[layout.bends] = 0.15, 0.1, 0.05, 0.005
        return cls(own, np.tile(FIRST_VARIANCES, (1 + layout.classes, 1)))

    def bending(self, layout: Layout, allowed: bool) -> ItemPrior:
        """Levels that only count ratings cannot tell a bent curve from an item's quality, so curves stay straight."""
        own = self.own.copy()
        own[layout.bends] = (
            np.where(self.free, own, ItemPrior.initial(layout).own)[layout.bends] if allowed else 1 / PINNED
        )
        return ItemPrior(own, self.groups)

    def with_shifts_bounded(self, layout: Layout, progression: bool) -> ItemPrior:
        """Never below `_FAINT`, where a variance of zero would promise shifts of exactly zero.

        Without progression never above it either: large shifts could only be fitting light against heavy raters.
        """
        own, groups, bound = self.own.copy(), self.groups.copy(), np.maximum if progression else lambda _, faint: faint
        own[layout.shifts], groups[1:] = bound(own[layout.shifts], _FAINT), bound(groups[1:], _FAINT_GROUPS)
        groups[1:, INTERCEPT] = 1 if progression else _NONE
        return ItemPrior(own, groups)

    @property
    def free(self) -> np.ndarray:
        return self.own > 10 / PINNED


def shared_lanes(layout: Layout) -> list[int]:
    return [ITEM_BIAS, *range(layout.shifts.start, layout.shifts.stop)]


def refit_item_prior(
    layout: Layout,
    prior: ItemPrior,
    design: Design,
    counts: Nums,
    centres: Floats,
    means: Floats,
    variances: Floats,
    earlier: list[Shared] | None,
) -> tuple[ItemPrior, list[Shared]]:
    """Moves the prior means `centres`, and the posterior `means` with them, in place."""
    fitted = []
    for n, lane in enumerate(shared_lanes(layout)):
        # Dividing the prior out of the posterior leaves what the item's own ratings say, and how firmly.
        trust = np.maximum(1 - variances[:, lane] / prior.own[lane], 0)
        evidence = centres[:, lane] + (means[:, lane] - centres[:, lane]) / np.maximum(trust, 1e-6)
        shared = share(
            design, evidence, trust / prior.own[lane], prior.groups[n], earlier[n].effects if earlier else None
        )
        centres[:, lane] = design.explain(shared.effects)
        means[:, lane] = centres[:, lane] + trust * (evidence - centres[:, lane])
        if lane == ITEM_BIAS:
            # A thin item's quality is mostly the noise of its few ratings, and explaining those by it would overfit.
            design = design.for_shifts((means[:, lane] * counts**2.0 / (counts**2.0 + _THIN**2)).astype(np.float32))
        fitted.append(shared)
    apart = means - centres
    freedom = len(means) - variances.sum(axis=0, dtype=np.float64) / prior.own
    own = np.where(
        prior.free, np.maximum(next_variance(np.einsum("ij,ij->j", apart, apart), freedom, prior.own), 1e-4), prior.own
    )
    own[ITEM_BIAS] = max(own[ITEM_BIAS], _LEAST_QUALITY_VARIANCE)
    return ItemPrior(own, np.stack([shared.variances for shared in fitted])), fitted
