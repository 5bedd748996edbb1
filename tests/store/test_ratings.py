import random

import numpy as np
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.store import bulk, schema
from aftertaste.store.database import now
from aftertaste.store.erasures import erased_until
from aftertaste.store.errors import InvalidRating
from aftertaste.store.items import ItemChange, changed_items, delete_item, get_item, put_items
from aftertaste.store.numbering import number_items, number_users
from aftertaste.store.ratings import Posted, Rating, delete_ratings, page_ratings, post_ratings
from aftertaste.store.state import set_scale
from aftertaste.store.users import erase_user, export_user, search_users, user_ids, user_num
from aftertaste.values import DAY
from tests.store.totals import Totals, totals

JANUARY, FEBRUARY = 1_704_067_200_000, 1_706_745_600_000
ODD_IDS = ["007", "7", "AC/DC", "Kölsch", "酒", "50%", "a_b", "it's", '"', "{a,b}", "NULL", " ", "\\", "🍺" * 256]


@pytest.fixture
def store(database):
    set_scale(database, Scale(1, 5))
    return database


def rows(database, table):
    with database.read() as connection:
        return connection.execute(table.select()).all()


def test_every_rating_is_kept_once_and_the_latest_counts(store):
    batch = [Rating("ann", "b1", 2, JANUARY), Rating("ann", "b1", 5, FEBRUARY)]
    assert post_ratings(store, batch) == Posted(stored=2, corrected=0, repeated=0)
    before = rows(store, schema.users)
    assert post_ratings(store, batch) == Posted(0, 0, 2)
    assert post_ratings(store, batch[:1]) == Posted(0, 0, 1)
    assert rows(store, schema.users) == before
    assert page_ratings(store, "ann", 10) == batch[::-1]
    assert bulk.read_community(store).timelines.rating.tolist() == [5]


def test_a_correction_keeps_the_details_it_lacks_and_is_marked(store):
    post_ratings(store, [Rating("ann", "b1", 2, JANUARY, {"taste": 3.5}, "Thin", 1, 2), Rating("ann", "b2", 2, 0)])
    assert post_ratings(store, [Rating("ann", "b1", 4, JANUARY, votes=3)]) == Posted(0, 1, 0)
    held = export_user(store, "ann")
    assert held.ratings[0] == Rating("ann", "b1", 4, JANUARY, {"taste": 3.5}, "Thin", 1, 3)
    assert held.edits == [("b1", JANUARY)]
    assert list(bulk.read_reviews(store)) == [(0, 0, JANUARY, "Thin", 1, 3)]
    assert bulk.read_aspect(store, "taste").timelines.rating.tolist() == [3.5]
    with pytest.raises(AftertasteError, match="stored are: taste"):
        bulk.read_aspect(store, "look")


@pytest.mark.parametrize("value", [6, float("nan")])
def test_one_bad_rating_stores_nothing(store, value):
    with pytest.raises(InvalidRating) as refusal:
        post_ratings(store, [Rating("ann", "b1", 2, 0), Rating("ann", "b2", value, 0)])
    assert refusal.value.row == 1
    assert totals(store) == Totals(0, 0, 0)


def test_with_no_scale_the_refusal_names_the_setting(database):
    with pytest.raises(InvalidRating, match="AFTERTASTE_SCALE"):
        post_ratings(database, [Rating("ann", "b1", 2, 0)])


def test_pages_through_tied_times_and_odd_ids_miss_and_repeat_nothing(store):
    sent = [Rating("ann", item, 3, time) for item in ODD_IDS for time in (-5, JANUARY)]
    post_ratings(store, sent)
    seen = page_ratings(store, "ann", 5)
    while page := page_ratings(store, "ann", 5, (seen[-1].time, seen[-1].item)):
        seen += page
    assert seen == sorted(sent, key=lambda rating: (rating.time, rating.item), reverse=True)


def test_deleting_takes_one_rating_or_all_of_an_item(store):
    post_ratings(store, [Rating(user, "b1", 3, time, review="x") for user in ("ann", "bob") for time in (1, 2, 3)])
    before = min(rows(store, schema.users)).revision
    assert [delete_ratings(store, "ann", "b1", time) for time in (2, 2, None)] == [1, 0, 2]
    assert delete_ratings(store, "nobody", "b1") == 0
    assert export_user(store, "ann").edits == [("b1", 1), ("b1", 2), ("b1", 3)]
    assert {review.user for review in bulk.read_reviews(store)} == {user_num(store, "bob")}
    assert sorted(rows(store, schema.users))[0].revision > before
    assert totals(store) == Totals(ratings=3, users=1, items=1)


def test_an_erased_user_leaves_only_a_marker_and_their_number_is_not_reused(store):
    with store.read() as connection:
        ahead = now(connection) + DAY // 2
    for value in (3, 4):
        post_ratings(store, [Rating("annika", "b1", value, ahead, review="Mine")])
    assert erase_user(store, "annika") == 1
    assert erase_user(store, "annika") == erase_user(store, "never seen") == 0
    for table in (schema.users, schema.ratings, schema.rating_details, schema.rating_marks):
        assert rows(store, table) == []
    assert "annika" not in str(rows(store, schema.erasures))
    with store.read() as connection:
        until = erased_until(connection, ["annika", "never seen", "bob"])
    assert until.keys() == {"annika", "never seen"}
    assert until["annika"] == ahead
    post_ratings(store, [Rating("annika", "b1", 3, ahead + 1)])
    assert user_ids(store) == {1: "annika"}


def test_search_puts_the_exact_id_first_and_takes_wildcards_as_text(store):
    post_ratings(store, [Rating(user, "b1", 3, 0) for user in ["Joanna", "anna", "ann", "bob", *ODD_IDS]])

    def found(text, limit=10):
        return [user.user for user in search_users(store, text, limit)[0]]

    post_ratings(store, [Rating("Joanna", "b2", 3, 0)])
    assert found("ann") == ["ann", "Joanna", "anna"]
    assert (found("ann", 2), search_users(store, "ann", 2)[1]) == (["ann", "Joanna"], 3)
    assert (found("%"), found("_"), found("ac/")) == (["50%"], ["a_b"], ["AC/DC"])
    assert len(found("", 7)) == 7


def test_a_copy_of_the_catalogue_is_kept_up_by_its_changes(store):
    assert put_items(store, [ItemChange("b1", "Stout", ["Dark", "Ale"]), ItemChange("b2", "Pils")]) == 2
    first = changed_items(store)
    assert changed_items(store, first.revision).items == []

    post_ratings(store, [Rating("ann", "b2", 3, 0), Rating("ann", "a0", 3, 0)])
    assert put_items(store, [ItemChange("b1", hidden=True)]) == 0
    second = changed_items(store, first.revision)
    assert sorted(item[:6] for item in second.items) == [
        (0, "b1", "Stout", ("Dark", "Ale"), True, False),
        (2, "a0", None, (), False, False),
    ]

    assert [delete_item(store, item) for item in ("b2", "b2", "none")] == [True, False, False]
    post_ratings(store, [Rating("bob", "b2", 3, 0)])
    assert changed_items(store, second.revision).items == [(1, "b2", None, (), False, True, {}, None)]
    assert get_item(store, "b2") is None
    assert totals(store).ratings == 3
    assert put_items(store, [ItemChange("b2", "Pils")]) == 1


def test_a_category_that_a_file_could_not_hold_changes_nothing(store):
    with pytest.raises(AftertasteError, match="category"):
        put_items(store, [ItemChange("b1", "Stout"), ItemChange("b2", categories=["a|b"])])
    assert changed_items(store).size == 0


def test_an_id_that_only_has_a_number_does_not_exist(store):
    with store.write() as connection:
        number_users(connection, ["ann"]), number_items(connection, ["b1"])
    assert (export_user(store, "ann"), get_item(store, "b1"), changed_items(store).items) == (None, None, [])
    post_ratings(store, [Rating("ann", "b1", 3, 0)])
    assert totals(store) == Totals(1, 1, 1)


@pytest.mark.parametrize("scale", [Scale(0, 100), Scale(-0.01, 0.01)])
def test_the_bulk_read_gives_each_users_latest_ratings_exactly(database, monkeypatch, scale):
    monkeypatch.setattr(bulk, "_USERS_PER_RANGE", 2)
    draw = random.Random(0)
    times = draw.sample(range(-(10**12), 10**12), 300)
    sent = [
        Rating(f"u{draw.randrange(9)}", f"i{draw.randrange(10, 40)}", draw.uniform(scale.low, scale.high), time)
        for time in times
    ]
    set_scale(database, scale)
    post_ratings(database, sent)
    put_items(database, [ItemChange("i11", 'Früh "Kölsch"', ["b", "a"]), ItemChange("unrated", categories=["b"])])
    for user in ("u2", "u3", "u8"):
        erase_user(database, user)

    community = bulk.read_community(database)
    assert community.timelines.users == 9
    for user in range(9):
        mine = [rating for rating in sorted(sent, key=lambda r: r.time) if rating.user == f"u{user}"]
        latest = {rating.item: rating for rating in mine if user not in (2, 3, 8)}
        expected = sorted((r.time, int(r.item[1:]) - 10, np.float32(r.rating)) for r in latest.values())
        history = community.timelines.history(user)
        assert list(zip(history.time, history.item, history.rating, strict=True)) == expected
    assert community.names == ["", 'Früh "Kölsch"'] + [""] * 29
    categories = community.categories
    assert (categories.names, categories.owners.tolist(), categories.nums.tolist()) == (
        ("a", "b"),
        [1, 1, 30],
        [0, 1, 1],
    )
