"""Finding a person, and their journey."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from aftertaste.values import DAY, SECOND, now
from tests.dashboard.browsing import MARKS, names


def test_finding_a_person_and_following_their_journey(tab, deployed):
    page, everyone = tab.page, deployed.get("users", limit=1000)["users"]
    matches = sorted((row for row in everyone if "-0" in row["user"]), key=lambda row: -row["ratings"])
    tab.sign_in(deployed, "#/people")
    page.get_by_label("Search by id").fill("-0")
    expect(tab.card("Find a person")).to_contain_text(f"13 of {len(matches)}")
    tab.button("Show more").click()
    assert [int(row[2]) for row in tab.rows("People")] == [row["ratings"] for row in matches[:39]]

    user = next(
        row["user"]
        for row in everyone
        if row["level"] in (3, 4) and deployed.get("users", row["user"], "journey")["outgrown"]
    )
    page.get_by_label("Search by id").fill(user)
    expect(tab.links("Find a person")).to_have_text([user])
    tab.links("Find a person").click()
    experience, timeline = (deployed.get("users", user, part) for part in ("experience", "timeline"))
    expect(page.get_by_label("Standing")).to_contain_text(f"{experience['level']} of 5")
    expect(page.locator(MARKS)).to_have_count(experience["ratings"])
    stages = page.locator(".stages > li")
    expect(stages).to_contain_text(
        [f"Level {each['level']}{each['ratings']} rating" for each in experience["trajectory"]]
    )
    latest = [row for row in timeline["ratings"] if row["level"] == experience["level"]]
    styles = Counter(deployed.get("items", row["item"])["categories"][0] for row in latest)
    expect(stages.last.locator(".value").first).to_contain_text(f"{max(styles.values())} time")
    loved = stages.last.get_by_role("link").first.inner_text()
    assert next(row["rating"] for row in latest if row["name"] == loved) == max(row["rating"] for row in latest)

    earlier = {row["name"] for row in timeline["ratings"] if row["level"] < experience["level"] and row["rating"] >= 3}
    outgrown = set(names(deployed.get("acquired-tastes", direction="beginners", min_ratings=0, limit=1000)))
    assert set() < set(tab.links("What they have outgrown").all_inner_texts()) <= earlier & outgrown
    growing = names(deployed.get("users", user, "grow-into", limit=5))
    expect(page.get_by_label("Predicted to gain").get_by_role("link")).to_have_text(growing)
    assert not set(tab.links("What is next").all_inner_texts()) & {row["name"] for row in timeline["ratings"]}

    expect(tab.links("Recommendations")).to_have_text(names(deployed.get("users", user, "recommendations")))
    page.get_by_role("radio", checked=True).press("ArrowLeft")
    as_lower = names(deployed.get("users", user, "recommendations", level=experience["level"] - 1))
    expect(tab.card("Recommendations")).to_contain_text(f"if they were at level {experience['level'] - 1}")
    page.reload()
    expect(tab.links("Recommendations")).to_have_text(as_lower)

    acquired = deployed.get("acquired-tastes")["items"][0]
    tab.visit(f"#/items/{acquired['item']}?person={user}")
    expect(tab.card("Rating by level")).to_contain_text("This person")
    expect(tab.card("A way there")).to_be_visible()
    deployed.client.delete(f"/users/{user}")
    page.reload()
    expect(tab.main).to_contain_text("Nothing is held about the person in this link")
    tab.settle()
    expect(tab.main).not_to_contain_text("This person")


def test_journeys_of_no_rating_one_rating_one_sitting_and_eight_years(tab, trained):
    page, start = tab.page, now() - 3000 * DAY
    items = [*trained.listed("items", limit=1000), *(f"new-{n}" for n in range(2000))]
    trained.report(("browser", items[0], "viewed"))
    trained.rate(("once", items[0], 1.5, start))
    trained.rate(*[("sitting", item, 1 + n % 5, start + n * SECOND) for n, item in enumerate(items[:232])])
    trained.rate(*[("years", item, 1 + n % 5, start + n * 3 * DAY // 2) for n, item in enumerate(items[:2000])])

    def axis():
        return page.locator("drawn-figure").evaluate("e => [e._fullLayout.xaxis.type, ...e._fullLayout.xaxis._rl]")

    tab.sign_in(trained, "#/people/browser")
    expect(tab.main).to_contain_text("No ratings yet, only events")
    tab.visit("#/people/once")
    expect(page.get_by_label("Standing")).to_contain_text("1 of 5")
    expect(tab.links("Their journey")).to_have_text([trained.get("items", items[0])["name"]])
    expect(page.locator("drawn-figure")).to_have_count(0)

    tab.visit("#/people/sitting")
    expect(page.locator(MARKS)).to_have_count(232)
    assert axis() == ["linear", pytest.approx(1, abs=30), pytest.approx(232, abs=30)]
    tab.visit("#/people/years")
    expect(page.locator(MARKS)).to_have_count(2000)
    assert axis() == ["date", pytest.approx(start, abs=300 * DAY), pytest.approx(now(), abs=300 * DAY)]
