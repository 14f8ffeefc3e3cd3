"""Martingales that bet against p-values being independent and uniform, whenever that stops being so.

Under that hypothesis z = Phi^-1(1 - p) is standard normal. A bet multiplies its capital by the likelihood
ratio of z under another normal law. Each row moves a little of a reserve into every bet, so the total is a
mixture over the time of the change, as in the Shiryaev-Roberts procedure (Shiryaev, 1963).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved

# Each bet's mean and standard deviation of z: small, moderate and large shifts, then changes of spread.
# After a large shift the ranks crowd into one tail, so their spread narrows. Chosen by simulated delays.
_MEANS = np.array([0.35, 1.0, 2.0, -0.35, -1.0, -2.0, 0.0, 0.0])
_SPREADS = np.array([1.0, 0.75, 0.6, 1.0, 0.75, 0.6, 1.6, 0.55])
DIRECTIONS = ("up", "up", "up", "down", "down", "down", "wider", "narrower")
# After t rows the reserve is (1 + t / 30)^-1/2: enough is staked early, and a late change still finds some.
_EARLY_ROWS = 30
# Capping capital keeps it finite, and can only make a false alarm rarer.
_LARGEST = 1e250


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
        shape = (len(reserve), len(_MEANS))
        return cls(0, reserve, np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64))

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
    held: list[Any] = [part.copy() for part in (before.reserve, before.capital, before.best, before.since)]
    martingale, since = np.empty(z.shape), np.empty(z.shape, np.int64)
    _bet(z, before.n, *held, martingale, since)
    return Watched(martingale.reshape(p.shape), since.reshape(p.shape), Watch(before.n + len(p), *held))


@kernel()
def _bet(
    z: Floats,
    done: int,
    reserve: Floats,
    capital: Floats,
    best: Floats,
    since: Ints,
    martingale: Floats,
    likeliest: Ints,
) -> None:
    for row in range(len(z)):
        t = done + row
        share = 1 - math.sqrt((_EARLY_ROWS + t) / (_EARLY_ROWS + t + 1))
        for series in range(z.shape[1]):
            stake = reserve[series] * share / len(_MEANS)
            reserve[series] *= 1 - share
            total, leader = reserve[series], 0
            for bet in range(len(_MEANS)):
                shifted = (z[row, series] - _MEANS[bet]) / _SPREADS[bet]
                gain = math.exp((z[row, series] ** 2 - shifted**2) / 2) / _SPREADS[bet]
                if best[series, bet] < stake:
                    best[series, bet], since[series, bet] = stake, t
                best[series, bet] = min(best[series, bet] * gain, _LARGEST)
                capital[series, bet] = min((capital[series, bet] + stake) * gain, _LARGEST)
                total += capital[series, bet]
                if capital[series, bet] > capital[series, leader]:
                    leader = bet
            martingale[row, series], likeliest[row, series] = total, since[series, leader]
