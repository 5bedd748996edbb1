"""One model and one catalogue, held together so that no answer mixes two. Every query takes one."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Doubles, Floats
from aftertaste.model.outlook.forecasts import Outlook
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.snapshot import Snapshot
from aftertaste.queries.catalogue import Catalogue
lazy from aftertaste.store.database import Database  # the library has no database
lazy from aftertaste.store.models import read_findings
lazy from aftertaste.store.snapshots import load_snapshot


class Release(NamedTuple):
    """What one run published. The library's fits have the version 0."""

    version: int
    snapshot: Snapshot
    outlook: Outlook | None

    @classmethod
    def load(cls, database: Database, version: int, shared_folder: Path | None = None) -> Release:
        snapshot, outlook = load_snapshot(database, version, shared_folder), read_findings(database, version, "outlook")
        return cls(version, snapshot, Outlook.from_json(json.loads(outlook)) if outlook else None)


@dataclass(frozen=True, eq=False)
class Engine:
    release: Release
    model: Model  # the snapshot's, with the catalogue's items and categories
    catalogue: Catalogue
    # Stands for `model` in the cache of users, which would otherwise keep old models in memory.
    token: object = field(default_factory=object)
    _derived: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, release: Release, catalogue: Catalogue) -> Engine:
        return cls(
            release,
            release.snapshot.model.with_items(catalogue.categories, catalogue.given_names, catalogue.attributes),
            catalogue,
        )

    @property
    def version(self) -> int:
        return self.release.version

    @property
    def ranker(self) -> Ranker:
        return self.release.snapshot.ranker

    def with_catalogue(self, catalogue: Catalogue) -> Engine:
        if catalogue.categories is self.catalogue.categories and catalogue.given_names == self.catalogue.given_names:
            return Engine(self.release, self.model, catalogue, self.token)
        return Engine.of(self.release, catalogue)

    def derived[Result, *Arguments](
        self, make: Callable[[Engine, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """`make(self, *arguments)`, worked out once for this model and catalogue, and kept for as long as they are."""
        if (key := (make, arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(Result, self._derived[key])

    def clip(self, ratings: Floats) -> Doubles:
        """Onto the scale. In float64, where the scale's ends are exact."""
        scale = self.model.scale
        return np.minimum(np.maximum(ratings.astype(np.float64), scale.low), scale.high)
