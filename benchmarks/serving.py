"""Recommendations over HTTP beside an empty FastAPI route, as a row of speed.py's table.

One worker with default settings, on Postgres, with a simulated community of RateBeer's size. Each repeat starts a new
server and, as soon as it is ready, asks for every user once in a shuffled order, so nothing comes from a cache. The
empty route gets the same requests from the same client, wrk, at 8 connections. The two take turns.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from fastapi import FastAPI
from http_setup import (
    KEY,
    Server,
    aftertaste,
    community,
    import_community,
    listening,
    scratch_database,
    serving,
)
from races import print_row, remark, spread

from aftertaste.simulation.recipe import RATEBEER_SIZE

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


def race_empty_route(arguments) -> None:
    site = community(RATEBEER_SIZE, arguments.size)
    with tempfile.TemporaryDirectory() as folder, scratch_database(arguments.postgres) as url:
        import_community(url, site, Path(folder))
        aftertaste(url, "train")
        results = compare(url, site.user_ids, arguments.repeats, Path(folder))
    ours, empty, fresh = results["recommendations"], results["empty"], results["fresh"]
    for name, runs in (("Recommendations", ours), ("The empty route", empty)):
        remark(f"{name}: {spread([run['cpu'] for run in runs], '.0f')} µs of the worker's CPU a request")
    pairs = [(mine["rate"], bare["rate"]) for mine, bare in zip(ours, empty, strict=True)]
    ratio = (
        f"{spread([mine / bare for mine, bare in pairs], '.0%')} of its rate;"
        f" p99 {spread([run['p99'] for run in ours], '.1f')} ms; fresh {sum(fresh)} of {len(fresh)} times"
    )
    print_row("Recommendations over HTTP", "An empty FastAPI route", pairs, ratio, "25%; 10 ms", "{:,.0f} a second")
