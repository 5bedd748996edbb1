"""Fit a ranker: gather the evidence, learn what users try next, and how a prediction turns into enjoyment."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.events import CommunityEvents, Kind
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Tags
from aftertaste.model.data.trust import in_bursts, rating_weights, thinned
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Bools, Floats, Levels
from aftertaste.model.kernels.logistic import fit_logistic
from aftertaste.model.ranking.choices import Norms, likings, read_history, ties_shuffled
from aftertaste.model.ranking.evidence import Evidence, gather
from aftertaste.model.ranking.examples import collect_examples, hold_out
from aftertaste.model.ranking.interest import PRIOR_WEIGHTS, learn_weights
from aftertaste.model.ranking.network import Examples, learn_network, prior_network
from aftertaste.model.ranking.personal import Learned
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.ranking.rotation import with_arrivals
from aftertaste.model.ranking.sequence import Sequence
from aftertaste.model.ranking.sequence_fitting import continue_sequence, learn_sequence
from aftertaste.model.ranking.trends import Log, Trends
from aftertaste.model.ranking.words import find_words

# How people choose changes slowly, so it is learned afresh only once the choices have changed in number by this share,
# or the views and saves have doubled and gained this many.
_STALE, _MORE_EVENTS = 0.1, 500
_TRIAL_USERS = 1000
_PRIOR_ENJOYMENT = np.array([0.0, 2.5])  # the slope is per standard deviation of the ratings
_PRIOR_STRENGTH = 2.0


class HeldOut(NamedTuple):
    """A model fitted on `past` alone, and the ratings that came next."""

    model: Model
    past: Timelines
    held: Timelines


class Site(NamedTuple):
    """The choices that lists learn from, and a way to gather evidence from some of them."""

    timelines: Timelines
    level: Levels
    liking: Floats
    log: Log
    categories: Categories
    evidence_of: Callable[[Bools | None], Evidence]

    @classmethod
    def of(
        cls,
        timelines: Timelines,
        categories: Categories,
        scale: Scale,
        level: Levels,
        levels: int,
        tags: Tags | None,
        threads: int | None,
    ) -> Site:
        given = timelines.rating[~np.isnan(timelines.rating)]
        norms = Norms.of(float(given.mean(dtype=np.float64)), float(given.std()) or 1.0, scale)
        weights = rating_weights(timelines)
        counted, in_burst = thinned(timelines, weights), in_bursts(timelines, weights)
        # No later rating may change a past moment's trends, but in the present ones a burst's few rows have no heat.
        present = log = Log.of(timelines.item[counted], timelines.time[counted], timelines.items)
        if in_burst.any():
            time = np.where(in_burst, timelines.time.min(), timelines.time)
            present = Log.of(timelines.item[counted], time[counted], timelines.items)
        if not (keep := counted & ~in_burst).all():
            timelines, level = timelines.select(keep), level[keep]
        order = ties_shuffled(timelines)
        t = Timelines(timelines.starts, timelines.item[order], timelines.rating[order], timelines.time, timelines.items)
        words = find_words(tags, np.bincount(t.item, minlength=t.items))
        trends = Trends.of(log, present)

        def evidence_of(rows: Bools | None) -> Evidence:
            some, their_level = (t, level) if rows is None else (t.select(rows), level[rows])
            return gather(some, their_level, levels, categories, trends, words, norms, threads)

        return cls(t, level, likings(t, norms), log, categories, evidence_of)


def fit_ranker(
    timelines: Timelines,
    categories: Categories,
    scale: Scale,
    level: Levels,
    levels: int,
    trial: HeldOut | None = None,
    previous: Ranker | None = None,
    threads: int | None = None,
    tags: Tags | None = None,
    events: CommunityEvents | None = None,
) -> Ranker:
    """`level` holds each row's level, from 1. `previous` is last night's ranker; `tags` brings the items' names."""
    site, events = (
        Site.of(timelines, categories, scale, level, levels, tags, threads),
        events or CommunityEvents.none(timelines.users),
    )
    size = np.array((len(site.timelines), np.isin(events.kind, (Kind.VIEWED, Kind.SAVED)).sum()))
    # BLAS on several threads would sum in an order that depends on how many.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1 if threads == 1 else 2) as pool:
        if previous is not None and not _stale(*size, *previous.learned.learned_from):
            whole = pool.submit(site.evidence_of, None)
            fresh = _latest(site.timelines, len(site.log.item) - len(previous.evidence.log.item))
            sequence = continue_sequence(previous.sequence, site.timelines, site.liking, fresh, threads)
            network, _, event_weights, size = previous.learned
            evidence = whole.result()
        else:
            evidence, sequence, examples, event_weights = learn_in_turns(site, events, pool, threads)
            network = prior_network() if examples is None else learn_network(examples)
    earlier = np.zeros((0, 2), np.int64) if previous is None else previous.arrivals
    arrivals = with_arrivals(earlier, int(evidence.log.day[-1:].sum()), timelines.items)
    return Ranker(
        evidence, sequence, Learned(network, fit_enjoyment(evidence.norms, trial), event_weights, size), arrivals
    )


def learn_in_turns(
    site: Site, events: CommunityEvents, pool: Executor, threads: int | None = None
) -> tuple[Evidence, Sequence, Examples | None, Floats]:
    """The evidence and sequence model of all the choices; and examples, and the events' weights, from held-out ones.

    The network must learn how far to believe a sequence model that has not seen the answers. So each turn trains one
    without its held-out rows, and the first of those then goes on to learn them.
    """
    t, turns = site.timelines, hold_out(site.timelines)
    if not turns:
        return site.evidence_of(None), Sequence.none(), None, PRIOR_WEIGHTS
    blind = [pool.submit(learn_sequence, t.select(~held), site.liking[~held], threads) for held in turns]
    partial = [pool.submit(site.evidence_of, ~held) for held in turns]
    whole = pool.submit(site.evidence_of, None)
    final = pool.submit(continue_sequence, blind[0].result(), t, site.liking, turns[0], threads)
    parts = [
        pool.submit(collect_examples, t, held & half, site.level, site.categories, evidence.result(), sequence.result())
        for held, evidence, sequence in zip(turns, partial, blind, strict=True)
        for half in (t.user % 2 == 0, t.user % 2 == 1)
    ]
    weights = learn_weights(t, turns[0], events, partial[0].result().neighbours) if len(events.item) else PRIOR_WEIGHTS
    examples = Examples(*map(np.concatenate, zip(*(part.result() for part in parts), strict=True)))
    return whole.result(), final.result(), examples, weights


def fit_enjoyment(norms: Norms, trial: HeldOut | None) -> Floats:
    """A logistic regression of "at or above the user's mean" on the predicted margin, over held-out ratings."""
    margins: list[float] = []
    liked: list[bool] = []
    if trial is not None:
        users = np.flatnonzero(trial.held.counts)
        for user in users[:: 1 + len(users) // _TRIAL_USERS]:
            past, held = trial.past.history(user), trial.held.history(user)
            usual = read_history(past, norms)[1]
            margins += (
                trial.model.predict(trial.model.infer_user(past), held.item, int(held.time[0])) - usual
            ).tolist()
            liked += (held.rating >= usual).tolist()
    design = np.column_stack((np.ones(len(margins)), np.array(margins) / norms.deviation))
    constant, slope = fit_logistic(design, np.array(liked, np.bool_), _PRIOR_ENJOYMENT, _PRIOR_STRENGTH)
    # However noisy the held-out ratings, a higher prediction never counts against an item.
    return np.array([constant, max(slope, 0.5) / norms.deviation], np.float32)


def _stale(choices: int, events: int, choices_then: int, events_then: int) -> bool:
    return abs(choices - choices_then) > _STALE * choices_then or events > 2 * events_then + _MORE_EVENTS


def _latest(timelines: Timelines, count: int) -> Bools:
    rows = np.zeros(len(timelines), np.bool_)
    if (count := min(count, len(rows))) > 0:
        rows[np.argpartition(timelines.time, -count)[-count:]] = True
    return rows
