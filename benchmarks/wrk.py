"""Load on a loopback server from wrk, which sends each of a list of requests once and then stops."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import contextmanager
from pathlib import Path

import psutil
from http_setup import KEY, Server

# A line is a path, and for a POST a tab and a body. wrk asks for one request that it never sends.
SCRIPT = """
local requests, sent, answered, gap, due = {}, -1, 0, 0, 0
local ffi = require("ffi")
ffi.cdef("int kill(int, int); int getpid(); int clock_gettime(int, long *);")
local clock = ffi.new("long[2]")
local function pause()
  ffi.C.clock_gettime(1, clock)
  local now = tonumber(clock[0]) * 1e3 + tonumber(clock[1]) / 1e6
  due = (due == 0 and now or due) + gap
  return math.max(due - now, 0)
end
function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\\t]*)\\t?(.*)")
    requests[#requests + 1] = body == "" and wrk.format("GET", path) or wrk.format("POST", path, nil, body)
  end
  gap = tonumber(args[2])
end
function request()
  sent = sent + 1
  return requests[(sent - 1) % #requests + 1]
end
function response()
  answered = answered + 1
  if answered == #requests then wrk.thread:stop(); ffi.C.kill(ffi.C.getpid(), 2) end
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p99": %f, "errors": %d}', summary.requests,
    summary.duration / 1e6, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def post(path: str, body: object) -> str:
    return f"{path}\t{json.dumps(body)}"


@contextmanager
def _started(server: Server, lines: Iterable[str], connections: int, rate: float | None = None):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "each.lua")).write_text(SCRIPT + ("delay = pause" if rate else ""))
        (listed := Path(folder, "requests.txt")).write_text("\n".join(lines))
        headers = ["-H", f"Authorization: Bearer {KEY}", "-H", "Content-Type: application/json"]
        options = ["-t1", f"-c{connections}", "-d300s", "--timeout", "30s", *headers, "-s", script]
        command = ["wrk", *options, server.url, "--", listed, str(1000 / rate if rate else 0)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            yield process


def _figures(process: subprocess.Popen) -> dict[str, float]:
    output = process.communicate()[0]
    result = json.loads(output.splitlines()[-1])
    if result["errors"]:
        raise RuntimeError(f"Some requests failed:\n{output}")
    return result | {"rate": result["requests"] / result["seconds"]}


def load(server: Server, lines: list[str], connections: int) -> dict[str, float]:
    """Requests a second, the p99 in milliseconds, and the worker's CPU for a request in microseconds."""
    worker = psutil.Process(server.process.pid)
    before = sum(worker.cpu_times()[:2])
    with _started(server, lines, connections) as process:
        result = _figures(process)
    return result | {"cpu": (sum(worker.cpu_times()[:2]) - before) / result["requests"] * 1e6}


@contextmanager
def steady(server: Server, lines: list[str], rate: float):
    """At this rate until the block ends, when what it yields is filled with the figures."""
    result = {}
    with _started(server, lines, 32, rate) as process:
        try:
            yield result
        finally:
            process.send_signal(2)
        result |= _figures(process)
