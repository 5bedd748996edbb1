"""The time of every route, on a small site and a large one: python benchmarks/routes.py [--postgres URL] [--small]

Both are simulated, and each has one user with 30,000 ratings (or as many as there are items). The large one has 3M
ratings and 500,000 items. "First" is the first request of its kind, with cold caches; "then" is the median of the rest.
"""

import argparse
import itertools
import re
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import psutil
from http_setup import add_postgres_argument, aftertaste, import_community, scratch_database, serving

from aftertaste.simulation.community import simulate

SIZES = {
    "100,000 ratings": {"ratings": 100_000, "users": 2_000, "items": 4_000},
    "3M ratings, 500,000 items": {"ratings": 3_000_000, "users": 40_000, "items": 500_000},
}
HEAVY, START, REPEATS = "heavy", 1_500_000_000, 5


def requests(community):
    """(label, method, URL, body) for each case. `{n}` stands for the number of the repeat; a body may depend on it."""
    users, items = community.user_ids, community.item_ids
    item, style = items[community.item_counts.argmax()], community.item_styles[0]
    usual = users[community.timelines.counts.argsort()[len(users) // 2]]

    def ratings(user, count, first=0):
        return [{"user": user, "item": items[(first + k) % len(items)], "rating": 1 + k % 5} for k in range(count)]

    def history(count):
        return [{"item": row["item"], "rating": row["rating"]} for row in ratings("", count)]

    for who, user in (("usual user", usual), ("heavy user", HEAVY)):
        for resource in ("recommendations", f"predictions?item={item}", "experience", "timeline", "ratings", "export"):
            yield who, "GET", f"/users/{user}/{resource}", None
        for resource in ("grow-into", f"path?to={item}", "neighbours"):
            yield who, "GET", f"/users/{user}/{resource}", None
    for query in ("limit=1000", "variety=true", "level=5", "min_rating=4.5", f"category={style}", "at=2020-01-01"):
        yield query.partition("=")[0], "GET", f"/users/{usual}/recommendations?{query}", None
    yield "unknown user", "GET", "/users/nobody/recommendations", None
    yield "4,000 candidates", "POST", f"/users/{usual}/recommendations", {"candidate": items[:4000]}
    pairs = [{"user": users[k % 1000], "item": items[k % len(items)]} for k in range(10_000)]
    yield "10,000 pairs, 1,000 users", "POST", "/predictions", {"pairs": pairs}
    for count in (20, 30_000):
        yield f"{count:,} ratings", "POST", "/visitors/recommendations", {"ratings": history(count)}
    for url in ("acquired-tastes", "categories", "popular", "trending", "experts", "items", "users", "status"):
        yield "", "GET", f"/{url}", None
    yield "limit", "GET", "/acquired-tastes?limit=1000", None
    yield "at", "GET", "/trending?at=2020-01-01", None
    yield "category", "GET", f"/experts?category={style}", None
    yield "search", "GET", "/items?q=old+ale", None
    yield "search, one letter", "GET", "/items?q=e", None
    yield "search", "GET", "/users?q=123", None
    for url in (f"items/{item}", f"items/{item}/similar", "models", "models/1", "runs", "runs/1", "access", "metrics"):
        yield "", "GET", f"/{url}", None
    for url in ("health/live", "health/ready", "openapi.json"):
        yield "", "GET", f"/{url}", None
    yield "1 rating", "POST", "/ratings", lambda n: {"ratings": ratings(usual, 1, n)}
    yield "1 rating, heavy user", "POST", "/ratings", lambda n: {"ratings": ratings(HEAVY, 1, n)}
    yield "30,000 ratings", "POST", "/ratings", lambda n: {"ratings": ratings(f"bulk{n}", 30_000)}
    yield "heavy user", "DELETE", "/users/bulk{n}", None
    yield "", "DELETE", f"/users/{HEAVY}/ratings/{items[0][:-1]}{{n}}", None
    yield "", "PUT", "/items/new{n}", {"name": "New", "categories": [style]}
    yield "", "DELETE", "/items/new{n}", None
    yield "10,000 items", "POST", "/items", lambda n: {"items": [{"item": f"batch{n}-{k}"} for k in range(10_000)]}
    yield "", "POST", "/models/1/promote", None
    yield "", "POST", "/models/prune", None
    yield "", "POST", "/runs", None


def timed(client, method, url, body=None) -> float:
    request = client.build_request(method, url, json=body)
    started = time.perf_counter()
    client.send(request).raise_for_status()
    return (time.perf_counter() - started) * 1000


def template(paths, method, url) -> str:
    matches = (t for t in paths if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", t), url) and method.lower() in paths[t])
    return min(matches, key=lambda found: found.count("{"), default=url)


def measure(url: str, size: dict[str, int], folder: Path) -> dict[str, str]:
    community = simulate(**size)
    import_community(url, community, folder)
    rows = (f"{HEAVY},{item},{1 + k % 5},{START + 3600 * k}\n" for k, item in enumerate(community.item_ids[:30_000]))
    (folder / "heavy.csv").write_text("user,item,rating,time\n" + "".join(rows))
    aftertaste(url, "import", folder / "heavy.csv")
    aftertaste(url, "train")
    started, cells = time.perf_counter(), {}
    with serving(url, folder / "serve.log", "--no-schedule") as server, server.client() as client:
        server.wait_for("/health/ready")
        cells["Start until ready"] = f"{(time.perf_counter() - started) * 1000:,.0f}"
        cells["Worker's memory when ready, MB"] = f"{psutil.Process(server.process.pid).memory_info().rss / 1e6:,.0f}"
        paths = client.get("/openapi.json").json()["paths"]
        for label, method, route, body in requests(community):
            first, *rest = (
                timed(client, method, route.replace("{n}", str(n)), body(n) if callable(body) else body)
                for n in range(1, REPEATS + 1)
            )
            name = f"`{method} {template(paths, method, route.partition('?')[0])}` {label}"
            cells[name] = f"{first:,.1f} / {statistics.median(rest):,.1f}"
        for label, change in (("hidden", {"hidden": True}), ("new", {"name": "Newer", "categories": ["Newer"]})):
            waits = []
            for n in range(REPEATS):
                timed(client, "PUT", f"/items/{community.item_ids[n] if label == 'hidden' else f'newer{n}'}", change)
                waits.append(timed(client, "GET", f"/users/{community.user_ids[0]}/recommendations"))
            cells[f"The first list after a {label} item"] = f"{waits[0]:,.1f} / {statistics.median(waits[1:]):,.1f}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_postgres_argument(parser, required=False)
    parser.add_argument("--sqlite", action="store_true", help="use SQLite, as when no Postgres is named")
    parser.add_argument("--small", action="store_true", help="the small site only")
    arguments = parser.parse_args()
    on_postgres, columns = arguments.postgres and not arguments.sqlite, {}
    for name, size in itertools.islice(SIZES.items(), 1 if arguments.small else None):
        with (
            tempfile.TemporaryDirectory() as folder,
            scratch_database(arguments.postgres) if on_postgres else nullcontext(f"sqlite:///{folder}/site.db") as url,
        ):
            columns[name] = measure(url, size, Path(folder))
    print(f"Milliseconds, first / then, on {'Postgres' if on_postgres else 'SQLite'}. Simulated data.\n")
    print(f"| Request | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")


if __name__ == "__main__":
    main()
