"""The paper's Tables 2 and 3: tune each model on validation ratings, fit it again with those, and score it on test."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitter import Choice, Fitter
from aftertaste.model.paper.fitting import PaperFit, Variant
from aftertaste.model.paper.tuning import Tuner
from aftertaste.model.settings import Settings
from aftertaste.store.bulk import Community
from aftertaste.values import format_time
from aftertaste_trainer.analyses.estimates import Estimate, mean, ratio
from aftertaste_trainer.evaluation.lbfgs import solve_with_lbfgs
from aftertaste_trainer.evaluation.protocol import FEWEST_RATINGS, Holdout, Split, held_rows, normalised, pooled
from aftertaste_trainer.evaluation.served import served_predictions

type Solver = Literal["exact", "lbfgs"]
AS_PRINTED = ("lf_plain", "d_plain")
BENEFITS = (("d", "lf"), ("d", "c"), ("d_plain", "lf_plain"), ("served", "lf"))


@dataclass(frozen=True)
class Comparison:
    """`lf_plain` is the flat model with no L2 penalty, and `d_plain` is (d) with the paper's DP from uniform levels."""

    split: Split
    solver: Solver
    min_ratings: int
    scored_users: int
    pooled_users: int
    test_ratings: int
    mse: dict[str, Estimate]
    benefits: dict[tuple[str, str], Estimate]
    choices: dict[str, Choice]
    community_changes: list[int]

    def to_json(self) -> dict[str, Any]:
        counts = ("split", "solver", "min_ratings", "scored_users", "pooled_users", "test_ratings")
        scored = {name: mse for name, mse in self.mse.items() if name not in AS_PRINTED}
        return {name: getattr(self, name) for name in counts} | {
            "mse": {name: mse.value for name, mse in scored.items()},
            "se": {name: mse.se for name, mse in scored.items()},
            "as_printed": {name: {"mse": self.mse[name].value, "se": self.mse[name].se} for name in AS_PRINTED},
            "benefit": {
                f"{model}_over_{baseline}": {"value": gain.value, "low": gain.low, "high": gain.high}
                for (model, baseline), gain in self.benefits.items()
            },
            "chosen": {
                name: asdict(choice.penalties) | {"climb": choice.climb, "biases_first": choice.biases_first}
                for name, choice in self.choices.items()
            },
            "community_changes": [format_time(time) for time in self.community_changes],
        }


def compare(
    community: Community,
    settings: Settings,
    split: Split = "final",
    min_ratings: int = 50,
    solver: Solver = "exact",
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> Comparison:
    timelines, scale = community.timelines, community.scale
    light = timelines.counts < max(min_ratings, FEWEST_RATINGS)
    if (~light).sum() < 2:
        raise AftertasteError(
            f"Evaluation needs two users with at least {min_ratings} ratings, and {(~light).sum()} have that many; "
            f"the most that anyone has is {timelines.counts.max(initial=0):,}. Lower --min-ratings, or add ratings."
        )
    validation, test = held_rows(timelines, split, min_ratings, settings.seed)
    to_five = replace(timelines, rating=normalised(timelines.rating, scale).astype(np.float32))
    tuning, testing = _holdout(to_five, ~validation & ~test, validation, light), _holdout(to_five, ~test, test, light)
    solve = solve_with_lbfgs if solver == "lbfgs" else None

    def validation_error(fit: PaperFit) -> float:
        return float(_squared_errors(fit, tuning, scale).mean())

    choices = _tune_each(Tuner(Fitter(tuning.past, settings), validation_error), progress)
    final, errors, changes = Fitter(testing.past, settings, solve), {}, []
    for number, (name, choice) in enumerate(choices.items()):
        progress("Fitting with the chosen penalties", 0.6 + 0.2 * number / len(choices))
        fit = final.fit(choice)
        errors[name] = _squared_errors(fit, testing, scale)
        if name == "c":
            changes = [int(testing.past.time[fit.level == level].min()) for level in np.unique(fit.level)[1:]]

    progress("Training the served model", 0.8)
    unpooled = Holdout.of(timelines.select(~test), timelines.select(test))
    served = served_predictions(unpooled, split, community, settings)
    errors["served"] = (normalised(served, scale) - testing.held.rating) ** 2

    user = testing.held.user
    mse = {name: mean(squared, user) for name, squared in errors.items()}
    by_user = {name: np.bincount(user, squared).astype(np.float64) for name, squared in errors.items()}
    benefits = {(model, baseline): _benefit(by_user[model], by_user[baseline]) for model, baseline in BENEFITS}
    users = int((~light).sum()), int(np.count_nonzero(timelines.counts[light]))
    return Comparison(split, solver, min_ratings, *users, len(user), mse, benefits, choices, changes)


def _tune_each(tuner: Tuner, progress: Callable[[str, float], None]) -> dict[str, Choice]:
    progress("Tuning (lf)", 0.0)
    best = {"lf_plain": Choice("lf", Penalties(smooth=0.0, bias=0.0, factor=0.0)), "lf": tuner.flat()}
    variants: dict[str, Variant] = {"a": "a", "b": "b", "c": "c", "d_plain": "d"}
    for done, (name, variant) in enumerate(variants.items(), 1):
        progress(f"Tuning ({variant})", done / 10)
        best[name] = tuner.smoothed(variant, best["lf"])
    return best | {"d": tuner.steadied(best["d_plain"], best["lf"])}


def _holdout(timelines: Timelines, past: Bools, held: Bools, light: Bools) -> Holdout:
    return Holdout.of(pooled(timelines.select(past), light), pooled(timelines.select(held), light))


def _squared_errors(fit: PaperFit, holdout: Holdout, scale: Scale) -> Doubles:
    """Predictions are clipped to the scale, as the served model's are."""
    held = holdout.held
    predicted: Floats = fit.predict(held.user, held.item, fit.level[holdout.nearest])
    low, high = normalised(np.array([scale.low, scale.high], np.float32), scale)
    return np.asarray((np.clip(predicted, low, high) - held.rating) ** 2, np.float64)


def _benefit(model: Doubles, baseline: Doubles) -> Estimate:
    """The share by which the model's error is lower, paired by user. Nothing improves on a baseline with no error."""
    return ratio(baseline - model, baseline) if baseline.any() else Estimate(0.0, 0.0)
