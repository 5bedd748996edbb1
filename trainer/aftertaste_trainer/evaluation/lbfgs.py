"""The paper's optimiser, as a reference for ours: scipy's L-BFGS on the same objective, with the levels fixed.

    sum (prediction - rating)^2  +  smooth * sum_e |Θ_e - Θ_e+1|^2  +  sum_e (bias |β_e|^2 + factor |γ_e|^2) / E

The gradient is compiled and uses every core, as our solver does, so that a comparison is between the methods.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import threadpool_limits

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, spread
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import Parameters

# An iteration moves much less far than a sweep of exact solves does.
ITERATIONS_PER_SWEEP = 15


class Objective:
    """The objective and its gradient, over one vector: α, then each user's and each item's [level, (β, γ...)]."""

    def __init__(
        self, timelines: Timelines, level: Levels, penalties: Penalties, levels: int, factors: int, threads: int | None
    ) -> None:
        self.users, self.levels, self.width, self.threads = timelines.users, levels, 1 + factors, threads
        self.smooth = float(penalties.smooth)
        self.shrink = np.array([penalties.bias] + [penalties.factor] * factors, np.float64) / levels
        starts, rows = timelines.by_item
        self.by_user = (timelines.starts, timelines.item, level, timelines.rating)
        self.by_item = (starts, timelines.raters, level[rows], timelines.rating[rows])

    def __call__(self, vector: Doubles) -> tuple[float, Doubles]:
        gradient = np.empty_like(vector)
        (alpha, users, items), (d_alpha, d_users, d_items) = self._parts(vector), self._parts(gradient)
        by_user = self._side(self.by_user, alpha, users, items, d_users)
        by_item = self._side(self.by_item, alpha, items, users, d_items)
        steps = np.diff(alpha)
        d_alpha[:] = by_user[2:] - 2 * self.smooth * np.diff(steps, prepend=0, append=0)
        return float(by_user[0] + by_user[1] + by_item[1] + self.smooth * (steps @ steps)), gradient

    def pack(self, parameters: Parameters) -> Doubles:
        users = np.dstack([parameters.user_bias, parameters.user_factors])
        items = np.dstack([parameters.item_bias, parameters.item_factors])
        return np.concatenate([parameters.alpha, users.ravel(), items.ravel()], dtype=np.float64)

    def unpack(self, vector: Doubles) -> Parameters:
        alpha, users, items = (part.astype(np.float32) for part in self._parts(vector))
        return Parameters.of(alpha, users[..., 0], items[..., 0], users[..., 1:], items[..., 1:])

    def _parts(self, vector: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        owners = vector[self.levels :].reshape(-1, self.levels, self.width)
        return vector[: self.levels], owners[: self.users], owners[self.users :]

    def _side(
        self, rows: tuple[Longs, Nums, Levels, Floats], alpha: Doubles, own: Doubles, others: Doubles, into: Doubles
    ) -> Doubles:
        def job(first: int, last: int) -> Doubles:
            totals = np.zeros(2 + self.levels)
            _gradient(first, last, *rows, alpha, own, others, self.smooth, self.shrink, into, totals)
            return totals

        return np.asarray(np.sum(spread(job, rows[0], self.threads), axis=0))


def minimise(
    timelines: Timelines,
    parameters: Parameters,
    level: Levels,
    penalties: Penalties,
    iterations: int,
    stop: Callable[[float], bool] = lambda objective: False,
    threads: int | None = None,
) -> Parameters:
    """Run until converged, out of iterations, or `stop` is true of the objective after one."""
    objective = Objective(timelines, level, penalties, len(parameters.alpha), parameters.factors, threads)

    def after_each(intermediate_result: OptimizeResult) -> None:
        if stop(float(intermediate_result.fun)):
            raise StopIteration

    # BLAS threads that spin between calls would take the cores from the gradient.
    with threadpool_limits(1):
        start = objective.pack(parameters)
        best = minimize(
            objective, start, jac=True, method="L-BFGS-B", callback=after_each, options={"maxiter": iterations}
        )
    return objective.unpack(best.x)


def solve_with_lbfgs(
    timelines: Timelines, parameters: Parameters, level: Levels, penalties: Penalties, sweeps: int
) -> Parameters:
    """Stands in for `solve_parameters`."""
    return minimise(timelines, parameters, level, penalties, sweeps * ITERATIONS_PER_SWEEP)


@kernel
def _gradient(
    first: int,
    last: int,
    starts: Longs,
    other: Nums,
    level: Levels,
    rating: Floats,
    alpha: Doubles,
    own: Doubles,
    others: Doubles,
    smooth: float,
    shrink: Doubles,
    gradient: Doubles,
    totals: Doubles,
) -> None:
    """One side's gradient. `totals` gains its squared error, its penalty, and the error's gradient in each α."""
    levels, width = own.shape[1], own.shape[2]
    squared_error = penalty = 0.0
    for owner in range(first, last):
        for e in range(levels):
            for k in range(width):
                value = own[owner, e, k]
                up, down = value - own[owner, min(e + 1, levels - 1), k], value - own[owner, max(e - 1, 0), k]
                penalty += shrink[k] * value * value + smooth * up * up
                gradient[owner, e, k] = 2 * (shrink[k] * value + smooth * (up + down))
        for row in range(starts[owner], starts[owner + 1]):
            e, partner = level[row] - 1, other[row]
            error = alpha[e] + own[owner, e, 0] + others[partner, e, 0] - rating[row]
            for k in range(1, width):
                error += own[owner, e, k] * others[partner, e, k]
            squared_error += error * error
            totals[2 + e] += 2 * error
            gradient[owner, e, 0] += 2 * error
            for k in range(1, width):
                gradient[owner, e, k] += 2 * error * others[partner, e, k]
    totals[0] += squared_error
    totals[1] += penalty
