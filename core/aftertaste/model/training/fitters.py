"""How each kind of model is fitted for a run: without the latest ratings, to measure it, and then with them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.paper.fitter import Choice, Fitter
from aftertaste.model.paper.model import PaperModel
from aftertaste.model.paper.tuning import Tuner, latest_error, usual_penalties
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Settings
from aftertaste.model.training import em
from aftertaste.model.training.export import export_model
from aftertaste.model.training.holdout import predict_held_out, weigh_terms
from aftertaste.model.training.levels.fitting import LevelFit, refit_to
from aftertaste.model.training.shards import Scatter
from aftertaste.model.warm_start import WarmStart

type Progress = Callable[[str, float], None]

# The most rounds when going on from last night's model, and from tonight's trial.
_WARM_ROUNDS, _ROUNDS_AFTER_TRIAL = 8, 6
# A warm start gets one round, and one more for each such share of the ratings that is new.
_NEWS_PER_ROUND = 0.005
# Under this share of the ratings, those held out hardly move the shifts.
_WORTH_REFITTING = 0.02
_TRIAL, _FINAL = "fitting without the latest ratings", "fitting all the ratings"


@dataclass(frozen=True)
class Job:
    """What the fits of one run have in common."""

    # The ratings to fit.
    timelines: Timelines
    categories: Categories
    tags: Tags
    scale: Scale
    settings: Settings
    scatter: Scatter
    report: Progress


@dataclass(frozen=True)
class Split:
    past: Timelines
    held: Timelines
    # The flat model that does best on it.
    flat: Choice
    flat_mse: float


@dataclass(frozen=True)
class Trial:
    """A model fitted on a split's `past` alone, and its predictions of the held ratings."""

    model: Model
    predicted: Floats


@dataclass(frozen=True)
class Fitted:
    model: Model
    trial: Trial | None
    rounds: int
    converged: bool
    warm_start: WarmStart | None = None


def fit_bayesian(
    job: Job, split: Split | None, levels: LevelFit, previous: tuple[BayesianModel, WarmStart] | None
) -> Fitted:
    def fit(ratings: Timelines, levels: LevelFit, plan: em.Plan, stage: str, start: float, stop: float) -> em.EM:
        shards = job.scatter(ratings, job.settings.threads)
        return em.fit(
            shards, job.tags, job.settings, levels, plan, lambda done: job.report(stage, start + (stop - start) * done)
        )

    def run_trial(split: Split, plan: em.Plan) -> tuple[BayesianModel, Floats, WarmStart, int]:
        matters = len(split.held) > _WORTH_REFITTING * len(job.timelines)
        tried = fit(
            split.past,
            refit_to(split.past, job.tags, job.settings, levels) if matters else levels,
            plan,
            _TRIAL,
            0.25,
            0.6,
        )
        job.report("validating", 0.6)
        model, predicted = weigh_terms(export_model(tried, job.categories, job.scale), split.past, split.held)
        return model, predicted, tried.warm_start(), tried.rounds

    plan = trial_plan = em.Plan(em.COLD_ROUNDS)
    if previous:
        last, warm = previous
        news = abs(len(job.timelines) - warm.ratings) / len(job.timelines)
        plan = em.Plan(min(1 + int(news / _NEWS_PER_ROUND), _WARM_ROUNDS), (last.parameters, warm))
        trial_plan = replace(plan, start=(last.parameters, replace(warm, items=warm.trial_items)), quick=True)
    trial, earlier_rounds = None, 0
    if split:
        trial_model, predicted, trial_warm, trial_rounds = run_trial(split, trial_plan)
        trial = Trial(trial_model, predicted)
        if not previous:
            plan, earlier_rounds = em.Plan(_ROUNDS_AFTER_TRIAL, (trial_model.parameters, trial_warm)), trial_rounds
    final = fit(job.timelines, levels, plan, _FINAL, 0.65, 0.85)
    model, warm_start = export_model(final, job.categories, job.scale), final.warm_start()
    if not previous:
        warm_start = replace(warm_start, cold_ratings=len(job.timelines))
    if split:
        model = replace(model, corrections=model.corrections._replace(weights=trial_model.corrections.weights))
        warm_start = replace(warm_start, trial_items=trial_warm.items)
    return Fitted(model, trial, earlier_rounds + final.rounds, final.converged, warm_start)


def fit_printed(job: Job, split: Split | None) -> Fitted:
    """The paper's (d), always from nothing and on this machine, with the λ of its grid that does best on the split."""
    choice, trial = Choice("d", usual_penalties(job.timelines)), None
    if split:
        job.report(_TRIAL, 0.1)
        past, held, fitter = split.past, split.held, Fitter(split.past, job.settings)
        choice = Tuner(fitter, latest_error(past, held, job.scale)).smoothed("d", split.flat)
        job.report("validating", 0.6)
        parameters = fitter.fit(choice).parameters
        tried = PaperModel.of(parameters, choice.penalties, past, job.categories, job.scale, job.settings)
        trial = Trial(tried, predict_held_out(tried, past, held))
    job.report(_FINAL, 0.65)
    final = Fitter(job.timelines, job.settings).fit(choice)
    model = PaperModel.of(final.parameters, choice.penalties, job.timelines, job.categories, job.scale, job.settings)
    return Fitted(model, trial, final.rounds, final.converged)
