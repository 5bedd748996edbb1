"""The paper's five models. They share eq. 2, the solver and the DP, and differ in how ratings get their levels.

lf  one level                                 a  equal spans of the community's time
b   equal spans of each user's time           c  one path for the community, learned (eq. 3)
d   a path for each user, learned (eq. 1)

An unknown user or item has parameters of zero, so the prediction falls back on the other terms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from aftertaste.model.data.ratings import Timelines, local, taken
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, spread
from aftertaste.model.kernels.rule import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, errors
from aftertaste.model.kernels.simd import aligned, padded, width_of
from aftertaste.model.kernels.sweeps import Penalties, Side
from aftertaste.model.kernels.viterbi import best_path, best_paths
from aftertaste.model.settings import Settings

type Variant = Literal["lf", "a", "b", "c", "d"]

ROUNDS = 20
# Parameters have settled when a round moves none of a sample by more than this.
_SETTLED = 1e-3


@dataclass(frozen=True)
class Parameters:
    """Eq. 2's parameters, held as the rows that `rule` describes."""

    alpha: Floats
    users: Floats
    items: Floats
    factors: int

    @classmethod
    def zeros(cls, users: int, items: int, levels: int, factors: int) -> Parameters:
        columns = padded(FIRST_FACTOR + factors)
        blank = cls(
            np.zeros(levels, np.float32), aligned(users, levels, columns), aligned(items, levels, columns), factors
        )
        blank.users[..., ITEM_BIAS] = blank.items[..., USER_BIAS] = 1
        return blank

    @classmethod
    def of(
        cls, alpha: Floats, user_bias: Floats, item_bias: Floats, user_factors: Floats, item_factors: Floats
    ) -> Parameters:
        packed = cls.zeros(len(user_bias), len(item_bias), len(alpha), user_factors.shape[2])
        packed.alpha[:], packed.user_bias[:], packed.item_bias[:] = alpha, user_bias, item_bias
        packed.user_factors[:], packed.item_factors[:] = user_factors, item_factors
        return packed

    @property
    def user_bias(self) -> Floats:
        return self.users[..., USER_BIAS]

    @property
    def item_bias(self) -> Floats:
        return self.items[..., ITEM_BIAS]

    @property
    def user_factors(self) -> Floats:
        return self.users[..., FIRST_FACTOR : FIRST_FACTOR + self.factors]

    @property
    def item_factors(self) -> Floats:
        return self.items[..., FIRST_FACTOR : FIRST_FACTOR + self.factors]

    def with_levels(self, levels: int) -> Parameters:
        """A copy. Parameters with one level are repeated at each."""
        users, items = (aligned(len(side), levels, side.shape[2]) for side in (self.users, self.items))
        users[:], items[:] = self.users, self.items
        return Parameters(np.broadcast_to(self.alpha, levels).copy(), users, items, self.factors)

    def predict(self, user: Nums, item: Nums, level: Levels) -> Floats:
        """Levels count from 1."""
        e = np.asarray(level) - 1
        predicted: Floats = self.alpha[e] + np.einsum("...k,...k->...", self.users[user, e], self.items[item, e])
        return predicted


@dataclass(frozen=True)
class PaperFit:
    """`level` counts from 1. `converged` is false when the limit on rounds ended the fit."""

    parameters: Parameters
    level: Levels
    rounds: int
    converged: bool

    def predict(self, user: Nums, item: Nums, level: Levels) -> Floats:
        return self.parameters.predict(user, item, level)


type Solver = Callable[[Timelines, Parameters, Levels, Penalties, int], Parameters]


def fit_paper(
    timelines: Timelines,
    variant: Variant,
    penalties: Penalties,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    rounds: int = ROUNDS,
    start: PaperFit | None = None,
    solve: Solver | None = None,
    climb: float = 0.0,
) -> PaperFit:
    """Fit parameters and levels in turn. `start` lends its parameters, and its levels if it has as many.

    `solve` replaces our sweeps with another optimiser of the same objective. `climb`, which the paper does not have,
    is added to a user's squared errors for each level that they go up.
    """
    levels = 1 if variant == "lf" else settings.levels
    learned = variant in ("c", "d") and levels > 1
    parameters = start.parameters.with_levels(levels) if start else _random(timelines, levels, settings)
    resumes = learned and start is not None and len(start.parameters.alpha) == levels
    level = start.level - 1 if start and resumes else _uniform(timelines, levels, personal=variant in ("b", "d"))
    sweeper = _Sweeper(timelines, penalties, levels, settings.factors, settings.threads)
    sample = slice(None, None, max(1, timelines.items // 512))
    done, converged = 0, False
    while done < rounds and not converged:
        before = parameters.items[sample].copy()
        if solve:
            parameters = solve(timelines, parameters, level + 1, penalties, 1)
        else:
            sweeper.sweep(parameters, level)
        earlier, level = level, sweeper.relevel(parameters, variant == "d", climb) if learned else level
        # The community's one path stops moving long before the parameters do.
        settled = (learned and variant == "d") or np.abs(parameters.items[sample] - before).max() < _SETTLED
        converged = bool(settled and np.array_equal(earlier, level))
        done += 1
    return PaperFit(parameters, level + 1, done, converged)


def solve_parameters(
    timelines: Timelines, parameters: Parameters, level: Levels, penalties: Penalties, sweeps: int
) -> Parameters:
    """Lower the objective with the levels, which count from 1, held fixed."""
    levels = len(parameters.alpha)
    solved, sweeper = parameters.with_levels(levels), _Sweeper(timelines, penalties, levels, parameters.factors, None)
    from_zero = (level - 1).astype(np.int8)
    for _ in range(sweeps):
        sweeper.sweep(solved, from_zero)
    return solved


def objective(timelines: Timelines, parameters: Parameters, level: Levels, penalties: Penalties) -> float:
    def squares(*arrays: Floats) -> float:
        return sum(float(np.square(array, dtype=np.float64).sum()) for array in arrays)

    p = parameters
    steps = squares(np.diff(p.alpha), np.diff(p.users, axis=1), np.diff(p.items, axis=1))
    sizes = penalties.bias * squares(p.user_bias, p.item_bias) + penalties.factor * squares(
        p.user_factors, p.item_factors
    )
    error = timelines.rating - p.predict(timelines.user, timelines.item, level)
    return squares(error) + penalties.smooth * steps + sizes / len(p.alpha)


def ties(time: Longs) -> Bools:
    """Whether each row has the time of the row before it."""
    tied = np.zeros(len(time), np.bool_)
    np.equal(time[1:], time[:-1], out=tied[1:])
    return tied


def _random(timelines: Timelines, levels: int, settings: Settings) -> Parameters:
    parameters = Parameters.zeros(timelines.users, timelines.items, levels, settings.factors)
    sample = timelines.rating[:: max(1, len(timelines) // 100_000)]
    parameters.alpha[:] = sample.mean()
    noise = np.random.default_rng(settings.seed).standard_normal((timelines.items, 1, settings.factors), np.float32)
    parameters.item_factors[:] = 0.1 * np.sqrt(sample.std()) * noise
    return parameters


def _uniform(timelines: Timelines, levels: int, personal: bool) -> Levels:
    """Equal spans of each user's time, or of the community's."""
    if levels == 1:
        return np.zeros(len(timelines), np.int8)
    time, level = timelines.time, np.empty(len(timelines), np.int8)
    if personal:
        _equal_spans(timelines.starts, time, levels, level)
    else:
        level[:] = (time - time.min()) * levels // (np.ptp(time) + 1)
    return level


@kernel
def _equal_spans(starts: Longs, time: Longs, levels: int, level: Levels) -> None:
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            first = time[starts[user]]
            level[row] = (time[row] - first) * levels / (time[starts[user + 1] - 1] - first + 1)


class _Sweeper:
    """The ratings laid out for both half-sweeps. Levels count from 0 here, and parameters change in place."""

    def __init__(self, timelines: Timelines, penalties: Penalties, levels: int, factors: int, threads: int | None):
        self.timelines, self.penalties, self.threads = timelines, penalties, threads
        # Few enough for the cache, and for every core to get some.
        self.rows_at_once = int(np.clip(len(timelines) // 32, 12_000, 96_000))
        self.user_side = Side.of(USER_BIAS, penalties, levels, factors)
        self.item_side = Side.of(ITEM_BIAS, penalties, levels, factors)
        self.item_starts, self.rows = timelines.by_item
        self.raters, self.ratings = timelines.raters, taken(timelines.rating, self.rows)
        self.rated = np.flatnonzero(timelines.counts), np.flatnonzero(np.diff(self.item_starts))
        self.tied = ties(timelines.time) if levels > 1 else np.zeros(0, np.bool_)

    def sweep(self, p: Parameters, level: Levels) -> None:
        t = self.timelines

        def users(first: int, last: int) -> None:
            self.user_side.sweep(
                t.starts[first : last + 1], t.item, level, t.rating, p.alpha, p.items, p.users[first:last]
            )

        def items(first: int, last: int) -> None:
            starts, among = local(self.item_starts, first, last)
            by_item = taken(level, self.rows[among]) if len(p.alpha) > 1 else level[among]
            self.item_side.sweep(
                starts, self.raters[among], by_item, self.ratings[among], p.alpha, p.users, p.items[first:last]
            )

        spread(users, t.starts, self.threads, self.rows_at_once)
        spread(items, self.item_starts, self.threads, self.rows_at_once)
        self._move_means_to_alpha(p)

    def relevel(self, p: Parameters, personal: bool, climb: float) -> Levels:
        t, level, alpha = self.timelines, np.empty(len(self.timelines), np.int8), tuple(p.alpha)

        def costs(first: int, last: int) -> Floats:
            error = errors(
                t.starts[first : last + 1], t.item, t.rating, alpha, p.users[first:last], p.items, width_of(p.items)
            )
            return np.square(error, out=error)

        def users(first: int, last: int) -> None:
            cost, (own, rows) = costs(first, last), local(t.starts, first, last)
            if climb:
                rated, toll = np.diff(own) > 0, climb * np.arange(cost.shape[1], dtype=np.float32)
                cost[own[1:][rated] - 1] += toll
                cost[own[:-1][rated]] -= toll
            best_paths(own, cost, self.tied[rows], level[rows])

        if personal:
            spread(users, t.starts, self.threads, self.rows_at_once)
        else:
            order = np.argsort(t.time, kind="stable")
            level[order] = best_path(np.concatenate(spread(costs, t.starts, self.threads))[order], ties(t.time[order]))
        return level

    def _move_means_to_alpha(self, p: Parameters) -> None:
        """Trade a constant at each level between the biases and alpha: no prediction changes, and the penalty falls.

        This is alpha's whole update. Where the biases are optimal and no trade pays, alpha is optimal too.
        """
        levels = len(p.alpha)
        steps = np.diff(np.eye(levels), axis=0)
        rough = self.penalties.smooth * steps.T @ steps
        per_bias = rough + self.user_side.ridge[USER_BIAS] * np.eye(levels)
        sides = ((p.users, USER_BIAS, self.rated[0]), (p.items, ITEM_BIAS, self.rated[1]))
        means = [_mean_bias(*side) for side in sides]
        share = sum(1 / len(rated) for rated in self.rated)
        alpha = np.linalg.solve(per_bias + share * rough, per_bias @ (p.alpha + sum(means)))
        left = (p.alpha + sum(means) - alpha) / share
        for (rows, column, rated), mean in zip(sides, means, strict=True):
            _add_to_bias(rows, column, rated, (left / len(rated) - mean).astype(np.float32))
        p.alpha[:] = alpha


@kernel
def _mean_bias(rows: Floats, column: int, groups: Longs) -> Doubles:
    sums = np.zeros(rows.shape[1])
    for group in groups:
        for e in range(len(sums)):
            sums[e] += rows[np.uint64(group), e, np.uint64(column)] / len(groups)
    return sums


@kernel
def _add_to_bias(rows: Floats, column: int, groups: Longs, amounts: Floats) -> None:
    for group in groups:
        for e in range(len(amounts)):
            rows[np.uint64(group), e, np.uint64(column)] += amounts[e]
