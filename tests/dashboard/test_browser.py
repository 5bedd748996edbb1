"""The dashboard as people use it, in Chromium. What it shows is checked against the public API."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from aftertaste.model.served.model import BayesianModel
from aftertaste.queries.engine import Release
from aftertaste.simulation.tables import write_files
from aftertaste.store.errors import DamagedSnapshot
from aftertaste.store.keys import create_key, revoke_key
from aftertaste.store.runs import list_runs
from aftertaste_trainer.scheduler import running_schedule
from tests.dashboard.browsing import hosted
from tests.service.deployment import KEY, path, small_community, train_once

MARKS = ".scatterlayer .point"
VIEWS = ("#/people", "#/people/user-001", "#/tastes", "#/items/beer-001", "#/community", "#/try", "#/operations", "#/")


def names(reply):
    return [row["name"] for row in reply["items"]]


def test_signing_in_and_out(tab, trained):
    page = tab.page
    tab.open(trained, "#/people/user-001")
    expect(tab.heading()).to_have_text("Sign in")
    assert all(request == "/" or request.startswith("/assets/") for request in tab.requests)
    expect(page.get_by_text("simulated")).to_be_hidden()

    tab.type_key(f"“{KEY}”")
    expect(page.get_by_role("alert")).to_contain_text("stray characters")
    with tab.refused(401):
        tab.type_key("wrong")
        expect(page.get_by_role("alert")).to_contain_text("wrong, or has been revoked")

    key, secret = create_key(trained.store, "viewer", "read")
    tab.type_key(f" {secret} ")
    expect(tab.heading()).to_have_text("user-001")
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    tab.visit("#/operations")
    expect(tab.heading()).to_have_text("Operations needs an admin key")

    revoke_key(trained.store, key.id)
    with tab.refused(401):
        tab.visit("#/community")
        expect(tab.heading()).to_have_text("Sign in")

    page.get_by_label("Stay signed in").check()
    tab.type_key(KEY)
    expect(tab.heading()).to_have_text("Community")
    assert page.evaluate("Object.values(localStorage)") == [KEY]
    tab.button("Sign out").click()
    expect(tab.heading()).to_have_text("Sign in")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_every_view_shows_what_the_api_says(tab, trained):
    page, status = tab.page, trained.get("status")
    tab.sign_in(trained)
    expect(tab.heading()).to_have_text("Tastes grow with experience")
    expect(tab.card("The live model")).to_contain_text(f"{status['model']['metrics']['flat_mse']:#.3g}")
    assert (
        tab.card("People per level").locator("drawn-figure").evaluate("e => e.data[0].y") == status["people_per_level"]
    )

    user = next(row["user"] for row in trained.get("dashboard", "people")["users"] if row["level"] == 2)
    page.get_by_role("link", name="People", exact=True).click()
    page.get_by_label("Search by id").fill(user)
    expect(tab.links("Find a person")).to_have_text([user])
    tab.links("Find a person").click()
    experience = trained.get("users", user, "experience")
    expect(page.get_by_label("Standing")).to_contain_text(f"{experience['level']} of 5")
    expect(page.locator(MARKS)).to_have_count(experience["ratings"])
    expect(tab.links("Recommendations")).to_have_text(names(trained.get("users", user, "recommendations")))
    growing = trained.get("users", user, "grow-into", limit=5)
    expect(tab.links("What they will grow into")).to_have_text(names(growing))

    page.get_by_role("radio", checked=True).press("ArrowRight")
    higher = experience["level"] + 1
    as_higher = names(trained.get("users", user, "recommendations", level=higher))
    expect(tab.card("Recommendations")).to_contain_text(f"if they were at level {higher}")
    shared = page.evaluate("location.hash")
    tab.links("What they will grow into").first.click()
    expect(tab.links("A way there").last).to_have_text(names(growing)[0])
    expect(tab.card("Rating by level")).to_contain_text("This person")
    tab.visit(shared)
    expect(tab.links("Recommendations")).to_have_text(as_higher)

    tab.visit("#/tastes")
    for title, direction in (("Gain most with experience", "experts"), ("Lose most with experience", "beginners")):
        expect(tab.links(title)).to_have_text(names(trained.get("acquired-tastes", direction=direction)))
    top = trained.get("acquired-tastes")["items"][0]
    page.get_by_label("Category").select_option(top["categories"][0])
    expect(tab.links("Gain most with experience")).to_have_text(
        names(trained.get("acquired-tastes", category=top["categories"]))
    )
    page.get_by_label("Find an item").fill(top["name"].upper())
    expect(tab.links("1 match")).to_have_text([top["name"]])
    tab.settle()
    page.locator(MARKS).last.click(force=True)  # the ring around the match
    expect(tab.heading()).to_have_text(top["name"])
    expect(page.get_by_label("Summary")).to_contain_text("An acquired taste")
    expect(tab.links("Similar items")).to_have_text(names(trained.get("items", top["item"], "similar")))
    page.go_back()
    expect(page.get_by_label("Category")).to_have_value(top["categories"][0])
    expect(tab.links("1 match")).to_be_visible()

    tab.visit("#/community")
    for title in ("How long the levels take", "Agreement between people", "Who stays and who leaves"):
        expect(tab.card(title)).to_contain_text("The paper found")
    expect(tab.card("Agreement between people").locator(MARKS).first).to_be_visible()

    with tab.refused(404):
        tab.visit("#/people/nobody")
        expect(page.get_by_role("alert")).to_contain_text("no ratings by the user 'nobody'")
    tab.visit("#/nowhere")
    expect(tab.heading()).to_have_text("There is no such view")

    with tab.refused(503):
        page.route("**/dashboard/community", lambda route: route.fulfill(status=503, body="Down"), times=1)
        tab.visit("#/community")
    tab.button("Try again").click()
    expect(tab.heading()).to_have_text("Community")


def test_a_visitor_rates_and_nothing_is_stored(tab, trained):
    page, before = tab.page, trained.get("status")["ratings"]
    standing = page.locator(".standing")
    tab.sign_in(trained, "#/try")
    expect(standing).to_contain_text("No ratings yet")

    levels = []
    for preset in ("Rate like a beginner", "Rate like an expert"):
        tab.button(preset).click()
        tab.settle()
        levels.append(int(re.search(r"Level (\d)", standing.inner_text())[1]))
    assert levels[0] < levels[1]

    tab.button("Start again").click()
    expect(standing).to_contain_text("No ratings yet")
    first = trained.client.post("/visitors/recommendations", json={"ratings": []}).json()["items"][0]
    page.get_by_label("Find something you know").fill(first["name"])
    expect(page.get_by_role("radiogroup")).to_have_count(1)
    page.get_by_role("radio", name="4").check()
    page.keyboard.press("ArrowRight")
    ratings = [{"item": first["item"], "rating": 5}]
    wanted = names(trained.client.post("/visitors/recommendations", json={"ratings": ratings}).json())
    assert first["name"] not in wanted
    expect(tab.links("Your list")).to_have_text(wanted)

    page.reload()
    expect(page.get_by_role("radiogroup", name=first["name"]).get_by_role("radio", name="5")).to_be_checked()
    expect(tab.links("Your list")).to_have_text(wanted)
    tab.button(f"Remove your rating of {first['name']}").click()
    expect(standing).to_contain_text("No ratings yet")
    assert trained.get("status")["ratings"] == before


def test_training_rolling_back_and_promoting(tab, trained):
    training, dialog = tab.card("Training"), tab.page.get_by_role("dialog")
    tab.sign_in(trained, "#/operations")
    expect(tab.button("Roll back")).to_be_disabled()
    tab.button("Train now").click()
    expect(training).to_contain_text("Run 2 is waiting. No scheduler is running")
    with running_schedule(trained.settings):
        expect(training).to_contain_text("Version 2")
    expect(tab.page.locator(MARKS)).to_have_count(4)

    tab.button("Roll back").click()
    tab.page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    assert not any("rollback" in request for request in tab.requests)
    tab.button("Roll back").click()
    dialog.get_by_role("button", name="Roll back").click()
    expect(training).to_contain_text("Version 1")
    expect(tab.main).to_contain_text("Publishing is on hold")
    assert trained.get("status")["model_version"] == 1

    tab.button("Promote version 2").click()
    dialog.get_by_role("button", name="Promote").click()
    expect(training).to_contain_text("Version 2")
    expect(tab.main).not_to_contain_text("Publishing is on hold")
    assert len(list_runs(trained.store)) == 2


def test_from_an_empty_database_to_a_first_model(tab, empty, tmp_path):
    page, files = tab.page, write_files(small_community(), tmp_path)
    tab.sign_in(empty, "#/people")
    for address in VIEWS[1:]:
        tab.visit(address)
        wanted = {"#/": "Load your ratings", "#/operations": "Operations"}.get(address, "There is no model yet")
        expect(tab.heading()).to_have_text(wanted)

    rows = files["ratings"].read_text().partition("\n")[2]
    files["ratings"].write_text(f"user,item,marks,time\n{rows}ann,b1,<b>good</b>,2020-01-01\n")
    with tab.refused(422):
        page.get_by_label("File", exact=True).set_input_files(files["ratings"])
        expect(page.get_by_role("alert")).to_contain_text("No column is clearly the rating")
    page.get_by_label("Rating column").select_option("marks")
    expect(tab.card("Upload a file")).to_contain_text("9,000")
    expect(page.get_by_label("Rejected rows")).to_contain_text("line 9,002 (<b>good</b>)")
    expect(page.get_by_label("Time column")).to_have_value("time")
    assert empty.get("status")["ratings"] == 0

    tab.button("Import").click()
    expect(tab.main).to_contain_text("9,000 ratings are stored. No scheduler is running")
    page.get_by_label("The file holds").select_option("items")
    page.get_by_label("File", exact=True).set_input_files(files["items"])
    tab.button("Import").click()
    expect(tab.main).to_contain_text("Imported items.csv")
    assert empty.get("items", "beer-001")["name"] == small_community().item_names[0]

    empty.train()
    tab.button("See the overview").click()
    expect(tab.card("The live model")).to_contain_text("Version 1")


def test_users_text_stays_text(tab, trained):
    texts = ["<script>alert(1)</script>", "=1+1", "<img src=x onerror=alert(2)>", '<a href="x">a</a> & %{x}']
    for number, item in enumerate(trained.listed("items", limit=1000)):
        text = texts[number % len(texts)]
        assert trained.client.put(path("items", item), json={"name": text, "categories": [text]}).is_success
    odd = "<b>AC/DC</b> 50% a+b?#酒"
    trained.rate((odd, "beer-001", 5), (odd, odd, 4), ("user-001", odd, 3))

    def planted():
        return tab.main.locator("script, img, b, svg a").count()

    tab.sign_in(trained)
    for address in ("#/people/user-001", "#/items/beer-001", "#/try", "#/", "#/tastes?q=script"):
        tab.visit(address)
        assert any(text in tab.main.inner_text() for text in texts), address
        assert planted() == 0, address
    expect(tab.main).to_contain_text(texts[0])
    expect(tab.main).to_contain_text(texts[1])
    expect(tab.page.locator(".legend")).to_contain_text(texts[0])
    tab.page.locator(MARKS).last.hover(force=True)
    expect(tab.page.locator(".hovertext")).to_contain_text(texts[0])

    tab.visit(f"#/people?q={quote(odd)}")
    tab.links("Find a person").click()
    expect(tab.heading()).to_have_text(odd)
    expect(tab.page.locator(MARKS)).to_have_count(2)
    tab.visit(f"#/tastes?q={quote(odd)}")
    tab.links("1 match").click()
    expect(tab.main).to_contain_text("seen no rating of this item")
    expect(tab.heading()).to_have_text(odd)
    tab.settle()
    assert planted() == 0


def test_with_no_progression_every_view_says_so(tab, databases, monkeypatch):
    monkeypatch.setattr(BayesianModel, "progression", property(lambda _: False, lambda *_: None), raising=False)
    with hosted(databases.copy(train_once(databases, "sqlite"))) as site:
        site.await_model(1)
        tab.sign_in(site, "#/nowhere")
        for address in VIEWS:
            if address != "#/operations":
                tab.visit(address)
                expect(tab.main).to_contain_text("These ratings show no progression")
                assert not re.search("An acquired taste|Gain most with experience|Tastes grow", tab.main.inner_text())
        expect(tab.links("Best liked")).to_have_count(5)
        tab.page.close()


def test_a_model_that_cannot_load_is_not_taken_for_an_empty_site(tab, databases, monkeypatch):
    def damaged(*_):
        raise DamagedSnapshot("Its checksum is wrong.")

    monkeypatch.setattr(Release, "load", damaged)
    with hosted(databases.copy(train_once(databases, "sqlite")), demo=True) as site:
        tab.open(site)
        expect(tab.main).to_contain_text("The live model could not be loaded")
        tab.page.close()


def test_the_demo_on_a_phone_in_the_dark_by_keyboard(tab, databases):
    page = tab.page
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")

    def brightness(selector, colour):
        rgb = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{colour}")
        return int(re.search(r"\d+", rgb)[0])

    with hosted(databases.copy(train_once(databases, "sqlite")), demo=True) as site:
        site.await_model(1)
        tab.open(site)
        expect(page.get_by_text("People, beers and ratings are simulated")).to_be_visible()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Try it yourself")).to_be_focused()
        page.keyboard.press("Enter")
        expect(tab.heading()).to_have_text("Try it")
        expect(tab.main).to_be_focused()
        for address in VIEWS:
            tab.visit(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
            expect(page.get_by_role("alert")).to_have_count(0)
        assert brightness("body", "backgroundColor") < 50 < 200 < brightness(".xtick text", "fill")
        tab.button("Light theme").click()
        assert brightness(".xtick text", "fill") < 50 < 200 < brightness("body", "backgroundColor")

        page.get_by_role("link", name="API").click()
        page.locator("[data-path='/access']").click()
        tab.button("Try it out").click()
        tab.button("Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"demo": true')


def test_the_papers_model_is_shown_with_levels_and_without_intervals(tab, databases):
    with hosted(databases.copy(train_once(databases, "sqlite", "paper"))) as site:
        site.await_model(1)
        tab.sign_in(site, "#/nowhere")
        for address in VIEWS:
            tab.visit(address)
            assert not re.search("no progression|95%|Confidence|clear shift|null|NaN|false", tab.main.inner_text())
        tab.visit("#/people/user-001")
        expect(tab.main).to_contain_text(f"{site.get('users', 'user-001', 'experience')['level']} of 5")
        tab.page.close()
