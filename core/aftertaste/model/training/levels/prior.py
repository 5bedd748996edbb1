"""The prior over paths of levels: paced to the site's histories, and learned where ratings reveal the levels."""

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Floats, Longs
from aftertaste.model.served.level_model import BANDS, LevelPrior

# Beyond this many ratings the expected position is taken to stay as it is.
LONGEST = 1 << BANDS
# Levels grow with the logarithm of the ratings made, plus this many.
_HEAD_START = 8
# By the time that this share of the site's ratings had been made, people have had about one step for each level.
_TOP_SHARE, _LEAST_TOP = 0.85, 20
# A learned prior is drawn towards the paced one, by a few people and steps and by this share of all of them.
_PRIOR_USERS, _PRIOR_STEPS, _PRIOR_SHARE = 20, 2, 0.05
# Positions are drawn towards even steps with this precision, and no step is less than this share of an even one.
_EVEN, _LEAST_STEP = 3_000, 0.1


def paced_prior(ratings_per_user: Longs, levels: int, classes: int) -> LevelPrior:
    """Most start at the bottom, and the site's long histories reach the top."""
    users_beyond = np.bincount(ratings_per_user)[:0:-1].cumsum()[::-1]
    top = max(int(np.searchsorted(users_beyond.cumsum(), _TOP_SHARE * users_beyond.sum())), _LEAST_TOP)
    pace = (levels - 1) / np.log1p(top / _HEAD_START)
    hazard = np.minimum(pace / (_HEAD_START + 1.5 * 2.0 ** np.arange(BANDS)), 0.5)
    start = np.tile(0.4 ** np.arange(levels), (classes, 1))
    return LevelPrior(
        start=(start / start.sum()).astype(np.float32),
        hazard=np.repeat(hazard[:, None], levels - 1, axis=1).astype(np.float32),
        position=(np.linspace(-0.5, 0.5, levels) * (levels > 1)).astype(np.float32),
    )


def learned_prior(paced: LevelPrior, position: Floats, first_states: Doubles, climbs: Doubles) -> LevelPrior:
    """From the expected counts of first states, and `LevelPosterior.climbs`."""
    classes, levels = paced.start.shape
    first_states = first_states[: classes * levels].reshape(classes, levels)
    start = first_states + (_PRIOR_USERS + _PRIOR_SHARE * first_states.sum()) * paced.start
    steps, chances = climbs[..., : classes * levels].reshape(2, BANDS, classes, levels).sum(axis=2)[..., :-1]
    held = _PRIOR_STEPS + _PRIOR_SHARE * chances * paced.hazard
    hazard = np.minimum((steps + held) / (chances + held / paced.hazard), 0.5)
    return LevelPrior((start / start.sum()).astype(np.float32), hazard.astype(np.float32), position)


def learned_position(by_level: Doubles) -> Floats:
    """How far along each level lies, from `Sums.by_level`. The steps between levels need not be even."""
    ratings, precision, score = by_level
    even = np.linspace(0, 1, len(ratings))
    even -= np.average(even, weights=ratings)
    steps = np.maximum(np.diff((score + _EVEN * even) / (precision + _EVEN)), _LEAST_STEP / len(ratings))
    position = np.append(0, steps.cumsum()) / steps.sum()
    return np.asarray(position - np.average(position, weights=ratings), np.float32)


def expected_position(prior: LevelPrior) -> Floats:
    """At a user's first, second, ... LONGEST-th rating, knowing nothing else."""
    marginals, lower = prior.start.sum(axis=0, dtype=np.float64)[None], np.arange(len(prior.position) - 1)
    for hazard in prior.hazard:
        step = np.eye(len(prior.position))
        step[lower, lower], step[lower, lower + 1] = 1 - hazard, hazard
        # Each band doubles the table: its rows follow from the last one by 1, 2, ... steps.
        ahead = marginals[-1:] @ step
        while len(ahead) < len(marginals):
            ahead, step = np.concatenate([ahead, ahead @ step]), step @ step
        marginals = np.concatenate([marginals, ahead])
    expected: Floats = (marginals @ prior.position).astype(np.float32)
    return expected
