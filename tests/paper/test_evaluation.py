"""The paper's protocol against plain loops, the L-BFGS reference against numerical gradients, and planted changes."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import objective, solve_parameters
from aftertaste.model.paper.tuning import tune_flat
from aftertaste.model.settings import Settings
from aftertaste.simulation.community import simulate
from aftertaste.store.bulk import Community
from aftertaste.values import DAY
from aftertaste_trainer.evaluation.comparison import compare
from aftertaste_trainer.evaluation.lbfgs import Objective, minimise
from aftertaste_trainer.evaluation.protocol import held_rows, nearest_rows, normalised, pooled, shuffled_rows

PENALTIES = Penalties(smooth=10.0, bias=3.0, factor=8.0)


@pytest.fixture(scope="module")
def small():
    return simulate(users=60, items=80, ratings=2_000, pace=7, seed=3)


def stored(simulated):
    return Community(simulated.timelines, simulated.categories, simulated.item_names, simulated.scale)


def random_start(simulated, penalties=PENALTIES):
    function = Objective(simulated.timelines, simulated.level, penalties, 5, 3, None)
    vector = np.random.default_rng(0).normal(0, 0.1, 5 + (60 + 80) * 5 * 4)
    vector[:5] += 3.5
    return function, vector


@pytest.mark.parametrize(("scale", "rating", "expected"), [((0, 20), 13, 3.25), ((1, 5), 1, 1), ((-10, 10), 0, 2.5)])
def test_ratings_are_normalised_to_a_top_of_five(scale, rating, expected):
    assert normalised(np.array([rating, scale[1]]), Scale(*scale)).tolist() == [expected, 5]


@pytest.mark.parametrize("split", ["final", "random"])
def test_held_out_sets_are_equal_and_come_from_heavy_users(small, split):
    timelines = small.timelines
    validation, test = held_rows(timelines, split, 30, seed=0)
    assert not (validation & test).any()
    at_the_end = []
    for user, count in enumerate(timelines.counts):
        rows, size = timelines.user == user, round(count / 10) if count >= 30 else 0
        assert validation[rows].sum() == test[rows].sum() == size
        at_the_end.append((validation + 2 * test)[rows].tolist() == [0] * (count - 2 * size) + [1] * size + [2] * size)
    assert all(at_the_end) == (split == "final")


def test_shuffling_keeps_each_rating_with_its_user(small):
    order = shuffled_rows(small.timelines, 1)
    assert sorted(order) == list(range(2_000))
    assert (small.timelines.user[order] == small.timelines.user).all()
    assert (order != np.arange(2_000)).mean() > 0.9


def test_light_users_become_one_user_and_lose_no_rating():
    timelines = Timelines.of([0, 1, 1, 1, 2], [0, 0, 1, 2, 0], [1, 2, 3, 4, 5], [9, 1, 2, 3, 4], 3, 3)
    together = pooled(timelines, np.array([True, False, True]))
    assert together.counts.tolist() == [3, 2]
    assert [column.tolist() for column in together.history(1)] == [[0, 0], [5, 1], [4, 9]]


def test_a_held_rating_takes_the_nearest_training_rating(small):
    test = held_rows(small.timelines, "random", 3, seed=0)[1]
    past, held = small.timelines.select(~test), small.timelines.select(test)
    for user, time, row in zip(held.user, held.time, nearest_rows(past, held), strict=True):
        assert past.user[row] == user
        assert abs(past.time[row] - time) == np.abs(past.history(user).time - time).min()


def test_tuning_finds_the_bottom_of_a_bowl_beside_a_plateau():
    chosen = tune_flat(lambda p: np.log(p.bias / 32) ** 2 + min(np.log(p.factor / 4) ** 2, 2))
    assert (chosen.bias, chosen.factor) == (32, 4)


def test_the_reference_has_our_objective_and_its_true_gradient(small):
    function, vector = random_start(small)
    value, gradient = function(vector)
    assert value == pytest.approx(objective(small.timelines, function.unpack(vector), small.level, PENALTIES), 1e-5)
    numerical = []
    for position in range(len(vector)):
        step = np.eye(1, len(vector), position)[0] * 1e-5
        numerical.append((function(vector + step)[0] - function(vector - step)[0]) / 2e-5)
    assert gradient == pytest.approx(numerical, abs=1e-5)


@pytest.mark.parametrize("smooth", [1.0, 100.0, 1e4])
def test_our_solver_ends_no_higher_than_lbfgs(small, smooth):
    penalties = replace(PENALTIES, smooth=smooth)
    function, vector = random_start(small, penalties)
    theirs = minimise(small.timelines, function.unpack(vector), small.level, penalties, iterations=2_000)
    ours = solve_parameters(small.timelines, function.unpack(vector), small.level, penalties, 200)
    ours, theirs = (objective(small.timelines, fitted, small.level, penalties) for fitted in (ours, theirs))
    assert ours <= theirs * (1 + 1e-5)  # float32's rounding
    assert theirs <= ours * 1.01


def test_personal_paces_favour_the_personal_learned_model():
    result = compare(stored(simulate(users=400, items=200, ratings=36_000, shift=1.0)), Settings())
    mse = {name: estimate.value for name, estimate in result.mse.items()}
    assert mse["d"] < min(mse[name] for name in ("lf", "a", "b", "c"))
    assert mse["lf"] < mse["lf_plain"]
    gain = result.benefits["d", "lf"]
    assert gain.value == pytest.approx(1 - mse["d"] / mse["lf"])
    assert gain.low > 0


def test_the_community_model_finds_planted_dates():
    simulated = simulate(users=300, items=100, ratings=20_000, shift=1.0, community_change=True)
    result = compare(stored(simulated), Settings(), "random")
    assert np.array(result.community_changes) / DAY == pytest.approx(np.array(simulated.change_times) / DAY, abs=30)
    assert result.mse["c"].value < result.mse["lf"].value


def test_too_few_heavy_users_is_explained(small):
    with pytest.raises(AftertasteError, match="Lower --min-ratings"):
        compare(stored(small), Settings(), min_ratings=500)
