"""One model and one catalogue, held together so that no reply mixes two."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.outlook.forecasts import Outlook
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.snapshot import Snapshot
from aftertaste.queries.catalogue import Catalogue
from aftertaste.store.database import Database
from aftertaste.store.models import read_findings
from aftertaste.store.snapshots import load_snapshot
from aftertaste.values import DAY, now

Derived = TypeVar("Derived")


class Release(NamedTuple):
    """What one run published."""

    version: int
    snapshot: Snapshot
    outlook: Outlook | None

    @classmethod
    def load(cls, database: Database, version: int, shared_folder: Path | None) -> Release:
        snapshot, outlook = load_snapshot(database, version, shared_folder), read_findings(database, version, "outlook")
        return cls(version, snapshot, Outlook.from_json(json.loads(outlook)) if outlook else None)


@dataclass(frozen=True, eq=False)
class Serving:
    release: Release
    model: Model  # the snapshot's, with the catalogue's items and categories
    catalogue: Catalogue
    # Stands for `model` in the cache of tastes, which would otherwise keep old models in memory.
    token: object = field(default_factory=object)
    _derived: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, release: Release, catalogue: Catalogue) -> Serving:
        return cls(release, release.snapshot.model.with_items(catalogue.categories, catalogue.given_names), catalogue)

    @property
    def version(self) -> int:
        return self.release.version

    @property
    def ranker(self) -> Ranker:
        return self.release.snapshot.ranker

    def with_catalogue(self, catalogue: Catalogue) -> Serving:
        if catalogue.categories is self.catalogue.categories and catalogue.given_names == self.catalogue.given_names:
            return Serving(self.release, self.model, catalogue, self.token)
        return Serving.of(self.release, catalogue)

    def derived(self, make: Callable[[Serving], Derived]) -> Derived:
        """`make(self)`, worked out once for this model and catalogue."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(Derived, self._derived[make])

    def clip(self, ratings: Floats) -> list[Any]:
        """Onto the scale, as (nested) lists. In float64, where the scale's ends are exact."""
        scale = self.model.scale
        clipped: list[Any] = np.minimum(np.maximum(ratings.astype(np.float64), scale.low), scale.high).tolist()
        return clipped

    def mean_rating(self, item: int) -> float | None:
        return float(self.model.means[item]) if self.model.counts[item] else None

    def warm_up(self) -> None:
        """Compile or load the kernels, so that no request waits for them."""
        model, at = self.model, now()
        items = np.arange(min(model.items, 3), dtype=np.int32)
        history = History(items, np.full(len(items), model.scale.high, np.float32), items.astype(np.int64))
        for taste in (model.infer_user(history.as_of()), model.infer_user(History.empty())):
            self.ranker.recommend(model, taste, at, Query(allowed=self.catalogue.visible))
            model.by_level(taste, items, at)
        # Filters and moments in the past have kernels of their own.
        earlier = (self.ranker.latest(at) or at) - DAY
        self.ranker.recommend(model, taste, earlier, Query(allowed=self.catalogue.visible, candidates=items))
