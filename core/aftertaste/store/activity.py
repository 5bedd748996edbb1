"""How much each user has rated within a part of the catalogue."""

from typing import cast

import numpy as np
from sqlalchemy import Column, func, select

from aftertaste.model.kernels.arrays import Nums
from aftertaste.store.database import Database
from aftertaste.store.numbering import among
from aftertaste.store.schema import ratings


def items_rated(database: Database, users: Nums, items: Nums) -> Nums:
    """For each of `users`, how many of `items` they have rated."""
    with database.read() as connection:
        query = (
            select(ratings.c.user_num, ratings.c.item_num)
            .where(among(connection, ratings.c.user_num, users.tolist()))
            # Adding zero keeps the planner from probing the key for every pair of a user and an item.
            .where(among(connection, cast("Column[int]", ratings.c.item_num + 0), items.tolist()))
            .distinct()
            .subquery()
        )
        counts = dict(iter(connection.execute(select(query.c.user_num, func.count()).group_by(query.c.user_num)).all()))
    return np.array([counts.get(user, 0) for user in users.tolist()], np.int32)
