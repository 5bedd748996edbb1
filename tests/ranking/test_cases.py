"""Lists that would embarrass a site, on simulated communities."""

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.reasons import Reason, word_reasons
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY
from tests.ranking.planted import NOW, START, FixedRatings, fitted, history_of, joined, timelines_of


def of_one_style(trained, rating, days_ago):
    """How many of a visitor's top 10 have the style of which they rated five, on average over the larger styles."""
    model, categories, found = trained.model, trained.model.categories, []
    for style in np.argsort(-np.bincount(categories.nums))[:8]:
        items = categories.owners[categories.nums == style]
        five = History(items[:5], np.full(5, rating, np.float32), trained.now - days_ago * DAY - np.arange(5))
        found.append(np.isin(trained.ranker.recommend(model, model.infer_user(five.as_of()), trained.now).item, items))
    return 10 * np.mean(found)


def test_a_loathed_style_leaves_the_list(trained):
    assert of_one_style(trained, 1, 0) <= 0.5


def test_a_loved_style_is_still_there_a_week_later(trained):
    assert of_one_style(trained, 5, 7) >= 4


def test_one_star_does_not_work_like_five(trained):
    model, shared = trained.model, []
    for item in np.argsort(-model.counts)[100:120]:
        one, five = (trained.ranker.recommend(model, model.infer_user(history_of([item], r)), NOW) for r in (1, 5))
        assert Reason.RATED not in one.reason
        shared.append(np.isin(one.item, five.item).sum())
    assert np.mean(shared) < 5


def test_nothing_predicted_poor_leads_a_list():
    ranker, model = fitted(timelines_of([np.arange(first, first + 8) for first in range(60)] * 4, 70))
    user = model.infer_user(history_of([30, 31, 32]))
    best = ranker.recommend(model, user, NOW).item[0]
    model.ratings[best] = 2.4
    assert best not in ranker.recommend(model, user, NOW, Query(limit=3)).item


def test_a_harsh_rater_is_led_by_something_good_and_not_by_the_least_bad_of_what_they_try():
    ranker, model = fitted(timelines_of([np.arange(first, first + 8) for first in range(60)] * 4, 70))
    model.ratings[:], model.ratings[[20, 45]] = 2.2, 3.6
    assert ranker.recommend(model, model.infer_user(history_of(range(22, 40), [1, 2] * 9)), NOW).predicted[0] > 3


def test_lapsed_members_get_what_suits_them_and_not_only_the_fashion():
    """People keep to a circle of items, and after each long break begin with whatever is in fashion."""
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        own = user % 10 + 10 * random.permutation(30)
        for visit, season in enumerate(np.sort(random.permutation(20)[:4])):
            items = [*(300 + 3 * season + random.permutation(3)), *own[4 * visit : 4 * visit + 4]]
            time = START + (100 * season + random.integers(90)) * DAY
            rows += [(user, item, 3, time + minute * 60_000) for minute, item in enumerate(items)]
    timelines = Timelines.of(*map(np.array, zip(*rows, strict=True)), 300, 360)
    ranker, model = fitted(timelines)
    away = (timelines.time.max() - timelines.time[timelines.starts[1:] - 1]) / DAY

    def fashionable(users):
        tops = [
            ranker.recommend(model, model.infer_user(timelines.history(u)), NOW).item for u in np.flatnonzero(users)
        ]
        return np.mean([top[:3] >= 300 for top in tops])

    assert fashionable((away > 85) & (away < 130)) > 0.5
    assert fashionable(away > 365) < 0.2


def test_no_reason_names_a_disliked_category_or_a_shared_year():
    names = [f"{name} ({1990 + item % 3})" for item, name in enumerate(map(chr, range(0x3B1, 0x3B1 + 24)))]
    categories = Categories.of([["Lager", "Gose", "Mild"][item // 8]] for item in range(24))
    random = np.random.default_rng(0)
    timelines = timelines_of([random.permutation(24)[:4] for _ in range(80)], 24)
    ranker, model = fitted(timelines, categories, tags=Tags.of(categories, names))
    user = model.infer_user(history_of([0, 8, 9, 16], [5, 1, 1, 2.9]))
    reasons = word_reasons(ranker.recommend(model, user, NOW, Query(limit=24)), names.__getitem__, categories.names)
    naming = {reason for reason in reasons if any(word in reason for word in (*categories.names, "(199"))}
    assert naming and naming <= {f"Because you rated {names[0]}", "Matches your interest in Lager"}


def test_similar_items_are_not_barely_rated():
    timelines = simulate(users=300, items=3000, ratings=9000, item_tail=1.7).timelines
    ranker, model = fitted(timelines)
    counts = np.bincount(timelines.item)
    assert np.mean(counts[counts > 0] <= 2) > 0.5
    assert np.mean([counts[ranker.similar(model, item).item] <= 2 for item in np.argsort(-counts)[:100]]) <= 0.03


@pytest.fixture(scope="module")
def quiet_site():
    return simulate(users=200, items=400, ratings=9000, seed=5)


def reach(ranker, model, timelines, item):
    """The share of members whose top 10 has the item, whether a stranger's has, and whether it is first in trending."""
    at = NOW
    tops = [ranker.recommend(model, model.infer_user(timelines.history(user)), at).item for user in range(200)]
    stranger = ranker.recommend(model, model.infer_user(History.empty()), at).item
    return np.mean([item in top for top in tops]), item in stranger, ranker.trending(model, at).item[0] == item


@pytest.mark.parametrize(("days", "silence"), [(0.2, 0), (5, 400)])
def test_a_burst_of_new_accounts_does_not_push_a_bad_item(quiet_site, days, silence):
    c, accounts = quiet_site, 200 + np.arange(200)
    bad = np.where(c.item_counts >= 3, c.timelines.item_sums / np.maximum(c.item_counts, 1), 9).argmin()
    time, popular = (
        c.timelines.time.max() + (silence * DAY + np.linspace(0, 1, 200) ** 2 * days * DAY).astype(int),
        np.argsort(-c.item_counts),
    )
    pushed = joined(c.timelines, (accounts, popular[0], 3.5, time), (accounts, popular[1], 3.5, time))
    pushed = joined(pushed, (accounts, bad, 5, time + 1000))
    snapshot = train(pushed, c.categories, c.scale).snapshot
    # Even a rating model that was taken in must not bring it there.
    for model in (snapshot.model, FixedRatings(c.categories, 4)):
        share, anonymous, first = reach(snapshot.ranker, model, pushed, bad)
        assert share <= 0.05 and not anonymous and not first
    assert bad not in snapshot.ranker.popular(snapshot.model, NOW).item
    assert bad not in snapshot.ranker.similar(snapshot.model, popular[0]).item


def test_a_release_that_established_members_rate_rises_at_once(quiet_site):
    timelines = quiet_site.timelines
    released = joined(timelines, (np.argsort(-timelines.counts)[:60], 400, 5, timelines.time.max()))
    share, anonymous, first = reach(*fitted(released), released, 400)
    assert share > 0.2 and anonymous and first
