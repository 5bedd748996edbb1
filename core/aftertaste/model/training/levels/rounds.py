"""The two kinds of round that fit a level model: anchored to the number of ratings, and jointly with the shifts."""

import numpy as np

from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Check
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.served.level_model import (
    FEATURES,
    LATENESS,
    QUALITY,
    QUALITY_VARIANCE,
    RATED,
    SHIFT,
    TASTES,
    LevelModel,
    LevelPrior,
)
from aftertaste.model.training.item_regression import Design, next_variance
from aftertaste.model.training.levels import check
from aftertaste.model.training.levels.choices import calibrate, fit_lateness
from aftertaste.model.training.levels.e_step import (
    FIRST_SHARE,
    ONE,
    POSITION,
    RATING,
    TASTE_DEVIATION,
    USER_TASTES,
    Expectations,
    e_step,
)
from aftertaste.model.training.levels.histories import HALVES, Histories
from aftertaste.model.training.levels.prior import expected_position, learned_position, learned_prior, paced_prior
from aftertaste.model.training.levels.shifts import (
    Evidence,
    Pooled,
    calibrated,
    pool,
    shift_design,
    with_levels,
    within_people,
)
from aftertaste.model.warm_start import ShiftPrior

_NOISE_PRIOR_RATINGS = 50
_LEAST_NOISE, _LEAST_VARIANCE, _LEAST_QUALITY_VARIANCE = 1e-3, 1e-4, 0.04


class Rounds:
    """A fit in progress. Each round replaces `model` and what follows it, so a shallow copy can go its own way."""

    expectations: Expectations
    design: Design
    # For each class.
    pooled: list[Pooled]
    # The moments of the latest records of either kind.
    _within: Floats
    _joint: Floats

    def __init__(self, histories: Histories, tags: Tags, model: LevelModel, shift_prior: ShiftPrior) -> None:
        self.histories, self.tags, self.shift_prior, self.pooled = histories, tags, shift_prior, []
        classes, levels = model.prior.start.shape
        paced = paced_prior(histories.timelines.counts, levels, classes)
        expected = expected_position(paced)[histories.places.before]
        self.paced = paced._replace(position=paced.position - expected.mean())
        self._lateness, self._runs = fit_lateness(histories, tags, expected)
        self._paced_choices = calibrate(self._runs, expected - expected.mean())
        self.model = model

    def anchor(self) -> None:
        """The prior and the choices stay as the numbers of ratings set them. Shifts are change within people."""
        self.expectations = e_step(self.histories, self.model)
        self._take_within()
        moments = self._within.sum(axis=1)
        shift = self._pool([within_people(moments, self.expectations.rise)])[:, 0]
        items = self._items(moments[:, ONE, RATING] - shift * moments[:, ONE, POSITION], moments[:, ONE, ONE])
        shifts = np.repeat(shift[:, None], len(self.paced.start), axis=1)
        self._update(items, shifts, self.paced)
        self.model = self.model._replace(choices=self._paced_choices)

    def refine(self) -> None:
        """One round of EM. Lasting tastes are learned too, or the levels would take on the strongest of them."""
        old, counts = self.model, self.histories.counts
        self.expectations = e_step(self.histories, old, with_joint=True)
        self._joint = self.expectations.moments(self.expectations.joint)
        moments, sums = self._joint.sum(axis=1), self.expectations.sums
        tastes, shifts = old.items[:, TASTES], old.shifts + np.float32(old.generosity)
        shifts = self._pool([with_levels(moments, counts, tastes, shifts, c) for c in range(shifts.shape[1])])
        left = moments[:, RATING] - np.einsum("ic,icj->ij", shifts, moments[:, FIRST_SHARE:][:, : shifts.shape[1]])
        untasted = left[:, ONE] - np.einsum("ik,ik->i", tastes, moments[:, ONE, USER_TASTES])
        items = self._items(untasted, moments[:, ONE, ONE])

        gram = moments[:, USER_TASTES, USER_TASTES].copy()
        unsure = moments[:, TASTE_DEVIATION, TASTE_DEVIATION, None] * old.lasting_variance[TASTES]
        np.einsum("ikk->ik", gram)[:] += 1 + unsure
        right = left[:, USER_TASTES] - items[:, QUALITY, None] * moments[:, ONE, USER_TASTES]
        tastes = np.linalg.solve(gram, right[..., None])[..., 0]
        # What resembles the shifts is the levels' to explain.
        others = np.column_stack([items[:, RATED], shifts])
        tastes -= others @ np.linalg.lstsq((others.T * counts) @ others, (others.T * counts) @ tastes)[0]
        # Only the product with the users' weights is known, so the items' side is held to its prior's variance of 1.
        variance = np.average(tastes**2, axis=0, weights=counts) + 1e-6
        items[:, TASTES] = tastes / np.sqrt(variance)

        prior = learned_prior(self.paced, learned_position(sums.by_level), sums.first_states, sums.climbs)
        self._update(items, shifts, prior)
        self.model.lasting_variance[TASTES] *= variance

    def weigh_choices(self) -> None:
        """After `refine`: choices count as far as they follow the levels that the ratings revealed."""
        unsure = self.expectations.sums.position_variance / len(self.histories.timelines)
        self.model = self.model._replace(choices=calibrate(self._runs, self.expectations.position, unsure))

    def check_within(self) -> Check:
        """Of the shifts that `anchor` would find in each half of the members."""
        seen = self._seen()
        return self._check(seen, seen)

    def check_joint(self) -> Check:
        """Of those that `refine` would. Its levels have seen everyone, so this cannot say if there is progression."""
        counts, model = self.histories.counts // HALVES, self.model
        tastes, shifts = model.items[:, TASTES], model.shifts + np.float32(model.generosity)
        return self._check(
            [with_levels(half, counts, tastes, shifts, 0) for half in self._joint.swapaxes(0, 1)], self._seen()
        )

    def _check(self, halves: list[Evidence], seen: list[Evidence]) -> Check:
        evidence, come_true = check.compare([pool(self.design, half, self.shift_prior).shift for half in halves], seen)
        return Check(float(evidence / np.sqrt(check.design_effect(self.expectations, self.model))), come_true)

    def _seen(self) -> list[Evidence]:
        if len(self.expectations.joint):
            self._take_within()
        return [within_people(half, self.expectations.rise) for half in self._within.swapaxes(0, 1)]

    def _take_within(self) -> None:
        self._within = calibrated(self.expectations.moments(self.expectations.within), self.histories.counts)

    def _pool(self, by_class: list[Evidence]) -> Floats:
        """[items + 1, classes]. The classes share a prior."""
        self.design = shift_design(self.model.items[:, QUALITY], self._lateness, self.histories.counts, self.tags)
        starts = [each.regression.effects for each in self.pooled] if len(self.pooled) == len(by_class) else None
        self.pooled = []
        for number, evidence in enumerate(by_class):
            first = pool(self.design, evidence, self.shift_prior, starts[number] if starts else None)
            self.pooled.append(pool(self.design, evidence, first.prior, first.regression.effects))
            self.shift_prior = self.pooled[-1].prior
        return np.column_stack([each.shift for each in self.pooled])

    def _items(self, score: Floats, precision: Floats) -> Floats:
        """Rows with their quality and lateness."""
        items, variance = np.zeros_like(self.model.items), np.float32(0.2)
        for _ in range(4):
            unsure = 1 / (precision + 1 / variance)
            quality = score * unsure
            learned = next_variance(quality @ quality, precision @ unsure, variance)
            variance = np.float32(max(float(learned), _LEAST_QUALITY_VARIANCE))
        items[:, RATED], items[:, QUALITY], items[:, QUALITY_VARIANCE] = 1, quality, unsure
        items[:, LATENESS] = self._lateness
        return items

    def _update(self, items: Floats, shifts: Floats, prior: LevelPrior) -> None:
        old, sums, counts = self.model, self.expectations.sums, self.histories.counts
        generosity = float(np.average(shifts.mean(axis=1), weights=counts))
        shifts = shifts - np.float32(generosity)
        items[:, SHIFT] = shifts.mean(axis=1)
        items[~self.histories.chosen] = shifts[~self.histories.chosen] = 0
        ratings, squares = sums.noise
        noise = (squares + _NOISE_PRIOR_RATINGS * squares.sum() / ratings.sum()) / (ratings + _NOISE_PRIOR_RATINGS)
        learned = np.maximum(next_variance(sums.lasting[0], sums.lasting[1], old.lasting_variance), _LEAST_VARIANCE)
        # A weight with no variance is out of use.
        learned[FEATURES:] = learned[old.lasting_variance == 0] = 0
        self.model = old._replace(
            prior=prior,
            items=items,
            shifts=shifts,
            generosity=generosity,
            lasting_variance=learned,
            noise=np.maximum(noise, _LEAST_NOISE).astype(np.float32),
        )
