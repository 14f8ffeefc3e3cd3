"""Products of Chebyshev polynomials in up to three variables.

`unit` has a row for each variable, with values in [-1, 1], and `degrees` has three for each product.
"""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

_BLOCK = 128


@kernel()
def _polynomials(unit: Floats, start: int, size: int, table: Floats) -> None:
    """Fill (variable, degree, point). Degree 0 is left as it is, at 1."""
    for axis in range(len(unit)):
        for i in range(size):
            table[axis, 1, i] = unit[axis, start + i]
        for k in range(2, table.shape[1]):
            new, first, last, before = table[axis, k], table[axis, 1], table[axis, k - 1], table[axis, k - 2]
            for i in range(size):
                new[i] = 2 * first[i] * last[i] - before[i]


@kernel()
def add_products(unit: Floats, degrees: Ints, weights: Floats, targets: Ints, out: Floats) -> None:
    """Add each product, times its weight, to its target row of `out`. Equal points get equal sums."""
    table = np.ones((3, degrees.max() + 2, _BLOCK))
    for start in range(0, unit.shape[1], _BLOCK):
        size = min(_BLOCK, unit.shape[1] - start)
        _polynomials(unit, start, size, table)
        for term in range(len(degrees)):
            a, b, c = table[0, degrees[term, 0]], table[1, degrees[term, 1]], table[2, degrees[term, 2]]
            sums, weight = out[targets[term], start : start + size], weights[term]
            for i in range(size):
                sums[i] += weight * a[i] * b[i] * c[i]
