"""Any scipy metric, with whatever it learns from data fixed in advance.

Left to itself, scipy estimates the variances of "seuclidean" and "mahalanobis" from each pair of arrays it
is given. Rows and candidates would then be scored by different rules, and the guarantee would be lost.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.core.threads import interruptibly
from confsets.scores.points.curves import frozen

LEARNT = ("seuclidean", "mahalanobis")
_ALIASES = {"s": "seuclidean", "se": "seuclidean", "mah": "mahalanobis", "mahal": "mahalanobis"}
# Whitening takes time cubic in the columns.
_MOST_WHITENED = 3000


def read_metric(metric: Any) -> Any:
    """A name that scipy knows, or the user's function."""
    if callable(metric) and getattr(metric, "__module__", None) != "scipy.spatial.distance":
        return metric
    name = getattr(metric, "__name__", metric)
    if not isinstance(name, str):
        raise ValueError(f"metric must be the name of a scipy metric or a function, not {metric!r}")
    name = name.lower().removeprefix("test_")
    name = _ALIASES.get(name, name)
    if name not in LEARNT:
        from scipy.spatial.distance import cdist

        try:
            cdist(np.eye(2), np.eye(2), name)
        except ValueError:
            raise ValueError(
                f"metric {metric!r} is not one that scipy.spatial.distance.cdist knows"
            ) from None
    return name


@saved("metric")
@dataclass(frozen=True, eq=False)
class Metric:
    """`place` gives curves the coordinates in which `distances` measures them."""

    metric: Any
    # The length, in the metric's own unit, of a unit of `distances`.
    unit: float
    column_units: Floats
    # For the metrics that are Euclidean in some coordinates.
    standard: Standard | None
    whitener: Floats | None

    @classmethod
    def of(cls, metric: Any, rows: Floats, resists_wild_cells: bool = True) -> "Metric":
        """The metric, with the variances or the covariance that it needs taken from these rows."""
        ones = np.ones(rows.shape[1])
        if metric not in ("euclidean", *LEARNT):
            return cls(metric=metric, unit=1.0, column_units=ones, standard=None, whitener=None)
        standard = Standard.of(rows)
        if metric == "euclidean":  # a power of two changes no rank, and keeps squares in range
            unit = 2.0 ** math.floor(math.log2(standard.unit.max() or 1.0))
            shared_unit = Standard(standard.origin, unit * ones)
            return cls(metric=metric, unit=unit, column_units=ones, standard=shared_unit, whitener=None)
        whitener = None
        if metric == "mahalanobis":
            standardised = standard.varied(rows)
            is_wild = (np.abs(standardised) > frozen.WILD).any(axis=1)
            if resists_wild_cells and 0 < is_wild.mean() < 0.5:
                standardised = standardised[~is_wild]
            whitener = _whitener(standardised)
        return cls(metric=metric, unit=1.0, column_units=standard.unit, standard=standard, whitener=whitener)

    @property
    def name(self) -> str:
        return "your metric" if self.is_users else f"the {self.metric} metric"

    @property
    def is_euclidean(self) -> bool:
        return self.standard is not None

    @property
    def is_users(self) -> bool:
        return callable(self.metric)

    def place(self, points: Floats) -> Floats:
        if self.standard is None:
            return points
        varied = self.standard.varied(points)
        if self.whitener is not None:
            varied = varied @ self.whitener
        return np.ascontiguousarray(np.hstack([varied, frozen.MISMATCH * self.standard.mismatches(points)]))

    def distances(self, placed: Floats, others: Floats) -> Floats:
        """A row for each of `placed`. Undefined distances, as in a flat curve's correlation, are infinite."""
        from scipy.spatial.distance import cdist

        if self.is_users:
            # Wrapped, since scipy gives a function that shares a metric's name that metric's arguments.
            table = cdist(placed, others, lambda u, v: self.metric(u.copy(), v.copy()))
        else:
            with np.errstate(all="ignore"):
                table = cdist(placed, others, "euclidean" if self.is_euclidean else self.metric)
        table[np.isnan(table)] = np.inf
        return table


def _whitener(standard: Floats) -> Floats:
    """W with W' C W = I, for C = (scatter + I) / m. The I keeps C invertible, however few the rows."""
    m, d = standard.shape
    if d > _MOST_WHITENED:
        raise ValueError(f"metric 'mahalanobis' takes at most {_MOST_WHITENED} columns, not {d}")
    centred = standard - standard.mean(axis=0)
    values, vectors = interruptibly(lambda: np.linalg.eigh(centred.T @ centred))
    return vectors / np.sqrt((values.clip(0) + 1) / m)
