"""Fit the default model to the ratings as they are and to shuffled copies, and run every analysis on each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.charts.page import Verdict
from aftertaste.charts.style import Column
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.interface import Paths
from aftertaste.model.kernels.arrays import Floats, Levels, Longs
from aftertaste.model.outlook.fitting import NIGHTLY_EFFORT, Backtest, backtest, fit_outlook
from aftertaste.model.outlook.forecasts import Outlook, levels_of
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Settings
from aftertaste.model.training.em import Plan
from aftertaste.model.training.holdout import hold_out_latest, predict_held_out
from aftertaste.model.training.run import LEAST_RATINGS, Refitter
from aftertaste.store.bulk import Community
from aftertaste.values import DAY
from aftertaste_trainer.analyses import language, tastes
from aftertaste_trainer.analyses.agreement import agreement
from aftertaste_trainer.analyses.findings import Finding, Levelled
from aftertaste_trainer.analyses.predictability import error_by_level
from aftertaste_trainer.analyses.progression import progression
from aftertaste_trainer.analyses.retention import retention
from aftertaste_trainer.analyses.verdicts import judge
from aftertaste_trainer.evaluation.protocol import shuffled_rows

type Findings = dict[str, Finding]
type Fit = Callable[[Timelines], tuple[BayesianModel, Paths]]

# Held-out ratings are limited in number. Under this share of a large community, the items hardly miss them.
_WORTH_REFITTING = 0.02
_OUTLOOK_EFFORT = 8 * NIGHTLY_EFFORT


@dataclass(frozen=True)
class Study:
    """Findings by name: on the ratings as they are, and in `controls` on each shuffled copy."""

    model: BayesianModel
    community: Levelled
    findings: Findings
    controls: list[Findings]
    words: dict[str, Column] | None
    outlook: Outlook
    backtests: tuple[Backtest | None, Backtest | None]

    def verdicts(self, name: str) -> list[Verdict]:
        return [
            judge(claim, estimate, [control[name].estimates.get(claim) for control in self.controls])
            for claim, estimate in self.findings[name].estimates.items()
        ]

    def all_verdicts(self) -> list[Verdict]:
        return [verdict for name in self.findings for verdict in self.verdicts(name)]


def run_study(
    community: Community,
    reviews: language.Reviews,
    settings: Settings,
    shuffles: int,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> Study:
    timelines = community.timelines
    refitter = Refitter(community.categories, community.scale, settings, community.names, community.attributes)
    fit = refitter.fit

    progress("Fitting the ratings", 0.0)
    model, paths, findings = _analyse(timelines, fit, reviews, reviews.row, None)
    levelled = Levelled(timelines, paths.level, model.levels)
    controls = []
    for number in range(1, shuffles + 1):
        progress(f"Fitting shuffled copy {number} of {shuffles}", number / (shuffles + 2))
        copy, place = shuffled(timelines, settings.seed + number)
        controls.append(_analyse(copy, fit, reviews, place[reviews.row], paths.level)[2])

    progress("Testing the forecasts", (shuffles + 1) / (shuffles + 2))
    words = language.distinctive_words(reviews, paths.level[reviews.row], model.levels)
    outlook = fit_outlook(model, timelines, paths.level, paths.mean_levels, effort=_OUTLOOK_EFFORT)
    return Study(model, levelled, findings, controls, words, outlook, _backtests(outlook, levelled, refitter))


def shuffled(timelines: Timelines, seed: int) -> tuple[Timelines, Longs]:
    """Each user's ratings dealt at random to their times, and the row that each rating went to."""
    order = shuffled_rows(timelines, seed)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return replace(timelines, item=timelines.item[order], rating=timelines.rating[order]), place


def as_full_as(real: Levels, timelines: Timelines, expected: Floats) -> Levels:
    """Levels in the order of `expected`, each with the share of the ratings that it has in `real`.

    A fit to shuffled ratings may leave the top level empty, and then there would be no experts to compare with.
    """
    shares = np.bincount(real)[1:-1].cumsum() / len(real)
    level = 1 + np.quantile(expected, shares, method="inverted_cdf").searchsorted(expected)
    # Rounding can make an expected level dip, which a path may not.
    apart = timelines.user * np.int64(len(shares) + 1)
    return np.asarray(np.maximum.accumulate(level + apart) - apart, np.int8)


def _analyse(
    timelines: Timelines, fit: Fit, reviews: language.Reviews, review_rows: Longs, real: Levels | None
) -> tuple[BayesianModel, Paths, Findings]:
    """For a shuffled copy, `real` has the levels of the real order."""

    def comparable(ratings: Timelines, paths: Paths) -> Levels:
        return paths.level if real is None else as_full_as(real, ratings, levels_of(paths.level, paths.mean_levels))

    # Table 4 needs a fit without people's latest ratings. Each of those counts at the level its author had reached.
    past, held = hold_out_latest(timelines)
    model, paths = fit(past)
    squared = np.square(predict_held_out(model, past, held) - held.rating, dtype=np.float64)
    errors = error_by_level(held.user, comparable(past, paths)[past.starts[held.user + 1] - 1], squared, model.levels)
    if len(held) > _WORTH_REFITTING * len(timelines):
        model, paths = fit(timelines)
    else:
        paths = model.infer_all(timelines)

    community = Levelled(timelines, comparable(timelines, paths), model.levels)
    findings = {
        "errors": errors,
        "progression": progression(community),
        "agreement": agreement(community),
        "retention": retention(community),
        "items": tastes.item_shifts(model),
        "categories": tastes.category_shifts(model),
        "generosity": tastes.generosity(community),
        "reviews": language.writing(reviews, community.level[review_rows], model.levels),
    }
    return model, paths, findings


def _backtests(outlook: Outlook, community: Levelled, refitter: Refitter) -> tuple[Backtest | None, Backtest | None]:
    """Learn everything, the items too, from the ratings up to one horizon before the end, and forecast the rest."""
    timelines, horizon = community.timelines, outlook.horizon_days * DAY
    moment = int(timelines.time.max()) - horizon
    earlier = timelines.select(timelines.time <= moment)
    if len(earlier) < LEAST_RATINGS or not (outlook.reach_top or outlook.leaving):
        return None, None
    model, paths = refitter.fit(earlier, Plan())
    then = fit_outlook(model, earlier, paths.level, paths.mean_levels, horizon, _OUTLOOK_EFFORT)
    return backtest(then, model, moment, timelines, community.level)
