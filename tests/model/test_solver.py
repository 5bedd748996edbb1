"""The compiled solver against dense algebra."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from aftertaste.model.kernels.rule import errors
from aftertaste.model.kernels.solver import PINNED, accumulate, solve


def problem(seed, lanes, levels):
    rng = np.random.default_rng(seed)
    starts = np.append(0, np.cumsum([0, 1, 3, 40, 9, 0, 200]))
    rows = starts[-1]
    level = rng.integers(levels, size=rows).astype(np.int8)
    level[-150:].sort()
    table = rng.normal(size=(30, levels, lanes)).astype(np.float32)
    other, target = rng.integers(30, size=rows).astype(np.int32), rng.normal(size=rows).astype(np.float32)
    return rng, starts, other, level, target, rng.normal(size=levels).astype(np.float32), table


@pytest.mark.parametrize(("lanes", "levels"), [(8, 1), (8, 5), (32, 1), (32, 3)])
@pytest.mark.parametrize("stiffness", [0, 30, 1e7])
def test_the_block_solve_equals_a_dense_solve(lanes, levels, stiffness):
    rng, starts, other, level, target, offset, table = problem(lanes + levels, lanes, levels)
    groups, width = len(starts) - 1, (0,) * lanes
    weight, mean = rng.uniform(0.5, 2, groups).astype(np.float32), rng.normal(size=(groups, lanes)).astype(np.float32)
    ridge, smooth = (
        rng.uniform(1, 3, lanes).astype(np.float32),
        (stiffness * rng.uniform(1, 2, lanes)).astype(np.float32),
    )
    ridge[1] = PINNED
    theta, variance = np.empty((groups, levels, lanes), np.float32), np.empty((groups, lanes), np.float32)
    solve(
        accumulate(starts, other, level, target, offset, table, width),
        weight,
        mean,
        ridge,
        smooth,
        theta,
        variance,
        width,
    )

    steps = np.diff(np.eye(levels), axis=0)
    prior = np.kron(np.eye(levels), np.diag(ridge)) + np.kron(steps.T @ steps, np.diag(smooth))
    for group in range(groups):
        rows = slice(starts[group], starts[group + 1])
        design = (np.eye(levels)[level[rows], :, None] * table[other[rows], level[rows]][:, None]).reshape(
            -1, levels * lanes
        )
        centre = np.tile(mean[group], levels)
        inverse = np.linalg.inv(weight[group] * design.T @ design + prior)
        dense = centre + inverse @ (weight[group] * design.T @ (target[rows] - offset[level[rows]] - design @ centre))
        assert theta[group].ravel() == pytest.approx(dense, abs=2e-3)
        assert variance[group] == pytest.approx(inverse.diagonal()[-lanes:], abs=1e-4)


def test_errors_are_the_target_less_eq_2():
    rng, starts, item, _, target, alpha, items = problem(0, 8, 5)
    users = rng.normal(size=(len(starts) - 1, 5, 8)).astype(np.float32)
    expected = target[:, None] - alpha - (np.repeat(users, np.diff(starts), axis=0) * items[item]).sum(axis=2)
    assert errors(starts, item, target, alpha, users, items, (0,) * 8) == pytest.approx(expected, abs=1e-4)


def test_the_kernels_agree_on_a_cpu_without_wide_vectors(tmp_path):
    """Runs the tests against independent truth again, compiled for the oldest CPU of this architecture."""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [Path(__file__).with_name(name) for name in ("test_solver.py", "test_paths.py", "test_twins.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not without_wide_vectors", *files]
    run = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]
