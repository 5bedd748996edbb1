"""The level model's fit, and the shifts that go with it.

anchor   Levels follow the number of ratings and the choices, and shifts are change within people. Ratings move a level
         only as far as they depart from the person's lasting liking for things that shift.
check    Whether those shifts come true of members who were held out. That is the verdict on progression.
refine   If they do, EM over levels and shifts together, with the ratings carrying the level. It is kept only where it
         foretells the held-out members' change better, and those whom it puts at either end really do stand still.
ease     Quiet members keep their levels.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Check
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.served.level_model import (
    BANDS,
    COLUMNS,
    NO_CHOICES,
    QUALITY,
    QUALITY_VARIANCE,
    RATED,
    SHIFT,
    TASTES,
    LevelModel,
)
from aftertaste.model.settings import Settings
from aftertaste.model.training.item_regression import WORDS
from aftertaste.model.training.levels.check import change_at_the_ends, design_effect, has_progression
from aftertaste.model.training.levels.classes import first_class_shifts
from aftertaste.model.training.levels.easing import ease, with_rows
from aftertaste.model.training.levels.histories import Histories
from aftertaste.model.training.levels.prior import paced_prior
from aftertaste.model.training.levels.rounds import Rounds
from aftertaste.model.training.levels.shifts import FIRST_PRIOR
from aftertaste.model.warm_start import LevelsWarmStart
from aftertaste.values import EARLIEST

_ANCHOR_ROUNDS, _TRIAL_ROUNDS, _MORE_ROUNDS = 3, 6, 18
# Past this many ratings the levels show sooner, and fewer rounds are needed.
_PLENTY = 400_000
# The first variances of the lasting weights on 1, quality and shift, and of those on tastes once they are in use.
_LASTING_VARIANCE, _TASTE_VARIANCE = (0.2, 0.05, 0.05), 0.02
# Refined shifts that promise more than this many times what comes true are not kept, however well they correlate.
_LEAST_COME_TRUE = 0.35
# In steps between levels, as coarse levels hide some change. On simulated sites it is about 0 where levels are real,
# and 0.45 or more where a lasting taste has taken them over.
_MOST_CHANGE_AT_THE_ENDS = 0.4
_UNCONFIRMED_SHARE = 0.1
# The fit takes the levels' posterior as known. On planted data that understates a shift's variance by about this much,
_LEVELS_UNSURE = 1.15
# and the span between level 1 and level E comes out within about this share of the truth,
_SPAN_UNSURE = 0.05
# while the check, as levels are no straight line in the logarithm of the ratings, is off by up to this.
_CHECK_OFF = 0.15
_COLD = LevelsWarmStart(refined=False, shift_prior=FIRST_PRIOR, latest=0)


@dataclass(frozen=True)
class Earlier:
    """Last night's verdict, and its level model if that is worth going on from."""

    progression: bool
    model: LevelModel | None
    warm_start: LevelsWarmStart


@dataclass(frozen=True)
class LevelFit:
    """Shifts and their errors are in ratings, not standardised, and include what all items gain."""

    model: LevelModel
    progression: bool
    check: Check
    # [items + 1, classes], and [tags, classes]: what each tag adds to the shift of an item that has no ratings.
    shifts: Floats
    tag_effects: Floats
    # Standard errors: the part that is each item's own, the part shared with its like, and a share of every shift.
    own_error: Floats
    shared_error: Floats
    span_error: float
    warm_start: LevelsWarmStart


def fit_levels(
    timelines: Timelines, tags: Tags, settings: Settings, earlier: Earlier | None = None, afresh: bool = True
) -> LevelFit:
    """Goes on from `earlier`, if given. Only `afresh` does a site that was anchored try refining again."""
    histories = Histories.of(timelines, settings.threads)
    if settings.levels == 1:
        return _one_level(histories, tags, settings)
    had, last, warm = (earlier.progression, earlier.model, earlier.warm_start) if earlier else (False, None, _COLD)
    first = with_rows(last, len(histories.counts)) if last else _first_model(histories, settings)
    rounds, joint = Rounds(histories, tags, first, warm.shift_prior if last else FIRST_PRIOR), None
    if last and warm.refined:
        _repeat(rounds.refine, _TRIAL_ROUNDS if afresh else 1)
        check = rounds.check_within()
        if (joint := _better(rounds, check, had)) is None:
            rounds.model = _first_model(histories, settings)
            _repeat(rounds.anchor, _ANCHOR_ROUNDS)
    else:
        _repeat(rounds.anchor, 1 if last else _ANCHOR_ROUNDS)
        check = rounds.check_within()
        if settings.classes > 1 or (has_progression(check, had) and (afresh or not had)):
            trial = _begin_refining(rounds, settings)
            _repeat(trial.refine, _TRIAL_ROUNDS)
            if _better(trial, trial.check_within(), had=True):
                _repeat(trial.refine, min(_MORE_ROUNDS, _MORE_ROUNDS * _PLENTY // len(timelines)))
                rounds, joint = trial, trial.check_joint()
    if joint:
        rounds.weigh_choices()
    model = ease(last, rounds.model, timelines, warm.latest) if last else rounds.model
    return _finish(rounds, model, has_progression(check, had), check, joint)


def refit_to(past: Timelines, tags: Tags, settings: Settings, fitted: LevelFit) -> LevelFit:
    """The same kind of fit with its shifts taken from `past` alone, so that they cannot flatter a trial."""
    nobody_is_quiet = replace(fitted.warm_start, latest=EARLIEST - 1)
    return fit_levels(past, tags, settings, Earlier(fitted.progression, fitted.model, nobody_is_quiet), afresh=False)


def _repeat(round_: Callable[[], None], times: int) -> None:
    for _ in range(times):
        round_()


def _better(rounds: Rounds, within: Check, had: bool) -> Check | None:
    """The check of the refined shifts, if they are to be kept."""
    joint = rounds.check_joint()
    # Classes may shift in opposite ways, which no check would see.
    if len(rounds.model.prior.start) > 1:
        return joint
    better = joint.evidence > within.evidence and joint.come_true > _LEAST_COME_TRUE
    steps = len(rounds.model.prior.position) - 1
    real = change_at_the_ends(rounds.expectations, rounds.model) * steps < _MOST_CHANGE_AT_THE_ENDS
    return joint if better and real and has_progression(within, had) else None


def _first_model(histories: Histories, settings: Settings) -> LevelModel:
    t, counts, chosen = histories.timelines.rated, histories.counts, histories.chosen
    centre, spread = t.standardisation
    items = np.zeros((len(counts), COLUMNS), np.float32)
    items[:, RATED], items[:, QUALITY_VARIANCE] = chosen, chosen * 0.6 / (counts + 3)
    items[:-1, QUALITY] = (t.item_sums - counts[:-1] * centre) / spread / (counts[:-1] + 3)
    return LevelModel(
        centre=centre,
        spread=spread,
        prior=paced_prior(histories.timelines.counts, settings.levels, settings.classes),
        choices=NO_CHOICES,
        items=items,
        shifts=np.zeros((len(counts), settings.classes), np.float32),
        generosity=0.0,
        lasting_variance=np.pad(np.array(_LASTING_VARIANCE, np.float32), (0, COLUMNS - len(_LASTING_VARIANCE))),
        noise=np.full(BANDS, 0.5, np.float32),
    )


def _begin_refining(anchored: Rounds, settings: Settings) -> Rounds:
    """With no lasting weight on the shifts and no say for choices, the ratings must carry the level alone."""
    trial, model = copy(anchored), anchored.model
    items, variance, shifts = model.items.copy(), model.lasting_variance.copy(), model.shifts
    tastes = np.random.default_rng(settings.seed).standard_normal(items[:, TASTES].shape, np.float32)
    items[:, TASTES], variance[TASTES], variance[SHIFT] = 0.5 * tastes * items[:, RATED, None], _TASTE_VARIANCE, 0
    if settings.classes > 1:
        shifts = first_class_shifts(anchored.expectations, items[:, QUALITY], settings.classes, settings.seed)
        shifts -= np.float32(model.generosity)
    trial.model = model._replace(items=items, shifts=shifts, lasting_variance=variance, choices=NO_CHOICES)
    return trial


def _finish(rounds: Rounds, model: LevelModel, progression: bool, check: Check, joint: Check | None) -> LevelFit:
    pooled, spread, served = rounds.pooled, np.float32(rounds.model.spread), joint or check
    shares = model.prior.start.sum(axis=1) ** 2 * np.float32(_LEVELS_UNSURE)
    # A word's or an attribute's error is shared by few of a category's items, so it counts as each item's own.
    is_word = rounds.design.group >= WORDS
    of_words, of_the_rest = (
        np.column_stack(
            [rounds.design.variance(each.regression.effect_variances * part) * each.borrowed**2 for each in pooled]
        )
        for part in (is_word, ~is_word)
    )
    own = (np.column_stack([each.own_variance for each in pooled]) + of_words) @ shares
    shared = of_the_rest @ shares * np.float32(design_effect(rounds.expectations, rounds.model))
    unconfirmed = max(abs(1 - served.come_true) - _CHECK_OFF, 0) if joint else 0
    # Shifts that did not come true would cost accuracy. What is left of them still orders the items.
    kept = spread if progression or len(pooled) > 1 else spread * np.float32(_UNCONFIRMED_SHARE)
    return LevelFit(
        model=model,
        progression=progression,
        check=check,
        shifts=kept * np.column_stack([each.shift for each in pooled]),
        tag_effects=kept * np.column_stack([each.regression.tag_effects for each in pooled]),
        own_error=spread * np.sqrt(own),
        shared_error=spread * np.sqrt(shared),
        span_error=min(math.hypot(_SPAN_UNSURE, unconfirmed, 1 / max(served.evidence, 1)), 1),
        warm_start=LevelsWarmStart(joint is not None, rounds.shift_prior, int(rounds.histories.timelines.time.max())),
    )


def _one_level(histories: Histories, tags: Tags, settings: Settings) -> LevelFit:
    model, none = _first_model(histories, settings), np.zeros(len(histories.counts), np.float32)
    return LevelFit(
        model=model,
        progression=False,
        check=Check(evidence=0.0, come_true=0.0),
        shifts=model.shifts,
        tag_effects=np.zeros((tags.matrix.shape[1], settings.classes), np.float32),
        own_error=none,
        shared_error=none,
        span_error=0.0,
        warm_start=_COLD,
    )
