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
# Or this share, when it is more than a handful.
_STEADILY, _HANDFUL = 0.02, 4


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


def _hull(one: Scale, other: Scale) -> Scale:
    return Scale(min(one.low, other.low), max(one.high, other.high))


class ScaleSniffer:
    def __init__(self) -> None:
        self._values: Counter[float] = Counter()
        self._tops: Counter[float] = Counter()

    def add(self, value: pl.Series, top: pl.Series) -> None:
        # Rounded away from the usual bounds and clipped, so that the tally stays small.
        rounded = ((value * 100).round(6).floor() / 100).clip(-1000, 1000)
        self._values.update(dict(rounded.drop_nulls().value_counts().rows()))
        self._tops.update(dict(top.drop_nulls().round().clip(1, 1000).value_counts().rows()))

    def settle(self, name: str, given: Scale | None, deployment: Scale | None, widen: bool) -> Scaling:
        self._check_unrated(name, given, deployment)
        seen = given or self._infer()
        if widen and seen and deployment:
            wider = _hull(seen, deployment)
            return Scaling(wider, wider)
        if given:
            return Scaling(given, deployment or given)
        if deployment is None:
            if seen is None:
                raise FileError(
                    f"The ratings in {name} run {self._range()}, which is no usual scale. Name it with"
                    " --scale LOW:HIGH, or name the right column with --columns rating=COLUMN."
                )
            return Scaling(seen, seen, inferred=True)
        if seen and self._clearly_not(deployment, seen):
            wider = _hull(seen, deployment)
            widening = f" If the deployment's is too narrow, --widen makes it {wider}." if wider != deployment else ""
            raise FileError(
                f"The ratings in {name} run {self._range()}, so they seem to be on the scale {seen}, but the"
                f" deployment's is {deployment}. Name the file's scale: --scale {seen} converts them, and"
                f" --scale {deployment} takes them as they are.{widening}"
            )
        if seen and (below := self._just_below(deployment, seen)):
            unrated = " If 0 means not rated, --unrated 0 leaves those out." if self._values[0] else ""
            raise FileError(
                f"{name} has {below:,} rating(s) below the deployment's scale {deployment}. To store them, --widen"
                f" makes it {_hull(seen, deployment)}. To reject them, give --scale {deployment}.{unrated}"
            )
        return Scaling(deployment, deployment)

    def own_scale(self, ratings: ScaleSniffer, written: Scale) -> Scale | None:
        """The scale of an aspect, if it is not that of the ratings."""
        if not self._values or (seen := self._infer()) is None or seen.high == written.high:
            return None
        mostly_higher = 2 * ratings._count(seen.high + 0.01, written.high) > ratings._values.total()
        return seen if seen.high > written.high or mostly_higher or self._clearly_not(written, seen) else None

    def _check_unrated(self, name: str, given: Scale | None, deployment: Scale | None) -> None:
        """Many sites write 0, -1 or 99 for an item that is listed but not rated."""
        scale, total = given or deployment or self._infer(), self._values.total()
        if scale is None or len(self._values) < 2:
            return
        mark, count = self._values.most_common(1)[0]
        if mark not in (0, -1, 99, 999) or mark in scale or 2 * count <= total:
            if given or scale.low != 0 or scale.high <= 1:
                return
            # Real zeros are about as rare as the marks just above them.
            mark, count = 0, self._values[0]
            common = count > max(1, 0.25 * total) or count > max(9 if scale.high > 5 else 1, 0.05 * total)
            common |= count > 1 and scale.high >= 20 and not self._count(0.01, 0.4 * scale.high)
            if not common or count <= 3 * self._count(0.01, scale.high / 5):
                return
        real = f" If they are real ratings, give --scale {scale}." if mark in scale else ""
        raise FileError(
            f"{count:,} of the {total:,} ratings in {name} are {mark:g}, which seems to mean not rated. Leave them out"
            f" with --unrated {mark:g}.{real}"
        )

    def _just_below(self, deployment: Scale, seen: Scale) -> int:
        """Half stars under 1:5 and zeros under 1:10, which the file that set the scale may have lacked by chance."""
        if seen.low < 0 or deployment.low > 1:
            return 0
        return self._count(0 if deployment.high >= 10 else 0.01, deployment.low - 0.01)

    def _range(self) -> str:
        low, high = min(self._values), max(self._values)
        return f"from {low:g} to {high:g}" + (" and beyond" if max(high, -low) >= 1000 else "")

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
            over = self._count(deployment.high + 0.01, seen.high)
            return over > max(1, _CLEARLY * ratings) or over > max(_HANDFUL, _STEADILY * ratings)
        # A few low ratings are chance. Many, with never a higher one, are not.
        return (seen.high <= deployment.high / 4 and ratings >= 3) or (
            seen.high <= deployment.high / 2 and ratings >= 20
        )
