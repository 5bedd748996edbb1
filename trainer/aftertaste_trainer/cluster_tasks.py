"""What a Dask worker runs for a fit, and the forms that the data travels in."""

import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from aftertaste.model.kernels.arrays import Longs
from aftertaste.model.kernels.jit import cores, kernel
from aftertaste.model.kernels.simd import aligned

# A pickle, then the bytes of each array in it.
type Parcel = list[NDArray[np.uint8]]
# An array as a table with a row for each item: its shape, the rows and columns that are not all zero, and their values.
type Squeezed = tuple[tuple[int, ...], Longs, Longs, NDArray[Any]]


def pack(value: Any) -> Parcel:
    """A copy, so that it can be sent again whatever becomes of `value`."""
    buffers: list[pickle.PickleBuffer] = []
    header = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [np.frombuffer(header, np.uint8), *(np.array(buffer.raw()) for buffer in buffers)]


def unpack(parcel: Parcel) -> Any:
    """Arrays start on a cache line, as the kernels like them; off the wire they start anywhere."""
    header, *arrived = parcel
    buffers = [aligned(len(buffer) // 4 + 1).view(np.uint8)[: len(buffer)] for buffer in arrived]
    for buffer, content in zip(buffers, arrived, strict=True):
        buffer[:] = content
    return pickle.loads(header.data, buffers=buffers)


def relay(parcel: Parcel) -> Parcel:
    return parcel


def apply(shard: Any, call: Parcel) -> Any:
    function, arguments = unpack(call)
    with threadpool_limits(1):
        return function(shard, *arguments)


def build_ranges(shard: Any, call: Parcel, owners: int) -> list[list[Squeezed]]:
    """This shard's share of every range of items, dealt in turn to the workers that will add them up."""
    build, _, cuts, threads, arguments = unpack(call)
    pieces = _on_every_core(lambda cut: squeeze(build(shard, *cut, *arguments)), cuts, threads)
    return [pieces[owner::owners] for owner in range(owners)]


def finish_ranges(call: Parcel, owner: int, *shares: list[Squeezed]) -> list[Any]:
    """The results for one worker's ranges, from every shard's share of them."""
    _, finish, cuts, threads, arguments = unpack(call)
    work = zip(cuts[owner :: len(shares)], zip(*shares, strict=True), strict=True)
    return _on_every_core(lambda job: finish(add_up(job[1]), *job[0], *arguments), work, threads)


def _on_every_core(job: Callable[[Any], Any], work: Iterable[Any], threads: int | None) -> list[Any]:
    with threadpool_limits(1), ThreadPoolExecutor(threads or cores()) as pool:
        return list(pool.map(job, work))


def squeeze(array: NDArray[Any]) -> Squeezed:
    """Most of a shard's equations are zeros: columns of padding, and items that none of its users has rated."""
    table = np.ascontiguousarray(array).reshape(len(array), -1)
    rows, columns = map(np.flatnonzero, _in_use(table))
    values = np.empty((len(rows), len(columns)), table.dtype)
    _take(table, rows, columns, values)
    return array.shape, rows, columns, values


def add_up(pieces: tuple[Squeezed, ...]) -> NDArray[Any]:
    shape, _, _, values = pieces[0]
    total = np.zeros(shape, values.dtype)
    for _, *arrays in pieces:
        # Read-only or unaligned arrays would be another signature to compile.
        _add(total.reshape(len(total), -1), *(np.require(array, None, ["C", "A", "W"]) for array in arrays))
    return total


@kernel
def _in_use(table: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    rows, columns = np.zeros(table.shape[0], np.uint8), np.zeros(table.shape[1], np.uint8)
    for row in range(table.shape[0]):
        used = False
        for column in range(table.shape[1]):
            here = table[row, column] != 0
            columns[column] |= here
            used |= here
        rows[row] = used
    return rows, columns


@kernel
def _take(table: NDArray[Any], rows: Longs, columns: Longs, values: NDArray[Any]) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            values[i, j] = table[np.uint64(rows[i]), np.uint64(columns[j])]


@kernel
def _add(table: NDArray[Any], rows: Longs, columns: Longs, values: NDArray[Any]) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            table[np.uint64(rows[i]), np.uint64(columns[j])] += values[i, j]
