"""Columns that wrap."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shapely

import confsets as cs
from confsets.scores.points.periodic import Periodic, _Circle
from tests.holding_out import assert_valid, held_out_counts


def winds(n, seed=0, concentration=4):
    rng = np.random.default_rng(seed)
    direction = np.degrees(rng.vonmises(0, concentration, n)) % 360
    return pd.DataFrame({"direction": direction, "speed": rng.normal(10 + np.sin(np.radians(direction)))})


def turned(frame, degrees):
    return frame.assign(direction=(frame["direction"] + degrees) % 360)


@pytest.mark.parametrize("n", [40, 600])
def test_directions_around_north_are_one_piece(n):
    s = cs.prediction_set(winds(n)["direction"], period=360)
    assert s.summary["components"].item() == 1
    assert s.regions["component"].tolist() == [0, 0]
    assert s.regions["lower"].min() == 0 and s.regions["upper"].max() == 360
    assert s.contains([0, 360, -5, 725, 180]).tolist() == [True, True, True, True, False]
    assert s.cluster([355, 5, 180]).tolist() == [0, 0, -1]
    assert "one piece" in repr(s) and "period 360" in repr(s)


@pytest.mark.parametrize(("n", "score"), [(30, "kde"), (600, "kde"), (30, "knn"), (600, "mixture")])
@pytest.mark.parametrize("rounding", [0.001, 10])
def test_the_set_is_the_same_wherever_zero_is(n, score, rounding):
    data, new = winds(n), winds(50, 1, 1)
    data["direction"] = (data["direction"] / rounding).round() * rounding
    first = cs.prediction_set(data, score=score, period={"direction": 360})
    second = cs.prediction_set(turned(data, 133), score=score, period={"direction": 360})
    np.testing.assert_allclose(second.pvalues(turned(new, 133)), first.pvalues(new))
    assert second.summary["volume"].item() == pytest.approx(first.summary["volume"].item(), rel=0.005)
    assert second.summary["components"].item() == first.summary["components"].item()


BAGS = {
    "clustered": np.random.default_rng(0).vonmises(0, 3, (25, 1)) / np.pi * 12 % 24,
    "all round": np.random.default_rng(0).uniform(0, 24, (25, 2)),
    "whole hours": np.random.default_rng(0).integers(0, 24, (25, 2)).astype(float),
    "each hour once": np.arange(24.0)[:, None],
}


@pytest.mark.parametrize("score", [cs.scores.kde(), cs.scores.kde(1.5), cs.scores.mean()], ids=repr)
@pytest.mark.parametrize("bag", BAGS)
def test_hold_one_out_counts_are_exact(bag, score):
    d = BAGS[bag].shape[1]
    assert_valid(held_out_counts(BAGS[bag], Periodic(score, np.arange(d), np.full(d, 24.0))))


@pytest.mark.parametrize("bag", BAGS)
def test_each_candidate_is_opened_as_its_augmented_sample_would_be(bag):
    angles = BAGS[bag][:, 0]
    whole = _Circle(angles, 24)
    expected = np.diff(np.sort((angles - whole.middle(whole.widest)) % 24))
    for row in range(len(angles)):
        others = np.delete(angles, row)
        circle = _Circle(others, 24)
        (gap,), (distance,) = circle.widest_with(angles[[row]])
        opened = np.append((others - circle.middle(gap)) % 24, distance)
        np.testing.assert_allclose(np.diff(np.sort(opened)), expected, atol=1e-9)


@pytest.mark.parametrize("n", [50, 1000])
def test_points_across_the_date_line_give_valid_polygons_cut_at_the_seam(n):
    rng = np.random.default_rng(0)
    points = pd.DataFrame({"lon": rng.normal(179, 4, n) % 360, "lat": rng.normal(-20, 3, n)})
    s = cs.prediction_set(points, period={"lon": (-180, 180)})
    outline = s.geometry()
    assert outline.is_valid and len(outline.geoms) == 2 and outline.bounds[::2] == (-180, 180)
    assert s.summary["components"].item() == 1
    assert outline.area == pytest.approx(s.summary["volume"].item())
    assert s.regions[["component", "part"]].drop_duplicates().to_numpy().tolist() == [[0, 0], [0, 1]]
    new = np.c_[rng.normal(179, 5, 500), rng.normal(-20, 4, 500)]
    drawn = shapely.intersects_xy(outline, (new[:, 0] + 180) % 360 - 180, new[:, 1])
    assert (drawn == s.contains(new)).mean() > 0.99

    from_zero = cs.prediction_set(points, period={"lon": 360})
    assert len(from_zero.geometry().geoms) == 1
    assert cs.overlap(s, from_zero)["jaccard"].item() == pytest.approx(1, abs=1e-3)


def test_a_set_that_goes_all_the_way_round_is_one_band():
    data = winds(2000, concentration=0.01)
    s = cs.prediction_set(data, period={"direction": 360})
    assert s.summary["components"].item() == 1
    assert s.summary["volume"].item() == pytest.approx(360 * 2 * 1.645, rel=0.1)
    assert s.contains(winds(4000, 1, 0.01)).mean() == pytest.approx(0.9, abs=0.03)


def test_three_columns_groups_and_saving():
    data = winds(600).assign(gust=np.random.default_rng(1).normal(size=600), site=["a", "b"] * 300)
    s = cs.prediction_set(data, period={"direction": 360}, by="site")
    assert s.summary["components"].tolist() == [1, 1]
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(s)).pvalues(data), s.pvalues(data))
    assert cs.overlap(s)["jaccard"].item() > 0.6
    assert s["a"].plot().shape == (2, 2)
    found = s["a"].explain(pd.DataFrame({"direction": [180, 359], "speed": [10, 30], "gust": 0}))
    assert (found["p_alone"] < 0.05).tolist() == [True, False, False, False, True, False]
    assert s["a"].contains(found["nearest"].to_numpy().reshape(2, 3)).all()


def test_too_few_rows_give_the_whole_circle():
    with pytest.warns(cs.SmallSampleWarning):
        assert cs.prediction_set([1, 2, 23], period=24).summary["volume"].item() == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": 360}, "which of the 2 columns"),
        ({"period": {"angle": 360}}, "names column 'angle'"),
        ({"period": {"direction": 0}}, "positive number"),
        ({"period": {"direction": (180, -180)}}, "positive number"),
        ({"period": {"direction": 360}, "bounds": (0, 360)}, "both bounds and a period"),
        ({"period": {"direction": 360}, "method": "outer"}, "'full' or 'split'"),
        ({"period": {"direction": 360}, "score": lambda rows: rows[:, 0]}, "score of your own"),
    ],
)
def test_bad_periods_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_set(winds(30), **options)


def test_the_nearest_point_is_found_the_short_way_round_wherever_zero_is():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(35, 15, 600), rng.normal(size=600)])
    asked = np.array([[350, 0], [350, 2], [100, 0]])
    found = []
    for turn in (0, 100, 325):
        s = cs.prediction_set(np.column_stack([(rows[:, 0] + turn) % 360, rows[:, 1]]), period={0: 360})
        nearest = s.explain(asked + np.array([turn, 0])).nearest.to_numpy().reshape(3, 2)
        assert ((nearest[:, 0] >= 0) & (nearest[:, 0] <= 360)).all()
        found.append(np.column_stack([(nearest[:, 0] - turn) % 360, nearest[:, 1]]))
    # The true set reaches 2.146 standard deviations from 35 degrees.
    np.testing.assert_allclose(found[0][[0, 2], 0], [2.8, 67.2], atol=3)
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=0.05)


def test_a_polygon_does_not_part_a_piece_at_the_seam():
    s = cs.prediction_set(winds(600), period={"direction": 360}, bounds=shapely.box(0, 0, 360, 20))
    assert len(s.geometry().geoms) == 2
    assert s.summary["components"].item() == 1
    assert s.cluster([[5, 10], [355, 10], [365, 10]]).tolist() == [0, 0, 0]


def test_degrees_under_a_period_in_radians_are_pointed_out():
    with pytest.warns(
        cs.ConfsetsWarning, match="57 periods of 6.28319. Check that both are in the same units"
    ):
        cs.prediction_set(winds(100), period={"direction": 2 * np.pi}, score="mean")
