"""The simulated sites that speed.py's rows share. Each is built when a row first needs it."""

import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import psycopg
from http_setup import aftertaste, community, import_community, scratch_database, serving

from aftertaste.simulation.recipe import RATEBEER_SIZE, Recipe
from aftertaste.values import DAY, now

MANY_ITEMS = Recipe(users=15_000, items=500_000, ratings=1_000_000)
CLEAN_UP = ExitStack()

# Lists of 10 over five weeks, as many for each user. One in ten users is in the control group.
_SHOWN = f"""
INSERT INTO shown (user_num, item_num, time, revision, placement, control)
SELECT user_num, (user_num * 31 + n * 7919) %% (SELECT items FROM counters),
    %(start)s + n / 10 * 10 * {34 * DAY}::bigint / %(each)s + user_num, 1,
    CASE WHEN n / 10 %% 4 = 0 THEN 'email' ELSE 'home' END, user_num %% 10 = 0
FROM generate_series(0, (SELECT users - 1 FROM counters)) AS user_num, generate_series(0, %(each)s::int - 1) AS n
ORDER BY user_num"""
_VIEWED = """
INSERT INTO events (user_num, kind, time, item_num, placement)
SELECT user_num, 1, time + 60000, item_num, placement FROM shown WHERE (item_num + user_num) % 50 = 0"""


class Site:
    def __init__(self, url: str) -> None:
        self.url, self.folder = url, Path(CLEAN_UP.enter_context(tempfile.TemporaryDirectory()))
        self.users = [user for (user,) in self.execute("SELECT user_id FROM users ORDER BY md5(user_id)")]
        self.items = [item for (item,) in self.execute("SELECT item_id FROM items ORDER BY md5(item_id)")]

    def execute(self, statement: str, parameters=None) -> list[tuple]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def serving(self):
        return serving(self.url, self.folder / "serve.log", "--no-schedule")

    def add_events(self, shown: int) -> None:
        """That many `shown`, of which one in 50 was viewed. Items get an `abv` from 0 to 9.9."""
        self.execute(_SHOWN, {"start": now() - 34 * DAY, "each": max(shown // len(self.users), 1)})
        self.execute(_VIEWED)
        self.execute("UPDATE users SET shown_revision = 1")
        self.execute("""UPDATE items SET attributes = '{"abv":' || (item_num * 37 % 100 / 10.0)::float || '}'""")
        self.execute("VACUUM ANALYZE")


@cache
def _trained(server_url: str, recipe: Recipe, size: float, shown: int) -> Site:
    url = CLEAN_UP.enter_context(scratch_database(server_url))
    with tempfile.TemporaryDirectory() as folder:
        import_community(url, community(recipe, size), Path(folder))
    aftertaste(url, "train")
    site = Site(url)
    if shown:
        site.add_events(round(shown * size))
    return site


def main_site(arguments) -> Site:
    return _trained(arguments.postgres, RATEBEER_SIZE, arguments.size, arguments.events)


def site_of_many_items(arguments) -> Site:
    return _trained(arguments.postgres, MANY_ITEMS, arguments.size, 0)
