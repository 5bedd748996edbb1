import numpy as np
import pytest

from tests.service.deployment import site_on

USER = "user-001"
JANUARY = 1_704_067_200


def everything(site, user=USER, **params):
    return site.get("users", user, "recommendations", limit=1000, **params)["items"]


def pages(site, *segments, **params):
    listed, cursor = [], {}
    while True:
        reply = site.get(*segments, **params, **cursor)
        listed += [row["item"] for row in reply["items"]]
        if reply["next"] is None:
            return listed
        cursor = {"cursor": reply["next"]}


def test_a_list_holds_every_unrated_item_best_first(shared, community):
    reply, rows = shared.get("users", USER, "recommendations"), everything(shared)
    rated = {community.item_ids[item] for item in community.timelines.history(0).item}
    names = dict(zip(community.item_ids, community.item_names, strict=True))
    assert (reply["model_version"], reply["source"], len(reply["items"])) == (1, "personal", 10)
    assert reply["level"] == shared.get("users", USER, "experience")["level"]
    assert {row["item"] for row in rows} == set(community.item_ids) - rated
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert all(row["name"] == names[row["item"]] and row["reason"] for row in rows)


@pytest.mark.parametrize("earlier", [0, 5000])
def test_a_rating_takes_the_item_off_the_list_on_every_worker(site, earlier):
    site.rate((USER, "filler", 3), *((USER, f"old-{n}", 1 + n % 5, JANUARY + n) for n in range(earlier)))
    with site_on(site.settings.database_url) as other:
        other.await_model(1)
        top = site.listed("users", USER, "recommendations")[0]
        assert other.listed("users", USER, "recommendations")[0] == top
        site.rate((USER, top, 1))
        assert top not in other.listed("users", USER, "recommendations")
        assert top not in site.listed("users", USER, "recommendations")
        assert other.client.delete(f"/users/{USER}/ratings/{top}").status_code == 204
        assert site.listed("users", USER, "recommendations")[0] == top


@pytest.mark.parametrize(("low", "high"), [(0, 10), (80, 100)])
def test_replies_are_on_the_sites_scale_and_its_lowest_rating_counts(database_url, low, high):
    random = np.random.default_rng(0)
    quality = np.linspace(-0.2, 1.2, 20)
    with site_on(database_url, scale=f"{low}:{high}") as site:
        site.rate(
            *(
                (f"u{u}", f"i{i}", low + (high - low) * float(np.clip(quality[i] + random.normal(0, 0.1), 0, 1)), t)
                for u in range(30)
                for t, i in enumerate(random.permutation(20)[:15], JANUARY)
            )
        )
        site.train()
        site.rate(*(("generous", f"i{i}", high) for i in range(10)))
        rows = everything(site, "generous")
        assert all(low <= row["predicted_rating"] <= high for row in rows)
        assert sum(row["predicted_rating"] == high for row in rows) > 1
        assert len({row["score"] for row in rows}) == len(rows)
        site.rate(("generous", rows[0]["item"], low))
        assert {row["item"] for row in everything(site, "generous")} == {row["item"] for row in rows[1:]}


def test_two_new_users_with_opposite_ratings_differ_at_once(site, community):
    popular = np.flatnonzero(community.item_counts >= 30)
    by_shift = [community.item_ids[i] for i in popular[np.argsort(community.shift[popular])]]
    easy, hard = by_shift[:5], by_shift[-5:]
    site.rate(*(("a", item, 5) for item in easy), *(("a", item, 1) for item in hard))
    site.rate(*(("b", item, 1) for item in easy), *(("b", item, 5) for item in hard))
    a, b = (site.get("users", user, "predictions", item=by_shift[-6])["items"][0] for user in "ab")
    assert a["predicted_rating"] < b["predicted_rating"]
    assert site.listed("users", "a", "recommendations") != site.listed("users", "b", "recommendations")


def test_a_list_is_short_or_empty_when_the_items_run_out(site, community):
    site.rate(*(("keen", item, 4) for item in community.item_ids[2:]))
    assert sorted(site.listed("users", "keen", "recommendations", limit=10)) == community.item_ids[:2]
    site.rate(*(("keen", item, 4) for item in community.item_ids[:2]))
    assert site.listed("users", "keen", "recommendations") == []


def test_an_unknown_user_or_item_is_called_unknown(shared, community):
    reply = shared.get("users", "typo", "recommendations")
    assert (reply["source"], reply["level"], len(reply["items"])) == ("popular", None, 10)
    for resource in ("experience", "timeline", "ratings", "export"):
        assert shared.client.get(f"/users/typo/{resource}").status_code == 404
    assert shared.client.get("/items/typo").status_code == shared.client.get("/items/typo/similar").status_code == 404
    item = community.item_ids[community.item_counts.argmax()]
    rows = shared.get("users", USER, "predictions", item=["typo", item, "typo"])["items"]
    assert [(row["item"], row["known"]) for row in rows] == [("typo", False), (item, True), ("typo", False)]
    assert shared.get("users", "typo", "predictions", item=item)["items"][0]["known"] is False


def test_filters_agree_with_filtering_the_whole_list(shared, community):
    rows, style = everything(shared), dict(zip(community.item_ids, community.item_styles, strict=True))
    order = [row["item"] for row in rows]
    styles = list(dict.fromkeys(style[item] for item in order))[:2]
    floor = float(np.median([row["predicted_rating"] for row in rows])) + 1e-4

    def listed(**params):
        return [row["item"] for row in everything(shared, **params)]

    assert listed(category=styles) == [item for item in order if style[item] in styles]
    assert listed(exclude_category=styles) == [item for item in order if style[item] not in styles]
    assert listed(category="no such style") == []
    assert listed(exclude=[*order[:3], "typo"]) == order[3:]
    assert listed(candidate=[order[40], "typo", order[2], order[40]]) == [order[2], order[40]]
    assert listed(min_rating=floor) == [row["item"] for row in rows if row["predicted_rating"] >= floor]
    for body, expected in (({"candidate": order[::-2]}, order[::-2][::-1]), ({"candidate": []}, [])):
        reply = shared.client.post(f"/users/{USER}/recommendations", json={**body, "limit": 1000}).json()
        assert [row["item"] for row in reply["items"]] == expected


def test_variety_spreads_a_list_over_categories(shared, community):
    style = dict(zip(community.item_ids, community.item_styles, strict=True))

    def styles(variety):
        lists = (shared.listed("users", user, "recommendations", variety=variety) for user in community.user_ids[:10])
        return sum(len({style[item] for item in items}) for items in lists)

    assert styles(True) > styles(False)


def test_a_list_at_a_chosen_level_predicts_for_that_level(shared):
    for level in (1, 5):
        rows = shared.get("users", USER, "recommendations", level=level)["items"]
        predicted = shared.get("users", USER, "predictions", item=[row["item"] for row in rows])["items"]
        expected = [row["by_level"][level - 1] for row in predicted]
        assert [row["predicted_rating"] for row in rows] == pytest.approx(expected, abs=1e-5)
    assert shared.client.get(f"/users/{USER}/recommendations?level=6").status_code == 422


@pytest.mark.parametrize("route", [("users", USER, "recommendations"), ("popular",), ("acquired-tastes",), ("items",)])
def test_pages_add_up_to_the_whole_list(shared, route):
    assert pages(shared, *route, limit=23) == shared.listed(*route, limit=1000)


def test_pages_of_equal_scores_have_no_repeat_or_gap_or_else_expire(site, community):
    twins = [f"twin-{n}" for n in range(35)]
    site.client.post("/items", json={"items": [{"item": item, "categories": ["Twins"]} for item in twins]})
    assert len({row["score"] for row in everything(site, category="Twins")}) == 1
    whole = pages(site, "users", USER, "recommendations", category="Twins")
    assert sorted(whole) == sorted(twins)

    cursor = site.get("users", USER, "recommendations", category="Twins")["next"]
    site.client.put("/items/unrelated", json={"name": "Added between two pages"})
    assert site.listed("users", USER, "recommendations", category="Twins", cursor=cursor) == whole[10:20]

    site.rate(*((user, whole[-1], 5) for user in community.user_ids[-50:]))
    site.train()
    assert site.listed("users", USER, "recommendations", category="Twins")[0] == whole[-1]
    reply = site.client.get(f"/users/{USER}/recommendations", params={"category": "Twins", "cursor": cursor})
    assert reply.status_code == 410
    assert "Cursor expired" in reply.json()["detail"]


def test_a_visitor_gets_what_a_member_with_that_history_gets_and_nothing_is_stored(shared):
    before = shared.get("status")["ratings"], shared.listed("items", limit=1000)
    history = shared.get("users", USER, "ratings", limit=1000)["ratings"]
    ratings = [{field: row[field] for field in ("item", "rating", "time")} for row in history]
    body = {"ratings": [*ratings, {"item": "typo", "rating": 3}], "at": "2025-06-01"}
    visitor = shared.client.post("/visitors/recommendations", json=body).json()
    member = shared.get("users", USER, "recommendations", at="2025-06-01")
    assert (visitor["items"], visitor["level"], visitor["unknown_items"]) == (
        member["items"],
        member["level"],
        ["typo"],
    )
    assert (shared.get("status")["ratings"], shared.listed("items", limit=1000)) == before
    reply = shared.client.post("/visitors/recommendations", json={"ratings": [{"item": "x", "rating": 6}]})
    assert reply.json()["errors"][0]["field"] == "body.ratings[0].rating"


def test_a_rating_later_than_at_changes_nothing(site, community):
    history = community.timelines.history(0)
    at = int(history.time[len(history.time) // 2])

    def replies():
        return [
            site.get("users", USER, "recommendations", at=at),
            site.get("users", USER, "predictions", item=community.item_ids[:20], at=at),
            site.get("users", USER, "experience", at=at),
        ]

    before = replies()
    assert before[2]["ratings"] == (history.time <= at).sum()
    rated_before = community.item_ids[history.item[0]]
    site.rate((USER, before[0]["items"][0]["item"], 1, at + 1), (USER, rated_before, 1, at + 1))
    site.get("users", USER, "recommendations")
    assert replies() == before
    assert site.get("users", USER, "recommendations", at="1999-01-01")["source"] == "popular"


def test_model_routes_say_what_to_do_until_there_is_a_model(empty):
    assert empty.rate(("ann", "b1", 4))["stored"] == 1
    assert empty.client.put("/items/b1", json={"name": "First"}).status_code == 200
    assert empty.get("items", "b1")["model_version"] is None
    for route in ("users/ann/recommendations", "users/ann/experience", "acquired-tastes", "popular", "health/ready"):
        reply = empty.client.get(f"/{route}")
        assert reply.status_code == 503
        assert "aftertaste train" in reply.json()["detail"]
