"""Files into a real database, and back out."""

import csv
import gzip
import json
import subprocess
import sys

import polars as pl
import pytest
from click.testing import CliRunner

from aftertaste.errors import AftertasteError
from aftertaste.files.options import ImportOptions
from aftertaste.files.writing import write_table
from aftertaste.model.data.scale import Scale
from aftertaste.store import imports
from aftertaste.store.database import Database
from aftertaste.store.items import ItemChange, changed_items, delete_item, get_item, put_items
from aftertaste.store.ratings import Rating, delete_ratings, page_ratings, post_ratings
from aftertaste.store.schema import users
from aftertaste.store.state import read_state, set_scale
from aftertaste.store.users import erase_user, user_ids
from aftertaste.transfer import exporting
from aftertaste.transfer.importing import import_files
from aftertaste_cli.main import main
from tests.files.samples import catalogue, rated, saved, with_ratings
from tests.store.totals import Totals, totals

TIME = 1_700_000_000_000
RATINGS = "user,item,rating,time\nbob,b2,3,1700000000\nann,b1,4,1700000000\nann,b2,5,1700000000\n"
ITEMS = "item,name,category\nb1,Pils,Lager\nb2,Porter,Dark|Ale\nb0,Unrated,\n"


def revisions(database):
    with database.read() as connection:
        return {row.user_id: row.revision for row in connection.execute(users.select())}, read_state(database)


def test_importing_twice_changes_nothing(database, run):
    first = run(RATINGS, ITEMS)
    assert (first.imported, first.users, first.items, first.items_added, first.scale) == (3, 2, 2, 3, "1:5")
    assert user_ids(database) == {0: "ann", 1: "bob"}
    assert sorted((item.num, item.name) for item in changed_items(database).items) == [
        (0, "Unrated"),
        (1, "Pils"),
        (2, "Porter"),
    ]
    before = revisions(database)
    again = run(RATINGS, ITEMS)
    assert (again.imported, again.repeated, again.items_added, again.items_changed) == (0, 3, 0, 0)
    assert revisions(database) == before


def test_a_later_file_corrects_and_adds_and_a_dry_run_foretells_it(database, run):
    run("user,item,rating,time,review,taste\nann,b1,4,1700000000,Crisp,3\nbob,b1,2,1700000000,,\n")
    later = "user,item,rating,time\nann,b1,2,1700000000\nann,b9,5,1700000000\nbob,b1,2,1700000000\ncy,b1,1,1700000000\n"
    before = revisions(database)
    preview = run(later, dry_run=True)
    assert revisions(database) == before
    done = run(later)
    assert vars(preview) | {"dry_run": False, "import_id": 2} == vars(done)
    assert (done.imported, done.corrected, done.repeated, done.items_added) == (3, 1, 1, 1)
    assert page_ratings(database, "ann", None)[1] == Rating("ann", "b1", 2, TIME, {"taste": 3}, "Crisp")
    after, _ = revisions(database)
    assert after["ann"] > before[0]["ann"]
    assert after["bob"] == before[0]["bob"]
    assert run("user,item,rating,time,review\nann,b1,2,1700000000,Flat\n").corrected == 1
    assert page_ratings(database, "ann", None)[1] == Rating("ann", "b1", 2, TIME, {"taste": 3}, "Flat")


def test_changes_through_the_api_outlast_an_import_unless_told(database, run):
    run(RATINGS, ITEMS)
    post_ratings(database, [Rating("ann", "b1", 1, TIME)])
    delete_ratings(database, "ann", "b2")
    put_items(database, [ItemChange("b1", "Pilsner")])
    delete_item(database, "b2")
    kept = run(RATINGS, ITEMS)
    assert (kept.imported, kept.protected, kept.repeated, kept.items_protected) == (0, 2, 1, 2)
    assert rated(database, "ann") == {"b1": 1}
    assert (get_item(database, "b1").name, get_item(database, "b2")) == ("Pilsner", None)

    assert run(RATINGS, ITEMS, overwrite=True).imported == 2
    assert rated(database, "ann") == {"b1": 4, "b2": 5}
    assert (get_item(database, "b1").name, get_item(database, "b2").name) == ("Pils", "Porter")
    assert run(RATINGS.replace("b1,4", "b1,2")).corrected == 1


def test_an_erased_user_stays_erased(database, run):
    run(RATINGS)
    erase_user(database, "ann")
    summary = run(RATINGS, overwrite=True)
    assert summary.ratings_file.reasons == {"the user was erased": 2}
    assert list(revisions(database)[0]) == ["bob"]


def test_a_column_that_a_file_lacks_leaves_its_field(database, run):
    run(items="item,name,category,hidden\nb1,Pils,Lager,yes\n")
    run(items="item,category\nb1,Pale\n")
    run("user,beer_id,rating,time,beer_name,style\nann,b1,4,1700000000,Other,7\n")
    assert get_item(database, "b1")[2:5] == ("Pils", ("Pale",), True)


def test_a_file_on_another_scale_is_refused_or_converted(database, run):
    run(RATINGS)
    for other in with_ratings(80, 100, 0), with_ratings(2, 7, 9), with_ratings("3/20"):
        with pytest.raises(AftertasteError, match=r"deployment's is 1:5.*--scale"):
            run(other)
    assert run(with_ratings(80, 100, 0), scale=Scale(0, 100)).imported == 3
    assert [rated(database, f"u{n}")["b"] for n in range(3)] == [4.2, 5, 1]
    assert run(with_ratings(4, 5, 6)).rejected == 1
    set_scale(database, Scale(0, 100))
    with pytest.raises(AftertasteError, match="seem to be on the scale 1:5"):
        run(with_ratings(3, 4, 5))


def test_the_service_writes_during_an_import(database, run):
    set_scale(database, Scale(1, 5))
    run("user,item,rating,time\nann,b1,1,1700000000\n")

    def meanwhile(stage, fraction):
        if stage == "Storing":
            assert rated(database, "ann") == {"b1": 1}
            post_ratings(
                database, [Rating("ann", "b1", 2, TIME), Rating("ann", "b3", 3, TIME), Rating("cy", "b2", 1, 5)]
            )
            erase_user(database, "bob")

    summary = run(RATINGS, progress=meanwhile)
    assert (summary.imported, summary.protected, summary.rejected) == (1, 1, 1)
    assert rated(database, "ann") == {"b1": 2, "b2": 5, "b3": 3}
    assert totals(database) == Totals(ratings=4, users=2, items=3)


def test_a_rating_posted_just_before_the_import_reaches_it_is_no_failure(postgres_url, tmp_path, monkeypatch):
    with Database(postgres_url, scale=Scale(1, 5)) as database:
        copy_into = imports.copy_into

        def post_first(connection, table, rows):
            if table.name == "ratings":
                post_ratings(database, [Rating("ann", "b1", 4, TIME)])
            copy_into(connection, table, rows)

        monkeypatch.setattr(imports, "_ROWS_UNDER_LOCK", 0)
        monkeypatch.setattr(imports, "copy_into", post_first)
        summary = import_files(database, saved(tmp_path, RATINGS))
        assert (summary.imported, summary.repeated, totals(database).ratings) == (2, 1, 3)


KILLED = """
import os, sys
from aftertaste.transfer.importing import import_files
from aftertaste.store import imports_items
from aftertaste.store.database import Database
apply = imports_items.StagedItems.apply
imports_items.StagedItems.apply = lambda *given: (apply(*given), os._exit(9))
import_files(Database(sys.argv[1]), sys.argv[2])
"""


def test_an_import_killed_at_its_last_step_stores_nothing(database, database_url, run, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", KILLED, database_url, saved(tmp_path, RATINGS)]).returncode == 9
    assert (totals(database), user_ids(database), read_state(database).scale) == (Totals(0, 0, 0), {}, None)
    assert run(RATINGS).imported == 3


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_export_reads_back_whole(database, sqlite_url, tmp_path, suffix):
    ids = ["=1+1", "'=1+1", "-5", "@x", " a ", "007", "NA", "\\N", 'a,"b"\r\nc', "酒", "a;=b", "# c"]
    set_scale(database, Scale(0, 10))
    details = {"aspects": {"tâste": 7.5, "look": 1.0}, "review": "+1\nwould drink", "helpful": 0, "votes": 2}
    post_ratings(database, [Rating(id_, id_, n / 3, n * 1001 - 5000, **details) for n, id_ in enumerate(ids)])
    post_ratings(database, [Rating("plain", "007", 10, TIME)])
    put_items(database, [ItemChange("=1+1", "=2+2", ["[1]", "-b"], True), ItemChange("unrated", None, ["x, y"])])
    attributes = {"code": "007", "n": "7", "abv": 7.5, "year": 2019, "sold": False, "hops": ["a|b", "=c"], "none": []}
    put_items(database, [ItemChange("007", attributes=attributes), ItemChange("NA", attributes={"n": 7})])
    ratings, items = tmp_path / f"ratings{suffix}", tmp_path / f"items{suffix}"
    write_table(ratings, exporting.ratings_table(database))
    write_table(items, exporting.items_table(database))

    with Database(sqlite_url) as copy:
        assert import_files(copy, ratings, items, ImportOptions(scale=Scale(0, 10))).rejected == 0
        for user in [*ids, "plain"]:
            assert page_ratings(copy, user, None) == page_ratings(database, user, None)
        assert catalogue(copy) == catalogue(database)
    again = import_files(database, ratings, items)
    assert (again.repeated, again.imported, again.items_changed, again.items_protected) == (13, 0, 0, 0)
    if suffix == ".csv":
        for path in ratings, items:
            with path.open(newline="", encoding="utf-8") as file:
                assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise AftertasteError("the database went away")

    with pytest.raises(AftertasteError):
        write_table(old := saved(tmp_path, "old", "out.csv"), frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == [old.read_text()] == ["old"]


def test_the_command_reads_standard_input_and_lists_rejects(sqlite_url, tmp_path):
    rejects = tmp_path / "rejects.csv"
    arguments = ["import", "-", "--database-url", sqlite_url, "--rejects", str(rejects), "--columns", "user=who"]
    text = gzip.compress((RATINGS.replace("user", "who") + "cy,b1,=1+1,1700000000\n").encode())
    preview = CliRunner().invoke(main, [*arguments, "--dry-run"], input=text)
    assert "user='who'" in preview.output
    assert "Would import 3 ratings; 1 rejected." in preview.output
    result = json.loads(CliRunner().invoke(main, [*arguments, "--json"], input=text).output)
    assert (result["imported"], result["rejected"]) == (3, 1)
    assert rejects.read_text() == "file,line,reason,value\nstandard input,5,the rating is not a number,'=1+1\n"
    missing = CliRunner().invoke(main, ["import", str(tmp_path / "absent.csv"), "--database-url", sqlite_url])
    assert missing.exit_code == 1
    assert "absent.csv: No such file" in missing.stderr
