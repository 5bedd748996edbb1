"""One night's training: a trial with the latest ratings held out, then the model of all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from threadpoolctl import threadpool_limits

from aftertaste.errors import AftertasteError
from aftertaste.model.arrays import Levels
from aftertaste.model.categories import Categories
from aftertaste.model.everyone import Paths, find_paths
from aftertaste.model.finishing import finish
from aftertaste.model.fitting import COLD_ROUNDS, fit
from aftertaste.model.holdout import Trial, hold_out_latest, weigh_terms
from aftertaste.model.model import Model
from aftertaste.model.paper import fit_paper
from aftertaste.model.plain import plain_model
from aftertaste.model.ranking.fitting import fit_ranker
from aftertaste.model.ratings import Timelines
from aftertaste.model.scale import Scale
from aftertaste.model.settings import Settings, Term
from aftertaste.model.snapshot import Snapshot
from aftertaste.model.sweeps import Penalties
from aftertaste.model.tags import Tags
from aftertaste.model.tuning import try_penalties, tune, usual_penalties
from aftertaste.model.workers import Here, Scatter

__all__ = ["Paths", "Training", "Validation", "find_paths", "fit_model", "train"]

Progress = Callable[[str, float], None]

LEAST_RATINGS = 2
_LEAST_HELD = 50
# The most rounds when going on from last night's model, and from tonight's trial.
_WARM_ROUNDS, _ROUNDS_AFTER_TRIAL = 8, 6
# A warm start gets one round, and one more for each such share of the ratings that is new.
_NEWS_PER_ROUND = 0.005
# A warm start cannot grow a factor that an earlier, smaller community gave no sign of.
_GROWTH_TO_START_AFRESH = 1.25


@dataclass(frozen=True)
class Validation:
    """Mean squared errors on the held-out ratings: the model's, its standard error, and a tuned flat model's."""

    ratings: int
    mse: float
    se: float
    flat_mse: float


@dataclass(frozen=True)
class Training:
    """`converged` is false when the limit on rounds ended the fit."""

    snapshot: Snapshot
    paths: Paths
    validation: Validation | None
    rounds: int
    converged: bool


@dataclass(frozen=True)
class _Fitted:
    model: Model
    level: Levels
    rounds: int
    converged: bool


def train(
    timelines: Timelines,
    categories: Categories,
    scale: Scale,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    previous: Snapshot | None = None,
    progress: Progress | None = None,
    names: Sequence[str] | None = None,
    scatter: Scatter = Here,
) -> Training:
    """`previous` is a warm start, used if it suits. `progress` hears the stage and the share of the work done."""
    report = progress or (lambda stage, done: None)
    fitter = _Fitter(timelines, categories, scale, settings, names, scatter)
    previous = previous if previous and _suits(previous.model, timelines, scale, settings) else None
    past, held = hold_out_latest(timelines)
    start, rounds = (previous.model, _warm_rounds(previous.model, timelines)) if previous else (None, COLD_ROUNDS)
    baseline = previous.baseline if previous else usual_penalties(timelines)
    trial, validation, trial_rounds = None, None, 0
    # BLAS's own threads would fight the pool's, and make sums depend on their number.
    with threadpool_limits(1):
        if len(held) >= _LEAST_HELD:
            report("tuning the flat baseline", 0.0)
            flat = (try_penalties if previous else tune)(past, held, scale, "lf", baseline, settings)
            baseline = flat.penalties
            fitter.penalties = (
                tune(past, held, scale, "d", baseline, settings).penalties if settings.plain else baseline
            )
            blind = previous and replace(previous.model, memory=replace(previous.model.memory, lanes=previous.trial))
            tried = fitter.fit(
                past,
                blind,
                rounds,
                lambda done: report("fitting without the latest ratings", 0.1 + 0.5 * done),
                retest=not previous,
            )
            report("validating", 0.6)
            model, predicted = weigh_terms(tried.model, past, held)
            squares = np.square(predicted - held.rating, dtype=np.float64)
            validation = Validation(
                len(held), float(squares.mean()), float(squares.std() / np.sqrt(len(held))), flat.mse
            )
            trial = Trial(past, held, model, tried.level)
            if not previous:
                start, rounds, trial_rounds = model, _ROUNDS_AFTER_TRIAL, tried.rounds
        final = fitter.fit(timelines, start, rounds, lambda done: report("fitting all the ratings", 0.65 + 0.2 * done))
        model = final.model
        if trial:
            model = replace(model, corrections=replace(model.corrections, weights=trial.model.corrections.weights))
        report("finding everyone's level", 0.85)
        paths = find_paths(model, timelines)
        report("fitting the ranking", 0.9)
        earlier = previous.ranker if previous else None
        ranker = fit_ranker(
            timelines, categories, paths.level, settings.levels, trial, earlier, settings.threads, tags=fitter.tags
        )
    report("done", 1.0)
    return Training(
        Snapshot(model, ranker, baseline, (trial.model if trial else model).memory.lanes),
        paths,
        validation,
        trial_rounds + final.rounds,
        final.converged,
    )


def fit_model(
    timelines: Timelines,
    categories: Categories,
    scale: Scale,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    names: Sequence[str] | None = None,
    rounds: int = COLD_ROUNDS,
) -> tuple[Model, Paths]:
    """For analysis: one fit with no validation or ranking, whose levels follow the ratings even where that is noise."""
    with threadpool_limits(1):
        model = (
            _Fitter(timelines, categories, scale, settings, names, Here)
            .fit(timelines, None, rounds, lambda done: None, always_listen=True)
            .model
        )
        return model, find_paths(model, timelines)


def _warm_rounds(model: Model, timelines: Timelines) -> int:
    news = abs(len(timelines) - int(model.counts.sum())) / len(timelines)
    return min(1 + int(news / _NEWS_PER_ROUND), _WARM_ROUNDS)


def _suits(model: Model, timelines: Timelines, scale: Scale, settings: Settings) -> bool:
    growth = len(timelines) / model.memory.founded_on
    alike = replace(model.settings, threads=settings.threads) == settings and model.scale == scale
    return alike and not settings.plain and 1 / _GROWTH_TO_START_AFRESH < growth < _GROWTH_TO_START_AFRESH


class _Fitter:
    """What the trial's fit and the final one have in common."""

    def __init__(
        self,
        timelines: Timelines,
        categories: Categories,
        scale: Scale,
        settings: Settings,
        names: Sequence[str] | None,
        scatter: Scatter,
    ) -> None:
        if len(timelines) < LEAST_RATINGS:
            raise AftertasteError(
                f"Training needs at least {LEAST_RATINGS} ratings, and there are {len(timelines)}. Import or post some first."
            )
        self.categories, self.scale, self.settings, self.scatter = categories, scale, settings, scatter
        self.penalties: Penalties = usual_penalties(timelines)
        self.tagged = categories if Term.CATEGORIES in settings.terms else Categories.none(timelines.items)
        self.tags = Tags.of(self.tagged, names if Term.WORDS in settings.terms else None)

    def fit(
        self,
        timelines: Timelines,
        start: Model | None,
        rounds: int,
        on_round: Callable[[float], None],
        always_listen: bool = False,
        retest: bool = True,
    ) -> _Fitted:
        settings = self.settings
        if settings.plain:
            paper = fit_paper(timelines, "d", self.penalties, settings)
            return _Fitted(
                plain_model(paper, self.penalties, timelines, self.categories, self.scale, settings),
                paper.level,
                paper.rounds,
                paper.converged,
            )
        earlier = (start.knowledge, start.memory) if start else None
        state = fit(
            self.scatter(timelines, settings.threads),
            self.tags,
            settings,
            earlier,
            rounds,
            on_round,
            always_listen,
            retest,
        )
        assert state.surveys is not None
        level = np.concatenate(state.surveys.gather(attrgetter("path"))) + 1
        return _Fitted(
            replace(finish(state, self.tagged, self.scale), categories=self.categories),
            level,
            state.rounds,
            state.converged,
        )
