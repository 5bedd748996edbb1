"""Uploads to the service, and exports that agree with it."""

import gzip
import tracemalloc

import polars as pl
import pytest
from click.testing import CliRunner

from aftertaste.files.writing import write_table
from aftertaste.queries.rows import flat
from aftertaste.store.keys import create_key
from aftertaste.transfer import exporting
from aftertaste_cli.main import main
from tests.service.deployment import site_on

RATINGS = b"who,item,rating,time\nann,b1,4,1700000000\nann,b2,x,1700000000\nbob,b1,3,1700000000\n"


def test_upload(database_url):
    with site_on(database_url) as site:
        post, params = site.client.post, {"columns": "user=who"}
        writer = {"Authorization": f"Bearer {create_key(site.store, 'app', 'write')[1]}"}
        assert post("/imports", params=params, content=RATINGS, headers=writer).status_code == 403
        assert post("/imports", files={"file": RATINGS}).status_code == 415
        doubt = post("/imports", content=RATINGS)
        assert (doubt.status_code, doubt.json()["columns"]) == (422, ["who", "item", "rating", "time"])
        assert "Say which with columns=user=COLUMN" in doubt.json()["detail"]
        assert "--" not in doubt.json()["detail"]
        packed = gzip.compress(RATINGS)
        assert "the upload seems to be cut short" in post("/imports", params=params, content=packed[:-9]).text

        preview = post("/imports", params=params | {"dry_run": True}, content=RATINGS).json()
        assert (preview["imported"], preview["ratings_file"]["examples"][0]["line"]) == (2, 3)
        first = {"user": "ann", "item": "b1", "time": "2023-11-14T22:13:20Z", "rating": 4}
        assert preview["ratings_file"]["sample"][0] == first
        assert site.get("status")["ratings"] == 0
        assert post("/imports", params=params, content=iter([packed[:20], packed[20:]])).json()["imported"] == 2
        assert post("/imports", params={"kind": "items"}, content=b"id,title\nb1,Pils\n").json()["items_changed"] == 1
        assert site.get("users", "ann", "ratings")["ratings"][0]["name"] == "Pils"


def test_exports_agree_with_the_service(site, community, tmp_path):
    first = community.user_ids[0]
    hidden = site.listed("users", first, "recommendations")[0]
    assert site.client.put(f"/items/{hidden}", json={"hidden": True}).is_success
    site.rate(("newcomer", community.item_ids[0], 5, "2020-01-01"), ("newcomer", "new-item", 2, "2020-01-02"))
    at = "2023-06-01"
    for what in "recommendations", "levels":
        options = ["--limit", "5", "--at", at, "--database-url", site.settings.database_url]
        result = CliRunner().invoke(main, ["export", what, str(tmp_path / f"{what}.parquet"), *options])
        assert result.exit_code == 0, result.output
    lists, levels = (pl.read_parquet(tmp_path / f"{what}.parquet") for what in ("recommendations", "levels"))
    assert hidden not in lists["item"]
    assert set(lists["user"]) == set(levels["user"])
    for user in [*levels["user"].gather_every(20), "newcomer"]:
        served = site.get("users", user, "recommendations", limit=5, at=at)["items"]
        assert lists.filter(user=user).select(list(flat(served[0]))).to_dicts() == list(map(flat, served))
        experience = site.get("users", user, "experience", at=at)
        [row] = levels.filter(user=user).drop("user").to_dicts()
        assert row == pytest.approx({name: experience[name] for name in row})


def test_an_export_takes_filters_a_placement_and_users(site, tmp_path):
    site.post("items", items=[{"item": f"beer-{n:03}", "attributes": {"abv": n % 10}} for n in range(1, 99)])
    asked = {"where": "abv<=4", "exclude_category": "IPA", "placement": "email", "at": "2023-06-01"}
    site.report(
        ("user-002", site.listed("users", "user-002", "recommendations", **asked)[0], "dismissed", "2020-01-01")
    )
    (tmp_path / "users.txt").write_text("user-002\r\n\nnobody\n", encoding="utf-8-sig")
    command = ["export", "recommendations", str(tmp_path / "out.csv"), "--database-url", site.settings.database_url]
    options = [f"--{name.replace('_', '-')}={value}" for name, value in asked.items()]
    assert CliRunner().invoke(main, [*command, *options, "--users", str(tmp_path / "users.txt")]).exit_code == 0
    replies = {user: site.get("users", user, "recommendations", **asked) for user in ("user-002", "nobody")}
    served = [(user, row["item"], reply["list"]) for user, reply in replies.items() for row in reply["items"]]
    assert pl.read_csv(tmp_path / "out.csv").select("user", "item", "list").rows() == served
    assert "Did you mean 'IPA'" in CliRunner().invoke(main, [*command, "--category", "ipa"]).stderr


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_an_export_holds_one_batch_at_a_time(site, tmp_path, monkeypatch):
    live = exporting.LiveModel(site.store, 1_700_000_000_000)

    def peak(rows_at_once):
        monkeypatch.setattr(exporting, "_ROWS_AT_ONCE", rows_at_once)
        tracemalloc.start()
        write_table(tmp_path / f"{rows_at_once}.csv", live.recommendations(50))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1000)  # fills the caches
    assert peak(250) < peak(100_000) / 3
    assert (tmp_path / "250.csv").read_text() == (tmp_path / "100000.csv").read_text()
