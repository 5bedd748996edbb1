"""One user at one moment: their shortlist, and the features of any items."""

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Bools, Floats, Nums
from aftertaste.model.ranking import trends
from aftertaste.model.ranking.choices import Choices
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.features import LATELY, describe
from aftertaste.model.ranking.habits import find_habits
from aftertaste.model.ranking.links import Links, follow
from aftertaste.model.ranking.sequence import Sequence, find_intent
from aftertaste.model.ranking.shortlist import shortlist
from aftertaste.model.ranking.words import name_matches

NO_ITEMS = np.zeros(0, np.int32)
ALL_ALLOWED = np.zeros(0, np.bool_)
_NO_TRENDS = np.zeros((0, trends.COLUMNS), np.float32)


class Candidates:
    def __init__(
        self, evidence: Evidence, sequence: Sequence, categories: Categories, choices: Choices, level: int, at: int
    ) -> None:
        self.evidence, self.sequence, self.categories = evidence, sequence, categories
        # Stopping the clock at the snapshot's end keeps a list still while nothing new is known.
        self.choices, self.level, self.at = choices, level, min(at, evidence.log.end)
        # How many of the community's choices count, or None for all.
        self.known = evidence.log.known(at) if at < evidence.log.end else None
        self.chart = evidence.chart if self.known is None else evidence.log.chart(self.known)
        self.links = Links(*follow(*choices, *evidence.neighbours))
        self.habits = find_habits(*choices, categories.starts, categories.nums, len(categories.names))
        self.intent = find_intent(choices.item, choices.weight, choices.liking, choices.time, self.at, *sequence)

    def shortlist(self, barred: Nums, allowed: Bools = ALL_ALLOWED) -> Nums:
        evidence = self.evidence
        return shortlist(
            max(self.categories.items, evidence.log.items),
            allowed,
            barred,
            self.links.met,
            self.links.sums,
            *self.chart,
            self.sequence.row,
            self.sequence.embedding,
            self.intent,
            evidence.favourites[self.level - 1],
            self.habits,
            self.categories.starts,
            self.categories.nums,
        )

    def features(self, items: Nums) -> Floats:
        evidence, (chosen, weight, liking, _, time) = self.evidence, self.choices
        past_trends = _NO_TRENDS
        if self.known is not None:
            past_trends = evidence.log.trends(np.concatenate((items, chosen[-LATELY:])), self.known)
        return describe(
            items,
            chosen,
            weight,
            time,
            self.level,
            self.at,
            *self.links[:3],
            self.habits,
            name_matches(items, chosen, weight, liking, time, *evidence.words),
            self.sequence.row,
            self.sequence.embedding,
            self.intent,
            evidence.profiles,
            past_trends,
            self.categories.starts,
            self.categories.nums,
        )
