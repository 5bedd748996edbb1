"""Both forms of the DP against every non-decreasing path, enumerated."""

from itertools import combinations_with_replacement

import numba
import numpy as np
import pytest

from aftertaste.model.kernels.forward_backward import FREEDOM, forward_backward
from aftertaste.model.kernels.viterbi import best_path
from aftertaste.model.served.level_prior import KINDS, TIED, LevelPrior


def allowed_paths(tied, levels):
    paths = np.array(list(combinations_with_replacement(range(levels), len(tied))))
    return paths[~(np.diff(paths, axis=1) * tied[1:]).any(axis=1)]


@pytest.mark.parametrize("seed", range(60))
def test_the_best_path_is_the_cheapest_allowed_one(seed):
    rng = np.random.default_rng(seed)
    steps, levels = rng.integers(1, 9), rng.integers(1, 6)
    # Whole numbers make equally good paths common.
    cost, tied = rng.integers(0, 4, (steps, levels)).astype(np.float32), rng.random(steps) < 0.35
    paths = allowed_paths(tied, levels)
    totals = cost[np.arange(steps), paths].sum(axis=1)
    assert best_path(cost, tied).tolist() == paths[totals == totals.min()].min(axis=0).tolist()


@numba.njit
def compiled(starts, error, precision, kind, first, transitions, counts, width):
    return forward_backward(starts, error, precision, kind, first, transitions, counts, width)


@pytest.mark.parametrize("seed", range(20))
def test_chances_and_expected_moves_are_sums_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    steps, levels = rng.integers(1, 8), rng.integers(2, 6)
    prior = LevelPrior.initial(levels, 1)
    error = rng.normal(size=(steps, levels)).astype(np.float32)
    kind = np.where(rng.random(steps) < 0.3, TIED, rng.integers(0, TIED, steps)).astype(np.int32)
    counts, precision = np.zeros((KINDS, levels, 8), np.float32), np.array([2], np.float32)
    posterior = compiled(
        np.array([0, steps]), error, precision, kind, prior.initial_row, prior.transitions, counts, (0,) * 8
    )

    paths, rows = allowed_paths(kind == TIED, levels), np.arange(steps)
    weight = prior.initial_row[paths[:, 0]] * ((1 + 2.0 * error[rows, paths] ** 2 / FREEDOM) ** -16).prod(axis=1)
    weight = weight * prior.transitions[kind[1:], 0, paths[:, :-1], paths[:, 1:]].prod(axis=1, dtype=np.float64)
    weight /= weight.sum()
    assert posterior[:, :levels] == pytest.approx(np.einsum("p,pse->se", weight, np.eye(levels)[paths]), abs=1e-4)
    transitions = np.zeros_like(counts)
    np.add.at(transitions, (kind[1:], paths[:, :-1], paths[:, 1:]), weight[:, None])
    assert counts * prior.transitions[:, 0] == pytest.approx(transitions, abs=1e-4)


def test_the_expected_position_is_the_chain_run_step_by_step():
    prior = LevelPrior.initial(5, 1)
    marginal = prior.start[0].astype(np.float64)
    for made in range(1, 300):
        climbing = marginal[:-1] * prior.hazard[made.bit_length() - 1]
        marginal = marginal - np.append(climbing, 0) + np.append(0, climbing)
        assert prior.mean_position[made] == pytest.approx(marginal @ prior.position, abs=1e-5)
