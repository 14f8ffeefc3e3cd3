"""Regression sets as users meet them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shapely

import confsets as cs
from tests.regression.data import covered, sample


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.uniform(size=n), "arm": pd.Categorical(rng.choice(["one", "two"], n))})
    branch = 4 * rng.choice([-1, 1], n) * (X["arm"] == "two")
    y = pd.DataFrame({"u": 5 * X["dose"] + branch + 0.3 * rng.normal(size=n)})
    y["v"] = (0.2 + X["dose"]) * rng.normal(size=n)
    return X.set_axis(np.arange(n)[::-1] * 10), y.set_axis(np.arange(n)[::-1] * 10)


@pytest.fixture(scope="module", params=["u", ["u", "v"]], ids=["one", "two"])
def case(request):
    X, y = table(1500)
    return cs.regression_set(X, y[request.param], alpha=[0.1, 0.5]), *(
        part if at == 0 else part[request.param] for at, part in enumerate(table(400, 1))
    )


def test_the_number_of_pieces_follows_a_category(case):
    s, X, y = case
    pieces = s.predict(X).query("alpha == 0.1").groupby("row")["component"].max().to_numpy() + 1
    assert (pieces == np.where(X["arm"] == "two", 2, 1)).mean() > 0.9
    assert (s.contains(X, y, 0.1).groupby(X["arm"]).mean() > 0.83).all()
    assert "following X: centre, scale, shape" in repr(s) and "2 columns (dose, arm)" in repr(s)


def test_frames_keep_the_callers_index_and_match_by_name(case):
    s, X, y = case
    new, asked = X.iloc[[5, 5, 2], ::-1].assign(other="text"), y.iloc[[5, 5, 2]]
    asked = asked.iloc[:, ::-1] if asked.ndim == 2 else asked
    frame = s.predict(new)
    ends = ["lower", "upper"] if y.ndim == 1 else ["ring", "x", "y"]
    assert frame.columns.tolist() == ["row", "alpha", "component", *ends, "novel"]
    assert frame.index.equals(new.index[frame["row"]])
    pd.testing.assert_series_equal(s.pvalues(new, asked), s.pvalues(X, y).iloc[[5, 5, 2]])
    pd.testing.assert_series_equal(s.volume(new, 0.5), s.volume(X, 0.5).iloc[[5, 5, 2]])
    assert s.predict(X[:0]).shape == (0, frame.shape[1])
    assert s.contains(X[:0], y[:0], 0.1).empty and s.volume(X[:0], 0.1).empty


def test_one_rows_set_is_that_row_of_every_answer(case):
    s, X, y = case
    own = s.at(X.iloc[7])
    expected = s.predict(X[7:8]).drop(columns=["row", "novel"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(own.regions, expected)
    assert own.summary["volume"].tolist() == [s.volume(X[7:8], alpha).item() for alpha in (0.1, 0.5)]
    assert own.pvalues(y).tolist() == s.pvalues(X.iloc[[7] * 400].set_axis(X.index), y).tolist()
    assert "covers at least 50%" in repr(pickle.loads(pickle.dumps(own)))
    with pytest.raises(ValueError, match="one row, not 400"):
        s.at(X)


def test_levels_are_nested_and_the_summary_is_typical(case):
    s, X, y = case
    assert (s.contains(X, y, 0.1) >= s.contains(X, y, 0.5)).all()
    np.testing.assert_allclose(s.summary["volume"], [s.volume(X, a).mean() for a in (0.1, 0.5)], rtol=0.1)
    assert (s.summary["n_ranked"] == 1500 - len(s.pilot)).all()


def test_a_saved_set_is_plain_and_answers_alike_on_any_number_of_threads(case, monkeypatch):
    s, X, y = case
    saved = pickle.dumps(s)
    assert not any(name in saved for name in (b"sklearn", b"pandas", b"numpy"))
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        known = table(1500)
        again = cs.regression_set(known[0], known[1][y.name if y.ndim == 1 else y.columns], alpha=[0.1, 0.5])
        for twin in (again, pickle.loads(saved)):
            pd.testing.assert_frame_equal(twin.predict(X[:99]), s.predict(X[:99]), check_exact=True)


def test_plots_fill_what_the_sets_hold(case):
    s, X, y = case
    rng, rows = np.random.default_rng(0), X.groupby("arm").head(1)
    if y.ndim == 1:
        ax, points = s.plot(), rng.uniform([0.05, -6], [0.95, 10], (500, 2))
        arm = ax.get_legend_handles_labels()[1][-1].removeprefix("Rows near arm = ")
        inside = s.contains({"dose": points[:, 0], "arm": [arm] * 500}, points[:, 1], 0.1)
        assert (ax.patches[0].get_path().contains_points(points) == inside).mean() > 0.99
        bars = [bar.get_height() for bar in s.plot(rows=rows).patches]
        np.testing.assert_allclose(bars, np.diff(s.predict(rows)[["lower", "upper"]])[:, 0])
        return
    for at, panel in enumerate(s.plot(rows=rows)):
        points = rng.uniform([-6, -3], [10, 3], (500, 2))
        inside = s.at(rows.iloc[at]).contains(points, 0.1)
        assert (panel.patches[0].get_path().contains_points(points) == inside).mean() > 0.99
        assert f"arm = {rows['arm'].iloc[at]}" in panel.get_title() and panel.get_xlabel() == "u"
    assert len(s.plot()) == 3 and s.at(rows[:1]).plot().get_ylabel() == "v"


@pytest.mark.parametrize("function", [cs.regression_set, cs.prediction_intervals])
def test_a_skewed_response_is_covered_where_it_is_widest_and_stays_in_bounds(function):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(14_000, 5))
    y = rng.gamma(2, size=14_000) * np.exp(3 * X[:, 0])
    pieces = function(X[:4000], y[:4000], bounds=(0, None)).predict(X[4000:])
    inside = covered(pieces if "row" in pieces else pieces.assign(row=range(10_000)), y[4000:])
    assert inside[X[4000:, 0] > 0.8].mean() > 0.85 and pieces["lower"].min() >= 0


def test_a_small_or_plain_sample_gets_a_plain_interval():
    rng = np.random.default_rng(0)
    for n in (30, 3000):
        X = rng.normal(size=(n, 3))
        s = cs.regression_set(X, X @ [1, 2, 3] + rng.normal(size=n))
        assert s.summary["components"].item() == 1
        assert s.summary["model"].item() != "boosted trees"
    assert s.summary["volume"].item() == pytest.approx(3.29, rel=0.08)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1000))
    y = 3 * X[:, 0] + rng.normal(size=400)
    s = cs.regression_set(X[:200], y[:200], pilot_share=0.75)
    assert s.contains(X[200:], y[200:]).mean() > 0.8 and s.summary["volume"].item() < 5


def test_an_atom_takes_no_length_and_coverage_follows_its_chance():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=9000)
    y = np.where(rng.random(9000) < 0.2 + 0.6 * x, 0, 10 + rng.normal(size=9000))
    s = cs.regression_set(x[:4000], y[:4000])
    assert s.predict([0.5])[["lower", "upper"]].iloc[0].tolist() == [0, 0]
    assert s.volume([0.1]).item() > 1.3 * s.volume([0.9]).item() > 0
    assert cs.coverage_check(s, x[4000:], y[4000:], by=0)["coverage"].between(0.86, 0.94).all()


@pytest.mark.parametrize("d", [1, 2])
def test_codes_for_missing_values_do_not_inflate_the_sets(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = 3 * X[:, :d] + rng.normal(size=(1500, d))
    clean = cs.regression_set(X, y).summary["volume"].item()
    y[::100, 0], X[50::100, 0] = -9999, -9999
    assert cs.regression_set(X, y).volume(X[1:50]).mean() < 1.35 * clean


@pytest.mark.parametrize(("unit", "origin"), [(0.001, 0), (7.0, 1e4), (1e-150, 0), (1e150, 0)])
@pytest.mark.parametrize(("n", "d"), [(11, 2), (500, 1), (300, 2)])
def test_units_and_origin_do_not_matter(unit, origin, n, d):
    X, y = sample("branches", n + 100, 3)
    X, y = X[:, :2], np.column_stack([y, X[:, 2] + y])[:, :d]
    moved, shifted = X * [unit, 3.0] + origin, y * [unit, 2.0][:d] + origin
    expected = cs.regression_set(X[:n], y[:n]).pvalues(X[n:], y[n:])
    pd.testing.assert_series_equal(
        cs.regression_set(moved[:n], shifted[:n]).pvalues(moved[n:], shifted[n:]), expected
    )


@pytest.mark.parametrize("d", [1, 2, 3])
def test_too_few_rows(d):
    X, y = np.arange(18.0), np.random.default_rng(0).uniform(size=(18, d))
    with pytest.warns(cs.SmallSampleWarning, match="at least 19 rows"):
        s, boxed = (cs.regression_set(X, y, alpha=[0.05, 0.3], bounds=bounds) for bounds in (None, (0, 2)))
    assert np.isfinite(s.summary["volume"]).tolist() == [False, True] and "unbounded" in repr(s)
    assert s.contains([0], [[1e9] * d], 0.05).item() and not boxed.contains([0], [[3] * d], 0.05).item()
    assert boxed.volume([0], 0.05).item() == 2**d


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_constant_columns(d, value):
    X, y = sample("branches", 200 if d > 1 else 30)
    flat = cs.regression_set(X, np.full((len(y), d), value))
    assert flat.contains(X, np.full((len(y), d), value)).all() and flat.summary["volume"].item() < 1e-9
    assert not flat.contains(X[:1], np.full((1, d), value + 0.01)).item()
    blind = cs.regression_set(np.full(len(y), value), np.column_stack([y, X, X**2])[:, :d])
    assert 0 < blind.summary["volume"].item() < np.inf


def test_incomplete_rows_are_left_out_and_get_missing_answers():
    X, y = table(200)
    holed = X.assign(dose=X["dose"].mask(np.arange(200) == 1))
    gappy = y["u"].mask(np.arange(200) == 2)
    s = cs.regression_set(holed, gappy, nan_policy="omit", alpha=[0.2, 0.1], model="lasso")
    clean = cs.regression_set(
        X.drop(X.index[1:3]), y["u"].drop(X.index[1:3]), alpha=[0.2, 0.1], model="lasso"
    )
    pd.testing.assert_frame_equal(s.summary, clean.summary)
    assert "2 incomplete rows" in repr(s)
    assert s.contains(holed[:4], gappy[:4], 0.1).isna().tolist() == [False, True, True, False]
    pieces = s.predict(holed[:3])
    assert pieces["lower"].isna().equals(pieces["row"] == 1) and pieces.index.equals(X.index[pieces["row"]])
    assert pieces[["alpha", "row"]].drop_duplicates().values.tolist() == [
        [a, r] for a in (0.2, 0.1) for r in range(3)
    ]
    r = cs.prediction_intervals(holed, gappy, holed[:4], nan_policy="omit")
    assert r.intervals["upper"].isna().tolist() == [False, True, False, False]
    assert r.contains(gappy[:4]).isna().tolist() == [False, True, True, False]
    assert cs.coverage_check(r, y_new=gappy[:4])["n"].item() == 2 and r.plot(y_new=gappy[:4])


@pytest.mark.parametrize("function", [cs.regression_set, cs.prediction_intervals, cs.prediction_band])
def test_responses_with_the_same_labels_in_another_order_are_refused(function):
    X, y = table(40)
    X, y, shuffled = X[["dose"]], y["u"], y["u"].sort_values()
    with pytest.raises(ValueError, match=r"y has the index labels of [Xx] in another order"):
        function(X, shuffled)
    result = function(X, y)
    assert "1 column (dose)" in repr(result)
    with pytest.raises(ValueError, match="y_new has the index labels"):
        cs.coverage_check(result, X, shuffled)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones((20, 21))}, "at most 20 columns"),
        ({"y": range(19)}, "y has 19 value.* X has 20"),
        ({"X": ["a"] * 20}, "X: .*text"),
        ({"X": []}, "X has no rows"),
        ({"bounds": (1, None)}, "row 0 is 0, outside bounds"),
        ({"nan_policy": "drop"}, "nan_policy must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        cs.regression_set(**{"X": range(20), "y": range(20)} | change)


def test_three_responses_have_no_outline():
    s = cs.regression_set(range(30), np.random.default_rng(0).normal(size=(30, 3)))
    for ask in (lambda: s.predict([1]), s.plot, lambda: s.at([1]).regions):
        with pytest.raises(ValueError, match="one or two responses, not 3"):
            ask()


def test_responses_that_nearly_fix_each_other_get_a_thin_set():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(1000, 4)), rng.normal(size=(1000, 2))
    first = 2 * np.sin(2 * X[:, 0]) + noise[:, 0]
    y = np.column_stack([first, 1000 * (first + 0.01 * noise[:, 1])])
    s = cs.regression_set(X, y)
    assert s.summary["volume"].item() < 1.4 * 14.47 * 10  # the oracle's area
    slope = np.polyfit(*s.at(X[0]).regions[["x", "y"]].to_numpy().T, 1)[0]
    assert slope == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("bounds", [None, (-3.5, 4)])
def test_outlines_run_anticlockwise_and_holes_clockwise(bounds):
    rng = np.random.default_rng(0)
    x, angles = rng.normal(size=600), rng.uniform(0, 2 * np.pi, 600)
    y = 3 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.3, (600, 2))
    regions = cs.regression_set(x, y.clip(-3.5, 4), bounds=bounds).predict(x[:5])
    assert regions["ring"].max() > 0
    for (_, _, ring), own in regions.groupby(["row", "component", "ring"]):
        assert shapely.LinearRing(own[["x", "y"]].to_numpy()).is_ccw == (ring == 0)
