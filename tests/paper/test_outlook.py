"""The outlook on planted behaviour. A transparent model stands in: a person's level is their latest rating."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.outlook.fitting import auc, backtest, fit_outlook
from aftertaste.model.outlook.forecasts import SIX_MONTHS, Outlook, Prospects
from aftertaste.values import DAY

END = 2_000 * DAY


class LatestRating:
    levels, progression = 5, True

    def infer_user(self, history):
        path = history.rating.astype(np.int8)
        return SimpleNamespace(history=history, path=path, mean_levels=history.rating, level=int(path[-1:].sum()))

    def infer_all(self, timelines):
        return SimpleNamespace(level=timelines.rating.astype(np.int8), mean_levels=timelines.rating)


def members(level_of, quits):
    """People rate every ten days from a random start. `quits(person)` is their chance of stopping after each."""
    rng, rows = np.random.default_rng(0), []
    for person in range(900):
        days = np.arange(rng.integers(0, 2_000), 2_001, 10)[: rng.geometric(quits(person))]
        rows += [(person, n, level_of(person, n, len(days)), day * DAY) for n, day in enumerate(days)]
    return Timelines.of(*np.transpose(rows), 901, 201)


def fit(timelines, model=None):
    return fit_outlook(model or LatestRating(), timelines, timelines.rating.astype(np.int8), timelines.rating)


def person(*levels, last=END):
    time = last - 10 * DAY * np.arange(len(levels))[::-1]
    return LatestRating().infer_user(History(np.arange(len(levels)), np.array(levels, np.float32), time))


@pytest.fixture(scope="module")
def timelines():
    """Odd people climb a level every 15 ratings and seldom quit; even ones stay at level 1 and soon do."""
    return members(lambda who, n, _: min(2 + n // 15, 5) if who % 2 else 1, lambda who: 0.005 if who % 2 else 0.08)


def test_auc_counts_pairs():
    rng = np.random.default_rng(0)
    score, outcome = rng.integers(0, 5, 60).astype(float), rng.random(60) < 0.4
    pairs = [(a > b) + (a == b) / 2 for a in score[outcome] for b in score[~outcome]]
    assert auc(score, outcome) == pytest.approx(np.mean(pairs))


def test_the_usual_level_is_one_that_such_people_have_reached(timelines):
    outlook = fit_outlook(LatestRating(), timelines, timelines.rating.astype(np.int8), timelines.rating + 0.6)
    assert outlook.of(person(1), END).typical_level == 1
    assert outlook.of(person(*[5] * 100), END).typical_level == 5
    nobody_so_new = fit(timelines.select(np.repeat(timelines.counts >= 20, timelines.counts)))
    assert nobody_so_new.of(person(1), END).typical_level is None


def test_levels_add_to_activity_where_they_matter(timelines):
    outlook = Outlook.from_json(json.loads(json.dumps(fit(timelines).to_json(), allow_nan=False)))
    assert outlook == fit(timelines)
    assert outlook.reach_top.auc > outlook.reach_top.activity_auc
    assert outlook.leaving.auc > outlook.leaving.activity_auc > 0.8

    stuck, climbing = outlook.of(person(*[1] * 20), END), outlook.of(person(*[2] * 15, *[3] * 5), END)
    assert stuck.pace < 0.5 < climbing.pace
    assert stuck.reach_top < 0.2 < 0.7 < climbing.reach_top
    assert climbing.leaving < stuck.leaving < outlook.of(person(*[1] * 20), END + 60 * DAY).leaving


def test_the_risk_of_leaving_is_calibrated():
    outlook = fit(members(lambda *_: 1, lambda _: 0.05))
    assert outlook.of(person(*[1] * 25), END + 2 * DAY).leaving < 0.15
    assert outlook.of(person(*[1] * 25), END + 90 * DAY).leaving > 0.9


def test_what_came_later_is_not_among_the_features():
    """Only a person's very last rating shows that they will reach the top, so nothing known before can foretell it."""
    outlook = fit(members(lambda who, n, count: 5 if who % 2 and n == count - 1 else 1, lambda _: 0.1))
    assert outlook.reach_top.auc == pytest.approx(outlook.reach_top.activity_auc, abs=0.01)
    assert outlook.reach_top.auc < 0.85


def test_a_back_test_scores_on_the_time_after_the_fit(timelines):
    moment = END - 365 * DAY
    earlier = fit(timelines.select(timelines.time <= moment))
    top, leaving = backtest(earlier, LatestRating(), moment, timelines, timelines.rating.astype(np.int8))
    active = [t for who in range(900) if ((t := timelines.history(who).time) <= moment).any()]
    assert leaving.cases == sum(t[t <= moment][-1] > moment - SIX_MONTHS for t in active)
    assert min(top.auc, leaving.auc) > 0.85
    backwards = replace(earlier, leaving=replace(earlier.leaving, weights=[-w for w in earlier.leaving.weights]))
    assert backtest(backwards, LatestRating(), moment, timelines, timelines.rating.astype(np.int8))[1].auc < 0.15


def test_settled_cases_and_unknown_people(timelines):
    outlook = fit(timelines)
    assert outlook.of(person(4, 5), END).reach_top == 1
    assert outlook.of(person(1), END + SIX_MONTHS).leaving == 1
    assert outlook.of(person(), END) == Prospects()


def test_thin_data_or_no_progression_forecasts_nothing_about_levels(timelines):
    assert fit(Timelines.of([0], [0], [1], [END], 1, 1)).of(person(1), END) == Prospects()
    flat = LatestRating()
    flat.progression = False
    prospects = fit(timelines, flat).of(person(1, 1), END)
    assert (prospects.pace, prospects.reach_top) == (None, None)
    assert 0 < prospects.leaving < 1
