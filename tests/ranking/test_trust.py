"""A crowd of new accounts on one item counts for little, and everyone else in full."""

import numpy as np
import pytest

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.trust import account_weights, in_bursts, rating_weights, thinned
from aftertaste.values import DAY
from tests.ranking.planted import START, joined


def site(users, ratings, days):
    """Members who each rate some of 300 items, at any time."""
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(users), ratings)
    time = START + random.integers(days * DAY, size=len(user))
    return Timelines.of(user, random.integers(300, size=len(user)), np.full(len(user), 3), time, users, 301)


def with_more(timelines, user, days):
    """The users rate a new item, one after another over the days that follow."""
    time = timelines.time.max() + DAY + np.arange(len(user)) * int(days * DAY / len(user))
    return joined(timelines, (user, 300, 5, time))


@pytest.mark.parametrize("days", [0.1, 3, 20])
def test_a_burst_of_new_accounts_counts_for_a_few_and_changes_no_earlier_weight(days):
    before = site(200, 50, 1000)
    after = with_more(before, 200 + np.arange(200), days)
    assert account_weights(after)[200:].sum() < 6
    assert thinned(after, rating_weights(after))[len(before) :].sum() == np.ceil(
        rating_weights(after)[len(before) :].sum()
    )
    assert np.array_equal(in_bursts(after, rating_weights(after)), after.user >= 200)
    assert (account_weights(after)[:200] == 1).all()
    assert np.array_equal(rating_weights(after)[: len(before)], rating_weights(before))


def test_established_members_count_in_full_however_many_rate_one_item():
    after = with_more(site(200, 50, 1000), np.arange(200), 0.1)
    assert rating_weights(after)[after.item == 300].sum() == 200


@pytest.mark.parametrize(("ratings", "days"), [(20, 10), (2, 1000)], ids=["young", "light raters"])
def test_a_site_with_nobody_established_holds_nobody_back(ratings, days):
    assert (account_weights(with_more(site(2000, ratings, days), 2000 + np.arange(200), 1)) == 1).all()


def test_users_with_no_ratings_count_in_full():
    assert account_weights(Timelines.of([], [], [], [], 2, 3)).tolist() == [1, 1]
