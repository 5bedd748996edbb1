"""A database that is locked, stalled, pooled or of the wrong kind."""

import multiprocessing
import os
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import make_url

from aftertaste.errors import AftertasteError
from aftertaste.settings import Config
from aftertaste.store.database import Database, driver
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.state import read_state
from aftertaste_service import server
from aftertaste_service.routes import upload
from tests.deployment.processes import AFTERTASTE, program
from tests.service.deployment import free_port, site_on, until
from tests.service.relay import Relay
from tests.store.totals import totals

RATING = {"ratings": [{"user": "ann", "item": "b1", "rating": 4}]}


def test_reads_that_time_out_on_a_lock_leave_nothing_waiting(postgres_url):
    with site_on(postgres_url, scale="1:5", database_timeout=0.2) as site, psycopg.connect(postgres_url) as holder:
        site.rate(("ann", "b1", 4))
        holder.execute("LOCK ratings")
        for _ in range(6):
            assert site.client.get("/users/ann/ratings").status_code == 503
        waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'ratings'::regclass AND NOT granted"
        assert holder.execute(waiting).fetchone()[0] <= 1
        holder.rollback()
        until(lambda: site.client.get("/users/ann/ratings").status_code == 200)


def test_a_pooled_connection_gives_up_on_a_stalled_server(postgres_url):
    with closing(Relay(postgres_url)) as relay, Database(relay.url, timeout=0.2) as database:
        relay.mode = "up"
        with pytest.raises(DatabaseUnavailable, match="in time"), database.write() as connection:
            relay.mode = "frozen"
            connection.exec_driver_sql("SELECT 1")
        relay.mode = "up"
        assert read_state(database).live_version is None


def test_each_end_of_a_long_write_would_notice_that_the_other_had_vanished(postgres_url):
    with Database(postgres_url, timeout=3) as database, database.bulk() as connection:
        with socket.socket(fileno=socket.dup(driver(connection).fileno())) as link:
            assert link.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 3_000
        assert connection.exec_driver_sql("SHOW tcp_keepalives_idle").scalar() == "3"


def test_reads_do_not_wait_for_a_queue_of_writers(database_url):
    with site_on(database_url, scale="1:5", database_timeout=60) as site, ThreadPoolExecutor(45) as pool:
        site.rate(("ann", "b1", 4))
        with site.store.write():
            posts = [pool.submit(site.rate, (f"u{n}", "b1", 3)) for n in range(45)]
            until(lambda: len(site.client.app.state.service.ratings._others) == 45)
            for route in ("/items/b1", "/users/ann/ratings", "/status", "/metrics"):
                assert site.client.get(route).status_code == 200
            assert not any(post.done() for post in posts)
        assert [post.result()["stored"] for post in posts] == [1] * 45


def test_writers_who_never_get_a_turn_are_told_to_try_again(sqlite_url):
    with site_on(sqlite_url, scale="1:5", database_timeout=0.2) as site, ThreadPoolExecutor(12) as pool:
        site.rate(("ann", "b1", 4))
        with site.store.write():
            replies = list(pool.map(lambda _: site.client.post("/ratings", json=RATING), range(12)))
        assert {(reply.status_code, reply.headers["retry-after"]) for reply in replies} == {(503, "2")}
        assert site.rate(("bob", "b1", 4))["stored"] == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://me:hunter2@127.0.0.1/db?ssl=true", '"ssl".*sslmode=require'),
        ("postgresql://me:hunter2@127.0.0.1/db?connect_timeout=soon", "connect_timeout"),
        ("sqlite:///a.db?mode=ro", "no parameters.*mode"),
    ],
)
def test_a_bad_parameter_in_the_url_is_named(url, cause):
    with pytest.raises(AftertasteError, match=cause) as refusal:
        Database(url).check()
    assert "hunter2" not in str(refusal.value)


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(AftertasteError, match=r"SQLite 3\.35 or later"):
        Database("sqlite:///a.db")


def test_a_database_in_latin_1_stops_the_server_at_once(databases):
    command = [*AFTERTASTE, "serve", "--port", "0", "--database-url", databases.encoded("LATIN1")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "encoding LATIN1" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_database_with_no_encoding_holds_any_id(databases):
    with site_on(databases.encoded("SQL_ASCII"), scale="1:5") as site:
        site.rate(("酒", "Kölsch 🍺", 4))
        assert site.get("users", "酒", "ratings")["ratings"][0]["item"] == "Kölsch 🍺"
        assert site.client.delete("/users/酒").status_code == 204


@pytest.fixture
def pooled_url(postgres_url, tmp_path):
    """Through a PgBouncer that shares one connection among its clients, and keeps no prepared statements."""
    url, port = make_url(postgres_url), free_port()
    target = f"host={url.host} port={url.port or 5432} user={url.username}"
    (settings := tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = {target}{f' password={url.password}' if url.password else ''}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen([program("pgbouncer"), "--quiet", *as_user, settings]) as pooler:
        yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        pooler.kill()


def test_two_workers_share_a_pooler(pooled_url):
    with site_on(pooled_url, scale="1:5") as first, site_on(pooled_url) as second:
        until(lambda: first.client.get("/access").status_code == 200)
        for n in range(12):
            writer, reader = (first, second) if n % 2 else (second, first)
            writer.rate(("ann", f"b{n}", 4))
            assert len(reader.get("users", "ann", "ratings", limit=20)["ratings"]) == n + 1
        assert totals(first.store).ratings == 12


def test_a_large_upload_is_imported_in_a_process_that_can_die_alone(empty, monkeypatch):
    monkeypatch.setattr(upload, "_LARGE_BYTES", 0)
    content = b"user,item,rating,time\nann,b1,4,2024-03-01\n"
    with ThreadPoolExecutor(1) as pool:
        doomed = pool.submit(empty.client.post, "/imports", content=content)
        [child] = until(lambda: set(multiprocessing.active_children()))
        child.kill()
        assert doomed.result().status_code == 503
    if empty.store.postgres:  # once is enough
        assert empty.client.post("/imports", content=content).json()["imported"] == 1
        assert empty.listed("items") == ["b1"]


def test_on_windows_the_event_loop_is_one_that_can_watch_a_socket(monkeypatch):
    """psycopg refuses the loop that uvicorn would choose there."""
    given = {}
    monkeypatch.setattr(server.uvicorn, "run", lambda _, **options: given.update(options))
    with monkeypatch.context() as windows:
        windows.setattr(server.sys, "platform", "win32")
        server.serve(Config())
    with closing(server.uvicorn.Config("", loop=given["loop"], log_config=None).get_loop_factory()()) as loop:
        assert type(loop).__module__ != "uvloop"
        assert hasattr(loop, "_selector")
