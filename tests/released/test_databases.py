"""A released deployment's database, under today's code."""

from contextlib import contextmanager

import httpx2
import polars as pl
import pytest

from aftertaste.transfer.importing import import_files
from tests.released.comparing import (
    assert_levels_kept,
    assert_lists_alike,
    assert_predictions_kept,
    assert_same,
    assert_shifts_kept,
)
from tests.service.deployment import site_on


@contextmanager
def opened(databases, url, key):
    """A copy of the database, served to a client that has only the key which the release made."""
    with site_on(databases.copy(url)) as site:
        site.client.headers["Authorization"] = f"Bearer {key}"
        site.await_model(2)
        yield site


@pytest.fixture
def site(databases, upgraded_url, recorded):
    with opened(databases, upgraded_url, recorded["key"]) as site:
        yield site


@pytest.fixture(scope="module", params=["2", "1"], ids=["live", "rolled back"])
def replies(request, databases, upgraded_url, recorded):
    with opened(databases, upgraded_url, recorded["key"]) as site:
        if request.param == "1":
            site.client.post("/models/rollback", json={}).raise_for_status()
            site.await_model(1)

        def ask(path):
            params = {"all": True} if path.startswith("/acquired-tastes") else {}
            return site.client.get(httpx2.URL(path).copy_merge_params(params)).raise_for_status().json()

        # A cursor is opaque, and is not promised to outlive a release.
        yield lambda group: [
            (path, ask(path), {name: old[name] for name in old if name != "next"})
            for path, old in recorded["replies"][request.param][group].items()
        ]


def test_ratings_reviews_and_items_are_whole(replies):
    for name, new, old in replies("stored"):
        assert_same(new, old, name)


def test_predictions_stay_within_a_tenth_of_a_star(replies):
    assert_predictions_kept(replies("predictions"))


def test_shifts_are_the_same_and_levels_mostly(replies):
    assert_shifts_kept(replies("levels"))
    assert_levels_kept(replies("levels"))


def test_lists_are_alike(replies):
    assert_lists_alike(replies("lists"))


def test_an_import_does_not_bring_the_erased_user_back(site, recorded):
    erased = recorded["erased"]
    ratings = pl.DataFrame([*erased, erased[0] | {"user": "newcomer"}])
    import_files(site.store, ratings)
    assert site.client.get(f"/users/{erased[0]['user']}/experience").status_code == 404
    assert site.get("users", "newcomer", "experience")["ratings"] == 1


def test_training_goes_on_from_the_stored_model(site):
    site.rate(("newcomer", "beer-01", 4))
    assert site.train() == 3
    old, new = (site.get("models", version)["metrics"] for version in (2, 3))
    assert new["progression"]
    assert new["mse"] < 1.1 * old["mse"]
