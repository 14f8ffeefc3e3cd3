"""The pseudo-density score, for curves and other long rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.split import REFIT_ROWS, SMALLEST_PILOT, quarter_pilot
from confsets.core.arrays import Floats
from confsets.core.inputs import Table
from confsets.core.options import read_positive
from confsets.core.record import saved
from confsets.scores._kde import kde
from confsets.scores.adapters import FixedRanks, Refitted, split_ranks
from confsets.scores.curves.bandwidth import (
    TUNING_ROWS,
    distances_apart,
    smallest_bandwidth,
    untuned_bandwidth,
)
from confsets.scores.curves.metric import LEARNT, Metric, read_metric
from confsets.scores.curves.ranks import CurveDensity, CurveRanks
from confsets.scores.curves.sums import MetricDensity, log_kernel, log_sums, strangeness
from confsets.scores.points import Trained

# Above the first number of rows, sums run over the second number only, so that time is linear.
ALL_ROWS, MASS_ROWS = 5000, 1250


@saved("pseudo_density")
@dataclass(frozen=True)
class pseudo_density:
    """Minus the sum of exp(-(distance / bandwidth)^2 / 2) over the other rows, for curves, one a row.

    It needs no normalising constant, so any number of columns will do. With more than two, the set has no
    volume: `s.plot()` shows the typical and the outlying curves, and `s.curve_pvalues` ranks them.

    Parameters
    ----------
    metric : str or callable
        Any metric of `scipy.spatial.distance.cdist`, or a function of two curves. The default measures each
        column in its standard deviations; "euclidean" keeps the curves' own unit. The variances of
        "seuclidean" and "mahalanobis" are learnt in a way that keeps the guarantee. An undefined distance,
        such as the correlation with a flat curve, counts as infinite.
    bandwidth : "auto" or float
        A distance, chosen without looking at the data. "auto" takes the multiple of the median distance
        whose 90% set on pilot rows is smallest, in that it holds the fewest decoys: the pilot's curves,
        shifted and spliced. With too few rows for a pilot it is a quarter of the augmented sample's median.

    Notes
    -----
    Time is quadratic up to 5,000 rows. Above that the sums run over about 1,250 pilot rows, and it is
    linear. Memory is always linear.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> t = np.linspace(0, 6, 30)
    >>> curves = np.random.default_rng(0).normal(1, 0.2, (200, 1)) * np.sin(t)
    >>> s = cs.prediction_set(curves, score=cs.scores.pseudo_density("euclidean"))
    >>> s.contains([np.sin(t), np.cos(t)]).tolist()
    [True, False]
    """

    metric: Any = "seuclidean"
    bandwidth: float | str = "auto"

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", read_metric(self.metric))
        if not isinstance(self.bandwidth, str):
            object.__setattr__(self, "bandwidth", read_positive(self.bandwidth, "bandwidth"))
        elif self.bandwidth != "auto":
            raise ValueError(f"bandwidth must be 'auto' or a positive number, not {self.bandwidth!r}")

    def for_table(self, data: Table) -> "pseudo_density":
        few = data.values[:: 1 + len(data.values) // 20]
        metric = Metric(self.metric, few) if self.metric not in LEARNT else None
        if metric and len(few) > 2 and np.isinf(distances_apart(metric.place(few), metric)).all():
            raise ValueError(f"metric {self.metric!r} gives no finite distance between the rows of data")
        return self

    @property
    def _learns(self) -> bool:
        return self.bandwidth == "auto" or self.metric in LEARNT

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        if n > ALL_ROWS and spare >= MASS_ROWS:
            return MASS_ROWS
        if not self._learns:
            return 0
        return quarter_pilot(n, spare, TUNING_ROWS) or SMALLEST_PILOT * (n > REFIT_ROWS)

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> CurveRanks | FixedRanks:
        if n_pilot >= MASS_ROWS:
            return split_ranks(self.train(rows[:n_pilot], seed), rows[n_pilot:])
        if n_pilot == 0 and self._learns:
            return self._refitted(rows)
        metric, bandwidth, tuning = self._learn(rows[:n_pilot] if n_pilot else rows, seed)
        placed = metric.place(rows)
        density = _density(placed, metric, bandwidth)
        if isinstance(density, MetricDensity):
            ranks: Any = density.full_ranks(n_pilot)
        else:
            ranks = kde(bandwidth).fit(placed, n_pilot, seed)
        return CurveRanks(rows, metric.place, _widths(metric, bandwidth), tuning, ranks, density.own_scores)

    def train(self, rows: Floats, seed: int) -> CurveDensity:
        mass = np.arange(len(rows))
        if len(rows) > ALL_ROWS:
            mass = np.random.default_rng(seed).choice(mass, MASS_ROWS, replace=False)
        metric, bandwidth, tuning = self._learn(rows[mass], seed)
        density = _density(metric.place(rows[mass]), metric, bandwidth)
        return CurveDensity(rows, metric.place, _widths(metric, bandwidth), tuning, density, mass)

    def _learn(self, pilot: Floats, seed: int) -> tuple[Metric, float, pd.DataFrame | None]:
        metric = Metric(self.metric, pilot)
        if isinstance(self.bandwidth, str):
            return metric, *smallest_bandwidth(pilot, metric, seed)
        return metric, self.bandwidth / metric.unit, None

    def _among(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's score and the bandwidths, with everything learnt from these rows, in any order."""
        metric = Metric(self.metric, rows)
        distances = distances_apart(metric.place(rows), metric)
        given = self.bandwidth
        bandwidth = untuned_bandwidth(distances) if isinstance(given, str) else given / metric.unit
        return strangeness(log_sums(log_kernel(distances, bandwidth)), len(rows)), _widths(metric, bandwidth)

    def _refitted(self, rows: Floats) -> CurveRanks:
        def table(new: Floats) -> Floats:
            scores = [self._among(np.vstack([rows, point]))[0] for point in new]
            return np.reshape(scores, (len(new), len(rows) + 1))

        own, widths = self._among(rows)
        return CurveRanks(rows, lambda points: points, widths, None, Refitted(table, rows), lambda: own)


def _density(placed: Floats, metric: Metric, bandwidth: float) -> Trained:
    """Euclidean distances make it a kernel density, whose compiled sums are far quicker."""
    return (
        kde(bandwidth).train(placed, 0) if metric.is_euclidean else MetricDensity(placed, metric, bandwidth)
    )


def _widths(metric: Metric, bandwidth: float) -> Floats:
    return bandwidth * metric.unit * metric.column_units
