import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from aftertaste.model.data.categories import Categories
from aftertaste.queries.catalogue import Catalogue
from aftertaste.store.items import Item, ItemChanges
from tests.service.deployment import site_on

USER = "user-001"


def test_hiding_moving_and_deleting_an_item_show_on_every_list_and_worker(site):
    top = site.listed("users", USER, "recommendations")[0]
    other_item = next(item for item in site.listed("popular") if item != top)
    lists = [
        ("users", USER, "recommendations"),
        ("popular",),
        ("trending",),
        ("items", other_item, "similar"),
        ("items",),
    ]

    def on(worker, **params):
        found = [top in worker.listed(*route, limit=1000, **params) for route in lists]
        sides = ("experts", "beginners")
        tastes = (
            worker.listed("acquired-tastes", direction=s, min_ratings=0, all=True, limit=1000, **params) for s in sides
        )
        return {*found, any(top in items for items in tastes)}

    with site_on(site.settings.database_url) as other:
        other.await_model(1)
        before = other.get("items", top)
        assert on(other) == {True}
        assert site.client.put(f"/items/{top}", json={"hidden": True}).json()["name"] == before["name"]
        assert on(other) == on(site) == {False}
        assert other.listed("items", q=top, include_hidden=True) == [top]

        site.client.put(f"/items/{top}", json={"hidden": False, "categories": ["Brand new"]})
        assert on(other, category="Brand new") == {True}
        assert on(other, category=before["categories"]) == {False}
        assert "Brand new" in [row["category"] for row in other.get("categories")["categories"]]

        ratings = other.get("status")["ratings"]
        assert site.client.delete(f"/items/{top}").status_code == 204
        assert on(other) == {False}
        assert other.client.get(f"/items/{top}").status_code == other.client.delete(f"/items/{top}").status_code == 404
        assert other.get("status")["ratings"] == ratings


def test_a_page_is_full_however_low_its_category_ranks(site):
    batch = [{"item": f"n{n}", "categories": ["Last" if n >= 5000 else "Filler"]} for n in range(5012)]
    assert site.client.post("/items", json={"items": batch}).json() == {"created": 5012, "updated": 0}
    assert not any(int(item[1:]) >= 5000 for item in site.listed("users", USER, "recommendations") if item[0] == "n")
    page = site.listed("users", USER, "recommendations", category="Last")
    assert len(page) == 10
    assert all(int(item[1:]) >= 5000 for item in page)


def test_search_ignores_case_accents_and_word_order(empty):
    names = {"1": "Früh Kölsch Dunkel", "2": "Kölsch", "3": "100% Stout", "4": "Straße"}
    empty.client.post("/items", json={"items": [{"item": item, "name": name} for item, name in names.items()]})
    assert empty.listed("items", q="KOLSCH") == ["2", "1"]
    assert empty.listed("items", q="dunkel früh") == ["1"]
    assert empty.listed("items", q="%") == ["3"]
    assert empty.listed("items", q="strasse") == empty.listed("items", q="4") == ["4"]


def test_search_ignores_punctuation_and_lists_the_most_rated_first(site):
    most, next_most = site.listed("popular", limit=2)
    names = {most: "Fuller’s E.S.B.", next_most: "Fullers Half-Moon ESB", "unrated": "Fuller's ESB"}
    site.post("items", items=[{"item": item, "name": name} for item, name in names.items()])
    found = site.get("items", q="fullers esb")["items"]
    assert {row["item"] for row in found} == set(names)
    assert found[0]["ratings"] >= found[1]["ratings"] > found[2]["ratings"] == 0
    for text in "Fuller's", "Fuller’s", "Fuller´s", "e.s.b, fuller":
        assert set(site.listed("items", q=text)) == set(names), text
    for text in "half moon", "halfmoon", "moon-half":
        assert site.listed("items", q=text) == [next_most], text


change = st.tuples(st.lists(st.sampled_from("abcd"), max_size=3), st.booleans(), st.booleans())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.integers(0, 7), change), min_size=1, max_size=5))
def test_a_catalogue_kept_up_by_changes_equals_one_built_at_once(steps):
    catalogue, truth = Catalogue.empty(), {}
    for revision, step in enumerate(steps, 1):
        truth |= step
        items = [Item(num, f"i{num}", None, tuple(names), *flags, {}, None) for num, (names, *flags) in step.items()]
        catalogue = catalogue.updated(ItemChanges(revision, max(truth, default=-1) + 1, items))
    rows = [truth.get(num, ([], False, True)) for num in range(max(truth, default=-1) + 1)]
    expected = Categories.of(names for names, _, _ in rows)
    assert catalogue.categories.names == expected.names
    assert np.array_equal(catalogue.categories.starts, expected.starts)
    assert np.array_equal(catalogue.categories.nums, expected.nums)
    wanted = ["a" in names and "b" not in names and not (hidden or deleted) for names, hidden, deleted in rows]
    assert catalogue.allowed(["a"], ["b"]).tolist() == wanted
    assert [catalogue.num(f"i{num}") for num in truth] == [-1 if truth[num][2] else num for num in truth]
