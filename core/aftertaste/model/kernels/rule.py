"""The one prediction rule, eq. 2, on rows of lanes:

    rec(u, i, e) = alpha[e] + user[u, e] . item[i, e]

A user's row is (beta_u, 1, gamma_u...) and an item's (1, beta_i, gamma_i...), padded with zeros, so one dot product
holds both biases and the factors.
"""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import Width, load, prefetch, total

USER_BIAS, ITEM_BIAS, FIRST_FACTOR = 0, 1, 2

_AHEAD = 16


@step
def rating_at(alpha: float, users: Floats, user_row: int, items: Floats, item_row: int, width: Width) -> np.float32:
    return np.float32(alpha) + total(load(users, user_row, width) * load(items, item_row, width))


@kernel
def errors(
    starts: Longs,
    item: Nums,
    target: Floats,
    alpha: Floats | tuple[float, ...],
    users: Floats,
    items: Floats,
    width: Width,
) -> Floats:
    """`target` less the prediction, [rows, levels], for the rows `starts[0]:starts[-1]`.

    `users` has a block for each group, of one row for each level or one for all. With `alpha` as a tuple, the kernel is
    compiled for that many levels, and is a third faster.
    """
    levels, lanes, stride = len(alpha), len(width), int(users.shape[1] > 1)
    first, last = starts[0], starts[-1] - 1
    result = np.empty((last + 1 - first, levels), np.float32)
    for group in range(len(starts) - 1):
        for row in range(starts[group], starts[group + 1]):
            soon = item[np.uint64(min(row + _AHEAD, last))] * levels * lanes
            for element in range(0, levels * lanes, 16):
                prefetch(items, soon + element)
            here, out = np.uint64(row), np.uint64(row - first)
            aim, block = target[here], item[here] * levels
            for e in range(levels):
                result[out, e] = aim - rating_at(
                    alpha[e], users, group * users.shape[1] + e * stride, items, block + e, width
                )
    return result
