from dataclasses import replace
from itertools import batched

import numpy as np
import pytest

from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training import run as training
from aftertaste.settings import Config
from aftertaste.simulation.community import simulate
from aftertaste.store import models
from aftertaste.store.database import Database
from aftertaste.store.errors import Conflict
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.state import read_state
from aftertaste.store.users import erase_user
from aftertaste.values import DAY
from aftertaste_cli.records import describe_fit
from aftertaste_trainer.gate import below_baseline
from aftertaste_trainer.nightly import train_now
from tests.service.deployment import load


@pytest.fixture(scope="session")
def database_kind():
    """The gate reads the same numbers from either database."""
    return "sqlite"


def test_normal_growth_passes(sqlite_url, community, ratings):
    since = 0
    with Database(sqlite_url, scale=community.scale) as database:
        for until in np.quantile(community.timelines.time, [0.5, 0.7, 0.99, 1]):
            post_ratings(database, [rating for rating in ratings if since < rating.time <= until])
            run, since = train_now(database, Config()), until
            assert run.status == "published", run.reason
    assert run.metrics["validation_ratings"] >= 100, "too few for the gate to have judged"


def test_erasing_the_heaviest_raters_passes(trained, config, community):
    for user in np.argsort(community.timelines.counts)[-3:]:
        erase_user(trained, community.user_ids[user])
    assert train_now(trained, config).status == "published"


def test_a_model_that_is_not_finite_can_never_go_live(trained, config, monkeypatch):
    def train(*args, real=training.train, **options):
        fitted = real(*args, **options)
        arrays = fitted.snapshot.to_arrays()
        largest = max((name for name in arrays if arrays[name].dtype.kind == "f"), key=lambda name: arrays[name].size)
        return replace(fitted, snapshot=Snapshot.from_arrays(arrays | {largest: np.full_like(arrays[largest], np.nan)}))

    monkeypatch.setattr(training, "train", train)
    run = train_now(trained, config)
    assert (run.status, run.reason) == ("kept", "The model is not finite.")
    with pytest.raises(Conflict, match="not finite"):
        models.promote(trained, run.version)


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"mse": 0.3}, False),
        ({"mse": 0.21, "se": 0}, True),  # certain, but small
        ({"mse": 0.3, "se": 0.05}, True),  # large, but within noise
        ({"mse": 0.6, "flat_mse": 0.62}, True),  # the site's ratings are harder to predict
        ({"mse": 0.3, "validation_ratings": 20}, True),
        ({"mse": None, "se": None, "flat_mse": None, "validation_ratings": None}, True),
    ],
)
def test_only_a_model_clearly_worse_than_its_baseline_is_stopped(change, passes):
    level = {"mse": 0.2, "flat_mse": 0.2, "se": 0.001, "validation_ratings": 5_000}
    assert (below_baseline(level | change) is None) == passes


def test_a_model_worse_than_its_baseline_is_published_only_if_it_is_the_first(sqlite_url, community, monkeypatch):
    def train(*args, real=training.train, **options):
        fitted = real(*args, **options)
        return replace(fitted, validation=replace(fitted.validation, mse=2 * fitted.validation.flat_mse))

    monkeypatch.setattr(training, "train", train)
    with Database(sqlite_url, scale=community.scale) as database:
        load(database, community)
        first, second = train_now(database, Config()), train_now(database, Config())
    assert (first.status, second.status) == ("published", "kept")
    assert "flat model" in second.reason


def test_growth_into_a_noisier_field_is_published_every_night(trained, config):
    films = simulate(users=100, items=100, ratings=4_000, seed=2, noise=1.0).timelines
    columns = zip(films.user.tolist(), films.item.tolist(), films.rating.tolist(), films.time.tolist(), strict=True)
    added = [Rating(f"viewer-{user}", f"film-{item}", round(rating, 4), time) for user, item, rating, time in columns]
    for night in batched(added, len(added) // 2 + 1, strict=False):
        post_ratings(trained, night)
        run = train_now(trained, config)
        assert (run.status, run.reason) == ("published", None)
    assert run.metrics["mse"] > 1.5 * models.get_model(trained, 1).metrics["mse"]


@pytest.mark.parametrize("arrivals", [0, 1_000])
def test_a_fit_that_validates_well_but_serves_badly_is_kept(sqlite_url, community, ratings, monkeypatch, arrivals):
    def train(timelines, *args, real=training.train, **options):
        mixed_up = replace(timelines, rating=np.random.default_rng(0).permutation(timelines.rating))
        return replace(real(timelines, *args, **options), snapshot=real(mixed_up, *args).snapshot)

    in_order = sorted(ratings, key=lambda rating: rating.time)
    with Database(sqlite_url, scale=community.scale) as database:
        post_ratings(database, in_order[:-1_000])
        train_now(database, Config())
        post_ratings(database, in_order[-1_000:][:arrivals])
        monkeypatch.setattr(training, "train", train)
        run = train_now(database, Config())
        assert (run.status, read_state(database).live_version) == ("kept", 1)
        assert models.promote(database, run.version).live
    assert ("arrived since" if arrivals else "earlier ratings") in run.reason


def test_a_run_scores_the_live_model_on_new_ratings_as_the_service_predicted_them(site, community):
    assert site.get("runs", 1)["metrics"]["new_ratings"] is None
    last, errors = int(community.timelines.time.max()), []
    # Backdated into a member's history, where it cannot be told from the ratings that the model saw.
    site.client.put("/items/old", json={})
    site.rate((community.user_ids[5], "old", 1, int(community.timelines.time.min())))
    for n, user in enumerate(["newcomer"] * 3 + community.user_ids[:3]):
        [item], time = site.listed("users", user, "recommendations", limit=1), last + (n + 1) * DAY
        [predicted] = site.get("users", user, "predictions", item=item, at=time)["items"]
        site.rate((user, item, 1 + n % 5, time))
        errors.append((predicted["predicted_rating"] - 1 - n % 5) ** 2)
    site.train()
    found = site.get("runs", 2)["metrics"]["new_ratings"]
    assert (found["version"], found["mse"]) == (1, pytest.approx(np.mean(errors), rel=1e-3))
    assert f"aftertaste_new_ratings_mse {found['mse']}" in site.client.get("/metrics").text
    assert f"Model 1 had MSE {found['mse']:.4g}" in describe_fit(site.get("models", 2)["metrics"])
