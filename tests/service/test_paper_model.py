"""The paper's model from training to replies: what it cannot give is null, and the rest is eq. 2."""

import polars as pl
import pytest
from click.testing import CliRunner

import aftertaste
from aftertaste.errors import AftertasteError
from aftertaste.simulation.tables import items_table, ratings_table
from aftertaste_cli.main import main
from tests.service.deployment import site_on, train_once

USER, ITEM = "user-077", "beer-003"


@pytest.fixture
def site(databases, database_kind):
    url = databases.copy(train_once(databases, database_kind, "paper"))
    with site_on(url) as opened:
        opened.await_model(1)
        yield opened
    databases.drop(url)


def assert_null(rows, *fields):
    assert {row[field] for row in rows for field in fields} == {None}


def test_what_needs_a_posterior_is_null(site):
    assert site.get("models", 1)["settings"]["model"] == "paper"
    experience = site.get("users", USER, "experience")
    assert_null([experience], "confidence", "progression", "pace", "typical_level", "chance_of_top_level")
    assert experience["level"] == experience["trajectory"][-1]["level"]
    [stored] = site.get("users", USER, "export")["levels"]
    assert (stored["level"], stored["confidence"]) == (experience["level"], None)

    experts, tastes, item = site.get("experts"), site.get("acquired-tastes", all=True), site.get("items", ITEM)
    assert_null([experts, tastes, site.get("users", USER, "grow-into")], "progression")
    assert_null(experts["users"], "confidence")
    assert_null([item, *item["curve"], *tastes["items"], *site.get("categories")["categories"]], "low", "high")
    assert_null([item, *tastes["items"]], "verdict")
    assert not site.get("acquired-tastes")["items"]
    assert tastes["items"][0]["shift"] > 0.2


def test_lists_and_predictions_are_served(site):
    listed = site.get("users", USER, "recommendations")
    best = listed["items"][0]
    predicted, unknown = site.get("users", USER, "predictions", item=[best["item"], "nothing"])["items"]
    assert predicted["by_level"][listed["level"] - 1] == pytest.approx(best["predicted_rating"])
    assert (predicted["known"], unknown["known"]) == (True, False)
    # Eq. 2 for someone with no parameters of their own is the item's curve.
    [stranger] = site.get("users", "nobody", "predictions", item=ITEM)["items"]
    assert stranger["by_level"] == pytest.approx([point["rating"] for point in site.get("items", ITEM)["curve"]])
    assert site.get("items", ITEM, "similar")["items"] and site.get("users", USER, "neighbours")["users"]


def test_the_commands_switch_models_and_export_no_confidence(site, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, "--database-url", site.settings.database_url])

    def confidences():
        assert run("export", "levels", str(tmp_path / "levels.csv")).exit_code == 0
        return pl.read_csv(tmp_path / "levels.csv")["confidence"]

    assert confidences().is_null().all()
    assert "Published model 2" in run("train").output
    assert confidences().is_not_null().all()
    assert "'bayesian' or 'paper'" in run("train", "--model", "plain").output
    assert "no progression" not in run("train", "--model", "paper").output
    assert site.get("models", 3)["settings"]["model"] == "paper"


def test_the_library_fits_saves_and_loads_it(community, tmp_path):
    tables = ratings_table(community), items_table(community)
    fitted = aftertaste.fit(*tables, scale=community.scale, model="paper")
    fitted.save(tmp_path / "model.npz")
    model = aftertaste.load(tmp_path / "model.npz")
    assert model.predict(USER, [ITEM]).equals(fitted.predict(USER, [ITEM]))
    assert_null([vars(model.experience(USER))], "confidence", "mean_level", "progression", "pace")
    assert_null(model.users().to_dicts(), "confidence")
    for frame in model.acquired_tastes(all=True), model.categories(), model.curve(ITEM):
        assert_null(frame.to_dicts(), "low", "high")
    with pytest.raises(AftertasteError, match="bayesian or paper"):
        aftertaste.fit(*tables, model="plain")
    with pytest.raises(AftertasteError, match="one class"):
        aftertaste.fit(*tables, model="paper", classes=2)
