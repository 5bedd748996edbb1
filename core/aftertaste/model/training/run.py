"""One night's training: a trial with the latest ratings held out, then the model of all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.interface import Paths
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.tuning import held_out_error, tune
from aftertaste.model.ranking.fitting import HeldOut, fit_ranker
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Settings
from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training.em import COLD_ROUNDS
from aftertaste.model.training.fitter import Fitter
from aftertaste.model.training.holdout import Trial, hold_out_latest, weigh_terms
from aftertaste.model.training.shards import Here, Scatter

Progress = Callable[[str, float], None]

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

    @classmethod
    def of(cls, errors: Floats, flat_mse: float) -> Validation:
        squares = np.square(errors, dtype=np.float64)
        return cls(len(errors), float(squares.mean()), float(squares.std() / np.sqrt(len(errors))), flat_mse)


@dataclass(frozen=True)
class Training:
    """`converged` is false when the limit on rounds ended the fit."""

    snapshot: Snapshot
    paths: Paths
    validation: Validation | None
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
    previous = previous if previous and _suits(previous.model, timelines, scale, settings) else None
    fitter, (past, held) = Fitter(categories, names, scale, settings, scatter), hold_out_latest(timelines)
    start, rounds = (previous.model, _warm_rounds(previous.model, timelines)) if previous else (None, COLD_ROUNDS)
    baseline = previous.baseline if previous else Penalties(smooth=0.0, bias=0.0, factor=0.0)
    trial, validation, trial_rounds = None, None, 0
    # BLAS's own threads would fight the pool's, and make sums depend on their number.
    with threadpool_limits(1):
        if len(held) >= _LEAST_HELD:
            report("fitting the flat baseline", 0.0)
            baseline = baseline if baseline.bias else tune(past, held, scale, "lf", settings)
            flat_mse = held_out_error(past, held, scale, "lf", baseline, settings)
            fitter.penalties = tune(past, held, scale, "d", settings) if settings.plain else None
            blind = (
                replace(previous.model, memory=replace(previous.model.memory, lanes=previous.trial))
                if previous
                else None
            )
            tried = fitter.fit(
                past, blind, rounds, _stage(report, "fitting without the latest ratings", 0.1, 0.6), retest=not previous
            )
            report("validating", 0.6)
            model, predicted = weigh_terms(tried.model, past, held)
            trial, validation = Trial(past, held, model, tried.level), Validation.of(predicted - held.rating, flat_mse)
            if not previous:
                start, rounds, trial_rounds = model, _ROUNDS_AFTER_TRIAL, tried.rounds
        final = fitter.fit(timelines, start, rounds, _stage(report, "fitting all the ratings", 0.65, 0.85))
        weights = (trial or final).model.corrections.weights
        model = replace(final.model, corrections=replace(final.model.corrections, weights=weights))
        report("finding everyone's level", 0.85)
        paths = model.infer_all(timelines)
        report("fitting the ranking", 0.9)
        earlier = previous.ranker if previous else None
        held_out = HeldOut(trial.model, past, held) if trial else None
        ranker = fit_ranker(
            timelines, categories, paths.level, settings.levels, held_out, earlier, settings.threads, tags=fitter.tags
        )
    report("done", 1.0)
    snapshot = Snapshot(model, ranker, baseline, (trial or final).model.memory.lanes)
    return Training(snapshot, paths, validation, trial_rounds + final.rounds, final.converged)


def fit_model(
    timelines: Timelines,
    categories: Categories,
    scale: Scale,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    names: Sequence[str] | None = None,
    rounds: int = COLD_ROUNDS,
) -> tuple[BayesianModel, Paths]:
    """For analysis: one fit with no validation or ranking, whose levels follow the ratings even where that is noise."""
    with threadpool_limits(1):
        model = Fitter(categories, names, scale, settings, Here).fit(timelines, None, rounds, always_listen=True).model
        return model, model.infer_all(timelines)


def _stage(report: Progress, name: str, start: float, stop: float) -> Callable[[float], None]:
    return lambda done: report(name, start + (stop - start) * done)


def _warm_rounds(model: BayesianModel, timelines: Timelines) -> int:
    news = abs(len(timelines) - int(model.counts.sum())) / len(timelines)
    return min(1 + int(news / _NEWS_PER_ROUND), _WARM_ROUNDS)


def _suits(model: BayesianModel, timelines: Timelines, scale: Scale, settings: Settings) -> bool:
    growth = len(timelines) / model.memory.founded_on
    alike = replace(model.settings, threads=settings.threads) == settings and model.scale == scale
    return alike and not settings.plain and 1 / _GROWTH_TO_START_AFRESH < growth < _GROWTH_TO_START_AFRESH
