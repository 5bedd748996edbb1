"""Learn an outlook from moments in the past whose outcome is now known.

A case is a person and a moment at which they had not left. Its features come from their history cut at that moment,
with levels found afresh from that cut, so no later rating of theirs is among them. The items' parameters are the given
model's, which has seen everything; `backtest` measures without that help too.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.logistic import fit_logistic
from aftertaste.model.outlook.forecasts import (
    ACTIVITY,
    SIX_MONTHS,
    Forecast,
    Outlook,
    Peers,
    chance,
    features,
    levels_of,
)
from aftertaste.values import DAY

# Cases are drawn until their histories hold this many ratings, each case counting as a few dozen more.
NIGHTLY_EFFORT = 600_000
_EFFORT_A_CASE = 80
FEWEST_PEOPLE = 10  # with each outcome
FEWEST_PEERS = 20
_FOLDS = 5
_YEAR = 365 * DAY


@dataclass(frozen=True)
class Cases:
    user: Nums
    moment: Longs
    features: Doubles
    level: Levels

    def outcomes(self, timelines: Timelines, level: Levels, levels: int, horizon: int) -> tuple[Bools, Bools]:
        """Whether each reached the top within the horizon, and whether each was silent for the next six months."""
        now, soon, later = (_rows_until(timelines, self.user, self.moment + wait) for wait in (0, SIX_MONTHS, horizon))
        return level[later - 1] == levels, soon == now


class Backtest(NamedTuple):
    cases: int
    auc: float
    activity_auc: float


def horizon_of(timelines: Timelines) -> int:
    """A year, unless the data is too short to have seen many years' outcomes."""
    return _YEAR if np.ptp(timelines.time) >= 3 * _YEAR else SIX_MONTHS


def fit_outlook(
    model: Model,
    timelines: Timelines,
    level: Levels,
    mean_levels: Floats | None,
    horizon: int | None = None,
    effort: int = NIGHTLY_EFFORT,
) -> Outlook:
    """`level` and `mean_levels` are the model's, for each row. With no progression, only leaving is forecast."""
    horizon, latest = horizon or horizon_of(timelines), int(timelines.time.max())
    cases = _cases(model, timelines, *_moments(timelines, latest - SIX_MONTHS, effort))
    reached, left = cases.outcomes(timelines, level, model.levels, horizon)
    climbing = (cases.level < model.levels) & (cases.moment <= latest - horizon)
    return Outlook(
        model.levels,
        horizon // DAY,
        _peers(timelines, level, mean_levels) if model.progression and mean_levels is not None else None,
        _forecast(cases.user[climbing], cases.features[climbing], reached[climbing]) if model.progression else None,
        _forecast(cases.user, cases.features, left),
    )


def backtest(
    outlook: Outlook, model: Model, moment: int, timelines: Timelines, level: Levels
) -> tuple[Backtest | None, Backtest | None]:
    """Score an outlook and a model, both made from ratings up to `moment`, on what happened next: (top, leaving)."""
    recent = (timelines.time <= moment) & (timelines.time > moment - SIX_MONTHS)
    users = np.unique(timelines.user[recent])
    cases = _cases(model, timelines, users, np.full(len(users), moment))
    reached, left = cases.outcomes(timelines, level, model.levels, outlook.horizon_days * DAY)
    climbing = cases.level < model.levels

    def score(forecast: Forecast | None, values: Doubles, outcome: Bools) -> Backtest | None:
        if forecast is None or min(outcome.sum(), (~outcome).sum()) < FEWEST_PEOPLE:
            return None
        full, activity = (
            auc(np.array([chance(weights, row) for row in values.tolist()]), outcome)
            for weights in (forecast.weights, forecast.activity_weights)
        )
        return Backtest(len(outcome), full, activity)

    top = score(outlook.reach_top, cases.features[climbing], reached[climbing])
    return top, score(outlook.leaving, cases.features, left)


def auc(score: Doubles, outcome: Bools) -> float:
    """The chance that a case with the outcome scores above one without, counting ties as half."""
    without, others = np.sort(score[~outcome]), score[outcome]
    below = without.searchsorted(others, "left") + without.searchsorted(others, "right")
    return float(below.mean() / 2 / len(without))


def _moments(timelines: Timelines, until: int, effort: int) -> tuple[Nums, Longs]:
    """Spread evenly over everyone's time as a member, which is how the question comes up in service.

    One moment a person would not do: how likely a moment is to be picked would then depend on what came after it.
    """
    time, lasts = timelines.time, timelines.starts[1:][timelines.counts > 0] - 1
    stay = np.diff(time, append=0)
    stay[lasts] = SIX_MONTHS
    np.clip(np.minimum(stay, until - time, out=stay), 0, SIX_MONTHS, out=stay)
    ends = np.cumsum(stay)
    if not ends[-1]:
        return np.zeros(0, np.int32), np.zeros(0, np.int64)
    picks = np.random.default_rng(0).integers(0, ends[-1], min(effort // _EFFORT_A_CASE, 2 * len(time)))
    rows = ends.searchsorted(picks, "right")
    users = timelines.starts.searchsorted(rows, "right") - 1
    afforded = np.cumsum(rows - timelines.starts[users] + _EFFORT_A_CASE) <= effort
    return users[afforded].astype(np.int32), (time[rows] + picks - (ends[rows] - stay[rows]))[afforded]


def _rows_until(timelines: Timelines, users: Nums, moments: Longs) -> Longs:
    """The row after each user's last one up to the moment."""
    spans = zip(timelines.starts[users].tolist(), timelines.starts[users + 1].tolist(), moments.tolist(), strict=True)
    return np.array([a + timelines.time[a:b].searchsorted(moment, "right") for a, b, moment in spans], np.int64)


def _cases(model: Model, timelines: Timelines, users: Nums, moments: Longs) -> Cases:
    if not len(users):
        return Cases(users, moments, np.zeros((0, ACTIVITY)), np.zeros(0, np.int8))
    counts = _rows_until(timelines, users, moments) - timelines.starts[users]
    starts = np.append(0, counts.cumsum())
    rows = np.arange(starts[-1]) + np.repeat(timelines.starts[users] - starts[:-1], counts)
    cut = Timelines(starts, timelines.item[rows], timelines.rating[rows], timelines.time[rows], timelines.items)
    paths = model.infer_all(cut)
    spans = zip(pairwise(starts.tolist()), moments.tolist(), strict=True)
    levels = levels_of(paths.level, paths.mean_levels)
    values = [features(cut.time[a:b], levels[a:b], moment) for (a, b), moment in spans]
    return Cases(users, moments, np.array(values), paths.level[starts[1:] - 1])


def _forecast(user: Nums, values: Doubles, outcome: Bools) -> Forecast | None:
    if min(len(np.unique(user[outcome])), len(np.unique(user[~outcome]))) < FEWEST_PEOPLE:
        return None
    fold = np.unique(user, return_inverse=True)[1] % _FOLDS

    def held_out_auc(columns: Doubles) -> float:
        score = np.empty(len(outcome))
        for held in (fold == number for number in range(_FOLDS)):
            weights = _logistic(columns[~held], outcome[~held])
            score[held] = weights[0] + columns[held] @ weights[1:]
        return auc(score, outcome)

    activity = values[:, :ACTIVITY]
    weights, activity_weights = _logistic(values, outcome).tolist(), _logistic(activity, outcome).tolist()
    return Forecast(weights, activity_weights, held_out_auc(values), held_out_auc(activity), len(outcome))


def _logistic(values: Doubles, outcome: Bools) -> Doubles:
    """With a unit normal prior on the standardised weights and a wide one on the intercept."""
    centre, spread = values.mean(axis=0), values.std(axis=0) + 1e-3
    design = np.column_stack([np.ones(len(values)), (values - centre) / spread])
    weights = fit_logistic(design, outcome, prior_strength=np.array([0.01] + [1.0] * values.shape[1]))
    slopes = weights[1:] / spread
    return np.concatenate([[weights[0] - slopes @ centre], slopes])


def _peers(timelines: Timelines, level: Levels, mean_levels: Floats) -> Peers | None:
    """From each person's level at their latest rating, which no later rating has informed."""
    counts = timelines.counts[timelines.counts > 0]
    order = np.argsort(counts, kind="stable")
    counts, latest = counts[order], timelines.starts[1:][timelines.counts > 0][order] - 1
    if len(counts) < FEWEST_PEERS:
        return None
    # A band spans a fifth more ratings than it starts at, or as many more as it takes to hold enough people.
    cuts = [0]
    while True:
        most = max(counts[cuts[-1]] * 6 // 5, counts[cuts[-1] + FEWEST_PEERS - 1])
        if (cut := int(counts.searchsorted(most, "right"))) > len(counts) - FEWEST_PEERS:
            break
        cuts.append(cut)
    shares = (np.arange(25) + 0.5) / 25
    bands = np.split(latest, cuts[1:])
    quantiles = [[round(q, 3) for q in np.quantile(mean_levels[rows], shares).tolist()] for rows in bands]
    return Peers(counts[cuts].tolist(), quantiles, [int(np.median(level[rows])) for rows in bands])
