"""Fit one of the paper's models from a good start.

The paper does not say where it starts, and it matters: parameters fitted to some levels make those same levels look
best, so the DP seldom moves far from its first ones.
"""

from dataclasses import dataclass, replace

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.changes import levels_by_change
from aftertaste.model.paper.fitting import ROUNDS, PaperFit, Solver, Variant, fit_paper
from aftertaste.model.settings import Settings

# Stiff enough that a rating hardly moves its own level's biases.
_STIFF = 100.0


@dataclass(frozen=True)
class Choice:
    """With `biases_first`, (d) takes its first levels from a model with no factors, rather than from uniform spans."""

    variant: Variant
    penalties: Penalties
    climb: float = 0.0
    biases_first: bool = False


class Fitter:
    """Every model with levels starts from the flat model with the same L2 penalties, which gets twice the rounds."""

    def __init__(
        self, timelines: Timelines, settings: Settings, solve: Solver | None = None, rounds: int = ROUNDS
    ) -> None:
        self._timelines, self._settings, self._solve, self._rounds = timelines, settings, solve, rounds
        self._flat: tuple[Penalties, PaperFit] | None = None

    def fit(self, choice: Choice) -> PaperFit:
        flat = self._flat_fit(replace(choice.penalties, smooth=0.0))
        if choice.variant == "lf":
            return flat
        return self._fit(choice, self._settings, self._rounds, self._start(choice, flat))

    def _flat_fit(self, penalties: Penalties) -> PaperFit:
        if self._flat is None or self._flat[0] != penalties:
            self._flat = penalties, self._fit(Choice("lf", penalties), self._settings, 2 * self._rounds)
        return self._flat[1]

    def _start(self, choice: Choice, flat: PaperFit) -> PaperFit:
        timelines, levels = self._timelines, self._settings.levels
        if choice.variant == "c":
            residual = timelines.rating - flat.predict(timelines.user, timelines.item, flat.level)
            level = levels_by_change(timelines, residual, levels)
        elif choice.biases_first:
            stiff = replace(choice, penalties=replace(choice.penalties, smooth=_STIFF))
            level = self._fit(stiff, replace(self._settings, factors=0), 2 * self._rounds).level
        else:
            return flat
        return replace(flat, parameters=flat.parameters.with_levels(levels), level=level)

    def _fit(self, choice: Choice, settings: Settings, rounds: int, start: PaperFit | None = None) -> PaperFit:
        timelines, solve = self._timelines, self._solve
        return fit_paper(timelines, choice.variant, choice.penalties, settings, rounds, start, solve, choice.climb)
