"""The forward-backward pass over a mixture of classes, each a chain of states that only goes up."""

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step

# A class less likely than this adds nothing to the counts that is worth a backward pass.
_NEGLIGIBLE = 1e-4
_TINY = 1e-100


@step
def _advance(belief: Doubles, move: Doubles, c: int, t: int, to: int) -> float:
    total = 0.0
    for state in range(to + 1):
        total += belief[c, t, state] * move[c, state, to]
    return total


@step
def _forward(
    first: int,
    length: int,
    c: int,
    event: Nums,
    tied: Bools,
    start: Doubles,
    move: Doubles,
    emit: Doubles,
    belief: Doubles,
) -> float:
    """Fill `belief[c, t]`, the chance of each state given the events up to t. Returns log P(events, class)."""
    logged, product = 0.0, 1.0
    for t in range(length):
        total = 0.0
        for state in range(start.shape[1]):
            if t == 0:
                prior = start[c, state]
            elif tied[first + t]:
                prior = belief[c, t - 1, state]
            else:
                prior = _advance(belief, move, c, t - 1, state)
            belief[c, t, state] = prior * emit[event[first + t], c, state]
            total += belief[c, t, state]
        scale = 1 / total
        for state in range(start.shape[1]):
            belief[c, t, state] = max(belief[c, t, state] * scale, _TINY)
        product *= total
        if product < _TINY:
            logged, product = logged + np.log(product), 1.0
    return float(logged + np.log(product))


@step
def _backward(
    first: int,
    length: int,
    c: int,
    weight: float,
    tied: Bools,
    move: Doubles,
    belief: Doubles,
    moves: Doubles,
    ratio: Doubles,
) -> None:
    """Turn `belief[c]` into the chances given the whole sequence, and count the moves."""
    states = len(ratio)
    for t in range(length - 2, -1, -1):
        if tied[first + t + 1]:
            for state in range(states):
                belief[c, t, state] = belief[c, t + 1, state]
            continue
        for to in range(states):
            ratio[to] = belief[c, t + 1, to] / _advance(belief, move, c, t, to)
        for state in range(states):
            total = 0.0
            for to in range(state, states):
                both = belief[c, t, state] * move[c, state, to] * ratio[to]
                moves[c, state, to] += weight * both
                total += both
            belief[c, t, state] = total


@kernel
def expect(
    starts: Longs, event: Nums, tied: Bools, start: Doubles, move: Doubles, emit: Doubles, belief: Doubles,
    log_likelihood: Doubles, membership: Doubles, openings: Doubles, moves: Doubles, events: Doubles,
    stage_of: Levels, chance: Floats,
) -> None:  # fmt: skip
    """Fill `log_likelihood` and `membership`, and add to the expected counts. `belief` is scratch space.

    If `chance` has rows, it gets each event's chance of each stage, within the sequence's likeliest class.
    """
    classes, states = start.shape
    ratio = np.empty(states)
    for s in range(len(starts) - 1):
        first, length = starts[s], starts[s + 1] - starts[s]
        likeliest = 0
        for c in range(classes):
            membership[s, c] = _forward(first, length, c, event, tied, start, move, emit, belief)
            likeliest = c if membership[s, c] > membership[s, likeliest] else likeliest
        top, total = membership[s, likeliest], 0.0
        for c in range(classes):
            membership[s, c] = np.exp(membership[s, c] - top)
            total += membership[s, c]
        log_likelihood[s] = top + np.log(total)
        for c in range(classes):
            membership[s, c] /= total
            weight = membership[s, c]
            if weight < _NEGLIGIBLE:
                continue
            _backward(first, length, c, weight, tied, move, belief, moves, ratio)
            for state in range(states):
                openings[c, state] += weight * belief[c, 0, state]
            for t in range(length):
                for state in range(states):
                    events[event[first + t], c, state] += weight * belief[c, t, state]
        for t in range(length if len(chance) else 0):
            for state in range(states):
                chance[first + t, stage_of[likeliest, state]] += belief[likeliest, t, state]
