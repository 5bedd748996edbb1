"""A trained model and ranking as named arrays of plain numbers: no pickle, and no ids.

The tables below are the format: each stored name, and the field that it fills. A field is renamed by changing only the
right side. To change what is stored, raise `FORMAT_VERSION` and convert the released format as `format_1` does.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from operator import attrgetter
from typing import Any, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from aftertaste.model import format_1
from aftertaste.model.interface import Model
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.model import PaperModel
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import FORMAT_VERSION, ModelKind, Term
from aftertaste.model.warm_start import WarmStart

# Whatever is not an array goes into this one, as JSON.
_SMALL, _RANKER = "values", "ranker."

# fmt: off
_COMMON = frozendict({
    "scale.low": "model.scale.low",
    "scale.high": "model.scale.high",
    "categories.names": "model.categories.names",
    "categories.starts": "model.categories.starts",
    "categories.nums": "model.categories.nums",
    "means": "model.means",
    "typical_levels": "model.typical_levels",
    "progression": "model.progression",
    "baseline.smooth": "baseline.smooth",
    "baseline.bias": "baseline.bias",
    "baseline.factor": "baseline.factor",
})
_BAYESIAN = _COMMON | frozendict({
    "settings.levels": "model.parameters.settings.levels",
    "settings.factors": "model.parameters.settings.factors",
    "settings.classes": "model.parameters.settings.classes",
    "settings.seed": "model.parameters.settings.seed",
    "settings.model": "model.parameters.settings.model",
    "settings.terms": "model.parameters.settings.terms",
    "centre": "model.parameters.centre",
    "spread": "model.parameters.spread",
    "check.evidence": "model.check.evidence",
    "check.come_true": "model.check.come_true",
    "items.alpha": "model.parameters.items.alpha",
    "items.by_level": "model.parameters.items.by_level",
    "items.features": "model.parameters.items.features",
    "items.variance": "model.parameters.items.variance",
    "items.counts": "model.parameters.items.counts",
    "items.first_rated": "model.parameters.items.first_rated",
    "calendar.edges": "model.parameters.calendar.edges",
    "calendar.period": "model.parameters.calendar.period",
    "calendar.age": "model.parameters.calendar.age",
    "user_prior.base": "model.parameters.user_prior.base",
    "user_prior.bias_slopes": "model.parameters.user_prior.bias_slopes",
    "user_prior.variance": "model.parameters.user_prior.variance",
    "user_prior.level_steps.mean": "model.parameters.user_prior.level_steps.mean",
    "user_prior.level_steps.ridge": "model.parameters.user_prior.level_steps.ridge",
    "user_prior.level_steps.smooth": "model.parameters.user_prior.level_steps.smooth",
    "noise.raw": "model.parameters.noise.raw",
    "noise.fitted": "model.parameters.noise.fitted",
    "noise.variance": "model.parameters.noise.variance",
    "noise.mood": "model.parameters.noise.mood",
    "noise.prior_ratings": "model.parameters.noise.prior_ratings",
    "levels.centre": "model.parameters.level_model.centre",
    "levels.spread": "model.parameters.level_model.spread",
    "levels.prior.start": "model.parameters.level_model.prior.start",
    "levels.prior.hazard": "model.parameters.level_model.prior.hazard",
    "levels.prior.position": "model.parameters.level_model.prior.position",
    "levels.choices.centre": "model.parameters.level_model.choices.centre",
    "levels.choices.slope": "model.parameters.level_model.choices.slope",
    "levels.choices.noise": "model.parameters.level_model.choices.noise",
    "levels.choices.lasting_variance": "model.parameters.level_model.choices.lasting_variance",
    "levels.items": "model.parameters.level_model.items",
    "levels.shifts": "model.parameters.level_model.shifts",
    "levels.generosity": "model.parameters.level_model.generosity",
    "levels.lasting_variance": "model.parameters.level_model.lasting_variance",
    "levels.noise": "model.parameters.level_model.noise",
    "corrections.weights": "model.corrections.weights",
    "corrections.drift": "model.corrections.drift",
    "corrections.rarity": "model.corrections.rarity",
    "corrections.debut": "model.corrections.debut",
    "corrections.trained_until": "model.corrections.trained_until",
    "uncertainty.quality": "model.uncertainty.quality",
    "uncertainty.own": "model.uncertainty.own",
    "uncertainty.shared": "model.uncertainty.shared",
    "uncertainty.span": "model.uncertainty.span",
    "tagged": "model.tagged",
    "tags.starts": "model.tags.starts",
    "tags.nums": "model.tags.nums",
    "tags.values": "model.tags.values",
    "tags.categories": "model.tags.categories",
    "tags.vocabulary": "model.tags.vocabulary",
    "tag_effects": "model.tag_effects",
    "average_row": "model.average_row",
    "average_preferences": "model.average_preferences",
    "taste_scale": "model.taste_scale",
})
_WARM_START = frozendict({
    "warm.item_prior.variance": "warm_start.item_prior.variance",
    "warm.item_prior.group_variances": "warm_start.item_prior.group_variances",
    "warm.items.means": "warm_start.items.means",
    "warm.items.variances": "warm_start.items.variances",
    "warm.items.prior_means": "warm_start.items.prior_means",
    "warm.trait_lengths": "warm_start.trait_lengths",
    "warm.ratings": "warm_start.ratings",
    "warm.cold_ratings": "warm_start.cold_ratings",
    "warm.levels.refined": "warm_start.levels.refined",
    "warm.levels.shift_prior.own": "warm_start.levels.shift_prior.own",
    "warm.levels.shift_prior.groups": "warm_start.levels.shift_prior.groups",
    "warm.levels.latest": "warm_start.levels.latest",
    "warm.trial_items.means": "warm_start.trial_items.means",
    "warm.trial_items.variances": "warm_start.trial_items.variances",
    "warm.trial_items.prior_means": "warm_start.trial_items.prior_means",
})
_PAPER = _COMMON | frozendict({
    "check": "model.check",
    "settings.levels": "model.fitted_with.levels",
    "settings.factors": "model.fitted_with.factors",
    "settings.classes": "model.fitted_with.classes",
    "settings.seed": "model.fitted_with.seed",
    "settings.model": "model.fitted_with.model",
    "settings.terms": "model.fitted_with.terms",
    "penalties.smooth": "model.penalties.smooth",
    "penalties.bias": "model.penalties.bias",
    "penalties.factor": "model.penalties.factor",
    "items.alpha": "model.parameters.alpha",
    "items.rows": "model.parameters.rows",
    "items.counts": "model.parameters.counts",
})
# fmt: on


@dataclass(frozen=True)
class Snapshot:
    model: Model
    ranker: Ranker
    # The flat baseline's penalties, so that the next night need not tune them again. Zero until they are tuned.
    baseline: Penalties
    # The paper's model has none, nor has one converted from an earlier format.
    warm_start: WarmStart | None

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        stored = self._stored() | {"format": FORMAT_VERSION}
        arrays = {name: np.ascontiguousarray(value) for name, value in stored.items() if isinstance(value, np.ndarray)}
        small = json.dumps({name: value for name, value in stored.items() if name not in arrays}, default=sorted)
        return arrays | {_SMALL: np.frombuffer(small.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Snapshot:
        """Of this format, or any earlier one."""
        stored = json.loads(arrays[_SMALL].tobytes()) | {name: np.asarray(array) for name, array in arrays.items()}
        if "format" not in stored:
            stored = format_1.upgraded(stored)
        kind = ModelKind(stored["settings.model"])
        warm = _WARM_START.keys() <= stored.keys()
        fields = {path: stored[name] for name, path in _names(kind, warm).items()}
        ranker = {name.removeprefix(_RANKER): value for name, value in stored.items() if name.startswith(_RANKER)}
        bayesian = kind == ModelKind.BAYESIAN
        return cls(
            model=_built("model", BayesianModel if bayesian else PaperModel, fields),
            ranker=Ranker.from_arrays(ranker),
            baseline=_built("baseline", Penalties, fields),
            warm_start=_built("warm_start", WarmStart, fields) if warm else None,
        )

    @property
    def finite(self) -> bool:
        numbers = (np.asarray(value) for value in self._stored().values() if isinstance(value, float | np.ndarray))
        return all(np.isfinite(array).all() for array in numbers if array.dtype.kind == "f")

    def _stored(self) -> dict[str, Any]:
        names = _names(self.model.settings.model, self.warm_start is not None)
        fields = {name: attrgetter(path)(self) for name, path in names.items()}
        return fields | {_RANKER + name: array for name, array in self.ranker.to_arrays().items()}


def _names(kind: ModelKind, warm_start: bool) -> Mapping[str, str]:
    names = _BAYESIAN if kind == ModelKind.BAYESIAN else _PAPER
    return names | _WARM_START if warm_start else names


def _built(path: str, kind: Any, fields: Mapping[str, Any]) -> Any:
    """The value at `path`, of the annotated `kind`. A field that is not stored keeps its default."""
    if path not in fields:
        hints = get_type_hints(kind).items()
        parts = {name: hint for name, hint in hints if f"{path}.{name}" in fields or _is_record(hint)}
        return kind(**{name: _built(f"{path}.{name}", hint, fields) for name, hint in parts.items()})
    if get_origin(kind) is frozenset:
        return frozenset(map(Term, fields[path]))
    return tuple(fields[path]) if get_origin(kind) is tuple else fields[path]


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")
