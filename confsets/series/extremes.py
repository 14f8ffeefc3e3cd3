"""Martingales that bet on a few cells being more extreme than all the ordinary ones.

Suppose that k - 1 of the first t - 1 cells of a column are of an extreme kind, such as a wild code or a rare
category, and that such cells now come at the rate r. Then the t-th p-value has about the density

    1 - r + r (t / k) 1{p < k / t},

by which a bet multiplies its capital. A bet is held for each k of a grid, and what a hit wins moves towards
the next k, since there is then one more extreme cell. Moving capital keeps the total, so it is a martingale.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal import frozen as betting
from confsets.conformal import martingale
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.series import frozen

# A small p-value is a high cell, and a large one a low cell.
TAILS = ("up", "down")


@saved("extremes")
@dataclass(frozen=True, eq=False)
class Extremes:
    """One martingale for each column, after n rows."""

    n: int
    reserve: Floats
    # (columns, tails, rates, counts)
    capital: Floats

    @classmethod
    def start(cls, weights: Floats) -> "Extremes":
        shape = (len(weights), len(TAILS), len(frozen.EXTREME_RATES), len(frozen.EXTREME_COUNTS))
        return cls(n=0, reserve=weights, capital=np.zeros(shape))

    @property
    def martingale(self) -> Floats:
        return self.reserve + self.capital.sum(axis=(1, 2, 3))

    def leading(self, column: int) -> tuple[str, int]:
        """The tail of a column's most successful bet, and how many cells it takes to be extreme."""
        capital = self.capital[column].sum(axis=1)
        tail, rung = np.unravel_index(capital.argmax(), capital.shape)
        return TAILS[tail], int(frozen.EXTREME_COUNTS[rung])

    def after(self, p: Floats) -> tuple[Floats, "Extremes"]:
        """Given p-values, (rows, columns): the largest martingale after each row, and the bets after all."""
        later = Extremes(n=self.n + len(p), reserve=self.reserve.copy(), capital=self.capital.copy())
        return _bet(p, self.n, later.reserve, later.capital), later


@kernel()
def _bet(p: Floats, done: int, reserve: Floats, capital: Floats) -> Floats:
    counts = frozen.EXTREME_COUNTS
    largest = np.zeros(len(p))
    # A hit adds one to k, so the share that moves on is one over the distance to the next k.
    onward = np.zeros(len(counts))
    onward[:-1] = 1 / (counts[1:] - counts[:-1])
    for row in range(len(p)):
        t = done + row + 1
        share = martingale.staked_share(t - 1, frozen.EXTREME_EARLY_ROWS)
        for column in range(p.shape[1]):
            stake = reserve[column] * share / len(TAILS)
            reserve[column] *= 1 - share
            total = reserve[column]
            for tail in range(len(TAILS)):
                rank = t * (1 - p[row, column] if tail else p[row, column])
                for at, rate in enumerate(frozen.EXTREME_RATES):
                    arriving = 0.0
                    for rung in range(len(counts)):
                        held = capital[column, tail, at, rung]
                        held += stake * frozen.RATE_SHARES[at] * frozen.COUNT_SHARES[rung]
                        won = held * rate * max(t / counts[rung], 1) if rank < counts[rung] else 0.0
                        held = min(
                            held * (1 - rate) + won * (1 - onward[rung]) + arriving, betting.LARGEST_CAPITAL
                        )
                        arriving = won * onward[rung]
                        capital[column, tail, at, rung] = held
                        total += held
            largest[row] = max(largest[row], total)
    return largest
