"""The sequence model: how much more than others of the day a user with this history chooses each item.

    log lift(item) = embedding[item] . intent
    intent = sum over pools of gain * pool + relu([pools, context] @ hidden) @ out

A pool is a weighted sum of the embeddings of the user's choices. The four lean to the very latest, to the last
sitting, to the whole history, and to what was liked in it.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import load, store, total, zeros
from aftertaste.model.ranking.choices import aversion, count_back
from aftertaste.values import DAY

WIDTH, POOLS, CONTEXT, HIDDEN = 48, 4, 4, 96
INPUTS = POOLS * WIDTH + CONTEXT
ROW = (0,) * WIDTH
# The latest choices are all read, and an even sample of the earlier ones.
_LATEST, _EARLIER = 40, 40
WINDOW = _LATEST + _EARLIER
_HOUR = DAY // 24
_LONGEST_GAP = 4**5 * _HOUR


class Sequence(NamedTuple):
    row: Nums  # [items + 1]: each item's embedding. Row 0 is zeros, for the rarely rated and, last, for newer items
    embedding: Floats  # [rows, WIDTH]
    hidden: Floats  # [INPUTS, HIDDEN]
    out: Floats  # [HIDDEN + POOLS, WIDTH]: the pools' gains come last

    @classmethod
    def none(cls) -> Sequence:
        shapes = (1, WIDTH), (INPUTS, HIDDEN), (HIDDEN + POOLS, WIDTH)
        return cls(np.zeros(1, np.int32), *(np.zeros(shape, np.float32) for shape in shapes))


@step
def row_of(row: Nums, item: int) -> np.uint32:
    return np.uint32(row[item if 0 <= item < len(row) else len(row) - 1])


@step
def lift(row: Nums, embedding: Floats, intent: Floats, item: int) -> np.float32:
    return total(load(embedding, row_of(row, item), ROW) * load(intent, 0, ROW))


@step
def gap_steps(gap: int) -> int:
    """0 within an hour, then 1 more for each fourfold. Steps keep a list still from one minute to the next."""
    steps = 0
    while _HOUR << 2 * steps <= min(gap, _LONGEST_GAP):
        steps += 1
    return steps


@step
def read_window(
    item: Nums,
    weight: Floats,
    liking: Floats,
    time: Longs,
    first: int,
    stop: int,
    row: Nums,
    rows: Nums,
    shares: Floats,
    backs: Floats,
) -> int:
    """Fill `rows` and `shares`, [WINDOW, POOLS], from the choices `first:stop`. Returns how many it filled."""
    count = stop - first
    stride = max(1.0, (count - _LATEST) / _EARLIER)
    count_back(weight, time, first, stop, backs)
    size = 0
    latest = sitting = whole = np.float32(0.1)
    for k in range(min(count, WINDOW)):
        place = stop - 1 - (k if k < _LATEST else _LATEST + int((k - _LATEST) * stride))
        days = np.float32(time[stop - 1] - time[place]) * np.float32(1 / DAY)
        own, near = weight[place], np.float32(2) / (backs[k] + np.float32(2))
        a, b = own * near * near, own * near / (np.float32(1) + np.float32(0.2) * days)
        latest, sitting, whole = latest + a * a, sitting + b * b, whole + own
        rows[size], kept = row_of(row, item[place]), np.float32(1) - aversion(liking[place])
        shares[size, 0], shares[size, 1], shares[size, 2] = a * kept, b * kept, own * kept
        shares[size, 3] = own * liking[place]
        size += rows[size] > 0
    scales = (latest**-0.5, sitting**-0.5, whole**-0.7 * 1.0, whole**-0.6 * 1.0)
    for k in range(size):
        for pool in range(POOLS):
            shares[k, pool] *= np.float32(scales[pool])
    return size


@step
def fill_inputs(
    embedding: Floats,
    rows: Nums,
    shares: Floats,
    size: int,
    time: Longs,
    first: int,
    stop: int,
    at: int,
    inputs: Floats,
) -> None:
    for pool in range(POOLS):
        summed = zeros(ROW)
        for k in range(size):
            summed = summed + load(embedding, np.uint32(rows[k]), ROW) * shares[k, pool]
        store(inputs, pool, summed)
    inputs[-4], inputs[-3] = 1, np.log(1.0 + stop - first) / 2 - 2
    inputs[-2] = gap_steps(at - time[stop - 1]) / 3 - 1
    inputs[-1] = gap_steps(time[stop - 1] - time[max(first, stop - 10)]) / 3 - 1


@kernel
def find_intent(
    item: Nums,
    weight: Floats,
    liking: Floats,
    time: Longs,
    at: int,
    row: Nums,
    embedding: Floats,
    hidden: Floats,
    out: Floats,
) -> Floats:
    intent = np.zeros(WIDTH, np.float32)
    if not len(item) or len(embedding) == 1:
        return intent
    rows, shares = np.empty(WINDOW, np.int32), np.empty((WINDOW, POOLS), np.float32)
    inputs, drive = np.empty(INPUTS, np.float32), np.zeros(HIDDEN, np.float32)
    size = read_window(item, weight, liking, time, 0, len(item), row, rows, shares, np.empty(WINDOW, np.float32))
    fill_inputs(embedding, rows, shares, size, time, 0, len(item), at, inputs)
    for k in range(INPUTS):
        for unit in range(HIDDEN):
            drive[unit] += inputs[k] * hidden[k, unit]
    summed = zeros(ROW)
    for unit in range(HIDDEN):
        summed = summed + load(out, unit, ROW) * max(drive[unit], np.float32(0))
    for pool in range(POOLS):
        summed = summed + load(out, HIDDEN + pool, ROW) * load(inputs, pool, ROW)
    store(intent, 0, summed)
    return intent
