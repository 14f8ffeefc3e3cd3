"""The Gaussian mixture and k-means scores: from pilot rows to ellipsoids in the data's units."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import TIE, tie_band
from confsets.conformal.scales import Standard, sample_scales
from confsets.conformal.split import SMALLEST_PILOT, half_pilot
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.density.mixture.ellipsoids import Ellipsoids
from confsets.density.mixture.fits import KMeans, Mixture
from confsets.geometry.field import Field
from confsets.geometry.opaque import score_margin
from confsets.scores.points.neighbours import NeighbourFit

MOST_CLUSTERS = 30
# For the volume of each count: folds of the pilot, and points spread through each ellipsoid.
_FOLDS, _DRAWS = 4, 200
# Volumes level off while clusters are still merged, so the search outlasts a long plateau.
_PATIENCE = 8
UNMATCHED = (
    "too many ranked rows differ from the pilot in a column where it has no spread, "
    "so every point is as ordinary as they are"
)


@saved("mixture")
@dataclass(frozen=True)
class mixture:
    """Minus the largest weighted component density of a Gaussian mixture fitted to pilot rows.

    That is min over k of (x - m_k)' S_k^-1 (x - m_k) + log det S_k - 2 log w_k. The set is a union of
    ellipsoids, each of its own shape, listed in `s.ellipsoids` (Lei, Rinaldo and Wasserman, "A conformal
    prediction approach to explore functional data", 2015). It takes up to 200 columns.

    Parameters
    ----------
    components : int or "volume"
        How many to fit. "volume" tries up to 30 and takes the fewest whose 90% set, cross-validated on the
        pilot, is about the smallest; `s.tuning` lists them. The guarantee holds after tuning.

    Notes
    -----
    The pilot is half the rows, up to 2,000 (more with many columns or components), and the rest are ranked
    in linear time. Pilot rows far from all others are left out of the fit.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> blobs = rng.normal(size=(600, 2)) + 12 * rng.integers(3, size=(600, 1))
    >>> s = cs.prediction_set(blobs, score=cs.scores.mixture())
    >>> s.tuning.query("chosen").components.item()
    3
    """

    components: int | str = "volume"

    def __post_init__(self) -> None:
        object.__setattr__(self, "components", read_cluster_count(self.components, "components"))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return cluster_pilot(n, d, spare, self.components)

    def fit(self, pilot: Floats, n: int, seed: int) -> "ClusterFit":
        return fit_clusters(pilot, Mixture, "components", self.components, seed)


@saved("kmeans")
@dataclass(frozen=True)
class kmeans:
    """Distance to the nearest k-means centre of the pilot rows, min over k of |x - m_k|.

    Each column is measured in its standard deviation within clusters, so units do not matter. The set is a
    union of equal balls in those units, listed in `s.ellipsoids`. It takes up to 1,000 columns.

    Parameters
    ----------
    clusters : int or "volume"
        How many to fit. "volume" tries up to 30 and takes the fewest whose 90% set, cross-validated on the
        pilot, is about the smallest; `s.tuning` lists them. The guarantee holds after tuning.

    Notes
    -----
    The pilot is half the rows, up to 2,000 (more with many columns or clusters), and the rest are ranked
    in linear time. Pilot rows far from all others are left out of the fit.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> blobs = rng.normal(size=(600, 2)) + 12 * rng.integers(3, size=(600, 1))
    >>> s = cs.prediction_set(blobs, score=cs.scores.kmeans())
    >>> s.tuning.query("chosen").clusters.item()
    3
    """

    clusters: int | str = "volume"

    def __post_init__(self) -> None:
        object.__setattr__(self, "clusters", read_cluster_count(self.clusters, "clusters"))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return cluster_pilot(n, d, spare, self.clusters)

    def fit(self, pilot: Floats, n: int, seed: int) -> "ClusterFit":
        return fit_clusters(pilot, KMeans, "clusters", self.clusters, seed)


def read_cluster_count(value: Any, name: str) -> int | str:
    if not isinstance(value, str):
        return read_count(value, name)
    if value != "volume":
        raise ValueError(f"{name} must be 'volume' or a whole number, not {value!r}")
    return value


def enough_rows(d: int, count: int | str) -> int:
    """Past this many rows a fit gains too little to be worth its time."""
    return max(min(max(2000, 100 * d), 5000), 0 if isinstance(count, str) else 50 * count)


def cluster_pilot(n: int, d: int, spare: int, count: int | str) -> int:
    return min(half_pilot(n, spare), enough_rows(d, count))


@saved("cluster_fit")
@dataclass(frozen=True, eq=False)
class ClusterFit:
    standard: Standard
    model: Ellipsoids
    tuning: pd.DataFrame | None
    n_fitted: int

    def scorer(self, rows: Floats) -> "Clusters":
        return Clusters(self.standard, self.model, self.tuning, self.n_fitted, rows)

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Clusters(ClusterFit):
    """Ellipsoids in the columns that vary; the other columns must match exactly."""

    rows: Floats

    def scores(self, points: Floats) -> Floats:
        scores = self.model.scores(self.standard.varied(points))
        scores[self.standard.mismatches(points).any(axis=1)] = np.inf
        return scores

    def own_scores(self) -> Floats:
        """A row that has a cluster to itself is judged by the other clusters, or it would look typical."""
        shared = self.model.weights * self.n_fitted > 1.5
        return replace(self, model=self.model.keep(shared) if shared.any() else self.model).scores(self.rows)

    def field(self, threshold: float) -> Field:
        origin, unit = self.standard.origin, self.standard.unit
        plain = Field(lambda points: score_margin(threshold, self.scores(points)), origin[None], unit)
        if math.isinf(threshold):
            return replace(plain, everything=UNMATCHED)
        if not unit.all():
            return plain
        field = self.model.field(threshold * (1 + TIE))
        assert field.box is not None
        return replace(
            field,
            margin=lambda points: field.margin(self.standard.varied(points)),
            membership=lambda points: tie_band(self.scores(points))[0] <= threshold,
            seeds=origin + unit * field.seeds,
            scale=unit * field.scale,
            box=origin + unit * field.box,
        )

    def ellipsoids(self, threshold: float) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        """The number, weight, radius, centre and covariance of each ellipsoid, in the data's units."""
        present, radii = self.model.within(threshold)
        unit, d = self.standard.unit, len(self.standard.unit)
        to_data = np.diag(unit)[:, unit > 0]
        factors = to_data @ present.factors()
        with np.errstate(over="ignore"):
            covariances = (factors @ factors.transpose(0, 2, 1)).reshape(-1, d, d)
        centres = self.standard.origin + present.centres @ to_data.T
        return np.flatnonzero(self.model.offsets <= threshold), present.weights, radii, centres, covariances


def fit_clusters(rows: Floats, method: type[KMeans], name: str, count: int | str, seed: int) -> ClusterFit:
    if rows.shape[1] > method.most_columns:
        raise ValueError(
            f"score: {method.__name__.lower()} takes at most {method.most_columns} columns, "
            f"not {rows.shape[1]}; use 'pseudo_density'"
        )
    rng, most = np.random.default_rng(seed), enough_rows(rows.shape[1], count)
    sample = _without_strays(rows[rng.choice(len(rows), most, replace=False)] if len(rows) > most else rows)
    standard = Standard.of(sample)
    columns = standard.varied(sample).T.copy()
    if len(columns) == 0:
        point = Ellipsoids(np.ones(1), np.empty((1, 0)), np.empty((1, 0, 1)), np.zeros(1))
        return ClusterFit(standard, point, None, len(sample))
    step = sample_scales(columns.T.copy()).step
    floor = np.maximum(step / 2, 1e-9) ** 2  # no cluster is thinner than the recording step
    fitter, tuning = method(columns, floor, rng), None
    if isinstance(count, str):
        log_unit = float(np.log(standard.unit[standard.unit > 0]).sum())
        model, tuning = smallest_count(fitter, columns, step, name, log_unit, rng)
    else:
        count = min(count, len(sample))
        for halvings in range(count.bit_length() - 1, 0, -1):  # coarser fits find the columns' scales
            KMeans.fit(fitter, math.ceil(count / 2**halvings))
        model = fitter.fit(count)
    model = model.keep(np.argsort(-model.weights, kind="stable")).from_zero()
    return ClusterFit(standard, model, tuning, len(sample))


def _without_strays(rows: Floats) -> Floats:
    """A row far from all others would drag a cluster towards it, or take one for itself and look typical."""
    if len(rows) < SMALLEST_PILOT:
        return rows
    probes = slice(None, None, 1 + len(rows) // 500)
    varied = rows[:, sample_scales(rows[probes]).deviation > 0]
    if varied.size == 0:
        return rows
    placed = Standard.of(varied).varied(varied).copy()
    near = placed[probes].copy()
    gaps = NeighbourFit.of(near, 4).scorer(near).scores(placed)
    usual = np.sort(gaps)[int(0.8 * len(gaps))]
    # Five times the usual gap, and a little more so that round-off cannot decide a row of a lattice.
    return rows[gaps <= 5.001 * usual] if usual > 0 else rows


def smallest_count(
    fitter: KMeans, columns: Floats, step: Floats, name: str, log_unit: float, rng: np.random.Generator
) -> tuple[Ellipsoids, pd.DataFrame]:
    """The chosen fit and the volumes tried. `log_unit` is the log volume of a standardised unit cube."""
    d, m = columns.shape
    fold = rng.permutation(m) % _FOLDS
    # Held-out rows are spread over their recording step, or rounded data would get a comb of slivers.
    blurred = columns + step[:, None] * rng.uniform(-0.5, 0.5, (d, m))
    splits = [(columns.compress(fold != f, 1), blurred.compress(fold == f, 1)) for f in range(min(_FOLDS, m))]
    ball = rng.normal(size=(d, _DRAWS))
    ball *= ((np.arange(_DRAWS) + 0.5) / _DRAWS) ** (1 / d) / np.linalg.norm(ball, axis=0)
    log_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    models = {}

    def log_volume(k: int) -> float:
        model = models[k] = fitter.fit(k)
        # Rows lie too close to a fit that has seen them, the more so the more clusters it has.
        held_out = np.concatenate(
            [fitter.refit(model, seen).column_scores(unseen) for seen, unseen in splits]
        )
        # One order statistic is noisy, so the threshold is the mean of those for levels around 0.1.
        threshold = np.sort(held_out)[int(0.85 * m) : math.ceil(0.95 * m)].mean()
        advance(1)
        return model.log_volume(threshold, ball) + log_ball + log_unit

    counts = range(1, min(MOST_CLUSTERS, max(1, m // fitter.rows_a_cluster())) + 1)
    # A further cluster must gain more than chance would give it.
    tolerance = 0.02 + 1.5 * math.sqrt(d / m)
    with progress_bar(len(counts), "fit") as advance:
        count, tuning = smallest(name, counts, log_volume, tolerance=tolerance, patience=_PATIENCE)
    return models[count], tuning
