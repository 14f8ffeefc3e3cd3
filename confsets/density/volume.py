"""The "volume" bandwidth: the one whose conformal set on the pilot is smallest (Lei, Robins and
Wasserman, 2013)."""

import math

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import inverse_of, sample_scales
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats
from confsets.density import KERNELS
from confsets.density.likelihood import scott
from confsets.density.ranker import Density
from confsets.geometry.sampling import Gauge
from confsets.geometry.tree import build_tree

# One order statistic of a small pilot is noisy, so volumes are averaged over the usual levels.
_LEVELS = np.linspace(0.05, 0.25, 11)
_MULTIPLES = 2 ** np.arange(2, -20, -0.5)


def smallest_bandwidth(pilot: Floats, n: int, kernel: str, seed: int) -> tuple[Floats, pd.DataFrame]:
    """The bandwidth for a density of n rows, and the volumes tried."""
    m, d = pilot.shape
    scales = sample_scales(pilot)
    deviation, step = scales.deviation, scales.step
    lower, upper = np.quantile(pilot, [0.25, 0.75], axis=0)
    # Heavy tails inflate one column's deviation at random, which would distort the kernel's shape.
    spread = np.where(upper > lower, np.minimum(deviation, 1.5 * (upper - lower)), deviation)
    varied = deviation > 0
    if not varied.any():
        return deviation, smallest("multiple", [1.0], lambda multiple: -math.inf)[1]
    rows, reference = np.ascontiguousarray(pilot[:, varied]), spread[varied] * scott(m, d)
    tree, gauge = build_tree(rows, inverse_of(reference)), Gauge(seed)
    ranks = tuning_ranks(_LEVELS, m) - 1

    def log_volume(multiple: float) -> float:
        bandwidth = np.maximum(multiple * reference, step[varied])
        sums = KERNELS[kernel](rows, bandwidth, tree)
        levels = np.sort(sums.own)[ranks]
        if math.isinf(sums.reach(levels[0])):
            return math.inf
        field = Density(sums, bandwidth).above(levels[len(levels) // 2])
        return gauge.log_volume(
            field, lambda points: np.searchsorted(levels, sums.at(points), "right") / len(levels)
        )

    def handicap(multiple: float) -> float:
        """A small pilot can favour a narrow kernel by luck, so one below Scott's must win by a little."""
        return np.clip(math.log2(multiple), -3, 0) ** 2 / m

    floored = (_MULTIPLES[:, None] * reference <= step[varied]).all(axis=1)
    multiples = _MULTIPLES[: len(_MULTIPLES) - np.count_nonzero(floored) + 1]
    multiple, tuning = smallest("multiple", multiples.tolist(), log_volume, patience=4, handicap=handicap)
    return np.maximum(multiple * spread * scott(n, d), step), tuning
