"""Acquired tastes and items, checked against the public API."""

import csv

from playwright.sync_api import expect

from tests.dashboard.browsing import MARKS, names


def listed(tab):
    return [row[0].split("\n")[0] for row in tab.rows("Items")]


def downloaded(tab, card):
    with tab.page.expect_download() as download:
        tab.card(card).get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_editor_sorts_filters_and_downloads(tab, deployed):
    page, every = tab.page, deployed.get("items", limit=1000)["items"]
    changes = [
        {"item": row["item"], "attributes": {"abv": n % 10, "maker": "@home" if n % 2 else "Kölner"}}
        for n, row in enumerate(every)
    ]
    deployed.post("items", items=changes)
    acquired = deployed.get("acquired-tastes", limit=1000)["items"]
    tab.sign_in(deployed, "#/tastes")
    check = deployed.get("status")["model"]["metrics"]["check"]
    expect(tab.main).to_contain_text(f"{check['come_true']:.0%} of the promised change came true")
    assert listed(tab) == [row["name"] for row in acquired[:20]]
    top = acquired[0]
    assert tab.rows("Items")[0][1:] == [
        "Acquired taste",
        f"{top['beginner_rating']:.2f}",
        f"{top['expert_rating']:.2f}",
        f"{top['shift']:+.2f}\n{top['low']:+.2f} to {top['high']:+.2f}",
        str(top["ratings"]),
    ]

    by_experts = tab.card("Items").get_by_role("button", name="Experts")
    for sign in -1, 1:
        by_experts.click()
        ratings = [float(row[3]) for row in tab.rows("Items")]
        assert ratings == sorted((round(row["expert_rating"], 2) for row in acquired), key=lambda r: sign * r)[:20]
    expect(by_experts).to_be_focused()

    page.get_by_role("radio", name="Outgrown").check()
    assert listed(tab) == names(deployed.get("acquired-tastes", direction="beginners", limit=20))
    page.get_by_text("Filter by").click()
    page.get_by_label("Condition").select_option("is at most")
    page.get_by_label("Value").fill("6,5")
    tab.button("Add filter").click()
    weak = deployed.get("acquired-tastes", direction="beginners", where="abv<=6.5", limit=1000)
    assert listed(tab) == names(weak)[:20]

    deployed.post("items", items=[{"item": weak["items"][0]["item"], "name": "=1+1"}])
    rows = downloaded(tab, "Items")
    assert [row["name"] for row in rows] == ["'=1+1", *names(weak)[1:]]
    assert [float(row["shift"]) for row in rows] == [round(row["shift"], 3) for row in weak["items"]]
    assert {row["attribute.maker"] for row in rows} == {"'@home", "Kölner"}

    categories = sorted(deployed.get("categories")["categories"], key=lambda row: -row["shift"])
    tab.card("Categories").get_by_role("button", name="Shift").click()
    assert [row[0].split("\n")[0] for row in tab.rows("Categories")] == [row["category"] for row in categories[:10]]
    assert [row["category"] for row in downloaded(tab, "Categories")] == [row["category"] for row in categories]

    page.reload()
    expect(tab.button("Remove the filter: abv is at most 6.5")).to_be_visible()
    assert listed(tab)[0] == "=1+1"
    for width in 900, 660, 390, 320:
        page.set_viewport_size({"width": width, "height": 700})
        assert tab.cut_numbers() == [], width


def test_searching_opening_an_item_and_going_back(tab, trained):
    page, (top, *_) = tab.page, trained.get("acquired-tastes")["items"]
    twin = {"item": "twin", "name": "Fuller's ESB", "categories": ["Bitter"]}
    trained.post("items", items=[twin, {"item": top["item"], "name": "Fuller's ESB"}])
    tab.sign_in(trained, "#/tastes")
    page.get_by_role("combobox", name="Category").select_option("Bitter")
    page.get_by_label("Find an item").fill("fullers esb")
    expect(tab.main).to_contain_text("The category hides 1 of 2 matches")
    page.get_by_role("link", name="Search all items").click()
    expect(tab.links("Items")).to_have_count(2)
    assert [row[0].split()[-1] for row in tab.rows("Items")] == [top["item"], "twin"]

    page.locator("drawn-figure").scroll_into_view_if_needed()
    page.locator(MARKS).last.click(force=True)  # the ring around the match
    expect(page.get_by_label("Summary")).to_contain_text("Acquired taste")
    expect(tab.links("Similar items")).to_have_text(names(trained.get("items", top["item"], "similar")))

    tab.visit("#/tastes?show=all")
    tab.card("Items").get_by_role("button", name="Show more").click()
    expect(tab.links("Items")).to_have_count(60)
    tab.links("Items").nth(50).scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    tab.links("Items").nth(50).click()
    expect(page.get_by_label("Summary")).to_be_visible()
    assert page.evaluate("scrollY") == 0 < position
    page.go_back()
    expect(tab.links("Items").nth(50)).to_be_in_viewport()
    assert page.evaluate("scrollY") == position
