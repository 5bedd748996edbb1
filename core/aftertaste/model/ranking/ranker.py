"""The lists that a snapshot serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import Model, UserState
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.ranking import trends
from aftertaste.model.ranking.candidates import NO_ITEMS
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.paging import Scorer, Tier, best_first, find_page
from aftertaste.model.ranking.personal import Learned, PersonalList
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import Reason
from aftertaste.model.ranking.sequence import Sequence
from aftertaste.model.ranking.similarity import Likeness

_FIRST_PAGE = Query()
_CHART = 2000  # the top of the popular and trending lists, kept in order


@dataclass(frozen=True)
class Ranker:
    """Orders items by the chance that a user tries them next and is glad of it."""

    evidence: Evidence
    sequence: Sequence
    learned: Learned
    arrivals: Longs  # rows of (day, the catalogue's size): items past the first row's size are new

    def to_arrays(self) -> dict[str, np.ndarray]:
        sequence = {f"sequence_{name}": array for name, array in self.sequence._asdict().items()}
        return self.evidence.to_arrays() | sequence | self.learned._asdict() | {"arrivals": self.arrivals}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Ranker:
        return cls(
            Evidence.from_arrays(arrays),
            Sequence(*(arrays[f"sequence_{name}"] for name in Sequence._fields)),
            Learned(*(arrays[name] for name in Learned._fields)),
            arrays["arrivals"],
        )

    def latest(self, at: int) -> int | None:
        """The time of the community's latest rating up to `at`, to the day."""
        return self.evidence.log.latest(at)

    def recommend(self, model: Model, user: UserState, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        """Untried items for one user. Someone of whom nothing is known gets what is popular and well rated."""
        if query.allowed is not None and len(query.allowed) != model.items:
            raise ValueError("`allowed` needs an entry for each of the model's items")
        first_new = self.arrivals.item(0, 1)
        return PersonalList(self.evidence, self.sequence, self.learned, first_new, model, user, at, query).page()

    def popular(self, model: Model, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        """By the number of ratings up to `at`."""
        return self._by_trend(model, at, query, trends.COUNT, Reason.POPULAR)

    def trending(self, model: Model, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        """By the ratings up to `at`, one that is two weeks older than the latest counting a quarter."""
        return self._by_trend(model, at, query, trends.HEAT_WEEKS, Reason.TRENDING)

    def similar(self, model: Model, item: int, query: Query = _FIRST_PAGE) -> Ranked:
        """Items that the same people rate close to this one, then those of its categories and tastes."""
        likeness = Likeness(self.evidence, model, item)
        predict = _predictor(model, model.infer_user(History.empty()), self.evidence.log.end, query)
        items, scores = find_page(
            query,
            model.categories,
            tiers=[Tier(*likeness.of_neighbours(), Likeness.LINKED)],
            score_rest=likeness.of_others,
            predict=predict,
            barred=np.array([item], np.int32),
        )
        return Ranked(items, scores, predict(items), *likeness.reasons(items))

    @cached_property
    def _charts(self) -> dict[int, Nums]:
        items = np.arange(self.evidence.log.items, dtype=np.int32)
        return {
            column: items[best_first(items, self.evidence.profiles[:-1, column].copy(), _CHART)]
            for column in (trends.COUNT, trends.HEAT_WEEKS)
        }

    def _by_trend(self, model: Model, at: int, query: Query, column: int, reason: Reason) -> Ranked:
        log, profiles = self.evidence.log, self.evidence.profiles

        def trend(items: Nums) -> Floats:
            if at < log.end:
                return log.trends(items, log.known(at))[:, column].copy()
            present: Floats = profiles[np.minimum(items, log.items), column]
            return present

        top = NO_ITEMS if at < log.end or query.variety else self._charts[column]
        predict = _predictor(model, model.infer_user(History.empty()), at, query)
        items, scores = find_page(
            query,
            model.categories,
            tiers=[Tier(top, trend(top), 0)],
            score_rest=trend,
            predict=predict,
            barred=NO_ITEMS,
        )
        reasons: NDArray[np.int8] = np.where(scores > 0, reason, Reason.UNTRIED).astype(np.int8)
        return Ranked(items, scores, predict(items), reasons, items)


def _predictor(model: Model, taste: UserState, at: int, query: Query) -> Scorer:
    return lambda items: np.clip(model.predict(taste, items, at, query.level), model.scale.low, model.scale.high)
