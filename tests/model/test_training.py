import numpy as np
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import ModelKind, Settings, Term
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


@pytest.mark.parametrize("kind", ModelKind)
def test_a_snapshot_is_plain_numbers_and_gives_the_same_predictions(kind):
    c = simulate(users=100, items=80, ratings=4_000)
    snapshot = train(c.timelines, c.categories, c.scale, Settings(model=kind)).snapshot
    arrays = snapshot.to_arrays()
    assert {array.dtype.kind for array in arrays.values()} <= set("fiub")
    assert (81, 5, 8) in {array.shape for array in arrays.values()}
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
@pytest.mark.parametrize("kind", ModelKind)
def test_degenerate_communities_give_a_finite_model(users, items, ratings, times, kind):
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(users * items), items)
    rating = rng.integers(1, 6, len(user)) if ratings == "varied" else np.full(len(user), 4)
    time = rng.integers(0, 10**12, len(user)) if times == "varied" else np.zeros(len(user))
    timelines = Timelines.of(user, item, rating, time, users + 1, items + 1)
    snapshot = train(timelines, Categories.none(items + 1), Scale(1, 5), Settings(model=kind)).snapshot
    assert snapshot.finite and not snapshot.model.progression
    model, everything = snapshot.model, np.arange(items + 1, dtype=np.int32)
    member, stranger = (
        model.predict(model.infer_user(history), everything, 10**12)
        for history in (timelines.history(0), History.empty())
    )
    # With no structure to find, a prediction can only be a compromise between the averages that bear on it.
    table, overall = rating.reshape(users, items), np.full(items + 1, rating.mean())
    of_item, own = np.append(table.mean(axis=0), rating.mean()), np.append(table[0], table[0].mean())
    of_both = of_item + table[0].mean() - rating.mean()
    near = 0.01 if ratings == "all 4" else 0.25
    for predicted, averages in (stranger, [overall, of_item]), (member, [overall, of_item, of_both, own]):
        assert predicted == pytest.approx(predicted.clip(np.min(averages, axis=0), np.max(averages, axis=0)), abs=near)


def test_one_rating_is_refused_with_the_reason():
    with pytest.raises(AftertasteError, match="at least 2 ratings"):
        train(Timelines.of([0], [0], [4], [0], 1, 1), Categories.none(1), Scale(1, 5))


@pytest.mark.parametrize("settings", [Settings(levels=1, factors=0), Settings(levels=2, factors=3)])
def test_other_numbers_of_levels_and_factors_train(settings):
    c = simulate(users=200, items=100, ratings=10_000)
    training = train(c.timelines, c.categories, c.scale, settings)
    assert training.paths.level.max() == settings.levels
    assert training.validation.mse < 0.75 * c.timelines.rating.var()


@pytest.fixture(scope="module")
def moody():
    return simulate(users=400, items=200, ratings=30_000, mood=0.4)


def test_a_term_that_is_left_out_plays_no_part_and_is_missed(moody):
    c, kept = moody, frozenset({Term.CATEGORIES, Term.NOISE, Term.SENSITIVITY})
    whole, partial, bare = (
        train(c.timelines, c.categories, c.scale, Settings(terms=terms), names=c.item_names)
        for terms in (frozenset(Term), kept, frozenset())
    )
    assert whole.validation.mse < min(partial.validation.mse, bare.validation.mse)
    assert max(partial.validation.mse, bare.validation.mse) < 1.02 * whole.validation.flat_mse

    def varies_with_time(model):
        user, items = model.infer_user(c.timelines.history(7)), np.arange(200, dtype=np.int32)
        return not np.array_equal(*(model.predict(user, items, at) for at in user.history.time[[0, -1]].tolist()))

    def reads_categories(model):
        ends = [c.categories.names[n] for n in np.argsort(model.category_shifts.shift)[[0, -1]]]
        live = model.with_items(Categories.of([style] for style in [*c.item_styles, *ends]))
        return not np.array_equal(*live.curves(np.array([200, 201], np.int32))[0])

    models = [Snapshot.from_arrays(run.snapshot.to_arrays()).model for run in (whole, partial, bare)]
    assert [varies_with_time(model) for model in models] == [True, False, False]
    assert [reads_categories(model) for model in models] == [True, True, False]


@pytest.mark.parametrize(
    ("share", "earlier_settings", "afresh"),
    [
        (0.97, Settings(), False),
        (0.6, Settings(), True),
        (0.97, Settings(levels=4), True),
        (0.97, Settings(model=ModelKind.PAPER), True),
    ],
    ids=["a quiet month", "growth", "other settings", "the other model"],
)
def test_training_starts_from_nothing_when_the_last_model_does_not_suit(moody, share, earlier_settings, afresh):
    t, rest = moody.timelines, (moody.categories, moody.scale)
    earlier = train(t.select(t.time <= np.quantile(t.time, share)), *rest, earlier_settings).snapshot
    cold, given = (train(t, *rest, previous=previous).snapshot.to_arrays() for previous in (None, earlier))
    assert all(np.array_equal(cold[name], given[name]) for name in cold if not name.startswith("ranker.")) == afresh
