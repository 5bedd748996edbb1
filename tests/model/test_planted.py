"""The served model on simulated communities, whose levels and shifts are known."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import spearmanr

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.run import fit_model, train
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY


@cache
def trained(**options):
    c = simulate(users=1_500, items=600, ratings=150_000, **options)
    return c, train(c.timelines, c.categories, c.scale, names=c.item_names)


def latest(timelines, by_row):
    return by_row[timelines.starts[1:][timelines.counts > 0] - 1]


@pytest.mark.parametrize("options", [{}, {"category_share": 0, "quality_share": 0, "level_picks": 0, "uneven": 1}])
def test_planted_levels_and_shifts_are_found(options):
    c, training = trained(**options)
    t, model = c.timelines, training.snapshot.model
    long, common, shifts = t.counts[t.user] >= 50, c.item_counts >= 50, model.shifts
    assert model.progression
    assert spearmanr(training.paths.level[long], c.level[long])[0] > 0.9
    assert spearmanr(shifts.shift[common], c.shift[common])[0] > 0.95
    assert 0.9 < np.mean((shifts.low <= c.shift) & (c.shift <= shifts.high)) < 0.99
    assert training.validation.mse < 0.97 * training.validation.flat_mse


@pytest.mark.parametrize("taste", [0.35, 0])
def test_planted_factors_are_found_and_none_is_invented(taste):
    c = simulate(users=1_000, items=400, ratings=100_000, taste=taste)
    # Traits could carry personal taste too, so they are left out.
    model = train(c.timelines, c.categories, c.scale, Settings(terms=frozenset(Term) - {Term.TRAITS})).snapshot.model
    items, users = np.flatnonzero(c.item_counts >= 100).astype(np.int32), np.flatnonzero(c.timelines.counts >= 100)
    rows = np.array([model.infer_user(c.timelines.history(user)).parameters.rows[0, 2] for user in users])
    columns = model.parameters.layout.factors
    found = rows[:, columns] @ model.parameters.items.by_level[items, 2, columns].T * model.parameters.spread
    if not taste:
        assert found.std() < 0.03
        return
    # Factors are defined only up to a rotation, so it is their products that are compared.
    planted = c.tastes.personal(users[:, None], items)
    assert np.corrcoef(found.ravel(), planted.ravel())[0, 1] > 0.9
    assert np.polyfit(found.ravel(), planted.ravel(), 1)[0] == pytest.approx(1, abs=0.15)


def test_levels_are_found_where_most_people_join_with_experience():
    """A factor can explain such people's ratings nearly as well, and leave levels that mean nothing."""
    c, training = trained(experienced=0.8, pace=60, stuck=0.3)
    model, long = training.snapshot.model, c.timelines.counts[c.timelines.user] >= 50
    assert spearmanr(training.paths.level[long], c.level[long])[0] > 0.9
    assert np.polyfit(model.shifts.shift, c.shift, 1)[0] == pytest.approx(1, abs=0.2)
    next_night = train(c.timelines, c.categories, c.scale, previous=training.snapshot, names=c.item_names)
    assert np.mean(next_night.paths.level != training.paths.level) < 0.02


def test_categories_intervals_hold_their_planted_shifts():
    c, training = trained()
    shifts, members = training.snapshot.model.category_shifts, c.categories
    weight = c.item_counts[members.owners]
    planted = np.bincount(members.nums, weight * c.shift[members.owners]) / np.bincount(members.nums, weight)
    assert np.mean((shifts.low <= planted) & (planted <= shifts.high)) >= 0.85
    assert np.mean((shifts.low > 0) | (shifts.high < 0)) > 0.5


def test_confidence_is_calibrated_and_low_for_a_short_history():
    c, training = trained()
    t, model = c.timelines, training.snapshot.model
    right = latest(t, training.paths.level) == latest(t, c.level)
    confidence = training.paths.confidence[t.counts > 0]
    for third in np.array_split(np.argsort(confidence), 3):
        assert right[third].mean() == pytest.approx(confidence[third].mean(), abs=0.08)
    short = [model.infer_user(History(*(column[:3] for column in t.history(user)))).confidence for user in range(200)]
    assert np.mean(short) < 0.7 < confidence[t.counts[t.counts > 0] > 200].mean()


def test_with_nothing_planted_nothing_is_claimed():
    model = trained(shift=0, mood=0.2)[1].snapshot.model
    assert not model.progression
    assert np.abs(model.shifts.shift).max() < 0.1
    assert not ((model.shifts.low > 0) | (model.shifts.high < 0)).any()


def test_a_newcomers_level_follows_how_they_rate():
    c, training = trained()
    items = np.argsort(-c.item_counts)[:60].astype(np.int32)
    time = c.timelines.time.max() + DAY * np.arange(60)
    tastes = [
        training.snapshot.model.infer_user(History(items, c.true_rating(0, items, level).astype(np.float32), time))
        for level in (1, 5)
    ]
    assert tastes[0].level <= 2 and tastes[1].level == 5


def test_everyones_levels_are_what_a_request_would_find():
    c, training = trained()
    for user in range(0, 1_500, 50):
        taste = training.snapshot.model.infer_user(c.timelines.history(user))
        assert np.array_equal(taste.path, training.paths.level[c.timelines.user == user])
        assert np.all(np.diff(taste.path) >= 0)


def test_a_quiet_night_moves_few_people_and_does_not_flatter_the_error():
    c, first = trained()
    second = train(c.timelines, c.categories, c.scale, previous=first.snapshot, names=c.item_names)
    assert second.rounds == 1
    assert np.mean(latest(c.timelines, first.paths.level) != latest(c.timelines, second.paths.level)) < 0.02
    assert second.validation.mse == pytest.approx(first.validation.mse, rel=0.004)


def test_an_item_newer_than_the_model_is_predicted_from_its_category():
    c, training = trained()
    model = training.snapshot.model
    names, order = c.categories.names, np.argsort(model.category_shifts.shift)
    live = model.with_items(Categories.of([[style] for style in [*c.item_styles, names[order[0]], names[order[-1]]]]))
    taste, at, old = (
        live.infer_user(c.timelines.history(3)),
        int(c.timelines.time.max()),
        np.arange(600, dtype=np.int32),
    )
    lager, sour = live.by_level(taste, np.array([600, 601], np.int32), at)
    assert sour[-1] - sour[0] > lager[-1] - lager[0] + 0.5
    assert live.known(np.array([0, 600, -1])).tolist() == [True, False, False]
    assert np.array_equal(
        live.predict(taste, old, at), model.predict(model.infer_user(c.timelines.history(3)), old, at)
    )


def test_two_planted_classes_are_recovered():
    c = simulate(users=1_500, items=600, ratings=150_000, classes=2)
    _, paths = fit_model(c.timelines, c.categories, c.scale, Settings(classes=2))
    advanced = c.final_level >= 3
    agreement = np.mean(paths.class_num[advanced] == c.class_num[advanced])
    assert max(agreement, 1 - agreement) > 0.95


def test_classes_with_opposite_shifts_are_not_taken_for_levels():
    rng, users, items, rows = np.random.default_rng(0), 1_500, 500, []
    shift, quality = rng.normal(0, 0.6, (2, items))[0], rng.normal(0, 0.3, items)
    class_num = rng.integers(2, size=users)
    for user in range(users):
        order = np.arange(rng.integers(60, 140))
        item = rng.choice(items, len(order), replace=False)
        level = np.minimum(4, (order / len(order) * 5 * rng.uniform(0.6, 1.5)).astype(int))
        rating = 3.3 + rng.normal(0, 0.3) + quality[item] + (-1) ** class_num[user] * shift[item] * level / 4
        rating = np.clip(rating + rng.normal(0, 0.4, len(order)), 1, 5)
        time = (1.3e12 + rng.uniform(0, 1e11) + order * 3e8).astype(np.int64)
        rows.append((np.full(len(order), user), item, rating, time, level))
    *columns, level = map(np.concatenate, zip(*rows, strict=True))
    timelines = Timelines.of(*columns, users, items)
    _, paths = fit_model(timelines, Categories.none(items), Scale(1, 5), Settings(classes=2))
    assert abs(np.mean(paths.class_num == class_num) - 0.5) > 0.45
    assert spearmanr(paths.level, level)[0] > 0.9
