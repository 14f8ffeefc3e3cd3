"""From the rows' signed scores to how strange each is, and to whether the candidate is kept.

A room holds arrays that are allocated once, and that the compiled loops then overwrite for each candidate.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.unsplit import density, frozen, regimes, ridge

# What makes a row strange: a score far from zero, a high one, a low one, or one that few others are near.
SIDES = ("both", "upper", "lower", "density")
BOTH, UPPER, LOWER, DENSITY = range(len(SIDES))


class RankingRoom(NamedTuple):
    """Room for ranking one augmented sample."""

    strangeness: Floats
    # For each side, the data's rows from the strangest down, as they were for the last candidate.
    orders: Ints
    densities: density.Densities

    @classmethod
    def empty(cls, n: int) -> "RankingRoom":
        return cls(
            strangeness=np.zeros(ridge.padded(n + 1)),
            orders=np.tile(np.arange(n), (len(SIDES), 1)),
            densities=density.Densities.empty(n),
        )


@ridge.inner
def measure_strangeness(scores: Floats, n: int, side: int, ranking: RankingRoom, strangeness: Floats) -> None:
    """Fill in `strangeness`. The candidate's, at position n, is lowered so that ties count in its favour."""
    if side == DENSITY:
        density.measure_unlikeliness(scores, n, ranking.densities, strangeness)
    else:
        for i in range(n + 1):
            if side == BOTH or scores[i] == regimes.LACKS_WHOLENESS:
                strangeness[i] = abs(scores[i])
            else:
                strangeness[i] = scores[i] if side == UPPER else -scores[i]
    strangeness[n] -= frozen.TIE * (1 + abs(strangeness[n]))


@ridge.inner
def margin(scores: Floats, side: int, weights: Floats, required: float, ranking: RankingRoom) -> float:
    """How much stranger the candidate could be and still be kept; negative if it is not kept.

    It is kept if the rows that are at least as strange weigh more than `required`.
    """
    n = len(weights)
    strangeness = ranking.strangeness
    measure_strangeness(scores, n, side, ranking, strangeness)
    order = ranking.orders[side]
    ridge.sort_descending(order, strangeness)
    weight = 0.0
    for row in order:
        weight += weights[row]
        if weight > required:
            return strangeness[row] - strangeness[n]
    return -math.inf
