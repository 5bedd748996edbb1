"""Each kernel against plain numpy."""

import numpy as np
import pytest

from aftertaste.model.ranking import features as f
from aftertaste.model.ranking import network, scoring, trends
from aftertaste.model.ranking.neighbours import find_neighbours
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ranking.shortlist import SEEDS
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY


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
    timelines, log = trained.truth.timelines, trained.ranker.evidence.log
    for at in (int(np.median(timelines.time)), trained.now):
        seen = timelines.time <= at
        item, age = timelines.item[seen], (timelines.time[seen].max() - timelines.time[seen]) / DAY
        table = log.trends(np.arange(timelines.items, dtype=np.int32), log.known(at))
        assert np.array_equal(table[:, trends.COUNT], np.bincount(item, minlength=timelines.items))
        heat = np.bincount(item, (1 + age / 200) ** -2, timelines.items)
        np.testing.assert_allclose(table[:, trends.HEAT_MONTHS], heat, rtol=0.08)
        oldest = np.zeros(timelines.items)
        np.maximum.at(oldest, item, age)
        np.testing.assert_allclose(table[:, trends.AGE], oldest, rtol=1e-5)
        assert trained.ranker.latest(at) == timelines.time[seen].max()
    assert trained.ranker.latest(int(timelines.time.min()) - 1) is None


def test_links_and_scores_match_dense_algebra(trained):
    evidence, weights, items = trained.ranker.evidence, trained.ranker.network, trained.model.items
    history = trained.truth.timelines.history(int(trained.truth.timelines.counts.argmax()))
    everything = np.arange(items, dtype=np.int32)
    found = f.candidates(evidence, trained.model.categories, history, 2, trained.now, everything)
    appeals = scoring.appraise(found.items, found.listed, found.features, found.sources, weights, 40)
    assert appeals[40 : found.listed].max() <= 1.07 * appeals[:40].min()
    x = found.features[:, : len(found.items)].T.astype(np.float64)

    recent = np.zeros(items)
    for back, seed in enumerate(history.item[::-1][:SEEDS]):
        others, strength, _ = evidence.neighbours.of(seed)
        recent[others] += 0.4 / (back + 3) * strength
    np.testing.assert_allclose(x[:, f.LINK_RECENT], np.log(recent[found.items] + 0.001), atol=0.003)
    assert np.array_equal(found.sources >= 0, recent[found.items] > 0)

    predicted = np.linspace(1, 5, len(x), dtype=np.float32)
    enjoyment = np.array([0.2, 1.5], np.float32)
    drive = appeal(weights, x)
    odds = np.exp(drive - drive[: found.listed].mean() - 3) / (1 + np.exp(-0.2 - 1.5 * (predicted - found.usual)))
    scores = scoring.score(appeals, predicted, found.usual, enjoyment)
    np.testing.assert_allclose(scores, odds / (1 + odds), rtol=1e-3)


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
