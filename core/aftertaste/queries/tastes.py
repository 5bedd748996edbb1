"""Acquired tastes: how items and categories shift between beginners and experts."""

from typing import Annotated, Literal, TypedDict

import numpy as np
from pydantic import Field

from aftertaste.model.interface import Shifts
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters
from aftertaste.queries.rows import Listing, Row, describer

# Assigned, since a `type` statement would become a schema of its own in the OpenAPI document.
Direction = Literal["experts", "beginners"]
Shift = Annotated[float, Field(description="How much more experts like it than beginners do, against the usual item.")]
Verdict = Annotated[
    Literal["acquired", "outgrown", "none"] | None,
    Field(description="Whether tastes for it clearly change, beyond all of its quality. Null under the paper's model."),
]
_VERDICTS: tuple[Verdict, ...] = ("none", "acquired", "outgrown")


class AcquiredTaste(Row):
    shift: Shift
    low: float | None
    high: float | None
    verdict: Verdict
    beginner_rating: float
    expert_rating: float


class CategoryShift(TypedDict):
    category: str
    items: int
    ratings: int
    shift: Shift
    low: float | None
    high: float | None
    verdict: Verdict
    beginner_rating: float
    expert_rating: float


def acquired_tastes(
    engine: Engine, direction: Direction, min_ratings: int, filters: Filters, everything: bool = False
) -> Listing[AcquiredTaste]:
    """The items with that direction's verdict, or `everything` that leans that way at all, strongest first."""
    shifts, sign = engine.model.shifts, 1 if direction == "experts" else -1
    wanted = filters.allowed(engine.catalogue) & (shifts.ratings >= min_ratings) & (sign * shifts.shift >= 0)
    if not everything:
        wanted &= shifts.verdict == sign
    order = engine.derived(_by_shift)[::sign]
    listed = order[wanted[order]]
    return Listing(listed, lambda part: item_shifts(engine, listed[part]))


def item_shifts(engine: Engine, items: Nums | Longs) -> list[AcquiredTaste]:
    describe, shifts, scale = describer(engine), engine.model.shifts, engine.model.scale
    return [
        {
            **describe(num),
            "shift": float(shifts.shift[num]),
            "low": low,
            "high": high,
            "verdict": _verdict(shifts, num),
            "beginner_rating": scale.clip(shifts.beginner_rating[num]),
            "expert_rating": scale.clip(shifts.expert_rating[num]),
        }
        for num in items.tolist()
        for low, high in [shifts.interval(num)]
    ]


def category_shifts(engine: Engine) -> list[CategoryShift]:
    """Every category that has a visible item, from the experts' favourite to the beginners'. Do not change it."""
    return engine.derived(_category_shifts)


def typical_level(engine: Engine, item: int) -> float | None:
    """At which people usually first rate it."""
    return float(engine.model.typical_levels[item]) or None


def _verdict(shifts: Shifts, num: int) -> Verdict:
    return None if shifts.verdict is None else _VERDICTS[int(shifts.verdict[num])]


def _by_shift(engine: Engine) -> Nums:
    return np.argsort(-engine.model.shifts.shift, kind="stable").astype(np.int32)


def _category_shifts(engine: Engine) -> list[CategoryShift]:
    members, shifts, scale = engine.model.categories, engine.model.category_shifts, engine.model.scale
    sizes = np.bincount(members.nums[engine.catalogue.visible[members.owners]], minlength=len(members.names))
    return [
        {
            "category": members.names[num],
            "items": int(sizes[num]),
            "ratings": int(shifts.ratings[num]),
            "shift": float(shifts.shift[num]),
            "low": low,
            "high": high,
            "verdict": _verdict(shifts, num),
            "beginner_rating": scale.clip(shifts.beginner_rating[num]),
            "expert_rating": scale.clip(shifts.expert_rating[num]),
        }
        for num in np.argsort(-shifts.shift, kind="stable").tolist()
        if sizes[num]
        for low, high in [shifts.interval(num)]
    ]
