"""The bandwidth of a pseudo-density.

Curves have no volume, so a set's size is the share that it holds of decoys: curves made from the pilot's,
but spread more widely.
"""

import math

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.split import SMALLEST_PILOT
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats, Ints
from confsets.scores.points.curves.metric import Metric
from confsets.scores.points.curves.metric_sums import log_kernel, log_sums

# Tuning takes every distance among this many rows, and from this many decoys to them.
TUNING_ROWS, _DECOYS = 250, 400
# Of the median distance between rows: the bandwidths to try, and the one to take with too few rows to tune.
_MULTIPLES = [2.0**-power for power in range(7)]
_UNTUNED = 0.25
# One order statistic is noisy, so shares are averaged over levels around 0.1.
_LEVELS = np.linspace(0.05, 0.15, 11)


def distances_apart(placed: Floats, metric: Metric) -> Floats:
    """Between rows, with each infinitely far from itself so that it is left out of its own sum."""
    distances = metric.distances(placed, placed)
    np.fill_diagonal(distances, np.inf)
    return distances


def untuned_bandwidth(distances: Floats) -> float:
    return _UNTUNED * _typical(distances)


def _typical(distances: Floats) -> float:
    finite = distances[np.isfinite(distances)]
    # Some metrics leave round-off between identical curves.
    apart = finite[finite > 1e-12 * min(finite.max(initial=0), 1)]
    return float(np.median(apart)) if len(apart) else 1.0


def smallest_bandwidth(pilot: Floats, metric: Metric, seed: int) -> tuple[float, pd.DataFrame | None]:
    """In the units of `metric.distances`, with the multiples of the median distance that were tried."""
    rng = np.random.default_rng(seed)
    placed = metric.place(pilot[rng.permutation(len(pilot))[:TUNING_ROWS]])
    between = distances_apart(placed, metric)
    if len(placed) < SMALLEST_PILOT:
        return untuned_bandwidth(between), None
    decoys, parents = _decoys(placed, rng)
    to_decoys = metric.distances(decoys, placed)
    # A fresh curve has no parent among the rows.
    np.put_along_axis(to_decoys, parents, np.inf, axis=1)
    typical, ranks = _typical(between), tuning_ranks(_LEVELS, len(placed)) - 1

    def log_share(multiple: float) -> float:
        levels = np.sort(log_sums(log_kernel(between, multiple * typical)))[ranks]
        held = log_sums(log_kernel(to_decoys, multiple * typical))[:, None] >= levels - 1e-9
        return math.log(max(held.mean(), 1 / held.size))

    multiple, tuning = smallest(
        "multiple_of_median_distance", _MULTIPLES, log_share, tolerance=0.04, patience=3
    )
    return multiple * typical, tuning.rename(columns={"volume": "decoy_share"})


def _decoys(rows: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Half are rows moved along the difference of two others, and half are two rows spliced.

    Splices keep to each column's own values, which metrics for counts and categories need.
    """
    m, d = rows.shape
    parents = rng.integers(m, size=(_DECOYS, 3))
    spliced = np.arange(_DECOYS) % 2 == 1
    parents[spliced, 2] = parents[spliced, 1]
    first, second, third = rows[parents.T]
    shares = rng.random((_DECOYS, 1))
    splices = np.where(np.arange(d) <= shares * (d - 1), first, second)
    return np.where(spliced[:, None], splices, first + shares * (second - third)), parents
