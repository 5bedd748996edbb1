"""The default model's fit, by variational EM. Each round is an E-step over the users and an M-step over the items.

warm-up     from nothing only: levels follow their prior while the factors find something
test        one round, which decides whether there is progression, and so whether ratings inform the levels
reclaim     one round, if they have only now begun to: the levels take back what a factor learned of experience
converge    until few levels or parameters move
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats, Levels
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.classes import split_into_classes
from aftertaste.model.training.initialise import Estimates, Totals, start_cold, start_warm
from aftertaste.model.training.item_priors import initial_item_prior, with_shifts_bounded
from aftertaste.model.training.item_regression import Design, Regression
from aftertaste.model.training.item_step import item_tables
from aftertaste.model.training.m_step import m_step
from aftertaste.model.training.progression import TO_FIND, TO_KEEP, evidence_of_progression, share_confirmed
from aftertaste.model.training.reclaiming import reclaim
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_priors import FACTOR_VARIANCE, MOST_LEVEL_VARIANCE
from aftertaste.model.training.user_step import Expectations, Shard, Statistics, e_step
from aftertaste.model.warm_start import WarmStart

COLD_ROUNDS = 30
WARM_UP = 5
# The fit has converged when a round moves under this share of users, and no item parameter by more than about this.
_FEW_MOVED, _SMALL_CHANGE = 0.005, 0.003
# Progression is tested again once the number of ratings has changed by this share.
_NEWS_TO_RETEST = 0.05
_SAMPLED_USERS = 20_000
_ROUNDS_PER_VARIOGRAM = 3


@dataclass(frozen=True)
class Plan:
    most_rounds: int = COLD_ROUNDS
    # An earlier fit to go on from.
    start: tuple[Parameters, WarmStart] | None = None
    # Let the ratings inform the levels even where the test finds no progression.
    force_emissions: bool = False
    # Keep the start's verdict on progression and its mood, and so save estimating them again.
    quick: bool = False


def fit(
    ratings: Shards[Timelines],
    tags: Tags,
    settings: Settings,
    plan: Plan,
    on_round: Callable[[float], None] = lambda done: None,
) -> EM:
    em = EM(ratings, tags, settings, plan)
    for phase in em.phases():
        means, levels = em.estimates.means, em.levels
        phase()
        em.rounds += 1
        em.converged = em.has_settled(means, levels)
        on_round(em.rounds / em.most_rounds)
        if em.converged or em.rounds >= em.most_rounds:
            break
    em.confirm_shifts()
    return em


class EM:
    """A fit in progress. `converged` stays false if the limit on rounds ends it."""

    # Of the latest E-step.
    expectations: Shards[Expectations]
    statistics: Statistics

    def __init__(self, ratings: Shards[Timelines], tags: Tags, settings: Settings, plan: Plan) -> None:
        totals = Totals.of(ratings)
        if plan.start:
            parameters, warm = plan.start
            self.estimates = start_warm(ratings, totals, replace(parameters, settings=settings), warm)
        else:
            self.estimates = start_cold(ratings, totals, settings)
            if settings.classes > 1:
                _start_classes(self.estimates, ratings, tags, plan.most_rounds // 2)
        features, self.layout = self.parameters.items.features, self.parameters.layout
        self.design = Design.for_quality(features[:, self.layout.popularity], features[:, self.layout.traits], tags)
        self.shards = ratings.map(Shard.of, self.parameters, _SAMPLED_USERS / totals.users)
        self.tags, self.settings, self.plan, self.ratings = tags, settings, plan, totals.ratings
        self.rounds, self.most_rounds, self.converged = 0, plan.most_rounds, False
        self.regressions: list[Regression] = []
        # The latest level of each user in a sample.
        self.levels: Levels | None = None
        self._first_test = self.estimates.test

    @property
    def parameters(self) -> Parameters:
        return self.estimates.parameters

    def phases(self) -> Iterator[Callable[[], None]]:
        """What to do in each round."""
        if not self.plan.start:
            yield from [self._warm_up] * WARM_UP
        used_emissions = self.parameters.use_emissions
        yield self._test
        if self.estimates.test.found and not used_emissions:
            yield self._reclaim
        while True:
            yield self._round

    def has_settled(self, earlier_means: Floats, earlier_levels: Levels | None) -> bool:
        if not self.plan.start and self.rounds <= 2 * WARM_UP:
            return False
        change = np.sqrt(self.parameters.items.counts @ np.square(self.estimates.means - earlier_means) / self.ratings)
        change[self.layout.factors] *= np.sqrt(self.parameters.user_prior.variance[self.layout.factors])
        moved = 0.0 if earlier_levels is None else np.mean(self.levels != earlier_levels)
        return bool(moved <= _FEW_MOVED and change.max() <= _SMALL_CHANGE)

    def confirm_shifts(self) -> None:
        """The second half of a new test of progression, which needs the fitted shifts."""
        test = self.estimates.test
        if self.parameters.use_emissions and test is not self._first_test:
            self.estimates.test = replace(test, confirmed=share_confirmed(self.expectations, self.parameters))

    def _warm_up(self) -> None:
        """The factors' variances keep their first values, or they would shrink to nothing before finding anything."""
        self._e_step()
        self._m_step()
        factors = self.layout.factors
        self.estimates.item_prior.variance[factors] = initial_item_prior(self.layout).variance[factors]
        self.parameters.user_prior.variance[factors] = FACTOR_VARIANCE

    def _test(self) -> None:
        self._e_step()
        last, has_levels = self.estimates.test, self.settings.levels > 1
        if not self.plan.quick and abs(self.ratings / last.ratings - 1) > _NEWS_TO_RETEST:
            evidence = evidence_of_progression(self.expectations, self.parameters, self.tags) if has_levels else 0.0
            found = evidence > (TO_KEEP if last.found else TO_FIND)
            self.estimates.test = replace(last, found=found, evidence=evidence, ratings=self.ratings)
            # A new verdict changes what the levels mean, and that should happen in one night, not creep over many.
            if self.plan.start and found != last.found:
                self.most_rounds = max(self.most_rounds, COLD_ROUNDS)
        self._m_step()
        self._bound_shifts()
        # Classes may shift in opposite ways, which the test would not see.
        wanted = self.estimates.test.found or self.plan.force_emissions or self.settings.classes > 1
        self.estimates.parameters = replace(self.parameters, use_emissions=has_levels and wanted)

    def _reclaim(self) -> None:
        old, layout, estimates = self.parameters, self.layout, self.estimates
        self._round()
        means, variance = estimates.means, self.parameters.user_prior.variance
        factors, shift = means[:, layout.factors], means[:, layout.shifts.start]
        held = reclaim(factors, shift, old.items.counts, old.user_prior.variance[layout.factors])
        variance[layout.shifts] = np.minimum(variance[layout.shifts] + held, MOST_LEVEL_VARIANCE)
        items = item_tables(layout, old.items, means, estimates.variances, old.level_prior)
        estimates.parameters = replace(self.parameters, items=items)

    def _round(self) -> None:
        self._e_step()
        self._m_step()
        self._bound_shifts()

    def _e_step(self) -> None:
        due = self.rounds % _ROUNDS_PER_VARIOGRAM == (0 if self.plan.start else 1)
        with_variogram = due and Term.MOOD in self.settings.terms and not self.plan.quick
        if self.rounds:
            del self.expectations  # Frees the last round's records before the next are made.
        self.expectations = self.shards.map(e_step, self.parameters, with_variogram)
        self.statistics = self.expectations.total(attrgetter("statistics"))
        self.levels = np.concatenate(self.statistics.levels)

    def _m_step(self) -> None:
        self.regressions = m_step(self.estimates, self.expectations, self.statistics, self.design, self.regressions)

    def _bound_shifts(self) -> None:
        progression = self.parameters.use_emissions or self.estimates.test.found
        self.estimates.item_prior = with_shifts_bounded(self.estimates.item_prior, self.layout, progression)


def _start_classes(estimates: Estimates, ratings: Shards[Timelines], tags: Tags, rounds: int) -> None:
    """Split a fit with one class."""
    blank, settings = estimates.parameters, estimates.parameters.settings
    single = fit(ratings, tags, replace(settings, classes=1), Plan(rounds, force_emissions=True))
    estimates.means = split_into_classes(single.expectations, single.parameters, single.estimates.means, blank.layout)
    items = item_tables(blank.layout, blank.items, estimates.means, estimates.variances, blank.level_prior)
    estimates.parameters = replace(blank, items=items, use_emissions=settings.levels > 1)
