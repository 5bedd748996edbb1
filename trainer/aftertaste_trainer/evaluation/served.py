"""The default model under the paper's protocol."""

import numpy as np

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Floats, Levels
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.settings import Settings
from aftertaste.model.training.holdout import predict_held_out
from aftertaste.model.training.run import train_model
from aftertaste.store.bulk import Community
from aftertaste_trainer.evaluation.protocol import Holdout, Split


def served_predictions(holdout: Holdout, split: Split, community: Community, settings: Settings) -> Floats:
    """It is trained as each night, with nobody pooled, and chooses its own strengths from the training ratings."""
    past, held, scale = holdout.past, holdout.held, community.scale
    model = train_model(past, community.categories, scale, settings, community.names, community.attributes)
    assert isinstance(model, BayesianModel)
    if split == "final":
        return predict_held_out(model, past, held)
    predicted = np.empty(len(held), np.float32)
    for user in np.flatnonzero(held.counts).tolist():
        rows, state = slice(held.starts[user], held.starts[user + 1]), model.infer_user(past.history(user))
        # The mood at the end of a history says nothing about a rating from the middle of it. The slowest moods
        # last for years, though, so their average over the history is put back.
        calm = state._replace(parameters=state.parameters._replace(mood=np.zeros_like(state.parameters.mood)))
        usual = np.mean(state.history.rating - _at_levels(model, calm, state.history, state.path))
        level = state.path[holdout.nearest[rows] - past.starts[user]]
        predicted[rows] = _at_levels(model, calm, held.history(user), level) + usual
    return np.clip(predicted, scale.low, scale.high)


def _at_levels(model: BayesianModel, state: UserState, ratings: History, level: Levels) -> Floats:
    by_level = model.explain(state, ratings.item, ratings.time, 1, model.levels)[0]
    return np.take_along_axis(by_level, level[:, None] - 1, axis=1)[:, 0]
