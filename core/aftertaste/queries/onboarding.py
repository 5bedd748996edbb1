"""What to ask a newcomer about: a greedy experimental design over the best known items.

A member's rating of item i is taken as x_i . theta plus noise, where theta holds their generosity and tastes, each
with a prior of unit variance. They can answer with the chance p_i. A pick is the item that is expected to take the most
off the variance of the predictions for all the others.

A level shows in what someone knows, far more than in how they rate it, and everyone knows the most rated items. So
every third pick is the best known of those that people usually come to late.
"""

from collections import defaultdict

import numpy as np

from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Doubles, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters
from aftertaste.queries.rows import Row, describer

_POOL = 1_000
# As shares of the scale, about what review sites show: the spread of members' generosity, and of the noise.
_GENEROSITY, _NOISE = 0.06, 0.1
_LEVEL_EVERY = 3  # more would tell the level better, and leave fewer that a newcomer can rate
_BEST_KNOWN = 0.5  # the chance that a newcomer knows the most rated item
_SAME_CATEGORY = 0.6  # what is left of an item's worth for each pick that shares a category with it


def items_to_ask(engine: Engine, limit: int, filters: Filters) -> list[Row]:
    """Past the pool, the rest follow by their number of ratings."""
    model = engine.model
    allowed = np.flatnonzero(filters.allowed(engine.catalogue)).astype(np.int32)
    if len(allowed) > (wanted := max(limit, _POOL)):
        counts = model.counts[allowed]
        allowed = allowed[counts >= np.partition(counts, -wanted)[-wanted]]
    by_count = allowed[np.argsort(-model.counts[allowed], kind="stable")]
    items = [*_most_telling(engine, by_count[:_POOL], limit), *by_count[_POOL:limit].tolist()]
    return list(map(describer(engine), items))


def _most_telling(engine: Engine, pool: Nums, limit: int) -> list[int]:
    if not len(pool):
        return []
    features, counts = _features(engine.model, pool), engine.model.counts[pool] + 1e-3
    known = _BEST_KNOWN * counts / counts.max()
    predicted = features.T * (counts / counts.sum()) @ features
    covariance, fresh, picks = np.eye(features.shape[1]), np.ones(len(pool)), list[int]()
    holding: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(pool.tolist()):
        for name in engine.catalogue.categories_of(item):
            holding[name].append(place)
    typical = engine.model.typical_levels[pool]
    lateness = np.maximum(typical - typical[:10].mean(), 0)
    for turn in range(1, min(limit, len(pool)) + 1):
        reach = features @ covariance
        spread = np.einsum("nk,nk->n", reach, features)
        if turn % _LEVEL_EVERY == 0 and np.delete(lateness, picks).any():
            worth = known * fresh * lateness
        else:
            worth = known * fresh * np.einsum("nk,nk->n", reach @ predicted, reach) / (1 + spread)
        worth[picks] = -1
        picks.append(pick := int(worth.argmax()))
        covariance -= np.outer(reach[pick], reach[pick]) * known[pick] / (1 + known[pick] * spread[pick])
        own = engine.catalogue.categories_of(int(pool[pick]))
        for name in own:
            fresh[holding[name]] *= _SAME_CATEGORY ** (1 / len(own))
    items: list[int] = pool[picks].tolist()
    return items


def _features(model: Model, items: Nums) -> Doubles:
    """x_i, in standard deviations of the noise."""
    span = model.scale.high - model.scale.low
    columns = [np.full(len(items), _GENEROSITY * span), model.item_vectors[items]]
    features: Doubles = np.column_stack(columns) / (_NOISE * span)
    return features
