"""Any scipy metric, with whatever it learns from data fixed in advance.

Left to itself, scipy estimates the variances of "seuclidean" and "mahalanobis" from each pair of arrays it
is given. Rows and candidates would then be scored by different rules, and the guarantee would be lost.
"""

import math
from typing import Any

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.core.threads import interruptibly

LEARNT = ("seuclidean", "mahalanobis")
_ALIASES = {"s": "seuclidean", "se": "seuclidean", "mah": "mahalanobis", "mahal": "mahalanobis"}
# In standard deviations, how far it is to leave the value of a constant column.
_MISMATCH = 1e3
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


class Metric:
    """`place` gives curves the coordinates in which `distances` measures them."""

    def __init__(self, metric: Any, rows: Floats) -> None:
        self._metric = metric
        self.is_euclidean = metric in ("euclidean", *LEARNT)
        self.is_users = callable(metric)
        # The length, in the metric's own unit, of a unit of `distances`.
        self.unit = 1.0
        self.column_units = np.ones(rows.shape[1])
        self._standard = Standard.of(rows) if self.is_euclidean else None
        self._whitener = None
        if self._standard is None:
            return
        if metric == "euclidean":  # a power of two changes no rank, and keeps squares in range
            self.unit = 2.0 ** math.floor(math.log2(self._standard.unit.max() or 1.0))
            self._standard = Standard(self._standard.origin, self.unit * self.column_units)
        else:
            self.column_units = self._standard.unit
        if metric == "mahalanobis":
            self._whitener = _whitener(self._standard.varied(rows))

    def place(self, points: Floats) -> Floats:
        if self._standard is None:
            return points
        varied = self._standard.varied(points)
        if self._whitener is not None:
            varied = varied @ self._whitener
        return np.ascontiguousarray(np.hstack([varied, _MISMATCH * self._standard.mismatches(points)]))

    def distances(self, placed: Floats, others: Floats) -> Floats:
        """A row for each of `placed`. Undefined distances, as in a flat curve's correlation, are infinite."""
        from scipy.spatial.distance import cdist

        if self.is_users:
            # Wrapped, since scipy gives a function that shares a metric's name that metric's arguments.
            table = cdist(placed, others, lambda u, v: self._metric(u.copy(), v.copy()))
        else:
            with np.errstate(all="ignore"):
                table = cdist(placed, others, "euclidean" if self.is_euclidean else self._metric)
        table[np.isnan(table)] = np.inf
        return table


def _whitener(standard: Floats) -> Floats:
    """One imagined row with uncorrelated columns makes the covariance invertible, however few the rows."""
    m, d = standard.shape
    if d > _MOST_WHITENED:
        raise ValueError(f"metric 'mahalanobis' takes at most {_MOST_WHITENED} columns, not {d}")
    centred = standard - standard.mean(axis=0)
    values, vectors = interruptibly(lambda: np.linalg.eigh(centred.T @ centred))
    return vectors / np.sqrt((values.clip(0) + 1) / m)
