"""For a smallest set: how unlikely each row's score is, under a density of the augmented sample's scores.

The density is Student's t, unless kernel estimates fit the scores clearly better, as they do when the
residuals are lopsided or fall into groups. Each row's kernel estimate leaves that row out.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.regression.unsplit import frozen, outliers, ridge

# Student's t, and then the kernel estimates from the widest down.
_DENSITIES = 4
_FREEDOM = frozen.DENSITY_FREEDOM
_LOG_T_CONSTANT = (
    math.lgamma((_FREEDOM + 1) / 2) - math.lgamma(_FREEDOM / 2) - math.log(math.pi * _FREEDOM) / 2
)
# Above minus the log of any density within the kernels' reach.
_BEYOND_REACH = 1e3


class Densities(NamedTuple):
    """Room for the densities of one augmented sample."""

    centres: Floats
    in_reach: Floats  # 1 for each row that is a kernel
    logs: Floats  # (densities, width): the log density at each row
    weights: Floats

    @classmethod
    def empty(cls, n: int) -> "Densities":
        width = ridge.padded(n + 1)
        return cls(
            centres=np.zeros(width),
            in_reach=np.zeros(width),
            logs=np.zeros((_DENSITIES, width)),
            weights=np.zeros(_DENSITIES),
        )


@ridge.inner
def _log_densities(row: int, n_kernels: float, spread: float, room: Densities) -> None:
    """Fill in `logs[:, row]`. Student's t takes the place of the row's own kernel, so no estimate is zero."""
    score = room.centres[row]
    log_t = (
        _LOG_T_CONSTANT - math.log(spread) - (_FREEDOM + 1) / 2 * math.log1p((score / spread) ** 2 / _FREEDOM)
    )
    room.logs[0, row] = log_t
    wide = lanes.full(0.0)
    middle = lanes.full(0.0)
    narrow = lanes.full(0.0)
    room.in_reach[row] = 0.0
    for at in range(0, len(room.centres), lanes.WIDTH):
        distance = (lanes.load(room.centres, at) - score) * (1 / frozen.WIDEST_BANDWIDTH)
        # Halving the bandwidth raises a normal kernel to the fourth power. The floor avoids slow subnormals.
        kernel = lanes.exp(lanes.maximum(-0.5 * distance * distance, lanes.full(-40.0)))
        kernel = kernel * lanes.load(room.in_reach, at)
        wide = wide + kernel
        kernel = (kernel * kernel) * (kernel * kernel)
        middle = middle + kernel
        narrow = narrow + (kernel * kernel) * (kernel * kernel)
    room.in_reach[row] = 1.0
    height = 1 / (math.sqrt(2 * math.pi) * frozen.WIDEST_BANDWIDTH)
    own = math.exp(log_t)
    room.logs[1, row] = math.log((own + height * lanes.total(wide)) / n_kernels)
    room.logs[2, row] = math.log((own + 2 * height * lanes.total(middle)) / n_kernels)
    room.logs[3, row] = math.log((own + 4 * height * lanes.total(narrow)) / n_kernels)


@ridge.inner
def measure_unlikeliness(scores: Floats, n: int, room: Densities, strangeness: Floats) -> None:
    """Fill in `strangeness`: minus the log densities, averaged by their tempered likelihoods."""
    for i in range(n + 1):
        room.in_reach[i] = abs(scores[i]) < frozen.KERNEL_REACH
        room.centres[i] = scores[i] * room.in_reach[i]
        strangeness[i] = _BEYOND_REACH + abs(scores[i])
    n_kernels = ridge.dot(room.in_reach, room.in_reach)
    if n_kernels == 0:
        return
    spread = outliers.typical_size(room.centres, room.in_reach)
    for i in range(n + 1):
        if room.in_reach[i]:
            _log_densities(i, n_kernels, spread, room)
    best = -math.inf
    for k in range(_DENSITIES):
        room.weights[k] = ridge.dot(room.logs[k], room.in_reach) - (k > 0) * frozen.KERNEL_HANDICAP
        best = max(best, room.weights[k])
    total = 0.0
    for k in range(_DENSITIES):
        room.weights[k] = math.exp(frozen.TEMPERING * (room.weights[k] - best))
        total += room.weights[k]
    for i in range(n + 1):
        if room.in_reach[i]:
            strangeness[i] = 0.0
            for k in range(_DENSITIES):
                strangeness[i] -= room.weights[k] / total * room.logs[k, i]
