"""Stored sets and their scores.

Version 1 stored a set's rows, pilot and seed, and fitted its score when it was opened. So its settings are
written out here, and must never change: today's are elsewhere, and are free to.
"""

from functools import partial
from typing import Any

import numpy as np

from confsets.conformal.calibrate import Ranking
from confsets.conformal.scales import distance_scales, sample_scales
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import Stored, kind_of, kind_of_class, migrates, renames
from confsets.density.likelihood import likeliest, scott
from confsets.density.mixture.fits import FitSettings, GaussianEM, KMeans
from confsets.density.volume import VolumeSettings, smallest_bandwidth
from confsets.scores.points.clusters import ClusterSettings, fit_clusters
from confsets.scores.points.curves.decoys import DecoySettings
from confsets.scores.points.curves.pseudo_density import CurveRule, fit_curves
from confsets.scores.points.kde import KernelFit, LevelSetFit, LikelihoodRule, kde
from confsets.scores.points.mean import MeanFit
from confsets.scores.points.neighbours import NeighbourFit
from confsets.sets.curves import set_class
from confsets.sets.support import PointSupport

# The "diagonal" rule tuned by volume above the first number of rows, on a pilot of at least the second, and
# on no more rows than the third.
_LIKELIHOOD_ROWS = 300
_FEWEST_TUNING_ROWS = 10
_MOST_TUNING_ROWS = 2000
_VOLUME = VolumeSettings(
    multiples=tuple(2 ** np.arange(2, -20, -0.5)),
    alphas=tuple(np.linspace(0.05, 0.25, 11)),
    patience=4,
    most_quartile_ranges=1.5,
    most_charged_halvings=3,
)
_FITS = FitSettings(
    random_starts=2,
    most_steps=100,
    refit_steps=3,
    lloyd_gain=1e-3,
    em_gain=3e-3,
    rows_a_cluster=5,
    entries_a_row=30,
    prior_rows_a_column=0.25,
    least_over_chance=1.02,
)
_CLUSTERS = ClusterSettings(
    rows_a_column=100,
    row_limits=(2000, 5000),
    rows_a_given_cluster=50,
    stray_neighbours=4,
    stray_quantile=0.8,
    stray_factor=5.001,
    stray_probes=500,
    fewest_for_strays=10,
    most_clusters=30,
    folds=4,
    draws=200,
    threshold_quantiles=(0.85, 0.95),
    least_gain=(0.02, 1.5),
    patience=8,
)
_DECOYS = DecoySettings(
    fewest_rows=10,
    most_rows=250,
    decoys=400,
    multiples=tuple(2.0**-power for power in range(7)),
    alphas=tuple(np.linspace(0.05, 0.15, 11)),
    tolerance=0.04,
    patience=3,
)


@migrates("ranking", version=1)
def _fit_ranking(data: Table, score: Any, method: str, pilot: Ints, seed: int) -> Stored:
    n = len(pilot) if method == "split" else len(data.values)
    tuning_rows = data.values if method == "plugin" else data.values[pilot]
    if method in ("outer", "inner", "plugin"):
        fit: Any = LevelSetFit(_one_bandwidth(score, tuning_rows, n, seed), method == "outer")
    else:
        fit = _fit_score(score, tuning_rows, n, seed)
    # With no calibration stored, a ranking scores its ranked rows when it is first asked.
    return Stored(
        "ranking",
        data=data,
        score=score,
        method=method,
        pilot=pilot,
        seed=seed,
        fit=fit,
        calibration=None,
        weights=None,
    )


def _fit_score(score: Any, pilot: Floats, n: int, seed: int) -> Any:
    """What version 1 learnt from the pilot, for use with n rows."""
    has_pilot = len(pilot) > 0
    match kind_of(score):
        case "kde" if score.rule and not has_pilot:
            return LikelihoodRule(score.kernel)
        case "kde":
            return _one_bandwidth(score, pilot, n, seed)
        case "mean":
            return MeanFit(distance_scales(pilot) if has_pilot else None)
        case "knn":
            deviation = distance_scales(pilot).deviation if has_pilot else None
            return NeighbourFit(k=score.k, deviation=deviation, resists_wild_cells=False)
        case "mixture":
            return fit_clusters(pilot, GaussianEM, "components", score.components, seed, _CLUSTERS, _FITS)
        case "kmeans":
            return fit_clusters(pilot, KMeans, "clusters", score.clusters, seed, _CLUSTERS, _FITS)
        case "pseudo_density" if has_pilot:
            return fit_curves(score, pilot, seed, _DECOYS, resists_wild_cells=False)
        case "pseudo_density":
            return CurveRule(score=score, resists_wild_cells=False)
    return score.fit(pilot, n, seed)  # the user's own


def _one_bandwidth(score: kde, pilot: Floats, n: int, seed: int) -> KernelFit:
    m, d = pilot.shape
    if not score.rule:
        given = score.bandwidth if np.ndim(score.bandwidth) == 2 else np.full(d, score.bandwidth)
        return KernelFit(score.kernel, given, None)
    by_volume = score.rule == "volume" or (score.rule == "diagonal" and n > _LIKELIHOOD_ROWS)
    if by_volume and m >= _FEWEST_TUNING_ROWS:
        if n == m > _MOST_TUNING_ROWS:
            pilot = np.random.default_rng(seed).choice(pilot, _MOST_TUNING_ROWS, replace=False)
        bandwidth, tuning = smallest_bandwidth(pilot, n, score.kernel, seed, _VOLUME)
        return KernelFit(score.kernel, bandwidth, tuning)
    bandwidth, tuning = likeliest(pilot, score.kernel, resists_wild_cells=False)
    rescaled = bandwidth * scott(n, d) / scott(m, d)
    return KernelFit(score.kernel, np.maximum(rescaled, sample_scales(pilot).step), tuning)


@migrates("prediction_set", version=1)
def _part_curves_from_points(_ranking: Ranking, **fields: Any) -> Stored:
    return Stored(kind_of_class(set_class(_ranking)), _ranking=_ranking, _omitted=None, **fields)


def _give_the_box_a_support(kind: str, _bounds: Floats | None, **fields: Any) -> Stored:
    return Stored(kind, _support=PointSupport(box=_bounds), _blocks=None, **fields)


migrates("prediction_set", version=2)(partial(_give_the_box_a_support, "prediction_set"))
migrates("curve_set", version=2)(partial(_give_the_box_a_support, "curve_set"))


@migrates("kde", version=1)
def _name_the_default_rule(bandwidth: Any, kernel: str) -> Stored:
    is_default = isinstance(bandwidth, str) and bandwidth == "auto"
    return Stored("kde", bandwidth="diagonal" if is_default else bandwidth, kernel=kernel)


@migrates("ranking", version=2)
def _keep_the_order_of_rows(**fields: Any) -> Stored:
    return Stored("ranking", sorts_rows=False, **fields)


@migrates("neighbour_fit", version=2)
def _keep_plain_deviations(**fields: Any) -> Stored:
    return Stored("neighbour_fit", resists_wild_cells=False, **fields)


@migrates("curve_rule", version=2)
def _keep_the_plain_covariance(**fields: Any) -> Stored:
    return Stored("curve_rule", resists_wild_cells=False, **fields)


renames("curve_fit", version=2, mass="kernels")
