"""Which scale a file's ratings are on, and how they reach the deployment's."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from aftertaste.files.formats.table import FileError
from aftertaste.model.data.scale import Scale

_USUAL_TOPS = (5, 10, 20, 100)
# Values beyond a scale are strays if they are this rare, or if they are a minority that lies far beyond it.
_RARE, _MINORITY, _FAR = 0.01, 0.34, 4
# This share beyond the deployment's scale, and more than one rating, means another scale rather than mistakes.
_CLEARLY = 0.2


@dataclass(frozen=True)
class Scaling:
    written: Scale
    stored: Scale
    inferred: bool = False

    def as_written(self, value: pl.Expr, top: pl.Expr) -> pl.Expr:
        """`4/5` among ratings out of 20 is 16."""
        return pl.when(top != self.written.high).then((value * self.written.high / top).round(6)).otherwise(value)

    def as_stored(self, value: pl.Expr) -> pl.Expr:
        if self.written == self.stored:
            return value
        stretch = (self.stored.high - self.stored.low) / (self.written.high - self.written.low)
        return (self.stored.low + (value - self.written.low) * stretch).round(6)


class ScaleSniffer:
    def __init__(self) -> None:
        self._values: Counter[float] = Counter()
        self._tops: Counter[float] = Counter()

    def add(self, value: pl.Series, top: pl.Series) -> None:
        # Rounded away from the usual bounds and clipped, so that the tally stays small.
        rounded = ((value * 100).round(6).floor() / 100).clip(-1000, 1000)
        self._values.update(dict(rounded.drop_nulls().value_counts().rows()))
        self._tops.update(dict(top.drop_nulls().round().clip(1, 1000).value_counts().rows()))

    def settle(self, name: str, given: Scale | None, deployment: Scale | None) -> Scaling:
        if given:
            return Scaling(given, deployment or given)
        seen = self._infer()
        if deployment is None:
            if seen is None:
                raise FileError(
                    f"The ratings in {name} run {self._range()}, which is no usual scale. Name it with"
                    " --scale LOW:HIGH, or name the right column with --columns rating=COLUMN."
                )
            return Scaling(seen, seen, inferred=True)
        if seen and self._clearly_not(deployment, seen):
            raise FileError(
                f"The ratings in {name} run {self._range()}, so they seem to be on the scale {seen}, but the"
                f" deployment's is {deployment}. Name the file's scale: --scale {seen} converts them, and"
                f" --scale {deployment} takes them as they are."
            )
        return Scaling(deployment, deployment)

    def _range(self) -> str:
        return f"from {min(self._values):g} to {max(self._values):g}"

    def _count(self, low: float, high: float) -> int:
        return sum(count for value, count in self._values.items() if low <= value <= high)

    def _fraction_top(self) -> float | None:
        if 2 * self._tops.total() <= self._values.total():
            return None
        return max(self._tops, key=lambda top: (self._tops[top], top))

    def _infer(self) -> Scale | None:
        """The smallest usual scale that holds the values, strays aside."""
        if not self._values:
            return Scale(1, 5)  # Every row is about to be rejected, with a better reason.
        usual = {value: count for value, count in self._values.items() if abs(value) <= _USUAL_TOPS[-1]}
        total, beyond = sum(usual.values()), self._values.keys() - usual.keys()
        unusual = self._values.total() - total
        high = self._fraction_top()
        if high is None and (unusual > total or (unusual > _MINORITY * total and len(beyond) > 1)):
            return None

        def holds(top: float) -> bool:
            over = [value for value in usual if value > top]
            share = sum(usual[value] for value in over) / total
            return share <= _RARE or (share <= _MINORITY and min(over) > _FAR * top)

        if high is None:
            high = 1 if max(usual) <= 1 and min(usual) < 1 else next(filter(holds, _USUAL_TOPS))
        negative = [value for value in usual if -high <= value < 0]
        # A lone -1 is usually a mark for "not rated".
        if self._count(-high, -1e-9) > _RARE * total and (len(negative) > 1 or high == 1):
            return Scale(-high, high)
        least = min((value for value in usual if value >= 0), default=1)
        return Scale(1 if least >= 1 and high in (5, 10) else 0.5 if least >= 0.5 and high == 5 else 0, high)

    def _clearly_not(self, deployment: Scale, seen: Scale) -> bool:
        if top := self._fraction_top():
            return top != deployment.high
        ratings = self._count(seen.low, seen.high)
        if seen.high > deployment.high:
            return self._count(deployment.high + 0.01, seen.high) > max(1, _CLEARLY * ratings)
        # A few low ratings are chance. Many, with never a higher one, are not.
        return (seen.high <= deployment.high / 4 and ratings >= 3) or (
            seen.high <= deployment.high / 2 and ratings >= 20
        )
