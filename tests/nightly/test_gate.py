from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training import run as training
from aftertaste.settings import Config
from aftertaste.store import models
from aftertaste.store.database import Database
from aftertaste.store.errors import Conflict
from aftertaste.store.ratings import post_ratings
from aftertaste.store.state import read_state
from aftertaste.store.users import erase_user
from aftertaste_trainer.gate import objection
from aftertaste_trainer.nightly import train_now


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


@pytest.mark.parametrize("account", ["{}", "bot {}"], ids=["old accounts", "new accounts"])
def test_a_flood_of_scrambled_ratings_is_kept_until_someone_promotes_it(trained, config, ratings, account):
    scrambled = np.random.default_rng(0).permutation([rating.rating for rating in ratings]).tolist()
    flood = [
        replace(rating, user=account.format(rating.user), rating=value, time=rating.time + 1)
        for rating, value in zip(ratings, scrambled, strict=True)
    ]
    post_ratings(trained, flood)
    for _ in range(2):  # the second night is judged against the live model too, not against the first
        run = train_now(trained, config)
        assert (run.status, read_state(trained).live_version) == ("kept", 1)
        assert "clearly above" in run.reason
    assert models.promote(trained, run.version).live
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
        ({"mse": 0.4, "variance": 1.0}, True),  # the ratings spread wider, and are explained as well as before
        ({"mse": 0.3, "validation_ratings": 20}, True),
        ({"mse": None, "se": None, "validation_ratings": None}, True),
    ],
)
def test_only_a_clearly_worse_model_is_stopped(change, passes):
    live = {"mse": 0.2, "se": 0.001, "variance": 0.5, "validation_ratings": 5_000}
    assert (objection(True, live | change, live) is None) == passes
