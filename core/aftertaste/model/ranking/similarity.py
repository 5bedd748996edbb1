"""How alike other items are to one item, from 0 to 1."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.ranking import trends
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.paging import entries
from aftertaste.model.ranking.reasons import Reason

# With fewer ratings, being a neighbour is chance.
_FEWEST = 3


@dataclass(frozen=True)
class Likeness:
    evidence: Evidence
    model: Model
    item: int

    LINKED: ClassVar[float] = 0.5  # the upper half of the range is for neighbours

    def of_neighbours(self) -> tuple[Nums, Floats]:
        """The item's neighbours, and their likeness above `LINKED`."""
        items, strength, _ = self.evidence.neighbours.of(self.item)
        # Neighbours lean toward popular items, which suits recommending. Likeness damps both sides equally.
        counts = self.evidence.profiles[items, trends.COUNT]
        items, strength = items[counts >= _FEWEST], (strength * counts * (counts + 3) ** -1.35)[counts >= _FEWEST]
        return items, 0.6 * self.LINKED * strength / strength.max(initial=1e-30) + 0.4 * self.of_others(items)

    def of_others(self, items: Nums) -> Floats:
        """Up to `LINKED`, by shared categories and then by taste factors, and less for the barely rated."""
        starts = self.model.categories.starts
        sizes = (starts[items + 1] - starts[items]) * (starts[self.item + 1] - starts[self.item])
        overlap = np.bincount(self._shared(items)[0], minlength=len(items)) / np.sqrt(np.maximum(sizes, 1))
        counts = self.evidence.profiles[np.minimum(items, self.evidence.log.items), trends.COUNT]
        likeness = (0.7 * overlap + 0.3 * np.clip(self._cosine(items), 0, 1)) * (counts + 0.1) / (counts + _FEWEST)
        return np.asarray(self.LINKED * likeness, np.float32)

    def reasons(self, items: Nums) -> tuple[NDArray[np.int8], Nums]:
        reason = np.where(self._cosine(items) > 0, Reason.SAME_TASTE, Reason.UNTRIED).astype(np.int8)
        about = np.full(len(items), self.item, np.int32)
        place, category = self._shared(items)
        reason[place], about[place] = Reason.SAME_CATEGORY, category
        linked = np.isin(items, self.evidence.neighbours.of(self.item)[0])
        reason[linked], about[linked] = Reason.SIMILAR, self.item
        return reason, about

    def _shared(self, items: Nums) -> tuple[Longs, Nums]:
        categories = self.model.categories
        own = np.zeros(len(categories.names), np.bool_)
        own[categories.nums[categories.starts[self.item] : categories.starts[self.item + 1]]] = True
        place, category = entries(categories, items)
        shared = own[category]
        return place[shared], category[shared]

    def _cosine(self, items: Nums) -> Floats:
        vectors = self.model.item_vectors
        own, others = vectors[self.item], vectors[items]
        lengths = np.sqrt(np.einsum("id,id->i", others, others) * (own @ own))
        return np.asarray(np.einsum("id,d->i", others, own) / np.maximum(lengths, 1e-12), np.float32)
