"""Every kind of write at once, on two workers, while Postgres is killed again and again. Run by faults.py.

Each client repeats a request until it is acknowledged, and never after, so what must be stored in the end is known.
"""

import itertools
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psycopg
from http_setup import AFTERTASTE, aftertaste, environment, import_community, serving

from aftertaste.store import schema
from aftertaste.values import format_time

CLIENTS, PEOPLE, STRANGERS = 3, 1_000, 1_000
START = int(time.time()) - 86_400  # lately, or `shown` events would expire
KILLS = (20, 50, 100, 120, 170)  # how many people are done before each
PATIENCE = 120


class Client:
    def __init__(self, http: httpx.Client, items: list[str]) -> None:
        self.http, self._items, self.counts = http, items, Counter()

    def send(self, kind: str, method: str, url: str, once_more: int | None = None, **options) -> httpx.Response:
        """`once_more` is the status of a repeat whose first try took effect unacknowledged."""
        accepted, deadline = {200, 204}, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            # New connections reach both workers.
            reply = self.http.request(method, url, headers={"Connection": "close"}, **options)
            if reply.status_code in accepted:
                self.counts[kind] += 1
                return reply
            if reply.status_code != 503:
                break
            self.counts["503"] += 1
            accepted.add(once_more)
            time.sleep(0.1)
        raise RuntimeError(f"{method} {url} got {reply.status_code}: {reply.text}")

    def live(self, n: int) -> tuple[set, set] | None:
        """One person's writes. Returns the ratings and events that they must have, or None if they are erased."""
        user, visitor, duplicate = f"person-{n}", f"visitor-{n}", f"duplicate-{n}"
        a, b, c, d, e = items_of(n, self._items)
        ratings = [(user, a, 4), (user, b, 2), (user, duplicate, 3), (visitor, d, 5)]
        events = [(user, a, "saved"), (user, e, "dismissed"), (visitor, duplicate, "viewed"), (user, d, "shown")]

        def post() -> None:
            for kind, field, rows in ("ratings", "rating", ratings), ("events", "kind", events):
                body = [{"user": who, "item": item, field: value, "time": START} for who, item, value in rows]
                self.send(kind, "POST", f"/{kind}", json={kind: body})

        post()
        self.send("deletes", "DELETE", f"/users/{user}/ratings/{b}", 404)
        self.send("deletes", "DELETE", f"/users/{user}/events/{e}", 404)
        self.send("merges", "POST", f"/users/{user}/merge", json={"from": visitor})
        self.send("merges", "POST", f"/items/{c}/merge", json={"from": duplicate})
        if n % 3:
            return {(a, 4), (c, 3), (d, 5)}, {(a, "saved"), (c, "viewed"), (d, "shown")}
        self.send("erasures", "DELETE", f"/users/{user}", 404)
        post()  # as a retry queue would
        return None

    def held(self, user: str) -> tuple[set, set] | None:
        if (reply := self.http.get(f"/users/{user}/export")).status_code == 404:
            return None
        held = reply.raise_for_status().json()
        assert {row["time"] for row in held["ratings"] + held["events"]} <= {format_time(1000 * START)}
        return {(r["item"], r["rating"]) for r in held["ratings"]}, {(e["item"], e["kind"]) for e in held["events"]}

    def import_file(self, content: bytes) -> None:
        self.send("imports", "POST", "/imports?scale=1:5", content=content)
        if not self.send("reads", "GET", "/users/stranger-0/ratings").json()["ratings"]:
            raise RuntimeError("An acknowledged import is gone.")

    def undo(self) -> None:
        """Back to the community's own import. One that was repeated may have been stored twice."""
        for each in self.send("reads", "GET", "/imports").json()["imports"]:
            if each["id"] > 1 and not each["undone_at"]:
                self.send("undos", "POST", f"/imports/undo?id={each['id']}", 409)


def items_of(n: int, items: list[str]) -> list[str]:
    return [items[(n + k) % len(items)] for k in range(5)]


def dump(items: list[str]) -> bytes:
    """Strangers' ratings, and two of each person's: one that they post too, and one that they post and delete."""
    rows = [(f"stranger-{n}", items[(n + k) % len(items)], 1 + k % 5) for n in range(STRANGERS) for k in range(20)]
    for n in range(PEOPLE):
        a, b, _, d, _ = items_of(n, items)
        rows += (f"person-{n}", a, 4), (f"person-{n}", b, 2), (f"visitor-{n}", d, 5)
    return "".join(["user,item,rating,time\n", *(f"{u},{i},{r},{START}\n" for u, i, r in rows)]).encode()


def orphans(url: str) -> int:
    """Rows of users who are gone."""
    tables = [table.name for table in schema.metadata.tables.values() if "user_num" in table.c]
    query = "SELECT count(*) FROM {} WHERE user_num NOT IN (SELECT user_num FROM users)"
    with psycopg.connect(url) as connection:
        return sum(connection.execute(query.format(table)).fetchone()[0] for table in tables)


def run(postgres, community, folder: Path) -> list[tuple[str, bool]]:
    url, items, done = postgres.url, community.item_ids, threading.Event()
    postgres.start()
    import_community(url, community, folder)
    aftertaste(url, "train")
    content, expected, counts, numbers = dump(items), {}, [], itertools.count()

    def client(job) -> None:
        with server.client() as http:
            counts.append((each := Client(http, items)).counts)
            while not done.is_set():
                job(each)

    def person(each: Client) -> None:
        if (n := next(numbers)) < PEOPLE:
            expected[n] = each.live(n)
        time.sleep(0.05)

    def importer(each: Client) -> None:
        each.import_file(content)
        each.undo()
        time.sleep(1)

    def trainer(each: Client) -> None:
        ended = subprocess.run([*AFTERTASTE, "train"], env=environment(url), capture_output=True, text=True)
        if "Traceback" in ended.stderr:
            raise RuntimeError(ended.stderr)
        each.counts["runs cut short" if ended.returncode else "runs"] += 1

    with serving(url, folder / "serve.log", "--workers", "2", "--no-schedule") as server:
        server.wait_for("/health/ready")
        with ThreadPoolExecutor(CLIENTS + 2) as pool:
            jobs = [pool.submit(client, job) for job in [*[person] * CLIENTS, importer, trainer]]
            try:
                for people in KILLS:
                    while len(expected) < people and not any(job.done() for job in jobs):
                        time.sleep(0.1)
                    postgres.crash()
                    time.sleep(1)
                    postgres.start()
                time.sleep(3)
            finally:
                done.set()
            for job in jobs:
                job.result()

        total, findings = sum(counts, Counter()), []
        print("Acknowledged or counted:", ", ".join(f"{count:,} {kind}" for kind, count in sorted(total.items())))
        with server.client() as http:
            checker = Client(http, items)

            def check(when: str) -> None:
                held = {n: checker.held(f"person-{n}") for n in expected}
                if wrong := {n for n in expected if held[n] != expected[n]}:
                    print(f"person-{min(wrong)} has {held[min(wrong)]}, and should have {expected[min(wrong)]}")
                erased = {n for n, theirs in expected.items() if theirs is None}
                back = (wrong & erased) | {n for n in erased if checker.held(f"visitor-{n}")}
                lost, left = len(wrong - erased), orphans(url)
                findings.append((f"{when}, people with a write lost or undone: {lost} of {len(expected)}", lost == 0))
                findings.append((f"{when}, erased people back: {len(back)} of {len(erased)}", not back and any(erased)))
                findings.append((f"{when}, rows of users who are gone: {left}", left == 0))

            check(f"After {len(KILLS)} kills")
            left = sum(map(len, checker.held("stranger-0") or ()))
            findings.append((f"Ratings left of a stranger whose imports were undone: {left}", left == 0))
            checker.import_file(content)
            aftertaste(url, "train")
            check("After one more import and run")
    faults = (folder / "serve.log").read_text().count('"level": "error"')
    return [*findings, (f"Errors in the workers' log: {faults}", faults == 0)]
