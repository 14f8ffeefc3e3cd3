"""Ridge regression by sweeps over whole columns.

Every table in this folder's compiled loops is transposed: `table[k]` holds one number for each row of the
augmented sample, the candidate last, and is padded to a multiple of `lanes.WIDTH`.
"""

import math

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step

# A compiled function that allocates nothing, and that only other compiled functions call.
inner = kernel(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def padded(count: int) -> int:
    return math.ceil(count / lanes.WIDTH) * lanes.WIDTH


@step
def dot(first: Floats, second: Floats) -> float:
    sums = lanes.full(0.0)
    for at in range(0, len(first), lanes.WIDTH):
        sums = sums + lanes.load(first, at) * lanes.load(second, at)
    return lanes.total(sums)


@step
def multiply(first: Floats, second: Floats, product: Floats) -> None:
    for at in range(0, len(first), lanes.WIDTH):
        lanes.store(product, at, lanes.load(first, at) * lanes.load(second, at))


@step
def add_multiple(total: Floats, factor: float, values: Floats) -> None:
    for at in range(0, len(total), lanes.WIDTH):
        lanes.store(total, at, lanes.load(total, at) + factor * lanes.load(values, at))


@step
def add_squares(total: Floats, values: Floats) -> None:
    for at in range(0, len(total), lanes.WIDTH):
        value = lanes.load(values, at)
        lanes.store(total, at, lanes.load(total, at) + value * value)


@step
def fill(values: Floats, value: float) -> None:
    for at in range(0, len(values), lanes.WIDTH):
        lanes.store(values, at, lanes.full(value))


@step
def copy(source: Floats, target: Floats) -> None:
    for at in range(0, len(source), lanes.WIDTH):
        lanes.store(target, at, lanes.load(source, at))


@inner
def whiten(
    basis: Floats,
    k: int,
    penalty: float,
    weights: Floats,
    whitened: Floats,
    weighted: Floats,
    factors: Floats,
) -> float:
    """Fill in `whitened[k]`, given those before it, and return L[k, k].

    Here L L' = basis diag(weights) basis' + diag(penalties), and whitened = inverse(L) basis. So the ridge
    fit of z on the first k functions is the sum over j < k of whitened[j] <whitened[j], weights z>, and one
    pass serves every k. `weighted` and `factors` are scratch.
    """
    multiply(basis[k], weights, weighted)
    remainder = dot(basis[k], weighted)
    for j in range(k):
        factors[j] = dot(whitened[j], weighted)
        remainder -= factors[j] ** 2
    pivot = math.sqrt(max(remainder, 0.0) + penalty)
    width = len(weights)
    for at in range(0, width, lanes.WIDTH):
        values = lanes.load(basis, k * width + at)
        for j in range(k):
            values = values - factors[j] * lanes.load(whitened, j * width + at)
        lanes.store(whitened, k * width + at, values * (1 / pivot))
    return pivot


@inner
def sort_descending(order: Ints, values: Floats) -> None:
    """Sort positions by their values. Insertion is quickest, as the order changes little between calls."""
    for i in range(1, len(order)):
        row = order[i]
        at = i
        while at > 0 and values[order[at - 1]] < values[row]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = row
