"""The fit's ratings on a Dask cluster: each worker keeps one shard, a range of whole users, from round to round.

Every task is pinned to a worker, since a task that Dask moved would drag its shard along. So Dask cannot recover from a
lost worker, and this does: the users are split afresh among the workers that are there, and the steps that made the
shards are run again. They are pure functions, so the fit goes on from the round it was in.
"""

import asyncio
import logging
import operator
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Longs
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, ranges
from aftertaste.model.training.shards import Scatter

try:
    from dask import config as dask_config
    from dask.utils import parse_timedelta
    from distributed import Client, Future, KilledWorker
except ModuleNotFoundError:
    raise AftertasteError(
        "AFTERTASTE_DASK_SCHEDULER is set, but Dask is not installed. Install Aftertaste with its extra, as in "
        "`pip install '.[dask]'`, or unset the variable to train on this machine."
    ) from None

from aftertaste_trainer import cluster_tasks as tasks

_log = logging.getLogger(__name__)

# Arguments up to this many bytes travel inside the tasks, which saves two trips.
_SMALL = 64_000
# A user's own solve takes about as long as this many ratings.
_ROWS_PER_USER = 8
# A step that fails this often is probably what kills the workers.
_MOST_TRIES = 4
_POLL_SECONDS = 0.5
_BROKEN = (futures.CancelledError, asyncio.CancelledError, KilledWorker, OSError)
_OR_LOCALLY = "or unset AFTERTASTE_DASK_SCHEDULER to train on this machine."


@contextmanager
def connect(address: str) -> Iterator[Scatter]:
    """The `scatter` to give to `train`. On leaving, the workers drop all that they hold of the fit."""
    patience = parse_timedelta(dask_config.get("distributed.comm.timeouts.connect"))
    try:
        client = Client(address, name="aftertaste", set_as_default=False, timeout=patience)
    except (ValueError, TypeError) as error:
        raise AftertasteError(
            f"AFTERTASTE_DASK_SCHEDULER is {address!r}, which Dask cannot use ({error}). It looks like tcp://HOST:8786."
        ) from None
    except OSError:
        raise AftertasteError(
            f"No Dask scheduler answered at {address} within {patience:g} s. Start it, {_OR_LOCALLY}"
        ) from None
    try:
        cluster = _Cluster(client, address, patience)
        cluster.survive(lambda crew: None)  # so that a cluster that cannot do the work says so before any is done
        yield cluster.scatter
    finally:
        # A client that is closed while it tries to reconnect logs a traceback, which would bury the reason.
        log = logging.getLogger("distributed.client")
        log.disabled = True
        try:
            client.close()
        finally:
            log.disabled = False


def split(timelines: Timelines, count: int) -> Iterator[Timelines]:
    """Up to `count` ranges of whole users, of about equal work and none without ratings."""
    t = timelines
    work = t.starts + _ROWS_PER_USER * np.arange(t.users + 1)
    cuts = np.searchsorted(work, np.arange(count) * work[-1] // count)
    cuts = cuts[t.starts[cuts] < len(t)]
    for first, last in pairwise([*cuts[np.unique(t.starts[cuts], return_index=True)[1]].tolist(), t.users]):
        rows = slice(t.starts[first], t.starts[last])
        yield Timelines(t.starts[first : last + 1] - rows.start, t.item[rows], t.rating[rows], t.time[rows], t.items)


class DaskShards:
    """`Shards` on the workers. It holds only how they are made, so it outlives any worker."""

    def __init__(self, cluster: _Cluster, threads: int | None, make: Callable[[_Crew], list[Future[Any]]]) -> None:
        self._cluster, self._threads, self._make = cluster, threads, make

    def map(self, function: Callable[..., Any], *arguments: Any) -> DaskShards:
        call = tasks.pack((function, arguments))
        return DaskShards(self._cluster, self._threads, lambda crew: crew.apply(self._with(crew), call))

    def gather[Result](self, function: Callable[..., Result], *arguments: Any) -> Sequence[Result]:
        results = self.map(function, *arguments)
        return self._cluster.survive(lambda crew: crew.fetch(results._make(crew)))

    def total[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        terms = self.map(function, *arguments)
        total: Result = self._cluster.survive(lambda crew: crew.fetch([crew.add(terms._make(crew))]))[0]
        return total

    def by_items[Result](
        self, build: Callable[..., Any], finish: Callable[..., Result], starts: Longs, *arguments: Any
    ) -> Sequence[Result]:
        """`build` gives an array with a row for each item. They go between workers; only results come here."""

        def step(crew: _Crew) -> list[Result]:
            shards = self._with(crew)
            count = len(shards)
            cuts = ranges(starts // count, rows=ROWS_AT_ONCE)
            call = crew.share(tasks.pack((build, finish, cuts, self._threads, arguments)), count)
            built = [crew.submit(n, tasks.build_ranges, shards[n], call[n], count) for n in range(count)]
            finished = []
            for owner in range(count):
                shares = [crew.submit(n, operator.getitem, built[n], owner) for n in range(count)]
                finished.append(crew.submit(owner, tasks.finish_ranges, call[owner], owner, *shares))
            results = crew.fetch(finished)
            return [results[cut % count][cut // count] for cut in range(len(cuts))]

        return self._cluster.survive(step)

    def _with(self, crew: _Crew) -> list[Future[Any]]:
        if self not in crew.held:
            crew.held[self] = self._make(crew)
        return crew.held[self]


class _Crew:
    """The workers that were there at one moment. The nth holds the nth shard."""

    def __init__(self, client: Client, workers: list[str]) -> None:
        self._client, self._workers = client, workers
        self.held: WeakKeyDictionary[DaskShards, list[Future[Any]]] = WeakKeyDictionary()

    def deal(self, timelines: Timelines) -> list[Future[Any]]:
        shards = enumerate(split(timelines, len(self._workers)))
        return [self.submit(n, tasks.unpack, self._send(n, tasks.pack(shard))) for n, shard in shards]

    def apply(self, shards: list[Future[Any]], call: tasks.Parcel) -> list[Future[Any]]:
        copies = self.share(call, len(shards))
        return [self.submit(n, tasks.apply, shard, copies[n]) for n, shard in enumerate(shards)]

    def share(self, parcel: tasks.Parcel, count: int) -> list[Any]:
        """A copy for each worker. It leaves here once, and each worker passes it on to two more."""
        if sum(map(len, parcel)) <= _SMALL:
            return [parcel] * count
        copies = [self._send(0, parcel)]
        for n in range(1, count):
            copies.append(self.submit(n, tasks.relay, copies[(n - 1) // 2]))
        return copies

    def add(self, terms: list[Future[Any]], first: int = 0) -> Future[Any]:
        """By halves, and in order: some totals are lists."""
        if len(terms) == 1:
            return terms[0]
        half = len(terms) // 2
        return self.submit(first, operator.add, self.add(terms[:half], first), self.add(terms[half:], first + half))

    def submit(self, n: int, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._client.submit(function, *arguments, workers=[self._workers[n]], pure=False)
        return future

    def fetch(self, results: list[Future[Any]]) -> list[Any]:
        """Dask would wait for ever for a task that is pinned to a worker that has left."""
        gathering = self._client.gather(results, asynchronous=True)
        pending = asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)
        try:
            while not futures.wait([pending], _POLL_SECONDS).done:
                if pending.cancelled() or not self.is_whole():
                    raise ConnectionError("a worker left")
            return list(pending.result())
        finally:
            pending.cancel()

    def is_whole(self) -> bool:
        return self._client.status == "running" and set(self._client.nthreads()) >= set(self._workers)

    def _send(self, n: int, parcel: tasks.Parcel) -> Future[Any]:
        sent: Future[Any] = self._client.scatter([parcel], workers=[self._workers[n]], hash=False)[0]
        return sent


class _Cluster:
    def __init__(self, client: Client, address: str, patience: float) -> None:
        self._client, self._address, self._patience = client, address, patience
        self._crew: _Crew | None = None

    def scatter(self, timelines: Timelines, threads: int | None) -> DaskShards:
        self._crew = None  # Workers that have joined since the last fit get a share of this one.
        return DaskShards(self, threads, lambda crew: crew.deal(timelines))

    def survive[Result](self, step: Callable[[_Crew], Result]) -> Result:
        """Run a step, and again with a new crew if this one breaks up."""
        for _ in range(_MOST_TRIES):
            try:
                self._crew = self._crew or self._muster()
                return step(self._crew)
            except _BROKEN as error:
                cause = f"{type(error).__name__}: {error}"
            except Exception as error:
                if self._client.status == "running" and (self._crew is None or self._crew.is_whole()):
                    raise
                cause = f"{type(error).__name__}: {error}"
            self._crew = None
            time.sleep(_POLL_SECONDS)  # for the scheduler to notice too
            if self._client.status != "running":
                raise AftertasteError(f"The Dask scheduler at {self._address} went away. Start it, {_OR_LOCALLY}")
            _log.warning("A Dask worker was lost. Sharing out the ratings again.")
        raise AftertasteError(
            f"One step of the fit failed {_MOST_TRIES} times on the Dask cluster at {self._address}. "
            f"See the workers' logs: they may be short of memory. The last error was {cause}"
        )

    def _muster(self) -> _Crew:
        deadline = time.monotonic() + self._patience
        while not (workers := sorted(self._client.nthreads())):
            if time.monotonic() > deadline:
                raise AftertasteError(
                    f"The Dask scheduler at {self._address} had no workers for {self._patience:g} s. "
                    f"Start some, {_OR_LOCALLY}"
                )
            time.sleep(_POLL_SECONDS)
        releases = self._client.run(version, "aftertaste", workers=workers, on_error="return")
        try:
            releases[self._address] = self._client.run_on_scheduler(version, "aftertaste")
        except PackageNotFoundError as error:
            releases[self._address] = error
        for address, theirs in releases.items():
            _require_same_release(address, theirs)
        return _Crew(self._client, workers)


def _require_same_release(address: str, theirs: str | Exception) -> None:
    """Functions travel by name, so another release would quietly fit another model."""
    if isinstance(theirs, Exception) and not isinstance(theirs, PackageNotFoundError):
        raise ConnectionError(f"{address} did not answer") from theirs
    if theirs != (ours := version("aftertaste")):
        found = f"Aftertaste {theirs}" if isinstance(theirs, str) else "no Aftertaste"
        raise AftertasteError(f"The Dask process at {address} has {found}. Install {ours} there, as here.")
