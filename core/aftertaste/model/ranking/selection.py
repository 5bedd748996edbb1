"""Picking the largest of many values in linear time."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.model.kernels.jit import kernel, step

_GRADES = 256
# Dropping this many bits of a float leaves 16 grades to an octave.
_FINE_BITS = 19


@step
def among(item: int, items: Nums) -> bool:
    found = False
    for k in range(len(items)):
        found |= items[k] == item
    return found


@kernel
def largest(value: Floats, wanted: int) -> Nums:
    """The positions of the `wanted` largest positive values, largest first.

    A counting sort on the floats' leading bits: values within about 4% of each other keep the order that they came in.
    """
    bits, size = value.view(np.int32), len(value)
    top = 0
    for k in range(size):
        top = max(top, bits[k] >> _FINE_BITS)
    place = np.zeros(_GRADES + 1, np.int32)
    for k in range(size):
        place[min(top - (bits[k] >> _FINE_BITS), _GRADES - 1) + 1] += bits[k] > 0
    worst = 0
    while worst < _GRADES - 1 and place[worst] + place[worst + 1] < wanted:
        place[worst + 1] += place[worst]
        worst += 1
    found = min(wanted, place[worst] + place[worst + 1])
    order = np.empty(found, np.int32)
    floor = max(1, (top - worst) << _FINE_BITS) if worst < _GRADES - 1 else 1
    for k in range(size):
        if bits[k] >= floor:
            grade = min(top - (bits[k] >> _FINE_BITS), _GRADES - 1)
            if place[grade] < found:
                order[place[grade]] = k
                place[grade] += 1
    return order
