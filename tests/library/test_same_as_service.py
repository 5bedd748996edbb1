import pytest

import aftertaste
from aftertaste.simulation.tables import items_table, ratings_table
from tests.service.deployment import site_on, small_community, train_once

AT = "2023-06-01T00:00:00Z"


@pytest.fixture(scope="module")
def site(databases):
    url = databases.copy(train_once(databases, "sqlite"))
    with site_on(url) as opened:
        opened.await_model(1)
        yield opened
    databases.drop(url)


@pytest.fixture(scope="module")
def model():
    community = small_community()
    return aftertaste.fit(ratings_table(community), items_table(community), scale=community.scale)


def assert_same(frame, rows, *fields):
    assert len(rows) > 0
    for field in fields:
        assert frame[field].to_list() == pytest.approx([row[field] for row in rows], abs=1e-6), field


@pytest.mark.parametrize("user", ["user-001", "user-077", "nobody"])
def test_lists_and_predictions(site, model, user):
    listed = site.get("users", user, "recommendations", at=AT)["items"]
    assert_same(model.recommend(user, at=AT), listed, "item", "name", "score", "predicted_rating", "reason")
    items = ["beer-003", "nothing", "beer-150"]
    predicted = site.get("users", user, "predictions", item=items, at=AT)["items"]
    assert_same(model.predict(user, items, at=AT), predicted, "predicted_rating", "known")


def test_experience(site, model):
    served, ours = site.get("users", "user-077", "experience"), model.experience("user-077")
    for field in "level", "confidence", "ratings", "progression", "pace", "chance_of_top_level", "risk_of_leaving":
        assert getattr(ours, field) == pytest.approx(served[field]), field
    assert_same(ours.trajectory, served["trajectory"], "level", "ratings")


def test_acquired_tastes(site, model):
    served = site.get("acquired-tastes", direction="beginners")["items"]
    assert_same(
        model.acquired_tastes("beginners"),
        served,
        "item",
        "shift",
        "low",
        "high",
        "ratings",
        "mean_rating",
        "verdict",
        "beginner_rating",
        "expert_rating",
    )
    assert_same(model.categories(), site.get("categories")["categories"], "category", "shift", "items")


def test_growth(site, model):
    beginner = model.users(at=AT).sort("level", "user")["user"][0]
    later = site.get("users", beginner, "grow-into", at=AT)["items"]
    assert_same(model.grow_into(beginner, at=AT), later, "item", "level", "predicted_rating", "predicted_at_level")
    steps = site.get("users", beginner, "path", to=later[0]["item"], at=AT)["steps"]
    assert_same(model.path_to(beginner, later[0]["item"], at=AT), steps, "item", "level")
