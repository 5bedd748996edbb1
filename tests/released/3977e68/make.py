"""How the samples beside this file were made, from a simulated community. Never make them again with later code.

With release 3977e68 installed and pg_dump on the PATH: `python make.py URL_OF_AN_EMPTY_POSTGRES_DATABASE`.
Each `*.json.xz` holds questions and that release's replies, grouped by what may change them.
"""

import json
import lzma
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import polars as pl
from fastapi.testclient import TestClient

import aftertaste
from aftertaste.library.archive import read_archive
from aftertaste.settings import Config
from aftertaste.simulation.tables import items_table, ratings_table
from aftertaste.store.database import Database
from aftertaste.store.keys import create_key
from aftertaste.store.snapshots import load_snapshot
from aftertaste_service.app import create_app
from aftertaste_trainer.nightly import train_now

HERE = Path(__file__).parent
RECIPE = {"users": 140, "items": 90, "ratings": 6000, "seed": 1, "pace": 8, "shift": 0.8, "taste": 0.4, "noise": 0.25}
community = aftertaste.simulate(**RECIPE)
ratings, items = ratings_table(community), items_table(community)
AT = ratings["time"].max().strftime("%Y-%m-%dT23:59:59Z")
USERS, ITEMS = community.user_ids[::20], community.item_ids[::9]
ERASED, EDITED, HIDDEN, DELETED = community.user_ids[1], *community.item_ids[1:4]
REVIEWS = ["Roasty, with a long finish.", "Sehr süffig 🍺", 'It\'s "fine";\nback\\slash\tand tab']


def save(name, value):
    (HERE / name).write_bytes(lzma.compress(value if isinstance(value, bytes) else json.dumps(value).encode()))


def rows(frame):
    return json.loads(frame.write_json())


def with_reviews(frame):
    for num, row in enumerate(rows(frame)):
        review = {"review": REVIEWS[num % 3], "aspects": {"aroma": num % 5 + 1}, "helpful": num % 4, "votes": 4}
        yield row | review if num % 10 == 0 else row


def service_replies(client):
    some = "&".join(f"item={item}" for item in [*ITEMS, HIDDEN, "unknown"])
    paths = {
        "stored": [f"/users/{user}/export" for user in USERS] + ["/items?include_hidden=true&limit=1000"],
        "predictions": [f"/users/{user}/predictions?{some}&at={AT}" for user in [*USERS, ERASED]],
        "levels": [f"/users/{user}/{part}?at={AT}" for user in USERS for part in ("experience", "timeline")]
        + [f"/items/{item}" for item in [*ITEMS, EDITED, HIDDEN]]
        + ["/acquired-tastes", "/acquired-tastes?direction=beginners", "/categories", "/experts"],
        "lists": [f"/users/{user}/recommendations?at={AT}" for user in [*USERS, ERASED]]
        + [f"/items/{item}/similar" for item in ITEMS[:3]]
        + [f"/popular?at={AT}", f"/trending?at={AT}"],
    }
    return {group: {path: client.get(path).raise_for_status().json() for path in paths[group]} for group in paths}


def deploy(url):
    config = Config(database_url=url, scale="1:5")
    with Database.of(config) as database:
        database.migrate()
        _, key = create_key(database, "site", "admin")
        headers = {"Authorization": f"Bearer {key}"}
        with TestClient(create_app(config), base_url="http://localhost", headers=headers) as client:

            def send(method, path, body=None):
                client.request(method, path, json=body).raise_for_status()

            def await_model(version):
                while client.get("/health/ready").json().get("model_version") != version:
                    time.sleep(0.1)
                check(load_snapshot(database, version).model)

            for item, name, category in items.rows():
                send("PUT", f"/items/{item}", {"name": name, "categories": [category]})
            early = pl.col("time") <= ratings["time"].quantile(0.85, "lower")
            send("POST", "/ratings", {"ratings": list(with_reviews(ratings.filter(early)))})
            await_model(train_now(database, config).version)
            send("POST", "/ratings", {"ratings": list(with_reviews(ratings.filter(~early)))})
            send("PUT", f"/items/{EDITED}", {"name": "Kölsch № 2", "categories": ["Kölsch", "Seasonal"]})
            send("PUT", f"/items/{HIDDEN}", {"hidden": True})
            send("DELETE", f"/items/{DELETED}")
            await_model(train_now(database, config).version)
            send("DELETE", f"/users/{ERASED}")

            replies = {"2": service_replies(client)}
            send("POST", "/models/rollback", {})
            await_model(1)
            replies["1"] = service_replies(client)
            send("POST", "/models/2/promote", {})
    erased = rows(ratings.filter(pl.col("user") == ERASED))
    return {"key": key, "erased": erased, "replies": replies}


def check(model):
    """A sample whose factors or shifts are zero could not catch code that reads them wrongly."""
    layout, means = model.knowledge.layout, model.memory.lanes.means
    factors, shifts = means[:, layout.factors].std(axis=0), means[:, layout.shifts].std(axis=0)
    print(f"Spread over items: factors {factors}, shifts {shifts}")
    assert model.progression and (factors > 0.2).sum() >= 2 and (shifts > 0.2).all()


def library(name, **settings):
    aftertaste.fit(ratings, items, scale=(1, 5), **settings).save(HERE / f"{name}.npz")
    model = aftertaste.load(HERE / f"{name}.npz")
    check(read_archive(HERE / f"{name}.npz").snapshot.model)
    calls = {
        "stored": [("popular", [None], {"at": AT})],
        "predictions": [("predict", [user, ITEMS], {"at": AT}) for user in [*USERS, dict.fromkeys(ITEMS[:4], 4.5)]],
        "levels": [("users", [], {"at": AT}), ("acquired_tastes", ["experts"], {}), ("curve", [ITEMS[0]], {})],
        "lists": [("recommend", [user], {"at": AT}) for user in USERS] + [("similar", [ITEMS[0]], {})],
    }
    replies = {
        group: [[method, args, named, rows(getattr(model, method)(*args, **named))] for method, args, named in each]
        for group, each in calls.items()
    }
    save(f"{name}.json.xz", replies)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        save("sqlite.json.xz", deploy(f"sqlite:///{folder}/live.db"))
        with closing(sqlite3.connect(f"{folder}/live.db")) as connection:
            connection.execute("VACUUM INTO ?", [f"{folder}/copy.db"])
        save("database.sqlite.xz", Path(folder, "copy.db").read_bytes())

    save("postgres.json.xz", deploy(sys.argv[1]))
    dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", sys.argv[1]])
    # Only a psql patched since August 2025 knows these two commands.
    save("database.sql.xz", re.sub(rb"(?m)^\\(un)?restrict \w+\n", b"", dump))

    library("library")
    library("library-classes", classes=2)
