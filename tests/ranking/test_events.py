"""What each kind of event does to a list."""

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.events import NO_EVENTS, CommunityEvents, Events, Kind
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.ranking.interest import PRIOR_WEIGHTS
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.reasons import Reason
from aftertaste.values import DAY
from tests.ranking.planted import NOW, START, FixedRatings, fitted, history_of, joined, timelines_of

CIRCLES = Categories.of([f"circle {item % 10}"] for item in range(400))


def events_of(items, kind, time=NOW):
    return Events.of(*np.broadcast_arrays(items, kind, time))


@pytest.fixture(scope="module")
def timelines():
    """Each member keeps to one of ten circles of items."""
    random = np.random.default_rng(0)
    return timelines_of([user % 10 + 10 * random.permutation(40)[:12] for user in range(400)], 400)


@pytest.fixture(scope="module")
def listed(timelines):
    ranker, model = fitted(timelines)
    return lambda history, events, limit=10: ranker.recommend(
        model, model.infer_user(history), NOW, Query(limit=limit, events=events)
    )


@pytest.mark.parametrize("kind", [Kind.VIEWED, Kind.SAVED, Kind.TRIED])
def test_a_member_with_only_events_gets_a_personal_list(listed, kind):
    ranked = listed(History.empty(), events_of([13, 23, 33], kind), 400)
    assert set(ranked.item[:10] % 10) == {3}
    assert ranked.reason[0] == Reason.ACTIVITY and Reason.RATED not in ranked.reason
    assert (13 in ranked.item) == (kind != Kind.TRIED)


def test_a_try_counts_for_more_than_a_view_and_many_views_do_not_crowd_out_ratings(listed):
    events = events_of([13, 23, 14, 24], [Kind.TRIED, Kind.TRIED, Kind.VIEWED, Kind.VIEWED])
    assert np.mean(listed(History.empty(), events).item % 10 == 3) > 0.7
    browsing = np.flatnonzero(np.arange(400) % 10 != 3)[:300]
    ranked = listed(history_of(range(3, 83, 10)), events_of(browsing, Kind.VIEWED, NOW - np.arange(300)))
    assert np.mean(ranked.item % 10 == 3) > 0.5


def test_a_site_where_most_choices_have_no_rating_learns_from_them_all(timelines):
    rating = np.where(np.arange(len(timelines)) % 50, np.float32(np.nan), timelines.rating)
    ranker, model = fitted(Timelines(timelines.starts, timelines.item, rating, timelines.time, 400))
    ranked = ranker.recommend(model, model.infer_user(history_of([13, 23], np.nan)), NOW)
    assert set(ranked.item % 10) == {3} and np.isfinite(ranked.score).all()


def test_a_dismissed_items_close_neighbours_sink(listed):
    history = history_of([13, 14, 23, 24])
    before = listed(history, events_of([], Kind.DISMISSED)).item
    circle = np.bincount(before % 10).argmax()
    dismissed = before[before % 10 == circle][0]
    after = listed(history, events_of([dismissed], Kind.DISMISSED), 400).item
    assert dismissed not in after
    assert np.sum(after[:10] % 10 == circle) < np.sum(before % 10 == circle) / 2


@pytest.mark.parametrize(("telling", "idle"), [(Kind.VIEWED, Kind.SAVED), (Kind.SAVED, Kind.VIEWED)])
def test_the_weights_of_views_and_saves_are_learned(timelines, telling, idle):
    random, user = np.random.default_rng(1), np.repeat(np.arange(400), 6)
    kind = np.tile([telling, idle], 1200)
    item = np.where(kind == telling, user % 10 + 10 * random.integers(40, size=2400), random.integers(400, size=2400))
    ranker, _ = fitted(timelines, events=CommunityEvents.of(user, item, kind, np.full(2400, START), 400))
    assert ranker.learned.event_weights[telling] > 0.75 and ranker.learned.event_weights[idle] < 0.2
    assert np.array_equal(fitted(timelines)[0].learned.event_weights, PRIOR_WEIGHTS)


def lists_shown(trained, user, times):
    """The lists at those times, each reported as shown and then ignored, and the events."""
    events, lists = events_of([], Kind.SHOWN), []
    for at in times:
        lists.append(trained.ranker.recommend(trained.model, user, at, Query(events=events)).item)
        events = events.joined(events_of(lists[-1], Kind.SHOWN, at))
    return lists, events


def test_four_weekly_lists_hold_25_items_and_the_first_comes_back(trained):
    for user in (trained.model.infer_user(History.empty()), *map(trained.taste, range(20))):
        lists, events = lists_shown(trained, user, trained.now + 7 * DAY * np.arange(4))
        assert len(set(np.concatenate(lists))) >= 25
        later, unseen = (
            trained.ranker.recommend(trained.model, user, trained.now + 60 * DAY, Query(events=e))
            for e in (events, NO_EVENTS)
        )
        assert np.array_equal(later.item, unseen.item)


def test_reloading_all_day_does_not_burn_through_the_catalogue(trained):
    lists, _ = lists_shown(trained, trained.taste(7), trained.now + DAY // 100 * np.arange(100))
    assert 10 < len(set(np.concatenate(lists))) <= 45


def test_an_item_that_was_opened_after_it_was_shown_does_not_sink(listed):
    history = history_of([13, 23])
    first = listed(history, events_of([], Kind.SHOWN)).item[0]
    shown = events_of([first], Kind.SHOWN, NOW - 2 * DAY)
    assert first not in listed(history, shown).item
    assert first in listed(history, shown.joined(events_of([first], Kind.VIEWED, NOW - DAY)), 20).item


def test_a_new_item_gets_a_turn_with_those_whom_it_suits_for_a_month(timelines):
    ranker, _ = fitted(timelines, CIRCLES)
    grown = Categories.of([f"circle {item % 10}"] for item in range(401))
    model = FixedRatings(grown)

    def offered(ranker, events=NO_EVENTS):
        users = [model.infer_user(timelines.history(user)) for user in range(100)]
        return [u for u in range(100) if 400 in ranker.recommend(model, users[u], NOW, Query(events=events)).item]

    assert offered(ranker) == list(range(0, 100, 10))
    assert offered(ranker, events_of([400], Kind.SHOWN, NOW - 2 * DAY)) == []
    for day, expected in ((20, 10), (40, 10), (60, 0)):
        tonight = joined(
            Timelines(timelines.starts, timelines.item, timelines.rating, timelines.time, 401),
            ([400], 1, 3, START + day * DAY),
        )
        ranker, _ = fitted(tonight, grown, previous=ranker)
        assert len(offered(ranker)) == expected
