"""Learn the sequence model by sampled softmax.

An example is a cut in a history, and its targets are the next few choices. Each target is set against what others chose
at about that time, so the model learns what is personal and leaves fashion to the trends. Embeddings move by Adagrad
with one rate a row, and the other weights by Adam.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.ratings import Timelines, group
from aftertaste.model.data.trust import day_of
from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.kernels.jit import cores, kernel
from aftertaste.model.kernels.simd import load, store, total, zeros
from aftertaste.model.ranking.adam import Adam
from aftertaste.model.ranking.sequence import (
    HIDDEN,
    INPUTS,
    POOLS,
    ROW,
    WIDTH,
    WINDOW,
    Sequence,
    fill_inputs,
    read_window,
)

# A smaller site has too little to learn from.
_FEWEST_CHOICES = 20_000
# Rarer items gain nothing from an embedding, and a larger table falls out of the cache.
_MOST_ITEMS, _FEWEST_AN_ITEM = 16_000, 4
# Cuts drawn for each choice. A small site draws more, toward `_ENOUGH_CUTS`; past `_MANY_CUTS` they grow as a square
# root, since the model does not grow with the site.
_CUTS_A_CHOICE, _MOST_A_CHOICE, _ENOUGH_CUTS, _MANY_CUTS = 0.6, 3, 250_000, 600_000
# Batches whose gradients are found side by side, from the same weights. Fixed, so that any machine gets one model.
_AT_ONCE = 2
_BATCH, _RIVALS, _AHEAD = 256, 256, 8
# Rivals come from this share of all choices, on either side of a batch's time.
_REACH, _LEAST_REACH = 0.02, 2000
_EMBEDDING_RATE, _RATE, _DECAY = 1.2, 0.004, 0.02
# When going on: the share of `_RATE`, and the squared gradient that each choice already learned stands for.
_LATER_PACE, _ENERGY_A_CHOICE = 0.4, 0.3


class Batch(NamedTuple):
    """Cuts: each is before the row `stop`, in the history `first:end`. Rivals are rows of the embedding."""

    first: Longs
    stop: Longs
    end: Longs
    rivals: Nums
    draws: Floats  # how often each rival was drawn


def learn_sequence(timelines: Timelines, liking: Floats, threads: int | None = None) -> Sequence:
    if len(timelines) < _FEWEST_CHOICES:
        return Sequence.none()
    random, size = np.random.default_rng(0), len(timelines)
    model = _initial(timelines, random)
    wanted = max(_CUTS_A_CHOICE * size, min(_MOST_A_CHOICE * size, _ENOUGH_CUTS))
    count = int(min(wanted, (wanted * _MANY_CUTS) ** 0.5))
    # Later choices are drawn more often.
    places = (size * random.random(count) ** 0.8).astype(np.int64)
    energy = np.ones(len(model.embedding), np.float32)
    _train(model, timelines, liking, _by_day(timelines), places, energy, 1, random, threads)
    return model


def continue_sequence(
    previous: Sequence, timelines: Timelines, liking: Floats, fresh: Bools, threads: int | None = None
) -> Sequence:
    """Go on from a model that has seen all but the `fresh` rows."""
    if len(previous.embedding) == 1 or not fresh.any():
        return previous
    random, by_day = np.random.default_rng(len(timelines)), _by_day(timelines)
    model = _initial(timelines, random)._replace(hidden=previous.hidden.copy(), out=previous.out.copy())
    rows = previous.row.take(np.arange(len(model.row)), mode="clip")
    known = (rows > 0) & (model.row > 0)
    model.embedding[model.row[known]] = previous.embedding[rows[known]]
    seen = np.bincount(model.row[timelines.item[~fresh]], minlength=len(model.embedding))
    # As many old cuts as new ones keep it from forgetting.
    new = np.flatnonzero(fresh[by_day])
    places = np.append(new, random.integers(len(timelines), size=len(new)))
    energy = (1 + _ENERGY_A_CHOICE * seen).astype(np.float32)
    _train(model, timelines, liking, by_day, places, energy, _LATER_PACE, random, threads)
    return model


def _initial(timelines: Timelines, random: np.random.Generator) -> Sequence:
    counts = np.bincount(timelines.item, minlength=timelines.items)
    items = np.argsort(-counts, kind="stable")[: min(_MOST_ITEMS, np.count_nonzero(counts >= _FEWEST_AN_ITEM))]
    row = np.zeros(timelines.items + 1, np.int32)
    row[items] = 1 + np.arange(len(items))
    embedding = random.standard_normal((1 + len(items), WIDTH), np.float32) * np.float32(0.05)
    hidden = random.standard_normal((INPUTS, HIDDEN), np.float32) * np.float32(INPUTS**-0.5)
    out = random.standard_normal((HIDDEN + POOLS, WIDTH), np.float32) * np.float32(0.03)
    embedding[0], out[HIDDEN:] = 0, [[0.2], [0.3], [0.5], [0.1]]
    return Sequence(row, embedding, hidden, out)


def _by_day(timelines: Timelines) -> Nums:
    day = day_of(timelines.time)
    return group((day - day.min()).astype(np.int32), int(np.ptp(day)) + 1)[1]


def _train(
    model: Sequence,
    timelines: Timelines,
    liking: Floats,
    by_day: Nums,
    places: Longs,
    energy: Floats,
    pace: float,
    random: np.random.Generator,
    threads: int | None,
) -> None:
    """Changes `model` in place. The cuts are before the rows `by_day[places]`; `energy` is Adagrad's sum."""
    places = places[by_day[places] > timelines.starts[timelines.user[by_day[places]]]]
    chosen, reach = model.row[timelines.item[by_day]], max(_LEAST_REACH, int(_REACH * len(timelines)))
    # Cuts of about the same time share their rivals. The jitter mixes users, who rate in bursts.
    places = places[np.argsort(places + random.integers(reach, size=len(places)), kind="stable")]
    batches = np.array_split(places, max(1, len(places) // _BATCH)) if len(places) else []
    hidden, out, weight = Adam(model.hidden), Adam(model.out), np.ones(len(timelines), np.float32)
    slopes = np.zeros((_AT_ONCE, *model.embedding.shape), np.float32)

    def draw(near: Longs) -> Batch:
        stop = by_day[near].astype(np.int64)
        low, high = int(near.min()) - reach // 2, int(near.max()) + reach // 2
        drawn = random.integers(max(0, low), min(len(chosen), high), _RIVALS)
        (rivals, draws), user = np.unique(chosen[drawn], return_counts=True), timelines.user[stop]
        return Batch(timelines.starts[user], stop, timelines.starts[user + 1], rivals, draws.astype(np.float32))

    def find(batch: Batch, slope: Floats) -> tuple[Floats, Floats, Bools]:
        touched = np.zeros(len(energy), np.bool_)
        return *gradient(model, timelines, weight, liking, batch, slope, touched), touched

    with ThreadPoolExecutor(min(_AT_ONCE, threads or cores())) as pool:
        for step, nums in enumerate(batched(random.permutation(len(batches)), _AT_ONCE, strict=False)):
            found = list(pool.map(find, [draw(batches[num]) for num in nums], slopes))
            rate = min(1.0, 2 * (1 - step * _AT_ONCE / len(batches)))
            for (of_hidden, of_out, touched), slope in zip(found, slopes, strict=False):
                hidden.descend(of_hidden, rate * pace * _RATE)
                out.descend(of_out, rate * pace * _RATE)
                _descend(model.embedding, slope, touched, energy, rate * _EMBEDDING_RATE)


def gradient(
    model: Sequence, timelines: Timelines, weight: Floats, liking: Floats, batch: Batch, slope: Floats, touched: Bools
) -> tuple[Floats, Floats]:
    """For `hidden` and `out`. That for the embeddings is added to `slope`, and its rows are marked in `touched`.

    The loss is the sum over targets of -target's weight * log(its lift / (its lift + the sum of the rivals' lifts)).
    """
    given = (timelines.item, weight, liking, timelines.time, batch.first, batch.stop, model.row, model.embedding)
    inputs, rows, shares, sizes = _read_batch(*given)
    pools = inputs[:, : POOLS * WIDTH].reshape(-1, POOLS, WIDTH)
    active = np.maximum(inputs @ model.hidden, 0)
    intent = active @ model.out[:HIDDEN] + np.einsum("bpw,pw->bw", pools, model.out[HIDDEN:])

    rivals = model.embedding[batch.rivals]
    lifts = intent @ rivals.T
    np.exp(np.clip(lifts, -30, 30, out=lifts), out=lifts)
    of_intent = _contest(timelines.item, liking, *batch, model.row, model.embedding, intent, lifts, slope, touched)
    of_intent += lifts @ rivals
    slope[batch.rivals] += lifts.T @ intent
    touched[batch.rivals] = True

    of_drive = (of_intent @ model.out[:HIDDEN].T) * (active > 0)
    of_pools = of_drive @ model.hidden[: POOLS * WIDTH].T
    _spread_back(of_pools, of_intent, model.out[HIDDEN:], rows, shares, sizes, slope, touched)
    return inputs.T @ of_drive, np.concatenate((active.T @ of_intent, np.einsum("bpw,bw->pw", pools, of_intent)))


@kernel
def _read_batch(
    item: Nums, weight: Floats, liking: Floats, time: Longs, first: Longs, stop: Longs, row: Nums, embedding: Floats
) -> tuple[Floats, Nums, Floats, Longs]:
    inputs, sizes = np.empty((len(stop), INPUTS), np.float32), np.empty(len(stop), np.int64)
    rows, shares = np.empty((len(stop), WINDOW), np.int32), np.empty((len(stop), WINDOW, POOLS), np.float32)
    backs = np.empty(WINDOW, np.float32)
    for k in range(len(stop)):
        sizes[k] = read_window(item, weight, liking, time, first[k], stop[k], row, rows[k], shares[k], backs)
        fill_inputs(embedding, rows[k], shares[k], sizes[k], time, first[k], stop[k], time[stop[k]], inputs[k])
    return inputs, rows, shares, sizes


@kernel
def _contest(
    item: Nums,
    liking: Floats,
    first: Longs,
    stop: Longs,
    end: Longs,
    rivals: Nums,
    draws: Floats,
    row: Nums,
    embedding: Floats,
    intent: Floats,
    lifts: Floats,
    slope: Floats,
    touched: Bools,
) -> Floats:
    """The targets' part of the gradient for `intent`. The rivals' `lifts` become the gradient for their logarithms."""
    of_intent = np.empty_like(intent)
    column = np.zeros(len(embedding), np.int16)
    for k in range(len(rivals)):
        column[rivals[k]] = k + 1
    open_draws = np.empty(len(rivals) + 1, np.float32)
    for k in range(len(stop)):
        for rival in range(len(rivals)):
            open_draws[rival + 1] = draws[rival]
        # What the user already has is no rival.
        for earlier in range(max(first[k], stop[k] - 500), stop[k]):
            open_draws[np.uint16(column[np.uint32(row[np.uint32(item[np.uint64(earlier)])])])] = 0
        against = np.float32(1e-6)
        for rival in range(len(rivals)):
            lifts[k, rival] *= open_draws[rival + 1]
            against += lifts[k, rival]
        own, pull, push = load(intent, k, ROW), zeros(ROW), np.float32(0)
        for ahead in range(min(_AHEAD, end[k] - stop[k])):
            target = row[item[stop[k] + ahead]]
            vector = load(embedding, target, ROW)
            lift = np.exp(min(total(vector * own), np.float32(30)))
            share = np.float32((1.0 if liking[stop[k] + ahead] >= 0 else 0.6) * 2 / (ahead + 4)) / (lift + against)
            pull, push = pull - vector * (share * against), push + share
            store(slope, target, load(slope, target, ROW) - own * (share * against))
            touched[target] = True
        store(of_intent, k, pull)
        for rival in range(len(rivals)):
            lifts[k, rival] *= push
    return of_intent


@kernel
def _spread_back(
    of_pools: Floats,
    of_intent: Floats,
    gains: Floats,
    rows: Nums,
    shares: Floats,
    sizes: Longs,
    slope: Floats,
    touched: Bools,
) -> None:
    for k in range(len(sizes)):
        for pool in range(POOLS):
            direct = load(of_intent, k, ROW) * load(gains, pool, ROW)
            store(of_pools, k * POOLS + pool, load(of_pools, k * POOLS + pool, ROW) + direct)
        for entry in range(sizes[k]):
            row = np.uint32(rows[k, entry])
            summed = load(slope, row, ROW)
            for pool in range(POOLS):
                summed = summed + load(of_pools, k * POOLS + pool, ROW) * shares[k, entry, pool]
            store(slope, row, summed)
            touched[row] = True


@kernel
def _descend(embedding: Floats, slope: Floats, touched: Bools, energy: Floats, rate: float) -> None:
    for row in range(1, len(embedding)):
        if touched[row]:
            vector = load(embedding, row, ROW)
            own = load(slope, row, ROW) + vector * _DECAY
            energy[row] += total(own * own)
            store(embedding, row, vector - own * (rate / np.sqrt(energy[row])))
            store(slope, row, zeros(ROW))
