"""Where the ratings are while a model is fitted.

The fit sees them only as parts, each a set of whole users, and only through pure functions of a part whose results
add up. Here one part holds them all; a cluster keeps a part on each worker.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Longs
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread

Part = TypeVar("Part", covariant=True)
Result = TypeVar("Result")


class Parts(Protocol[Part]):
    def map(self, function: Callable[..., Result], *arguments: Any) -> Parts[Result]:
        """`function(part, *arguments)` for each part, left where the part is."""

    def gather(self, function: Callable[..., Result], *arguments: Any) -> Sequence[Result]:
        """The same, brought here, in the order of the users."""

    def total(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The same, added up."""

    def by_items(
        self, build: Callable[..., Any], finish: Callable[..., Result], starts: Longs, *arguments: Any
    ) -> Sequence[Result]:
        """For ranges of items: `finish(total of build(part, first, last, *arguments), first, last, *arguments)`.

        Item i has `starts[i + 1] - starts[i]` ratings in all the parts together.
        """


Scatter = Callable[[Timelines, int | None], Parts[Timelines]]


class Here:
    """One part, in this process."""

    def __init__(self, part: Any, threads: int | None) -> None:
        self.part, self.threads = part, threads

    def map(self, function: Callable[..., Result], *arguments: Any) -> Here:
        return Here(function(self.part, *arguments), self.threads)

    def gather(self, function: Callable[..., Result], *arguments: Any) -> Sequence[Result]:
        return [self.total(function, *arguments)]

    def total(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(self.part, *arguments)

    def by_items(
        self, build: Callable[..., Any], finish: Callable[..., Result], starts: Longs, *arguments: Any
    ) -> Sequence[Result]:
        def job(first: int, last: int) -> Result:
            return finish(build(self.part, first, last, *arguments), first, last, *arguments)

        return spread(job, starts, self.threads, ROWS_AT_ONCE)
