import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from aftertaste.model.kernels.logistic import fit_logistic


@pytest.mark.parametrize("mean", [(0.0, 0.0), (0.5, -12.0)], ids=["a neutral prior", "a confident, wrong prior"])
def test_it_finds_the_minimum_that_a_general_optimiser_does(mean):
    rng, mean, strength = np.random.default_rng(0), np.array(mean), np.array([0.1, 2.0])
    design = np.column_stack([np.ones(500), rng.normal(0, 2, 500)])
    outcome = rng.random(500) < expit(design @ [-0.5, 1.5])

    def loss(w):
        return -log_expit(np.where(outcome, 1, -1) * (design @ w)).sum() + strength @ (w - mean) ** 2 / 2

    assert fit_logistic(design, outcome, mean, strength) == pytest.approx(minimize(loss, [0, 0]).x, abs=1e-4)
    assert fit_logistic(design[:0], outcome[:0], mean, strength) == pytest.approx(mean)
