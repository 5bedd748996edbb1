"""Attributes, and the filters and fields that every list has."""

import random

import pytest

from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.where import parse_conditions
from aftertaste.store.items import Item, ItemChanges
from tests.service.deployment import site_on, train_once

ODD = """O'Brien "Best"; DROP TABLE items --"""
LISTS = [
    ("users", "user-001", "recommendations"),
    ("users", "nobody", "recommendations"),
    ("popular",),
    ("trending",),
    ("onboarding",),
    ("items", "beer-001", "similar"),
    ("items",),
]


def attributes_of(n):
    return {"abv": 3 + n % 9, "brewery": ["A", "B", ODD][n % 3], "in_stock": n % 2 == 0, "hops": ["x", f"h{n % 4}"]}


@pytest.fixture(scope="module")
def shop(databases, database_kind):
    with site_on(databases.copy(train_once(databases, database_kind))) as site:
        site.await_model(1)
        site.post("items", items=[{"item": f"beer-{n:03}", "attributes": attributes_of(n)} for n in range(1, 151)])
        yield site


def test_conditions_agree_with_plain_python_as_the_catalogue_changes():
    lot, catalogue, now = random.Random(0), Catalogue.empty(), {}
    truths = {
        "abv<=7": lambda a: a.get("abv", 99) <= 7,
        "abv > 4.5": lambda a: a.get("abv", 0) > 4.5,
        "abv=5|7.0": lambda a: a.get("abv") in (5, 7),
        "abv!=5": lambda a: a.get("abv") != 5,
        "Brewery=A|B": lambda a: a.get("brewery") in ("A", "B"),
        f"brewery!={ODD}": lambda a: a.get("brewery") != ODD,
        "in_stock=False": lambda a: a.get("in_stock") is False,
        "hops=h1": lambda a: "h1" in a.get("hops", []),
        "hops!=h1|h2": lambda a: not {"h1", "h2"} & set(a.get("hops", [])),
    }
    for revision in range(1, 9):
        size = 30 + revision * 3
        nums = {*lot.sample(range(size), 10), *range(len(now), size)}
        now |= {n: {k: v for k, v in attributes_of(lot.randrange(99)).items() if lot.random() < 0.7} for n in nums}
        changed = [Item(n, f"i{n}", None, (), False, False, now[n], None) for n in nums]
        catalogue = catalogue.updated(ItemChanges(revision, size, changed))
        for text, truth in truths.items():
            assert catalogue.allowed(where=parse_conditions([text])).tolist() == [truth(now[n]) for n in range(size)]


@pytest.mark.parametrize("route", LISTS)
def test_every_list_has_full_filtered_pages_of_described_items(shop, route):
    everything = shop.get(*route, limit=1000)["items"]
    passing = {
        row["item"] for row in everything if row["attributes"].get("abv", 99) <= 7 and row["attributes"]["in_stock"]
    }
    rows = shop.get(*route, where=["abv<=7", "in_stock=true"], limit=5)["items"]
    assert len(rows) == 5
    for row in rows:
        item = shop.get("items", row["item"])
        assert row["item"] in passing
        assert row["attributes"] == attributes_of(int(row["item"][-3:]))
        assert all(row[name] == item[name] for name in ("categories", "attributes", "ratings", "mean_rating"))
    first, second, third, *_ = (row["item"] for row in rows)
    assert set(shop.listed(*route, candidate=[first, second, third], exclude=second)) == {first, third}
    style = rows[0]["categories"][0]
    assert shop.listed(*route, where=f"category={style}") == shop.listed(*route, category=style)


@pytest.mark.parametrize("route", LISTS)
def test_an_unknown_category_is_named_with_near_ones(shop, route):
    reply = shop.get(*route, category="Portr", exclude_category=["ipa", "IPA"], where="category!=Zzz")
    unknown = {each["category"]: each["near"] for each in reply["unknown_categories"]}
    assert list(unknown) == ["Portr", "ipa", "Zzz"]
    assert ("Porter" in unknown["Portr"], unknown["ipa"][0], unknown["Zzz"]) == (True, "IPA", [])
    assert shop.get(*route, category="IPA")["unknown_categories"] == []


def test_a_value_full_of_quotes_is_data(shop):
    assert shop.listed("items", where=f"brewery={ODD}", limit=1000) == [f"beer-{n:03}" for n in range(2, 151, 3)]


@pytest.mark.parametrize(
    ("where", "says"),
    [
        ("abw<7", "abv"),
        ("brewery<B", "no numbers"),
        ("category<B", "text"),
        ("abv<strong", "needs a number"),
        ("abv=nan", "holds numbers"),
        ("in_stock=yes", "true or false"),
        ("abv", "NAME OP VALUE"),
        ("abv==7", "NAME OP VALUE"),
        (["abv<7"] * 1000, "100"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(shop, where, says):
    for route in "/users/user-001/recommendations", "/popular":
        reply = shop.client.get(route, params={"where": where})
        assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "query.where")
        assert says in reply.json()["detail"]


def test_because_is_the_reason_as_data(shop):
    kinds = shop.client.get("/openapi.json").json()["components"]["schemas"]["ReasonKind"]["enum"]
    rows = [row for n in range(1, 30) for row in shop.get("users", f"user-{n:03}", "recommendations")["items"]]
    assert any("item" in row["because"] for row in rows)
    for because, reason in ((row["because"], row["reason"]) for row in rows):
        assert because["kind"] in kinds
        assert because.get("category", "") in reason
        assert "item" not in because or shop.get("items", because["item"])["name"] in reason


def test_attributes_change_one_at_a_time_and_count_at_once_without_rebuilding_the_model(site):
    def put(**attributes):
        return site.client.put("/items/beer-001", json={"attributes": attributes})

    put(abv=5, in_stock=True, tags=[])
    assert site.listed("popular", where="in_stock=true") == ["beer-001"]
    model = site.client.app.state.service.engine.model
    assert put(in_stock=False, abv=None).json()["attributes"] == {"in_stock": False, "tags": []}
    assert site.listed("popular", where="in_stock=true") == site.listed("popular", where="tags=x") == []
    assert site.client.app.state.service.engine.model is model
    for bad in {"a<b": 1}, {"category": "x"}, {"a": {"b": 1}}, {"a": [1]}, {"a": 10**400}, {"a": "\0"}:
        assert put(**bad).status_code == 422, bad
    assert put(**{f"a{n}": n for n in range(199)}).status_code == 422
    assert site.get("items", "beer-001")["attributes"] == {"in_stock": False, "tags": []}


def test_acquired_tastes_and_growth_take_the_same_filters(shop):
    beginner = next(user["user"] for user in shop.get("users", limit=150)["users"] if user["level"] <= 2)
    for route in ("acquired-tastes",), ("users", beginner, "grow-into"):
        rows = shop.get(*route, limit=1000)["items"]
        passing = [row["item"] for row in rows if row["attributes"].get("in_stock")]
        assert 1 < len(passing) < len(rows)
        reply = shop.get(*route, where="in_stock=true", exclude=passing[0], exclude_category="ipa", limit=1000)
        assert [row["item"] for row in reply["items"]] == passing[1:]
        assert reply["unknown_categories"][0]["category"] == "ipa"


def test_onboarding_asks_about_well_known_items_across_categories(shop):
    asked, everything = shop.get("onboarding")["items"], shop.get("popular", limit=1000)["items"]
    assert min(row["ratings"] for row in asked) >= everything[len(everything) // 3]["ratings"]
    styles = [len({row["categories"][0] for row in rows}) for rows in (asked, everything[:10])]
    assert styles[0] >= max(styles[1], 8)
    assert shop.listed("onboarding", limit=1000)[:10] == [row["item"] for row in asked]
    assert shop.listed("onboarding", category="none") == []
