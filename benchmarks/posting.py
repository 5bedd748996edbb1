"""Writes over HTTP, as rows of speed.py's table. They need a Postgres with its default durability."""

import asyncio
import itertools
import os
import random
import subprocess
from contextlib import asynccontextmanager

import psycopg
import wrk
from fastapi import FastAPI
from http_setup import plain_server
from pydantic import BaseModel
from races import alternate, print_rates, remark, seconds
from sites import Site

from aftertaste.values import DAY, format_time, now

CONNECTIONS, POOL, BATCH, BATCH_CONNECTIONS = 32, 16, 1_000, 4
_times = itertools.count(now() - DAY)  # so that every row is new
_random = random.Random(0)
_pool = asyncio.Queue()


@asynccontextmanager
async def _connected(_):
    for _ in range(POOL):
        _pool.put_nowait(await psycopg.AsyncConnection.connect(os.environ["AFTERTASTE_DATABASE_URL"], autocommit=True))
    yield


plain_app = FastAPI(lifespan=_connected)


class PlainRating(BaseModel):
    user: str
    item: str
    rating: float
    time: int


@plain_app.post("/plain")
async def insert(row: PlainRating):
    connection = await _pool.get()
    try:
        await connection.execute(
            "INSERT INTO plain VALUES (%s, %s, %s, %s)", (row.user, row.item, row.time, row.rating)
        )
    finally:
        _pool.put_nowait(connection)
    return {}


def _rows(site: Site, count: int, **fields: object) -> list[dict]:
    choose = _random.choice
    return [
        {"user": choose(site.users), "item": choose(site.items), "time": next(_times), **fields} for _ in range(count)
    ]


def ratings(site: Site, count: int) -> list[str]:
    return [wrk.post("/ratings", {"ratings": [row]}) for row in _rows(site, count, rating=4)]


def events(site: Site, count: int) -> list[str]:
    return [wrk.post("/events", {"events": [row]}) for row in _rows(site, count, kind="viewed")]


def newcomers(site: Site, count: int) -> list[str]:
    rows = _rows(site, count, kind="viewed")
    return [wrk.post("/events", {"events": [row | {"user": f"new-{row['time']}"}]}) for row in rows]


def race_insert(site: Site, repeats: int, count: int = 8_000) -> None:
    """The plain route has the same body less its wrapping, and a table of its own with no index."""
    if site.execute("SELECT current_setting('fsync'), current_setting('synchronous_commit')") != [("on", "on")]:
        remark("This Postgres does not wait for its disk, so the rates of writes are not those of a real one.")
    site.execute("CREATE TABLE IF NOT EXISTS plain (user_id text, item_id text, time bigint, rating float8)")
    kinds = {"`POST /ratings`": ratings, "`POST /events`": events, "`POST /events` by a new user": newcomers}
    with site.serving() as ours, plain_server("posting:plain_app", site.folder, site.url) as plain:
        ours.wait_for("/health/ready")
        turns = {name: [] for name in kinds}
        for _ in range(repeats):
            theirs = wrk.load(plain, [wrk.post("/plain", row) for row in _rows(site, count, rating=4)], CONNECTIONS)
            for name, lines in kinds.items():
                turns[name].append((wrk.load(ours, lines(site, count), CONNECTIONS), theirs))
    for name, pairs in turns.items():
        print_rates(f"Single {name}", "A route with one INSERT", pairs, "" if kinds[name] is newcomers else "100%")


def race_copy(site: Site, repeats: int, batches: int = 100) -> None:
    """A batch is 100 members' lists of 10, with their token. psql copies all the rows at once, numbered."""

    def lists() -> list[tuple[int, int, int]]:
        shown = ((_random.randrange(len(site.users)), next(_times)) for _ in range(batches * BATCH // 10))
        return [(user, item, time) for user, time in shown for item in _random.sample(range(len(site.items)), 10)]

    def posted() -> dict[str, float]:
        rows = (
            {
                "user": site.users[user],
                "item": site.items[item],
                "kind": "shown",
                "time": format_time(time),
                "list": token,
            }
            for user, item, time in lists()
        )
        lines = [wrk.post("/events", {"events": batch}) for batch in itertools.batched(rows, BATCH, strict=True)]
        figures = wrk.load(server, lines, BATCH_CONNECTIONS)
        return figures | {"rate": figures["rate"] * BATCH}

    def copied() -> dict[str, float]:
        (file := site.folder / "shown.csv").write_text("".join(f"{u},{i},{time},1,home,f\n" for u, i, time in lists()))
        copy = f"\\copy shown (user_num, item_num, time, revision, placement, control) FROM '{file}' (FORMAT csv)"
        return {"rate": batches * BATCH / seconds(lambda: subprocess.run(["psql", "-Xqc", copy, site.url], check=True))}

    with site.serving() as server, server.client() as client:
        server.wait_for("/health/ready")
        token = client.get("/users/nobody/recommendations?placement=home").json()["list"]
        pairs = alternate(repeats, posted, copied)
    print_rates("Events in batches of 1,000", "`psql \\copy`", pairs, "50%")
