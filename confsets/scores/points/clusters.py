"""The Gaussian mixture and k-means scores: from pilot rows to ellipsoids in the data's units."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import TIE, tie_band
from confsets.conformal.scales import Standard, distance_scales, sample_scales
from confsets.conformal.split import half_pilot
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.density.mixture import fits
from confsets.density.mixture.ellipsoids import Ellipsoids
from confsets.density.mixture.fits import FitSettings, GaussianEM, KMeans
from confsets.geometry.field import Field
from confsets.geometry.opaque import score_margin
from confsets.scores.points.neighbours import Neighbours

UNMATCHED = (
    "too many ranked rows differ from the pilot in a column where it has no spread, "
    "so every point is as ordinary as they are"
)


@dataclass(frozen=True)
class ClusterSettings:
    """How clusters are fitted and counted. Results store the ellipsoids, so these are free to change."""

    # A fit gains too little to be worth its time past `rows_a_column` for each column, kept within
    # `row_limits`; or past `rows_a_given_cluster` for each cluster that was asked for, if that is more.
    rows_a_column: int
    row_limits: tuple[int, int]
    rows_a_given_cluster: int
    # A stray's distance to its nearest rows is over `stray_factor` times the `stray_quantile` of all such
    # distances, which are measured to some `stray_probes` rows. Fewer rows than `fewest_for_strays` are kept.
    stray_neighbours: int
    stray_quantile: float
    stray_factor: float
    stray_probes: int
    fewest_for_strays: int
    most_clusters: int
    # For the volume of each count: folds of the pilot, and points spread through each ellipsoid.
    folds: int
    draws: int
    # One order statistic is noisy, so a threshold is the mean of the held-out scores between these quantiles.
    threshold_quantiles: tuple[float, float]
    # A further cluster must gain more than chance would give it: a + b sqrt(d / m) in log volume, on m rows.
    least_gain: tuple[float, float]
    # Volumes level off while clusters are still merged, so the search outlasts a long plateau.
    patience: int


SETTINGS = ClusterSettings(
    rows_a_column=100,
    row_limits=(2000, 5000),
    rows_a_given_cluster=50,
    stray_neighbours=4,
    stray_quantile=0.8,
    stray_factor=5.001,  # off 5, so that round-off cannot decide a row of a lattice
    stray_probes=500,
    fewest_for_strays=10,
    most_clusters=30,
    folds=4,
    draws=200,
    threshold_quantiles=(0.85, 0.95),
    least_gain=(0.02, 1.5),
    patience=8,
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
        return fit_clusters(pilot, GaussianEM, "components", self.components, seed, SETTINGS, fits.SETTINGS)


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
        return fit_clusters(pilot, KMeans, "clusters", self.clusters, seed, SETTINGS, fits.SETTINGS)


def read_cluster_count(value: Any, name: str) -> int | str:
    if not isinstance(value, str):
        return read_count(value, name)
    if value != "volume":
        raise ValueError(f"{name} must be 'volume' or a whole number, not {value!r}")
    return value


def enough_rows(d: int, count: int | str, settings: ClusterSettings) -> int:
    """Past this many rows a fit gains too little to be worth its time."""
    fewest, most = settings.row_limits
    enough = min(max(fewest, settings.rows_a_column * d), most)
    return enough if isinstance(count, str) else max(enough, settings.rows_a_given_cluster * count)


def cluster_pilot(n: int, d: int, spare: int, count: int | str) -> int:
    return min(half_pilot(n, spare), enough_rows(d, count, SETTINGS))


@saved("cluster_fit")
@dataclass(frozen=True, eq=False)
class ClusterFit:
    """Ellipsoids in standardised columns. It holds no row, but for a cluster that has only one."""

    standard: Standard
    model: Ellipsoids
    tuning: pd.DataFrame | None
    n_fitted: int

    def scorer(self, rows: Floats) -> "Clusters":
        return Clusters(
            standard=self.standard, model=self.model, tuning=self.tuning, n_fitted=self.n_fitted, rows=rows
        )

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Clusters(ClusterFit):
    """Ellipsoids in the columns that vary; the other columns must match exactly."""

    rows: Floats

    @property
    def description(self) -> str:
        count = len(self.model.weights)
        share_one_shape = self.model.whiteners.shape[2] == 1 and not self.model.offsets.any()
        noun = "cluster" if share_one_shape else "Gaussian component"
        plural = "" if count == 1 else "s"
        return f"{count} {noun}{plural}, from {self.n_fitted:,} pilot rows"

    def scores(self, points: Floats) -> Floats:
        scores = self.model.scores(self.standard.varied(points))
        scores[self.standard.mismatches(points).any(axis=1)] = np.inf
        return scores

    def own_scores(self) -> Floats:
        """A row that has a cluster to itself is judged by the other clusters, or it would look typical."""
        shared = self.model.weights * self.n_fitted > 1.5
        model = self.model.keep(shared) if shared.any() else self.model
        return replace(self, model=model).scores(self.rows)

    def field(self, threshold: float) -> Field:
        origin = self.standard.origin
        unit = self.standard.unit
        plain = Field(
            margin=lambda points: score_margin(threshold, self.scores(points)), seeds=origin[None], scale=unit
        )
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
        unit = self.standard.unit
        d = len(self.standard.unit)
        to_data = np.diag(unit)[:, unit > 0]
        factors = to_data @ present.factors()
        with np.errstate(over="ignore"):
            covariances = (factors @ factors.transpose(0, 2, 1)).reshape(-1, d, d)
        centres = self.standard.origin + present.centres @ to_data.T
        return np.flatnonzero(self.model.offsets <= threshold), present.weights, radii, centres, covariances


def fit_clusters(
    rows: Floats,
    method: type[KMeans],
    name: str,
    count: int | str,
    seed: int,
    settings: ClusterSettings,
    fit_settings: FitSettings,
) -> ClusterFit:
    """`count` clusters of the pilot, or as many as make its set smallest. `name` is that of the count."""
    if rows.shape[1] > method.most_columns:
        raise ValueError(
            f"score: {method.score_name} takes at most {method.most_columns} columns, "
            f"not {rows.shape[1]}; use 'pseudo_density'"
        )
    rng = np.random.default_rng(seed)
    enough = enough_rows(rows.shape[1], count, settings)
    if len(rows) > enough:
        rows = rows[rng.choice(len(rows), enough, replace=False)]
    rows = _without_strays(rows, settings)
    standard = Standard.of(rows)
    columns = standard.varied(rows).T.copy()
    if len(columns) == 0:
        point = Ellipsoids(
            weights=np.ones(1), centres=np.empty((1, 0)), whiteners=np.empty((1, 0, 1)), offsets=np.zeros(1)
        )
        return ClusterFit(standard=standard, model=point, tuning=None, n_fitted=len(rows))

    step = sample_scales(columns.T.copy()).step
    floor = np.maximum(step / 2, 1e-9) ** 2  # no cluster is thinner than the recording step
    fitter = method(columns, floor, rng, fit_settings)
    tuning = None
    if isinstance(count, str):
        log_unit = float(np.log(standard.unit[standard.unit > 0]).sum())
        model, tuning = _smallest_count(fitter, columns, step, name, log_unit, rng, settings)
    else:
        count = min(count, len(rows))
        for halvings in range(count.bit_length() - 1, 0, -1):  # coarser fits find the columns' scales
            fitter.partition(math.ceil(count / 2**halvings))
        model = fitter.fit(count)
    heaviest_first = model.keep(np.argsort(-model.weights, kind="stable"))
    return ClusterFit(standard=standard, model=heaviest_first.from_zero(), tuning=tuning, n_fitted=len(rows))


def _without_strays(rows: Floats, settings: ClusterSettings) -> Floats:
    """A row far from all others would drag a cluster towards it, or take one for itself and look typical."""
    if len(rows) < settings.fewest_for_strays:
        return rows
    probes = slice(None, None, 1 + len(rows) // settings.stray_probes)
    varied = rows[:, sample_scales(rows[probes]).deviation > 0]
    if varied.size == 0:
        return rows
    standardised = Standard.of(varied).varied(varied).copy()
    reference = standardised[probes].copy()
    neighbours = Neighbours(reference, distance_scales(reference).deviation, settings.stray_neighbours)
    gaps = neighbours.scores(standardised)
    usual = np.sort(gaps)[int(settings.stray_quantile * len(gaps))]
    return rows[gaps <= settings.stray_factor * usual] if usual > 0 else rows


def _smallest_count(
    fitter: KMeans,
    columns: Floats,
    step: Floats,
    name: str,
    log_unit: float,
    rng: np.random.Generator,
    settings: ClusterSettings,
) -> tuple[Ellipsoids, pd.DataFrame]:
    """The chosen fit and the volumes tried. `log_unit` is the log volume of a standardised unit cube."""
    d, m = columns.shape
    fold_of_row = rng.permutation(m) % settings.folds
    # Held-out rows are spread over their recording step, or rounded data would get a comb of slivers.
    blurred = columns + step[:, None] * rng.uniform(-0.5, 0.5, (d, m))
    splits = [
        (columns.compress(fold_of_row != fold, axis=1), blurred.compress(fold_of_row == fold, axis=1))
        for fold in range(min(settings.folds, m))
    ]
    ball = _points_in_unit_ball(d, settings.draws, rng)
    log_ball_volume = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    lower, upper = settings.threshold_quantiles
    models = {}

    def log_volume(count: int) -> float:
        model = fitter.fit(count)
        models[count] = model
        # Rows lie too close to a fit that has seen them, the more so the more clusters it has.
        held_out = [fitter.refit(model, seen).column_scores(unseen) for seen, unseen in splits]
        threshold = np.sort(np.concatenate(held_out))[int(lower * m) : math.ceil(upper * m)].mean()
        advance(1)
        return model.log_volume(threshold, ball) + log_ball_volume + log_unit

    most = min(settings.most_clusters, max(1, m // fitter.rows_a_cluster()))
    constant, coefficient = settings.least_gain
    tolerance = constant + coefficient * math.sqrt(d / m)
    with progress_bar(most, "fit") as advance:
        counts = range(1, most + 1)
        count, tuning = smallest(name, counts, log_volume, tolerance=tolerance, patience=settings.patience)
    return models[count], tuning


def _points_in_unit_ball(d: int, size: int, rng: np.random.Generator) -> Floats:
    """(column, point), in random directions, at radii that part the ball's volume evenly."""
    directions = rng.normal(size=(d, size))
    radii = ((np.arange(size) + 0.5) / size) ** (1 / d)
    return directions * (radii / np.linalg.norm(directions, axis=0))
