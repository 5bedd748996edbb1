import numpy as np
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import Settings
from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate


def test_any_number_of_threads_gives_the_same_snapshot():
    c = simulate(users=500, items=300, ratings=40_000)
    one, three = (
        train(c.timelines, c.categories, c.scale, Settings(threads=n), names=c.item_names).snapshot.to_arrays()
        for n in (1, 3)
    )
    assert one.keys() == three.keys()
    assert [name for name in one if not np.array_equal(one[name], three[name])] == []


def test_a_snapshot_is_plain_numbers_and_gives_the_same_predictions():
    c = simulate(users=100, items=80, ratings=4_000)
    snapshot = train(c.timelines, c.categories, c.scale).snapshot
    arrays = snapshot.to_arrays()
    assert {array.dtype.kind for array in arrays.values()} <= set("fiub")
    assert arrays["model.knowledge.items.by_level"].shape[:2] == (81, 5)
    items, history = np.arange(-1, 81, dtype=np.int32), c.timelines.history(1)
    before, after = (
        m.by_level(m.infer_user(history), items, 0) for m in (snapshot.model, Snapshot.from_arrays(arrays).model)
    )
    assert np.array_equal(before, after)


@pytest.mark.parametrize(
    ("users", "items", "ratings", "times"),
    [
        (2, 2, "varied", "varied"),
        (30, 20, "all 4", "varied"),
        (30, 20, "varied", "one"),
        (1, 300, "varied", "varied"),
        (300, 1, "varied", "varied"),
    ],
)
def test_degenerate_communities_give_a_finite_model(users, items, ratings, times):
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(users * items), items)
    rating = rng.integers(1, 6, len(user)) if ratings == "varied" else np.full(len(user), 4)
    time = rng.integers(0, 10**12, len(user)) if times == "varied" else np.zeros(len(user))
    timelines = Timelines.of(user, item, rating, time, users + 1, items + 1)
    snapshot = train(timelines, Categories.none(items + 1), Scale(1, 5)).snapshot
    assert snapshot.finite and not snapshot.model.progression
    for history in (timelines.history(0), History.empty()):
        predicted = snapshot.model.predict(
            snapshot.model.infer_user(history), np.arange(items + 1, dtype=np.int32), 10**12
        )
        assert predicted == pytest.approx(rating.mean(), abs=0.01 if ratings == "all 4" else 2.5)


def test_one_rating_is_refused_with_the_reason():
    with pytest.raises(AftertasteError, match="at least 2 ratings"):
        train(Timelines.of([0], [0], [4], [0], 1, 1), Categories.none(1), Scale(1, 5))


@pytest.mark.parametrize("settings", [Settings(levels=1, factors=0), Settings(levels=2, factors=3)])
def test_other_numbers_of_levels_and_factors_train(settings):
    c = simulate(users=200, items=100, ratings=10_000)
    training = train(c.timelines, c.categories, c.scale, settings)
    assert training.paths.level.max() == settings.levels
    assert training.validation.mse < 0.75 * c.timelines.rating.var()
