"""The ranker finds the rule that a community follows, and gives it as the reason."""

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.ranking.fitting import fit_ranker
from aftertaste.model.ranking.network import prior_network
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.ranking.reasons import Reason, word_reasons
from aftertaste.values import DAY, now
from tests.ranking.planted import NOW, START, FixedRatings, fitted, history_of, joined, timelines_of


@pytest.fixture(scope="module")
def series():
    """Everyone works through a stretch of one long series."""
    firsts = np.random.default_rng(0).integers(0, 380, 200)
    return timelines_of([np.arange(first, first + 20) for first in firsts], 400)


def test_the_next_of_a_series_comes_first_because_of_the_last(series):
    ranker, model = fitted(series)
    ranked = ranker.recommend(model, model.infer_user(history_of(range(200, 210))), NOW, Query(limit=5))
    assert set(ranked.item) <= set(range(210, 220))
    assert word_reasons(ranked, "part {}".format, ())[0] == "Because you rated part 209"


def test_a_higher_prediction_breaks_the_order_and_is_given_as_the_reason():
    random = np.random.default_rng(0)
    ranker, model = fitted(timelines_of([random.permutation(40)[:20] for _ in range(200)], 40))
    model.ratings[:], model.ratings[33] = 2, 5
    ranked = ranker.recommend(model, model.infer_user(history_of(range(10))), NOW)
    assert (ranked.item[0], ranked.reason[0]) == (33, Reason.TASTE)


@pytest.mark.parametrize("by", ["category", "name"])
def test_loyalty_to_a_category_or_a_maker_is_learned_where_items_are_too_rare_to_link(by):
    random = np.random.default_rng(0)
    timelines = timelines_of([user % 20 + 20 * random.permutation(290)[:10] for user in range(200)], 6000)
    labels = [f"house{item % 20}" for item in range(6000)]
    categories = Categories.of([label] if by == "category" else [] for label in labels)
    ranker, model = fitted(timelines, categories, tags=Tags.of(categories, labels if by == "name" else None))
    ranked = ranker.recommend(model, model.infer_user(history_of([5987, 5967, 5947])), NOW, Query(limit=2))
    assert list(ranked.item % 20) == [7, 7]
    if by == "category":
        assert set(word_reasons(ranked, str, categories.names)) == {"Matches your interest in house7"}


def test_what_people_choose_at_a_level_leads_the_list_at_that_level():
    random = np.random.default_rng(0)
    timelines = timelines_of([user % 2 * 50 + random.permutation(50)[:6] for user in range(200)], 100)
    level, model = (1 + timelines.user % 2).astype(np.int8), FixedRatings(Categories.none(100))
    ranker = fit_ranker(timelines, model.categories, model.scale, level, 2)
    for asked in (1, 2):
        ranked = ranker.recommend(model, model.infer_user(History.empty()), NOW, Query(level=asked))
        assert set(ranked.item // 50) == {asked - 1}
        assert (Reason.LEVEL in ranked.reason) == (asked == 2)


def test_a_community_that_follows_releases_gets_those_of_the_moment():
    random = np.random.default_rng(0)
    days = random.integers(0, 300, 1500)
    timelines = timelines_of([day + np.arange(4) + random.permutation(8)[:4] for day in days], 320, days)
    ranker, model = fitted(timelines)
    for day in (100, 250):
        at = START + day * DAY
        ranked = ranker.recommend(model, model.infer_user(history_of([3, 5])), at)
        assert np.median(np.abs(ranked.item - day)) < 10
        assert np.abs(ranker.trending(model, at).item - day).max() < 15


def test_ratings_after_a_moment_change_no_trend_at_it(series):
    at, crowd = START + 12 * DAY + 500, np.arange(1000)
    flooded = joined(series, (series.users + crowd, 77, 5, at + 1 + crowd * 60_123))
    (before, model), (after, _) = fitted(series), fitted(flooded)
    for chart in (Ranker.trending, Ranker.popular):
        one, other = (chart(ranker, model, at, Query(limit=400)) for ranker in (before, after))
        assert np.array_equal(one.item, other.item)
        assert np.array_equal(one.score, other.score)
        assert chart(after, model, NOW).item[0] == 77


def test_a_snapshot_does_not_show_when_in_its_day_a_rating_was_made(series):
    midnight = START // DAY * DAY + 40 * DAY
    early, late = (fitted(joined(series, ([200], 9, 4, midnight + ms)))[0] for ms in (3_601_000, 80_002_000))
    for name, array in early.to_arrays().items():
        assert np.array_equal(array, late.to_arrays()[name]), name
    model = FixedRatings(Categories.none(400))
    charts = (
        early.popular(model, midnight + ms, Query(candidates=np.array([9], np.int32)))
        for ms in (3_600_000, 3_601_000, DAY)
    )
    before, then, next_day = (chart.score[0] for chart in charts)
    assert before == then < next_day


def test_this_mornings_ratings_count_at_the_present_moment(series):
    ranker, model = fitted(joined(series, (np.arange(3), 399, 4, now() - 1000)))
    assert ranker.trending(model, now()).item[0] == 399
    assert ranker.trending(model, now() - 600_000).item[0] != 399


def test_lists_beat_popularity_on_held_out_ratings(trained):
    everything, categories = trained.truth.timelines, trained.truth.categories
    left = everything.starts[everything.user + 1] - np.arange(len(everything))
    keep = (left > 5) | (everything.counts[everything.user] < 20)
    past, held = everything.select(keep), everything.select(~keep)
    ranker, model = fitted(past, categories)
    ours = popular = 0
    for user in np.flatnonzero(held.counts):
        history, following = past.history(user), held.history(user)
        at = int(following.time[0])
        ours += np.isin(ranker.recommend(model, model.infer_user(history), at).item, following.item).sum()
        popular += np.isin(ranker.popular(model, at, Query(exclude=history.item)).item, following.item).sum()
    assert ours > popular


def test_threads_change_nothing_and_the_arrays_hold_everything(trained):
    truth = trained.truth
    given = (truth.timelines, truth.categories, truth.scale, truth.level, 5)
    one, three = (fit_ranker(*given, threads=threads).to_arrays() for threads in (1, 3))
    again = Ranker.from_arrays(one).to_arrays()
    for name, array in one.items():
        assert np.array_equal(array, three[name]), name
        assert np.array_equal(array, again[name]), name


def test_last_nights_network_is_kept_until_the_ratings_have_changed(series):
    previous, _ = fitted(series.select(series.user > 0))
    assert fitted(series, previous=previous)[0].learned.network is previous.learned.network
    relearned, _ = fitted(series.select(series.user > 50), previous=previous)
    assert not np.array_equal(relearned.learned.network, previous.learned.network)


@pytest.mark.parametrize("sequences", [[[0]], [[0, 1], [1, 0]], [[0], [0], [2]]])
def test_a_few_ratings_give_the_prior_and_a_whole_list(sequences):
    ranker, model = fitted(timelines_of(sequences, 5))
    assert np.array_equal(ranker.learned.network, prior_network())
    for at in (START - 1, START, NOW):
        ranked = ranker.recommend(model, model.infer_user(History.empty()), at)
        assert sorted(ranked.item) == [0, 1, 2, 3, 4]
        assert np.isfinite(ranked.score).all()


def test_ratings_all_made_at_one_time_still_rank_by_who_rated_what(series):
    ranker, model = fitted(Timelines(series.starts, series.item, series.rating, series.time * 0 + START, series.items))
    ranked = ranker.recommend(model, model.infer_user(history_of(range(200, 210))), NOW, Query(limit=5))
    assert np.abs(ranked.item - 205).max() < 25
