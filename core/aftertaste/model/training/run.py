"""One night's training: a trial with the latest ratings held out, then the model of all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Attributes, Tags
from aftertaste.model.data.trust import account_weights
from aftertaste.model.interface import Model, Paths
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitter import Choice, Fitter
from aftertaste.model.paper.tuning import Tuner, factor_unit, latest_error
from aftertaste.model.ranking.fitting import HeldOut, fit_ranker
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import ModelKind, Settings, Term
from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training import em
from aftertaste.model.training.export import export_model
from aftertaste.model.training.fitters import Fitted, Job, Progress, Split, fit_bayesian, fit_printed
from aftertaste.model.training.holdout import hold_out_latest
from aftertaste.model.training.levels.fitting import Earlier, fit_levels
from aftertaste.model.training.shards import LocalShard, Scatter
from aftertaste.model.warm_start import WarmStart

LEAST_RATINGS = 2
_LEAST_HELD = 50
_SMALL_SITE = 50_000
_LEAST_TRUST = 0.5
_BASELINE_ROUNDS, _ROUNDS_TO_REFIT = 4, 3
_UNTUNED = Penalties(smooth=0.0, bias=0.0, factor=0.0)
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
    scatter: Scatter = LocalShard,
    events: CommunityEvents | None = None,
    attributes: Attributes | None = None,
) -> Training:
    """`previous` is a warm start, used if it suits. `progress` hears the stage and the share of the work done."""
    _require_ratings(timelines.rated)
    believed = timelines if settings.model == ModelKind.PAPER else _without_bursts(timelines)
    report = progress or _silent
    job = Job(
        believed.rated, categories, _tags(categories, names, attributes, settings), scale, settings, scatter, report
    )
    # BLAS's own threads would fight the pool's, and make sums depend on their number.
    with threadpool_limits(1):
        fitted, split = _fit(job, believed, previous)
        validation, held_out = None, None
        if fitted.trial and split:
            validation = Validation.of(fitted.trial.predicted - split.held.rating, split.flat_mse)
            held_out = HeldOut(fitted.trial.model, split.past, split.held)
        report("finding everyone's level", 0.85)
        paths = fitted.model.infer_all(timelines)
        model = replace(fitted.model, typical_levels=_typical_levels(timelines, paths))
        if believed is not timelines and isinstance(model, BayesianModel):
            model = _with_totals(model, timelines.rated)
        report("fitting the ranking", 0.9)
        ranker = fit_ranker(
            timelines,
            categories,
            scale,
            paths.level,
            settings.levels,
            held_out,
            previous.ranker if previous else None,
            settings.threads,
            job.tags,
            events,
        )
    report("done", 1.0)
    snapshot = Snapshot(model, ranker, split.flat.penalties if split else _UNTUNED, fitted.warm_start)
    return Training(snapshot, paths, validation, fitted.rounds, fitted.converged)


def train_model(
    ratings: Timelines,
    categories: Categories,
    scale: Scale,
    settings: Settings,
    names: Sequence[str] | None,
    attributes: Attributes | None,
) -> Model:
    """What `train` would predict with, for evaluation, which needs no ranker."""
    _require_ratings(ratings)
    believed, tags = _without_bursts(ratings), _tags(categories, names, attributes, settings)
    with threadpool_limits(1):
        return _fit(Job(believed, categories, tags, scale, settings, LocalShard, _silent), believed, None)[0].model


def fit_model(
    timelines: Timelines,
    categories: Categories,
    scale: Scale,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    names: Sequence[str] | None = None,
    rounds: int = em.COLD_ROUNDS,
    attributes: Attributes | None = None,
) -> tuple[BayesianModel, Paths]:
    """For analysis: one fit of the default model, with no validation or ranking."""
    return Refitter(categories, scale, settings, names, attributes).fit(timelines, em.Plan(rounds))


class Refitter:
    """Fits one community's ratings several times over, as when they are cut or shuffled."""

    def __init__(
        self,
        categories: Categories,
        scale: Scale,
        settings: Settings,
        names: Sequence[str] | None,
        attributes: Attributes | None,
    ) -> None:
        self._categories, self._scale, self._settings = categories, scale, settings
        self._tags, self._going_on = _tags(categories, names, attributes, settings), em.Plan()

    def fit(self, timelines: Timelines, plan: em.Plan | None = None) -> tuple[BayesianModel, Paths]:
        """Levels always start from nothing. With no `plan`, the rest goes on from the first fit."""
        _require_ratings(timelines.rated)
        shards, tags, settings = LocalShard(timelines.rated, self._settings.threads), self._tags, self._settings
        with threadpool_limits(1):
            fit = em.fit(shards, tags, settings, fit_levels(timelines, tags, settings), plan or self._going_on)
            model = export_model(fit, self._categories, self._scale)
            if self._going_on.start is None:
                self._going_on = em.Plan(_ROUNDS_TO_REFIT, (model.parameters, fit.warm_start()))
            return model, model.infer_all(timelines)


def _fit(job: Job, believed: Timelines, previous: Snapshot | None) -> tuple[Fitted, Split | None]:
    """`believed` has the tried items too."""
    start, settings, split = _warm_start(previous, job), job.settings, None
    past, held = hold_out_latest(job.timelines)
    if len(held) >= _LEAST_HELD:
        job.report("fitting the flat baseline", 0.0)
        split = _with_flat_baseline(job, past, held, previous.baseline if previous and start else _UNTUNED)
    if settings.model == ModelKind.PAPER:
        return fit_printed(job, split), split
    job.report("fitting the levels", 0.1)
    levels = fit_levels(believed, job.tags, settings, _earlier_levels(previous, job), afresh=start is None)
    fitted = fit_bayesian(job, split, levels, start)
    if split and _error(fitted, split) > split.flat_mse and len(job.timelines) < _SMALL_SITE:
        # Too few ratings to learn so many variances from, perhaps. Biases and levels need the least.
        plain = replace(job, settings=replace(settings, factors=0, terms=frozenset()))
        fitted = min(fitted, fit_bayesian(plain, split, levels, None), key=lambda each: _error(each, split))
    return fitted, split


def _silent(stage: str, done: float) -> None:
    pass


def _require_ratings(timelines: Timelines) -> None:
    if len(timelines) < LEAST_RATINGS:
        raise AftertasteError(
            f"Training needs at least {LEAST_RATINGS} ratings, and there are {len(timelines)}. Import or post some."
        )


def _tags(
    categories: Categories, names: Sequence[str] | None, attributes: Attributes | None, settings: Settings
) -> Tags:
    tagged = categories if Term.CATEGORIES in settings.terms else Categories.none(categories.items)
    return Tags.of(tagged, names if Term.WORDS in settings.terms else None, attributes)


def _with_flat_baseline(job: Job, past: Timelines, held: Timelines, penalties: Penalties) -> Split:
    """It is tuned, unless an earlier run has done that."""
    tuner = Tuner(Fitter(past, job.settings, rounds=_BASELINE_ROUNDS), latest_error(past, held, job.scale))
    flat = tuner.flat(factor_unit(past)) if penalties == _UNTUNED else Choice("lf", penalties)
    return Split(past, held, flat, tuner.error(flat))


def _error(fitted: Fitted, split: Split) -> float:
    assert fitted.trial is not None
    return float(np.mean(np.square(fitted.trial.predicted - split.held.rating)))


def _without_bursts(timelines: Timelines) -> Timelines:
    """Accounts that came in a crowd for one item shape no parameter until they are established."""
    believed = (account_weights(timelines) >= _LEAST_TRUST)[timelines.user]
    if believed.all() or np.count_nonzero(believed & ~np.isnan(timelines.rating)) < LEAST_RATINGS:
        return timelines
    firsts = timelines.firsts and History._make(column[believed] for column in timelines.firsts)
    return replace(timelines.select(believed), firsts=firsts)


def _with_totals(model: BayesianModel, rated: Timelines) -> BayesianModel:
    """Each item's number of ratings, and their mean, are facts whoever gave them."""
    counts = np.bincount(rated.item, minlength=rated.items + 1).astype(np.int32)
    means = np.where(counts[:-1] > 0, rated.item_sums / np.maximum(counts[:-1], 1), model.means).astype(np.float32)
    items = model.parameters.items._replace(counts=counts)
    return replace(model, means=means, parameters=replace(model.parameters, items=items))


def _typical_levels(timelines: Timelines, paths: Paths) -> Floats:
    """A thin item's is drawn towards the site's, as if by one more rating."""
    counts = np.diff(timelines.by_item[0])
    sums = np.bincount(timelines.item, paths.level, timelines.items)
    return np.asarray((counts > 0) * (sums + paths.level.mean()) / (counts + 1), np.float32)


def _alike(previous: Snapshot | None, job: Job) -> tuple[BayesianModel, WarmStart] | None:
    """The earlier fit, if its levels mean what tonight's will."""
    if previous is None or previous.warm_start is None or not isinstance(model := previous.model, BayesianModel):
        return None
    old, new = model.settings, job.settings
    alike = (old.levels, old.classes, old.seed, model.scale) == (new.levels, new.classes, new.seed, job.scale)
    return (model, previous.warm_start) if alike and new.model == ModelKind.BAYESIAN else None


def _of_similar_size(job: Job, ratings: int) -> bool:
    return 1 / _GROWTH_TO_START_AFRESH < len(job.timelines) / ratings < _GROWTH_TO_START_AFRESH


def _warm_start(previous: Snapshot | None, job: Job) -> tuple[BayesianModel, WarmStart] | None:
    """What to go on from, if the settings are the same and the community is much as it was at the last fresh start."""
    if (start := _alike(previous, job)) is None:
        return None
    same = replace(start[0].settings, threads=job.settings.threads) == job.settings
    return start if same and _of_similar_size(job, start[1].cold_ratings) else None


def _earlier_levels(previous: Snapshot | None, job: Job) -> Earlier | None:
    """Levels go on through a fresh start of the rest. Only a great change in one night starts them again."""
    if (start := _alike(previous, job)) is None:
        return None
    model, warm_start = start
    level_model = model.parameters.level_model if _of_similar_size(job, warm_start.ratings) else None
    return Earlier(model.progression, level_model, warm_start.levels)
