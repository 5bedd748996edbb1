"""The default model's fit, given the levels and shifts, by variational EM: an E-step over users, an M-step over items.

From nothing, the first rounds warm up. Then rounds go on until the items hardly move.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.initialise import Totals, start_cold, start_warm
from aftertaste.model.training.item_priors import initial_item_prior
from aftertaste.model.training.item_regression import Design, Regression
from aftertaste.model.training.levels.fitting import LevelFit
from aftertaste.model.training.m_step import m_step
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_priors import FACTOR_VARIANCE
from aftertaste.model.training.user_step import Expectations, Shard, Statistics, e_step
from aftertaste.model.warm_start import WarmStart

COLD_ROUNDS = 30
WARM_UP = 5
# The fit has converged when a round moves no item parameter by more than about this.
_SMALL_CHANGE = 0.003
_SAMPLED_USERS = 20_000
_ROUNDS_PER_VARIOGRAM = 3


@dataclass(frozen=True)
class Plan:
    most_rounds: int = COLD_ROUNDS
    # An earlier fit to go on from.
    start: tuple[Parameters, WarmStart] | None = None
    # Keep the start's mood, and so save estimating it again.
    quick: bool = False


def fit(
    ratings: Shards[Timelines],
    tags: Tags,
    settings: Settings,
    levels: LevelFit,
    plan: Plan,
    on_round: Callable[[float], None] = lambda done: None,
) -> EM:
    em = EM(ratings, tags, settings, levels, plan)
    while em.rounds < plan.most_rounds and not em.converged:
        earlier_means = em.estimates.means
        em.e_step()
        em.m_step()
        em.rounds += 1
        if not plan.start and em.rounds <= WARM_UP:
            em.hold_factor_variances()
        em.converged = em.has_settled(earlier_means)
        on_round(em.rounds / plan.most_rounds)
    return em


class EM:
    """A fit in progress. `converged` stays false if the limit on rounds ends it."""

    # Of the latest E-step.
    expectations: Shards[Expectations]
    statistics: Statistics

    def __init__(
        self, ratings: Shards[Timelines], tags: Tags, settings: Settings, levels: LevelFit, plan: Plan
    ) -> None:
        totals = Totals.of(ratings)
        if plan.start:
            parameters, warm = plan.start
            self.estimates = start_warm(ratings, totals, replace(parameters, settings=settings), warm, levels)
        else:
            self.estimates = start_cold(ratings, totals, settings, levels)
        features, self.layout = self.parameters.items.features, self.parameters.layout
        popularity = features[:, self.layout.popularity]
        self.design = Design.of([popularity, popularity**2 / 2], features[:, self.layout.traits], tags)
        self.shards = ratings.map(Shard.of, self.parameters, _SAMPLED_USERS / totals.users)
        self.tags, self.settings, self.levels, self.plan, self.ratings = tags, settings, levels, plan, totals.ratings
        self.rounds, self.converged = 0, False
        self.regression: Regression | None = None

    @property
    def parameters(self) -> Parameters:
        return self.estimates.parameters

    def warm_start(self) -> WarmStart:
        return self.estimates.warm_start(self.levels.warm_start)

    def e_step(self) -> None:
        due = self.rounds % _ROUNDS_PER_VARIOGRAM == (0 if self.plan.start else 1)
        with_variogram = due and Term.MOOD in self.settings.terms and not self.plan.quick
        if self.rounds:
            del self.expectations  # Frees the last round's records before the next are made.
        self.expectations = self.shards.map(e_step, self.parameters, with_variogram)
        self.statistics = self.expectations.total(attrgetter("statistics"))

    def m_step(self) -> None:
        self.regression = m_step(self.estimates, self.expectations, self.statistics, self.design, self.regression)

    def hold_factor_variances(self) -> None:
        """At their first values, or they would shrink to nothing before the factors have found anything."""
        factors = self.layout.factors
        self.estimates.item_prior.variance[factors] = initial_item_prior(self.layout).variance[factors]
        self.parameters.user_prior.variance[factors] = FACTOR_VARIANCE

    def has_settled(self, earlier_means: Floats) -> bool:
        if not self.plan.start and self.rounds <= 2 * WARM_UP:
            return False
        change = np.sqrt(self.parameters.items.counts @ np.square(self.estimates.means - earlier_means) / self.ratings)
        change[self.layout.factors] *= np.sqrt(self.parameters.user_prior.variance[self.layout.factors])
        return bool(change.max() <= _SMALL_CHANGE)
