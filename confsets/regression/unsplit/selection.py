"""Forward selection of a few columns, for wide tables in which most columns are noise.

It reads the responses, so unlike the other bases this one is built anew for each candidate.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats
from confsets.regression.unsplit import bases, frozen, ridge

# A later column must do better than an earlier one by this share of the responses' sum of squares, so that
# round-off, which depends on the order of the rows, never decides between two that are equally good.
_TIE = 1e-11


class SelectionRoom(NamedTuple):
    """The arrays that selection overwrites for each candidate.

    The caller fills in `response` and `weights`.
    """

    response: Floats
    weights: Floats
    basis: Floats  # a constant, and then the columns in the order of their selection
    whitened: Floats
    # For each column, once those selected are regressed out: its product with the response, and with itself.
    products: Floats
    squares: Floats
    weighted: Floats
    factors: Floats

    @classmethod
    def empty(cls, covariates: bases.Covariates) -> "SelectionRoom":
        p, n = covariates.columns.shape
        width = ridge.padded(n + 1)
        size = covariates.selected_sizes.max(initial=1)
        return cls(
            response=np.zeros(width),
            weights=np.zeros(width),
            basis=np.zeros((size, width)),
            whitened=np.zeros((size, width)),
            products=np.zeros(p),
            squares=np.zeros(p),
            weighted=np.zeros(width),
            factors=np.zeros(size),
        )


@ridge.inner
def select_columns(columns: Floats, present: Floats, room: SelectionRoom) -> None:
    """Fill in `basis`, each time with the column that most lowers the penalised sum of squares."""
    penalty = 1 / frozen.SELECTED_VARIANCE
    for j in range(len(columns)):
        ridge.multiply(columns[j], room.weights, room.weighted)
        room.products[j] = ridge.dot(room.weighted, room.response)
        room.squares[j] = ridge.dot(room.weighted, columns[j])
    ridge.multiply(room.response, room.weights, room.weighted)
    total = ridge.dot(room.weighted, room.response)
    ridge.copy(present, room.basis[0])
    for k in range(len(room.basis) - 1):
        own_penalty = penalty if k > 0 else 0.0
        ridge.whiten(room.basis, k, own_penalty, room.weights, room.whitened, room.weighted, room.factors)
        ridge.multiply(room.whitened[k], room.weights, room.weighted)
        coefficient = ridge.dot(room.weighted, room.response)
        if k == 0:
            total = max(total - coefficient**2, 0.0)
        best = 0
        best_gain = -math.inf
        for j in range(len(columns)):
            if room.squares[j] == math.inf:  # selected already
                continue
            overlap = ridge.dot(room.weighted, columns[j])
            room.products[j] -= coefficient * overlap
            room.squares[j] -= overlap**2
            gain = room.products[j] ** 2 / (max(room.squares[j], 0.0) + penalty)
            if gain > best_gain + _TIE * total:
                best = j
                best_gain = gain
        room.squares[best] = math.inf
        ridge.copy(columns[best], room.basis[k + 1])
