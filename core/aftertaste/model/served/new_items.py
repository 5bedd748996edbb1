"""Items that have no ratings in the model, among them those added since it was trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.served.shifts import Uncertainty
from aftertaste.model.training.item_step import curve_basis

if TYPE_CHECKING:
    from aftertaste.model.served.model import BayesianModel


def with_newcomers(model: BayesianModel, categories: Categories, names: Sequence[str] | None) -> dict[str, Any]:
    """The fields of `model` that today's catalogue changes. The large tables are copied only if they must be."""
    trained, known, layout = model.items, model.knowledge, model.knowledge.layout
    if categories.items < trained:
        categories = replace(categories, starts=np.pad(categories.starts, (0, trained - categories.items), "edge"))
    new_names = [names[item] for item in range(trained, categories.items)] if names is not None else []
    tags = model.tags.updated(model.tagged, categories, new_names)
    # A new item starts as a copy of the unknown item, which stays last.
    source = np.minimum(np.arange(categories.items + 1), trained)
    unrated = np.flatnonzero(known.items.counts[source] == 0)
    change = (tags.matrix[unrated] - model.tags.matrix[source[unrated]]) @ model.tag_effects
    if categories.items == trained and not change.any():
        return {"categories": categories, "tags": tags}
    old, doubt = known.items, model.uncertainty
    features, by_level = old.features.take(source, axis=0), old.by_level.take(source, axis=0)
    features[unrated, : layout.shifts.stop] += change[:, : layout.shifts.stop]
    by_level[unrated, :, ITEM_BIAS] += (
        change[:, ITEM_BIAS, None] + change @ curve_basis(layout, known.ladder.position).T
    )
    items = replace(
        old,
        features=features,
        by_level=by_level,
        doubt=old.doubt.take(source, axis=0),
        counts=old.counts[source],
        first_rated=old.first_rated[source],
    )
    return {
        "categories": categories,
        "tags": tags,
        "knowledge": replace(known, items=items),
        "corrections": replace(model.corrections, drift=model.corrections.drift.take(source, axis=0)),
        "uncertainty": Uncertainty(doubt.quality[source], doubt.own[source], doubt.shared[source], doubt.span),
        "means": np.pad(model.means, (0, categories.items - trained), constant_values=known.centre),
    }
