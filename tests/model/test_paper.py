from itertools import combinations_with_replacement

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import fit_paper, objective, solve_parameters
from aftertaste.model.settings import ModelKind, Settings
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate

PENALTIES = Penalties(smooth=40, bias=3, factor=5)


@pytest.fixture(scope="module")
def community():
    return simulate(users=800, items=200, ratings=70_000, seed=3)


def test_with_levels_fixed_no_sweep_raises_the_objective(community):
    t = community.timelines
    parameters = fit_paper(t, "d", PENALTIES, rounds=0).parameters
    values = [objective(t, parameters, community.level, PENALTIES)]
    for _ in range(12):
        parameters = solve_parameters(t, parameters, community.level, PENALTIES, 1)
        values.append(objective(t, parameters, community.level, PENALTIES))
    assert np.all(np.diff(values) < 0)


@pytest.mark.parametrize(("variant", "levels"), [("lf", 5), ("d", 1)])
def test_with_one_level_it_is_ridge_regression(community, variant, levels):
    t = community.timelines
    flat = fit_paper(t, variant, PENALTIES, Settings(levels=levels), 150)
    # Each item is the ridge regression of its ratings on its raters, and the errors sum to zero.
    p, rows = flat.parameters, t.item == 7
    design = np.column_stack([np.ones(rows.sum()), p.user_factors[t.user[rows], 0]])
    target = t.rating[rows] - p.alpha[0] - p.user_bias[t.user[rows], 0]
    ridge = np.diag([PENALTIES.bias] + [PENALTIES.factor] * 5)
    dense = np.linalg.solve(design.T @ design + ridge, design.T @ target)
    assert [p.item_bias[7, 0], *p.item_factors[7, 0]] == pytest.approx(dense, abs=2e-3)
    assert np.mean(t.rating - flat.predict(t.user, t.item, flat.level)) == pytest.approx(0, abs=1e-4)


def test_learned_levels_never_fall_and_ties_share_one(community):
    t = community.timelines
    level = fit_paper(t, "d", PENALTIES, rounds=3).level
    same_user = np.diff(t.user) == 0
    assert np.diff(level)[same_user].min() == 0 < np.diff(level)[same_user].max()
    assert not np.diff(level)[same_user & (np.diff(t.time) == 0)].any()


def test_the_result_says_whether_the_limit_ended_the_fit():
    t = simulate(users=60, items=40, ratings=1_200).timelines
    cut_short, finished = (fit_paper(t, "d", PENALTIES, rounds=rounds) for rounds in (1, 500))
    assert (cut_short.rounds, cut_short.converged) == (1, False)
    assert finished.converged and finished.rounds < 500


def test_any_number_of_threads_gives_the_same_model(community):
    one, three = (fit_paper(community.timelines, "d", PENALTIES, Settings(threads=n), 4) for n in (1, 3))
    assert np.array_equal(one.parameters.items, three.parameters.items)
    assert np.array_equal(one.level, three.level)


@pytest.fixture(scope="module")
def trained(community):
    return train(community.timelines, community.categories, community.scale, Settings(model=ModelKind.PAPER))


def test_the_served_paper_model_beats_the_tuned_flat_one_and_finds_the_planted_shifts(community, trained):
    common = community.item_counts >= 100
    assert trained.validation.mse < trained.validation.flat_mse
    assert np.corrcoef(trained.snapshot.model.shifts.shift[common], community.shift[common])[0, 1] > 0.9


def test_a_served_user_has_the_best_parameters_for_their_path_and_the_best_path_for_those(community, trained):
    model, t = trained.snapshot.model, community.timelines
    alpha, table, penalties = model.parameters.alpha, model.parameters.rows.astype(np.float64), model.penalties
    # What a user's bias and factors multiply, and the items' biases.
    x, item_bias = table[..., [0, 2, 3, 4, 5, 6]], table[..., 1]
    steps = np.diff(np.eye(5), axis=0)
    ridge = np.diag([penalties.bias] + [penalties.factor] * 5) / 5
    penalty = np.kron(penalties.smooth * steps.T @ steps, np.eye(6)) + np.kron(np.eye(5), ridge)
    climbers = 0
    for num in np.flatnonzero(t.counts >= 100)[:20]:
        item, rating, time = history = History(*(column[::10][:12].copy() for column in t.history(num)))
        user, rows = model.infer_user(history), np.arange(len(item))
        level = user.path - 1
        design = np.zeros((len(item), 5, 6))
        design[rows, level] = x[item, level]
        design = design.reshape(len(item), -1)
        target = rating - alpha[level] - item_bias[item, level]
        theta = np.linalg.solve(design.T @ design + penalty, design.T @ target).reshape(5, 6)
        eq2 = alpha + item_bias + np.einsum("iek,ek->ie", x, theta)
        assert model.by_level(user, np.append(np.arange(200), -1), 0) == pytest.approx(eq2, abs=5e-3)

        paths = np.array(list(combinations_with_replacement(range(5), len(item))))
        paths = paths[~np.diff(paths)[:, np.diff(time) == 0].any(axis=1)]
        cost = (eq2[item] - rating[:, None]) ** 2
        assert cost[rows, level].sum() == pytest.approx(cost[rows, paths].sum(axis=1).min(), abs=5e-3)
        climbers += level[0] < level[-1]
    assert climbers >= 10


def test_everyones_paths_are_what_a_request_would_find(community, trained):
    t = community.timelines
    for user in range(0, t.users, 40):
        assert np.array_equal(
            trained.snapshot.model.infer_user(t.history(user)).path, trained.paths.level[t.user == user]
        )


def test_a_stranger_and_a_new_item_have_parameters_of_zero(community, trained):
    model = trained.snapshot.model.with_items(Categories.of([style] for style in [*community.item_styles, "Porter"]))
    stranger = model.infer_user(History.empty())
    assert model.by_level(stranger, np.array([200, -1], np.int32), 0) == pytest.approx(
        np.tile(model.parameters.alpha, (2, 1))
    )
    assert model.known(np.array([199, 200, 201])).tolist() == [True, False, False]
