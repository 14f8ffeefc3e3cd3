"""The bandwidth of a pseudo-density.

Curves have no volume, so a set's size is the share that it holds of decoys: curves made from the pilot's,
but spread more widely.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.split import SMALLEST_PILOT
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats, Ints
from confsets.scores.points.curves import frozen
from confsets.scores.points.curves.metric import Metric
from confsets.scores.points.curves.metric_sums import log_kernel, log_sums


@dataclass(frozen=True)
class DecoySettings:
    """How the bandwidth is searched for. Results store the bandwidth, so these are free to change."""

    # Tuning takes every distance among `most_rows`, and from `decoys` to them. It needs `fewest_rows`.
    fewest_rows: int
    most_rows: int
    decoys: int
    # Of the median distance between rows, widest first.
    multiples: tuple[float, ...]
    # One order statistic is noisy, so shares are averaged over these values of alpha.
    alphas: tuple[float, ...]
    # The widest multiple within `tolerance` of the least log share wins; `patience` failures end the search.
    tolerance: float
    patience: int


SETTINGS = DecoySettings(
    fewest_rows=SMALLEST_PILOT,
    most_rows=250,
    decoys=400,
    multiples=tuple(2.0**-power for power in range(7)),
    alphas=tuple(np.linspace(0.05, 0.15, 11)),
    tolerance=0.04,
    patience=3,
)


def distances_apart(placed: Floats, metric: Metric) -> Floats:
    """Between rows, with each infinitely far from itself so that it is left out of its own sum."""
    distances = metric.distances(placed, placed)
    np.fill_diagonal(distances, np.inf)
    return distances


def untuned_bandwidth(distances: Floats) -> float:
    return frozen.UNTUNED_MULTIPLE * _median_distance(distances)


def _median_distance(distances: Floats) -> float:
    finite = distances[np.isfinite(distances)]
    # Some metrics leave round-off between identical curves.
    apart = finite[finite > frozen.ROUND_OFF * min(finite.max(initial=0), 1)]
    return float(np.median(apart)) if len(apart) else 1.0


def smallest_bandwidth(
    pilot: Floats, metric: Metric, seed: int, settings: DecoySettings
) -> tuple[float, pd.DataFrame | None]:
    """In the units of `metric.distances`, with the multiples of the median distance that were tried."""
    rng = np.random.default_rng(seed)
    placed = metric.place(pilot[rng.permutation(len(pilot))[: settings.most_rows]])
    between = distances_apart(placed, metric)
    if len(placed) < settings.fewest_rows:
        return untuned_bandwidth(between), None
    decoys, parents = _decoys(placed, settings.decoys, rng)
    to_decoys = metric.distances(decoys, placed)
    # A fresh curve has no parent among the rows.
    np.put_along_axis(to_decoys, parents, np.inf, axis=1)
    median_distance = _median_distance(between)
    ranks = tuning_ranks(np.array(settings.alphas), len(placed)) - 1

    def log_share(multiple: float) -> float:
        levels = np.sort(log_sums(log_kernel(between, multiple * median_distance)))[ranks]
        held = log_sums(log_kernel(to_decoys, multiple * median_distance))[:, None] >= levels - 1e-9
        return math.log(max(held.mean(), 1 / held.size))

    multiple, tuning = smallest(
        "multiple_of_median_distance",
        settings.multiples,
        log_share,
        tolerance=settings.tolerance,
        patience=settings.patience,
    )
    return multiple * median_distance, tuning.rename(columns={"volume": "decoy_share"})


def _decoys(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """The decoys, and the three rows that each was made from.

    Half are rows moved along the difference of two others, and half are two rows spliced.
    Splices keep to each column's own values, which metrics for counts and categories need.
    """
    m, d = rows.shape
    parents = rng.integers(m, size=(count, 3))
    spliced = np.arange(count) % 2 == 1
    parents[spliced, 2] = parents[spliced, 1]
    first, second, third = rows[parents.T]
    shares = rng.random((count, 1))
    splices = np.where(np.arange(d) <= shares * (d - 1), first, second)
    shifted = first + shares * (second - third)
    return np.where(spliced[:, None], splices, shifted), parents
