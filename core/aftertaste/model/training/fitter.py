"""One model from ratings: the served one, or the paper's plain one if the settings say so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Levels
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import fit_paper
from aftertaste.model.paper.model import plain_model
from aftertaste.model.paper.tuning import usual_penalties
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.em import fit
from aftertaste.model.training.export import finish
from aftertaste.model.training.shards import Scatter

LEAST_RATINGS = 2


@dataclass(frozen=True)
class Fitted:
    model: BayesianModel
    level: Levels
    rounds: int
    converged: bool


class Fitter:
    """Holds what the fits of one run have in common."""

    def __init__(
        self, categories: Categories, names: Sequence[str] | None, scale: Scale, settings: Settings, scatter: Scatter
    ) -> None:
        self.categories, self.scale, self.settings, self.scatter = categories, scale, settings, scatter
        self.tagged = categories if Term.CATEGORIES in settings.terms else Categories.none(categories.items)
        self.tags = Tags.of(self.tagged, names if Term.WORDS in settings.terms else None)
        # Only the plain model has penalties to tune.
        self.penalties: Penalties | None = None

    def fit(
        self,
        timelines: Timelines,
        start: BayesianModel | None,
        rounds: int,
        on_round: Callable[[float], None] = lambda done: None,
        always_listen: bool = False,
        retest: bool = True,
    ) -> Fitted:
        if len(timelines) < LEAST_RATINGS:
            raise AftertasteError(
                f"Training needs at least {LEAST_RATINGS} ratings, and there are {len(timelines)}. Import or post some."
            )
        settings = self.settings
        if settings.plain:
            penalties = self.penalties or usual_penalties(timelines)
            paper = fit_paper(timelines, "d", penalties, settings)
            model = plain_model(paper, penalties, timelines, self.categories, self.scale, settings)
            return Fitted(model, paper.level, paper.rounds, paper.converged)
        ratings, earlier = self.scatter(timelines, settings.threads), (start.knowledge, start.memory) if start else None
        state = fit(ratings, self.tags, settings, earlier, rounds, on_round, always_listen, retest)
        assert state.surveys is not None
        level = np.concatenate(state.surveys.gather(attrgetter("path"))) + 1
        model = replace(finish(state, self.tagged, self.scale), categories=self.categories)
        return Fitted(model, level, state.rounds, state.converged)
