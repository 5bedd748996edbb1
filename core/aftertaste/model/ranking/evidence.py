"""Everything that lists know about the community: sums over its ratings, with no user in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking import trends
from aftertaste.model.ranking.kin import Kin, find_kin
from aftertaste.model.ranking.neighbours import Neighbours, find_neighbours
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ranking.trends import Log
from aftertaste.model.ranking.words import Words

# An item's profile is its latest trends, then these columns: one row holds all that a list reads about it.
QUALITY = trends.COLUMNS  # its ratings against its raters' means, in standard deviations, shrunk
MAINSTREAM = QUALITY + 1  # how well its categories match the whole community's choices
COLUMNS = MAINSTREAM + 1
_FAVOURITES = 96


@dataclass(frozen=True)
class Evidence:
    log: Log
    neighbours: Neighbours
    words: Words
    kin: Kin
    profiles: Floats  # [items + 1, COLUMNS]; the last row stands for items newer than the snapshot
    leaders: Nums  # the most rated lately, as of the latest rating
    favourites: Nums  # [levels, _FAVOURITES]: the best rated at each level, padded with -1
    mean: float
    deviation: float

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "log_item": self.log.item,
            "log_second": self.log.second,
            **{f"neighbour_{name}": array for name, array in self.neighbours._asdict().items()},
            **{f"word_{name}": array for name, array in self.words._asdict().items()},
            **{f"kin_{name}": array for name, array in self.kin._asdict().items()},
            "profiles": self.profiles,
            "leaders": self.leaders,
            "favourites": self.favourites,
            "constants": np.array([self.log.origin, self.mean, self.deviation], np.float64),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Evidence:
        origin, mean, deviation = arrays["constants"].tolist()
        log = Log(arrays["log_item"], arrays["log_second"], int(origin), len(arrays["profiles"]) - 1)
        neighbours = Neighbours(*(arrays[f"neighbour_{name}"] for name in Neighbours._fields))
        words = Words(*(arrays[f"word_{name}"] for name in Words._fields))
        kin = Kin(*(arrays[f"kin_{name}"] for name in Kin._fields))
        return cls(
            log, neighbours, words, kin, arrays["profiles"], arrays["leaders"], arrays["favourites"], mean, deviation
        )


def gather(
    timelines: Timelines, categories: Categories, words: Words, level: Levels, levels: int, threads: int | None = None
) -> Evidence:
    items, size = timelines.items, len(timelines)
    mean = float(timelines.rating.mean(dtype=np.float64)) if size else 0.0
    deviation = (float(timelines.rating.std()) if size else 0.0) or 1.0
    tally = _tally(timelines.starts, timelines.item, timelines.rating, level, mean, items + 1, levels)
    counts, excess = tally[0], tally[1] / deviation
    total = counts.sum(axis=0)

    log = Log.of(timelines)
    profiles = np.empty((items + 1, COLUMNS), np.float32)
    profiles[:, : trends.COLUMNS] = log.trends(np.arange(items + 1, dtype=np.int32), size)
    profiles[:, QUALITY] = excess.sum(axis=0) / (total + 4)
    profiles[:, MAINSTREAM] = _mainstream(categories, total)

    favourites = np.full((levels, _FAVOURITES), -1, np.int32)
    for row, merit in zip(favourites, (excess + 5 * profiles[:, QUALITY]) / (counts + 20), strict=True):
        best = largest(merit.astype(np.float32), _FAVOURITES)
        row[: len(best)] = best
    return Evidence(
        log,
        find_neighbours(timelines, threads),
        words,
        find_kin(categories, words, np.diff(timelines.by_item[0])),
        profiles,
        log.leaders(size, sampled=False),
        favourites,
        mean,
        deviation,
    )


def _mainstream(categories: Categories, counts: Doubles) -> Doubles:
    """Each item's Bhattacharyya coefficient between its categories and those of all the ratings."""
    kept = categories.owners < len(counts) - 1
    owners, nums = categories.owners[kept], categories.nums[kept]
    part = 1 / np.diff(categories.starts)[owners]
    share = np.bincount(nums, counts[owners] * part) / max(counts.sum(), 1)
    return np.bincount(owners, np.sqrt(share[nums] * part), len(counts)).astype(np.float64)


@kernel
def _tally(starts: Longs, item: Nums, rating: Floats, level: Levels, mean: float, items: int, levels: int) -> Doubles:
    """[2, levels, items]: the number of ratings, and their summed excess over their raters' means."""
    tally = np.zeros((2, levels, items), np.float64)
    for user in range(len(starts) - 1):
        usual = 3 * mean
        for row in range(starts[user], starts[user + 1]):
            usual += rating[row]
        usual /= starts[user + 1] - starts[user] + 3
        for row in range(starts[user], starts[user + 1]):
            tally[0, level[row] - 1, item[row]] += 1
            tally[1, level[row] - 1, item[row]] += rating[row] - usual
    return tally
