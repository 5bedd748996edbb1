"""Bad days, on a Postgres server of its own: python benchmarks/faults.py [serving] [writes] [bodies] [--small]

serving: two workers start before their database does. Then, while clients keep reading and writing, a trainer is killed
half-way through storing its model, a worker is killed, Postgres is stopped without warning and started again, and the
live model is swapped 20 times. Last, 50,000 different users are read.

writes: posts, events, deletes, merges, erasures, imports, undos and runs go on at once, while Postgres is killed.

bodies: each route gets its largest bodies, valid and not, with the worker's data capped at 1 GB. It needs Linux.

It exits with 1 if a promise was broken.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fault_bodies
import fault_writes
import httpx
import psutil
import psycopg
from http_setup import AFTERTASTE, aftertaste, environment, free_port, import_community, serving

from aftertaste.simulation.community import simulate
from aftertaste.store.database import Database
from aftertaste.store.models import promote
from aftertaste.store.ratings import page_ratings

SWAPS, AT, START = 20, "2025-01-01", 1_600_000_000
MOST_GROWTH = 1.15


class Postgres:
    def __init__(self, folder: Path) -> None:
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        if found is None:
            sys.exit("Install the Postgres server, or put its pg_ctl on the PATH.")
        self._port, self._folder = free_port(), folder
        self._command = [found, "-D", folder / "data", "-l", folder / "log", "--silent"]
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        self._control("init", "-o", "--username postgres --auth trust --encoding UTF8")

    def start(self) -> None:
        self._control("start", "-o", f"-h 127.0.0.1 -p {self._port} -k {self._folder}")

    def crash(self, check: bool = True) -> None:
        self._control("stop", "--mode", "immediate", check=check)

    def _control(self, *arguments: str, check: bool = True) -> None:
        subprocess.run([*self._command, *arguments], user=self._user, cwd=self._folder, check=check)


class Traffic:
    """Readers check each reply against its model's known answer. Writers note what was acknowledged."""

    def __init__(self, server, expected, items) -> None:
        self._server, self._expected, self._items = server, expected, items
        self._counting, self._done = threading.Lock(), threading.Event()
        self.phase, self.counts = "", {}
        self.acknowledged = {"writer-1": set(), "writer-2": set()}
        self.last_seen = {}  # when each model last answered

    @contextmanager
    def flowing(self):
        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(self._read) for _ in range(2)] + [
                pool.submit(self._write, w) for w in self.acknowledged
            ]
            try:
                yield
            finally:
                self._done.set()
            for client in clients:
                client.result()

    def _read(self) -> None:
        with self._server.client() as client:
            for n, user in enumerate(itertools.cycle(self._expected[1])):
                if self._done.wait(0.005):
                    return
                # New connections reach both workers.
                headers = {"Connection": "close"} if n % 5 == 0 else {}
                if reply := self._send("reads", client.get, f"/users/{user}/recommendations?at={AT}", headers=headers):
                    self.last_seen[reply["model_version"]] = time.monotonic()
                    if reply != self._expected[reply["model_version"]][user]:
                        self._count("mixed")

    def _write(self, user: str) -> None:
        with self._server.client() as client:
            for n in itertools.count():
                if self._done.wait(0.03):
                    return
                row = {"user": user, "item": self._items[n % len(self._items)], "rating": 1 + n % 5, "time": START + n}
                if self._send("writes", client.post, "/ratings", json={"ratings": [row]}):
                    self.acknowledged[user].add((row["item"], row["rating"], row["time"] * 1000))

    def _send(self, kind, call, url, **options):
        try:
            reply = call(url, **options)
        except httpx.TransportError:
            return self._count("dropped")
        self._count({200: kind, 503: "503"}.get(reply.status_code, "other"))
        return reply.json() if reply.status_code == 200 else None

    def _count(self, outcome: str) -> None:
        with self._counting:
            self.counts.setdefault(self.phase, Counter())[outcome] += 1


def workers(server) -> list[psutil.Process]:
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.as_dict(["cmdline"])["cmdline"] or ())]


def memory(server) -> float:
    return sum(worker.memory_info().rss for worker in workers(server)) / 1e6


def await_everywhere(server, version: int) -> None:
    """Until so many new connections in a row get this model that they cannot all have reached one worker."""
    streak, deadline = 0, time.monotonic() + 120
    with server.client() as client:
        while streak < 40:
            reply = client.get("/health/ready", headers={"Connection": "close"}).json()
            streak = streak + 1 if reply.get("model_version") == version else 0
            if time.monotonic() > deadline:
                raise RuntimeError(f"Model {version} never served everywhere.")
            time.sleep(0.02)


def kill_trainer_in_mid_write(url: str) -> int:
    """A lock stalls it after it has written the snapshot, in the same transaction. Returns the models then stored."""
    stalled = "SELECT count(*) FROM pg_locks WHERE relation = 'user_levels'::regclass AND NOT granted"
    with psycopg.connect(url) as connection:
        connection.execute("LOCK user_levels IN SHARE MODE")
        with subprocess.Popen([*AFTERTASTE, "train"], env=environment(url)) as trainer:
            while not connection.execute(stalled).fetchone()[0]:
                if trainer.poll() is not None:
                    raise RuntimeError("The trainer ended before it could be killed.")
                time.sleep(0.02)
            trainer.kill()
        connection.rollback()
        time.sleep(1)
        return connection.execute("SELECT count(DISTINCT version) FROM snapshot_chunks").fetchone()[0]


def read_everyone(server, users: list[str]) -> None:
    with server.client() as client:
        for user in users:
            client.get(f"/users/{user}/recommendations", headers={"Connection": "close"}).raise_for_status()


def run(postgres: Postgres, community, folder: Path) -> list[tuple[str, bool]]:
    url, findings = postgres.url, []
    postgres.start()
    import_community(url, community, folder)
    aftertaste(url, "train")
    aftertaste(url, "train", levels=3)
    postgres.crash()

    with serving(url, folder / "serve.log", "--workers", "2", "--no-schedule") as server, Database(url) as database:
        server.wait_for("/health/live")
        time.sleep(20)
        with server.client() as client:
            early = client.get("/health/ready").status_code
            postgres.start()
            await_everywhere(server, 2)
            findings.append((f"With Postgres 20 s late: {early}, then ready with no restart", early == 503))
            expected = {}
            for version in (1, 2):
                promote(database, version)
                await_everywhere(server, version)
                lists = {user: client.get(f"/users/{user}/recommendations?at={AT}") for user in community.user_ids[:50]}
                expected[version] = {user: reply.json() for user, reply in lists.items()}

        traffic = Traffic(server, expected, community.item_ids)
        traffic.phase = "Trainer killed in mid-write"
        with traffic.flowing():
            stored = kill_trainer_in_mid_write(url)
            findings.append((f"Snapshots after the trainer was killed: {stored}, of 2 before", stored == 2))

            traffic.phase = "Worker killed"
            workers(server)[0].kill()
            killed, log = time.monotonic(), folder / "serve.log"
            while log.read_text().count("Application startup complete") < 3 and time.monotonic() < killed + 90:
                time.sleep(0.2)
            seconds = time.monotonic() - killed
            findings.append((f"A killed worker's replacement was serving after {seconds:.0f} s", seconds < 90))

            traffic.phase = "Postgres restarted"
            postgres.crash()
            time.sleep(3)
            postgres.start()
            await_everywhere(server, 2)

            traffic.phase, delays, sizes = f"{SWAPS} model swaps", [], []
            for swap in range(SWAPS):
                new, old = (2, 1) if swap % 2 else (1, 2)
                promote(database, new)
                promoted = time.monotonic()
                await_everywhere(server, new)
                delays.append(traffic.last_seen[old] - promoted)
                sizes.append(memory(server))

        lost = sum(
            len(sent - {(row.item, row.rating, row.time) for row in page_ratings(database, user, None)})
            for user, sent in traffic.acknowledged.items()
        )
        total, swapping = sum(traffic.counts.values(), Counter()), traffic.counts[traffic.phase]
        failed = swapping["503"] + swapping["dropped"]
        findings += [
            (f"Acknowledged ratings lost: {lost} of {total['writes']:,}", lost == 0 < total["writes"]),
            (f"Replies that mixed two models: {total['mixed']} of {total['reads']:,}", total["mixed"] == 0),
            (f"Replies other than 200 and 503: {total['other']}", total["other"] == 0),
            (f"Failed requests during the swaps: {failed}", failed == 0),
            (f"Longest that an old model answered after a swap: {max(delays):.2f} s", max(delays) < 3),
            (
                f"Workers' memory after swaps 2, 10 and 20: {sizes[1]:.0f}, {sizes[9]:.0f} and {sizes[-1]:.0f} MB",
                sizes[-1] < MOST_GROWTH * sizes[1],
            ),
        ]
        sizes = []
        for part in range(5):
            read_everyone(server, community.user_ids[part::5])
            sizes.append(memory(server))
        figures = ", ".join(f"{size:.0f}" for size in sizes)
        flat = sizes[-1] < MOST_GROWTH * sizes[2]
        findings.append((f"Workers' memory after each fifth of {len(community.user_ids):,} users: {figures} MB", flat))

    outcomes = ("reads", "writes", "503", "dropped", "other", "mixed")
    print(f"| During | {' | '.join(outcomes)} |\n|---|{'---|' * len(outcomes)}")
    for phase, counts in traffic.counts.items():
        print(f"| {phase} | {' | '.join(f'{counts[outcome]:,}' for outcome in outcomes)} |")
    return findings


def main() -> None:
    parts = {"serving": run, "writes": fault_writes.run, "bodies": fault_bodies.run}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=parts, help="all by default")
    parser.add_argument("--small", action="store_true", help="2,000 users in place of 50,000")
    arguments, findings = parser.parse_args(), []
    users = 2_000 if arguments.small else 50_000
    community = simulate(users=users, items=users // 2, ratings=users * 20)
    for part in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cluster:
            postgres = Postgres(Path(cluster))
            try:
                findings += parts[part](postgres, community, Path(folder))
            except Exception:
                if (log := Path(folder, "serve.log")).exists():
                    print(*[line for line in log.read_text().splitlines() if '"info"' not in line][-3:], sep="\n")
                raise
            finally:
                postgres.crash(check=False)
    print("", *(f"{'ok    ' if kept else 'FAILED'} {finding}" for finding, kept in findings), sep="\n")
    sys.exit(not all(kept for _, kept in findings))


if __name__ == "__main__":
    main()
