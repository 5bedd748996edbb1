"""What every list promises: one order, full pages, filters that hold, and reasons that are true."""

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.reasons import Reason, word_reasons
from tests.ranking.planted import NOW, FixedRatings, fitted, history_of, timelines_of

EVERYTHING = Query(limit=10_000)


@pytest.fixture(params=["personal", "past", "stranger", "popular", "past trending", "similar"])
def lister(request, trained):
    """A list as a function of the query, and the items that it must leave out."""
    ranker, model, now = trained.ranker, trained.model, trained.now
    then = int(np.median(trained.truth.timelines.history(7).time))
    taste, earlier, stranger = trained.taste(7), trained.taste(7, then), model.infer_user(History.empty())
    return {
        "personal": (lambda query: ranker.recommend(model, taste, now, query), taste.history.item),
        "past": (lambda query: ranker.recommend(model, earlier, then, query), earlier.history.item),
        "stranger": (lambda query: ranker.recommend(model, stranger, now, query), []),
        "popular": (lambda query: ranker.popular(model, now, query), []),
        "past trending": (lambda query: ranker.trending(model, then, query), []),
        "similar": (lambda query: ranker.similar(model, 5, query), [5]),
    }[request.param]


@pytest.mark.parametrize("variety", [False, True])
def test_pages_are_slices_of_one_order_over_everything_unrated(trained, lister, variety):
    ranking, barred = lister
    whole = ranking(EVERYTHING._replace(variety=variety))
    assert sorted(whole.item) == sorted(set(range(trained.model.items)) - set(barred))
    assert np.array_equal(np.lexsort((whole.item, -whole.score)), np.arange(len(whole.item)))
    for offset, limit in [(0, 1), (0, 10), (10, 10), (35, 10), (95, 100), (400, 7), (590, 50), (9000, 5)]:
        page = ranking(Query(limit=limit, offset=offset, variety=variety))
        for part, of_whole in zip(page, whole, strict=True):
            assert np.array_equal(part, of_whole[offset : offset + limit])


def test_filters_only_take_items_out(trained, lister):
    ranking, _ = lister
    whole, random, items = ranking(EVERYTHING), np.random.default_rng(0), trained.model.items
    half, last = random.random(items) < 0.5, np.isin(np.arange(items), whole.item[-12:])
    some = np.append(random.integers(0, items, 40), [-1, items + 5, *whole.item[:2]]).astype(np.int32)
    floor = float(np.sort(whole.predicted)[-200])
    for query, kept in [
        (Query(allowed=half), half[whole.item]),
        (Query(allowed=last), last[whole.item]),
        (Query(exclude=some), ~np.isin(whole.item, some)),
        (Query(candidates=some, allowed=half), np.isin(whole.item, some) & half[whole.item]),
        (Query(candidates=some[:0]), whole.item < 0),
        (Query(min_rating=floor), whole.predicted >= floor),
        (Query(min_rating=floor, limit=500), whole.predicted >= floor),
        (Query(min_rating=5.01), whole.item < 0),
    ]:
        assert np.array_equal(ranking(query).item, whole.item[kept][: query.limit])


def test_a_narrow_filter_on_a_large_catalogue_finds_the_best_with_no_more_predictions():
    random = np.random.default_rng(0)
    ranker, model = fitted(timelines_of([user % 25 + 25 * random.permutation(200)[:20] for user in range(500)], 5000))
    asked, predict = [], model.predict
    model.predict = lambda user, items, *rest: (asked.extend(items), predict(user, items, *rest))[1]
    user, allowed = model.infer_user(history_of(range(3, 500, 25))), np.arange(5000) // 25 % 12 == 0
    first = ranker.recommend(model, user, NOW, Query(allowed=allowed)).item
    assert len(asked) < 50
    assert np.mean(first % 25 == 3) >= 0.8
    whole = ranker.recommend(model, user, NOW, EVERYTHING._replace(allowed=allowed)).item
    assert np.array_equal(first, whole[:10])
    assert sorted(whole) == sorted(set(np.flatnonzero(allowed)) - set(user.history.item))


def test_a_listed_prediction_is_the_models(trained):
    taste = trained.taste(7)
    for level in (None, 1, 5):
        ranked = trained.ranker.recommend(trained.model, taste, trained.now, Query(level=level))
        expected = np.clip(trained.model.predict(taste, ranked.item, trained.now, level), 1, 5)
        assert np.array_equal(ranked.predicted, expected)


def test_an_experts_list_holds_harder_items_than_a_beginners(trained):
    def shift(level):
        query = Query(level=level)
        lists = [trained.ranker.recommend(trained.model, trained.taste(u), trained.now, query) for u in range(40)]
        return np.mean([trained.truth.shift[ranked.item].mean() for ranked in lists])

    assert shift(5) > shift(1) + 0.2


def test_reasons_are_true(trained):
    model, evidence, seen = trained.model, trained.ranker.evidence, set()
    categories = model.categories

    for user in range(0, 200, 5):
        taste = trained.taste(user)
        rated, ratings, _ = taste.history
        bar = max(ratings.mean(), 3) - 1e-5
        ranked = trained.ranker.recommend(model, taste, trained.now, Query(limit=200))
        for item, predicted, reason, about in zip(ranked.item, *ranked[2:], strict=True):
            seen.add(reason)
            if reason == Reason.RATED:
                assert item in evidence.neighbours.of(about)[0]
                assert ratings[rated == about] >= bar
            elif reason == Reason.CATEGORY:
                members = categories.owners[categories.nums == about]
                assert item in members
                assert ratings[np.isin(rated, members)].mean() >= bar
            elif reason == Reason.POPULAR:
                assert model.counts[item] > np.median(model.counts)
            elif reason == Reason.LEVEL:
                at_level = trained.paths.level == taste.level
                assert about == taste.level
                assert at_level[trained.truth.timelines.item == item].mean() > at_level.mean()
            elif reason == Reason.TASTE:
                assert predicted > min(ratings.mean(), trained.truth.timelines.rating.mean())
    assert seen >= {Reason.RATED, Reason.CATEGORY, Reason.POPULAR, Reason.TASTE}


def test_a_stranger_gets_popular_well_rated_items(trained):
    model = trained.model
    ranked = trained.ranker.recommend(model, model.infer_user(History.empty()), trained.now)
    assert model.counts[ranked.item].min() > np.median(model.counts)
    assert model.means[ranked.item].mean() > trained.truth.timelines.rating.mean()
    assert set(word_reasons(ranked, str, ())) <= {"Popular", "Trending", "Well rated", "Suits level 1"}


def test_opposite_ratings_of_the_same_items_give_different_lists(trained):
    items, ratings = np.argsort(-trained.model.counts)[:10], np.array([1, 5] * 5)
    one, other = (trained.model.infer_user(history_of(items, r)) for r in (ratings, 6 - ratings))
    lists = [set(trained.ranker.recommend(trained.model, taste, trained.now).item) for taste in (one, other)]
    assert lists[0] != lists[1]


def test_popular_is_by_count(trained):
    counts = np.bincount(trained.truth.timelines.item)
    ranked = trained.ranker.popular(trained.model, trained.now)
    assert np.array_equal(ranked.item, np.argsort(-counts, kind="stable")[:10])
    assert np.array_equal(ranked.score, counts[ranked.item])


def test_variety_and_similar_items_in_a_community_of_separate_circles():
    random = np.random.default_rng(0)
    timelines = timelines_of([user % 4 + 4 * random.permutation(30)[:8] for user in range(100)], 120)
    ranker, model = fitted(timelines, Categories.of([str(item % 8)] for item in range(120)))
    assert set(ranker.similar(model, 6).item % 4) == {2}
    taste = model.infer_user(History.empty())
    model.ratings[:], model.ratings[::8] = 3, 5
    plain, varied = (ranker.recommend(model, taste, NOW, Query(variety=variety)).item for variety in (False, True))
    assert len(set(varied % 8)) > len(set(plain % 8))
    assert varied[0] == plain[0]


def test_items_newer_than_the_snapshot_fill_a_list_after_a_huge_history():
    ranker, _ = fitted(timelines_of([[0, 1, 2], [1, 2, 3]], 4))
    model = FixedRatings(Categories.none(30_035))
    taste = model.infer_user(history_of([*range(30_000), -1]))
    pages = [ranker.recommend(model, taste, NOW, Query(offset=offset)).item for offset in range(0, 40, 10)]
    assert sorted(np.concatenate(pages)) == list(range(30_000, 30_035))
    assert len(ranker.similar(model, 30_001).item) == 10
