"""The one solver: a group's (a user's or an item's) parameters at every level, with the other side held fixed.

For each group it minimises, exactly,

    weight * sum over its rows of (target - offset[e] - x . theta[e])^2          e is the row's level
      + sum over e of |theta[e] - mean|^2_ridge + |theta[e + 1] - theta[e]|^2_smooth

where `ridge` and `smooth` weigh each lane. `accumulate` builds the normal equations, which add up across any split of
the rows, and `solve` eliminates the block-tridiagonal system that they form.
"""

import numpy as np

from aftertaste.model.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.compiled import kernel, step
from aftertaste.model.lanes import Lanes, Width, load, prefetch, store, with_lane, zeros

# A ridge that holds a lane at its mean.
PINNED = 1e12
# How many rows ahead to ask memory for.
AHEAD = 16
# Groups eliminated side by side, so that one's divisions overlap another's.
_ABREAST = 4


@kernel
def accumulate(
    starts: Longs, other: Nums, level: Levels, target: Floats, offset: Floats, table: Floats, width: Width
) -> Floats:
    """The normal equations [groups, levels, width + 1, width]: the sum of x x', then the sum of x * target.

    Group g has the rows `starts[g]:starts[g + 1]`, and a row's x is `table[other, level]`; the table may
    have one level that serves for all.
    """
    lanes, levels, last = len(width), len(offset), starts[-1] - 1
    equations = np.empty((len(starts) - 1, levels, lanes + 1, lanes), np.float32)
    numbers, rungs = table.reshape(table.size), table.shape[1]
    for group in range(len(starts) - 1):
        block = group * levels * (lanes + 1)
        for line in range(levels * (lanes + 1)):
            store(equations, block + line, zeros(width))
        for row in range(starts[group], starts[group + 1]):
            soon = np.uint64(min(row + AHEAD, last))
            prefetch(table, (other[soon] * rungs + min(level[soon], rungs - 1)) * lanes)
            here = np.uint64(row)
            slot, top = other[here] * rungs + min(level[here], rungs - 1), block + level[here] * (lanes + 1)
            x = load(table, slot, width)
            for j in range(lanes):
                store(equations, top + j, load(equations, top + j, width) + x * numbers[np.uint64(slot * lanes + j)])
            aim = target[here] - offset[np.uint8(level[here])]
            store(equations, top + lanes, load(equations, top + lanes, width) + x * aim)
    return equations


@step
def _times(matrices: Floats, top: int, vectors: Floats, which: int, width: Width) -> Lanes:
    """The symmetric matrix whose first row is `top`, times row `which` of the 2-D `vectors`."""
    product = zeros(width)
    for j in range(len(width)):
        product = product + load(matrices, top + j, width) * vectors[np.uint64(which), j]
    return product


@step
def _invert(matrices: Floats, top: int, width: Width) -> None:
    """Gauss-Jordan in place on `_ABREAST` matrices, which need no pivoting as they are positive definite."""
    lanes = len(width)
    for k in range(lanes):
        for member in range(_ABREAST):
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

    Going up the levels, J is what the data and the lower levels say of this one, and S (J + S)^-1 J of it passes
    through the smoothness S to the next. The textbook S - S (J + S)^-1 S is equal, but cancels in float32.
    """
    groups, levels, lanes = len(equations), equations.shape[1], len(width)
    square = _ABREAST * lanes
    inverse = np.empty((levels * square, lanes), np.float32)
    known = np.empty((square, lanes), np.float32)
    passed = np.empty((square, lanes), np.float32)
    pull = np.empty((levels * _ABREAST, lanes), np.float32)
    stiffness, none = load(smooth, 0, width), zeros(width)
    for base in range(0, groups, _ABREAST):
        for e in range(levels):
            for member in range(_ABREAST):
                group = min(base + member, groups - 1)
                scale, prior = weight[min(group, len(weight) - 1)], min(group, len(mean) - 1)
                top, first, slot = (group * levels + e) * (lanes + 1), member * lanes, e * _ABREAST + member
                right = (load(equations, top + lanes, width) - _times(equations, top, mean, prior, width)) * scale
                if e:
                    right = right + stiffness * _times(inverse, (e - 1) * square + first, pull, slot - _ABREAST, width)
                store(pull, slot, right)
                for j in range(lanes):
                    line = load(equations, top + j, width) * scale + with_lane(none, j, ridge[j])
                    if e:
                        line = line + load(passed, first + j, width)
                    store(known, first + j, line)
                    store(inverse, e * square + first + j, line + with_lane(none, j, smooth[j] * (e < levels - 1)))
            _invert(inverse, e * square, width)
            if e < levels - 1:
                for at in range(square):
                    store(passed, at, stiffness * _times(inverse, e * square + at - at % lanes, known, at, width))
        for member in range(min(_ABREAST, groups - base)):
            group, above = base + member, none
            for e in range(levels - 1, -1, -1):
                slot = e * _ABREAST + member
                store(pull, slot, load(pull, slot, width) + stiffness * above)
                above = _times(inverse, slot * lanes, pull, slot, width)
                store(theta, group * levels + e, above + load(mean, min(group, len(mean) - 1), width))
            for j in range(lanes):
                variance[min(group, len(variance) - 1), j] = inverse[(levels - 1) * square + member * lanes + j, j]
