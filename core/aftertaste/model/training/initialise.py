"""Where a fit starts: from nothing, or from an earlier model."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn
from aftertaste.model.kernels.arrays import Floats, Halves, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.level_prior import LONGEST, Ladder
from aftertaste.model.served.parameters import Calendar, Items, Knowledge
from aftertaste.model.served.time_features import AGES, NEVER, PERIODS
from aftertaste.model.settings import Settings, Term
from aftertaste.model.training.item_priors import ItemPrior, shared_lanes
from aftertaste.model.training.item_step import curve_basis
from aftertaste.model.training.item_tables import item_tables
from aftertaste.model.training.shards import Parts
from aftertaste.model.training.traits import find_traits
from aftertaste.model.training.user_priors import initial_people

_TIMES_SAMPLED = 20_000


@dataclass(frozen=True)
class ItemLanes:
    """The items' posterior means and variances, and prior means, as far as a later fit needs them. Half precision."""

    means: Halves
    doubt: Halves
    centres: Halves

    @classmethod
    def of(cls, layout: Layout, means: Floats, variances: Floats, centres: Floats) -> ItemLanes:
        kept = (means[:, : layout.bends.stop], variances[:, : layout.shifts.stop], centres[:, shared_lanes(layout)])
        return cls(*(np.ascontiguousarray(table, np.float16) for table in kept))

    def unpacked(self, layout: Layout, rows: int) -> tuple[Floats, Floats, Floats]:
        """For today's items. A new one starts as the unknown item, which is last."""
        means, variances, centres = np.zeros((3, rows, layout.solved), np.float32)
        source = np.append(np.minimum(np.arange(rows - 1), len(self.means) - 1), -1)
        means[:, : layout.bends.stop], variances[:, : layout.shifts.stop] = self.means[source], self.doubt[source]
        centres[:, shared_lanes(layout)] = self.centres[source]
        return means, variances, centres


@dataclass(frozen=True)
class Memory:
    """What a later fit needs besides `Knowledge`, to go on from here."""

    prior: ItemPrior
    lanes: ItemLanes
    # The length that each item's traits had before they were scaled to 1.
    trait_lengths: Floats
    # How many ratings there were at the last fit from nothing, and at the last test of progression.
    founded_on: int
    tested_on: int
    progression: bool
    evidence: float
    # How much of the shifts shows as change within people's own histories.
    borne_out: float


def begin(
    ratings: Parts[Timelines], settings: Settings, start: tuple[Knowledge, Memory] | None
) -> tuple[Knowledge, Memory, Floats, Floats, int]:
    """Also gives the items' posterior and prior means, and the number of users."""
    layout = Layout.of(settings)
    counts, sums, squares, users = ratings.total(_sums)
    counts, total = counts.astype(np.int32), int(counts.sum())
    first_rated = np.min(ratings.gather(_first_times), axis=0)
    edges = np.quantile(
        np.concatenate(ratings.gather(_some_times, total)), np.arange(1, PERIODS) / PERIODS, method="lower"
    ).astype(np.int64)
    means, variances, centres = np.zeros((3, len(counts), layout.solved), np.float32)
    earlier_traits = None
    if start:
        known, memory = start
        kept = min(len(counts), len(known.items.counts)) - 1
        old = known.items.features
        means, variances, centres = memory.lanes.unpacked(layout, len(counts))
        earlier_traits = _extended(old[:kept, layout.traits] * memory.trait_lengths[:kept, None], len(counts) - 1)
    else:
        centre = sums.sum() / total
        spread = float(np.sqrt(max(squares[0] / total - centre**2, 0)))
        spread = spread if spread > 1e-3 * abs(centre) and spread > 0 else 1.0
        rng, lanes = np.random.default_rng(settings.seed), layout.factors
        means[:, lanes] = 0.3 * rng.standard_normal(means[:, lanes].shape, np.float32)
        means[:, ITEM_BIAS] = (sums - counts * centre) / spread / (counts + 3)
    features, lengths = _describe(ratings, settings, counts, earlier_traits)
    blank = Items(
        np.zeros(0, np.float32), np.zeros(0, np.float32), features, np.zeros(0, np.float32), counts, first_rated
    )
    if start:
        known = replace(known, settings=settings, calendar=replace(known.calendar, edges=edges))
        memory = replace(memory, trait_lengths=lengths)
    else:
        calendar = Calendar(edges, np.zeros(PERIODS, np.float32), np.zeros(AGES, np.float32))
        ladder = Ladder.initial(settings.levels, settings.classes)
        ladder = ladder.centred(ratings.total(_positions, ladder) / total)
        known = Knowledge(
            settings, float(centre), spread, blank, initial_people(layout, settings.terms), calendar, ladder, False
        )
        memory = Memory(
            ItemPrior.initial(layout),
            ItemLanes.of(layout, means[:1], variances[:1], centres[:1]),
            lengths,
            total,
            -1,
            False,
            0.0,
            1.0,
        )
    items = item_tables(layout, blank, means, variances, curve_basis(layout, known.ladder.position))
    return replace(known, items=items), memory, means, centres, int(users[0])


def _describe(
    ratings: Parts[Timelines], settings: Settings, counts: Nums, earlier: Floats | None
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


def _extended(table: Floats, rows: int) -> Floats:
    return np.pad(table, ((0, rows - len(table)), (0, 0)))


def _sums(part: Timelines) -> np.ndarray:
    """Counts and sums by item; then, in the first column, the sum of squares and the number of users."""
    sums = np.zeros((4, part.items + 1))
    sums[:2, :-1] = np.diff(part.by_item[0]), part.item_sums
    sums[2:, 0] = np.einsum("i,i", part.rating, part.rating, dtype=np.float64), np.count_nonzero(part.counts)
    return sums


def _positions(part: Timelines, ladder: Ladder) -> float:
    """The sum over the ratings of the position expected there."""
    return float(np.append(0, ladder.expected.cumsum())[np.minimum(part.counts, LONGEST)].sum())


def _first_times(part: Timelines) -> Longs:
    first = np.full(part.items + 1, NEVER)
    _lower(first, part.item, part.time)
    return first


@kernel
def _lower(first: Longs, item: Nums, time: Longs) -> None:
    for row in range(len(item)):
        first[np.uint32(item[row])] = min(first[np.uint32(item[row])], time[row])


def _some_times(part: Timelines, total: int) -> Longs:
    """About `_TIMES_SAMPLED` in all the parts together."""
    times: Longs = part.time[drawn(part.time, part.item, _TIMES_SAMPLED / total)]
    return times
