"""The lists that a snapshot serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import Model, UserState
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.ranking import scoring, trends
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.features import NO_ITEMS, Candidates, candidates
from aftertaste.model.ranking.network import strangers_network
from aftertaste.model.ranking.paging import Scorer, Tier, best_first, find_page
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import Reason
from aftertaste.model.ranking.similarity import Likeness
from aftertaste.model.ranking.words import namesake

_FIRST_PAGE = Query()
_ALL_ALLOWED = np.zeros(0, np.bool_)
_STRANGERS = strangers_network()
_NAMESAKE = int(Reason.NAMESAKE)
_BLOCK = 4096  # candidates described at once, so that their features stay in the cache
_CHART = 2000  # the top of the popular and trending lists, kept in order


@dataclass(frozen=True)
class Ranker:
    """Orders items by the chance that a user tries them next and rates them at or above their own mean."""

    evidence: Evidence
    network: Floats
    enjoyment: Floats  # log odds of a rating at or above the user's mean: a constant, and a slope on the prediction
    learned_from: int  # how many ratings there were when the network was learned

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"network": self.network, "enjoyment": self.enjoyment, "learned_from": np.array([self.learned_from])}
        return self.evidence.to_arrays() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Ranker:
        return cls(Evidence.from_arrays(arrays), arrays["network"], arrays["enjoyment"], int(arrays["learned_from"][0]))

    def latest(self, at: int) -> int | None:
        """The time of the community's latest rating up to `at`, to the second."""
        return self.evidence.log.latest(at)

    def recommend(self, model: Model, taste: UserState, at: int, query: Query = _FIRST_PAGE) -> Ranked:
        """Unrated items for one user. Someone with no ratings gets what is popular and well rated."""
        if query.allowed is not None and len(query.allowed) != model.items:
            raise ValueError("`allowed` needs an entry for each of the model's items")
        # A chosen level shows mostly in the predictions, and variety needs room, so both weigh the whole shortlist.
        narrow = query.level is None and not query.variety
        found, odds, finalists = self._appraise(model, taste, at, query.level, narrow, NO_ITEMS)
        wanted = query.offset + query.limit
        if narrow and wanted <= finalists and query.exclude is None and query.candidates is None:
            by_level = model.by_level(taste, found.items[:finalists], at)
            predicted = by_level[:, taste.level - 1].copy()
            scores = scoring.score(odds, predicted, found.usual, self.enjoyment)
            allowed = _ALL_ALLOWED if query.allowed is None else query.allowed
            places, best = scoring.first_page(found.items, scores, predicted, allowed, _floor(model, query), wanted)
            if len(places) == wanted:
                if query.offset:
                    places, best = places[query.offset :], best[query.offset :]
                return self._explain(model, taste, None, found, finalists, by_level, places, best)

        def score_extra(extra: Nums) -> Floats:
            more, odds, _ = self._appraise(model, taste, at, query.level, narrow, extra)
            predicted = model.predict(taste, extra, at, query.level)
            return scoring.score(odds[more.listed :], predicted, more.usual, self.enjoyment)

        scores = scoring.score(odds, model.predict(taste, found.items, at, query.level), found.usual, self.enjoyment)
        items, best = find_page(
            query,
            model.categories,
            tiers=(
                Tier(found.items[:finalists], scores[:finalists], scoring.FINALIST),
                Tier(found.items[finalists:], scores[finalists:], scoring.SHORTLISTED),
            ),
            score_rest=lambda rest: np.concatenate(
                [score_extra(rest[start : start + _BLOCK]) for start in range(0, len(rest), _BLOCK)]
            ),
            predict=_predictor(model, taste, at, query),
            barred=taste.history.item,
        )
        found, _, _ = self._appraise(model, taste, at, query.level, narrow, items)
        by_level, places = model.by_level(taste, found.items, at), found.listed + np.arange(len(items))
        return self._explain(model, taste, query.level, found, finalists, by_level, places, best)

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

    def _appraise(
        self, model: Model, taste: UserState, at: int, level: int | None, narrow: bool, extra: Nums
    ) -> tuple[Candidates, Floats, int]:
        """The candidates, the odds of trying each, and how many at their front are finalists."""
        found = candidates(self.evidence, model.categories, taste.history, level or taste.level, at, extra)
        network = self.network if len(taste.history.item) else _STRANGERS
        finalists = min(scoring.FINALISTS, found.listed) if narrow else found.listed
        odds = scoring.appraise(found.items, found.listed, found.features, found.sources, network, finalists)
        return found, odds, finalists

    def _explain(
        self,
        model: Model,
        taste: UserState,
        level: int | None,
        found: Candidates,
        finalists: int,
        by_level: Floats,
        places: Longs,
        scores: Floats,
    ) -> Ranked:
        items, clipped, reason, about = scoring.explain(
            places,
            *found,
            finalists,
            np.ascontiguousarray(by_level),
            self.network if len(taste.history.item) else _STRANGERS,
            self.enjoyment,
            model.categories.starts,
            model.categories.nums,
            level or taste.level,
            bool(model.progression),
            float(model.scale.low),
            float(model.scale.high),
        )
        for row, why in enumerate(reason.tolist()):
            if why == _NAMESAKE:
                about[row] = namesake(self.evidence.words, items[row], taste.history.item)
        return Ranked(items, scores, clipped, reason, about)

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


def _floor(model: Model, query: Query) -> float:
    """The lowest unclipped prediction whose clipped one meets `min_rating`."""
    if query.min_rating is None or query.min_rating <= model.scale.low:
        return -np.inf
    return float(np.float32(query.min_rating)) if query.min_rating <= model.scale.high else np.inf
