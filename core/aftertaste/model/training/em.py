"""The served model's fit: users and levels, then items, then the priors of both, round after round."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats, Longs
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.served.parameters import Calendar, Knowledge
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.classes import split_into_classes
from aftertaste.model.training.initialise import Memory, begin
from aftertaste.model.training.item_priors import ItemPrior, refit_item_prior
from aftertaste.model.training.item_regression import Design, Shared
from aftertaste.model.training.item_step import ItemProblem, curve_basis, solve_items
from aftertaste.model.training.item_tables import item_tables
from aftertaste.model.training.progression import TO_FIND, TO_KEEP, evidence_of_progression, share_borne_out
from aftertaste.model.training.reclaiming import reclaim
from aftertaste.model.training.shards import Parts
from aftertaste.model.training.user_priors import FACTOR_VARIANCE, MOST_LEVEL_VARIANCE, refit_people
from aftertaste.model.training.user_step import Part, Survey, Tally, survey

COLD_ROUNDS = 30
# A cold fit's first rounds hold the levels to their prior and the factors' variances to their first values, which
# would otherwise shrink to nothing before the factors have found anything.
WARM_UP = 5
# The fit has settled when a round moves under this share of people, and no item parameter by more than about this.
_FEW_MOVED, _SMALL_CHANGE = 0.005, 0.003
# Progression is tested again once the number of ratings has changed by this share.
_NEWS_TO_RETEST = 0.05
_SAMPLED_USERS = 20_000
_CALENDAR_RIDGE = 500


@dataclass
class Fit:
    """A fit in progress. `means` and `variances` are the items' posterior, and `centres` their prior means."""

    known: Knowledge
    memory: Memory
    tags: Tags
    design: Design
    parts: Parts[Part]
    item_starts: Longs
    means: Floats
    centres: Floats
    variances: Floats
    shared: list[Shared] | None = None
    surveys: Parts[Survey] | None = None
    rounds: int = 0
    converged: bool = False


def fit(
    ratings: Parts[Timelines],
    tags: Tags,
    settings: Settings,
    start: tuple[Knowledge, Memory] | None,
    rounds: int,
    on_round: Callable[[float], None],
    always_listen: bool = False,
    retest: bool = True,
) -> Fit:
    """`retest` false keeps the `start`'s verdict on progression."""
    known, memory, means, centres, users = begin(ratings, settings, start)
    if settings.classes > 1 and not start:
        single = fit(
            ratings, tags, replace(settings, classes=1), None, rounds // 2, lambda done: None, always_listen=True
        )
        assert single.surveys is not None
        means = split_into_classes(single.surveys, single.known, single.means, known.layout)
        basis = curve_basis(known.layout, known.ladder.position)
        known = replace(
            known, items=item_tables(known.layout, known.items, means, 0 * means, basis), listening=settings.levels > 1
        )
    # Classes may shift in opposite ways, which the test of progression would not see.
    always_listen |= settings.classes > 1
    parts = ratings.map(Part.of, known, _SAMPLED_USERS / users)
    features, layout = known.items.features, known.layout
    design = Design.for_quality(features[:, layout.popularity], features[:, layout.traits], tags)
    item_starts = np.append(0, np.cumsum(known.items.counts[:-1], dtype=np.int64))
    state = Fit(known, memory, tags, design, parts, item_starts, means, centres, centres)
    warm_up, levels = 0 if start else WARM_UP, None
    while state.rounds < rounds and not state.converged:
        before, earlier = state.means, levels
        state.surveys = None  # Frees the last round's records before the next are made.
        with_variogram = Term.MOOD in settings.terms and state.rounds % 3 == (0 if start else 1) and retest
        state.surveys = surveys = parts.map(survey, state.known, with_variogram)
        tally = surveys.total(attrgetter("tally"))
        if state.rounds == warm_up and retest and abs(item_starts[-1] / memory.tested_on - 1) > _NEWS_TO_RETEST:
            evidence = evidence_of_progression(surveys, state.known, tags) if settings.levels > 1 else 0.0
            found = evidence > (TO_KEEP if memory.progression else TO_FIND)
            state.memory = replace(state.memory, evidence=evidence, progression=found, tested_on=int(item_starts[-1]))
            # A new verdict changes what the levels mean, and that should happen in one night, not creep over many.
            rounds = rounds if found == memory.progression else max(rounds, COLD_ROUNDS * bool(start))
        first_heard = state.rounds == warm_up + 1 and state.known.listening and not known.listening
        _refit(state, surveys, tally, warming_up=state.rounds < warm_up, first_heard=first_heard)
        if state.rounds == warm_up:
            state.known = replace(
                state.known, listening=settings.levels > 1 and (always_listen or state.memory.progression)
            )
        levels = np.concatenate(tally.levels)
        change = np.sqrt(known.items.counts @ np.square(state.means - before) / item_starts[-1])
        change[known.layout.factors] *= np.sqrt(state.known.people.variance[known.layout.factors])
        moved = 0.0 if earlier is None else np.mean(levels != earlier)
        state.rounds += 1
        state.converged = bool(
            (start or state.rounds > 2 * WARM_UP) and moved <= _FEW_MOVED and change.max() <= _SMALL_CHANGE
        )
        on_round(state.rounds / rounds)
    if state.surveys and state.known.listening and state.memory.tested_on != memory.tested_on:
        state.memory = replace(state.memory, borne_out=share_borne_out(state.surveys, state.known))
    return state


def _refit(state: Fit, surveys: Parts[Survey], tally: Tally, warming_up: bool, first_heard: bool) -> None:
    """`first_heard`: this is the first round in which the ratings had a say in the levels."""
    known, layout, terms = state.known, state.known.layout, state.known.settings.terms
    ratings, basis = int(state.item_starts[-1]), curve_basis(layout, known.ladder.position)
    prior = state.memory.prior.bending(layout, known.listening)
    # Quality and people's sensitivity to it only appear as a product, so the average sensitivity is held at 1.
    scale = np.ones(layout.solved, np.float32)
    scale[ITEM_BIAS] = ratings / tally.weights[ITEM_BIAS]
    doubt = scale**2 * (Term.DOUBT in terms)
    means, variances = solve_items(
        surveys,
        state.item_starts,
        ItemProblem(basis, state.centres, np.reciprocal(prior.own), scale, doubt, float(known.listening)),
    )
    # Items are solved as if their raters were known, but a rater's weights and mood bend towards each rating, so it
    # tells the item less than it seems to.
    _, squares, kept, used = tally.noise
    told = np.float32(np.clip(kept / max(squares, 1e-9) * (1 - used / ratings), 0.3, 1))
    variances = np.reciprocal(told / variances + (1 - told) / prior.own, dtype=np.float32)
    freedom = float((len(variances) - variances.sum(axis=0, dtype=np.float64) / prior.own)[prior.free].sum())
    # The unknown item has no ratings: its posterior is its prior.
    state.means, state.variances = np.vstack([means, state.centres[-1:]]), np.vstack([variances, prior.own])
    prior, state.shared = refit_item_prior(
        layout, prior, state.design, known.items.counts, state.centres, state.means, state.variances, state.shared
    )
    people = refit_people(known.people, layout, terms, tally, ratings, freedom, known.listening)
    if first_heard and state.memory.progression:
        factors, shift = state.means[:, layout.factors], state.means[:, layout.shifts.start]
        held = reclaim(factors, shift, known.items.counts, known.people.variance[layout.factors])
        people.variance[layout.shifts] = np.minimum(people.variance[layout.shifts] + held, MOST_LEVEL_VARIANCE)
    if not warming_up:
        prior = prior.with_shifts_bounded(layout, known.listening or state.memory.progression)
    if warming_up:
        prior.own[layout.factors] = ItemPrior.initial(layout).own[layout.factors]
        people.variance[layout.factors] = FACTOR_VARIANCE
    ladder = known.ladder.refitted(tally.first_states, tally.moves) if known.listening else known.ladder
    calendar = _refit_calendar(known.calendar, tally) if Term.CALENDAR in terms else known.calendar
    items = item_tables(layout, known.items, state.means, state.variances * (Term.DOUBT in terms), basis)
    state.memory = replace(state.memory, prior=prior)
    state.known = replace(known, items=items, people=people, ladder=ladder, calendar=calendar)


def _refit_calendar(calendar: Calendar, tally: Tally) -> Calendar:
    weights, sums = tally.calendar
    period = (sums.sum(axis=1) - _CALENDAR_RIDGE * calendar.period) / (weights.sum(axis=1) + _CALENDAR_RIDGE)
    age = (sums.sum(axis=0) - period @ weights - _CALENDAR_RIDGE * calendar.age) / (
        weights.sum(axis=0) + _CALENDAR_RIDGE
    )
    return Calendar(
        calendar.edges, (calendar.period + period).astype(np.float32), (calendar.age + age).astype(np.float32)
    )
