"""Where a fit starts: from nothing, or from an earlier model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn
from aftertaste.model.kernels.arrays import Doubles, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.parameters import Calendar, Items, Parameters
from aftertaste.model.served.time_features import AGES, NEVER, PERIODS
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.item_priors import initial_item_prior
from aftertaste.model.training.item_step import item_tables
from aftertaste.model.training.levels.fitting import LevelFit
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.traits import find_traits
from aftertaste.model.training.user_priors import INITIAL_NOISE, initial_user_prior
from aftertaste.model.warm_start import ItemPosterior, ItemPrior, LevelsWarmStart, WarmStart

_TIMES_SAMPLED = 20_000


@dataclass
class Estimates:
    """All that EM changes. The items' arrays are [items + 1, solved columns]."""

    parameters: Parameters
    item_prior: ItemPrior
    means: Floats
    variances: Floats
    prior_means: Floats
    trait_lengths: Floats
    cold_ratings: int

    def warm_start(self, levels: LevelsWarmStart) -> WarmStart:
        used = slice(self.parameters.layout.factors.stop)
        kept = (self.means[:, used], self.variances[:, used], self.prior_means[:, ITEM_BIAS])
        items = ItemPosterior(*(np.ascontiguousarray(table, np.float16) for table in kept))
        return WarmStart(
            self.item_prior,
            items,
            items,
            self.trait_lengths,
            int(self.parameters.items.counts.sum()),
            self.cold_ratings,
            levels,
        )


class Totals(NamedTuple):
    """What both starts need to know of the ratings. The arrays are [items + 1], but for the periods' `edges`."""

    counts: Nums
    sums: Doubles
    first_rated: Longs
    edges: Longs
    ratings: int
    users: int

    @classmethod
    def of(cls, shards: Shards[Timelines]) -> Totals:
        counts, sums, users = shards.total(_sums)
        ratings = int(counts.sum())
        times = np.concatenate(shards.gather(_some_times, ratings))
        return cls(
            counts=counts.astype(np.int32),
            sums=sums,
            first_rated=np.min(shards.gather(_first_times), axis=0),
            edges=np.quantile(times, np.arange(1, PERIODS) / PERIODS, method="lower").astype(np.int64),
            ratings=ratings,
            users=int(users[0]),
        )


def start_cold(shards: Shards[Timelines], totals: Totals, settings: Settings, levels: LevelFit) -> Estimates:
    layout, counts = Layout.of(settings), totals.counts
    centre, spread = levels.model.centre, levels.model.spread
    means, variances, prior_means = np.zeros((3, len(counts), layout.solved), np.float32)
    rng = np.random.default_rng(settings.seed)
    means[:, layout.factors] = 0.3 * rng.standard_normal((len(counts), settings.factors), np.float32)
    means[:, ITEM_BIAS] = (totals.sums - counts * centre) / spread / (counts + 3)
    features, lengths = _describe(shards, settings, counts, None)
    features[:, layout.shifts] = levels.shifts / spread
    parameters = Parameters(
        settings=settings,
        centre=centre,
        spread=spread,
        items=item_tables(layout, _unfitted(layout, totals, features), means, variances),
        calendar=Calendar(totals.edges, np.zeros(PERIODS, np.float32), np.zeros(AGES, np.float32)),
        user_prior=initial_user_prior(layout, settings.terms),
        noise=INITIAL_NOISE,
        level_model=levels.model,
    )
    item_prior = initial_item_prior(layout)
    return Estimates(parameters, item_prior, means, variances, prior_means, lengths, totals.ratings)


def start_warm(
    shards: Shards[Timelines], totals: Totals, earlier: Parameters, warm: WarmStart, levels: LevelFit
) -> Estimates:
    """A new item starts as the unknown item, which is last."""
    layout, rows, stored = earlier.layout, len(totals.counts), warm.items
    source = np.append(np.minimum(np.arange(rows - 1), len(stored.means) - 1), -1)
    means, variances, prior_means = np.zeros((3, rows, layout.solved), np.float32)
    used = slice(layout.factors.stop)
    means[:, used], variances[:, used] = stored.means[source], stored.variances[source]
    prior_means[:, ITEM_BIAS] = stored.prior_means[source]
    kept = min(rows, len(stored.means)) - 1
    traits = earlier.items.features[:kept, layout.traits] * warm.trait_lengths[:kept, None]
    features, lengths = _describe(
        shards, earlier.settings, totals.counts, np.pad(traits, ((0, rows - 1 - kept), (0, 0)))
    )
    features[:, layout.shifts] = levels.shifts / earlier.spread
    items = item_tables(layout, _unfitted(layout, totals, features), means, variances)
    parameters = replace(
        earlier, items=items, calendar=earlier.calendar._replace(edges=totals.edges), level_model=levels.model
    )
    return Estimates(parameters, warm.item_prior, means, variances, prior_means, lengths, warm.cold_ratings)


def _unfitted(layout: Layout, totals: Totals, features: Floats) -> Items:
    """The items' tables, but for the variances. Eq. 2's rows by level wait until the fit is over."""
    return Items(
        alpha=np.zeros(layout.states, np.float32),
        by_level=np.zeros((0, layout.states, layout.narrow), np.float32),
        features=features,
        variance=np.zeros(0, np.float32),
        counts=totals.counts,
        first_rated=totals.first_rated,
    )


def _describe(
    ratings: Shards[Timelines], settings: Settings, counts: Nums, earlier: Floats | None
) -> tuple[Floats, Floats]:
    """The features that ratings' values play no part in, and the traits' lengths."""
    layout = Layout.of(settings)
    features, lengths = np.zeros((len(counts), layout.wide), np.float32), np.zeros(len(counts), np.float32)
    popularity = np.log1p(counts)
    popularity -= np.average(popularity, weights=counts)
    features[:, USER_BIAS] = 1
    features[:, layout.popularity] = popularity / np.sqrt(np.average(popularity**2, weights=counts) + 0.1)
    if Term.TRAITS in settings.terms:
        traits = find_traits(ratings, counts[:-1], settings.seed, earlier, settings.threads)
        lengths[:-1] = np.sqrt(np.einsum("ij,ij->i", traits, traits))
        features[:-1, layout.traits] = traits / np.maximum(lengths[:-1, None], 1e-5)
    return features, lengths


def _sums(shard: Timelines) -> np.ndarray:
    """Counts and sums by item; then, in the first column, the number of users."""
    sums = np.zeros((3, shard.items + 1))
    sums[:2, :-1] = np.diff(shard.by_item[0]), shard.item_sums
    sums[2, 0] = np.count_nonzero(shard.counts)
    return sums


def _first_times(shard: Timelines) -> Longs:
    first = np.full(shard.items + 1, NEVER)
    _lower(first, shard.item, shard.time)
    return first


@kernel
def _lower(first: Longs, item: Nums, time: Longs) -> None:
    for row in range(len(item)):
        first[np.uint32(item[row])] = min(first[np.uint32(item[row])], time[row])


def _some_times(shard: Timelines, total: int) -> Longs:
    """About `_TIMES_SAMPLED` in all the shards together."""
    times: Longs = shard.time[drawn(shard.time, shard.item, _TIMES_SAMPLED / total)]
    return times
