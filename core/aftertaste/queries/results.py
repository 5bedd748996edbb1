"""Whether the lists work: rates by placement and group, and the personal lists' lift over the control group's.

One member sees many items and treats them alike, so every interval is worked out from the spread between members.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, TypedDict

import numpy as np
from pydantic import Field

from aftertaste.model.kernels.arrays import Doubles
from aftertaste.store.results import COUNTS, MemberCounts

OUTCOMES = COUNTS[1:]
_Z = 1.959964
# With fewer, the spread between members is itself too uncertain.
_LEAST_MEMBERS = 30
_LEAST_RESPONDING = 20  # members with the outcome, in the two groups together


class Rate(TypedDict):
    """The share of showings that had the outcome, with its 95% interval."""

    rate: float
    low: float
    high: float


class Lift(TypedDict):
    """The personal rate over the control group's, less 1, with its 95% interval. Null if either rate is 0."""

    lift: float | None
    low: float | None
    high: float | None
    verdict: Literal["better", "worse", "no_clear_difference", "too_little_data"]


class Rates(TypedDict):
    viewed: Rate
    tried: Rate
    rated: Rate
    liked: Rate


class Lifts(TypedDict):
    viewed: Lift
    tried: Lift
    rated: Lift
    liked: Lift


class Result(TypedDict):
    placement: str
    group: Literal["personal", "control"]
    members: int
    shown: int
    viewed: int
    tried: int
    rated: int
    liked: Annotated[int, Field(description="Rated at or above both the member's mean and the middle of the scale.")]
    rates: Rates
    enough_data: Annotated[bool, Field(description="False with too few members for the intervals to be trusted.")]
    lift: Annotated[Lifts | None, Field(description="On a personal row whose placement also has a control row.")]


class _Estimate(NamedTuple):
    rate: float
    worth: float  # how many independent showings would say as much
    members: int
    responding: int

    @classmethod
    def of(cls, shown: Doubles, hits: Doubles) -> _Estimate:
        total, members = float(shown.sum()), len(shown)
        rate, worth = float(hits.sum()) / total, float(members)
        if members > 1 and 0 < rate < 1:
            variance = float(np.square(hits - rate * shown).sum()) / total**2 * members / (members - 1)
            worth = rate * (1 - rate) / max(variance, rate * (1 - rate) / total)
        return cls(rate, worth, members, int(np.count_nonzero(hits)))

    def interval(self) -> Rate:
        """Wilson's."""
        rate, pull = self.rate, _Z**2 / self.worth
        centre, half = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
        return {"rate": rate, "low": min(max(low, 0.0), rate), "high": max(min(high, 1.0), rate)}


def results(counts: Iterable[MemberCounts], placement: str | None = None) -> list[Result]:
    """By placement, with the personal row before the control group's."""
    groups: dict[tuple[str, bool], list[tuple[int, ...]]] = defaultdict(list)
    for member in counts:
        if placement in (None, member.placement):
            groups[member.placement, member.control].append(member[2:])
    tables = {key: np.array(members, np.float64).T for key, members in sorted(groups.items())}
    estimates = {key: [_Estimate.of(table[0], hits) for hits in table[1:]] for key, table in tables.items()}

    def row(name: str, control: bool) -> Result:
        table, own, theirs = tables[name, control], estimates[name, control], estimates.get((name, True))
        shown, viewed, tried, rated, liked = map(int, table.sum(axis=1))
        rates = [each.interval() for each in own]
        lifts = None if control or theirs is None else list(map(_lift, own, theirs, strict=True))
        return {
            "placement": name,
            "group": "control" if control else "personal",
            "members": table.shape[1],
            "shown": shown,
            "viewed": viewed,
            "tried": tried,
            "rated": rated,
            "liked": liked,
            "rates": Rates(viewed=rates[0], tried=rates[1], rated=rates[2], liked=rates[3]),
            "enough_data": table.shape[1] >= _LEAST_MEMBERS,
            "lift": Lifts(viewed=lifts[0], tried=lifts[1], rated=lifts[2], liked=lifts[3]) if lifts else None,
        }

    return [row(*key) for key in tables]


def _lift(personal: _Estimate, control: _Estimate) -> Lift:
    found: Lift = {"lift": None, "low": None, "high": None, "verdict": "too_little_data"}
    if personal.rate and control.rate:
        ratio = personal.rate / control.rate
        spread = math.exp(
            _Z * math.sqrt(sum((1 - each.rate) / (each.rate * each.worth) for each in (personal, control)))
        )
        found |= {"lift": ratio - 1, "low": ratio / spread - 1, "high": ratio * spread - 1}
        better, worse = ratio > spread, ratio * spread < 1
    else:
        ours, theirs = personal.interval(), control.interval()
        better, worse = ours["low"] > theirs["high"], ours["high"] < theirs["low"]
    members, responding = min(personal.members, control.members), personal.responding + control.responding
    if members >= _LEAST_MEMBERS and responding >= _LEAST_RESPONDING:
        found["verdict"] = "better" if better else "worse" if worse else "no_clear_difference"
    return found
