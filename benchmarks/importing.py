"""`aftertaste import` of 3M and 30M simulated rows: python benchmarks/importing.py [--postgres URL] [--rows N ...]

It prints the time, the peak memory, and how a service answers meanwhile. With no Postgres server it uses SQLite.
It then times the same rows as events, and undoing both imports.
speed.py runs the race with psql that is here.
"""

import argparse
import contextlib
import itertools
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
from http_setup import (
    AFTERTASTE,
    add_postgres_argument,
    aftertaste,
    environment,
    import_community,
    in_child,
    scratch_database,
    serving,
    timed,
)
from races import alternate, print_row, spread

from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import RATEBEER_SIZE


def write_csvs(folder: Path, ratings: int, numbered: bool = False) -> None:
    """RateBeer's shape, with more users for more rows, in time order as a site's dump would be."""
    share = ratings / RATEBEER_SIZE.ratings
    community = simulate(
        RATEBEER_SIZE, ratings=ratings, users=round(40_000 * share), items=round(110_000 * min(share, 1))
    )
    rows = community.timelines
    table = pl.DataFrame({"user": rows.user, "item": rows.item, "rating": rows.rating, "time": rows.time}).sort("time")
    if numbered:
        table.write_csv(folder / "numbered.csv")
    table.with_columns(
        user=pl.Series(community.user_ids).str.replace("user", "member").gather(table["user"]),
        item=pl.Series(community.item_ids).gather(table["item"]),
        time=pl.col("time").cast(pl.Datetime("ms")),
    ).write_csv(folder / "big.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")


def race_copy(arguments) -> None:
    with tempfile.TemporaryDirectory() as folder:
        in_child(write_csvs, Path(folder), round(arguments.size * RATEBEER_SIZE.ratings), True)
        # psql gets the easier job: ids that are numbers already, and nothing to check.
        copy = f"\\copy ratings (user_num, item_num, rating, time) FROM '{folder}/numbered.csv' (FORMAT csv, HEADER)"

        def load(command) -> float:
            with scratch_database(arguments.postgres) as url:
                aftertaste(url, "migrate")
                return timed(command(url), environment(url))[0]

        pairs = alternate(
            arguments.repeats,
            lambda: load(lambda url: [*AFTERTASTE, "import", f"{folder}/big.csv"]),
            lambda: load(lambda url: ["psql", "-X", url, "-c", copy]),
        )
    ratio = f"{spread([theirs / ours for ours, theirs in pairs], '.0%')} of its rate"
    print_row("`aftertaste import` of a CSV", "`psql \\copy` into the same table", pairs, ratio, "50%")


def keep_asking(server, known: str, kind: str, stop: threading.Event, waits: list[float], failures: list[int]) -> None:
    with server.client() as client:
        for count in itertools.count():
            start = time.perf_counter()
            if kind == "reads":
                reply = client.get(f"/users/{known}/recommendations")
            else:
                rating = {"user": f"visitor-{count % 50}", "item": f"new-{count % 200}", "rating": 4}
                reply = client.post("/ratings", json={"ratings": [rating]})
            waits.append(time.perf_counter() - start)
            if reply.status_code != 200:
                failures.append(reply.status_code)
            if stop.wait(0.1):
                return


def growth(server_url: str | None, folder: Path, sizes: list[int]) -> None:
    for ratings in sizes:
        in_child(write_csvs, folder, ratings)
        sqlite = contextlib.nullcontext(f"sqlite:///{folder}/{ratings}.db")
        with scratch_database(server_url) if server_url else sqlite as url:
            import_community(url, small := simulate(users=150, items=160, ratings=9_000), folder)
            aftertaste(url, "train")
            with serving(url, folder / "serve.log", "--no-schedule") as server:
                server.wait_for("/health/ready")
                stop, results = threading.Event(), {"reads": ([], []), "writes": ([], [])}
                threads = [
                    threading.Thread(target=keep_asking, args=(server, small.user_ids[0], k, stop, *results[k]))
                    for k in results
                ]
                for thread in threads:
                    thread.start()
                try:
                    seconds, cpu, memory = timed([*AFTERTASTE, "import", str(folder / "big.csv")], environment(url))
                finally:
                    stop.set()
                    for thread in threads:
                        thread.join()
            events = ("import", "--events", str(folder / "big.csv"), "--event-kind", "viewed")
            later = [timed([*AFTERTASTE, *step], environment(url))[0] for step in (events, *[("imports", "undo")] * 2)]
        each = 1e6 / ratings
        print(
            f"{ratings:,} rows: {seconds:.1f} s, {seconds * each:.2f} µs a row"
            f" ({cpu * each:.2f} of its own CPU), {memory:.0f} MB at peak"
        )
        print("  as events: {:.1f} s; undoing those: {:.1f} s; undoing the ratings: {:.1f} s".format(*later))
        for kind, (waits, failures) in results.items():
            print(
                f"  {len(waits)} {kind}: {len(failures)} failed,"
                f" median {np.median(waits) * 1000:.0f} ms, longest {max(waits):.2f} s"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000_000, 30_000_000])
    add_postgres_argument(parser, required=False)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        growth(arguments.postgres, Path(folder), arguments.rows)


if __name__ == "__main__":
    main()
