"""The control chart and the cluster tree."""

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from confsets.core.inputs import counting_from
from tests.samples import A


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_the_chart_signals_at_or_below_alpha():
    ax = cs.control_chart([0.5, 0.1, 0.11, 0.0], alpha=1 - 0.9)
    assert drawn(ax, "Signal").get_xdata().tolist() == [1, 3]
    assert drawn(ax, "Signal").get_ydata().min() > ax.get_ylim()[0]
    with counting_from(1):
        assert drawn(cs.control_chart([0.5, 0.1]), "Signal").get_xdata().tolist() == [2]


@pytest.mark.parametrize(
    ("index", "place"),
    [
        ([10, 20, 30], 30),
        ([2, 0, 1], 2),
        (list("abc"), 2),
        (pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"), np.datetime64("2024-01-03")),
        (pd.period_range("2024-01", periods=3, freq="M"), np.datetime64("2024-03-01")),
        (pd.MultiIndex.from_product([[1], [1, 2, 3]]), 2),
        (pd.array([1, 2, 4], "Int64"), 4),
    ],
)
def test_the_chart_follows_a_rising_index(index, place):
    found = cs.detect_anomalies(range(99), pd.Series([50, 30, 400], index))
    ax = cs.control_chart(found, alpha=0.05)
    ax.figure.canvas.draw()
    assert drawn(ax, "Flagged as an anomaly").get_xdata()[0] == place


@pytest.mark.parametrize(
    ("pvalues", "message"),
    [
        ([0.5, 1.5], "row 1 is 1.5"),
        ([0.5, np.nan], "row 1 is missing"),
        ([], "no rows"),
        (np.ones((2, 2)), "vector"),
    ],
)
def test_the_chart_names_bad_pvalues(pvalues, message):
    with pytest.raises(ValueError, match=message):
        cs.control_chart(pvalues)


def test_the_chart_tells_high_readings_from_low():
    s = cs.kde_prediction_set(pd.DataFrame({"mm": A}), bandwidth=1, alpha=[0.25, 0.2])
    readings = pd.DataFrame({"note": "x", "mm": [1, 30, np.nan, -9, 6, 11]}, index=[10, 20, 30, 40, 50, 60])
    ax = cs.control_chart(s, readings, nan_policy="omit")
    kinds = ["No signal", "Signal, high", "Signal, low", "Signal, between pieces"]
    assert [drawn(ax, kind).get_xdata().tolist() for kind in kinds] == [[10, 60], [20], [40], [50]]
    ends = [
        [band.get_paths()[0].vertices[:, 1].min(), band.get_paths()[0].vertices[:, 1].max()]
        for band in ax.collections
    ]
    np.testing.assert_allclose(ends, s.regions.sort_values(["alpha", "lower"])[["lower", "upper"]])
    assert ax.get_title(loc="left") == "3 of 5 signal; in control, at most 1 would on average"
    assert ax.get_ylabel() == "mm"


def test_the_chart_names_what_it_cannot_draw():
    line, plane = (cs.prediction_set(rows, score="mean") for rows in (range(20), np.eye(20, 2)))
    for arguments, message in (
        ((line,), "a set and then its readings"),
        (([0.5], [1]), "a set and then its readings"),
        ((cs.prediction_set(range(40), score="mean", by=[0, 1] * 20), [1]), "one group's limits"),
        ((line, []), "readings has no rows"),
        ((plane, [[0, 0]]), "one column, not 2"),
    ):
        with pytest.raises(ValueError, match=message):
            cs.control_chart(*arguments)


def test_the_tree_of_a_known_set():
    tree = cs.kde_prediction_set(A, bandwidth=1, alpha=[0.25, 0.2]).cluster_tree
    assert tree.to_numpy().tolist() == [[0.2, 0, -1, 5], [0.2, 1, -1, 4], [0.25, 0, 0, 5], [0.25, 1, 1, 4]]


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("score", [cs.scores.kde(0.5), cs.scores.mixture(3)])
def test_children_lie_in_their_parents(d, score):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(900, d))
    # 99% of a normal is within 2.6 to 3.4 of its mean, and 40% within 0.5 to 1.4, so the first two are joined
    # at one level and apart at the other.
    data[:, 0] += rng.choice([0, 4.4, 20], 900)
    s = cs.prediction_set(data, score=score, alpha=[0.6, 0.01])
    tree, wide, narrow = s.cluster_tree, s.cluster(data, 0.01), s.cluster(data, 0.6)
    children = tree.query("alpha == 0.6").set_index("component")
    assert tree.groupby("alpha").size().tolist() == [2, 3]
    assert children["size"].tolist() == np.bincount(narrow[narrow >= 0]).tolist()
    assert children["parent"][narrow[narrow >= 0]].tolist() == wide[narrow >= 0].tolist()
    assert [bar.get_width() for bar in s.plot_cluster_tree().patches].count(children["size"].max()) >= 1


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_component_without_rows_has_a_parent(d):
    data = np.repeat(np.array([[-1.0] * d, [1.0] * d]), 60, axis=0)
    data += np.random.default_rng(0).normal(0, 0.05, data.shape)
    tree = cs.prediction_set(data, score="kmeans", alpha=[0.1, 0.98]).cluster_tree.query("alpha == 0.98")
    assert (tree["parent"] >= 0).all()
    assert tree["parent"].is_unique


def test_the_whole_space_is_the_root():
    with pytest.warns(cs.SmallSampleWarning):
        s = cs.kde_prediction_set(A, bandwidth=1, alpha=[0.05, 0.2])
    assert s.cluster_tree.to_numpy().tolist() == [[0.05, 0, -1, 9], [0.2, 0, 0, 5], [0.2, 1, 0, 4]]
