"""Events, merges and erasure, over HTTP."""

import pytest

from aftertaste.values import DAY, now
from tests.service.deployment import site_on

KINDS = ("shown", "viewed", "saved", "tried", "dismissed")
THEN = 1_700_000_000


def held(site, user):
    export = site.client.get(f"/users/{user}/export").json()
    return sorted(
        (row["item"], row.get("kind") or row["rating"]) for row in export.get("ratings", []) + export.get("events", [])
    )


def test_events_are_stored_once_exported_taken_back_and_erased(empty):
    rows = [("ann", "stout", kind, THEN) for kind in KINDS]
    assert empty.report(*rows, rows[0]) == {"stored": 5, "repeated": 1}
    assert held(empty, "ann") == sorted(("stout", kind) for kind in KINDS)
    assert [empty.client.delete("/users/ann/events/stout?kind=saved").status_code for _ in range(2)] == [204, 404]
    assert ("stout", "saved") not in held(empty, "ann")
    assert empty.client.delete("/users/ann").status_code == 204
    assert empty.report(*rows) == {"stored": 0, "repeated": 0, "erased": 5}
    assert empty.client.get("/users/ann/export").status_code == 404
    assert empty.report(("ann", "stout", "saved")) == {"stored": 1, "repeated": 0}


def test_one_bad_event_stores_none(site, databases, database_kind):
    token = site.get("users", "user-001", "recommendations", placement="home")["list"]
    with site_on(databases.create(database_kind, migrated=False)) as other:
        foreign = other.client.post(
            "/events", json={"events": [{"user": "a", "item": "b", "kind": "shown", "list": token}]}
        )
        assert foreign.status_code == 422
    good = {"user": "ann", "item": "beer-001", "kind": "shown", "list": token}
    forged = [token.replace("home", "email"), token.replace("personal", "control"), token[:-1], "", "é"]
    for bad in {"kind": "clicked"}, {"kind": 1}, {"time": "2999-01-01"}, *({"list": each} for each in forged):
        reply = site.client.post("/events", json={"events": [good, good | bad]})
        assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, f"body.events[1].{min(bad)}")
    assert held(site, "ann") == []


@pytest.mark.parametrize("kind", ["tried", "dismissed"])
def test_tried_and_dismissed_items_leave_the_lists_until_taken_back(site, kind):
    for user in "user-001", "newcomer":
        before = site.listed("users", user, "recommendations")
        site.report((user, before[0], kind))
        assert before[0] not in site.listed("users", user, "recommendations", limit=1000)
        assert site.listed("users", user, "recommendations", candidate=before[:2]) == before[1:2]
        assert before[0] in site.listed("users", user, "recommendations", at=now() - DAY)
        site.client.delete(f"/users/{user}/events/{before[0]}")
        assert site.listed("users", user, "recommendations") == before


def test_someone_who_has_only_tried_things_has_a_level_before_and_after_a_run(site):
    people = site.get("users", limit=150)["users"]
    for name, person in ("novice", min), ("veteran", max):
        original = person(people, key=lambda user: (user["level"], user["ratings"]))["user"]
        rows = site.get("users", original, "timeline")["ratings"]
        site.report(*((name, row["item"], "tried", row["time"]) for row in rows))
    site.report((original, rows[0]["item"], "tried"))
    for trained in False, True:
        if trained:
            version = site.train()
        novice, veteran = (site.get("users", name, "experience") for name in ("novice", "veteran"))
        assert veteran["mean_level"] > novice["mean_level"] + 1
        assert veteran["ratings"] == len(site.get("users", "veteran", "timeline")["ratings"]) == 0
        reply = site.get("users", "veteran", "recommendations")
        assert (reply["source"], reply["level"], len(reply["items"])) == ("personal", veteran["level"], 10)
        assert site.get("users", "veteran", "journey")["stages"] == []
        assert site.get("users", original, "experience")["ratings"] == len(rows)
    assert site.get("models", version)["metrics"]["ratings"] == site.get("models", 1)["metrics"]["ratings"]


def test_any_event_but_shown_makes_a_stranger_a_beginner(site):
    site.report(("ann", "beer-001", "shown"))
    assert site.get("users", "ann", "recommendations")["level"] is None
    assert site.client.get("/users/ann/experience").status_code == 404
    site.report(("ann", "beer-001", "saved"))
    reply, experience = site.get("users", "ann", "recommendations"), site.get("users", "ann", "experience")
    assert (reply["source"], reply["level"], experience["level"], experience["trajectory"]) == ("personal", 1, 1, [])
    for route in "grow-into", "neighbours", "timeline", "journey":
        site.get("users", "ann", route)


def test_dismissing_changes_no_prediction(site):
    asked = {"item": ["beer-001", "beer-002"], "at": now() + 60_000}
    before = site.get("users", "user-001", "predictions", **asked)
    site.report(("user-001", "beer-001", "dismissed"))
    assert site.get("users", "user-001", "predictions", **asked) == before


def test_a_cursor_ignores_what_was_shown_after_its_first_page(site):
    site.report(("user-001", "beer-002", "shown", now() - DAY))
    page = site.get("users", "user-001", "recommendations")
    second = site.listed("users", "user-001", "recommendations", cursor=page["next"])
    site.report(*(("user-001", row["item"], "shown", now() - days * DAY) for row in page["items"] for days in (2, 9)))
    assert site.listed("users", "user-001", "recommendations", cursor=page["next"]) == second


def test_the_control_group_is_a_steady_share_who_get_the_popular_list(trained_url, community):
    with site_on(trained_url, control_share=0.3) as site, site_on(trained_url, control_share=0.5) as wider:
        site.await_model(1), wider.await_model(1)
        popular = site.listed("users", "nobody", "recommendations", limit=1000)
        replies = {user: site.get("users", user, "recommendations") for user in community.user_ids[:100]}
        control = [user for user, reply in replies.items() if reply["source"] == "popular"]
        assert 18 < len(control) < 42
        assert all((".control." in reply["list"]) == (user in control) for user, reply in replies.items())
        for user in control[:5]:
            rated = {row["item"] for row in site.get("users", user, "timeline")["ratings"]}
            assert (
                wider.listed("users", user, "recommendations") == [item for item in popular if item not in rated][:10]
            )


def test_a_visitor_merges_into_an_account_and_the_old_id_stands_for_it(site):
    site.rate(("visitor", "beer-001", 2, THEN), ("visitor", "beer-002", 3, THEN), ("ann", "beer-001", 5, THEN))
    site.report(("visitor", "beer-003", "dismissed", THEN), ("visitor", "beer-004", "shown", THEN))
    assert [site.get("users", user, "experience")["ratings"] for user in ("visitor", "ann")] == [2, 1]
    assert site.post("users", "ann", "merge", **{"from": "visitor"}) == {"ratings": 1, "events": 2}
    assert site.post("users", "ann", "merge", **{"from": "visitor"}) == {"ratings": 0, "events": 0}
    site.rate(("visitor", "beer-005", 4, THEN))
    site.report(("visitor", "beer-006", "saved", THEN))
    assert [kind for _, kind in held(site, "ann")] == [5, 3, "dismissed", "shown", 4, "saved"]
    assert [site.get("users", user, "experience")["ratings"] for user in ("visitor", "ann")] == [3, 3]
    assert "beer-003" not in site.listed("users", "ann", "recommendations", limit=1000)


def test_a_duplicate_item_merges_into_another(site):
    site.client.put("/items/twin", json={"name": "Twin", "attributes": {"abv": 5}})
    site.rate(("ann", "twin", 4, THEN))
    site.report(("bob", "twin", "dismissed", THEN))
    assert "beer-001" in site.listed("users", "ann", "recommendations", limit=1000)
    assert site.post("items", "beer-001", "merge", **{"from": "twin"}) == {"ratings": 1, "events": 1}
    for user in "ann", "bob":
        assert not {"beer-001", "twin"} & set(site.listed("users", user, "recommendations", limit=1000))
    item = site.get("items", "twin")
    assert (item["item"], item["attributes"]) == ("beer-001", {"abv": 5}) and item["name"] != "Twin"
    assert site.rate(("ann", "twin", 4, THEN))["repeated"] == 1
    site.train()


@pytest.mark.parametrize("kind", ["users", "items"])
def test_a_merge_with_itself_or_in_a_circle_is_refused_and_loses_nothing(empty, kind):
    empty.rate(*((name, name, 3, THEN + n) for n, name in enumerate("abc")))

    def merge(new, old):
        return empty.client.post(f"/{kind}/{new}/merge", json={"from": old}).status_code

    assert [merge("a", "a"), merge("a", "nobody"), merge("b", "a"), merge("a", "b")] == [409, 404, 200, 409]
    assert [merge("c", "a"), merge("c", "b"), merge("a", "c"), merge("b", "c")] == [409, 200, 409, 409]
    assert empty.get("status")["ratings"] == 3
    assert len(held(empty, "a")) == 3 if kind == "users" else held(empty, "a") == [("c", 3)]


@pytest.mark.parametrize("steps", ["merge, erase ann", "merge, erase visitor", "erase ann, merge"])
def test_an_erasure_holds_against_merges_and_retried_posts(empty, steps):
    ratings = [(user, "stout", 4, THEN + n) for n, user in enumerate(("ann", "visitor"))]
    events = [(user, "pils", kind, THEN + n) for n, user in enumerate(("ann", "visitor")) for kind in KINDS]
    empty.rate(*ratings), empty.report(*events)
    for step in steps.split(", "):
        if step == "merge":
            empty.post("users", "ann", "merge", **{"from": "visitor"})
        else:
            assert empty.client.delete(f"/users/{step.split()[1]}").status_code == 204
    assert (empty.rate(*ratings)["erased"], empty.report(*events)["erased"]) == (2, 10)
    assert held(empty, "ann") == held(empty, "visitor") == []
    assert empty.rate(("ann", "porter", 5))["stored"] == 1
    assert held(empty, "ann") == [("porter", 5)]
