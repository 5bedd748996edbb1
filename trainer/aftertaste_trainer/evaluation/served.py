"""The served model under the paper's protocol."""

import numpy as np

from aftertaste.model.arrays import Floats
from aftertaste.model.holdout import predict_held_out
from aftertaste.model.settings import Settings
from aftertaste.model.training import train
from aftertaste.store.bulk import Community
from aftertaste_trainer.evaluation.protocol import Holdout, Split


def served_predictions(holdout: Holdout, split: Split, community: Community, settings: Settings) -> Floats:
    """It is trained as each night, with nobody pooled, and chooses its own strengths from the training ratings."""
    past, held, scale = holdout.past, holdout.held, community.scale
    model = train(past, community.categories, scale, settings, names=community.names).snapshot.model
    if split == "final":
        return predict_held_out(model, past, held)
    predicted = np.empty(len(held), np.float32)
    for user in np.flatnonzero(held.counts).tolist():
        rows, taste = slice(held.starts[user], held.starts[user + 1]), model.taste(past.history(user))
        # The mood at the end of a history says nothing about a rating from the middle of it.
        by_level, terms = model.parts(taste._replace(mood=np.zeros_like(taste.mood)), held.item[rows], held.time[rows])
        level = taste.path[holdout.nearest[rows] - past.starts[user]]
        predicted[rows] = by_level[np.arange(len(level)), level - 1] + terms @ model.corrections.weights
    return np.clip(model.to_scale(predicted), scale.low, scale.high)
