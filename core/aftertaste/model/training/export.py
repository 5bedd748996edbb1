"""From a finished fit to a model: the last per-level step, the intervals, and what the corrections need."""

from dataclasses import replace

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
from aftertaste.model.served.parameters import BEYOND, OWN, QUALITY, SHIFTS, Knowledge
from aftertaste.model.served.shifts import Uncertainty
from aftertaste.model.served.terms import Corrections, smooth_drift, usual_weights
from aftertaste.model.served.time_features import PERIODS
from aftertaste.model.settings import Term
from aftertaste.model.training.em import Fit
from aftertaste.model.training.initialise import ItemLanes
from aftertaste.model.training.item_priors import shared_lanes
from aftertaste.model.training.user_priors import stepping
from aftertaste.model.training.user_step import RESIDUAL, WEIGHT, Survey

# The fit takes the levels' posterior as known. On planted data that understates a shift's variance by about this much,
_LEVELS_UNSURE = 1.15
# and the span between level 1 and level E comes out within about this share of the truth.
_SPAN_UNSURE = 0.05


def finish(fit: Fit, categories: Categories, scale: Scale) -> BayesianModel:
    assert fit.surveys is not None and fit.shared is not None
    known, layout, counts = fit.known, fit.known.layout, fit.known.items.counts
    if known.listening:
        _let_factors_move(fit)
    sums = fit.surveys.total(_item_sums)
    means = np.where(counts > 0, sums[:, -1] / np.maximum(counts, 1), known.centre).astype(np.float32)[:-1]
    drift = smooth_drift(sums[:, :PERIODS], sums[:, PERIODS:-1])
    tag_ratings = fit.design.by_tag @ counts.astype(np.float32)
    rarity = (np.log((counts.sum() + 1) / (tag_ratings + 1)) / 6) ** 2
    rarity[: fit.tags.categories] = 1
    corrections = Corrections(usual_weights(known.settings.terms), drift, rarity.astype(np.float32))
    average = fit.surveys.total(lambda survey: survey.tally.weights) / counts.sum()
    lanes = known.tables.lanes
    row = (average * lanes[OWN] + lanes[QUALITY])[: layout.narrow].astype(np.float32)
    leanings = (average * lanes[BEYOND] - lanes[QUALITY]).astype(np.float32)
    memory = replace(
        fit.memory,
        lanes=ItemLanes.of(layout, fit.means, fit.variances * (Term.DOUBT in known.settings.terms), fit.centres),
    )
    return BayesianModel(
        scale,
        categories,
        means,
        known,
        corrections,
        _uncertainty(fit),
        memory,
        categories.names,
        fit.tags,
        _tag_effects(fit),
        row,
        leanings,
        taste_scale(known),
    )


def taste_scale(known: Knowledge) -> Floats:
    """Each feature's spread over the ratings, so that a distance between tastes is one between predictions."""
    features, shares = known.items.features, (known.items.counts / known.items.counts.sum()).astype(np.float32)
    variance = np.einsum("i,ij,ij->j", shares, features, features) - (shares @ features) ** 2
    scale: Floats = np.sqrt(np.maximum(variance, 0)) * (1 - known.tables.lanes[SHIFTS]) * np.float32(known.spread)
    return scale


def _let_factors_move(fit: Fit) -> None:
    """Eq. 2's item factors at each level: the level-free ones, plus what the residuals at that level call for."""
    assert fit.surveys is not None
    known, layout = fit.known, fit.known.layout
    side = stepping(layout, fit.memory.prior.own, known.people.noise, None)
    steps = np.concatenate(
        fit.surveys.by_items(_equations_by_level, _solved_by_level, fit.item_starts, side, layout.levels)
    )
    known.items.by_level[:-1].reshape(-1, layout.classes, layout.levels, layout.narrow)[:] += steps[:, None]


def _equations_by_level(survey: Survey, first: int, last: int, side: Side, levels: int) -> Floats:
    t = survey.part.timelines
    starts, among = local(t.by_item[0], first, last)
    rows = t.by_item[1][among]
    residual = survey.records.ravel().take(rows * np.int64(survey.records.shape[1]) + RESIDUAL)
    return accumulate(
        starts,
        t.raters[among],
        survey.path.take(rows),
        residual,
        np.zeros(levels, np.float32),
        survey.rows,
        width_of(survey.rows),
    )


def _solved_by_level(equations: Floats, first: int, last: int, side: Side, levels: int) -> Floats:
    steps = np.empty((last - first, levels, len(side.ridge)), np.float32)
    side.solve(equations, steps)
    return steps


def _item_sums(survey: Survey) -> Floats:
    """For each item: weights by period, weighted residuals by period, and the sum of its ratings."""
    t = survey.part.timelines
    sums = np.zeros((t.items + 1, 2 * PERIODS + 1), np.float32)
    _add_by_period(t.item, survey.part.steps.period, survey.records, sums)
    sums[:-1, -1] = t.item_sums
    return sums


@kernel
def _add_by_period(item: Nums, period: Levels, records: Floats, sums: Floats) -> None:
    for row in range(len(item)):
        at, when = np.uint32(item[row]), np.uint8(period[row])
        sums[at, when] += records[row, WEIGHT]
        sums[at, PERIODS + when] += records[row, WEIGHT] * records[row, RESIDUAL]


def _uncertainty(fit: Fit) -> Uncertainty:
    assert fit.shared is not None
    layout, own = fit.known.layout, fit.memory.prior.own
    lanes = shared_lanes(layout)
    variances = fit.variances[:, lanes]
    # An item leans on its prior mean, and so inherits that mean's error, as far as its own ratings leave it unsure.
    inherited = (
        np.column_stack([shared.design.variance(shared.doubt) for shared in fit.shared])
        * np.minimum(variances / own[lanes], 1) ** 2
    )
    shares = fit.known.ladder.start.sum(axis=1) ** 2 * np.float32(_LEVELS_UNSURE)
    return Uncertainty(
        np.sqrt(variances[:, 0] + inherited[:, 0]),
        np.sqrt(variances[:, 1:] @ shares),
        np.sqrt(inherited[:, 1:] @ shares),
        float(np.hypot(_SPAN_UNSURE, 1 - fit.memory.borne_out)),
    )


def _tag_effects(fit: Fit) -> Floats:
    assert fit.shared is not None
    layout = fit.known.layout
    effects = np.zeros((fit.design.tags.shape[1], layout.solved), np.float32)
    for lane, shared in zip(shared_lanes(layout), fit.shared, strict=True):
        split = shared.design.dense.shape[1]
        # A tag reaches a shift through the item's quality too, which is a shift's last dense column.
        effects[:, lane] = shared.effects[split:] + shared.effects[split - 1] * effects[:, ITEM_BIAS]
    return effects
