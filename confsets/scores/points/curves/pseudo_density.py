"""The pseudo-density score, for curves and other long rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import Ranker, Scorer
from confsets.conformal.split import REFIT_ROWS, SMALLEST_PILOT, quarter_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.options import read_positive
from confsets.core.record import saved
from confsets.density.gaussian import GaussianSums
from confsets.density.ranker import Density, KernelRanker
from confsets.geometry.field import Field
from confsets.geometry.opaque import Refitted, searched_field
from confsets.scores.points.curves import decoys, frozen
from confsets.scores.points.curves.decoys import (
    DecoySettings,
    distances_apart,
    smallest_bandwidth,
    untuned_bandwidth,
)
from confsets.scores.points.curves.metric import LEARNT, Metric, read_metric
from confsets.scores.points.curves.metric_sums import MetricDensity, log_kernel, log_sums, strangeness


@saved("pseudo_density")
@dataclass(frozen=True)
class pseudo_density:
    """Minus the sum of exp(-(distance / bandwidth)^2 / 2) over the other rows, for curves, one a row.

    It needs no normalising constant, so any number of columns will do. With more than two, the set has no
    volume: `s.plot()` shows the typical and the outlying curves, and `s.curve_pvalues` ranks them. It is from
    Lei, Rinaldo and Wasserman, "A conformal prediction approach to explore functional data" (2015).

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

    compares_curves: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", read_metric(self.metric))
        if not isinstance(self.bandwidth, str):
            object.__setattr__(self, "bandwidth", read_positive(self.bandwidth, "bandwidth"))
        elif self.bandwidth != "auto":
            raise ValueError(f"bandwidth must be 'auto' or a positive number, not {self.bandwidth!r}")

    def for_table(self, data: Table) -> "pseudo_density":
        """Itself, unless the metric is undefined on this data."""
        few = data.values[:: 1 + len(data.values) // 20]
        if self.metric in LEARNT or len(few) <= 2:
            return self
        metric = Metric.of(self.metric, few)
        if np.isinf(distances_apart(metric.place(few), metric)).all():
            raise ValueError(f"metric {self.metric!r} gives no finite distance between the rows of data")
        return self

    @property
    def learns(self) -> bool:
        return self.bandwidth == "auto" or self.metric in LEARNT

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        if n > frozen.ALL_ROWS and spare >= frozen.KERNEL_ROWS:
            return frozen.KERNEL_ROWS
        if not self.learns:
            return 0
        size = quarter_pilot(n, spare, decoys.SETTINGS.most_rows)
        if size == 0 and n > REFIT_ROWS:  # too many rows to refit for each candidate
            return SMALLEST_PILOT
        return size

    def fit(self, pilot: Floats, n: int, seed: int) -> "CurveFit | CurveRule":
        if len(pilot) == 0:
            return CurveRule(score=self, resists_wild_cells=True)
        return fit_curves(self, pilot, seed, decoys.SETTINGS, resists_wild_cells=True)


def fit_curves(
    score: pseudo_density, rows: Floats, seed: int, settings: DecoySettings, resists_wild_cells: bool
) -> "CurveFit":
    """The metric's variances and the bandwidth, as far as the score leaves them to be learnt."""
    kernels = np.arange(len(rows))
    if len(rows) > frozen.ALL_ROWS:
        kernels = np.random.default_rng(seed).choice(kernels, frozen.KERNEL_ROWS, replace=False)
    metric = Metric.of(score.metric, rows[kernels], resists_wild_cells)
    if isinstance(score.bandwidth, str):
        bandwidth, tuning = smallest_bandwidth(rows[kernels], metric, seed, settings)
        return CurveFit(metric=metric, bandwidth=bandwidth, tuning=tuning, kernels=kernels)
    return CurveFit(metric=metric, bandwidth=score.bandwidth / metric.unit, tuning=None, kernels=kernels)


@saved("curve_fit")
@dataclass(frozen=True, eq=False)
class CurveFit:
    metric: Metric
    bandwidth: float  # in the units of `metric.distances`
    tuning: pd.DataFrame | None
    kernels: Ints  # the positions of the pilot's rows that a fixed score sums over

    def scorer(self, rows: Floats) -> "_CurveDensity":
        return _CurveDensity(
            rows=rows,
            place=self.metric.place,
            bandwidth=self._widths,
            tuning=self.tuning,
            description=f"a pseudo-density of {len(self.kernels):,} rows in {self.metric.name}",
            density=self._density(rows[self.kernels]),
            kernels=self.kernels,
        )

    def ranker(self, rows: Floats, n_pilot: int) -> "_CurveRanker | None":
        if n_pilot >= frozen.KERNEL_ROWS:
            return None
        density = self._density(rows)
        ranks: Ranker
        if isinstance(density, MetricDensity):
            ranks = density.full_ranks(n_pilot)
        else:
            ranks = KernelRanker(density, n_pilot)
        return _CurveRanker(
            rows=rows,
            place=self.metric.place,
            bandwidth=self._widths,
            tuning=self.tuning,
            description=(
                f"a pseudo-density of {len(rows):,} rows in {self.metric.name}, which each candidate joins"
            ),
            ranks=ranks,
            own_scores=density.own_scores,
        )

    @property
    def _widths(self) -> Floats:
        return self.bandwidth * self.metric.unit * self.metric.column_units

    def _density(self, rows: Floats) -> Density | MetricDensity:
        """Euclidean distances make it a kernel density, whose compiled sums are far quicker."""
        placed = self.metric.place(rows)
        if not self.metric.is_euclidean:
            return MetricDensity(placed, self.metric, self.bandwidth)
        bandwidth = np.full(placed.shape[1], self.bandwidth)
        return Density(GaussianSums(placed, bandwidth), bandwidth)


@saved("curve_rule")
@dataclass(frozen=True)
class CurveRule:
    """With no pilot, each augmented sample gives its own variances and bandwidth."""

    score: pseudo_density
    resists_wild_cells: bool

    def _fitted_to(self, rows: Floats) -> CurveFit:
        return fit_curves(self.score, rows, 0, decoys.SETTINGS, self.resists_wild_cells)

    def scorer(self, rows: Floats) -> "_CurveDensity":
        return self._fitted_to(rows).scorer(rows)

    def ranker(self, rows: Floats, n_pilot: int) -> "_CurveRanker | None":
        if not self.score.learns:
            return self._fitted_to(rows).ranker(rows, 0)

        def table(new: Floats) -> Floats:
            scores = [self._among(np.vstack([rows, point]))[0] for point in new]
            return np.reshape(scores, (len(new), len(rows) + 1))

        row_scores, widths = self._among(rows)
        return _CurveRanker(
            rows=rows,
            place=lambda points: points,
            bandwidth=widths,
            tuning=None,
            description=f"a pseudo-density of {len(rows):,} rows, fitted anew for each candidate",
            ranks=Refitted(table, rows),
            own_scores=lambda: row_scores,
        )

    def _among(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's score and the bandwidths, with everything learnt from these rows, in any order."""
        metric = Metric.of(self.score.metric, rows, self.resists_wild_cells)
        given = self.score.bandwidth
        distances = distances_apart(metric.place(rows), metric)
        bandwidth = untuned_bandwidth(distances) if isinstance(given, str) else given / metric.unit
        scores = strangeness(log_sums(log_kernel(distances, bandwidth)), len(rows))
        return scores, bandwidth * metric.unit * metric.column_units


@dataclass(frozen=True, eq=False)
class _CurveView:
    """A scorer or ranker that works in the metric's coordinates, to which `place` takes points."""

    rows: Floats
    place: Callable[[Floats], Floats]
    bandwidth: Floats
    tuning: pd.DataFrame | None
    description: str

    def _in_data_units(self, field: Field) -> Field:
        searched = searched_field(lambda points: field.margin(self.place(points)), self.rows)
        return replace(searched, membership=lambda points: field.contains(self.place(points)))


@dataclass(frozen=True, eq=False)
class _CurveDensity(_CurveView):
    """The density of the rows at the positions `kernels`."""

    density: Scorer
    kernels: Ints

    def scores(self, points: Floats) -> Floats:
        return self.density.scores(self.place(points))

    def own_scores(self) -> Floats:
        scores = np.empty(len(self.rows))
        others = np.delete(np.arange(len(self.rows)), self.kernels)
        scores[self.kernels] = self.density.own_scores()
        if len(others):
            scores[others] = self.scores(self.rows[others])
        return scores

    def curve_scores(self, ranked: Floats) -> Floats:
        return np.concatenate([self.own_scores(), self.scores(ranked)])

    def field(self, threshold: float) -> Field:
        return self._in_data_units(self.density.field(threshold))


@dataclass(frozen=True, eq=False)
class _CurveRanker(_CurveView):
    ranks: Ranker
    own_scores: Callable[[], Floats]

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self.ranks.counts(self.place(new))

    def curve_scores(self, ranked: Floats) -> Floats:
        return self.own_scores()

    def field(self, rank: int) -> Field:
        return self._in_data_units(self.ranks.field(rank))
