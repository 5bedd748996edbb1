"""What kind of community to simulate."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale


def _option(default: Any, low: float, high: float, about: str) -> Any:
    return field(default=default, metadata={"low": low, "high": high, "about": about})


@dataclass(frozen=True)
class Recipe:
    """Sizes of effects are standard deviations on a 1-5 scale, and stretch with any other `scale`."""

    users: int = _option(1_500, 1, 10_000_000, "People, each with one rating or more.")
    items: int = _option(1_000, 2, 5_000_000, "Items in the catalogue.")
    ratings: int = _option(150_000, 1, 200_000_000, "Ratings in all: 100 a user, or fewer if items are few.")
    levels: int = _option(5, 2, 20, "Experience levels.")
    classes: int = _option(1, 1, 8, "Classes of progression: all start alike, and each acquires its own tastes.")
    seed: int = _option(0, 0, 2**63, "The same seed gives the same community.")

    noise: float = _option(0.4, 0, 4, "Noise in each rating.")
    mood: float = _option(0.0, 0, 4, "Noise shared by the ratings of one sitting.")
    quality: float = _option(0.35, 0, 4, "Differences between items that everyone agrees on.")
    generosity: float = _option(0.25, 0, 4, "Differences between people's average ratings.")
    taste: float = _option(0.2, 0, 4, "Personal taste, which does not change with level.")
    lasting: float = _option(
        0.0, 0, 4, "People's lasting liking for what shifts, or would: 1 is as much as all the levels."
    )
    settling: float = _option(0.0, 0, 0.9, "The share of the noise that is gone by the top level.")
    mellowing: float = _option(0.0, 0, 1, "The share of the differences in quality that is gone by the top level.")
    spite: float = _option(0.0, 0, 1, "The share of people who give the poorest items the bottom of the scale.")
    step: float = _option(0.1, 0, 1e6, "Round ratings to this step of the scale; 0 leaves them unrounded.")

    shift: float = _option(0.5, 0, 4, "An item's rating at the top level minus level 1; 0 plants no effect.")
    category_share: float = _option(0.4, 0, 1, "The share of the shifts' variance that comes from the category.")
    quality_share: float = _option(0.2, 0, 1, "The share of the shifts' variance that follows quality.")
    uneven: float = _option(0.0, 0, 3, "How unequal the steps between levels are; 0 is a straight line.")
    curves: float = _option(0.0, 0, 3, "How much items differ in the level at which their shift comes.")
    level_picks: float = _option(0.5, 0, 5, "How strongly people pick items that suit their level; 0 is not at all.")
    habits: float = _option(0.0, 0, 5, "How strongly the level decides what people pick, apart from what they like.")

    pace: float = _option(20.0, 0.1, 1e6, "Ratings that a typical person spends at a level.")
    experienced: float = _option(0.2, 0, 1, "The share of people who start above level 1.")
    stuck: float = _option(0.15, 0, 1, "The share of people who never progress.")
    leavers: float = _option(0.4, 0, 1, "The share of people who fall silent; slow learners more often do.")
    community_change: bool = _option(False, 0, 1, "Everyone changes level on the same dates, not at their own pace.")

    activity_tail: float = _option(0.9, 0, 3, "The spread of people's log number of ratings.")
    item_tail: float = _option(1.2, 0, 3, "The spread of items' log popularity.")
    sitting: float = _option(2.0, 1, 1e6, "Ratings in an average sitting.")
    ties: float = _option(0.6, 0, 1, "The chance that a rating has the same time as the one before in its sitting.")
    scale: Scale = field(default=Scale(1, 5))

    def __post_init__(self) -> None:
        for option in fields(self):
            limits, value = option.metadata, getattr(self, option.name)
            if limits and not (math.isfinite(value) and limits["low"] <= value <= limits["high"]):
                raise AftertasteError(
                    f"{option.name} must be from {limits['low']:,} to {limits['high']:,}; got {value}."
                )
        if self.category_share + self.quality_share > 1 + 1e-9:
            raise AftertasteError("category_share and quality_share must add up to 1 or less.")
        if not self.users <= self.ratings <= self.users * self.items:
            raise AftertasteError(
                f"{self.users:,} users and {self.items:,} items make from {self.users:,} to "
                f"{self.users * self.items:,} ratings; got {self.ratings:,}."
            )

    @property
    def stretch(self) -> float:
        """Points of the scale for each point of a 1-5 one."""
        return (self.scale.high - self.scale.low) / 4


# The shapes of two of the paper's corpora.
RATEBEER_SIZE = Recipe(users=40_000, items=110_000, ratings=2_900_000, activity_tail=1.8, item_tail=1.7)
AMAZON_MOVIES_SIZE = Recipe(users=760_000, items=267_000, ratings=7_900_000, activity_tail=1.6, item_tail=1.7)
