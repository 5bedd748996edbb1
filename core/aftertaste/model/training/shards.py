"""Where the ratings are while a model is fitted.

The fit sees them only as shards, each a set of whole users, and only through pure functions of a shard whose results
add up. Here one shard holds them all; a cluster keeps a shard on each worker.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Longs
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread


class Shards[Shard](Protocol):
    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> Shards[Result]:
        """`function(shard, *arguments)` for each shard, left where the shard is."""

    def gather[Result](self, function: Callable[..., Result], *arguments: Any) -> Sequence[Result]:
        """The same, brought here, in the order of the users."""

    def total[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The same, added up."""

    def by_items[Result](
        self, build: Callable[..., Any], finish: Callable[..., Result], starts: Longs, *arguments: Any
    ) -> Sequence[Result]:
        """For ranges of items: `finish(total of build(shard, first, last, *arguments), first, last, *arguments)`.

        Item i has `starts[i + 1] - starts[i]` ratings in all the shards together.
        """


type Scatter = Callable[[Timelines, int | None], Shards[Timelines]]


class LocalShard:
    """One shard, in this process."""

    def __init__(self, shard: Any, threads: int | None) -> None:
        self.shard, self.threads = shard, threads

    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> LocalShard:
        return LocalShard(function(self.shard, *arguments), self.threads)

    def gather[Result](self, function: Callable[..., Result], *arguments: Any) -> Sequence[Result]:
        return [self.total(function, *arguments)]

    def total[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(self.shard, *arguments)

    def by_items[Result](
        self, build: Callable[..., Any], finish: Callable[..., Result], starts: Longs, *arguments: Any
    ) -> Sequence[Result]:
        def job(first: int, last: int) -> Result:
            return finish(build(self.shard, first, last, *arguments), first, last, *arguments)

        return spread(job, starts, self.threads, ROWS_AT_ONCE)
