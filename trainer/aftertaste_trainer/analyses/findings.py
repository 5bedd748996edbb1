"""What every analysis takes and gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aftertaste.charts.style import Column
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Levels, Longs
from aftertaste_trainer.analyses.estimates import Estimate


class Spells(NamedTuple):
    """Each stretch of one person's ratings at one level: the rows from `start` up to `stop`."""

    user: Longs
    level: Levels
    start: Longs
    stop: Longs


@dataclass(frozen=True)
class Levelled:
    """A community, with the level (1 to `levels`) at which each rating was given."""

    timelines: Timelines
    level: Levels
    levels: int

    @cached_property
    def members(self) -> Longs:
        """Users who have ratings."""
        return np.flatnonzero(self.timelines.counts)

    @cached_property
    def first_rows(self) -> Longs:
        return self.timelines.starts[self.members]

    @cached_property
    def last_rows(self) -> Longs:
        return self.timelines.starts[self.members + 1] - 1

    @cached_property
    def spells(self) -> Spells:
        begins = np.diff(self.level, prepend=np.int8(0)) != 0
        begins[self.first_rows] = True
        start = np.flatnonzero(begins)
        user = self.timelines.starts.searchsorted(start, "right") - 1
        return Spells(user, self.level[start], start, np.append(start[1:], len(self.level)))


@dataclass(frozen=True)
class Claim:
    """Something the paper found or asked: that a measure is above zero or, for a `nil` claim, that it is near zero.

    `measure` names the number, and `nil` is how far from zero still counts as none.
    """

    text: str
    measure: str
    nil: float | None = None


@dataclass(frozen=True)
class Finding:
    """With too little data there is no table, and the sentence says what was lacking. Nor has a claim an estimate."""

    title: str
    sentence: str
    table: Mapping[str, Column] | None = None
    estimates: Mapping[Claim, Estimate | None] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        table = self.table and {name: list(map(_plain, np.asarray(c).tolist())) for name, c in self.table.items()}
        claim = next(iter(self.estimates), None)
        return {"title": self.title, "sentence": self.sentence, "claim": claim and claim.text, "table": table}


def _plain(value: object) -> object:
    return (round(value, 6) if math.isfinite(value) else None) if isinstance(value, float) else value


def stack(parts: list[dict[str, Any]]) -> dict[str, Column] | None:
    """Tables with the same columns, end to end. A single value stands for a whole column."""
    columns = [np.broadcast_arrays(*part.values()) for part in parts]
    return {name: np.concatenate([c[n] for c in columns]) for n, name in enumerate(parts[0])} if parts else None
