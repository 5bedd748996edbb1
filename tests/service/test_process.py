"""The commands, as real processes."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from click.testing import CliRunner

from aftertaste.settings import Config
from aftertaste.store.database import Database
from aftertaste.store.keys import load_keyring
from aftertaste.store.ratings import page_ratings
from aftertaste_cli.commands.serve import _show_first_key
from aftertaste_cli.main import main
from aftertaste_service.server import _shared_folder
from tests.service.deployment import KEY, running, train_once, until

GUIDE = Path(__file__).parents[2] / "docs" / "integration.md"
NEW_CONNECTION = {"Connection": "close"}


@pytest.fixture(scope="module")
def server(databases):
    url = databases.copy(train_once(databases, "postgres"))
    with running(url, "--workers", "2", "--no-schedule") as started:
        until(lambda: started.log.count("Application startup complete") == 2)
        started.database_url = url
        yield started


def workers(server):
    return [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())]


def test_the_integration_guides_example_runs(server, monkeypatch, capsys):
    monkeypatch.setenv("AFTERTASTE_URL", server.url)
    monkeypatch.setenv("AFTERTASTE_API_KEY", KEY)
    example = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    exec(example, {"__name__": "__main__"})
    printed = capsys.readouterr().out
    assert re.search(r"^Level [1-5] of 5", printed, re.MULTILINE)
    assert len(re.findall(r"^  .+ \([1-5]\.\d\): \w", printed, re.MULTILINE)) == 3
    assert server.client.get("/users/ann%2F42/ratings").status_code == 404


def test_workers_sum_their_metrics_and_share_the_model(server):
    for paused in workers(server):  # so that each of them certainly answers some
        paused.suspend()
        try:
            with httpx.Client(base_url=server.url, headers=server.client.headers, trust_env=False) as client:
                for _ in range(5):
                    client.get("/categories", headers=NEW_CONNECTION).raise_for_status()
        finally:
            paused.resume()
    total = 'aftertaste_request_duration_seconds_count{method="GET",route="/categories",status="200"} 10.0'
    until(lambda: total in server.client.get("/metrics", headers=NEW_CONNECTION).text, 10)
    mapped = [{m.path for m in worker.memory_maps() if m.path.endswith(".snapshot")} for worker in workers(server)]
    assert mapped[0] == mapped[1] != set()


def test_shutdown_finishes_a_request_that_is_under_way(server):
    """The last test of this server, since it stops it."""
    body = json.dumps({"ratings": [{"user": "last", "item": "b1", "rating": 4}]}).encode()
    head = f"POST /ratings HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert b" 100 " in connection.recv(1024)
        server.process.terminate()
        until(lambda: server.log.count("Shutting down") == 2)
        connection.sendall(body)
        assert b" 200 " in connection.recv(1024)
    assert server.process.wait(60) == 0
    with Database(server.database_url) as database:
        assert len(page_ratings(database, "last", None)) == 1
    assert all(json.loads(line)["level"] == "info" for line in server.log.splitlines())
    assert KEY not in server.log


def test_the_demo_serves_its_own_data_with_no_key_and_cleans_up(tmp_path):
    untouched = tmp_path / "real.db"
    environment = {**os.environ, "TMPDIR": str(tmp_path), "AFTERTASTE_DATABASE_URL": f"sqlite:///{untouched}"}
    command = [sys.executable, "-m", "aftertaste_cli", "demo", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := demo.stdout.readline()):
                printed += line
            assert "simulated" in printed
            url = re.search(r"http://127\.0\.0\.1:\d+/users/\S+/recommendations", printed)[0]
            with httpx.Client(trust_env=False, timeout=60) as client:
                assert client.get(url).json()["source"] == "personal"
                assert client.get(url, headers={"Host": "other.example"}).status_code == 403
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_a_first_key_is_shown_once_and_only_on_a_terminal(sqlite_url, monkeypatch, capsys):
    config = Config(database_url=sqlite_url)
    _show_first_key(config)
    assert capsys.readouterr().out == ""
    screen, terminal = pty.openpty()
    with (
        os.fdopen(terminal, "w") as stdout,
        os.fdopen(screen, "rb", buffering=0) as shown,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", stdout)
        _show_first_key(config)
        _show_first_key(config)
        print("end", flush=True)
        text = b""
        while b"end\r" not in text:
            text += shown.read(4096)
    (secret,) = re.findall(r"aftertaste_\w+", text.decode())
    with Database(sqlite_url) as database:
        keyring = load_keyring(database)
    assert (len(keyring), keyring.scope_of(secret)) == (1, "admin")


def test_workers_share_memory_where_there_is_no_writable_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with _shared_folder() as folder:
        assert Path(folder).parent == Path("/dev/shm")


@pytest.mark.parametrize("name", ["serve", "demo"])
def test_a_port_in_use_is_a_plain_error(name):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, [name, "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 1
    assert "already in use" in result.stderr
