"""Fit a ranker: gather the evidence, learn what users try next, and how a prediction turns into enjoyment."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Floats, Levels
from aftertaste.model.kernels.logistic import fit_logistic
from aftertaste.model.ranking.evidence import Evidence, gather
from aftertaste.model.ranking.examples import collect_examples
from aftertaste.model.ranking.network import learn_network
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.ranking.shortlist import usual_rating
from aftertaste.model.ranking.words import find_words

# How people choose changes slowly, so the network is learned again only once the ratings have changed by this share.
_STALE = 0.02
_TRIAL_USERS = 1000
_PRIOR_ENJOYMENT = np.array([0.0, 2.5])  # the slope is per standard deviation of the ratings
_PRIOR_STRENGTH = 2.0


class HeldOut(NamedTuple):
    """A model fitted on `past` alone, and the ratings that came next."""

    model: Model
    past: Timelines
    held: Timelines


def fit_ranker(
    timelines: Timelines,
    categories: Categories,
    level: Levels,
    levels: int,
    trial: HeldOut | None,
    previous: Ranker | None = None,
    threads: int | None = None,
    tags: Tags | None = None,
    events: CommunityEvents | None = None,
) -> Ranker:
    """`level` holds each rating's level, from 1. `previous` is last night's ranker; `tags` brings the items' names."""
    words = find_words(tags, np.diff(timelines.by_item[0]))
    given = (timelines, categories, words, level, levels, threads)
    if previous is not None and abs(len(timelines) - previous.learned_from) <= _STALE * previous.learned_from:
        evidence = gather(*given)
        return Ranker(evidence, previous.network, fit_enjoyment(evidence, trial), previous.learned_from)
    # Learning keeps one core busy, so the evidence is gathered beside it.
    with ThreadPoolExecutor(1 if threads == 1 else 2) as pool:
        network = pool.submit(lambda: learn_network(collect_examples(*given)))
        evidence = pool.submit(gather, *given).result()
        return Ranker(evidence, network.result(), fit_enjoyment(evidence, trial), len(timelines))


def fit_enjoyment(evidence: Evidence, trial: HeldOut | None) -> Floats:
    """A logistic regression of "at or above the user's mean" on the predicted margin, over held-out ratings."""
    margins: list[float] = []
    liked: list[bool] = []
    if trial is not None:
        users = np.flatnonzero(trial.held.counts)
        for user in users[:: 1 + len(users) // _TRIAL_USERS]:
            past, held = trial.past.history(user), trial.held.history(user)
            usual = usual_rating(past.rating, evidence.mean)
            margins += (
                trial.model.predict(trial.model.infer_user(past), held.item, int(held.time[0])) - usual
            ).tolist()
            liked += (held.rating >= usual).tolist()
    design = np.column_stack((np.ones(len(margins)), np.array(margins) / evidence.deviation))
    constant, slope = fit_logistic(design, np.array(liked, np.bool_), _PRIOR_ENJOYMENT, _PRIOR_STRENGTH)
    # However noisy the held-out ratings, a higher prediction never counts against an item.
    return np.array([constant, max(slope, 0.5) / evidence.deviation], np.float32)
