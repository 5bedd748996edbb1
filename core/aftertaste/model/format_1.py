"""Snapshot format 1, which was released and so must always open. It has no "format" among its values."""

from collections.abc import Mapping
from typing import Any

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
    "use_emissions": "model.knowledge.listening",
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
    "noise.raw": "model.knowledge.people.raw_noise",
    "noise.fitted": "model.knowledge.people.fitted_noise",
    "noise.variance": "model.knowledge.people.noise",
    "noise.mood": "model.knowledge.people.mood",
    "level_prior.start": "model.knowledge.ladder.start",
    "level_prior.hazard": "model.knowledge.ladder.hazard",
    "level_prior.position": "model.knowledge.ladder.position",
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
    "warm.item_prior.variance": "model.memory.prior.own",
    "warm.item_prior.group_variances": "model.memory.prior.groups",
    "warm.items.means": "model.memory.lanes.means",
    "warm.items.variances": "model.memory.lanes.doubt",
    "warm.items.prior_means": "model.memory.lanes.centres",
    "warm.trait_lengths": "model.memory.trait_lengths",
    "warm.cold_ratings": "model.memory.founded_on",
    "warm.test.found": "model.memory.progression",
    "warm.test.evidence": "model.memory.evidence",
    "warm.test.ratings": "model.memory.tested_on",
    "warm.test.confirmed": "model.memory.borne_out",
    "warm.trial_items.means": "trial.means",
    "warm.trial_items.variances": "trial.doubt",
    "warm.trial_items.prior_means": "trial.centres",
})
# fmt: on


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The same values under format 2's names. The baseline's and the ranker's names have not changed."""
    renamed = {**stored, **{name: stored[old] for name, old in _OLD_NAMES.items()}}
    # There was only the default model then, and it had one more switch, which was always on.
    terms = [term for term in renamed["settings.terms"] if term != "doubt"]
    return renamed | {"settings.model": "bayesian", "settings.terms": terms}
