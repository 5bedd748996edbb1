"""The lists that a snapshot serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from aftertaste.model.arrays import Floats
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import Reason
from aftertaste.model.ratings import History

_FIRST_PAGE = Query()


@dataclass(frozen=True)
class Ranker:
    counts: Floats

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"counts": self.counts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Ranker":
        return cls(arrays["counts"])

    def recommend(self, model: Any, taste: Any, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        items = np.arange(model.items, dtype=np.int32)
        predicted = model.predict(taste, items, at, query.level)
        score = predicted.copy()
        score[: len(self.counts)] += np.log1p(self.counts)
        predicted = np.clip(predicted, model.scale.low, model.scale.high)
        keep = ~np.isin(items, taste.history.item)
        if query.allowed is not None:
            keep &= query.allowed
        if query.exclude is not None:
            keep &= ~np.isin(items, query.exclude)
        if query.candidates is not None:
            keep &= np.isin(items, query.candidates)
        if query.min_rating is not None:
            keep &= predicted >= query.min_rating
        page = items[keep][np.argsort(-score[keep], kind="stable")][query.offset : query.offset + query.limit]
        return Ranked(page, score[page], predicted[page], np.full(len(page), Reason.POPULAR, np.int8), page)

    def popular(self, model: Any, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        return self.recommend(model, model.taste(History.empty()), at, query)

    def trending(self, model: Any, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        return self.popular(model, at, query)

    def similar(self, model: Any, item: int, query: Query = _FIRST_PAGE) -> Ranked:
        return self.popular(model, 0, query._replace(exclude=np.array([item], np.int32)))
