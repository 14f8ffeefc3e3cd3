"""From the rows' signed scores to how strange each is, and to whether the candidate is kept."""

import math
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.unsplit import frozen, regimes, ridge

# What makes a row strange: a score far from zero, a high one, a low one, or one that few others are near.
SIDES = ("both", "upper", "lower", "density")
BOTH, UPPER, LOWER, DENSITY = range(len(SIDES))


class Ranking(NamedTuple):
    """Room for ranking one augmented sample."""

    strangeness: Floats
    # For each side, the data's rows from the strangest down, as they were for the last candidate.
    orders: Ints

    @classmethod
    def empty(cls, n: int) -> "Ranking":
        return cls(strangeness=np.zeros(ridge.padded(n + 1)), orders=np.tile(np.arange(n), (len(SIDES), 1)))


@ridge.inner
def measure_strangeness(scores: Floats, n: int, side: int, strangeness: Floats) -> None:
    """Fill in `strangeness`. The candidate's, at position n, is lowered so that ties count in its favour."""
    for i in range(n + 1):
        if side == UPPER or scores[i] == regimes.LACKS_WHOLENESS:
            strangeness[i] = scores[i]
        elif side == LOWER:
            strangeness[i] = -scores[i]
        else:
            strangeness[i] = abs(scores[i])
    strangeness[n] -= frozen.TIE * (1 + abs(strangeness[n]))


@ridge.inner
def margin(scores: Floats, side: int, weights: Floats, required: float, ranking: Ranking) -> float:
    """How much stranger the candidate could be and still be kept; negative if it is not kept.

    It is kept if the rows that are at least as strange weigh more than `required`.
    """
    n = len(weights)
    strangeness = ranking.strangeness
    measure_strangeness(scores, n, side, strangeness)
    order = ranking.orders[side]
    _sort_descending(order, strangeness)
    weight = 0.0
    for row in order:
        weight += weights[row]
        if weight > required:
            return strangeness[row] - strangeness[n]
    return -math.inf


@ridge.inner
def _sort_descending(order: Ints, values: Floats) -> None:
    """By insertion, which is quickest here because the order changes little between candidates."""
    for i in range(1, len(order)):
        row = order[i]
        at = i
        while at > 0 and values[order[at - 1]] < values[row]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = row
