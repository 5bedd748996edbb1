"""Recommendations over HTTP beside an empty FastAPI route: python benchmarks/serving.py --postgres URL [--small]

One worker with default settings, on Postgres, with a simulated community of RateBeer's size. Each repeat starts a new
server and, as soon as it is ready, asks for every user once in a shuffled order, so nothing comes from a cache. The
empty route gets the same requests from the same client, wrk, at 8 connections. The two take turns.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from fastapi import FastAPI
from http_setup import (
    KEY,
    Server,
    add_postgres_argument,
    aftertaste,
    import_community,
    listening,
    scratch_database,
    serving,
)

CONNECTIONS = 8

# Sends each path once, then interrupts wrk, which would otherwise wait out its whole duration.
SCRIPT = """
local requests, sent, answered = {}, 0, 0
local ffi = require("ffi")
ffi.cdef("int kill(int, int); int getpid();")
function init(args)
  for path in io.lines(args[1]) do requests[#requests + 1] = wrk.format("GET", path) end
end
function request()
  sent = sent % #requests + 1
  return requests[sent]
end
function response()
  answered = answered + 1
  if answered == #requests then wrk.thread:stop(); ffi.C.kill(ffi.C.getpid(), 2) end
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p50": %f, "p99": %f, "errors": %d}', summary.requests,
    summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""

empty_app = FastAPI()


@empty_app.get("/empty")
async def empty():
    return {}


def load(server: Server, paths: list[str], folder: Path) -> dict[str, float]:
    (folder / "each.lua").write_text(SCRIPT)
    (folder / "paths.txt").write_text("\n".join(paths))
    options = ["-t1", f"-c{CONNECTIONS}", "-d300s", "-H", f"Authorization: Bearer {KEY}", "-s", folder / "each.lua"]
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    output = subprocess.check_output(["wrk", *options, server.url, "--", folder / "paths.txt"], text=True)
    result = json.loads(output.splitlines()[-1])
    if result["errors"] or result["requests"] < len(paths):
        raise RuntimeError(f"Some requests failed:\n{output}")
    cpu = (sum(process.cpu_times()[:2]) - before) / result["requests"] * 1e6
    return {"rate": result["requests"] / result["seconds"], "p50": result["p50"], "p99": result["p99"], "cpu": cpu}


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


def compare(database_url: str, user_ids: list[str], repeats: int, folder: Path) -> dict[str, list]:
    """On a trained database. Gives each repeat's figures."""
    paths = [f"/users/{user}/recommendations" for user in random.Random(0).sample(user_ids, len(user_ids))]
    bare = [sys.executable, "-m", "uvicorn", "serving:empty_app", "--app-dir", str(Path(__file__).parent)]
    results = {"empty": [], "recommendations": [], "fresh": []}
    for _ in range(repeats):
        with listening([*bare, "--no-access-log"], folder / "empty.log") as server:
            server.wait_for("/empty")
            results["empty"].append(load(server, ["/empty"] * len(paths), folder))
        with serving(database_url, folder / "serve.log") as server:
            server.wait_for("/health/ready")
            results["recommendations"].append(load(server, paths, folder))
            results["fresh"].append(is_fresh(server, user_ids[0]))
    return results


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def report(results: dict[str, list]) -> None:
    print("| Route | Requests a second | p50, ms | p99, ms | Worker CPU a request, µs |\n|---|---|---|---|---|")
    for name in ("empty", "recommendations"):
        forms = {"rate": ",.0f", "p50": ".2f", "p99": ".2f", "cpu": ".0f"}
        cells = [spread([repeat[figure] for repeat in results[name]], form) for figure, form in forms.items()]
        print(f"| {name} | {' | '.join(cells)} |")
    pairs = zip(results["recommendations"], results["empty"], strict=True)
    print(f"\nShare of the empty route's rate: {spread([ours['rate'] / bare['rate'] for ours, bare in pairs], '.1%')}")
    print(f"Fresh after a write: {sum(results['fresh'])} of {len(results['fresh'])} times")


def main() -> None:
    from aftertaste.simulation.community import simulate
    from aftertaste.simulation.recipe import RATEBEER_SIZE

    parser = argparse.ArgumentParser(description=__doc__)
    add_postgres_argument(parser)
    parser.add_argument("--small", action="store_true", help="a tenth of the size")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not installed")
    size = {"users": 4_000, "items": 11_000, "ratings": 290_000} if arguments.small else {}
    community = simulate(RATEBEER_SIZE, **size)
    with tempfile.TemporaryDirectory() as folder, scratch_database(arguments.postgres) as url:
        import_community(url, community, Path(folder))
        aftertaste(url, "train")
        rows = community.timelines
        print(f"Simulated: {len(rows):,} ratings, {rows.users:,} users, {rows.items:,} items. Median (range).\n")
        report(compare(url, community.user_ids, arguments.repeats, Path(folder)))


if __name__ == "__main__":
    main()
