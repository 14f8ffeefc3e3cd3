"""Cholesky's factorisation of a cell's kernel matrix, K = L L'.

On a few hundred rows this takes a fraction of LAPACK's time, and scipy's LAPACK holds the GIL. The speed
target of `classify` rests on it.
"""

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.scores.labels.ridge.similarity import Kernel, similarities


def inverse_factor(kernel: Kernel, rows: Floats) -> Floats:
    """L^-1."""
    n, k = len(rows), similarities(rows, rows, kernel.shape, True)
    return _eliminate(k, kernel.diagonal, np.eye(n), True)[:n, k.shape[1] :][:, :n]


def solve(kernel: Kernel, rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The transpose of K^-1 Y, and each row's error in Y when it is fitted from the rows before it alone."""
    (n, m), k = targets.shape, similarities(rows, rows, kernel.shape, True)
    table = _eliminate(k, kernel.diagonal, targets, False)
    halfway = table[:n, k.shape[1] :][:, :m]  # L^-1 Y: those errors, each over its standard deviation
    return _back_substitute(table, halfway.T.copy()), halfway * table.diagonal()[:n, None]


@kernel()
def _eliminate(k: Floats, diagonal: float, right: Floats, triangular: bool) -> Floats:
    """[L' | L^-1 right], from K's strict lower triangle in `k`. Below L' is scratch, and around it padding.

    Four rows at a time take off their multiples of the finished rows, so that arithmetic outweighs loads.
    """
    n, left, lane = len(right), k.shape[1], lanes.WIDTH
    width = left + (right.shape[1] // lane + 1) * lane
    table = np.zeros(((n + 3) // 4 * 4, width))
    for i in range(len(table)):
        table[i, i] = diagonal
        for j in range(i if i < n else 0):
            table[j, i] = k[i, j]
        for j in range(right.shape[1] if i < n else 0):
            table[i, left + j] = right[i, j]
    for i in range(0, len(table), 4):
        tiles = range(i // lane * lane, min(left + i + 4, width) if triangular else width, lane)
        for first in tiles:
            at = i * width + first
            a, b = lanes.load(table, at), lanes.load(table, at + width)
            c, d = lanes.load(table, at + 2 * width), lanes.load(table, at + 3 * width)
            for j in range(max(first - left, 0) if triangular else 0, i):
                done = lanes.load(table, j * width + first)
                a, b = a - done * table[j, i], b - done * table[j, i + 1]
                c, d = c - done * table[j, i + 2], d - done * table[j, i + 3]
            for offset, values in enumerate((a, b, c, d)):
                lanes.store(table, at + offset * width, values)
        for row in range(i, i + 4):
            pivot = table[row, row]
            for j in range(i, row):
                pivot -= table[j, row] ** 2
            for first in tiles:
                a = lanes.load(table, row * width + first)
                for j in range(i, row):
                    a = a - lanes.load(table, j * width + first) * table[j, row]
                lanes.store(table, row * width + first, a * (1 / np.sqrt(pivot)))
    return table


@kernel(fastmath={"reassoc", "contract"})
def _back_substitute(table: Floats, columns: Floats) -> Floats:
    n = columns.shape[1]
    for i in range(n - 1, -1, -1):
        for c in range(len(columns)):
            total = columns[c, i]
            for j in range(np.uint64(i + 1), np.uint64(n)):
                total -= table[i, j] * columns[c, j]
            columns[c, i] = total / table[i, i]
    return columns
