"""Martingales that bet against p-values being independent and uniform, whenever that stops being so.

Under that hypothesis z = Phi^-1(1 - p) is standard normal. A bet multiplies its capital by the likelihood
ratio of z under another normal law. Each row moves a little of a reserve into every bet, so the total is a
mixture over the time of the change, as in the Shiryaev-Roberts procedure (Shiryaev, 1963).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from confsets.conformal import frozen
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.record import saved

# What each of the bets in `frozen.py` stands for.
DIRECTIONS = ("up", "up", "up", "down", "down", "down", "wider", "narrower")


@saved("watch")
@dataclass(frozen=True, eq=False)
class Watch:
    """One martingale for each of several series of p-values, after n rows. The tables have a column a bet."""

    n: int
    reserve: Floats
    capital: Floats
    # What the best single row's stake has grown to, and that row, counted from 0.
    best: Floats
    since: Ints

    @classmethod
    def start(cls, weights: Any = 1.0) -> "Watch":
        """Martingales that start at these values."""
        reserve = np.array(weights, dtype=float, ndmin=1)
        shape = (len(reserve), len(DIRECTIONS))
        return cls(
            n=0,
            reserve=reserve,
            capital=np.zeros(shape),
            best=np.zeros(shape),
            since=np.zeros(shape, np.int64),
        )

    @property
    def martingale(self) -> Floats:
        return self.reserve + self.capital.sum(axis=1)

    @property
    def leading(self) -> Ints:
        """Each series' most successful bet."""
        return self.capital.argmax(axis=1)


class Watched(NamedTuple):
    """After each row: the martingale, and the likeliest first changed row, counted from the watch's start."""

    martingale: Floats
    since: Ints
    watch: Watch


def watch(p: Floats, before: Watch) -> Watched:
    """Bet on further p-values: a vector, or a column for each series. A row's cost does not grow."""
    from scipy.special import ndtri

    series = len(before.reserve)
    z = np.array(-ndtri(p.clip(1e-16, 1 - 1e-16)).reshape(len(p), series), order="C")
    bets = _Bets(
        reserve=before.reserve.copy(),
        capital=before.capital.copy(),
        best=before.best.copy(),
        since=before.since.copy(),
    )
    martingale, since = _bet(z, before.n, bets)
    after = Watch(n=before.n + len(p), **bets._asdict())
    return Watched(martingale=martingale.reshape(p.shape), since=since.reshape(p.shape), watch=after)


class _Bets(NamedTuple):
    """The arrays of a `Watch`, for a kernel to change."""

    reserve: Floats
    capital: Floats
    best: Floats
    since: Ints


@step
def staked_share(rows: int, early_rows: int) -> float:
    """The share of the reserve that the next row stakes, if it is (1 + rows / early_rows)^-1/2 so far."""
    return 1 - math.sqrt((early_rows + rows) / (early_rows + rows + 1))


@kernel()
def _bet(z: Floats, done: int, bets: _Bets) -> tuple[Floats, Ints]:
    """For each row and series: the martingale, and the row from which its leading bet gained most."""
    reserve, capital, best, since = bets
    martingale = np.empty(z.shape)
    likeliest = np.empty(z.shape, np.int64)
    for row in range(len(z)):
        share = staked_share(done + row, frozen.EARLY_ROWS)
        for series in range(z.shape[1]):
            stake = reserve[series] * share / len(DIRECTIONS)
            reserve[series] *= 1 - share
            total = reserve[series]
            leader = 0
            for bet in range(len(DIRECTIONS)):
                shifted = (z[row, series] - frozen.BET_MEANS[bet]) / frozen.BET_SPREADS[bet]
                gain = math.exp((z[row, series] ** 2 - shifted**2) / 2) / frozen.BET_SPREADS[bet]
                if best[series, bet] < stake:
                    best[series, bet] = stake
                    since[series, bet] = done + row
                best[series, bet] = min(best[series, bet] * gain, frozen.LARGEST_CAPITAL)
                capital[series, bet] = min((capital[series, bet] + stake) * gain, frozen.LARGEST_CAPITAL)
                total += capital[series, bet]
                if capital[series, bet] > capital[series, leader]:
                    leader = bet
            martingale[row, series] = total
            likeliest[row, series] = since[series, leader]
    return martingale, likeliest
