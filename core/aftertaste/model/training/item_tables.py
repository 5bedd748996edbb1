"""From the items' solved lanes to the tables that users are read against."""

from dataclasses import replace

import numpy as np

from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import aligned
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.parameters import Items


def item_tables(layout: Layout, items: Items, means: Floats, variances: Floats, basis: Floats) -> Items:
    """`items` with these posterior means and variances, [items + 1, solved lanes] each."""
    features, doubt = aligned(*items.features.shape), aligned(len(means), layout.narrow)
    features[:] = items.features
    own = slice(ITEM_BIAS, layout.shifts.stop)
    features[:, own], doubt[:, own] = means[:, own], variances[:, own]
    # What all items gain or lose at a level is alpha's.
    alpha = basis @ (items.counts @ means / items.counts.sum()).astype(np.float32)
    return replace(
        items, alpha=alpha, by_level=rows_by_level(layout, means, basis, alpha), features=features, doubt=doubt
    )


def rows_by_level(layout: Layout, means: Floats, basis: Floats, alpha: Floats) -> Floats:
    """Eq. 2's rows, [items, states, narrow]: a linear map of the solved lanes."""
    mapping = np.zeros((layout.solved, layout.states, layout.narrow), np.float32)
    kept = np.arange(ITEM_BIAS, layout.factors.stop)
    mapping[:, :, ITEM_BIAS], mapping[kept, :, kept] = basis.T, 1
    # The user's bias lane is idle among the solved ones, so it can carry the constants.
    mapping[USER_BIAS, :, USER_BIAS], mapping[USER_BIAS, :, ITEM_BIAS] = 1, -alpha
    lanes, rows = means.copy(), aligned(len(means), layout.states, layout.narrow)
    lanes[:, USER_BIAS] = 1
    np.matmul(lanes, mapping.reshape(layout.solved, -1), out=rows.reshape(len(means), -1))
    return rows
