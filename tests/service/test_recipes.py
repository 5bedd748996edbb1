"""The integration guide's recipes, run as they are printed."""

import re
import sys
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from tests.deployment.processes import program, run
from tests.service.deployment import KEY, running, train_once

GUIDE = (Path(__file__).parents[2] / "docs" / "integration.md").read_text()
SITE = """
CREATE TABLE beers (id text, name text, style text, abv real, stock int);
INSERT INTO beers SELECT 'beer-' || lpad(n::text, 3, '0'), 'Beer, "no." ' || n, 'Style ' || n % 7, 3 + n % 9, n % 3
FROM generate_series(1, 160) AS n;
CREATE TABLE reviews AS SELECT 'zoë' AS member_id, id AS beer_id, 4.5 AS stars, now() AS written_at FROM beers LIMIT 3;
CREATE TABLE orders AS SELECT 'zoë' AS member_id, 'beer-010' AS beer_id, now() AS placed_at;
"""


def blocks(language, text=GUIDE):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_recipes_run(databases, tmp_path, monkeypatch):
    url, own = databases.copy(train_once(databases, "sqlite")), databases.create("postgres", migrated=False)
    own = make_url(own).set(drivername="postgresql").render_as_string(hide_password=False)
    with psycopg.connect(own) as connection:
        connection.execute(SITE)
    email, sync = blocks("sh", GUIDE.partition("## Recipes")[2])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{Path(program('psql')).parent}:/usr/bin:/bin")

    def shell(script):
        run(["sh", "-ec", script], {"AFTERTASTE_DATABASE_URL": url, "SITE_DATABASE_URL": own})

    with running(url, "--no-schedule") as server:
        monkeypatch.setenv("AFTERTASTE_URL", server.url)
        monkeypatch.setenv("AFTERTASTE_API_KEY", KEY)
        exec("\n".join(blocks("python")), site := {})

        shell(sync), shell(sync)
        held = server.client.get("/users/zoë/export").json()
        assert (len(held["ratings"]), [event["kind"] for event in held["events"]]) == (3, ["tried"])

        feed, token = site["home_feed"]("user-001")
        assert len(feed) == 10 and all(row["attributes"]["in_stock"] for row in feed)
        site["report"]("user-001", "dismissed", [feed[0]["item"]], token)
        assert feed[0]["item"] not in [row["item"] for row in site["home_feed"]("user-001")[0]]

        page = site["item_page"]("beer-001")
        assert 1 <= page["experts"] <= 5 and 1 <= page["crowd"] <= 5
        assert [row["attributes"]["in_stock"] for row in page["similar"]] == [True] * 4

        asked = [row["item"] for row in site["to_ask"]([])]
        assert not set(asked) & {row["item"] for row in site["to_ask"](asked)}
        site["report"]("visitor-1", "saved", asked[:1])
        site["signed_up"]("cy", "visitor-1"), site["signed_up"]("cy", "did-nothing")
        assert len(server.client.get("/users/cy/export").json()["events"]) == 1

        Path("subscribers.txt").write_text("user-001\nnewcomer\n")
        shell(email)
        sent = {}
        site["send_weekly"](sent.__setitem__)
        assert {user: len(rows) for user, rows in sent.items()} == {"user-001": 5, "newcomer": 5}
        shown = {row["placement"]: row["shown"] for row in server.client.get("/results").json()["rows"]}
        assert shown == {"email": 10, "home": 20}
