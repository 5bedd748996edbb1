"""The one solver: a group's (a user's or an item's) parameters at every level, with the other side held fixed.

For each group it minimises, exactly,

    weight * sum over its rows of (target - offset[e] - x . theta[e])^2          e is the row's level
      + sum over e of |theta[e] - mean|^2_ridge + |theta[e + 1] - theta[e]|^2_smooth

where `ridge` and `smooth` weigh each lane. `accumulate` builds the normal equations, which add up across any split of
the rows, and `solve` eliminates the block-tridiagonal system that they form.
"""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import Lanes, Width, load, prefetch, store, total, with_lane, zeros

# A ridge that holds a lane at its mean.
PINNED = 1e12
# How many rows ahead to ask memory for.
AHEAD = 32
# Groups eliminated side by side, so that one's divisions overlap another's.
_ABREAST = 8
# Unsigned indices spare numba its check for negative ones.
_1, _2, _3 = np.arange(1, 4, dtype=np.uint64)


@kernel
def accumulate(
    starts: Longs, other: Nums, level: Levels, target: Floats, offset: Floats, table: Floats, width: Width
) -> Floats:
    """The normal equations [groups, levels, width + 1, width]: the sum of x x', then the sum of x * target.

    Group g has the rows `starts[g]:starts[g + 1]`, and a row's x is `table[other, level]`; the table may
    have one level that serves for all.
    """
    lanes, levels, rungs, stop = len(width), len(offset), table.shape[1], starts[-1]
    equations = np.empty((len(starts) - 1, levels, lanes + 1, lanes), np.float32)
    lines, numbers = equations.reshape(-1, lanes), table.reshape(-1, lanes)
    for group in range(len(starts) - 1):
        block = group * levels * (lanes + 1)
        for line in range(levels * (lanes + 1)):
            store(lines, block + line, zeros(width))
        row = starts[group]
        while row < starts[group + 1]:
            here = np.uint64(row)
            e = level[here]
            top, rung, drop = block + e * (lanes + 1), min(e, rungs - 1), offset[np.uint8(e)]
            a = np.uint64(other[here] * rungs + rung)
            if (
                row + 3 < starts[group + 1]
                and (level[here + _1] ^ e) | (level[here + _2] ^ e) | (level[here + _3] ^ e) == 0
            ):
                # Four rows at one level share each load and store of the sums.
                b, c, d = (
                    np.uint64(other[here + _1] * rungs + rung),
                    np.uint64(other[here + _2] * rungs + rung),
                    np.uint64(other[here + _3] * rungs + rung),
                )
                w, x, y, z = load(table, a, width), load(table, b, width), load(table, c, width), load(table, d, width)
                for j in range(lanes):
                    store(
                        lines,
                        top + j,
                        load(lines, top + j, width)
                        + w * numbers[a, j]
                        + x * numbers[b, j]
                        + y * numbers[c, j]
                        + z * numbers[d, j],
                    )
                aims = (
                    w * (target[here] - drop)
                    + x * (target[here + _1] - drop)
                    + y * (target[here + _2] - drop)
                    + z * (target[here + _3] - drop)
                )
                store(lines, top + lanes, load(lines, top + lanes, width) + aims)
                for ahead in range(4):
                    _fetch(other, level, min(row + AHEAD + ahead, stop - 1), table, rungs, lanes)
                row += 4
            else:
                w = load(table, a, width)
                for j in range(lanes):
                    store(lines, top + j, load(lines, top + j, width) + w * numbers[a, j])
                store(lines, top + lanes, load(lines, top + lanes, width) + w * (target[here] - drop))
                _fetch(other, level, min(row + AHEAD, stop - 1), table, rungs, lanes)
                row += 1
    return equations


@step
def _fetch(other: Nums, level: Levels, row: int, table: Floats, rungs: int, lanes: int) -> None:
    prefetch(table, (other[np.uint64(row)] * rungs + min(level[np.uint64(row)], rungs - 1)) * lanes)


@step
def _times(matrices: Floats, top: int, vectors: Floats, which: int, width: Width) -> Lanes:
    """The symmetric matrix whose first row is `top`, times row `which` of the 2-D `vectors`."""
    product = zeros(width)
    for j in range(len(width)):
        product = product + load(matrices, top + j, width) * vectors[np.uint64(which), j]
    return product


@step
def _invert(matrices: Floats, top: int, members: int, width: Width) -> None:
    """Gauss-Jordan in place on `members` matrices, which need no pivoting as they are positive definite."""
    lanes = len(width)
    for k in range(lanes):
        for member in range(members):
            first = top + member * lanes
            scale = np.float32(1) / matrices[np.uint64(first + k), k]
            pivot = with_lane(load(matrices, first + k, width), k, 1) * scale
            for j in range(lanes):
                factor = matrices[np.uint64(first + j), k]
                store(matrices, first + j, with_lane(load(matrices, first + j, width), k, 0) - pivot * factor)
            store(matrices, first + k, pivot)


@kernel
def solve(
    equations: Floats,
    weight: Floats,
    mean: Floats,
    ridge: Floats,
    smooth: Floats,
    theta: Floats,
    variance: Floats,
    width: Width,
) -> None:
    """Fill `theta` [groups, levels, width] and, at the last level, its posterior `variance` [groups, width].

    `weight`, `mean` and `variance` have a row for each group, or one row for all.

    Going up the levels, J is what the data and the lower levels say of this one, and S - S (J + S)^-1 S of it passes
    through the smoothness S to the next. That difference cancels in float32, but only on the diagonal, which is
    therefore taken from the equal S (J + S)^-1 J.
    """
    groups, levels, lanes = len(equations), equations.shape[1], len(width)
    square = _ABREAST * lanes
    inverse = np.empty((levels * square, lanes), np.float32)
    known = np.empty((square, lanes), np.float32)
    pull = np.empty((levels * _ABREAST, lanes), np.float32)
    stiffness, none = load(smooth, 0, width), zeros(width)
    # The ridge, the smoothness and nothing, as matrices.
    diagonals = np.empty((3 * lanes, lanes), np.float32)
    for j in range(lanes):
        store(diagonals, j, with_lane(none, j, ridge[j]))
        store(diagonals, lanes + j, with_lane(none, j, smooth[j]))
        store(diagonals, 2 * lanes + j, none)
    for base in range(0, groups, _ABREAST):
        members = min(_ABREAST, groups - base)
        for e in range(levels):
            upward = lanes if e < levels - 1 else 2 * lanes
            for member in range(members):
                group = base + member
                scale, prior = weight[min(group, len(weight) - 1)], min(group, len(mean) - 1)
                top, first, slot = (group * levels + e) * (lanes + 1), member * lanes, e * _ABREAST + member
                right = (load(equations, top + lanes, width) - _times(equations, top, mean, prior, width)) * scale
                if e:
                    right = right + stiffness * _times(inverse, (e - 1) * square + first, pull, slot - _ABREAST, width)
                store(pull, slot, right)
                for j in range(lanes):
                    line = load(equations, top + j, width) * scale + load(diagonals, j, width)
                    if e:
                        below = load(inverse, (e - 1) * square + first + j, width)
                        line = (
                            line
                            + with_lane(none - below * stiffness, j, total(below * load(known, first + j, width)))
                            * smooth[j]
                        )
                    store(known, first + j, line)
                    store(inverse, e * square + first + j, line + load(diagonals, upward + j, width))
            _invert(inverse, e * square, members, width)
        for member in range(members):
            group, above = base + member, none
            for e in range(levels - 1, -1, -1):
                slot = e * _ABREAST + member
                store(pull, slot, load(pull, slot, width) + stiffness * above)
                above = _times(inverse, slot * lanes, pull, slot, width)
                store(theta, group * levels + e, above + load(mean, min(group, len(mean) - 1), width))
            for j in range(lanes):
                variance[min(group, len(variance) - 1), j] = inverse[(levels - 1) * square + member * lanes + j, j]
