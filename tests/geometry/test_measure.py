"""Geometry against closed forms and against brute-force membership."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

import confsets as cs
from confsets.conformal.calibrate import calibrate
from confsets.core.inputs import read_table
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from tests.samples import KINDS, sample


def balls(centres, radii, **options):
    centres = np.array(centres, float)

    def margin(points):
        return (np.array(radii) - np.linalg.norm(points[:, None] - centres, axis=2)).max(axis=1)

    return Field(margin, centres, np.ones(centres.shape[1]), **options)


def ball_volume(d):
    return math.pi ** (d / 2) / math.gamma(d / 2 + 1)


@pytest.mark.parametrize("d", [1, 2, 3, 5, 10, 30])
def test_volume_and_components_of_distant_balls(d):
    centres = np.zeros((3, d))
    centres[:, 0] = [0, 9, 1e5]
    radii = np.array([2, 1.9, 1.8])
    shape = measure(balls(centres, radii))
    error = math.exp(shape.log_volume) / (ball_volume(d) * (radii**d).sum()) - 1
    assert abs(error) <= (4 if d > 2 else 1) * shape.relative_error + 1e-10
    assert shape.relative_error < 0.05
    assert shape.components == 3
    assert sorted(shape.label(centres + 0.1)) == [0, 1, 2]


def test_the_standard_error_of_a_sampled_volume_is_honest():
    shapes = [
        measure(balls([[0, 0, 0, 0], [5, 0, 0, 0]], [2, 1], detail=200), seed=seed) for seed in range(40)
    ]
    z = [(math.exp(s.log_volume) / (17 * ball_volume(4)) - 1) / s.relative_error for s in shapes]
    assert abs(np.mean(z)) < 0.5
    assert 0.65 < np.std(z) < 1.4


@pytest.mark.parametrize("d", [1, 2])
def test_a_speck_with_no_seed_near_it_is_found(d):
    big_and_small = balls(np.array([[0, 0], [7.3, 3.1]])[:, :d], [2, 0.02])
    box = np.array([[-20.0] * d, [20.0] * d])
    field = Field(big_and_small.margin, np.zeros((1, d)), np.ones(d), slope=1, box=box)
    assert measure(field).components == 2


def test_an_island_in_a_hole():
    def margin(points):
        radius = np.linalg.norm(points, axis=1)
        return np.maximum(1 - np.abs(radius - 5), 0.5 - np.abs(radius - 1.5))

    shape = measure(Field(margin, np.array([[5.0, 0]]), np.ones(2)))
    assert [len(polygon.interiors) for polygon in shape.polygons] == [1, 1]
    np.testing.assert_allclose(shapely.area(shape.polygons), [20 * math.pi, 3 * math.pi], rtol=1e-3)


def test_regions_number_the_holes_of_a_ring():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    rows = np.column_stack([np.cos(angle), np.sin(angle)]) * 5 + sample("continuous", 500, 2) % 0.5
    s = cs.kde_prediction_set(rows, alpha=0.01, bandwidth=0.6)
    outer, hole = (ring[["x", "y"]].to_numpy() for _, ring in s.regions.groupby(["component", "ring"]))
    assert shapely.Polygon(outer, [hole]).area == pytest.approx(s.summary.volume.item())
    assert not s.contains([[0, 0]]).item()


SCORES = {
    "default": "kde",
    "narrow": cs.scores.kde(0.15),
    "wide": cs.scores.kde(3e5),
    "epanechnikov": cs.scores.kde(kernel="epanechnikov"),
    "mean": "mean",
    "knn": "knn",
}


@pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")
@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d"), [(40, 1), (600, 1), (40, 2), (600, 2)])
def test_regions_agree_with_the_exact_rule(name, kind, n, d):
    data = sample(kind, n, d)
    s = cs.prediction_set(data, score=SCORES[name])
    shape = s._shape(s.levels[0])
    rng = np.random.default_rng(0)
    points = np.vstack([data, rng.choice(data, 1500) + rng.standard_t(3, (1500, d))])
    if d == 1:
        drawn = ((points >= shape.intervals[:, 0]) & (points <= shape.intervals[:, 1])).any(axis=1)
        gap = np.abs(points - shape.intervals.ravel()).min(axis=1)
        allowed = 1e-6
    else:
        region = shapely.MultiPolygon(shape.polygons)
        drawn, gap = (
            shapely.intersects_xy(region, points),
            shapely.distance(region.boundary, shapely.points(points)),
        )
        allowed = 0.02 * math.sqrt(region.area)
        assert region.is_valid
    wrong = drawn != s.contains(points)
    if (name, n, d) == ("epanechnikov", 40, 2):
        # This margin jumps where the likeliest bandwidth changes, which leaves slivers thinner than a cell.
        assert (gap[wrong] > allowed).sum() <= 3
    else:
        assert (gap[wrong] <= allowed).all()
    if kind != "scattered":  # there, whole clusters fit between a chord and its arc
        assert wrong[n:].mean() < 0.005


@pytest.mark.parametrize("bandwidth", ["auto", 0.25, [[0.5, 0.4], [0.4, 0.5]]])
def test_the_area_is_within_its_stated_error(bandwidth):
    from scipy.stats import qmc

    s = cs.kde_prediction_set(sample("continuous", 30, 2), bandwidth=bandwidth)
    low, high = s.regions[["x", "y"]].min().to_numpy() - 1, s.regions[["x", "y"]].max().to_numpy() + 1
    area = s.contains(qmc.scale(qmc.Sobol(2, rng=0).random(2**17), low, high)).mean() * (high - low).prod()
    summary = s.summary.iloc[0]
    assert abs(summary.volume - area) < summary.volume_error + 1e-3 * area
    assert summary.volume_error < 0.01 * area


def test_a_set_far_from_the_rows_in_the_plane():
    rows = np.vstack([sample("continuous", 9, 2), [[1e6, 0]]])
    assert cs.kde_prediction_set(rows, bandwidth=1).summary.volume.item() == pytest.approx(
        np.pi * 1e12, rel=1e-3
    )


def off_the_line(points):
    return np.abs(points[:, -1] - 2.3 * points[:, :-1].sum(axis=1)) if points.shape[1] > 1 else points[:, 0]


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_strip_is_unbounded(d):
    s = cs.prediction_set(sample("continuous", 30, d), score=off_the_line)
    with pytest.warns(cs.UnboundedSetWarning, match="further out"):
        assert s.summary.volume.item() == np.inf
    if d == 1:
        np.testing.assert_allclose(
            s.regions[["lower", "upper"]], [[-np.inf, np.sort(sample("continuous", 30, 1)[:, 0])[-3]]]
        )


@pytest.mark.parametrize("d", [1, 2, 3])
def test_isolated_rows_make_an_epanechnikov_set_the_whole_space(d):
    rows = sample("heavy", 30, d)
    with pytest.warns(cs.UnboundedSetWarning, match="kernel's reach"):
        assert (
            cs.kde_prediction_set(rows, bandwidth=0.01, kernel="epanechnikov").summary.volume.item() == np.inf
        )
    boxed = cs.kde_prediction_set(rows, bandwidth=0.01, kernel="epanechnikov", bounds=(-1e4, 1e4))
    assert boxed.summary.volume.item() == pytest.approx(2e4**d)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_bounds_cut_the_set(d):
    rng = np.random.default_rng(0)
    rows, points = rng.exponential(size=(60, d)), rng.uniform(-2, 7, size=(200_000, d))
    free, cut = (cs.kde_prediction_set(rows, bandwidth=0.5, bounds=bounds) for bounds in (None, (0, None)))
    assert cut.contains(points).equals(free.contains(points) & (points >= 0).all(axis=1))
    assert cut.summary.volume.item() == pytest.approx(cut.contains(points).mean() * 9**d, rel=0.05)
    assert cut.pvalues([[-0.01] * d]).item() == 0
    if d < 3:
        assert cut.regions.iloc[:, -2:].min().min() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("d", [2, 3, 6])
def test_clusters(d):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=500)
    rows = rng.normal(size=(500, d)) + 12 * np.eye(3, d)[group]
    s = cs.kde_prediction_set(rows, bandwidth=1)
    labels = s.cluster(rows)
    assert s.summary.components.item() == 3
    assert ((labels == -1) == ~s.contains(rows)).all()
    assert (
        len(set(zip(group[labels >= 0], labels[labels >= 0], strict=True)))
        == 3
        == labels[labels >= 0].nunique()
    )


def test_a_volume_beyond_floats_is_an_error_but_the_outline_is_not():
    s = cs.kde_prediction_set(sample("continuous", 30, 2) * 1e300)
    with pytest.raises(ValueError, match="rescale"):
        _ = s.summary
    assert s.regions.x.max() / 1e300 == pytest.approx(
        cs.kde_prediction_set(sample("continuous", 30, 2)).regions.x.max()
    )


@pytest.mark.parametrize("sentinel", [9999, 1e6, 1e12])
@pytest.mark.parametrize("score", [cs.scores.kde("diagonal"), "knn"])
def test_a_sentinel_row_leaves_the_area_alone(score, sentinel):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    near, far = (cs.prediction_set(np.vstack([rows, [[x, x]]]), score=score).summary for x in (100, sentinel))
    assert far.volume.item() == pytest.approx(near.volume.item(), rel=0.01)


@pytest.mark.parametrize("pilot", [np.arange(12), np.arange(19, 31)], ids=["ranked", "in the pilot"])
def test_a_sentinel_row_leaves_the_adaptive_area_alone(pilot):
    """The pilot is held fixed, since other values would draw another."""
    rows, logs = np.random.default_rng(0).normal(size=(30, 2)), []
    for sentinel in (100, 9999, 1e6, 1e12):
        data = read_table(np.vstack([rows, [[sentinel, sentinel]]]), "data")
        logs.append(measure(calibrate(data, cs.scores.kde(), "full", pilot, 0).ranker.field(2)).log_volume)
    assert np.ptp(logs) < 0.01


@pytest.mark.parametrize("d", [2, 3])
def test_the_volume_of_a_set_that_an_outlier_drags_along(d):
    rng = np.random.default_rng(1)
    s = cs.prediction_set(np.vstack([rng.normal(size=(30, d)), [[1e4] * d]]), score="mean")
    points = rng.uniform(-1000, 2000, size=(100_000, d))
    inside = s.contains(points)
    assert np.abs(points[inside] - 500).max() < 1450
    assert s.summary.volume.item() == pytest.approx(inside.mean() * 3000**d, rel=0.06)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_score_is_never_asked_outside_the_bounds(d):
    rows = np.random.default_rng(1).lognormal(size=(60, d))
    score = cs.scores.fitted(lambda pilot: lambda points: np.abs(np.sqrt(points) - 1).sum(axis=1))
    s = cs.prediction_set(rows, score=score, bounds=(0, None))
    assert 0 < s.summary.volume.item() < np.inf
    assert s.pvalues([[-1] * d, [1] * d]).tolist() == [0, 1]


def small_clusters_that_no_seed_is_in(rng, covariance):
    """Only every seventh of so many rows is a seed."""
    centres = rng.uniform(0, [300, 100], (25, 2))
    rows = rng.multivariate_normal([150, 50], 100 * covariance, 6300)
    rows[1:875:7] = centres.repeat(5, axis=0) + rng.multivariate_normal([0, 0], covariance / 100, 125)
    return rows, centres


@pytest.mark.parametrize("correlation", [0, 0.999, -0.9999])
def test_a_tilted_kernel_misses_no_piece(correlation):
    covariance = np.array([[1, correlation], [correlation, 1]])
    rows, centres = small_clusters_that_no_seed_is_in(np.random.default_rng(0), covariance)
    s = cs.kde_prediction_set(rows, bandwidth=covariance, alpha=0.01)
    drawn = shapely.contains_xy(shapely.MultiPolygon(s._shape(s.levels[0]).polygons), *centres.T)
    assert drawn.sum() > 20 and (drawn == s.contains(centres)).all()


@pytest.mark.parametrize("bounds", [None, (0, 200)])
def test_peaks_just_above_a_high_level_are_found_with_no_seed(bounds):
    """Stacks of 100, 101, ... rows, far apart; those of over 110 are in the set, as ever smaller discs."""
    rng = np.random.default_rng(0)
    centres = np.column_stack([np.arange(30) * 6.5, rng.uniform(0, 200, 30)])
    s = cs.kde_prediction_set(centres.repeat(np.arange(100, 130), axis=0), bandwidth=0.5, alpha=0.33)
    field = replace(s._field(s._ranks[0]), seeds=centres[-1:])
    box = None if bounds is None else np.outer(bounds, [1.0, 1.0])
    assert field.radius > 0
    assert measure(field, box).components == s.contains(centres + 0.01).sum() > 15


@pytest.mark.parametrize("seed", range(4))
def test_a_small_piece_that_holds_many_rows_is_drawn_round(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, (2100, 1), p=[0.3, 0.3, 0.4])
    points = np.array([8, 0, -8])[kind] + np.array([0.001, 1, 0.03])[kind] * rng.normal(size=(2100, 2))
    s = cs.kde_prediction_set(points[:100], alpha=0.5)
    region = shapely.MultiPolygon(s._shape(s.levels[0]).polygons)
    assert region.is_valid
    assert (shapely.contains_xy(region, points[100:]) != s.contains(points[100:])).mean() < 0.01


def test_a_small_hole_is_drawn_round():
    def margin(points):
        return np.minimum(40 - np.linalg.norm(points, axis=1), np.linalg.norm(points - 3.03, axis=1) - 0.1)

    (polygon,) = measure(Field(margin, np.full((1, 2), 3.03), np.ones(2), slope=1)).polygons
    assert shapely.Polygon(*polygon.interiors).area == pytest.approx(0.01 * math.pi, rel=0.03)


def test_one_far_row_leaves_an_epanechnikov_outline_alone():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    near, far = (
        cs.kde_prediction_set(np.vstack([rows, [[x, x]]]), kernel="epanechnikov", bandwidth=0.3).summary
        for x in (100, 1e6)
    )
    assert far.components.item() == 1
    assert far.volume.item() == pytest.approx(near.volume.item(), rel=1e-3)
