"""Holding out users' latest ratings, and scoring them with the code that serves."""

from dataclasses import replace

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.interface import Model
from aftertaste.model.kernels.arrays import Floats
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.served.terms import TERMS, fit_weights

HELD_USERS = 3_000
_MOST_HELD, _ONE_IN = 10, 4


def hold_out_latest(timelines: Timelines, users: int = HELD_USERS) -> tuple[Timelines, Timelines]:
    """(past, held): the last quarter, up to 10, of the ratings of up to `users` users.

    A user's chance goes with how many ratings they would give, and their lot is drawn from their number, so much the
    same users are chosen from night to night.
    """
    held = np.minimum(timelines.counts // _ONE_IN, _MOST_HELD)
    lot = (np.arange(1, timelines.users + 1) * (np.sqrt(5) - 1) / 2) % 1 / np.maximum(held, 1e-9)
    if timelines.users > users:
        held[lot >= np.partition(lot, users)[users]] = 0
    starts = np.append(0, held.cumsum())
    rows = np.arange(starts[-1]) + np.repeat(timelines.starts[1:] - starts[1:], held)
    keep = np.ones(len(timelines), np.bool_)
    keep[rows] = False
    return timelines.select(keep), Timelines(
        starts, timelines.item[rows], timelines.rating[rows], timelines.time[rows], timelines.items
    )


def predict_held_out(model: Model, past: Timelines, held: Timelines) -> Floats:
    """Each held rating, from its user's past alone, clipped to the scale."""
    predicted = np.empty(len(held), np.float32)
    for user in np.flatnonzero(held.counts).tolist():
        rows = slice(held.starts[user], held.starts[user + 1])
        predicted[rows] = model.predict(model.infer_user(past.history(user)), held.item[rows], held.time[rows])
    return predicted.clip(model.scale.low, model.scale.high)


def weigh_terms(model: BayesianModel, past: Timelines, held: Timelines) -> tuple[BayesianModel, Floats]:
    """The model with its terms weighted to suit the held ratings, and its predictions of them.

    Each half of the users is predicted with weights fitted on the other, so that the error is an honest one.
    """
    eq2, columns = _parts(model, past, held)
    left = (held.rating - model.to_scale(eq2)) / np.float32(model.parameters.spread)

    def weighted(rows: np.ndarray | slice) -> BayesianModel:
        weights = fit_weights(columns[rows], left[rows], model.settings.terms)
        return replace(model, corrections=model.corrections._replace(weights=weights))

    predicted, odd = np.empty(len(held), np.float32), np.cumsum(held.counts > 0)[held.user] % 2 == 1
    for half in (odd, ~odd):
        predicted[half] = _predicted(weighted(~half), eq2[half], columns[half])
    return weighted(slice(None)), predicted


def _parts(model: BayesianModel, past: Timelines, held: Timelines) -> tuple[Floats, Floats]:
    """Eq. 2 and the terms, standardised."""
    predicted, columns = np.empty((len(held), 1), np.float32), np.empty((len(held), TERMS), np.float32)
    for user in np.flatnonzero(held.counts).tolist():
        rows, state = slice(held.starts[user], held.starts[user + 1]), model.infer_user(past.history(user))
        predicted[rows], columns[rows] = model.explain(
            state, held.item[rows], held.time[rows], state.level, state.level
        )
    parameters = model.parameters
    return (predicted[:, 0] - parameters.centre) / parameters.spread - columns @ model.corrections.weights, columns


def _predicted(model: BayesianModel, eq2: Floats, columns: Floats) -> Floats:
    return np.clip(model.to_scale(eq2 + columns @ model.corrections.weights), model.scale.low, model.scale.high)
