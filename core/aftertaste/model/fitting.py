"""The served model's fit: users and levels, then items, then the priors of both, round after round."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from aftertaste.model.arrays import Floats, Longs
from aftertaste.model.beginning import Memory, begin
from aftertaste.model.item_priors import ItemPrior, refit_item_prior
from aftertaste.model.items import ItemProblem, curve_basis, solve_items
from aftertaste.model.knowledge import Calendar, Knowledge
from aftertaste.model.progression import TO_FIND, TO_KEEP, evidence_of_progression
from aftertaste.model.ratings import Timelines
from aftertaste.model.settings import Settings, Term
from aftertaste.model.sharing import Design, Shared
from aftertaste.model.survey import Part, Survey, Tally, survey
from aftertaste.model.tables import item_tables
from aftertaste.model.tags import Tags
from aftertaste.model.user_priors import FACTOR_VARIANCE, refit_people
from aftertaste.model.workers import Parts

COLD_ROUNDS = 30
# A cold fit's first rounds hold the levels to their prior and the factors' variances to their first values, which
# would otherwise shrink to nothing before the factors have found anything.
WARM_UP = 5
# The fit has settled when a round moves under this share of people, and no item parameter by more than about this.
_FEW_MOVED, _SMALL_CHANGE = 0.002, 0.002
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

    def problem(self, level_doubt: bool) -> ItemProblem:
        known = self.known
        basis = curve_basis(known.layout, known.ladder.position)
        return ItemProblem(
            basis,
            self.centres,
            1 / self.memory.prior.own,
            float(Term.DOUBT in known.settings.terms),
            float(level_doubt),
        )


def fit(
    ratings: Parts[Timelines],
    tags: Tags,
    settings: Settings,
    start: tuple[Knowledge, Memory] | None,
    rounds: int,
    on_round: Callable[[float], None],
    always_listen: bool = False,
) -> Fit:
    known, memory, means, users = begin(ratings, settings, start)
    parts = ratings.map(Part.of, known, _SAMPLED_USERS / users)
    design = Design.of(known.items.features[:, known.layout.popularity :], tags)
    item_starts = np.append(0, np.cumsum(known.items.counts[:-1], dtype=np.int64))
    centres = np.zeros_like(means)
    state = Fit(known, memory, tags, design, parts, item_starts, means, centres, centres)
    warm_up, levels = 0 if start else WARM_UP, None
    while state.rounds < rounds and not state.converged:
        before, earlier = state.means, levels
        state.surveys = None  # Frees the last round's records before the next are made.
        with_variogram = Term.MOOD in settings.terms and state.rounds % 3 == 1
        state.surveys = surveys = parts.map(survey, state.known, with_variogram)
        tally = surveys.total(attrgetter("tally"))
        if state.rounds == warm_up:
            evidence = evidence_of_progression(surveys, state.known, tags) if settings.levels > 1 else 0.0
            state.memory = replace(
                state.memory, evidence=evidence, progression=evidence > (TO_KEEP if memory.progression else TO_FIND)
            )
        _refit(state, surveys, tally, warming_up=state.rounds < warm_up)
        if state.rounds == warm_up:
            state.known = replace(
                state.known, listening=settings.levels > 1 and (always_listen or state.memory.progression)
            )
        levels = np.concatenate(tally.levels)
        change = np.sqrt(known.items.counts @ np.square(state.means - before) / item_starts[-1])
        change[known.layout.factors] *= np.sqrt(state.known.people.variance[known.layout.factors])
        moved = 1.0 if earlier is None else np.mean(levels != earlier)
        state.rounds += 1
        state.converged = bool(state.rounds > warm_up + 1 and moved <= _FEW_MOVED and change.max() <= _SMALL_CHANGE)
        on_round(state.rounds / rounds)
    return state


def _refit(state: Fit, surveys: Parts[Survey], tally: Tally, warming_up: bool) -> None:
    known, layout, terms = state.known, state.known.layout, state.known.settings.terms
    means, variances = solve_items(surveys, state.item_starts, state.problem(known.listening))
    own = state.memory.prior.own
    # The unknown item has no ratings: its posterior is its prior.
    state.means, state.variances = np.vstack([means, state.centres[-1:]]), np.vstack([variances, own])
    freedom = float((len(variances) - variances.sum(axis=0, dtype=np.float64) / own)[state.memory.prior.free].sum())
    prior, state.shared = refit_item_prior(
        layout, state.memory.prior, state.design, state.centres, state.means, state.variances, state.shared
    )
    people = refit_people(known.people, layout, terms, tally, int(state.item_starts[-1]), freedom)
    if warming_up:
        first = ItemPrior.initial(layout).own
        for lanes in (layout.factors, layout.bends):
            prior.own[lanes] = first[lanes]
        people.variance[layout.factors] = FACTOR_VARIANCE
    ladder = known.ladder
    if known.listening:
        moves = tally.moves[..., : layout.states] * ladder.moves[:, 0, :, : layout.states]
        ladder = ladder.refitted(tally.first_states, moves, _straightened(state))
    calendar = _refit_calendar(known.calendar, tally) if Term.CALENDAR in terms else known.calendar
    state.memory = replace(state.memory, prior=prior)
    doubt = state.variances * (Term.DOUBT in terms)
    items = item_tables(layout, known.items, state.means, doubt, curve_basis(layout, known.ladder.position))
    state.known = replace(known, items=items, people=people, ladder=ladder, calendar=calendar)


def _straightened(state: Fit) -> np.ndarray:
    """The levels' positions, taking in the part of the items' bends that goes with their shifts."""
    layout, position = state.known.layout, state.known.ladder.position
    trust = 1 - state.variances[:, layout.bends] / state.memory.prior.own[layout.bends]
    shift = state.known.mean_shift
    along = (
        shift
        @ state.means[:, layout.bends]
        / (shift**2 @ np.maximum(trust, 0) + state.memory.prior.own[layout.bends] * 400)
    )
    straightened: np.ndarray = position + curve_basis(layout, position)[: layout.levels, layout.bends] @ along
    return straightened


def _refit_calendar(calendar: Calendar, tally: Tally) -> Calendar:
    weights, sums = tally.calendar
    period = (sums.sum(axis=1) - _CALENDAR_RIDGE * calendar.period) / (weights.sum(axis=1) + _CALENDAR_RIDGE)
    age = (sums.sum(axis=0) - period @ weights - _CALENDAR_RIDGE * calendar.age) / (
        weights.sum(axis=0) + _CALENDAR_RIDGE
    )
    return Calendar(
        calendar.edges, (calendar.period + period).astype(np.float32), (calendar.age + age).astype(np.float32)
    )
