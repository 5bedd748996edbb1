"""Moving from last night's level model to tonight's no faster than leaves nearly all quiet members where they were."""

from typing import Any

import numpy as np

from aftertaste.model.data.ratings import History, Timelines, starts_of
from aftertaste.model.kernels.arrays import Levels
from aftertaste.model.served.infer_levels import infer_levels
from aftertaste.model.served.level_model import RATED, LevelModel

# Of the members with this many ratings and none new, at most this share may change level in a night.
_ESTABLISHED, _MOST_MOVED = 20, 0.02
_SAMPLED = 3_000
_SHARES = tuple(0.6**step for step in range(10))


def with_rows(model: LevelModel, rows: int) -> LevelModel:
    """For a catalogue that has grown. Its new items tell nothing yet."""
    more = ((0, max(rows - len(model.items), 0)), (0, 0))
    return model._replace(items=np.pad(model.items, more)[:rows], shifts=np.pad(model.shifts, more)[:rows])


def ease(earlier: LevelModel, target: LevelModel, timelines: Timelines, since: int) -> LevelModel:
    """The longest part of the way that is allowed. Members are quiet if they have no rating after `since`."""
    established = np.flatnonzero(timelines.counts >= _ESTABLISHED)
    quiet = established[timelines.time[timelines.starts[established + 1] - 1] <= since]
    keep = np.zeros(timelines.users, np.bool_)
    keep[quiet[:: 1 + len(quiet) // _SAMPLED]] = True
    rows = keep[timelines.user]
    starts = starts_of(timelines.starts, rows)
    columns = timelines.firsts or History(timelines.item, timelines.rating, timelines.time)
    ratings = History._make(column[rows] for column in columns)

    def levels(model: LevelModel) -> Levels:
        found = infer_levels(model, starts, *ratings, model.width)
        last: Levels = found.path[starts[1:][keep] - 1]
        return last

    earlier = with_rows(earlier, len(target.items))
    before, new = levels(earlier), earlier.items[:, RATED] == 0
    earlier.items[new], earlier.shifts[new] = target.items[new], target.shifts[new]
    for share in _SHARES:
        blend: LevelModel = _between(earlier, target, share)
        if np.count_nonzero(levels(blend) != before) <= _MOST_MOVED * len(before):
            return blend
    return earlier


def _between(earlier: Any, target: Any, share: float) -> Any:
    if isinstance(earlier, tuple):
        return type(earlier)(*(_between(*pair, share) for pair in zip(earlier, target, strict=True)))
    return earlier + share * (target - earlier)
