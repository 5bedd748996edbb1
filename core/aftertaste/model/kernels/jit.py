"""How kernels are compiled and spread over the cores.

Kernels are serial and release the GIL; a thread pool runs them on ranges of rows. numba's own `parallel=True` aborts
when two threads call it and does not survive a fork.
"""

import math
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import cast

import numba
import numpy as np

from aftertaste.model.kernels.arrays import Longs

# Reordering sums lets them vectorise. The flags that assume away NaN and infinity stay off.
_MATH = {"contract", "reassoc", "nsz", "arcp"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_SHARED_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
_ROWS_PER_RANGE = 16_384
_MOST_RANGES = 64
# Ratings handled at a time, so that their scratch arrays stay in the cache.
ROWS_AT_ONCE = 12_000


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where there is a writable folder."""
    # numba checks only a kernel's own file for changes, so the name that it is cached under vouches for the others.
    function.__qualname__ += f"_{_SHARED_SOURCES:08x}"
    compiled = numba.njit(nogil=True, fastmath=_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # numba found no writable folder
        compiled.enable_caching()
    return cast(Function, compiled)


def part[Function: Callable[..., object]](function: Function) -> Function:
    """A stage of another kernel. It is compiled and cached with that kernel, and Python cannot call it."""
    return cast(Function, numba.njit(fastmath=_MATH, error_model="numpy", **_NO_WRAPPERS)(function))


def step[Function: Callable[..., object]](function: Function) -> Function:
    """A few lines that kernels inline. They may not allocate."""
    return cast(
        Function,
        numba.njit(fastmath=_MATH, error_model="numpy", forceinline=True, _nrt=False, **_NO_WRAPPERS)(function),
    )


def cores() -> int:
    """How many this process may keep busy. A container sees all of its host's, whatever its quota."""
    return min([os.process_cpu_count() or 1, *_quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])


@cache
def _quotas(membership: Path, root: Path) -> list[int]:
    """The limit, in whole cores, of each control group that this process is in or under, in either version's files."""
    quotas = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        group, names = Path(path.lstrip("/")), ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ["cpu.max"]
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # it has no limit
                text = " ".join((root / controllers / folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def ranges(starts: Longs, overhead: int = 8, rows: int | None = None) -> list[tuple[int, int]]:
    """Cut groups of rows into ranges of about equal work, a group costing `overhead` rows more than it has.

    Give `rows` to keep each range's scratch arrays in the cache. The cuts depend on the data alone, so sums over
    ranges come out the same on any number of threads.
    """
    work = starts + overhead * np.arange(len(starts))
    count = max(1, work[-1] // rows if rows else min(work[-1] // _ROWS_PER_RANGE, _MOST_RANGES))
    cuts = np.searchsorted(work, np.linspace(0, work[-1], count + 1)[1:-1].astype(np.int64))
    return list(pairwise(sorted({0, *cuts.tolist(), len(starts) - 1}))) or [(0, 0)]


def spread[Result](
    job: Callable[[int, int], Result], starts: Longs, threads: int | None = None, rows: int | None = None
) -> list[Result]:
    """Run `job(first, last)` over all the groups, on every core unless told otherwise. Results keep their order."""
    cuts = ranges(starts, rows=rows)
    if len(cuts) == 1 or threads == 1:
        return [job(*cut) for cut in cuts]
    with ThreadPoolExecutor(threads or cores()) as pool:
        return list(pool.map(job, *zip(*cuts, strict=True)))
