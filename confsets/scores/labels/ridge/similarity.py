"""The kernels of ridge regression, and the derivatives by which "auto" tunes them.

k(x, z) = 1 + a u + b g + c g^8, where u = exp(-r |x - z|_1) and g = exp(-s |x - z|_2^2). The Laplace term u
suits thresholds and columns that act one by one; g suits smooth boundaries, and g^8 close copies of a row.
A kernel's `shape` is the array (a, b, c, r, s).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.core.jit import kernel


class Kernel(NamedTuple):
    shape: Floats
    penalty: float
    place: Callable[[Floats], Floats] = np.array  # rows in the coordinates in which distances are measured

    @property
    def diagonal(self) -> float:
        """A row's similarity to itself, plus the penalty."""
        return float(1 + self.shape[:3].sum() + self.penalty)


@kernel(inline="always")
def _fill_tile(rows: Floats, first: int, tile: Floats) -> None:
    for lane in range(min(lanes.WIDTH, len(rows) - first)):
        for f in range(len(tile)):
            tile[f, lane] = rows[first + lane, f]


@kernel(inline="always")
def _terms(tile: Floats, rows: Floats, i: int, shape: Floats) -> Any:
    """a u, b g and c g^8 between row i and each row of a tile."""
    zero = lengths = squares = lanes.full(0.0)
    for f in range(len(tile)):
        gap = lanes.load(tile, f * lanes.WIDTH) - rows[i, f]
        lengths = lengths + lanes.maximum(gap, zero - gap)
        squares = squares + gap * gap
    wide = narrow = lanes.exp(squares * -shape[4])
    narrow = lanes.maximum(narrow, lanes.full(1e-30))  # so that no subnormal slows the processor
    for _ in range(3):
        narrow = narrow * narrow
    return lanes.exp(lengths * -shape[3]) * shape[0], wide * shape[1], narrow * shape[2]


@kernel()
def similarities(new: Floats, rows: Floats, shape: Floats, triangular: bool) -> Floats:
    """k(new, rows), in a table with a spare row of zeros and at least one spare column.

    If `triangular`, the new rows are the last of `rows`, and each is compared only with those before it.
    """
    width = (len(rows) // lanes.WIDTH + 1) * lanes.WIDTH
    k = np.zeros((len(new) + 1, width))
    tile = np.zeros((new.shape[1], lanes.WIDTH))
    for first in range(0, len(rows), lanes.WIDTH):
        _fill_tile(rows, first, tile)
        for i in range(max(first - len(rows) + len(new), 0) if triangular else 0, len(new)):
            laplace, wide, narrow = _terms(tile, new, i, shape)
            lanes.store(k, i * width + first, laplace + wide + narrow + 1.0)
    return k


@kernel()
def slopes(rows: Floats, shape: Floats, weights: Floats) -> Floats:
    """The derivatives of the sum over j < i of weights[i, j] k(row i, row j).

    They are with respect to the logarithms of a, b and c, and then of a factor on each column.
    """
    d = rows.shape[1]
    width = lanes.WIDTH
    sums = np.zeros((3 + d, width))
    tile = np.zeros((d, width))
    below = np.zeros(width)
    for first in range(0, len(rows), width):
        _fill_tile(rows, first, tile)
        for i in range(first + 1, len(rows)):
            for lane in range(width):
                below[lane] = weights[i, first + lane] if first + lane < i else 0.0
            weight = lanes.load(below, 0)
            laplace, wide, narrow = _terms(tile, rows, i, shape)
            for at, term in enumerate((laplace, wide, narrow)):
                lanes.store(sums, at * width, lanes.load(sums, at * width) + weight * term)
            linear = weight * laplace * shape[3]
            square = weight * (wide + narrow * 8.0) * (2 * shape[4])
            for f in range(d):
                gap = lanes.load(tile, f * width) - rows[i, f]
                at = (3 + f) * width
                gap = lanes.maximum(gap, lanes.full(0.0) - gap)
                lanes.store(sums, at, lanes.load(sums, at) - gap * (linear + gap * square))
    total = np.zeros(3 + d)
    for at in range(3 + d):
        total[at] = lanes.total(lanes.load(sums, at * width))
    return total
