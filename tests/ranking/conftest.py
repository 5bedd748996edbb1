from types import SimpleNamespace

import pytest

from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY
from tests.service.deployment import community, site, trained_url  # noqa: F401


@pytest.fixture(scope="session")
def trained():
    """A simulated community with more items than a shortlist holds, and its model."""
    truth = simulate(users=500, items=600, ratings=40_000, seed=3)
    training = train(truth.timelines, truth.categories, truth.scale)
    model, ranker = training.snapshot.model, training.snapshot.ranker
    return SimpleNamespace(
        truth=truth,
        paths=training.paths,
        model=model,
        ranker=ranker,
        now=int(truth.timelines.time.max()) + DAY,
        taste=lambda user, at=None: model.infer_user(truth.timelines.history(user).as_of(at)),
    )
