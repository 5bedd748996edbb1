"""From a finished fit to a model: the last per-level step, the intervals, and what the corrections need."""

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import local
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Floats, Levels, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.simd import width_of
from aftertaste.model.kernels.solver import accumulate
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.served.shifts import Uncertainty
from aftertaste.model.served.terms import Corrections, smooth_drift, usual_weights
from aftertaste.model.served.time_features import PERIODS
from aftertaste.model.training.em import EM
from aftertaste.model.training.user_priors import level_step_penalties
from aftertaste.model.training.user_step import RESIDUAL, WEIGHT, Expectations

# The fit takes the levels' posterior as known. On planted data that understates a shift's variance by about this much,
_LEVELS_UNSURE = 1.15
# and the span between level 1 and level E comes out within about this share of the truth.
_SPAN_UNSURE = 0.05


def export_model(fit: EM, categories: Categories, scale: Scale) -> BayesianModel:
    parameters, layout, counts = fit.parameters, fit.parameters.layout, fit.parameters.items.counts
    if parameters.use_emissions:
        _let_factors_move(fit)
    sums = fit.expectations.total(_item_sums)
    means = np.where(counts > 0, sums[:, -1] / np.maximum(counts, 1), parameters.centre).astype(np.float32)[:-1]
    drift = smooth_drift(sums[:, :PERIODS], sums[:, PERIODS:-1])
    tag_ratings = fit.design.by_tag @ counts.astype(np.float32)
    rarity = (np.log((counts.sum() + 1) / (tag_ratings + 1)) / 6) ** 2
    rarity[: fit.tags.categories] = 1
    corrections = Corrections(usual_weights(parameters.settings.terms), drift, rarity.astype(np.float32))
    average, masks = fit.statistics.weights / counts.sum(), layout.masks
    return BayesianModel(
        scale=scale,
        categories=categories,
        means=means,
        progression=fit.estimates.test.found,
        parameters=parameters,
        corrections=corrections,
        uncertainty=_uncertainty(fit),
        tagged=categories.names[: fit.tags.categories],
        tags=fit.tags,
        tag_effects=_tag_effects(fit),
        average_row=(average * masks.eq2_user + masks.quality)[: layout.narrow].astype(np.float32),
        average_preferences=(average * masks.beyond_eq2 - masks.quality).astype(np.float32),
        taste_scale=_taste_scale(parameters),
    )


def _taste_scale(parameters: Parameters) -> Floats:
    """Each feature's spread over the ratings, so that a distance between tastes is one between predictions."""
    features, shares = (
        parameters.items.features,
        (parameters.items.counts / parameters.items.counts.sum()).astype(np.float32),
    )
    variance = np.einsum("i,ij,ij->j", shares, features, features) - (shares @ features) ** 2
    scale: Floats = (
        np.sqrt(np.maximum(variance, 0)) * (1 - parameters.layout.masks.shifts) * np.float32(parameters.spread)
    )
    return scale


def _let_factors_move(fit: EM) -> None:
    """Eq. 2's item factors at each level: the level-free ones, plus what the residuals at that level call for."""
    parameters, layout = fit.parameters, fit.parameters.layout
    side = level_step_penalties(layout, fit.estimates.item_prior.variance, parameters.noise.variance, None)
    steps = np.concatenate(
        fit.expectations.by_items(_equations_by_level, _solved_by_level, parameters.items.starts, side, layout.levels)
    )
    parameters.items.by_level[:-1].reshape(-1, layout.classes, layout.levels, layout.narrow)[:] += steps[:, None]


def _equations_by_level(expectations: Expectations, first: int, last: int, side: Side, levels: int) -> Floats:
    t = expectations.shard.timelines
    starts, among = local(t.by_item[0], first, last)
    rows = t.by_item[1][among]
    residual = expectations.records.ravel().take(rows * np.int64(expectations.records.shape[1]) + RESIDUAL)
    return accumulate(
        starts,
        t.raters[among],
        expectations.path.take(rows),
        residual,
        np.zeros(levels, np.float32),
        expectations.rows,
        width_of(expectations.rows),
    )


def _solved_by_level(equations: Floats, first: int, last: int, side: Side, levels: int) -> Floats:
    steps = np.empty((last - first, levels, len(side.ridge)), np.float32)
    side.solve(equations, steps)
    return steps


def _item_sums(expectations: Expectations) -> Floats:
    """For each item: weights by period, weighted residuals by period, and the sum of its ratings."""
    t = expectations.shard.timelines
    sums = np.zeros((t.items + 1, 2 * PERIODS + 1), np.float32)
    _add_by_period(t.item, expectations.shard.timing.period, expectations.records, sums)
    sums[:-1, -1] = t.item_sums
    return sums


@kernel
def _add_by_period(item: Nums, period: Levels, records: Floats, sums: Floats) -> None:
    for row in range(len(item)):
        at, when = np.uint32(item[row]), np.uint8(period[row])
        sums[at, when] += records[row, WEIGHT]
        sums[at, PERIODS + when] += records[row, WEIGHT] * records[row, RESIDUAL]


def _uncertainty(fit: EM) -> Uncertainty:
    layout, own = fit.parameters.layout, fit.estimates.item_prior.variance
    columns = layout.regressed
    variances = fit.estimates.variances[:, columns]
    # An item leans on its prior mean, and so inherits that mean's error, as far as its own ratings leave it unsure.
    inherited = (
        np.column_stack([regression.design.variance(regression.effect_variances) for regression in fit.regressions])
        * np.minimum(variances / own[columns], 1) ** 2
    )
    shares = fit.parameters.level_prior.start.sum(axis=1) ** 2 * np.float32(_LEVELS_UNSURE)
    return Uncertainty(
        np.sqrt(variances[:, 0] + inherited[:, 0]),
        np.sqrt(variances[:, 1:] @ shares),
        np.sqrt(inherited[:, 1:] @ shares),
        float(np.hypot(_SPAN_UNSURE, 1 - fit.estimates.test.confirmed)),
    )


def _tag_effects(fit: EM) -> Floats:
    layout = fit.parameters.layout
    effects = np.zeros((fit.design.tags.shape[1], layout.solved), np.float32)
    for column, regression in zip(layout.regressed, fit.regressions, strict=True):
        split = regression.design.dense.shape[1]
        # A tag reaches a shift through the item's quality too, which is a shift's last dense column.
        effects[:, column] = regression.effects[split:] + regression.effects[split - 1] * effects[:, ITEM_BIAS]
    return effects
