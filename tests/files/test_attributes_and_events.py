"""An items file's other columns, and files of events."""

import json

import pytest

from aftertaste.errors import AftertasteError
from aftertaste.files.loading import load_ratings
from aftertaste.model.data.events import Kind
from aftertaste.store import imports
from aftertaste.store.events import Event, delete_events, post_events
from aftertaste.store.merges import merge_items, merge_users
from aftertaste.store.tokens import Origin, sign, signing_key
from aftertaste.store.users import erase_user
from tests.files.samples import catalogue, events_by, load, rated, saved

TIME = 1_700_000_000_000
RATING = "user,item,rating,time\nann,1,4,1700000000\n"
EVENTS = "user,item,kind,time\nann,b1,viewed,1700000000\nann,b1,Purchase,1700000000\nbob,b2,shown,1700000000\n"


@pytest.mark.parametrize(
    ("column", "cells", "kind", "values"),
    [
        ("abv", ["7.5", "5", "NA"], "number", [7.5, 5, None]),
        ("abv", ["7,5 %", "5%"], "number", [7.5, 5]),
        ("price", ["$1,200.50", "$8"], "number", [1200.5, 8]),
        ("price", ["1 250,5", "８", "ask", "#DIV/0!"], "number", [1250.5, 8, "ask", None]),
        ("price", ["$8", "€8"], "text", ["$8", "€8"]),
        ("bin", ["007", "12"], "text", ["007", "12"]),
        ("WineryID", ["31", "12"], "text", ["31", "12"]),
        ("country", ["NA", "NO"], "text", ["NA", "NO"]),
        ("organic", ["t", "f", ""], "boolean", [True, False, None]),
        ("in_stock", ["1", "0"], "boolean", [True, False]),
        ("awards", ["1", "0"], "number", [1, 0]),
        ("grapes", ["['Gamay', 'Syrah']", "[]"], "list", [["Gamay", "Syrah"], None]),
        ("hops", ["Saaz|Citra", "Saaz"], "list", [["Saaz", "Citra"], ["Saaz"]]),
        ("hops", ["Saaz, Citra", "Citra"], "list", [["Saaz", "Citra"], ["Citra"]]),
        ("notes", ["Dry, and long", "Thin, sadly"], "text", ["Dry, and long", "Thin, sadly"]),
    ],
)
def test_a_columns_type(tmp_path, column, cells, kind, values):
    loaded = load(tmp_path, RATING, f"item,{column}\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells, 1)))
    assert loaded.item_tally.attributes == {column: kind}
    assert json.dumps([each.get(column) for each in loaded.attributes]) == json.dumps(values)


def test_prose_is_kept_only_on_request_and_names_can_be_spelled(tmp_path):
    items = f",item,genres,category,abv<=,story,cost\n0,1,Ale,Beer,7,{'word ' * 99}end,3\n"
    loaded = load(tmp_path, RATING, items)
    assert loaded.attributes == [{"genres": "Ale", "abv": 7, "cost": 3}]
    assert "--item-columns attribute.story=story" in loaded.item_tally.notes[0]
    chosen = {"categories": "genres", "attribute.story": "story", "attribute.cost": ""}
    assert set(load(tmp_path, RATING, items, item_columns=chosen).attributes[0]) == {"category_", "abv", "story"}


def test_items_with_one_name_are_told_apart_by_their_maker(tmp_path):
    items = "WineID,WineName,WineryName\n1,Gamay,Hill\n2,Gamay,Vale\n3,Old Vines,Vale\nTotal,,\n"
    assert load(tmp_path, RATING, items).names == ["Gamay (Hill)", "Gamay (Vale)", "Old Vines"]
    assert load(tmp_path, RATING, items, item_columns={"name": "WineName"}).names[0] == "Gamay"


def test_a_later_file_changes_only_the_attributes_that_it_has(database, run):
    summary = run(items="item,name,abv,in_stock\n1,Pils,5,yes\n2,Bock,7,yes\n")
    assert "Attributes: abv (number), in_stock (boolean)" in str(summary)
    assert summary.items_file.sample[0] == {"item": "1", "name": "Pils", "attributes": {"abv": 5, "in_stock": True}}
    for dry_run in True, False:
        assert run(items="item,in_stock\n1,no\n2,yes\n", dry_run=dry_run).items_changed == 1
    assert catalogue(database)["1"] == ("Pils", (), False, {"abv": 5, "in_stock": False})


def test_events_are_stored_once(database, run):
    token = sign(signing_key(database), Origin("home", 3, True))
    rows = [f"bob,b2,shown,1700000000,{token}"] * 2 + ["bob,b2,sniffed,1700000000,", f"cy,b2,shown,1700000000,x{token}"]
    text = EVENTS.replace("time", "time,list") + "\n".join(rows) + "\n"
    preview, done = run(events=text, dry_run=True), run(events=text)
    assert vars(preview) | {"dry_run": False, "import_id": 1} == vars(done)
    assert (done.events_imported, done.events_repeated, done.events_rejected, done.items_added) == (4, 1, 2, 2)
    assert set(events_by(database, "ann")) == {Event("ann", "b1", kind, TIME) for kind in (Kind.VIEWED, Kind.TRIED)}
    assert Event("bob", "b2", Kind.SHOWN, TIME, "home", True) in events_by(database, "bob")

    delete_events(database, "ann", "b1", Kind.TRIED)
    again = run(events=text)
    assert (again.events_imported, again.events_repeated, again.events_protected, again.import_id) == (0, 4, 1, None)
    assert run(events=text, overwrite=True).events_imported == 1


def test_a_bad_events_file_keeps_the_ratings_out_too(database, run):
    purchases = "customer_id,sku,date\nann,1,2023-11-14\n"
    with pytest.raises(AftertasteError, match="--event-kind"):
        run(RATING, events=purchases)
    assert rated(database, "ann") == {}
    run(RATING, events=purchases, event_kind="tried")
    assert [event.kind for event in events_by(database, "ann")] == [Kind.TRIED]


def test_imports_follow_merges_and_erasures(database, run):
    run(RATING, "item,name\n1,Pils\nb1,Pilsner\n")
    erase_user(database, "bob")
    post_events(database, [Event("bob", "1", Kind.SAVED, 4_000_000_000_000)])
    merge_users(database, "anne", "ann")
    merge_users(database, "robert", "bob")
    merge_items(database, "1", "b1")
    summary = run(RATING + "anne,b1,4,1700000000\nbob,1,2,1700000000\n", "item,name\n1,Lager\nb1,Old\n", EVENTS)
    assert (summary.imported, summary.repeated, summary.rejected, summary.events_rejected) == (0, 2, 1, 1)
    assert {event.item for event in events_by(database, "anne")} == {"1"}
    assert {item: fields[0] for item, fields in catalogue(database).items()} == {"1": "Lager"}


@pytest.mark.parametrize("few", [0, 100])
def test_a_merge_and_an_erasure_during_an_import(database, run, monkeypatch, few):
    monkeypatch.setattr(imports, "_ROWS_UNDER_LOCK", few)
    run(RATING + "bob,b1,3,1700000000\n")
    steps = [
        lambda: (merge_users(database, "anne", "ann"), merge_items(database, "1", "b1"), erase_user(database, "bob"))
    ]

    def meanwhile(stage, fraction):
        if stage == "Storing" and steps:
            steps.pop()()

    summary = run("user,item,rating,time\nann,b1,2,1700000099\n", events=EVENTS, progress=meanwhile)
    assert (summary.events_imported, summary.events_rejected) == (2, 1)
    assert rated(database, "anne") == {"1": 2}
    assert ([event.item for event in events_by(database, "anne")], events_by(database, "bob")) == (["1", "1"], [])


def test_the_library_numbers_events_with_the_ratings(tmp_path):
    loaded = load_ratings(saved(tmp_path, RATING.replace("ann", "cy")), events=saved(tmp_path, EVENTS, "events"))
    assert (loaded.user_ids, loaded.item_ids, loaded.user.tolist()) == (["ann", "bob", "cy"], ["1", "b1", "b2"], [2])
    events = loaded.events
    assert (events.user.tolist(), events.item.tolist(), events.kind.tolist()) == ([0, 0, 1], [1, 1, 2], [1, 3, 0])
