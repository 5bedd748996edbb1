"""One user's list.

It comes in tiers, each scored only if those before it do not fill the page: the shortlist's most appealing items (the
finalists), the rest of it, the top of the chart, and the whole catalogue. A tier adds 3, 2, 1 or 0 to its scores.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aftertaste.model.interface import Model, UserState
from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.ranking import scoring
from aftertaste.model.ranking.candidates import ALL_ALLOWED, Candidates
from aftertaste.model.ranking.choices import read_history, with_events
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.explaining import explain
from aftertaste.model.ranking.network import strangers_network
from aftertaste.model.ranking.paging import Tier, find_page
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import Reason
from aftertaste.model.ranking.rotation import MOST_NEW, new_for, sinking
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ranking.sequence import Sequence

_FINALISTS, _FEWEST_GOOD, _CHARTED = 48, 10, 1500
_FINALIST, _SHORTLISTED, _ON_THE_CHART = 3.0, 2.0, 1.0
_NEW_ITEMS_PLACE = 8
# In a catalogue of up to this size, scoring all that a filter allows is cheap enough.
_SMALL = 2000
_STRANGERS = strangers_network()
_BLOCK = 4096  # candidates described at once, so that their features stay in the cache


class Learned(NamedTuple):
    """What a run learns from held-out choices."""

    network: Floats
    enjoyment: Floats  # log odds of a rating at or above the user's mean: a constant, and a slope on the prediction
    event_weights: Floats  # by `Kind`
    learned_from: Longs  # how many choices there were when the network was learned, and how many views and saves


def _is_narrow(allowed: Bools, chart: Nums) -> bool:
    """Whether to draw the shortlist from the allowed items. Otherwise a filter only takes items out of the list."""
    return len(allowed) > _SMALL and int(np.count_nonzero(allowed[chart[:256]])) < 64


class PersonalList:
    def __init__(
        self,
        evidence: Evidence,
        sequence: Sequence,
        learned: Learned,
        first_new: int,
        model: Model,
        user: UserState,
        at: int,
        query: Query,
    ) -> None:
        self.model, self.user, self.at, self.query = model, user, at, query
        categories, norms, events = model.categories, evidence.norms, query.events
        choices, usual = read_history(user.history, norms)
        self.barred = user.history.item
        if len(events.item):
            choices = with_events(choices, events, learned.event_weights)
            self.barred = np.concatenate((self.barred, events.settled()))
        personal = len(user.history.item) > 0 or choices.weight.any()
        self.enjoyment = scoring.Enjoyment.of(learned.enjoyment, usual, norms)
        self.found = Candidates(evidence, sequence, categories, choices, query.level or user.level, at)
        self.network = (
            scoring.for_absence(learned.network, self.found.at - choices.time.item(-1)) if personal else _STRANGERS
        )

        self.allowed = ALL_ALLOWED if query.allowed is None else query.allowed
        self.drawn_from = self.allowed if _is_narrow(self.allowed, self.found.chart.item) else ALL_ALLOWED
        self.items = self.found.shortlist(self.barred, self.drawn_from)
        self.new = self._new_item(first_new) if personal and first_new < model.items else -1
        if self.new >= 0:
            self.items = np.append(self.items[self.items != self.new], np.int32(self.new))
        self.x = self.found.features(self.items)
        appeal = scoring.appraise(self.x, self.network)
        self.typical, self.raised = scoring.calibrate(
            self.items, appeal, self.found.habits, categories.starts, categories.nums
        )
        self.odds = self._odds(self.items, appeal)

        # A chosen level shows mostly in the predictions, and variety needs room, so both weigh the whole shortlist.
        self._choose_finalists(_FINALISTS if query.level is None and not query.variety else len(self.items))
        if np.count_nonzero(self.predicted >= self.enjoyment.poor) < min(_FEWEST_GOOD, len(self.items) - _FINALISTS):
            self._choose_finalists(len(self.items))
        self.scores = scoring.score(self.odds[self.finalists], self.predicted, *self.enjoyment)
        if self.new >= 0 and self.predicted[-1] >= self.enjoyment.poor:
            ahead = np.sort(self.scores)[-_NEW_ITEMS_PLACE:][:2]
            self.scores[-1] = max(self.scores[-1], ahead.mean())

    def page(self) -> Ranked:
        query, items = self.query, self.items[self.finalists]
        wanted = query.offset + query.limit
        if wanted <= len(items) and not query.variety and query.candidates is None:
            scores, floor = (
                self.scores + np.float32(_FINALIST),
                -np.inf if query.min_rating is None else query.min_rating,
            )
            excluded = items[:0] if query.exclude is None else query.exclude
            clipped = self._clip(self.predicted)
            places = scoring.best_of(items, scores, clipped, float(np.float32(floor)), self.allowed, excluded, wanted)
            if len(places) == wanted:
                places = places[query.offset :]
                columns = self.finalists[places].astype(np.int64)
                return self._explained(items[places], scores[places], clipped[places], self.x, columns)
        items, scores = find_page(
            query,
            self.model.categories,
            tiers=self._tiers(),
            score_rest=self._score,
            predict=lambda items: self._clip(self._predict(items)),
            barred=self.barred,
        )
        x = self.found.features(np.concatenate((self.items, items)))
        return self._explained(
            items, scores, self._clip(self._predict(items)), x, len(self.items) + np.arange(len(items))
        )

    def _tiers(self) -> Iterator[Tier]:
        yield Tier(self.items[self.finalists], self.scores, _FINALIST)
        yield Tier(self.items, scoring.score(self.odds, self._predict(self.items), *self.enjoyment), _SHORTLISTED)
        charted = self.found.chart.item
        charted = (charted[self.drawn_from[charted]] if len(self.drawn_from) else charted)[:_CHARTED]
        if len(self.allowed):
            charted = charted[self.allowed[charted]]
        if self.query.candidates is not None:
            charted = charted[np.isin(charted, self.query.candidates)]
        yield Tier(charted, self._score(charted), _ON_THE_CHART)

    def _choose_finalists(self, count: int) -> None:
        """Their places on the shortlist, with the new item last, and their predicted ratings."""
        self.finalists = largest(self.odds, count)
        if self.new >= 0:
            last = np.int32(len(self.items) - 1)
            self.finalists = np.append(self.finalists[self.finalists != last], last)
        self.predicted = self._predict(self.items[self.finalists])

    def _new_item(self, first_new: int) -> int:
        """The one that gets its turn in this list, or -1."""
        choices, categories, events = self.found.choices, self.model.categories, self.query.events
        member = int(choices.time[0]) + int(choices.item[0])
        first = max(first_new, self.model.items - MOST_NEW)
        counts = self.model.counts[first:].copy()  # so that one compiled kernel serves shared and private tables
        items, claims = new_for(
            member, first, counts, self.drawn_from, self.found.habits, categories.starts, categories.nums
        )
        # Its turn is over once it was shown on an earlier day.
        claims[np.isin(items, self.barred) | (sinking(items, *events, self.at) > 1)] = 0
        return int(items[claims.argmax()]) if claims.any() else -1

    def _odds(self, items: Nums, appeal: Floats) -> Floats:
        categories, events = self.model.categories, self.query.events
        if len(events.item):
            appeal = appeal[: len(items)] - sinking(items, *events, self.at)
        return scoring.find_odds(items, appeal, self.typical, self.raised, categories.starts, categories.nums)

    def _score(self, items: Nums) -> Floats:
        scores = np.empty(len(items), np.float32)
        for start in range(0, len(items), _BLOCK):
            block = items[start : start + _BLOCK]
            odds = self._odds(block, scoring.appraise(self.found.features(block), self.network))
            scores[start : start + _BLOCK] = scoring.score(odds, self._predict(block), *self.enjoyment)
        return scores

    def _predict(self, items: Nums) -> Floats:
        return self.model.predict(self.user, items, self.at, self.query.level)

    def _clip(self, predicted: Floats) -> Floats:
        return np.minimum(np.maximum(predicted, self.model.scale.low), self.model.scale.high)

    def _explained(self, items: Nums, scores: Floats, predicted: Floats, x: Floats, columns: Longs) -> Ranked:
        found, categories = self.found, self.model.categories
        reason, about = explain(
            items,
            columns,
            x,
            len(self.items),
            self.network,
            scoring.taste_gains(predicted, self.predicted, *self.enjoyment),
            found.links.table,
            found.links.met,
            found.links.source,
            found.habits,
            self.raised,
            categories.starts,
            categories.nums,
            found.level,
            found.choices.margin,
        )
        if self.new >= 0:
            reason[items == self.new] = Reason.NEW
        return Ranked(items, scores, predicted, reason, about)
