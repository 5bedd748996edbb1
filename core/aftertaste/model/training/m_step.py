"""The M-step: the items given the users' posteriors, and then every prior."""

from dataclasses import replace

import numpy as np

from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.served.parameters import Calendar
from aftertaste.model.settings import Term
from aftertaste.model.training.initialise import Estimates
from aftertaste.model.training.item_priors import refit_item_prior
from aftertaste.model.training.item_regression import Design, Regression, is_free
from aftertaste.model.training.item_step import ItemProblem, item_tables, solve_items
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_priors import refit_noise, refit_user_prior
from aftertaste.model.training.user_step import Expectations, Statistics

_CALENDAR_RIDGE = 500


def m_step(
    estimates: Estimates,
    expectations: Shards[Expectations],
    statistics: Statistics,
    design: Design,
    earlier: Regression | None,
) -> Regression:
    """Update `estimates` in place. Gives the regression behind the items' prior means, where the next step starts."""
    old, layout, prior_means = estimates.parameters, estimates.parameters.layout, estimates.prior_means
    ratings, prior = int(old.items.counts.sum()), estimates.item_prior
    # Quality and people's sensitivity to it only appear as a product, so the average sensitivity is held at 1.
    scale = np.ones(layout.solved, np.float32)
    scale[ITEM_BIAS] = ratings / statistics.weights[ITEM_BIAS]
    problem = ItemProblem(prior_means, np.reciprocal(prior.variance), scale)
    means, variances = solve_items(expectations, old.items.starts, problem)

    # Items are solved as if their raters were known, but a rater's weights and mood bend towards each rating, so it
    # tells the item less than it seems to.
    _, squares, kept, _, used = statistics.noise
    told = np.float32(np.clip(kept / max(squares, 1e-9) * (1 - used / ratings), 0.3, 1))
    variances = np.reciprocal(told / variances + (1 - told) / prior.variance, dtype=np.float32)
    freedom = len(variances) - variances.sum(axis=0, dtype=np.float64) / prior.variance
    # The unknown item has no ratings: its posterior is its prior.
    estimates.means, estimates.variances = np.vstack([means, prior_means[-1:]]), np.vstack([variances, prior.variance])
    estimates.item_prior, regression = refit_item_prior(
        prior, design, prior_means, estimates.means, estimates.variances, earlier
    )
    # The users' prior alone moves the overall mean. Were the items or the calendar to chase it too, in the same round,
    # they would overshoot together, and swing ever wider on a site of light raters.
    average = np.float32(old.items.counts @ estimates.means[:, ITEM_BIAS] / ratings)
    estimates.means[:, ITEM_BIAS] -= average
    prior_means[:, ITEM_BIAS] -= average

    noise = refit_noise(
        old.noise, statistics, ratings, float(freedom[is_free(prior.variance)].sum()), Term.NOISE in old.settings.terms
    )
    estimates.parameters = replace(
        old,
        items=item_tables(layout, old.items, estimates.means, estimates.variances),
        calendar=_refit_calendar(old.calendar, statistics) if Term.CALENDAR in old.settings.terms else old.calendar,
        user_prior=refit_user_prior(old, statistics, noise),
        noise=noise,
    )
    return regression


def _refit_calendar(calendar: Calendar, statistics: Statistics) -> Calendar:
    weights, sums = statistics.calendar
    sums = sums - weights * (sums.sum() / weights.sum())
    period = (sums.sum(axis=1) - _CALENDAR_RIDGE * calendar.period) / (weights.sum(axis=1) + _CALENDAR_RIDGE)
    age = (sums.sum(axis=0) - period @ weights - _CALENDAR_RIDGE * calendar.age) / (
        weights.sum(axis=0) + _CALENDAR_RIDGE
    )
    return Calendar(
        calendar.edges, (calendar.period + period).astype(np.float32), (calendar.age + age).astype(np.float32)
    )
