"""Lists over HTTP, as rows of speed.py's table: one worker with default settings, on Postgres.

Each turn asks for users whom the worker has not seen, once each, so nothing comes from a cache. The empty route gets
as many requests from the same client, at 8 connections.
"""

import itertools
import statistics
from urllib.parse import quote

import posting
import wrk
from fastapi import FastAPI
from http_setup import Server, plain_server
from races import alternate, print_rates, print_row, remark, seconds, spread, times_as_long
from sites import Site

from aftertaste.store.database import Database
from aftertaste.store.results import tally_shown
from aftertaste.values import DAY, now

CONNECTIONS, WRITES = 8, 500

empty_app = FastAPI()


@empty_app.get("/empty")
async def empty():
    return {}


def is_fresh(server: Server, user: str) -> bool:
    """Whether a rating takes the top item off the very next list. The rating is then deleted."""
    with server.client() as client:

        def listed():
            return [row["item"] for row in client.get(f"/users/{user}/recommendations").json()["items"]]

        top = listed()[0]
        client.post("/ratings", json={"ratings": [{"user": user, "item": top, "rating": 4}]}).raise_for_status()
        fresh = top not in listed()
        client.delete(f"/users/{user}/ratings/{top}").raise_for_status()
    return fresh


def race_empty_route(site: Site, repeats: int) -> None:
    [(category, share)] = site.execute(
        "SELECT categories, count(*) / sum(count(*)) OVER () AS share FROM items GROUP BY 1"
        " ORDER BY abs(count(*) / sum(count(*)) OVER () - 0.03) LIMIT 1"
    )
    filters = {
        f"a category of {share:.0%} of items": f"?category={quote(category)}",
        "a `where` that passes 1%": "?where=abv%3C0.1",
        "a `where` that passes 10%": "?where=abv%3C1",
    }
    count = min(len(site.users) // (repeats * (2 + len(filters))), 5_000)
    users = itertools.batched(site.users, count, strict=False)

    def lists(query: str = "") -> dict[str, float]:
        return wrk.load(server, [f"/users/{user}/recommendations{query}" for user in next(users)], CONNECTIONS)

    plain, busy, filtered = [], [], {name: [] for name in filters}
    with site.serving() as server, plain_server("serving:empty_app", site.folder, site.url) as bare:
        server.wait_for("/health/ready")
        for _ in range(repeats):
            theirs = wrk.load(bare, ["/empty"] * 5 * count, CONNECTIONS)
            plain.append((unfiltered := lists(), theirs))
            writes = itertools.chain(*zip(posting.ratings(site, count), posting.events(site, count), strict=True))
            with wrk.steady(server, list(writes), WRITES) as written:
                busy.append((lists(), theirs))
            remark(f"Beside the lists, {written['rate']:.0f} writes a second")
            for name, query in filters.items():
                filtered[name].append((lists(query), unfiltered))
        if not is_fresh(server, site.users[0]):
            raise RuntimeError("A rating did not take its item off the next list.")
    for name, pairs in (("Recommendations", plain), (f"The same beside {WRITES} writes a second", busy)):
        p99 = f"; p99 {spread([ours['p99'] for ours, _ in pairs], '.1f')} ms"
        print_rates(name, "An empty FastAPI route", pairs, "30%; 10 ms", p99)
    for name, pairs in filtered.items():
        print_rates(f"The same with {name}", "The unfiltered list", pairs, "50%")


def time_results(site: Site, repeats: int) -> None:
    """After a tally, as each run leaves it. Between turns, one member in a hundred is active."""
    with Database(site.url) as database:
        remark(f"Tallying every member's `shown`: {seconds(lambda: list(tally_shown(database))):.1f} s")
    [(shown,)] = site.execute("SELECT count(*) FROM shown")

    def get(**query: object) -> float:
        return seconds(lambda: client.get("/results", params=query).raise_for_status())

    def after_activity(**query: object) -> float:
        wrk.load(server, posting.events(site, len(site.users) // 100 + 1), CONNECTIONS)
        return get(**query)

    with site.serving() as server, server.client() as client:
        server.wait_for("/health/live")
        for name, query in ("`/results`", {}), ("`/results` for the last week", {"since": now() - 7 * DAY}):
            taken = spread([after_activity(**query) for _ in range(repeats)], ".1f")
            print(f"| {name}, with {shown:,} `shown` | {taken} s | | | | |", flush=True)


def race_plain_list(site: Site, repeats: int) -> None:
    """One request at a time, each list for a user whom the worker has not seen."""
    users, numbers = iter(site.users), itertools.count(len(site.items))
    [(category,)] = site.execute("SELECT categories FROM items WHERE item_num = 0")

    def get(path: str) -> float:
        return 1000 * seconds(lambda: client.get(path).raise_for_status())

    def listed(query: str = "") -> float:
        return get(f"/users/{next(users)}/recommendations{query}")

    def after_a_new_item() -> float:
        client.put(f"/items/new-{next(numbers)}", json={"name": "Old Ale", "categories": [category]}).raise_for_status()
        return listed()

    works = {
        "the first list after a new item": (after_a_new_item, "5 times"),
        "a list of 1,000": (lambda: listed("?limit=1000"), "20 times"),
        "`/status`": (lambda: get("/status"), "5 times"),
    }
    with site.serving() as server, server.client() as client:
        server.wait_for("/health/ready")
        for name, (work, target) in works.items():
            pairs = alternate(repeats, work, lambda: statistics.median(listed() for _ in range(15)))
            print_row(
                f"At {len(site.items):,} items, {name}",
                "A plain list",
                pairs,
                times_as_long(pairs),
                target,
                "{:.1f} ms",
            )
