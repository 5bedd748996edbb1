"""What people's choices say of their experience.

An item's lateness is its coefficient in a ridge regression of how far along people were on the items that they chose,
a few in a row at a time. Taking several together discounts items that only keep company, such as one region's. The
target is the position expected from the number of ratings, not a fitted level, so it cannot drift into genres.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from aftertaste.model.data.tags import Matrix, Tags
from aftertaste.model.kernels.arrays import Doubles, Floats, Longs, Nums
from aftertaste.model.served.level_model import NO_CHOICES, Choices
from aftertaste.model.training.item_regression import conjugate_gradients
from aftertaste.model.training.levels.histories import HALVES, Histories

# These were set on members cut from the training files of the sites in docs/results.md.
_RUN, _RIDGE, _CATEGORY_SCALE = 8, 4.5, 0.5
# A rating counts for 1 / (those before it + this), or the heaviest raters' later ones would drown the early ones.
_EARLY = 12
_STEPS = 12


@dataclass(frozen=True)
class Runs:
    """Histories cut into runs of up to `_RUN` ratings."""

    starts: Longs
    user: Nums
    weight: Doubles
    # The mean lateness of each run's items, as fitted on the other half of the members.
    unseen_lateness: Doubles

    def mean(self, by_row: Floats) -> Doubles:
        return _means(by_row, self.starts)


def fit_lateness(histories: Histories, tags: Tags, expected: Floats) -> tuple[Floats, Runs]:
    """Each item's lateness, the mean of two halves' fits. `expected` is each rating's position by its number alone."""
    t, places = histories.timelines, histories.places
    per_user = -(-t.counts // _RUN)
    user = np.repeat(np.arange(t.users, dtype=np.int32), per_user)
    within = np.arange(len(user)) - np.repeat(per_user.cumsum() - per_user, per_user)
    starts = np.append(t.starts[user] + _RUN * within, len(t))
    sizes = np.diff(starts)
    weight = sizes * _means(1 / (places.before + np.float32(_EARLY)), starts)
    weight *= len(t) / weight.sum()
    target = _means(expected, starts)
    target -= np.average(target, weights=weight)

    # A run of one or two says little of where its user was.
    entries = np.repeat(1 / np.maximum(sizes, _RUN // 2), sizes).astype(np.float32)
    chosen = Matrix((entries, t.item, starts.astype(np.int32)), shape=(len(user), t.items + 1))
    own = sparse.eye_array(t.items + 1, dtype=np.float32)
    effects = Matrix(sparse.hstack([own, np.float32(_CATEGORY_SCALE) * tags.matrix[:, : tags.categories]]))
    half, lateness, unseen = places.half[starts[:-1]], np.zeros(t.items + 1, np.float32), np.zeros(len(user))
    for number in range(HALVES):
        fitted = half == number
        found = _ridge(chosen[fitted], effects, target[fitted].astype(np.float32), weight[fitted].astype(np.float32))
        lateness += found / HALVES
        unseen[~fitted] = _means(found[t.item], starts)[~fitted]
    return lateness, Runs(starts, user, weight, unseen)


def calibrate(runs: Runs, position: Floats, position_variance: float = 0.0) -> Choices:
    """How lateness follows `position`, on members whom it was not fitted to. That sets the weight of choices."""
    along, lateness, weight = runs.mean(position), runs.unseen_lateness, runs.weight / runs.weight.sum()
    middle, usual = weight @ along, weight @ lateness
    along, lateness = along - middle, lateness - usual
    slope = max(float(weight @ (along * lateness) / (weight @ along**2 + position_variance + 1e-9)), 0.0)
    left, weight = lateness - slope * along, weight * (np.diff(runs.starts) == _RUN)
    if np.count_nonzero(apart := weight[2:] * (runs.user[2:] == runs.user[:-2])) < _RUN:
        return NO_CHOICES
    # What is still there two runs later is the person's own. The rest is noise, which a run's ratings partly share.
    variance = float(np.average(left**2, weights=weight)) + 1e-9
    lasting = float(np.clip(np.average(left[2:] * left[:-2], weights=apart), 0, 0.9 * variance))
    return Choices(float(usual - slope * middle), slope, _RUN * (variance - lasting), lasting)


def _means(by_row: Floats, starts: Longs) -> Doubles:
    means: Doubles = np.add.reduceat(by_row, starts[:-1]) / np.diff(starts)
    return means


def _ridge(chosen: Matrix, effects: Matrix, target: Floats, weight: Floats) -> Floats:
    by_item, by_effect = chosen.T, effects.T
    seen = by_effect.power(2) @ (by_item.power(2) @ weight)
    fitted = conjugate_gradients(
        lambda x: by_effect @ (by_item @ (weight * (chosen @ (effects @ x)))) + _RIDGE * x,
        by_effect @ (by_item @ (weight * target)),
        seen + _RIDGE,
        _STEPS,
    )
    return np.asarray(effects @ fitted, np.float32)
