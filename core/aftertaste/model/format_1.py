"""Snapshot format 1, which was released and so must always open. It has no "format" among its values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.solver import PINNED
from aftertaste.model.ranking import evidence, trends
from aftertaste.model.ranking.choices import Norms
from aftertaste.model.ranking.interest import PRIOR_WEIGHTS
from aftertaste.model.ranking.neighbours import Neighbours
from aftertaste.model.ranking.network import prior_network
from aftertaste.model.ranking.personal import Learned
from aftertaste.model.ranking.ranker import Ranker
from aftertaste.model.ranking.sequence import Sequence
from aftertaste.model.ranking.words import Words
from aftertaste.model.served import level_model as levels
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.terms import SHIFTS, TERMS
from aftertaste.model.served.time_features import AGES, NEVER
from aftertaste.model.settings import Settings
from aftertaste.values import SECOND

# Each name of format 2, and what format 1 called it.
# fmt: off
_OLD_NAMES = frozendict({
    "scale.low": "model.scale.low",
    "scale.high": "model.scale.high",
    "categories.names": "model.categories.names",
    "categories.starts": "model.categories.starts",
    "categories.nums": "model.categories.nums",
    "means": "model.means",
    "progression": "model.memory.progression",
    "settings.levels": "model.knowledge.settings.levels",
    "settings.factors": "model.knowledge.settings.factors",
    "settings.classes": "model.knowledge.settings.classes",
    "settings.seed": "model.knowledge.settings.seed",
    "settings.terms": "model.knowledge.settings.terms",
    "centre": "model.knowledge.centre",
    "spread": "model.knowledge.spread",
    "items.alpha": "model.knowledge.items.alpha",
    "items.by_level": "model.knowledge.items.by_level",
    "items.features": "model.knowledge.items.features",
    "items.variance": "model.knowledge.items.doubt",
    "items.counts": "model.knowledge.items.counts",
    "items.first_rated": "model.knowledge.items.first_rated",
    "calendar.edges": "model.knowledge.calendar.edges",
    "calendar.period": "model.knowledge.calendar.period",
    "calendar.age": "model.knowledge.calendar.age",
    "user_prior.base": "model.knowledge.people.base",
    "user_prior.bias_slopes": "model.knowledge.people.generosity",
    "user_prior.variance": "model.knowledge.people.variance",
    "user_prior.level_steps.mean": "model.knowledge.people.side.mean",
    "user_prior.level_steps.ridge": "model.knowledge.people.side.ridge",
    "user_prior.level_steps.smooth": "model.knowledge.people.side.smooth",
    "noise.variance": "model.knowledge.people.noise",
    "noise.mood": "model.knowledge.people.mood",
    "levels.prior.start": "model.knowledge.ladder.start",
    "levels.prior.hazard": "model.knowledge.ladder.hazard",
    "levels.prior.position": "model.knowledge.ladder.position",
    "corrections.weights": "model.corrections.weights",
    "corrections.drift": "model.corrections.drift",
    "corrections.rarity": "model.corrections.rarity",
    "uncertainty.quality": "model.uncertainty.quality",
    "uncertainty.own": "model.uncertainty.own",
    "uncertainty.shared": "model.uncertainty.shared",
    "uncertainty.span": "model.uncertainty.span",
    "tagged": "model.tagged",
    "tags.starts": "model.tags.starts",
    "tags.nums": "model.tags.nums",
    "tags.values": "model.tags.values",
    "tags.categories": "model.tags.categories",
    "tags.vocabulary": "model.tags.vocabulary",
    "tag_effects": "model.tag_effects",
    "average_row": "model.average_row",
    "average_preferences": "model.average_leanings",
    "taste_scale": "model.taste_scale",
    "levels.centre": "model.knowledge.centre",
    "levels.spread": "model.knowledge.spread",
    "check.evidence": "model.memory.evidence",
    "check.come_true": "model.memory.borne_out",
})
# fmt: on


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """As format 2, but with nothing for a run to go on from. The baseline's names have not changed."""
    renamed = {**stored, **{name: stored[old] for name, old in _OLD_NAMES.items()}}
    # There was only the default model then, and it had one more switch, which was always on.
    terms = [term for term in renamed["settings.terms"] if term != "doubt"]
    layout = Layout.of(Settings(**{name: renamed[f"settings.{name}"] for name in ("levels", "factors", "classes")}))
    return renamed | {
        "settings.model": "bayesian",
        "settings.terms": terms,
        # The later terms played no part.
        "corrections.weights": np.pad(renamed["corrections.weights"], (0, TERMS - SHIFTS)),
        "corrections.debut": np.zeros(AGES, np.float32),
        "corrections.trained_until": NEVER,
        "noise.raw": _noise_with_tastes(renamed, layout),
        "noise.fitted": renamed["noise.variance"],
        "noise.prior_ratings": 3.0 if "noise" in terms else PINNED,
        "typical_levels": np.zeros_like(renamed["means"]),
        "tag_effects": np.ascontiguousarray(renamed["tag_effects"][:, : layout.narrow]),
        **_level_model(renamed, layout, stored["model.knowledge.listening"]),
        **{f"ranker.{name}": array for name, array in _ranker(renamed).to_arrays().items()},
    }


def _noise_with_tastes(stored: Mapping[str, Any], layout: Layout) -> float:
    """Today's `Noise.raw`, which no longer counts people's biases and levels."""
    squares = np.average(np.square(stored["items.features"]), axis=0, weights=stored["items.counts"])
    tastes = squares * (1 - layout.mask(USER_BIAS, layout.shifts)) @ stored["user_prior.variance"]
    return float(stored["noise.variance"] + tastes)


def _level_model(stored: Mapping[str, Any], layout: Layout, ratings_tell: bool) -> dict[str, Any]:
    """Levels were read from the ratings alone, where they showed progression, and otherwise only counted them."""
    features, counts, variance = stored["items.features"], stored["items.counts"], stored["user_prior.variance"]
    shifts = features[:, layout.shifts] * ratings_tell
    generosity = float(np.average(shifts.mean(axis=1), weights=counts))
    items = np.zeros((len(features), levels.COLUMNS), np.float32)
    items[:, levels.RATED], items[:, levels.QUALITY] = counts > 0, features[:, ITEM_BIAS]
    items[:, levels.QUALITY_VARIANCE] = stored["items.variance"][:, ITEM_BIAS]
    # The strongest few directions of the factors stand for the lasting tastes.
    factors = features[:, layout.factors] * np.sqrt(variance[layout.factors])
    tastes = factors @ np.linalg.eigh((factors.T * counts) @ factors)[1][:, ::-1]
    items[:, levels.TASTES][:, : tastes.shape[1]] = tastes[:, : levels.FEATURES - levels.FIRST_TASTE]
    lasting = np.zeros(levels.COLUMNS, np.float32)
    lasting[[levels.RATED, levels.QUALITY]], lasting[levels.TASTES] = variance[[USER_BIAS, ITEM_BIAS]], 1
    return {
        "levels.items": items,
        "levels.shifts": shifts - np.float32(generosity),
        "levels.generosity": generosity,
        "levels.lasting_variance": lasting,
        "levels.noise": np.full(levels.BANDS, stored["noise.variance"], np.float32),
        **{f"levels.choices.{name}": value for name, value in levels.NO_CHOICES._asdict().items()},
    }


def _ranker(stored: Mapping[str, Any]) -> Ranker:
    """Its network read other features, so the prior one serves until the next run. Its log was kept to the second."""
    old = {name.removeprefix("ranker."): value for name, value in stored.items() if name.startswith("ranker.")}
    (origin, mean, deviation), items = old["constants"].tolist(), len(old["profiles"]) - 1
    log = trends.Log.of(old["log_item"], (int(origin) + old["log_second"].astype(np.int64)) * SECOND, items)
    profiles = np.zeros((items + 1, evidence.LEVELS + stored["settings.levels"]), np.float32)
    profiles[:, : trends.COLUMNS] = log.table()
    profiles[:, [evidence.QUALITY, evidence.MAINSTREAM]] = old["profiles"][:, -2:]
    found = evidence.Evidence(
        log,
        log.chart(len(log.item), sampled=False),
        Neighbours(*(old[f"neighbour_{name}"] for name in ("starts", "item", "strength", "unit"))),
        Words(old["word_of_item"], old["word_rarity"]),
        profiles,
        old["favourites"],
        Norms.of(mean, deviation, Scale(stored["scale.low"], stored["scale.high"])),
    )
    learned = Learned(prior_network(), old["enjoyment"], PRIOR_WEIGHTS, np.zeros(2, np.int64))
    return Ranker(found, Sequence.none(), learned, np.array([[log.day[-1], items]], np.int64))
