"""Taking imports back, with the API writing in between."""

import json

import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from aftertaste.errors import AftertasteError
from aftertaste.model.data.events import Kind
from aftertaste.model.data.scale import Scale
from aftertaste.store import imports_undo, schema
from aftertaste.store.events import Event, post_events
from aftertaste.store.imports_undo import list_imports, undo_import
from aftertaste.store.items import ItemChange, delete_item, put_items
from aftertaste.store.keys import create_key
from aftertaste.store.merges import merge_items, merge_users
from aftertaste.store.ratings import Rating, delete_ratings, page_ratings, post_ratings
from aftertaste.store.state import read_state
from aftertaste.store.users import erase_user
from aftertaste.transfer.exporting import items_table
from aftertaste_cli.main import main
from tests.files.samples import catalogue, events_by, rated
from tests.store.totals import Totals, totals

TIME = 1_700_000_000_000
ITEMS = "item,name,category,abv\nb1,Pils,Lager,5\nb2,Bock,Lager,7\n"
JUNK_ITEMS = "item,name,category,abv,ibu\nb1,X,Y,1,1\nb2,X,Y,1,1\nb3,X,Y,1,1\n"
EVENTS = "user,item,kind,time\nann,b1,saved,1700000000\nann,b2,shown,1700000000\n"


def ratings(*rows):
    """Each row is `user,item,rating`, and perhaps `,review`."""
    return "time,user,item,rating,review\n" + "".join(f"1700000000,{row}\n" for row in rows)


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def everything(database):
    histories = {user: (page_ratings(database, user, None), events_by(database, user)) for user in ("ann", "bob", "cy")}
    return histories, catalogue(database), items_table(database).rows(), totals(database), read_state(database).scale


def test_each_undo_gives_back_the_state_before(database, run):
    steps = [
        lambda: run(ratings("ann,b1,4,Crisp", "ann,b2,3"), ITEMS),
        lambda: run(ratings("ann,b1,1,Flat", "ann,b2,3,Sweet", "bob,b3,0.5"), JUNK_ITEMS, EVENTS, widen=True),
        lambda: run(ratings("ann,b1,2", "cy,b4,5"), events=EVENTS + "cy,b5,tried,1700000000\n"),
    ]
    states = []
    for step in steps:
        states.append(everything(database))
        step()
    assert steps[-1]().import_id is None
    last = everything(database)
    for state in reversed(states):
        undo_import(database)
        assert everything(database) == state
    assert state[3:] == (Totals(0, 0, 0), None)
    assert count(database, schema.replaced_ratings) == count(database, schema.replaced_items) == 0
    with pytest.raises(AftertasteError, match="no import to undo"):
        undo_import(database)
    assert [step().items_added for step in steps] == [2, 1, 2]
    assert everything(database) == last


def test_later_writes_through_the_api_stay(database, run):
    run(ratings("ann,b1,4", "ann,b2,4", "bob,b1,4"), ITEMS)
    run(ratings("ann,b1,1", "ann,b2,1", "bob,b1,1", "bob,b2,1", "cy,b4,1", "cy,b5,1"), JUNK_ITEMS, EVENTS)
    post_ratings(database, [Rating("ann", "b1", 2, TIME), Rating("bob", "b2", 1, TIME), Rating("cy", "b3", 5, 1)])
    delete_ratings(database, "ann", "b2")
    post_events(database, [Event("ann", "b2", Kind.SHOWN, TIME)])
    put_items(database, [ItemChange("b1", "Pilsner", attributes={"ibu": 30}), ItemChange("b4", "Gose")])
    delete_item(database, "b2")
    undone = undo_import(database)
    assert (undone.ratings, undone.restored, undone.events) == (3, 1, 1)
    assert [rated(database, user) for user in ("ann", "bob", "cy")] == [{"b1": 2}, {"b1": 4, "b2": 1}, {"b3": 5}]
    assert events_by(database, "ann") == [Event("ann", "b2", Kind.SHOWN, TIME)]
    assert catalogue(database) == {
        "b1": ("Pilsner", ("Lager",), False, {"abv": 5, "ibu": 30}),
        "b3": (None, (), False, {}),
        "b4": ("Gose", (), False, {}),
    }
    post_events(database, [Event("ann", "b5", Kind.VIEWED, TIME)])
    assert "b5" in catalogue(database)
    assert undo_import(database).scale == "1:5"


def test_what_an_import_overwrote_is_protected_again(database, run):
    run(first := ratings("ann,b1,4", "ann,b2,4"), ITEMS)
    post_ratings(database, [Rating("ann", "b1", 2, TIME)])
    delete_ratings(database, "ann", "b2")
    delete_item(database, "b2")
    before = everything(database)
    run(first, ITEMS, overwrite=True)
    undo_import(database)
    assert (run(first, ITEMS).protected, everything(database)) == (2, before)


def test_merges_and_erasures_in_between(database, run):
    run(ratings("ann,b1,4", "bob,b1,4,Secret", "cy,b2,3"), ITEMS)
    run(ratings("ann,b1,1", "ann,b3,1", "bob,b1,1,Other", "di,b2,3"), events=EVENTS)
    merge_users(database, "anne", "ann")
    merge_users(database, "robert", "bob")
    merge_users(database, "di", "cy")
    merge_items(database, "b3", "b2")
    erase_user(database, "robert")
    assert count(database, schema.replaced_ratings) == 1
    undo_import(database)
    assert [rated(database, user) for user in ("anne", "bob", "robert", "di")] == [{"b1": 4}, {}, {}, {"b3": 3}]
    assert (events_by(database, "anne"), count(database, schema.rating_details)) == ([], 0)
    assert set(catalogue(database)) == {"b1", "b3"}


def test_only_the_last_few_are_kept(database, run, monkeypatch):
    monkeypatch.setattr(imports_undo, "KEPT_IMPORTS", 2)
    for value in 1, 2, 3, 4, 5:
        run(ratings(f"ann,b1,{value}"), f"item,name\nb1,{value}\n")
    assert [each.id for each in list_imports(database)] == [5, 4]
    assert count(database, schema.replaced_ratings) == count(database, schema.replaced_items) == 2
    with pytest.raises(AftertasteError, match="that is 5"):
        undo_import(database, 4)
    assert [undo_import(database).id, undo_import(database).id, rated(database, "ann")] == [5, 4, {"b1": 3}]


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_an_undo_during_an_import(database, run):
    run(ratings("ann,b1,4"))
    waiting = [database]
    summary = run(
        ratings("ann,b1,4"), progress=lambda stage, _: stage == "Storing" and waiting and undo_import(waiting.pop())
    )
    assert (summary.imported, rated(database, "ann"), read_state(database).scale) == (1, {"b1": 4}, Scale(1, 5))


def test_workers_notice_and_the_command_agrees(site, community):
    user, post = community.user_ids[0], site.client.post
    before = site.listed("users", user, "recommendations")
    text = f"user,item,rating,time\n{user},{before[0]},4,2020-01-01\n{user},junk,4,2020-01-01\n"
    number = post("/imports", content=text).json()["import_id"]
    assert before[0] not in site.listed("users", user, "recommendations")
    assert site.client.get("/items/junk").status_code == 200
    assert site.get("imports")["imports"][0]["ratings"] == 2
    with site.store.read() as connection:
        revision = connection.scalar(select(schema.counters.c.revision))

    writer = {"Authorization": f"Bearer {create_key(site.store, 'app', 'write')[1]}"}
    assert post("/imports/undo", headers=writer).status_code == 403
    assert [post("/imports/undo", params={"id": number}).status_code for _ in range(2)] == [200, 409]
    assert site.listed("users", user, "recommendations") == before
    assert site.client.get("/items/junk").status_code == 404
    with site.store.read() as connection:
        assert connection.scalar(select(schema.counters.c.revision)) > revision

    assert post("/imports", params={"kind": "events"}, content=EVENTS).json()["events_imported"] == 2
    command = ["imports", "--database-url", site.settings.database_url]
    assert "the upload" in CliRunner().invoke(main, command).output
    assert json.loads(CliRunner().invoke(main, [*command, "undo", "--json"]).output)["events"] == 2
