"""A trained model and ranking as named arrays of plain numbers: no pickle, and no ids.

The names follow the dataclasses' fields, so renaming a field changes the format: raise `FORMAT_VERSION`, and teach
`from_arrays` to read the earlier one.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Term
from aftertaste.model.training.initialise import ItemLanes

FORMAT_VERSION = 1

Arrays = dict[str, NDArray[Any]]
# Whatever is not an array goes into this one, as JSON.
_SMALL, _RANKER = "values", "ranker."


@dataclass(frozen=True)
class Snapshot:
    model: BayesianModel
    ranker: Ranker
    # The flat baseline's penalties, so that the next night need not tune them again. Zero until they are tuned.
    baseline: Penalties
    # Where the next trial starts. The model itself has seen the held-out ratings, and would flatter it.
    trial: ItemLanes

    def to_arrays(self) -> Arrays:
        known = self.model.knowledge
        model = replace(self.model, knowledge=replace(known, settings=replace(known.settings, threads=None)))
        leaves = _leaves("model", model) | _leaves("baseline", self.baseline) | _leaves("trial", self.trial)
        arrays = {name: np.ascontiguousarray(leaf) for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
        small = json.dumps({name: leaf for name, leaf in leaves.items() if name not in arrays}, default=sorted)
        arrays[_SMALL] = np.frombuffer(small.encode(), np.uint8)
        return arrays | {_RANKER + name: array for name, array in self.ranker.to_arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Snapshot:
        leaves = json.loads(arrays[_SMALL].tobytes()) | {name: np.asarray(array) for name, array in arrays.items()}
        ranker = {name.removeprefix(_RANKER): leaves[name] for name in arrays if name.startswith(_RANKER)}
        return cls(
            _built("model", BayesianModel, leaves),
            Ranker.from_arrays(ranker),
            _built("baseline", Penalties, leaves),
            _built("trial", ItemLanes, leaves),
        )

    @property
    def finite(self) -> bool:
        numbers = [*_leaves("model", self.model).values(), *self.ranker.to_arrays().values()]
        floats = (
            leaf
            for leaf in numbers
            if isinstance(leaf, float) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f")
        )
        return all(np.isfinite(leaf).all() for leaf in floats)


def _leaves(name: str, value: Any) -> dict[str, Any]:
    if not is_dataclass(value):
        return {name: value}
    return {
        path: leaf
        for field in fields(value)
        for path, leaf in _leaves(f"{name}.{field.name}", getattr(value, field.name)).items()
    }


def _built(name: str, kind: Any, leaves: Mapping[str, Any]) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{field: _built(f"{name}.{field}", hint, leaves) for field, hint in get_type_hints(kind).items()})
    if get_origin(kind) is frozenset:
        return frozenset(map(Term, leaves[name]))
    return tuple(leaves[name]) if get_origin(kind) is tuple else leaves[name]
