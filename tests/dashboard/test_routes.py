import re
from types import SimpleNamespace

import numpy as np
import pytest

from aftertaste.model.data.scale import Scale
from aftertaste.model.interface import Shifts
from aftertaste.store.keys import create_key
from aftertaste_service.dashboard import routes, tastes
from aftertaste_service.dashboard.claims import claims
from aftertaste_service.dashboard.visitor import rating_steps
from tests.service.deployment import site_on

NO_KEY = {"Authorization": ""}


def test_every_data_route_needs_a_key_of_its_scope(site):
    reader = {"Authorization": f"Bearer {create_key(site.store, 'viewer', 'read')[1]}"}
    for router, for_reader in ((routes.reads, 200), (routes.admin, 403)):
        for route in router.routes:
            url = route.path.format(id="user-001" if route.path.startswith("/users") else "beer-001")
            statuses = [site.client.get(url, headers=headers).status_code for headers in (NO_KEY, reader, {})]
            assert statuses == [401, for_reader, 200], url


def test_the_pages_are_open_under_a_strict_policy_and_their_files_are_kept(sqlite_url):
    with site_on(sqlite_url) as site:
        for address in ("/", "/docs"):
            page = site.client.get(address, headers=NO_KEY)
            policy = page.headers["content-security-policy"]
            assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
            assert "unsafe" not in policy
            files = re.findall(r'(?:src|href)="(assets/[^"]+)"', page.text)
            assert len(files) > 3
            for file in files:
                assert "immutable" in site.client.get(f"/{file}", headers=NO_KEY).headers["cache-control"], file
        plain = site.client.get("/assets/older/main.js", headers={"Accept-Encoding": "identity"})
        assert (plain.headers["cache-control"], "content-encoding" in plain.headers) == ("no-store", False)
        assert site.client.get("/assets/older/missing.js").status_code == 404


def test_hidden_items_and_erased_people_leave_every_view_at_once(site):
    item = site.get("dashboard", "overview")["contrast"]["items"][0]["item"]
    user = site.get("dashboard", "people")["users"][0]["user"]
    views = {
        "overview": item,
        "tastes/items?limit=1000": item,
        "tastes/items.csv": item,
        "tastes/map": item,
        "people": user,
    }
    assert all(name in site.client.get(f"/dashboard/{view}").text for view, name in views.items())
    site.client.put(f"/items/{item}", json={"hidden": True})
    site.client.delete(f"/users/{user}")
    assert not any(name in site.client.get(f"/dashboard/{view}").text for view, name in views.items())


def test_shifts_count_as_large_only_with_a_verdict_and_a_twentieth_of_the_scale():
    def claimed(shift, verdict):
        one, counts = np.array([shift]), np.array([9])
        shifts = Shifts(one, one - 0.1, one + 0.1, counts, np.array([90.0]), 88 + one, np.array([verdict]))
        model = SimpleNamespace(shifts=shifts, scale=Scale(80, 100), counts=counts, progression=True, check=None)
        found = claims(SimpleNamespace(model=model, catalogue=SimpleNamespace(visible=np.array([True]))))
        assert found["common_change"] == pytest.approx(-2)
        return found["acquired"], found["outgrown"], found["large_shifts"]

    assert [claimed(3, 0), claimed(0.9, 1), claimed(-1.1, -1)] == [(0, 0, False), (1, 0, False), (0, 1, True)]


@pytest.mark.parametrize(
    ("scale", "given", "step"),
    [
        ("1:5", [1, 4, 5], 1),
        ("1:5", [4] * 99 + [3.7], 1),
        ("0.5:5", [1, 4, 5], 0.5),
        ("0.5:5", [3.7, 4], 0.1),
        ("1:5", [3.25, 4], 0.25),
        ("1:5", [3.64, 4.07], 0.05),
        ("0:1", [0, 1], 1),
        ("0:100", [88, 91], 1),
        ("-10:10", [-9.71, 3.3], 0.2),
        ("0:5000", [17], 500),
    ],
)
def test_a_visitor_is_offered_the_steps_that_members_use(scale, given, step):
    scale = Scale.parse(scale)
    assert rating_steps(scale, given) == pytest.approx(np.arange(scale.low, scale.high + step / 2, step))


def test_the_map_is_the_public_list_and_keeps_a_match_when_thinned(site, monkeypatch):
    def marks(**params):
        traces = site.get("dashboard", "tastes", "map", **params)["figure"]["data"]
        return {item: (x, y) for t in traces for item, x, y in zip(t["customdata"], t["x"], t["y"], strict=True)}

    listed = [
        row
        for way in ("experts", "beginners")
        for row in site.get("acquired-tastes", direction=way, all=True, limit=1000)["items"]
    ]
    drawn = marks()
    assert drawn.keys() == {row["item"] for row in listed}
    assert all(np.allclose(drawn[row["item"]], (row["mean_rating"], row["shift"])) for row in listed)

    monkeypatch.setattr(tastes, "MARKS", 20)
    dropped = sorted(drawn.keys() - marks().keys())
    assert len(dropped) >= len(drawn) - 20
    assert dropped[0] in marks(q=dropped[0])
    assert site.get("dashboard", "tastes", "map", min_ratings=10**6)["figure"] is None
