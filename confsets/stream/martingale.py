"""A martingale that bets against p-values being independent and uniform, whenever that stops being so."""

import numpy as np

from confsets.core.arrays import Floats

# Each bet multiplies its capital by a density, power * q ** (power - 1), where q is p or 1 - p.
_POWERS = np.array([0.15, 0.3, 0.5, 0.7, 0.85, 0.3, 0.6, 0.85])
_ON_SMALL_P = np.arange(8) < 5
NO_CAPITAL = np.full(len(_POWERS), -np.inf)
LARGEST = 1e300


def _reserve(steps: np.ndarray) -> Floats:
    """The capital not yet staked. It shrinks slowly, so that a late change still finds some."""
    return (1 + steps / 200) ** -0.5


def bet(p: Floats, done: int, log_capital: Floats) -> tuple[Floats, Floats]:
    """The martingale after each p-value, and each bet's log capital at the end, after `done` earlier steps.

    Each step moves a little of the reserve into every bet, so the whole is a mixture over change points.
    """
    q = np.where(_ON_SMALL_P, p[:, None], 1 - p[:, None]).clip(min=1e-300)
    log_gains = np.log(_POWERS) + (_POWERS - 1) * np.log(q)
    growth = np.cumsum(np.vstack([np.zeros(len(_POWERS)), log_gains]), axis=0)
    reserve = _reserve(np.arange(done, done + len(p) + 1))
    stakes = np.log(-np.diff(reserve) / len(_POWERS))[:, None]
    capital = growth + np.logaddexp.accumulate(np.vstack([log_capital, stakes - growth[:-1]]), axis=0)
    staked = np.exp(capital[1:].clip(max=np.log(LARGEST))).sum(axis=1)
    return np.minimum(reserve[1:] + staked, LARGEST), capital[-1]
