"""Sets that are saved with none of the data."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import confsets as cs


def table(n, d=2):
    values = np.random.default_rng(0).lognormal(size=(n, d))
    return pd.DataFrame(values, index=[f"patient-{at}" for at in range(n)]).add_prefix("x")


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (3000, 2, {}),
        (3000, 1, {"confidence": 0.9}),
        (60, 2, {"method": "split"}),
        (600, 4, {"score": "mixture"}),
        (600, 2, {"score": "kmeans", "bounds": (0, None)}),
        (600, 2, {"subjects": np.arange(600) // 3}),
        (600, 2, {"serial": True, "period": {"x0": 100}}),
    ],
)
def test_the_answers_stay_and_the_rows_go(n, d, options):
    data = table(n, d)
    s = cs.prediction_set(data, **options)
    saved = pickle.dumps(cs.without_rows(s))
    assert data.iloc[0, 0].tobytes() in pickle.dumps(s)
    assert b"patient-" not in saved
    # A column's median and its extremes are statistics of the fit.
    assert all(sum(value.tobytes() in saved for value in column) <= 3 for column in data.to_numpy().T)
    opened = pickle.loads(saved)
    pd.testing.assert_series_equal(opened.pvalues(data), s.pvalues(data))
    pd.testing.assert_frame_equal(opened.summary.iloc[:, 4:], s.summary.iloc[:, 4:])
    assert opened.summary["volume"].item() == pytest.approx(s.summary["volume"].item(), rel=0.03)
    assert repr(opened).splitlines()[:-1] == repr(s).splitlines()[:-1]
    pd.testing.assert_frame_equal(cs.coverage_check(opened, data * 1.1), cs.coverage_check(s, data * 1.1))
    assert opened.pilot.empty
    if d <= 2:
        assert opened.plot().has_data()


def test_groups_give_up_their_rows_too():
    data = table(600).assign(day=pd.to_datetime(["2026-01-01", "2026-01-02"] * 300))
    s = cs.prediction_set(data, by="day", method="split")
    stripped = cs.without_rows(s)
    assert b"patient-" not in pickle.dumps(stripped)
    pd.testing.assert_series_equal(stripped.contains(data), s.contains(data))
    features = json.loads(json.dumps(stripped.__geo_interface__))["features"]
    assert [feature["properties"]["day"][:10] for feature in features] == ["2026-01-01", "2026-01-02"]
    assert len(stripped.plot().patches) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "knn"}, "ranks each new point among its rows"),
        ({"score": "knn", "method": "split"}, "against the pilot rows"),
        ({"score": cs.scores.kde(1.0), "method": "split"}, "against the pilot rows"),
        ({"score": "mean", "method": "split"}, "against the pilot rows"),
        ({"score": cs.scores.fitted(lambda pilot: lambda points: points[:, 0])}, "of your own"),
    ],
)
def test_a_score_that_needs_its_rows_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cs.without_rows(cs.prediction_set(table(60), **options))
    with pytest.raises(ValueError, match="not DataFrame"):
        cs.without_rows(table(3))
