"""The dashboard as people use it, in Chromium. What it shows is checked against the public API."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from aftertaste.model.served.model import BayesianModel
from aftertaste.queries.engine import Release
from aftertaste.store.errors import DamagedSnapshot
from aftertaste.store.keys import create_key, revoke_key
from aftertaste.store.tokens import Origin, sign, signing_key
from aftertaste.values import DAY, HOUR, now
from tests.dashboard.browsing import MARKS, VIEWS, hosted, names
from tests.service.deployment import KEY, path, train_once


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

    with tab.refused(401):
        revoke_key(trained.store, key.id)
        tab.visit("#/community")
        expect(tab.heading()).to_have_text("Sign in")
    expect(page.get_by_role("alert")).to_contain_text("your key has been revoked")

    page.get_by_label("Stay signed in").check()
    tab.type_key(KEY)
    expect(tab.heading()).to_have_text("Community")
    assert page.evaluate("Object.values(localStorage)") == [KEY]
    tab.button("Sign out").click()
    expect(tab.heading()).to_have_text("Sign in")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_the_overview_and_the_community_show_what_the_api_says(tab, trained):
    trained.post("items", items=[{"item": "unrated"}])
    page, status = tab.page, trained.get("status")
    tab.sign_in(trained, "#/results")
    assert not any(request.endswith("charts.js") for request in tab.requests)

    tab.visit("#/")
    expect(tab.heading()).to_have_text("Tastes change with experience")
    acquired = trained.listed("acquired-tastes", limit=1000)
    expect(tab.main).to_contain_text(f"{len(acquired)} items are acquired tastes")
    expect(tab.card("The live model")).to_contain_text(f"{status['model']['metrics']['flat_mse']:#.3g}")
    assert status["rated_items"] < status["items"]
    expect(tab.card("The live model")).to_contain_text(f"on {status['rated_items']} items")
    drawn = tab.card("People per level").locator("drawn-figure").evaluate("e => e.data[0].y")
    assert drawn == status["people_per_level"]

    with tab.refused(404):
        tab.visit("#/people/nobody")
        expect(page.get_by_role("alert")).to_contain_text("'nobody'")
    tab.visit("#/nowhere")
    expect(tab.heading()).to_have_text("There is no such view")

    with tab.refused(503):
        page.route("**/dashboard/community", lambda route: route.fulfill(status=503, body="Down"), times=1)
        tab.visit("#/community")
    tab.button("Try again").click()
    for title in ("How long the levels take", "Agreement between people", "Who stays and who leaves"):
        expect(tab.card(title)).to_contain_text("The paper found")
    expect(tab.main).to_be_focused()
    expect(tab.card("Agreement between people").locator(MARKS).first).to_be_visible()


def test_an_open_page_says_when_the_server_has_gone_and_when_it_is_back(tab, sqlite_url):
    outage = tab.page.get_by_label("The server", exact=True)
    with hosted(sqlite_url) as site:
        tab.sign_in(site, "#/results")
    expect(outage).to_contain_text("The server is not answering")
    with hosted(sqlite_url, port=site.client.base_url.port):
        expect(outage).to_be_empty()
        tab.page.close()
    tab.faults[:] = [fault for fault in tab.faults if "ERR_CONNECTION" not in fault]


def test_a_visitor_rates_and_nothing_is_stored(tab, deployed):
    page, before = tab.page, deployed.get("status")["ratings"]
    standing, offered = page.locator(".standing"), tab.links("Your ratings")
    tab.sign_in(deployed, "#/try")
    expect(standing).to_contain_text("No ratings yet")
    expect(offered).to_have_text(names(deployed.get("onboarding", limit=8)))

    levels = []
    for preset in ("Rate like a beginner", "Rate like an expert"):
        tab.button(preset).click()
        tab.settle()
        levels.append(int(re.search(r"Level (\d)", standing.inner_text())[1]))
    assert levels[0] < levels[1]

    tab.button("Start again").click()
    expect(standing).to_contain_text("No ratings yet")
    first = deployed.post("visitors", "recommendations", ratings=[])["items"][0]
    page.get_by_label("Find something you know").fill(first["name"])
    expect(offered).to_have_text([first["name"]])
    answer = page.get_by_label(f"Your rating of {first['name']}", exact=True)
    answer.select_option("4.5")
    wanted = names(deployed.post("visitors", "recommendations", ratings=[{"item": first["item"], "rating": 4.5}]))
    assert first["name"] not in wanted
    expect(tab.links("Your list")).to_have_text(wanted)

    tab.button(f"Not interested in {wanted[0]}").click()
    expect(tab.button(f"Bring back {wanted[0]}")).to_be_visible()
    page.reload()
    expect(answer).to_have_value("4.5")
    expect(tab.links("Your list")).to_have_count(10)
    assert wanted[0] not in tab.links("Your list").all_inner_texts()
    tab.button(f"Bring back {wanted[0]}").click()
    expect(tab.links("Your list")).to_have_text(wanted)
    tab.button(f"Remove your rating of {first['name']}").click()
    expect(standing).to_contain_text("No ratings yet")
    assert deployed.get("status")["ratings"] == before


def test_results_set_each_placement_against_its_control_group(tab, deployed):
    tab.sign_in(deployed, "#/results")
    expect(tab.main).to_contain_text("No list has been reported as shown")
    expect(tab.main).to_contain_text("No run has found new ratings yet")

    shown_at, rows = now() - 10 * DAY, []
    for placement, control, members, viewing in ("home", False, 60, 45), ("home", True, 60, 15), ("email", False, 4, 1):
        token = sign(signing_key(deployed.store), Origin(placement, 1, control))
        users = [f"{placement}-{control}-{n}" for n in range(members)]
        rows += [(user, "beer-001", "shown", shown_at, token) for user in users]
        rows += [(user, "beer-001", "viewed", shown_at + HOUR) for user in users[:viewing]]
    deployed.report(*rows)
    for night in range(2):
        deployed.rate(*[(f"user-{n:03}", f"beer-{150 + night}", 3) for n in range(1, 21)])
        deployed.train()

    tab.page.reload()
    expect(tab.card("home")).to_contain_text("60 showings to 60 members")
    viewed, tried, *_ = tab.rows("Results of home")
    assert [cell.split("\n")[0] for cell in viewed] == ["Viewed", "75%", "25%", "+200%", "Better"]
    assert tried[-2:] == ["–", "Too little data"]
    expect(tab.card("email")).to_contain_text("too few to tell")
    expect(tab.card("email")).to_contain_text("With no control group")
    nights = [run["metrics"]["new_ratings"] for run in deployed.get("runs")["runs"][:2]]
    assert [(row[1], row[3].split()[0]) for row in tab.rows("Accuracy on new ratings")] == [
        (f"Version {night['version']}", f"{night['mse']:#.3g}") for night in nights
    ]
    expect(tab.page.locator(MARKS)).to_have_count(4)
    tab.page.set_viewport_size({"width": 340, "height": 700})
    assert tab.cut_numbers() == []
    tab.page.get_by_label("Lists shown").select_option("7")
    expect(tab.main).to_contain_text("No list was reported as shown in that time")


def test_users_text_stays_text(tab, trained):
    texts = ["<script>alert(1)</script>", "=1+1", "<img src=x onerror=alert(2)>", '<a href="x">a</a> & %{x}']
    for number, item in enumerate(trained.listed("items", limit=1000)):
        text = texts[number % len(texts)]
        fields = {"name": text, "categories": [text], "attributes": {"note": texts[number % 3]}}
        assert trained.client.put(path("items", item), json=fields).is_success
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
    tab.page.locator("drawn-figure").scroll_into_view_if_needed()
    tab.page.locator(MARKS).last.hover(force=True)
    expect(tab.page.locator(".hovertext")).to_contain_text(texts[0])

    tab.visit(f"#/people?q={quote(odd)}")
    tab.links("Find a person").click()
    expect(tab.heading()).to_have_text(odd)
    expect(tab.page.locator(MARKS)).to_have_count(2)
    tab.visit(f"#/tastes?q={quote(odd)}")
    tab.links("Items").click()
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
            if address not in ("#/operations", "#/results"):
                tab.visit(address)
                expect(tab.main).to_contain_text("These ratings show no progression")
                assert not re.search(r"Verdict|Shift|Experts|Level \d|outgrown|Tastes change", tab.main.inner_text())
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
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Try it yourself")).to_be_focused()
        page.keyboard.press("Enter")
        expect(tab.heading()).to_have_text("Try it")
        expect(tab.main).to_be_focused()
        for address in VIEWS:
            tab.visit(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
            assert tab.cut_numbers() == [], address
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
            assert not re.search(
                "no progression|95%|Verdict|clear shift|null|NaN|false|undefined", tab.main.inner_text()
            )
        tab.visit("#/people/user-001")
        expect(tab.main).to_contain_text(f"{site.get('users', 'user-001', 'experience')['level']} of 5")
        tab.page.close()
