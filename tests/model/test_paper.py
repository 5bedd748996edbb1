from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.paper.fitting import Penalties, fit_paper, objective, solve_parameters
from aftertaste.model.paper.tuning import held_out_error, tune
from aftertaste.model.settings import Settings
from aftertaste.model.training.holdout import hold_out_latest, predict_held_out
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


def test_with_one_level_it_is_the_flat_model(community):
    t = community.timelines
    one, flat = fit_paper(t, "d", PENALTIES, Settings(levels=1), 150), fit_paper(t, "lf", PENALTIES, rounds=150)
    assert np.array_equal(one.parameters.items, flat.parameters.items)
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


def test_the_plain_model_is_a_setting_of_the_served_one_and_beats_the_tuned_flat_model(community):
    past, held = hold_out_latest(community.timelines)
    plain = train(past, community.categories, community.scale, replace(Settings(), terms=frozenset())).snapshot.model
    # The flat model is even tuned on the very ratings that it is scored on.
    flat = tune(past, held, community.scale, "lf", Settings())
    flat_mse = held_out_error(past, held, community.scale, "lf", flat, Settings())
    assert np.mean((predict_held_out(plain, past, held) - held.rating) ** 2) < flat_mse
