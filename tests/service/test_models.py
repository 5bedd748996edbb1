import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sqlalchemy import text

from aftertaste.store import models
from aftertaste_trainer.nightly import train_now
from tests.service.deployment import site_on, train_once, until

USER = "user-001"
AT = "2025-01-01"


def damage(site, version):
    with site.store.write() as connection:
        statement = text("UPDATE snapshot_chunks SET data = :data WHERE version = :version")
        connection.execute(statement, {"data": b"not a model", "version": version})


def test_models_swap_under_load_with_no_failed_or_mixed_reply(site):
    def ask():
        return site.get("users", USER, "recommendations", at=AT)

    expected = {1: ask(), site.train(levels=3): ask()}
    assert expected[1]["items"] != expected[2]["items"]
    done = threading.Event()

    def keep_asking():
        seen = set()
        while not done.wait(0.002):
            reply = ask()
            assert reply == expected[reply["model_version"]]
            seen.add(reply["model_version"])
        return seen

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for version in (1, 2, 1, 2):
                models.promote(site.store, version)
                site.await_model(version)
        finally:
            done.set()
        assert set().union(*(client.result() for client in clients)) == {1, 2}


def test_a_damaged_snapshot_is_refused_and_the_last_good_one_serves(site):
    site.train()
    site.client.post("/models/1/promote")
    damage(site, 2)
    assert site.client.post("/models/2/promote").status_code == 409
    with site.store.write() as connection:
        connection.execute(text("UPDATE state SET live_version = 2"))
    with site_on(site.settings.database_url) as newcomer:
        for worker in (site, newcomer):
            until(lambda worker=worker: "aftertaste_model_refused 1.0" in worker.client.get("/metrics").text)
            assert worker.get("users", USER, "recommendations")["model_version"] == 1
    assert site.train() == 3
    until(lambda: "aftertaste_model_refused 0.0" in site.client.get("/metrics").text)


def test_with_no_good_snapshot_the_reply_says_what_to_do(trained_url):
    with site_on(trained_url) as first:
        damage(first, 1)
    with site_on(trained_url) as site:
        reply = site.client.get(f"/users/{USER}/recommendations")
        assert reply.status_code == 503
        assert "could not be loaded" in reply.json()["detail"]


def test_a_user_erased_during_training_stays_gone_through_promotion_and_rollback(site):
    assert site.get("users", USER, "recommendations")["source"] == "personal"
    erased = []

    def erase_once_read(stage, done):
        if done > 0 and not erased:
            erased.append(site.client.delete(f"/users/{USER}").status_code)

    train_now(site.store, site.settings, erase_once_read)
    assert erased == [204]
    for action, version in (("2/promote", 2), ("rollback", 1), ("2/promote", 2)):
        assert site.client.post(f"/models/{action}").json()["version"] == version
        site.await_model(version)
        assert site.get("users", USER, "recommendations")["source"] == "popular"
        assert site.get("users", q=USER)["users"] == []
        for resource in ("experience", "ratings", "export"):
            assert site.client.get(f"/users/{USER}/{resource}").status_code == 404
    site.rate((USER, "beer-001", 3))
    held = site.get("users", USER, "export")
    assert (len(held["ratings"]), held["levels"]) == (1, [])


def test_an_admin_lists_rolls_back_prunes_and_asks_for_a_run(site):
    assert site.client.post("/models/rollback").status_code == 409
    assert site.client.post("/models/9/promote").status_code == site.client.get("/runs/9").status_code == 404
    site.train(), site.train()
    assert site.client.post("/models/rollback").json()["version"] == 2
    assert site.get("health", "ready")["model_version"] == 2
    listed = site.get("models")
    assert listed["held"]
    assert [(model["version"], model["live"]) for model in listed["models"]] == [(3, False), (2, True), (1, False)]
    site.client.post("/models/3/promote")
    assert site.client.post("/models/prune?keep=1").json() == {"pruned": [1]}
    assert site.get("models", 1)["pruned"]

    reply = site.client.post("/runs")
    assert (reply.status_code, reply.json()["scheduler_running"]) == (202, False)
    assert "aftertaste schedule" in reply.json()["detail"]
    assert [run["status"] for run in site.get("runs", limit=2)["runs"]] == ["requested", "published"]
    assert [run["id"] for run in site.get("runs", before=3)["runs"]] == [2, 1]


def test_a_rollback_that_means_another_model_is_refused_and_a_promotion_ends_the_hold(site):
    site.train(), site.train()
    assert site.client.post("/models/rollback?live=3").json()["version"] == 2
    stale = site.client.post("/models/rollback?live=3")
    assert (stale.status_code, site.get("models")["previous"]) == (409, 1)
    assert "Model 2 is" in stale.json()["detail"]

    assert "on hold" in train_now(site.store, site.settings).reason
    assert site.client.post("/models/4/promote").json()["reason"] is None
    status = site.get("status")
    assert (status["held"], status["last_run"]["status"], status["last_run"]["reason"]) == (False, "published", None)


def test_the_status_counts_rated_items_apart(empty):
    empty.client.post("/items", json={"items": [{"item": name} for name in "abc"]})
    empty.rate(("ann", "a", 4), ("bob", "a", 3), ("bob", "d", 3))
    assert (empty.get("status")["items"], empty.get("status")["rated_items"]) == (4, 2)


def test_a_first_model_is_picked_up_with_no_restart(empty):
    empty.rate(
        *((f"u{u}", f"i{i}", 1 + (u + i * i) % 5, 1_700_000_000 + i) for u in range(12) for i in range(u, u + 9))
    )
    train_now(empty.store, empty.settings)
    assert empty.get("users", "u1", "recommendations")["model_version"] == 1


def test_a_backup_restored_under_a_running_worker_is_read_afresh(databases, tmp_path):
    url = databases.copy(train_once(databases, "sqlite"))
    with site_on(url) as site, closing(sqlite3.connect(site.store.address)) as live:
        before = site.get("users", USER, "recommendations", at=AT)
        with closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
            live.backup(backup)
            site.client.put(f"/items/{before['items'][0]['item']}", json={"hidden": True})
            site.rate((USER, "later", 5, "2024-06-01"))
            assert site.get("users", USER, "recommendations", at=AT) != before
            backup.backup(live)
        assert site.get("users", USER, "recommendations", at=AT) == before
        assert site.client.get("/items/later").status_code == 404
