"""Intervals: against their twins, counted exactly, and as users meet them."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import confsets as cs
from confsets.conformal import split
from confsets.regression.model.lasso import fit_lasso
from tests import naive_regression
from tests.regression.data import KINDS, fix_pilot, sample, swaps

lasso_intervals = partial(cs.prediction_intervals, model="lasso")
ENDS = ["fit", "lower", "upper"]


def linear(n, p, seed=0):
    rng = np.random.default_rng([seed, n, p])
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return X * np.geomspace(1, 100, p) + 5, 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=n)


@pytest.mark.parametrize(("n", "p"), [(200, 6), (60, 40), (50, 120)])
def test_lasso_intervals_equal_the_twin(n, p):
    X, y = linear(n + 10, p)
    result = lasso_intervals(X[:n], y[:n], X[n:], alpha=[0.1, 0.29], width="constant")
    pilot, ranked = result.pilot, np.delete(np.arange(n), result.pilot)
    penalty = result.tuning.query("chosen")["penalty"].item()
    predict = naive_regression.lasso(X[pilot], y[pilot], penalty, X[pilot].std(axis=0))
    for alpha, part in result.intervals.groupby("alpha"):
        radius = naive_regression.radius(np.abs(y[ranked] - predict(X[ranked])), alpha)
        expected = predict(X[n:])[:, None] + [0, -radius, radius]
        np.testing.assert_allclose(part[["fit", "lower", "upper"]], expected, atol=0.03)
    intercept, *slopes = result.coefficients["coefficient"]
    np.testing.assert_allclose(intercept + X[n:] @ slopes, result.intervals["fit"][:10])


@pytest.mark.parametrize(("n", "p"), [(120, 6), (42, 60)])
def test_the_chosen_penalty_has_the_shortest_interval_on_the_pilot(n, p):
    X, y = linear(n, p)
    tuning = fit_lasso(X, y, np.arange(n))[0].tuning
    expected = [naive_regression.cross_validated_length(X, y, penalty) for penalty in tuning["penalty"]]
    np.testing.assert_allclose(tuning["volume"], expected, rtol=0.01)
    assert tuning["chosen"].argmax() == tuning["volume"].argmin() > 0
    assert tuning["nonzero"][0] == 0 < tuning["nonzero"][1]


@pytest.mark.parametrize("alpha", [0.1, 0.29, 1 - 0.9, 0.7])
def test_any_regressor_equals_the_twin(alpha):
    X, y = linear(209, 3)
    result = cs.prediction_intervals(
        X[:199], y[:199], X[199:], model=LinearRegression(), alpha=alpha, pilot_share=0.5
    )
    model, ranked = (
        LinearRegression().fit(X[result.pilot], y[result.pilot]),
        np.delete(range(199), result.pilot),
    )
    radius = naive_regression.radius(np.abs(y[ranked] - model.predict(X[ranked])), round(alpha, 2))
    assert len(ranked) == 99 and result.tuning.empty and result.coefficients.empty
    np.testing.assert_allclose(result.intervals["upper"], model.predict(X[199:]) + radius, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("model", "n", "p"),
    [("lasso", 9, 2), ("lasso", 15, 40), ("lasso", 60, 3), (DecisionTreeRegressor(), 40, 2)],
)
def test_each_ranked_row_held_out_in_turn(monkeypatch, kind, model, n, p):
    fix_pilot(monkeypatch, split)
    X, y = sample(kind, n + 1, p)
    options = {"model": model, "alpha": [0.1, 0.3]}
    inside = []
    for known, held in swaps(n, cs.prediction_intervals(X[:n], y[:n], X[n:], **options).pilot):
        result = cs.prediction_intervals(X[known], y[known], X[held], **options)
        inside.append([result.contains(y[held], alpha).item() for alpha in (0.1, 0.3)])
    misses, allowed = (~np.array(inside)).sum(axis=0), np.array([1, 3]) * len(inside) // 10
    assert (misses == allowed).all() if kind == "branches" else (misses <= allowed).all()


@pytest.mark.parametrize(("unit", "origin"), [(0.001, 0), (7.0, 1e6), (1e-300, 0), (1e300, 0)])
@pytest.mark.parametrize(("n", "p"), [(20, 2), (40, 60), (300, 5)])
def test_units_and_origin_do_not_matter(unit, origin, n, p):
    X, y = linear(n, p)
    moved = X * np.resize([unit, 3.0], p) + origin
    found = lasso_intervals(moved, y * unit + origin, moved).intervals[ENDS]
    np.testing.assert_allclose((found - origin) / unit, lasso_intervals(X, y, X).intervals[ENDS], atol=1e-5)


def test_too_few_rows():
    X, y = linear(19, 3)
    with pytest.warns(cs.SmallSampleWarning, match="at least 19 rows"):
        result = cs.prediction_intervals(X[:18], y[:18], X[18:], alpha=[0.05, 0.2])
    assert result.intervals[["lower", "upper"]].iloc[0].tolist() == [-np.inf, np.inf]
    assert result.summary["length"][1] < np.inf and "the whole line" in repr(result)
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(cs.prediction_intervals(X, y, X, alpha=0.05).intervals[ENDS]).all(axis=None)
    with pytest.warns(cs.SmallSampleWarning, match="model was not used"):
        result = lasso_intervals(X, y, X, alpha=0.05)
    assert "features are not used" in repr(result) and result.intervals["upper"].nunique() == 1
    with pytest.warns(cs.SmallSampleWarning):
        assert cs.prediction_intervals([1], [2], [3]).contains([1e9]).item()


def test_degenerate_columns_do_no_harm(monkeypatch):
    fix_pilot(monkeypatch, split)
    X, y = linear(200, 3)
    expected = lasso_intervals(X, y, X).intervals
    padded = np.column_stack([X, np.full(200, 7.0)])
    moved = lasso_intervals(padded, y, padded * [1, 1, 1, 1e9]).intervals
    pd.testing.assert_frame_equal(moved[ENDS], expected[ENDS])
    assert moved["novel"].all() and not expected["novel"].any()
    twice = np.hstack([X, X])
    np.testing.assert_allclose(lasso_intervals(twice, y, twice).intervals[ENDS], expected[ENDS], atol=0.05)
    for value in (0, 0.1):
        flat = lasso_intervals(X, np.full(200, value), X)
        assert flat.contains(np.full(200, value)).all() and flat.summary["length"].item() < 1e-12
    assert lasso_intervals(np.ones(200), y, [1]).tuning["nonzero"].tolist() == [0]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    town = pd.Categorical.from_codes(rng.integers(3, size=300), ["Åre", "Köln", "Nice"])
    table = pd.DataFrame({"size": rng.normal(size=300), "town": town, "new": rng.random(300) < 0.5})
    price = 2 * table["size"] + 10 * (town == "Nice") + 5 * table["new"] + 0.1 * rng.normal(size=300)
    return table.assign(price=price).set_axis(pd.MultiIndex.from_product([range(150), ["a", "b"]]))


ENCODED = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"), LinearRegression()
)


@pytest.mark.parametrize("model", ["lasso", LinearRegression(), ENCODED])
def test_frames_with_categories_are_matched_by_name(frame, model):
    new = frame.iloc[[3, 3, 1], ::-1]
    result = cs.prediction_intervals(frame.iloc[:, :3], frame["price"], new, alpha=[0.5, 0.1], model=model)
    assert result.intervals.index.equals(new.index.append(new.index))
    assert result.intervals["alpha"].tolist() == [0.5] * 3 + [0.1] * 3
    np.testing.assert_allclose(result.intervals["fit"][:3], new["price"], atol=0.4)
    assert result.summary["length"][0] < result.summary["length"][1] < 0.5
    assert cs.prediction_intervals(
        frame.iloc[:, :3], frame["price"], new[:0], model=model
    ).intervals.shape == (0, 5)


def test_terms_printing_pickling_and_editing(frame):
    result = lasso_intervals(frame.iloc[:, :3], frame["price"], frame, alpha=0.9)
    assert result.coefficients["term"].tolist() == [
        "(intercept)",
        "size",
        "town=Åre",
        "town=Köln",
        "town=Nice",
        "new",
    ]
    assert "covers at least 10%" in repr(result) and "of 5 columns" in repr(result)
    copy = pickle.loads(pickle.dumps(result))
    for name in ("intervals", "summary", "tuning", "coefficients"):
        edited = getattr(result, name)
        edited.iloc[:, 1] = 0.0
        pd.testing.assert_frame_equal(getattr(result, name), getattr(copy, name))


def test_a_random_model_is_repeatable_and_left_alone():
    X, y = linear(60, 3)
    model, state = RandomForestRegressor(3), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = (cs.prediction_intervals(X, y, X, model=model).intervals for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    assert model.random_state is None and not hasattr(model, "estimators_")
    assert state == pickle.dumps(np.random.get_state())  # noqa: NPY002


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "ridge"}, "model must be"),
        ({"model": LogisticRegression()}, "model must be"),
        ({"model": LinearRegression}, "model must be"),
        ({"model": KNeighborsRegressor(15)}, "11 pilot rows: KNeighborsRegressor failed"),
        ({"y": range(19)}, "y has 19 value.* X has 20"),
        ({"y": ["a"] * 20}, "y: .*text"),
        ({"X": [0, np.inf, *range(18)]}, "X: .*row 1 is infinite"),
        ({"X_new": np.ones((2, 2))}, "X_new has 2 column"),
        ({"pilot_share": 1}, "pilot_share must"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(**{"X": range(20), "y": range(20), "X_new": [1]} | change)


@pytest.mark.parametrize("m", [30, 300])
def test_plots(m):
    X, y = linear(100 + m, 4)
    result = lasso_intervals(X[:100], y[:100], X[100:], alpha=[0.2, 0.5])
    drawn = {artist.get_label(): artist for artist in result.plot(y_new=y[100:]).collections}
    missed = y[100:][~result.contains(y[100:], 0.2)]
    assert sorted(drawn["Missed"].get_offsets()[:, 1]) == sorted(missed) != []
    assert sorted(result.plot_tuning().lines[0].get_ydata()) == sorted(result.tuning["volume"])


@pytest.mark.parametrize("code", [99, -9999, 1e30, 1.7e308])
@pytest.mark.parametrize("p", [4, 400])
def test_coded_responses_do_not_carry_the_lasso_off(code, p):
    X, y = linear(400, p)
    y[::20] = code
    result = lasso_intervals(X, y, X[:1], alpha=[0.2, 0.02])
    assert result.summary.set_index("alpha").length[0.2] < 4  # 2.56 with the true slopes
    assert "length" in repr(result)


@pytest.mark.parametrize("noise", [0, 1])
def test_wild_responses_that_a_feature_explains_are_fitted(noise):
    X, y = linear(400, 4)
    rare = np.arange(400) % 20 == 0
    result = lasso_intervals(np.c_[X, rare], noise * y + 500 * rare, np.c_[X, rare], alpha=0.02)
    assert result.coefficients.coefficient.iloc[-1] == pytest.approx(500, abs=2)


def test_a_coded_response_does_not_flatten_the_plot():
    X, y = linear(200, 4)
    y[150] = -9999
    ax = cs.prediction_intervals(X[:100], y[:100], X[100:]).plot(y_new=y[100:])
    assert -20 < ax.get_ylim()[0] < np.sort(y[100:])[1]
    assert "1 row beyond the axes" in ax.get_legend_handles_labels()[1]


def test_a_huge_new_value_is_predicted_on_the_line():
    x = np.arange(60.0)
    assert lasso_intervals(x, 2 * x, [1e300]).intervals["fit"].item() == pytest.approx(2e300, rel=0.05)
