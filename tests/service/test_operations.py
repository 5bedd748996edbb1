import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.deployment import KEY, site_on, train_once, until
from tests.service.relay import Relay


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *(v for _, v in sorted(s.labels.items()))): s.value for f in families for s in f.samples}


@pytest.fixture
def relay(databases):
    url = databases.copy(train_once(databases, "postgres"))
    opened = Relay(url)
    yield opened
    opened.close()
    databases.drop(url)


def test_a_database_that_is_late_restarts_or_freezes_gives_503_and_then_all_is_well(relay):
    rating = {"ratings": [{"user": "ann", "item": "b1", "rating": 4}]}
    with site_on(relay.url, database_timeout=1) as site:

        def statuses():
            replies = [site.client.get(route) for route in ("/health/ready", "/users/user-001/recommendations")]
            replies.append(site.client.post("/ratings", json=rating))
            assert not any("127.0.0.1" in reply.text for reply in replies)
            return {reply.status_code for reply in replies}

        for _ in ("late", "restarted"):
            relay.mode = "down"
            until(lambda: site.client.get("/health/ready").status_code == 503)
            assert statuses() == {503}
            assert site.client.get("/health/live").status_code == 200
            relay.mode = "up"
            site.await_model(1)
            assert statuses() == {200}

        relay.mode = "frozen"
        until(lambda: site.client.get("/users/user-001/recommendations").status_code == 503)
        relay.mode = "down"
        assert samples(site.client.get("/metrics").text)["aftertaste_database_up",] == 0
        assert site.client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
        relay.mode = "up"
        until(lambda: statuses() == {200})


def test_metrics_count_by_route_template_and_describe_the_model(site):
    for user in ("ann", "bob", "user-001"):
        site.client.get(f"/users/{user}/experience")
        site.client.get(f"/users/{user}/recommendations")
        site.client.get(f"/no/{user}")
    text = site.client.get("/metrics").text
    found, count = samples(text), "aftertaste_request_duration_seconds_count"
    assert found[count, "GET", "/users/{id}/recommendations", "200"] == 3
    assert found[count, "GET", "/users/{id}/experience", "404"] == 2
    assert found[count, "GET", "other", "404"] == 3
    assert "bob" not in text
    assert found["aftertaste_validation_mse",] == site.get("models", 1)["metrics"]["mse"]
    assert found["aftertaste_model_age_seconds",] > 0
    assert found["aftertaste_last_run_status", "published"] == found["aftertaste_model_version",] == 1


def test_each_request_has_an_id_and_a_log_line_with_no_key_or_user(sqlite_url, capsys, caplog):
    caplog.set_level(logging.INFO, "aftertaste_service")
    with site_on(sqlite_url) as site:
        offered = ("from-the-shop", 'not "plain"', "")
        replies = [site.client.get("/users/secret-ann/ratings", headers={"X-Request-ID": text}) for text in offered]
    ids, log = [reply.headers["x-request-id"] for reply in replies], capsys.readouterr().err
    assert ids[0] == offered[0]
    assert len({*ids, *offered}) == 5
    lines = [json.loads(line) for line in log.splitlines()]
    expected = [(request_id, "/users/{id}/ratings", 404) for request_id in ids]
    assert [(line["request_id"], line["route"], line["status"]) for line in lines] == expected
    assert KEY not in log
    assert "secret-ann" not in log


def test_a_fault_is_a_problem_document_that_points_at_the_log(sqlite_url, monkeypatch, caplog):
    monkeypatch.setattr("aftertaste_service.routes.operations.runs.last_finished_run", lambda _: 1 / 0)
    with site_on(sqlite_url) as site:
        reply = site.client.get("/status")
    assert reply.status_code == 500
    assert reply.headers["x-request-id"] in reply.json()["detail"]
    assert [record.request_id for record in caplog.records if record.exc_info] == [reply.headers["x-request-id"]]
