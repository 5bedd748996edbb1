"""The figures: valid for Plotly, safe with users' text, and drawn by a real browser under the page's strict policy."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import plotly.graph_objects as go
import pytest

from aftertaste.charts import basic, people, runs, tastes
from aftertaste.charts.community import finding_figures
from aftertaste.charts.page import Section, Table, Verdict, render_page
from aftertaste.charts.style import MOST_MARKS, thin

SCRIPT = "</script><script>alert(1)</script>"
LINK = '<a href="x">y</a>'
NAMES = [SCRIPT, LINK, "=1+1"]
TIMES = [0, 10**11, 10**12]


def every_figure():
    curve = {"low": [1, 1], "high": [3, 3]}
    tables = {
        "progression": {"group": ["a", "a", "b"], "level": [1, 2, 1], "days": [1, 2, 3], "ratings": [4, 5, 6]},
        "agreement": {"experience": [1, 2], "variance": [2, None], "shuffled_variance": [2, 2], **curve},
        "retention": {"first": [10, 10], "group": ["a", "b"], "rating": [1, 1], "level": [2, 2], **curve},
    }
    return [
        tastes.taste_map([3, 4, 2], [0, 1, -1], [5, 6, 7], NAMES, [LINK, "", SCRIPT], NAMES, [True, False, False]),
        tastes.item_curve([3, 4], [2, 3], [4, 5], [3, 3]),
        tastes.shift_intervals(NAMES, [1, 0, -1], [0, -1, -2], [2, 1, 0]),
        people.people_per_level([3, 2, 1]),
        people.by_level([1, float("nan")], LINK, [0.1, 0.1]),
        people.journey_figure(TIMES, [1, 2, 3], NAMES, [1, 1, 7], 7),
        people.timelines([1, 1, 2], [1, 2, 1], TIMES, TIMES, 2),
        runs.run_errors(TIMES, [0.1, None, 0.2], [0.3, None, 0.3]),
        basic.bars(NAMES, {LINK: [1, 2, 3], SCRIPT: [3, 2, 1]}, LINK, SCRIPT, horizontal=True),
        basic.lines([1, 2], {LINK: [1, 2], SCRIPT: [2, 1]}, LINK, SCRIPT),
        basic.heatmap([[1, 2, 3]] * 3, NAMES, NAMES, LINK),
        *(figure for name, table in tables.items() for figure in finding_figures(name, {"table": table})),
    ]


def test_figures_are_json_that_plotly_accepts():
    for figure in every_figure():
        # Its validator knows no light-dark(), which draw.js resolves first.
        go.Figure(json.loads(re.sub(r"light-dark\(.*?\)|#00000000", "black", json.dumps(figure, allow_nan=False))))


def test_thinning_keeps_outliers_and_the_most_rated():
    rng = np.random.default_rng(0)
    x, y, weight = rng.normal(size=(3, 110_000))
    x[7], y[7], weight[7] = 9, 9, -9
    kept = thin(x, y, weight)
    assert MOST_MARKS / 2 < len(kept) <= MOST_MARKS
    assert {7, weight.argmax()} <= set(kept)
    assert len(thin(np.ones(10_000), np.ones(10_000))) == 1
    assert thin([1, 1], [2, 2]).tolist() == [0, 1]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_page_draws_in_chromium_and_users_text_stays_text(tmp_path):
    from playwright.sync_api import sync_playwright

    figures, table = every_figure(), Table(LINK, {"name": NAMES, "shift": np.array([-1.5, np.nan, 2])})
    section = Section(SCRIPT, [SCRIPT], figures, [table], [Verdict(SCRIPT, "holds", LINK)])
    (tmp_path / "page.html").write_text(render_page(SCRIPT, LINK, [section]), "utf-8")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, events = browser.new_page(), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request))
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("body[data-drawn]")

        assert page.locator("figure .cartesianlayer").count() == len(figures)
        assert page.locator("figure a, td *").count() == 0
        assert page.locator("td").first.inner_text() == SCRIPT
        assert LINK in page.locator(".legendtext").all_text_contents()
        page.locator("figure .point").first.hover(force=True)
        assert LINK in page.wait_for_selector(".hovertext").text_content()

        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_selector('.xtick text[style*="rgb(230, 232, 238)"][style*="11px"]')
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        download = page.locator("a[download]").get_attribute("href").partition(",")[2]
        assert events == []

    rows = list(csv.reader(io.StringIO(base64.b64decode(download).decode("utf-8-sig"))))
    assert rows == [["name", "shift"], [SCRIPT, "-1.5"], [LINK, ""], ["'=1+1", "2.0"]]
