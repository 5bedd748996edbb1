"""What a trained model can be asked. `served/` answers for the default model, and `paper/` for the paper's (d).

A model holds no user: `infer_user` derives one from a history, so someone whom training never saw is served like anyone
else. Levels count from 1. What may be None needs a posterior or a test, which the paper's model does not have.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Attributes
from aftertaste.model.kernels.arrays import Bools, Floats, Levels, Longs, Nums
from aftertaste.model.settings import Settings


class UserState(NamedTuple):
    """One user, as of the end of their history."""

    history: History
    level: int
    # The posterior probability of that level.
    confidence: float | None
    # The class of progression, from 0.
    class_num: int
    # For each rating: its level, and the posterior mean of its level.
    path: Levels
    mean_levels: Floats | None
    # Near vectors are like tastes.
    taste: Floats
    # What the model that made this state needs to predict from it. Nothing else may read it.
    parameters: Any


@dataclass(frozen=True)
class Paths:
    """Everyone's `UserState`: `level` and `mean_levels` for each rating, the others for each user."""

    level: Levels
    mean_levels: Floats | None
    confidence: Floats | None
    class_num: Levels
    taste: Floats


@dataclass(frozen=True)
class Check:
    """How shifts that were fitted to half of the members fared on the other half."""

    # A z-score, and the change seen over the change promised.
    evidence: float
    come_true: float


@dataclass(frozen=True)
class Shifts:
    """How much more an expert likes each item, or category, than a beginner does, with a 95% interval."""

    shift: Floats
    low: Floats | None
    high: Floats | None
    ratings: Nums | Longs
    # The average rater's rating at the first level and at the last, not clipped to the scale.
    beginner_rating: Floats
    expert_rating: Floats
    # 1 for an acquired taste, -1 for one that is outgrown, and otherwise 0.
    verdict: Levels | None

    @property
    def rises(self) -> Bools:
        """Clearly, where there is an interval to say so."""
        return (self.shift if self.low is None else self.low) > 0

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The intervals; or, where there are none, the shifts taken at face value."""
        return (self.shift, self.shift) if self.low is None or self.high is None else (self.low, self.high)

    def interval(self, num: int) -> tuple[float | None, float | None]:
        return (None, None) if self.low is None or self.high is None else (float(self.low[num]), float(self.high[num]))


@dataclass(frozen=True)
class Model(ABC):
    scale: Scale
    categories: Categories
    # Each item's mean rating.
    means: Floats
    # The mean level of those who rated each item, or 0 where that is not known.
    typical_levels: Floats
    # Whether a test found that tastes here change with experience.
    progression: bool | None
    check: Check | None

    @property
    def levels(self) -> int:
        return self.settings.levels

    @property
    def items(self) -> int:
        return len(self.means)

    @property
    @abstractmethod
    def settings(self) -> Settings: ...

    @property
    @abstractmethod
    def counts(self) -> Nums:
        """How many ratings of each item it was trained on."""

    @abstractmethod
    def with_items(
        self, categories: Categories, names: Sequence[str] | None = None, attributes: Attributes | None = None
    ) -> Self:
        """For today's catalogue, which may have more items and other categories."""

    @abstractmethod
    def infer_user(self, history: History) -> UserState:
        """`history` comes from `History.as_of`. An empty one is a new member."""

    @abstractmethod
    def infer_all(self, timelines: Timelines) -> Paths:
        """Every user at once, exactly as `infer_user` would find them."""

    @abstractmethod
    def predict(self, user: UserState, items: Nums, at: int | Longs, level: int | None = None) -> Floats:
        """At one time, or one for each item, and at the user's level unless given another.

        Not clipped to the scale, so that items beyond its ends keep their order.
        """

    @abstractmethod
    def by_level(self, user: UserState, items: Nums, at: int) -> Floats:
        """`predict` at each level, [items, levels]."""

    @abstractmethod
    def curves(self, items: Nums) -> tuple[Floats, Floats | None, Floats | None]:
        """The average rater's rating at each level and its 95% interval, [items, levels] each."""

    @property
    @abstractmethod
    def shifts(self) -> Shifts: ...

    @property
    @abstractmethod
    def category_shifts(self) -> Shifts:
        """The mean of each category's shifts, weighted by its items' ratings."""

    @property
    @abstractmethod
    def item_vectors(self) -> Floats:
        """Near vectors are items that the same people like."""

    def known(self, items: Nums) -> Bools:
        slots = self._slots(items)
        known: Bools = (slots < self.items) & (self.counts.take(slots, mode="clip") > 0)
        return known

    def _checked(self, level: int) -> int:
        if not 1 <= level <= self.levels:
            raise AftertasteError(f"A level is from 1 to {self.levels}.")
        return level

    def _slots(self, items: Nums) -> Nums:
        """Rows of the item tables, which end with one more: the unknown item's."""
        items = np.asarray(items)
        return np.where((items >= 0) & (items < self.items), items, self.items).astype(np.int32)
