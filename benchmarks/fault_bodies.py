"""The largest bodies, valid and not, for every route that takes one, with a worker's data capped. Run by faults.py."""

import json
import resource
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from http_setup import aftertaste, import_community, serving

from aftertaste.values import MAX_ATTRIBUTES, MAX_ID_LENGTH
from aftertaste_service.http import limits

CAP = 10**9
MOST_FOR_A_WRONG_BODY = 200  # MB
UPLOAD_ROWS = 2_000_000
ROOM = limits.BODY_BYTES - 1_000


def encoded(document) -> bytes:
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


def batch(name: str, row: Callable[[int], dict], most: int = limits.BATCH) -> dict:
    """As many rows as the limits allow."""
    rows, size, values = [], 0, 0
    while len(rows) < most:
        text = encoded(each := row(len(rows)))
        size, values = size + len(text) + 1, values + sum(map(text.count, b",[{")) + 1
        if size > ROOM or values > limits.BODY_VALUES - 10:
            break
        rows.append(each)
    return {name: rows}


def valid_bodies(items: list[str], user: str) -> dict[str, tuple[str, dict[str, Callable[[], dict]]]]:
    """For each route, an address and the bodies that are largest in one way or another."""

    def long(kind: str, n: int) -> str:
        return f"{kind}{n}".ljust(MAX_ID_LENGTH, "-")

    def rating(n: int, **more) -> dict:
        return {"user": f"u{n % 5_000}", "item": f"i{n}", "rating": 4, **more}

    aspects = {f"{n:x}": 3.5 for n in range(limits.ASPECTS)}
    categories = [f"{n:x}" for n in range(limits.CATEGORIES)]
    attributes = {f"a{n:x}": n + 0.5 for n in range(MAX_ATTRIBUTES)}
    ids = [long("i", n) for n in range(limits.LIST - len(items[:1_000]))] + items[:1_000]
    texts = [f"{n}".ljust(limits.TEXT, "é" if n % 2 else "e") for n in range(limits.CATEGORIES)]
    filters = {"candidate": ids, "exclude": ids[::2], "exclude_category": texts, "limit": limits.PAGE}
    return {
        "POST /ratings": (
            "/ratings",
            {
                "long ids": lambda: batch("ratings", lambda n: rating(n, user=long("u", n), item=long("i", n % 5_000))),
                "aspects": lambda: batch("ratings", lambda n: rating(n, aspects=aspects)),
                "reviews": lambda: batch("ratings", lambda n: rating(n, review="🍺".ljust(limits.REVIEW, "a"))),
            },
        ),
        "POST /events": (
            "/events",
            {
                "long ids": lambda: batch(
                    "events", lambda n: {"user": long("e", n), "item": long("i", n % 5_000), "kind": "shown"}
                )
            },
        ),
        "POST /predictions": (
            "/predictions",
            {"long ids": lambda: batch("pairs", lambda n: {"user": long("u", n), "item": long("i", n)}, limits.PAIRS)},
        ),
        "POST /users/{id}/recommendations": (f"/users/{user}/recommendations", {"filters": lambda: filters}),
        "POST /visitors/recommendations": (
            "/visitors/recommendations",
            {
                "ratings": lambda: batch("ratings", lambda n: {"item": long("i", n), "rating": 1 + n % 5}),
                "filters": lambda: filters | {"ratings": []},
            },
        ),
        "POST /users/{id}/merge": ("/users/u1/merge", {"padded": lambda: {"from": "u2"}}),
        "POST /items/{id}/merge": ("/items/i1/merge", {"padded": lambda: {"from": "i2"}}),
        "PUT /items/{id}": ("/items/i3", {"categories": lambda: {"categories": texts, "attributes": attributes}}),
        "POST /items": (
            "/items",
            {
                "names": lambda: batch("items", lambda n: {"item": f"i{n}", "name": f"Beer {n} " * 55}),
                "categories": lambda: batch("items", lambda n: {"item": f"i{n}", "categories": categories}),
                "attributes": lambda: batch("items", lambda n: {"item": f"i{n}", "attributes": attributes}),
            },
        ),
    }


def wrong_bodies(field: str) -> Iterator[tuple[str, bytes]]:
    def filled(start: str, part: str, end: str) -> bytes:
        return (start + part * (ROOM // len(part)) + end).encode()

    keys = ",".join(f'"{n:x}":0' for n in range(3_000_000))
    yield "unknown keys", f"{{{keys}}}".encode()
    yield "unknown keys in a row", f'{{"{field}":[{{{keys}}}]}}'.encode()
    yield "unknown keys in each row", filled(f'{{"{field}":[', f"{{{keys[: keys.index(',', 5_000)]}}},", "{}]}")
    yield "numbers", filled(f'{{"{field}":[', "1.5,", "1]}")
    yield "one text", filled(f'{{"{field}":"🍺', "a", '"}')
    yield "long texts", filled(f'{{"{field}":["🍺",', f'"{"a" * 10**6}",', '""]}')
    yield "nesting", filled("", "[", "")
    yield "no JSON", filled("", "x", "")


def uploads() -> Iterator[tuple[str, Callable[[], Iterator[bytes]], int]]:
    """An upload goes to disk, so these are only as large as it takes to pass any buffer."""

    def ratings() -> Iterator[bytes]:
        yield b"user,item,rating,time\n"
        for first in range(0, UPLOAD_ROWS, 100_000):
            rows = range(first, first + 100_000)
            yield "".join(f"f{n // 40},i{n * 7 % 9_973},{1 + n % 5},{1_600_000_000 + n}\n" for n in rows).encode()

    yield f"{UPLOAD_ROWS:,} ratings", ratings, 200
    yield "one line of 1.2 GB", lambda: (b"x" * 10**6 for _ in range(1_200)), 422


class Worker:
    """Sends a body, and watches the worker's memory and how long other requests take meanwhile."""

    def __init__(self, server) -> None:
        self._server, self._process = server, Path(f"/proc/{server.process.pid}")

    def send(self, method: str, url: str, content) -> tuple[int, float, float, float]:
        """The status, seconds, the most memory added in MB, and the slowest read's seconds."""
        (self._process / "clear_refs").write_text("5")  # resets the peak
        before, done = self._peak(), threading.Event()
        with self._server.client() as client, ThreadPoolExecutor(1) as pool:
            reading, start = pool.submit(self._read, done), time.monotonic()
            try:
                reply = client.request(method, url, content=content, headers={"Content-Type": "application/json"})
                seconds = time.monotonic() - start
                client.get("/popular").raise_for_status()  # which follows what was written
            finally:
                done.set()
            return reply.status_code, seconds, self._peak() - before, reading.result()

    def _read(self, done: threading.Event) -> float:
        with self._server.client() as client:
            waits = [0.0]
            while not done.wait(0.05):
                waits.append(client.get("/popular").raise_for_status().elapsed.total_seconds())
        return max(waits)

    def _peak(self) -> float:
        return int((self._process / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def run(postgres, community, folder: Path) -> list[tuple[str, bool]]:
    postgres.start()
    import_community(postgres.url, community, folder)
    aftertaste(postgres.url, "train")
    routes, unexpected, most_for_wrong, sent = valid_bodies(community.item_ids, community.user_ids[0]), [], 0.0, 0
    print(
        "| Route | Body | Status | Seconds | MB added | MB held after | Slowest read, s |", "|---" * 7 + "|", sep="\n"
    )
    with serving(postgres.url, folder / "serve.log", "--no-schedule") as server:
        (process := psutil.Process(server.process.pid)).rlimit(resource.RLIMIT_DATA, (CAP, CAP))
        server.wait_for("/health/ready")
        worker = Worker(server)

        def send(route: str, url: str, name: str, content, expected: int) -> float:
            nonlocal sent
            status, seconds, added, slowest = worker.send(route.split()[0], url, content)
            figures = f"{seconds:.2f} | {added:.0f} | {process.memory_info().data / 1e6:.0f} | {slowest:.2f}"
            print(f"| {route} | {name} | {status} | {figures} |", flush=True)
            sent += 1
            if status != expected:
                unexpected.append(f"{route} with {name}")
            return added

        for name, content, expected in uploads():
            send("POST /imports", "/imports?scale=1:5", name, content(), expected)
        for route, (url, bodies) in routes.items():
            for name, make in bodies.items():
                body = encoded(document := make())
                send(route, url, f"{name}, spoilt at the end", body[:-1] + b',"?":0}', 422)
                send(route, url, name, body.ljust(limits.BODY_BYTES), 200)
            for name, body in wrong_bodies(next(iter(document))):
                most_for_wrong = max(most_for_wrong, send(route, url, name, body, 422))
        with server.client() as client:
            paths = client.get("/openapi.json").json()["paths"]
    with_body = {
        f"{verb.upper()} {path}" for path in paths for verb in paths[path] if "requestBody" in paths[path][verb]
    }
    missed = sorted(with_body - {*routes, "POST /imports"})
    return [
        (f"Routes with a body that were not tried: {missed or 'none'}, of {len(with_body)}", not missed),
        (f"Unexpected replies to {sent} bodies, under a 1 GB cap: {unexpected or 'none'}", not unexpected),
        (
            f"Most memory added by a body with no valid row: {most_for_wrong:.0f} MB",
            most_for_wrong < MOST_FOR_A_WRONG_BODY,
        ),
    ]
