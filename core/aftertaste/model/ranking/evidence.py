"""Everything that lists know about the community: sums over its choices, with no user in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking import trends
from aftertaste.model.ranking.choices import Norms
from aftertaste.model.ranking.neighbours import Neighbours, find_neighbours
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ranking.trends import Chart, Log, Trends
from aftertaste.model.ranking.words import Words

# An item's profile is its latest trends, then these columns: one row holds all that a list reads about it.
QUALITY = trends.COLUMNS  # its ratings against its raters' means, in standard deviations, shrunk
MAINSTREAM = QUALITY + 1  # how well its categories match the whole community's choices
STAGE = MAINSTREAM + 1  # the mean log of how many choices people have made before it
LEVELS = STAGE + 1  # for each level, the log of how much more it is chosen there than overall
_FAVOURITES = 96


@dataclass(frozen=True)
class Evidence:
    log: Log
    chart: Chart  # of the present
    neighbours: Neighbours
    words: Words
    profiles: Floats  # [items + 1, LEVELS + levels]; the last row stands for items newer than the snapshot
    favourites: Nums  # [levels, _FAVOURITES]: the best rated at each level, padded with -1
    norms: Norms

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "log_item": self.log.item,
            "log_day": self.log.day,
            "chart_item": self.chart.item,
            "chart_heat": self.chart.heat,
            **{f"neighbour_{name}": array for name, array in self.neighbours._asdict().items()},
            **{f"word_{name}": array for name, array in self.words._asdict().items()},
            "profiles": self.profiles,
            "favourites": self.favourites,
            "norms": np.array(self.norms),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Evidence:
        return cls(
            Log(arrays["log_item"], arrays["log_day"], len(arrays["profiles"]) - 1),
            Chart(arrays["chart_item"], arrays["chart_heat"]),
            Neighbours(*(arrays[f"neighbour_{name}"] for name in Neighbours._fields)),
            Words(*(arrays[f"word_{name}"] for name in Words._fields)),
            arrays["profiles"],
            arrays["favourites"],
            Norms(*arrays["norms"].tolist()),
        )


def gather(
    timelines: Timelines,
    level: Levels,
    levels: int,
    categories: Categories,
    trend: Trends,
    words: Words,
    norms: Norms,
    threads: int | None = None,
) -> Evidence:
    """`level` holds each row's level, from 1."""
    items = timelines.items
    chosen, stage, rated, excess = _tally(
        timelines.starts, timelines.item, timelines.rating, level, norms.mean, items + 1, levels
    )
    excess /= norms.deviation
    total, share = chosen.sum(axis=0), (chosen.sum(axis=1, keepdims=True) + 1) / (len(timelines) + levels)

    profiles = np.empty((items + 1, LEVELS + levels), np.float32)
    profiles[:, : trends.COLUMNS] = trend.table
    profiles[:, QUALITY] = excess.sum(axis=0) / (rated.sum(axis=0) + 4)
    profiles[:, MAINSTREAM] = _mainstream(categories, total)
    profiles[:, STAGE] = (stage.sum(axis=0) + 3 * stage.sum() / max(len(timelines), 1)) / (total + 3)
    profiles[:, LEVELS:] = np.log((chosen / share + 15) / (total + 15)).T

    favourites = np.full((levels, _FAVOURITES), -1, np.int32)
    for row, merit in zip(favourites, (excess + 5 * profiles[:, QUALITY]) / (rated + 20), strict=True):
        best = largest(merit.astype(np.float32), _FAVOURITES)
        row[: len(best)] = best
    return Evidence(trend.log, trend.chart, find_neighbours(timelines, threads), words, profiles, favourites, norms)


def _mainstream(categories: Categories, counts: Doubles) -> Doubles:
    """Each item's Bhattacharyya coefficient between its categories and those of all the ratings."""
    kept = categories.owners < len(counts) - 1
    owners, nums = categories.owners[kept], categories.nums[kept]
    part = 1 / np.diff(categories.starts)[owners]
    share = np.bincount(nums, counts[owners] * part) / max(counts.sum(), 1)
    return np.bincount(owners, np.sqrt(share[nums] * part), len(counts)).astype(np.float64)


@kernel
def _tally(starts: Longs, item: Nums, rating: Floats, level: Levels, mean: float, items: int, levels: int) -> Doubles:
    """[4, levels, items]: the choices and their summed stage; the ratings and their excess over their raters' means."""
    tally = np.zeros((4, levels, items), np.float64)
    for user in range(len(starts) - 1):
        total, count = 3 * mean, 3
        for row in range(starts[user], starts[user + 1]):
            if not np.isnan(rating[row]):
                total, count = total + rating[row], count + 1
        for row in range(starts[user], starts[user + 1]):
            tally[0, level[row] - 1, item[row]] += 1
            tally[1, level[row] - 1, item[row]] += np.log(np.float32(row - starts[user] + 5))
            if not np.isnan(rating[row]):
                tally[2, level[row] - 1, item[row]] += 1
                tally[3, level[row] - 1, item[row]] += rating[row] - total / count
    return tally
