"""Examples to learn from: what users went on to rate, described by evidence that has not seen those ratings."""

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking.evidence import Evidence, gather
from aftertaste.model.ranking.features import FEATURES, candidates
from aftertaste.model.ranking.network import Examples
from aftertaste.model.ranking.words import Words

# Holding out many users at once would thin a small site's evidence, so they take two turns, and each gathers it anew.
# A large site needs only one, and each of its examples costs more.
_LARGE = 1_000_000
_EXAMPLES_A_TURN = 4000
_HELD, _STRIDE, _AHEAD = 50, 5, 10  # a user's latest ratings are held out, and cut every few to predict the next ones
_CANDIDATES, _STRAYS = 48, 6  # in an example; the strays are drawn from the whole catalogue
# Items off the shortlist count for little: enough to order them sensibly when a filter or a deep page reaches them.
_OFF_LIST = 0.03
_DISLIKED = 0.6


def collect_examples(
    timelines: Timelines, categories: Categories, words: Words, level: Levels, levels: int, threads: int | None = None
) -> Examples:
    random = np.random.default_rng(0)
    held = np.minimum(_HELD, timelines.counts // 2)
    # Active users ask for most lists, and each gives more to learn from.
    queue = np.argsort(random.exponential(size=len(held)) / np.clip(timelines.counts, 1, _HELD) ** 3, kind="stable")
    queue = queue[held[queue] > 0]
    cuts, turns = -(-held // _STRIDE), min(len(queue), 1 if len(timelines) > _LARGE else 2)
    users = queue[np.cumsum(cuts[queue]) <= turns * _EXAMPLES_A_TURN]

    shape = (int(cuts[users].sum()), _CANDIDATES)
    examples = Examples(np.zeros((*shape, FEATURES), np.float32), *np.zeros((2, *shape), np.float32))
    strays = random.integers(max(timelines.items, 1), size=(shape[0], _STRAYS), dtype=np.int32)
    count = 0
    for turn in range(turns):
        keep = np.ones(len(timelines), np.bool_)
        for user in users[turn::turns]:
            keep[timelines.starts[user + 1] - held[user] : timelines.starts[user + 1]] = False
        evidence = gather(timelines.select(keep), categories, words, level[keep], levels, threads)
        for user in users[turn::turns]:
            history, path = timelines.history(user), level[timelines.starts[user] :]
            for cut in range(len(history.item) - held[user], len(history.item), _STRIDE):
                _add(examples, count, evidence, categories, history, cut, int(path[cut - 1]), strays[count])
                count += 1
    return examples


def _add(
    examples: Examples,
    row: int,
    evidence: Evidence,
    categories: Categories,
    history: History,
    cut: int,
    level: int,
    strays: Nums,
) -> None:
    before = History(history.item[:cut], history.rating[:cut], history.time[:cut])
    extra = np.concatenate((history.item[cut : cut + _AHEAD], strays))
    found = candidates(evidence, categories, before, level, int(history.time[cut]), extra)
    ratings = history.rating[cut : cut + _AHEAD]
    _sample(
        found.items, found.listed, found.features, before.item, ratings, found.usual, evidence.log.items, row, *examples
    )


@kernel
def _sample(
    items: Nums,
    listed: int,
    x: Floats,
    rated: Nums,
    ratings: Floats,
    usual: float,
    catalogue: int,
    row: int,
    features: Floats,
    chosen: Floats,
    offset: Floats,
) -> None:
    """Fill one example: the items rated next, which follow the shortlist, the strays, and an even share of the rest."""
    ahead, extras = len(ratings), len(items) - listed
    picked: Longs = np.zeros(_CANDIDATES, np.int64)
    for k in range(_CANDIDATES):
        offset[row, k] = -np.inf
    for k in range(extras):
        item, repeats = items[listed + k], 0
        for other in range(listed + k):
            repeats += items[other] == item
        picked[k] = listed + k
        if k < ahead:
            weight = 1.0 if repeats else _OFF_LIST
            chosen[row, k] = weight * (1.0 if ratings[k] >= usual else _DISLIKED)
            offset[row, k] = np.log(weight)
        else:
            for other in range(len(rated)):
                repeats += rated[other] == item
            if not repeats:
                offset[row, k] = np.log(_OFF_LIST * catalogue / _STRAYS)
    share = min(listed, _CANDIDATES - extras)
    for k in range(share):
        place, repeats = (k * listed + row % listed) // share, 0
        for other in range(listed, listed + ahead):
            repeats += items[other] == items[place]
        picked[extras + k] = place
        if not repeats:
            offset[row, extras + k] = np.log(listed / share)
    for k in range(_CANDIDATES):
        for feature in range(FEATURES):
            features[row, k, feature] = x[feature, picked[k]]
