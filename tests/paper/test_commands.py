"""`evaluate` and `report` as a user runs them, and the findings that a training run stores."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from aftertaste.charts.community import finding_figures
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.outlook.forecasts import Outlook
from aftertaste.model.settings import Settings
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.store.bulk import Community, read_community
from aftertaste.store.database import Database
from aftertaste.store.items import ItemChange, put_items
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.state import read_state
from aftertaste_cli.main import main
from aftertaste_trainer.analyses.language import Reviews
from aftertaste_trainer.analyses.nightly import nightly_findings
from aftertaste_trainer.analyses.tastes import EXTREMES, GENRES
from aftertaste_trainer.report.study import as_full_as, run_study, shuffled

SCRIPT = "<script>alert(1)</script>"
DAY = 86_400_000


def run(url, *arguments):
    return CliRunner().invoke(main, [*arguments, "--database-url", url], catch_exceptions=False)


def fill(url, ratings, scale=(1, 5), items=()):
    with Database(url, scale=Scale(*scale)) as database:
        post_ratings(database, ratings)
        put_items(database, items)
    return url


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """Simulated, on a scale of 20. Reviews grow longer with the true level, and `look` is the same for every rating."""
    c = simulate(users=120, items=80, ratings=6_000, pace=9, shift=1.2, quality_share=0.5, scale=Scale(4, 20))
    t = c.timelines
    ratings = [
        Rating(c.user_ids[user], c.item_ids[item], rating, time, {"look": 12.0}, "malt " * 3 * level, level, 5)
        for user, item, rating, time, level in zip(
            *map(np.ndarray.tolist, (t.user, t.item, t.rating, t.time, c.level)), strict=True
        )
    ]
    items = [ItemChange(id, SCRIPT, [style + SCRIPT]) for id, style in zip(c.item_ids, c.item_styles, strict=True)]
    return fill(f"sqlite:///{tmp_path_factory.mktemp('paper')}/ratings.db", ratings, (4, 20), items)


@pytest.mark.parametrize("options", [[], ["--split", "random", "--solver", "lbfgs"]])
def test_evaluate_prints_plain_numbers_on_a_scale_of_five(deployment, options):
    result = json.loads(run(deployment, "evaluate", "--json", "--min-ratings", "30", *options).stdout)
    assert list(result["mse"]) == list(result["se"]) == ["lf", "a", "b", "c", "d", "served"]
    # The planted noise has a variance of 0.16 on that scale.
    assert all(0.12 < mse < 0.45 for mse in result["mse"].values())
    assert result["mse"]["served"] < result["mse"]["lf"]
    gain = result["benefit"]["d_over_lf"]
    assert 0 < gain["low"] < gain["value"] < gain["high"]
    with Database(deployment) as database:
        assert read_state(database).live_version is None


def test_evaluate_on_an_aspect(deployment):
    assert re.search(r"\(d\) user at learned rate +0\.0000", run(deployment, "evaluate", "--aspect", "look").stdout)
    unknown = run(deployment, "evaluate", "--aspect", "taste")
    assert unknown.exit_code == 1
    assert "look" in unknown.stderr


def test_the_report_finds_what_was_planted_and_names_nobody(deployment, tmp_path):
    out = tmp_path / "report.html"
    options = ("--shuffles", "4", "--min-ratings", "37", "--json")
    result = json.loads(run(deployment, "report", "--out", str(out), *options).stdout)
    outcomes = {verdict["claim"]: verdict["outcome"] for verdict in result["verdicts"]}
    assert outcomes["Experts write longer reviews."] == outcomes["Experts' reviews are found more helpful."] == "holds"
    assert outcomes["Experts use fewer personal pronouns."] == "undecidable"

    page = out.read_text("utf-8")
    for part in ("Table 1", "Figure 2", "Table 4", "Figure 4", "Figure 5", "Figure 6", "Figures 1 and 7", "Table 5"):
        assert f"({part})</h2>" in page
    assert page.count("<figure>") >= 12
    with Database(deployment) as database:
        assert f"Of the {(read_community(database).timelines.counts >= 37).sum()} people with at least 37" in page
    assert SCRIPT not in page
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"user-\d", page)


@pytest.mark.parametrize("shift", [0.0, 1.0])
def test_acquired_tastes_hold_only_where_they_were_planted(shift):
    c = simulate(users=200, items=80, ratings=8_000, pace=9, shift=shift, quality_share=0.5, stuck=0, experienced=0)
    community = Community(c.timelines, c.categories, c.item_names, c.scale)
    study = run_study(community, Reviews.of([], c.timelines), Settings(), shuffles=4)
    outcomes = {verdict.claim: verdict.outcome for verdict in study.all_verdicts()}
    assert {outcomes[EXTREMES.text], outcomes[GENRES.text]} == {"holds" if shift else "undecidable"}


def test_a_shuffled_copy_keeps_who_rated_what_and_when_they_were_active():
    timelines = Timelines.of([0] * 9 + [1] * 9, range(18), np.arange(18) / 4, range(18), 2, 18)
    copy, place = shuffled(timelines, 1)
    assert copy.item.tolist() != timelines.item.tolist()
    assert (copy.time == timelines.time).all()
    for column in ("user", "item", "rating"):
        assert (getattr(copy, column)[place] == getattr(timelines, column)).all()


def test_a_control_has_as_many_experts_as_the_real_order():
    timelines = Timelines.of([0] * 4 + [1] * 4, range(8), [3] * 8, range(8), 2, 8)
    real, expected = np.array([1, 1, 1, 1, 1, 2, 3, 3], np.int8), np.array([1, 1.1, 1.6, 1.7, 1, 1.2, 1.3, 1.5])
    assert as_full_as(real, timelines, expected).tolist() == [1, 1, 3, 3, 1, 1, 1, 2]


@pytest.mark.parametrize(
    "ratings",
    [
        [Rating("a", "x", 3, 0), Rating("b", "x", 4, 0)],
        [Rating(f"u{user}", f"i{item}", 4, DAY) for user in range(12) for item in range(12)],
    ],
    ids=["two ratings", "all alike at one time"],
)
def test_a_report_on_too_little_says_so(sqlite_url, tmp_path, ratings):
    result = run(fill(sqlite_url, ratings), "report", "--out", str(tmp_path / "r.html"), "--shuffles", "3", "--json")
    assert {verdict["outcome"] for verdict in json.loads(result.stdout)["verdicts"]} == {"undecidable"}
    assert (tmp_path / "r.html").read_text("utf-8").count("<p>Too little data") >= 6


def test_failures_are_explained_and_keep_an_earlier_report(sqlite_url, tmp_path):
    (out := tmp_path / "report.html").write_text("earlier")
    assert "no ratings" in run(sqlite_url, "report", "--out", str(out)).stderr
    assert out.read_text() == "earlier"
    assert "Cannot write" in run(sqlite_url, "report", "--out", str(tmp_path / "missing" / "r.html")).stderr
    assert "no ratings" in run(sqlite_url, "evaluate").stderr


def test_nightly_findings_are_json_that_the_dashboard_and_service_can_use():
    c = simulate(users=300, items=100, ratings=12_000, pace=9, shift=1.0)
    training = train(c.timelines, c.categories, c.scale)
    findings = json.loads(json.dumps(nightly_findings(c.timelines, training), allow_nan=False))
    assert sum(findings["people_per_level"]["table"]["people"]) == 300
    for name in ("progression", "agreement", "retention"):
        assert finding_figures(name, findings[name])
        assert findings[name]["claim"] and "shuffled" in findings[name]["caveat"]

    outlook, model = Outlook.from_json(findings["outlook"]), training.snapshot.model
    assert outlook.reach_top.auc > outlook.reach_top.activity_auc
    now, seasoned = int(c.timelines.time.max()), np.flatnonzero(c.timelines.counts >= 30)
    pace = np.array([outlook.of(model.infer_user(c.timelines.history(user)), now).pace for user in seasoned])
    assert pace[c.final_level[seasoned] == 1].mean() < 0.25 < 0.5 < pace[c.final_level[seasoned] == 5].mean()
