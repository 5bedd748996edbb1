"""The paper's model (d), as printed, in the served model's form: every added term is there, and is zero."""

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.kernels.sweeps import Penalties, Side
from aftertaste.model.paper.fitting import PaperFit, Parameters
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.level_prior import Ladder
from aftertaste.model.served.model import BayesianModel
from aftertaste.model.served.mood import MOODS
from aftertaste.model.served.parameters import Calendar, Items, Knowledge, People
from aftertaste.model.served.shifts import Uncertainty
from aftertaste.model.served.terms import Corrections, usual_weights
from aftertaste.model.served.time_features import AGES, NEVER, PERIODS
from aftertaste.model.settings import Settings
from aftertaste.model.training.export import taste_scale
from aftertaste.model.training.initialise import ItemLanes, Memory
from aftertaste.model.training.item_priors import ItemPrior


def plain_model(
    fit: PaperFit, penalties: Penalties, timelines: Timelines, categories: Categories, scale: Scale, settings: Settings
) -> BayesianModel:
    """The paper has no test of progression, so none is claimed, and every shift's interval holds zero."""

    def zeros(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    layout, p, rows = Layout.of(settings), fit.parameters, timelines.items + 1
    counts = np.bincount(timelines.item, minlength=rows).astype(np.int32)
    unknown = Parameters.zeros(0, 1, settings.levels, settings.factors).items
    features = zeros(rows, layout.wide)
    features[:, USER_BIAS] = 1
    items = Items(
        p.alpha, np.concatenate([p.items, unknown]), features, zeros(rows, layout.narrow), counts, np.full(rows, NEVER)
    )
    noise = max(float(np.mean((timelines.rating - p.predict(timelines.user, timelines.item, fit.level)) ** 2)), 1e-6)
    side, nothing = Side.of(USER_BIAS, penalties, settings.levels, settings.factors), layout.mask()
    people = People(
        layout.mask(ITEM_BIAS),
        nothing,
        nothing + np.float32(1 / PINNED),
        noise,
        noise,
        noise,
        zeros(MOODS),
        side,
    )
    calendar = Calendar(np.zeros(PERIODS - 1, np.int64), zeros(PERIODS), zeros(AGES))
    known = Knowledge(settings, 0.0, 1.0, items, people, calendar, Ladder.initial(settings.levels, 1), True)
    error = np.sqrt(noise / (counts + penalties.bias + 1)).astype(np.float32)
    tags = Tags.of(Categories.none(timelines.items), None)
    means = np.bincount(timelines.item, timelines.rating, timelines.items) / np.maximum(counts[:-1], 1)
    return BayesianModel(
        scale,
        categories,
        np.where(counts[:-1] > 0, means, p.alpha.mean()).astype(np.float32),
        known,
        Corrections(usual_weights(settings.terms), zeros(rows, PERIODS), zeros(0)),
        Uncertainty(error, 2 * error, zeros(rows), 0.0),
        Memory(
            ItemPrior.initial(layout),
            ItemLanes(*np.zeros((3, 0, 0), np.float16)),
            zeros(rows),
            len(timelines),
            -1,
            False,
            0.0,
            1.0,
        ),
        (),
        tags,
        zeros(0, layout.solved),
        np.average(p.users.mean(axis=1), axis=0, weights=timelines.counts).astype(np.float32),
        nothing,
        taste_scale(known),
    )
