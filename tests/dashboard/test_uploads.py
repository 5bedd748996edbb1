"""Uploading files, and taking them back."""

import re

import pytest
from playwright.sync_api import expect

from aftertaste.simulation.tables import write_files
from tests.service.deployment import small_community


@pytest.fixture
def write(tmp_path):
    def written(name, header, rows):
        (tmp_path / name).write_text("\n".join([header, *rows, ""]))
        return tmp_path / name

    return written


def store(tab):
    tab.button("Import").click()
    expect(tab.card("Upload a file")).to_contain_text("Imported")
    tab.settle()


def stored(site, user):
    return [(row["rating"], row["time"][:4]) for row in site.get("users", user, "ratings")["ratings"]]


def test_from_an_empty_database_to_a_first_model(tab, empty, tmp_path):
    page, files = tab.page, write_files(small_community(), tmp_path)
    tab.sign_in(empty)
    rows = files["ratings"].read_text().partition("\n")[2]
    files["ratings"].write_text(f"who,item,marks,time\n{rows}ann,b1,<b>good</b>,2020-01-01\n")
    with tab.refused(422):
        tab.choose(files["ratings"])
        expect(page.get_by_role("alert")).to_contain_text("No column is clearly the rating")
        expect(page.get_by_label("The file holds")).to_have_value("ratings")
        page.get_by_label("Rating column").select_option("marks")
        tab.settle()
    page.get_by_label("Person column").select_option("who")
    expect(tab.card("Upload a file")).to_contain_text("9,000")
    expect(page.get_by_label("Rejected rows")).to_contain_text("line 9,002 (<b>good</b>)")
    expect(page.get_by_label("Time column")).to_have_value("time")
    assert tab.rows("Sample rows")[0][:2] == rows.split(",")[:2]
    assert empty.get("status")["ratings"] == 0

    store(tab)
    expect(tab.main).to_contain_text("9,000 ratings are stored. No scheduler is running")
    with tab.refused(422):  # as ratings
        tab.choose(files["items"])
    store(tab)
    assert empty.get("items", "beer-001")["name"] == small_community().item_names[0]

    empty.train()
    tab.button("See the overview").click()
    expect(tab.card("The live model")).to_contain_text("Version 1")


def test_each_file_starts_afresh(tab, unfilled, write):
    page, kind = tab.page, tab.page.get_by_label("The file holds")
    tab.sign_in(unfilled, "#/operations")
    tab.choose(write("first.csv", "user,item,rating,time", [f"ann,b{n},{n},2018-05-0{n}" for n in range(1, 6)]))
    store(tab)

    with tab.refused(422):
        tab.choose(write("tens.csv", "user,item,rating", [f"bob,b{n},{n}" for n in range(1, 11)]))
        assert not re.search(r"--|\w=", page.get_by_role("alert").inner_text())
        page.get_by_role("alert").get_by_role("button", name="The file has no times").click()
        tab.settle()
        tab.button("Scale: 1:10").click()
    store(tab)
    assert stored(unfilled, "bob")[0] == (5, "2000")

    with tab.refused(422):  # as ratings
        tab.choose(write("items.csv", "item,name,category", ["b1,Oatmeal Stout,Dark", "b2,Pils,Pale"]))
        expect(kind).to_have_value("items")
        store(tab)
        tab.choose(write("events.csv", "user,item,kind,time", ["ann,b7,saved,2019-01-01", "ann,b8,tried,2019-01-02"]))
        expect(kind).to_have_value("events")
        store(tab)
    assert [event["kind"] for event in unfilled.get("users", "ann", "export")["events"]] in (
        ["saved", "tried"],
        ["tried", "saved"],
    )

    tab.choose(write("plain.csv", "user,item,rating,time,category", ["cat,b1,5,2018-06-01,x", "cat,b1,5,2018-06-01,x"]))
    expect(kind).to_have_value("ratings")
    expect(tab.card("Upload a file")).to_contain_text("1 repeated")
    store(tab)
    assert stored(unfilled, "cat") == [(5, "2018")]
    assert unfilled.get("items", "b1")["categories"] == ["Dark"]


def test_what_is_stored_is_what_was_previewed(tab, empty, write):
    def ratings(value):
        return write("ratings.csv", "user,item,rating,time", [f"ann,b1,{value},2018-05-01", "bob,b1,5,2018-05-02"])

    tab.sign_in(empty, "#/operations")
    tab.choose(ratings(1))
    tab.choose(ratings(2))
    assert tab.rows("Sample rows")[0][-1] == "2"
    ratings(3.5)
    tab.page.get_by_text("Options", exact=True).click()
    tab.page.get_by_label("Scale", exact=True).press_sequentially("0:10")
    store(tab)  # with one click, straight from the text box
    assert stored(empty, "ann") == [(2, "2018")]
    assert empty.get("status")["scale"] == {"low": 0, "high": 10}


def test_undo_mends_a_wrong_name_column(tab, unfilled, write):
    rows = [f"u{user},b{n},{n},2018-05-0{n},Label {n},Stout {n}" for n in range(1, 6) for user in range(3)]
    file, names = write("ratings.csv", "user,item,rating,time,wrong,right", rows), tab.page.get_by_label("name column")
    tab.sign_in(unfilled, "#/operations")
    tab.choose(file)
    names.select_option("wrong")
    store(tab)
    tab.choose(file)
    names.select_option("right")
    expect(tab.card("Upload a file")).to_contain_text("Stored names will stay")

    tab.page.get_by_role("button", name="Undo import").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("15 ratings, 5 items")
    tab.confirm("Undo")
    expect(tab.main).to_contain_text("Took back ratings.csv")
    expect(tab.card("Upload a file")).not_to_contain_text("Stored names will stay")
    store(tab)
    assert unfilled.get("items", "b1")["name"] == "Stout 1"
    assert [row[-1] for row in tab.rows("Imports")] == ["Undo", "Undone"]
