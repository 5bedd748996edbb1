"""Each kernel against plain numpy."""

import numpy as np
import pytest

from aftertaste.model.ranking import features as f
from aftertaste.model.ranking import network, scoring, trends
from aftertaste.model.ranking.candidates import Candidates
from aftertaste.model.ranking.choices import read_history
from aftertaste.model.ranking.neighbours import find_neighbours
from aftertaste.model.ranking.selection import largest
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY
from tests.ranking.planted import NOW, history_of


def appeal(weights, x):
    hidden = weights[: network.HIDDEN]
    active = np.maximum(x @ hidden[:, : f.FEATURES].T + hidden[:, network.BIAS], 0)
    return x @ weights[network.LINEAR, : f.FEATURES] + active @ hidden[:, network.OUT]


@pytest.mark.parametrize(("size", "wanted"), [(0, 5), (3, 5), (500, 0), (500, 1), (500, 64), (500, 499)])
def test_largest_agrees_with_a_sort_to_its_stated_grain(size, wanted):
    random = np.random.default_rng(size + wanted)
    value = (random.lognormal(size=size) * random.choice([1, 1, 0, -1], size)).astype(np.float32)
    found = largest(value, wanted)
    assert len(set(found)) == len(found)
    np.testing.assert_allclose(value[found], np.sort(value[value > 0])[::-1][:wanted], rtol=0.07)


def test_neighbours_are_the_strongest_by_their_formula():
    timelines = simulate(users=60, items=120, ratings=2500, seed=1).timelines
    after, before = np.zeros((2, timelines.items, timelines.items))
    for user in range(timelines.users):
        items = timelines.history(user).item
        for steps in range(1, 31):
            np.add.at(after, (items[:-steps], items[steps:]), ((steps + 2) / 3) ** -0.6)
            np.add.at(before, (items[steps:], items[:-steps]), 0.35 * ((steps + 2) / 3) ** -0.6)
    counts = np.bincount(timelines.item, minlength=timelines.items) + 3
    after, before = (part / np.outer(counts**0.65, counts**0.3) for part in (after, before))
    neighbours = find_neighbours(timelines)
    for item in np.unique(timelines.item):
        others, whole, earlier = neighbours.of(item)
        expected = after[item] + before[item]
        np.testing.assert_allclose(whole, expected[others], atol=expected.max() / 250)
        np.testing.assert_allclose(earlier, before[item, others], atol=expected.max() / 200)
        assert np.delete(expected, others).max() <= 1.07 * expected[others].min()


def test_trends_match_their_sums_at_any_moment(trained):
    timelines = trained.truth.timelines
    log, day = trends.Log.of(timelines.item, timelines.time, timelines.items), np.ceil(timelines.time / DAY)
    for at in (int(np.median(timelines.time)), trained.now):
        seen = day * DAY <= at
        item, age = timelines.item[seen], day[seen].max() - day[seen]
        table = log.trends(np.arange(timelines.items, dtype=np.int32), log.known(at))
        assert np.array_equal(table[:, trends.COUNT], np.bincount(item, minlength=timelines.items))
        heat = np.bincount(item, (1 + age / 400) ** -2, timelines.items)
        np.testing.assert_allclose(table[:, trends.HEAT_YEAR], heat, rtol=0.08)
        assert log.latest(at) == day[seen].max() * DAY
    assert log.latest(int(timelines.time.min()) - 1) is None


def test_links_and_scores_match_dense_algebra(trained):
    ranker, model, random = trained.ranker, trained.model, np.random.default_rng(0)
    evidence, weights, everything = ranker.evidence, ranker.learned.network, np.arange(model.items, dtype=np.int32)
    history = history_of(random.permutation(model.items)[:40], 4)
    found = Candidates(evidence, ranker.sequence, model.categories, read_history(history, evidence.norms)[0], 2, NOW)
    features = found.features(everything)
    x = features[: f.FEATURES, : model.items].T.astype(np.float64)

    recent = np.zeros(model.items)
    for back, seed in enumerate(history.item[::-1]):
        others, strength, _ = evidence.neighbours.of(seed)
        recent[others] += 0.4 / (back + 3) * strength
    np.testing.assert_allclose(x[:, f.LINK_RECENT], np.log(recent + 0.001), atol=0.003)
    lifts = ranker.sequence.embedding[ranker.sequence.row[:-1]] @ found.intent
    np.testing.assert_allclose(x[:, f.SEQUENCE], lifts, atol=1e-4)
    np.testing.assert_allclose(scoring.appraise(features, weights)[: model.items], appeal(weights, x), atol=1e-3)

    odds, predicted = random.random(50, np.float32), np.linspace(3, 5, 50, dtype=np.float32)
    glad = odds / (1 + np.exp(-0.2 - 1.5 * (predicted - 4)))
    np.testing.assert_allclose(scoring.score(odds, predicted, 0.2, 1.5, 4.0, 2.0), glad / (1 + glad), rtol=1e-3)


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.3, network.prior_network().shape)
    x, offset = random.normal(size=(4, 6, f.FEATURES)), random.normal(size=(4, 6))
    chosen = random.random((4, 6)) * (random.random((4, 6)) < 0.4)

    def loss(weights):
        drive = appeal(weights, x) + offset
        return -(chosen * (drive - np.log(np.exp(drive).sum(axis=1, keepdims=True)))).sum() / 4

    slope = network.gradient(weights, np.concatenate((x, np.ones((4, 6, 1))), axis=2), chosen, offset)
    for _ in range(5):
        nudge = 1e-6 * random.normal(size=weights.shape)
        assert (slope * nudge).sum() == pytest.approx((loss(weights + nudge) - loss(weights - nudge)) / 2, rel=1e-4)
