"""From a finished fit to a model: eq. 2's rows at each level, the intervals, and what the corrections need."""

from dataclasses import replace

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import local
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import aligned, width_of
from aftertaste.model.kernels.solver import accumulate
from aftertaste.model.kernels.sweeps import Side
from aftertaste.model.served.layout import curve_basis
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.served.parameters import Items, Parameters
from aftertaste.model.served.shifts import Uncertainty
from aftertaste.model.served.terms import Corrections, smooth_drift, usual_weights
from aftertaste.model.served.time_features import AGES, PERIODS
from aftertaste.model.training.em import EM
from aftertaste.model.training.user_priors import level_step_penalties
from aftertaste.model.training.user_step import RESIDUAL, WEIGHT, Expectations
from aftertaste.values import EARLIEST

_DEBUT_SHRINK = 50


def export_model(fit: EM, categories: Categories, scale: Scale) -> BayesianModel:
    parameters = replace(fit.parameters, items=_with_rows_by_level(fit))
    layout, counts = parameters.layout, parameters.items.counts
    sums = fit.expectations.total(_item_sums)
    means = np.where(counts > 0, sums[:, -1] / np.maximum(counts, 1), parameters.centre).astype(np.float32)[:-1]
    drift = smooth_drift(sums[:, :PERIODS], sums[:, PERIODS:-1])
    tag_ratings = fit.design.by_tag @ counts.astype(np.float32)
    rarity = (np.log((counts.sum() + 1) / (tag_ratings + 1)) / 6) ** 2
    rarity[: fit.tags.categories] = 1
    corrections = Corrections(usual_weights(parameters.settings.terms), drift, rarity.astype(np.float32), *_debut(fit))
    average, masks = fit.statistics.weights / counts.sum(), layout.masks
    return BayesianModel(
        scale=scale,
        categories=categories,
        means=means,
        typical_levels=np.zeros(len(means), np.float32),
        progression=fit.levels.progression,
        check=fit.levels.check,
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


def _debut(fit: EM) -> tuple[Floats, int]:
    """`Corrections.debut`: how far items rated at up to each age, lately, lie above an unrated item with their tags."""
    assert fit.regression is not None
    quality = fit.parameters.items.features[:, ITEM_BIAS]
    beyond = quality - quality[-1] - fit.design.tags @ fit.regression.tag_effects
    counts, sums = fit.expectations.total(_by_age, beyond).cumsum(axis=1)
    latest = max(fit.expectations.gather(lambda each: int(each.shard.timelines.time.max(initial=EARLIEST))))
    return (sums / (counts + _DEBUT_SHRINK)).astype(np.float32), latest


def _by_age(expectations: Expectations, by_item: Floats) -> Doubles:
    shard = expectations.shard
    lately = shard.period >= PERIODS // 2
    age, values = shard.age[lately], by_item[shard.timelines.item[lately]]
    return np.array([np.bincount(age, minlength=AGES), np.bincount(age, values, AGES)])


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


def _with_rows_by_level(fit: EM) -> Items:
    items, layout = fit.parameters.items, fit.parameters.layout
    bias = items.features[:, : layout.narrow] @ curve_basis(layout, fit.levels.model.prior.position).T
    # What all items gain or lose at a level is alpha's.
    alpha = (items.counts @ bias / items.counts.sum()).astype(np.float32)
    rows = aligned(len(bias), layout.states, layout.narrow)
    rows[:, :, USER_BIAS], rows[:, :, ITEM_BIAS] = 1, bias - alpha
    rows[:, :, layout.factors] = items.features[:, None, layout.factors]
    if fit.levels.progression:
        # The factors move as far as the residuals at each level call for.
        side = level_step_penalties(layout, fit.estimates.item_prior.variance, fit.parameters.noise.variance, None)
        steps = fit.expectations.by_items(_equations_by_level, _solved_by_level, items.starts, side, layout.levels)
        rows[:-1].reshape(-1, layout.classes, layout.levels, layout.narrow)[:] += np.concatenate(steps)[:, None]
    return items._replace(alpha=alpha, by_level=rows)


def _equations_by_level(expectations: Expectations, first: int, last: int, side: Side, levels: int) -> Floats:
    t = expectations.shard.timelines
    starts, among = local(t.by_item[0], first, last)
    rows = t.by_item[1][among]
    residual = expectations.records.ravel().take(rows * np.int64(expectations.records.shape[1]) + RESIDUAL)
    return accumulate(
        starts,
        t.raters[among],
        expectations.shard.path.take(rows),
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
    _add_by_period(t.item, expectations.shard.period, expectations.records, sums)
    sums[:-1, -1] = t.item_sums
    return sums


@kernel
def _add_by_period(item: Nums, period: Levels, records: Floats, sums: Floats) -> None:
    for row in range(len(item)):
        at, when = np.uint32(item[row]), np.uint8(period[row])
        sums[at, when] += records[row, WEIGHT]
        sums[at, PERIODS + when] += records[row, WEIGHT] * records[row, RESIDUAL]


def _uncertainty(fit: EM) -> Uncertainty:
    assert fit.regression is not None
    variance, spread = fit.estimates.variances[:, ITEM_BIAS], np.float32(fit.parameters.spread)
    # An item leans on its prior mean, and so inherits that mean's error, as far as its own ratings leave it unsure.
    borrowed = np.minimum(variance / fit.estimates.item_prior.variance[ITEM_BIAS], 1)
    return Uncertainty(
        quality=np.sqrt(variance + fit.design.variance(fit.regression.effect_variances) * borrowed**2),
        own=fit.levels.own_error / spread,
        shared=fit.levels.shared_error / spread,
        span=fit.levels.span_error,
    )


def _tag_effects(fit: EM) -> Floats:
    assert fit.regression is not None
    layout = fit.parameters.layout
    effects = np.zeros((fit.design.tags.shape[1], layout.narrow), np.float32)
    effects[:, ITEM_BIAS] = fit.regression.tag_effects
    effects[:, layout.shifts] = fit.levels.tag_effects / fit.parameters.spread
    return effects
