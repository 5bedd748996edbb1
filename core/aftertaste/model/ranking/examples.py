"""Examples to learn from: what users went on to choose, described by evidence that has not seen those choices."""

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.kernels.arrays import Bools, Floats, Levels, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking.candidates import Candidates
from aftertaste.model.ranking.choices import read_history
from aftertaste.model.ranking.evidence import Evidence
from aftertaste.model.ranking.features import FEATURES
from aftertaste.model.ranking.network import Examples
from aftertaste.model.ranking.selection import among
from aftertaste.model.ranking.sequence import Sequence

# Holding out many users at once would thin a small site's evidence, so they take two turns, and each gathers it anew.
# A large site needs only one, and each of its examples costs more.
_LARGE, _EXAMPLES_A_TURN = 500_000, 4500
# The first turn also holds out the site's latest choices, up to this share and number, as tomorrow's are unseen today.
_LATEST_SHARE, _MOST_LATEST = 0.04, 25_000
_HELD, _STRIDE, _AHEAD = 50, 5, 10  # a user's latest choices are held out, and cut every few to predict the next ones
_CANDIDATES, _STRAYS = 48, 6  # in an example; the strays are drawn from the whole catalogue
# Items off the shortlist count for little: enough to order them sensibly when a deep page reaches them.
_OFF_LIST = 0.03
_DISLIKED = 0.6
_FEWEST_CHOICES = 200


def hold_out(timelines: Timelines) -> list[Bools]:
    """For each turn, the rows that it holds out, which end their users' histories."""
    if len(timelines) < _FEWEST_CHOICES:
        return []
    held, turns = np.minimum(_HELD, timelines.counts // 2), 1 if len(timelines) > _LARGE else 2
    # Active users ask for most lists, and each gives more to learn from.
    lots = np.random.default_rng(0).exponential(size=len(held)) / np.clip(timelines.counts, 1, _HELD) ** 3
    queue = np.argsort(lots, kind="stable")
    users = queue[np.cumsum(-(-held[queue] // _STRIDE)) <= turns * _EXAMPLES_A_TURN]
    late = np.arange(len(timelines)) >= (timelines.starts[1:] - held)[timelines.user]
    masks = [late & np.isin(np.arange(len(held)), users[turn::turns])[timelines.user] for turn in range(turns)]
    last = len(timelines) - min(int(_LATEST_SHARE * len(timelines)), _MOST_LATEST)
    masks[0] |= timelines.time > np.partition(timelines.time, last)[last]
    return masks


def collect_examples(
    timelines: Timelines, held: Bools, level: Levels, categories: Categories, evidence: Evidence, sequence: Sequence
) -> Examples:
    """`evidence` and `sequence` have not seen the `held` rows, but for the log, of which only the past is read."""
    rows = np.flatnonzero(held)
    users = timelines.user[rows]
    cuts = rows[
        ((np.arange(len(rows)) - np.searchsorted(users, users)) % _STRIDE == 0) & (rows > timelines.starts[users])
    ]
    shape = (len(cuts), _CANDIDATES)
    examples = Examples(np.zeros((*shape, FEATURES), np.float32), *np.zeros((2, *shape), np.float32))
    strays = np.random.default_rng(0).integers(timelines.items, size=(len(cuts), _STRAYS), dtype=np.int32)
    for row, cut in enumerate(cuts.tolist()):
        first, end = timelines.starts[timelines.user[cut] :][:2]
        before, ahead = slice(first, cut), slice(cut, min(cut + _AHEAD, end))
        history = History(timelines.item[before], timelines.rating[before], timelines.time[before])
        choices, usual = read_history(history, evidence.norms)
        # Just before, since a choice dated at midnight, or made today, would be in its own trend.
        at = min(int(timelines.time[cut]), evidence.log.end) - 1
        found = Candidates(evidence, sequence, categories, choices, int(level[cut - 1]), at)
        items = _sample(
            found.shortlist(history.item),
            timelines.item[ahead],
            timelines.rating[ahead] < usual,
            strays[row],
            history.item,
            timelines.items,
            row,
            examples.chosen[row],
            examples.offset[row],
        )
        examples.features[row] = found.features(items)[:FEATURES, :_CANDIDATES].T
    return examples


@kernel
def _sample(
    listed: Nums,
    following: Nums,
    disliked: Bools,
    strays: Nums,
    had: Nums,
    catalogue: int,
    lot: int,
    chosen: Floats,
    offset: Floats,
) -> Nums:
    """One example's items: those chosen next, the strays, and an even share of the shortlist. Fills its two rows."""
    items = np.zeros(_CANDIDATES, np.int32)
    for k in range(_CANDIDATES):
        offset[k] = -np.inf
    for k in range(len(following)):
        weight = 1.0 if among(following[k], listed) else _OFF_LIST
        items[k], offset[k] = following[k], np.log(weight)
        chosen[k] = weight * (_DISLIKED if disliked[k] else 1) * 4 / (4 + k)
    for stray in range(len(strays)):
        k = len(following) + stray
        items[k] = strays[stray]
        if not (among(items[k], listed) or among(items[k], following) or among(items[k], had)):
            offset[k] = np.log(_OFF_LIST * catalogue / _STRAYS)
    taken = len(following) + len(strays)
    share = min(len(listed), _CANDIDATES - taken)
    for k in range(share):
        items[taken + k] = listed[(k * len(listed) + lot % len(listed)) // share]
        if not among(items[taken + k], following):
            offset[taken + k] = np.log(len(listed) / share)
    return items
