"""A polygon as the support."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

import confsets as cs

ISLAND = shapely.Point(0.5, 0).buffer(0.4)
SEA = shapely.Polygon([(-9, -9), (9, -9), (9, -4), (-9, 5.5)]).difference(ISLAND)


def positions(n, seed=0):
    points = np.random.default_rng(seed).normal(size=(3 * n, 2))
    return points[shapely.contains_xy(SEA, *points.T)][:n]


@pytest.mark.parametrize("n", [40, 800])
def test_the_set_is_cut_at_the_coast(n):
    s = cs.prediction_set(positions(n), bounds=SEA)
    outline = s.geometry()
    assert outline.difference(SEA).area < 1e-9
    assert outline.area == pytest.approx(s.summary["volume"].item())
    assert s.contains([[0.5, 0], [1.2, 0.4], [-0.5, -0.5]]).tolist() == [False, False, True]
    assert s.pvalues([[0.5, 0]]).item() == 0
    anywhere = np.random.default_rng(1).normal(size=(1000, 2))
    assert (shapely.intersects_xy(outline, *anywhere.T) == s.contains(anywhere)).mean() > 0.99
    assert pickle.loads(pickle.dumps(s)).geometry().equals(outline)


def test_land_parts_a_set_into_pieces():
    sea = shapely.box(-9, -9, 9, 9).difference(shapely.box(0.4, -9, 0.45, 9))
    points = np.random.default_rng(0).normal(size=(500, 2))
    s = cs.prediction_set(points[shapely.contains_xy(sea, *points.T)], bounds=sea, score="mean")
    assert s.summary["components"].item() == 2
    assert s.cluster([[0, 0], [0.42, 0], [1, 0]]).tolist() == [0, -1, 1]


def test_too_few_rows_give_the_polygon_and_an_unseen_group_keeps_to_it():
    with pytest.warns(cs.SmallSampleWarning):
        s = cs.prediction_set(positions(4), bounds=SEA, by=["a"] * 4)
    assert s.summary["volume"].item() == pytest.approx(SEA.area)
    with pytest.warns(cs.ConfsetsWarning):
        assert s.contains([[0.5, 0], [0, -1]], by="b").tolist() == [False, True]


def test_a_collection_of_features_is_their_union():
    halves = [SEA.intersection(shapely.box(left, -9, left + 9, 9)) for left in (-9, 0)]
    features = [{"type": "Feature", "geometry": half.__geo_interface__} for half in halves]
    frame = SimpleNamespace(__geo_interface__={"type": "FeatureCollection", "features": features})
    first, second = (cs.prediction_set(positions(200), bounds=given, score="mean") for given in (SEA, frame))
    assert cs.overlap(first, second)["jaccard"].item() == pytest.approx(1)


def test_a_coast_across_the_date_line_may_be_in_another_convention_than_the_points():
    sea = shapely.box(170, -9, 190, 9).difference(shapely.Point(181, 0).buffer(0.5))
    points = np.random.default_rng(0).normal([180, 0], 1.5, (400, 2))
    points = points[shapely.contains_xy(sea, *points.T)]
    points[points[:, 0] > 180, 0] -= 360
    s = cs.prediction_set(points, bounds=sea, period={0: 360})
    assert s.contains([[-179, 0], [181, 0], [179.5, 0], [-179.9, 1]]).tolist() == [False, False, True, True]
    assert s.geometry().difference(sea).area < 1e-9
    assert 0.9 < cs.overlap(cs.prediction_set(points, period={0: 360}), s)["share_b"].item() <= 1


@pytest.mark.parametrize(
    ("data", "bounds", "message"),
    [
        (
            np.r_[positions(30), [[0.5, 0]]],
            SEA,
            r"1 of 31 rows are outside .* row 30 at \(0.5, 0\); .*buffer",
        ),
        (positions(30) + 100, SEA, "x and then y"),
        (np.ones((30, 3)), SEA, "two columns"),
        (positions(30), SEA.boundary, "not a MultiLineString"),
        (positions(30), shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), "Self-intersection"),
        (positions(30), shapely.Polygon(), "empty"),
    ],
)
def test_bad_polygons_are_named(data, bounds, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_set(data, bounds=bounds)


def test_a_list_of_polygons_and_plain_geojson_are_read_as_their_union():
    halves = [SEA & shapely.box(-9, -9, 0, 9), SEA & shapely.box(0, -9, 9, 9)]
    rows = positions(100)
    expected = cs.prediction_set(rows, score="mean", bounds=SEA).geometry()
    for bounds in (halves, np.array(halves), SEA.__geo_interface__):
        found = cs.prediction_set(rows, score="mean", bounds=bounds).geometry()
        assert found.symmetric_difference(expected).area < 1e-9
