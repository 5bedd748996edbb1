import re

import pytest

from aftertaste.store.keys import SCOPES, create_key, revoke_key
from tests.service.deployment import site_on

OPEN = {"/health/live", "/health/ready"}


def operations(site):
    for template, methods in site.client.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method, template, re.sub(r"\{\w+\}", "999", template), operation


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_but_health_needs_a_key_before_anything_else(shared):
    for method, template, url, _ in operations(shared):
        for authorization in ("", "Bearer", "Bearer wrong", "Basic YTpi"):
            headers = {"Authorization": authorization, "Content-Type": "application/json"}
            reply = shared.client.request(method, f"{url}?nonsense=1", content="{", headers=headers)
            assert reply.status_code == (200 if template in OPEN else 401), (method, template)
    assert shared.client.head("/users/user-001/recommendations", headers={"Authorization": ""}).is_client_error


def test_each_scope_opens_its_own_routes_and_those_below(empty):
    secrets = {scope: create_key(empty.store, scope, scope)[1] for scope in SCOPES}
    reading_posts = {"/predictions", "/visitors/recommendations", "/users/{id}/recommendations"}
    for method, template, url, operation in operations(empty):
        if template in OPEN:
            continue
        needed = operation["x-scope"]
        assert needed != "read" or method == "get" or template in reading_posts
        assert needed == "admin" or not template.startswith(("/models", "/runs"))
        for scope, secret in secrets.items():
            refused = empty.client.request(method, url, headers=bearing(secret)).status_code == 403
            assert refused == (SCOPES.index(scope) < SCOPES.index(needed)), (method, template, scope)


def test_a_key_works_from_when_it_is_made_until_it_is_revoked(site):
    for route in ("/users/user-001/recommendations", "/access", "/metrics"):
        key, secret = create_key(site.store, "shop", "read")
        assert site.client.get(route, headers=bearing(secret)).status_code == 200
        revoke_key(site.store, key.id)
        reply = site.client.get(route, headers=bearing(secret))
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("allowed", [(), ("https://shop.example",)])
def test_cors_is_closed_but_for_the_origins_that_are_set(sqlite_url, allowed):
    with site_on(sqlite_url, cors_origins=allowed) as site:
        for origin in ("https://shop.example", "https://other.example"):
            asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
            preflight = site.client.options("/ratings", headers={"Origin": origin, **asking})
            for reply in (preflight, site.client.get("/access", headers={"Origin": origin})):
                assert ("access-control-allow-origin" in reply.headers) == (origin in allowed)


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {}, 200),
        ("GET", {"Host": "127.0.0.1:8000"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("PUT", {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Host": "other.example"}, 403),
        ("GET", {"Host": "localhost.other.example"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("PUT", {"Origin": "https://other.example"}, 403),
        ("PUT", {"Origin": "http://localhost:3000"}, 403),
        ("PUT", {"Origin": "null"}, 403),
        ("PUT", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_the_demo_needs_no_key_and_answers_only_its_own_site(sqlite_url, method, headers, status):
    with site_on(sqlite_url, demo=True) as site:
        url, body = ("/items", None) if method == "GET" else ("/items/b1", {"name": "Changed"})
        assert (
            site.client.request(method, url, json=body, headers={"Authorization": "", **headers}).status_code == status
        )
        assert bool(site.listed("items")) == (method == "PUT" and status == 200)
