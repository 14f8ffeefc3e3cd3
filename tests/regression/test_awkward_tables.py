"""Ordinary tables on which a regression could lose its guarantee, keep too much, or say nothing useful."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.stats import lognorm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import confsets as cs

both = pytest.mark.parametrize("function", [cs.prediction_intervals, cs.regression_set])
OWNERS_MODEL = LinearRegression()


def lengths(result, X, **groups):
    pieces = result.predict(X, **groups)
    return (pieces["upper"] - pieces["lower"]).groupby(level=0).sum().to_numpy()


def line(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(0, 10, n)})
    return X, 2 * X["x"] + rng.normal(size=n) - 10


def first_column(X):
    return X["x"]


def owners_predictions(X):
    return OWNERS_MODEL.predict(X)


@both
def test_categories_are_matched_by_value(function):
    rng = np.random.default_rng(0)
    codes = rng.integers(1, 4, 600)
    X = pd.DataFrame({"x": rng.normal(size=600), "code": pd.Categorical(codes)})
    y = X["x"] + np.where(codes == 2, 10, 1) * rng.normal(size=600)
    result = function(X.assign(code=X["code"].mask(X.index == 0)), y, fitted=first_column)
    expected = lengths(result, pd.DataFrame({"x": 0.0, "code": pd.Categorical([1, 2, 3])}))
    assert expected[1] > 4 * expected[0]
    for held in ([1, 2, 3], [1.0, 2.0, 3.0], pd.Categorical([1.0, 2.0, 3.0, None]), [1, 2, 3, None]):
        np.testing.assert_array_equal(lengths(result, pd.DataFrame({"x": 0.0, "code": held}))[:3], expected)


@both
def test_a_model_that_its_owner_refits_moves_no_answer(function):
    X, y = line(50)
    model = OWNERS_MODEL.fit(*line(50, 1))
    forms = [model, model.predict, lambda X: model.predict(X), owners_predictions]
    results = [function(X, y, fitted=form) for form in forms]
    expected = results[0].predict(X)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(results[-1])).predict(X), expected)
    model.fit(X, -y)
    for result in results:
        pd.testing.assert_frame_equal(result.predict(X), expected)


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(10), LinearRegression(), KNeighborsRegressor()], ids=str
)
def test_a_model_that_was_trained_on_these_rows_is_refused(model):
    X, y = line(200)
    model.fit(X, y)
    with pytest.raises(ValueError, match="these very rows"):
        cs.regression_set(X[::-1], y[::-1], fitted=model)
    if not isinstance(model, LinearRegression):
        with pytest.raises(ValueError, match="these very rows"):
            cs.prediction_intervals(X[:80], y[:80], fitted=model)
    assert cs.prediction_intervals(*line(100, 1), fitted=model).summary["length"].item() < 6


@both
@pytest.mark.parametrize("kind", ["str", "category", "int64"])
def test_identifiers_that_the_model_ignores_are_not_kept(function, kind):
    X, y = line(400)
    numbers = 7_000_000_001 + 1000 * np.random.default_rng(0).permutation(400)
    X["customer"] = pd.Series(numbers).astype("int64" if kind == "int64" else "str").astype(kind)
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())
    result = function(X[100:], y[100:], fitted=model.fit(X[:100], y[:100]))
    saved = pickle.dumps(result)
    for forms in (numbers.astype("S"), numbers, numbers.astype(float)):
        assert not any(form.tobytes() in saved for form in forms[100:])
    assert not result.predict(X[:100])["novel"].any() and result.plot()


@both
@pytest.mark.parametrize("options", [{}, {"fitted": first_column}])
def test_a_fixed_score_gives_the_same_answers_without_its_rows(function, options):
    X, y = line(500)
    X.index = y.index = [f"patient {at}" for at in range(500)]
    result = function(X, y, **options)
    saved = pickle.dumps(cs.without_rows(result))
    assert b"patient" not in saved
    # A fit may keep a few cells as its limits or its median.
    assert sum(cell.tobytes() in saved for cell in np.append(X["x"], y)) <= 10
    new = pd.DataFrame({"x": [3, 400.0]})
    pd.testing.assert_frame_equal(pickle.loads(saved).predict(new), result.predict(new))
    assert repr(pickle.loads(saved)) == repr(result)


def test_results_that_need_their_rows_say_so():
    with pytest.raises(ValueError, match="so it needs them"):
        cs.without_rows(cs.prediction_intervals(*line(30)))
    with pytest.raises(ValueError, match="holds the rows that it was trained on"):
        cs.without_rows(cs.prediction_intervals(*line(30), model=KNeighborsRegressor()))


@both
@pytest.mark.parametrize("model", ["auto", "lasso", LinearRegression()], ids=str)
def test_far_rows_are_novel_and_no_surer_than_those_at_the_edge(function, model):
    X, y = line(600)
    result = function(X, X["x"] ** 2 + y - 2 * X["x"] + 10, model=model)
    new = pd.DataFrame({"x": [X["x"].max(), 20, 50, 100]})
    assert result.predict(new)["novel"].groupby(level=0).all().tolist() == [False, True, True, True]
    at_edge, *beyond = lengths(result, new)
    assert min(beyond) >= 0.95 * at_edge and min(beyond[1:]) >= 0.999 * at_edge


@pytest.mark.parametrize(("n", "d"), [(20, 1), (20, 5), (20, 100), (600, 1)])
@pytest.mark.parametrize("law", ["normal", "exponential"])
def test_ordinary_rows_are_seldom_novel(n, d, law):
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(10):
        X = getattr(rng, law)(size=(n + 200, d))
        result = cs.prediction_intervals(X[:n], rng.normal(size=n), fitted=lambda X: np.zeros(len(X)))
        shares.append(result.predict(X[n:])["novel"].mean())
    assert np.mean(shares) < 0.05


def test_a_response_of_unordered_categories_is_sent_to_classify():
    X, y = line(40)
    with pytest.raises(ValueError, match=r"y holds categories with no order.*classify"):
        cs.prediction_intervals(X, pd.Categorical(y > y.median()))


@both
@pytest.mark.parametrize("n", [40, 600])
def test_a_category_with_no_rows_gets_the_sets_of_all_the_others(function, n):
    X, y = line(n)
    X["site"] = pd.Categorical.from_codes(np.arange(n) % 3, list("abcd"))
    y = y + 20 * (np.arange(n) % 3)
    result = function(X, y)
    new = pd.DataFrame({"x": 5.0, "site": list("dddb")})
    assert result.predict(new)["novel"].groupby(level=0).all().tolist() == [True, True, True, False]
    assert result.contains(new, [0, 20, 40, 0]).tolist() == [True, True, True, False]
    assert (result.pvalues(new, [0, 20, 40, 0]) > 0.1).tolist() == [True, True, True, False]


def test_two_responses_with_a_category_that_has_no_rows():
    X, y = line(200)
    X["site"] = pd.Categorical.from_codes(np.arange(200) % 2, list("abc"))
    noise = np.random.default_rng(5).normal(size=200)
    s = cs.regression_set(X, np.column_stack([y, noise + 30 * (np.arange(200) % 2)]))
    a, b, c = s.volume({"x": [5.0] * 3, "site": list("abc")})
    assert c >= a + b - 1e-9 and s.at({"x": 5.0, "site": "c"}).contains([[0, 0], [0, 30]]).all()


@both
@pytest.mark.parametrize(("n", "model"), [(90, "auto"), (600, "auto"), (600, LinearRegression())], ids=str)
def test_groups_given_as_a_vector_are_a_covariate_too(function, n, model):
    X, y = line(n)
    groups = np.arange(n) % 2
    result = function(X.to_numpy(), y + 100 * groups, by=groups, model=model)
    assert lengths(result, [[5.0], [5.0]], by=[0, 1]).max() < 5 and "covariates: 1 column" in repr(result)


def test_two_skewed_responses_get_no_larger_a_set_than_without_covariates():
    rng = np.random.default_rng(0)
    s = cs.regression_set(rng.normal(size=(3000, 3)), rng.lognormal(0, 2, (3000, 2)))
    assert s.summary["volume"].item() < 350
    one_row = s.at([0, 0, 0])
    points = rng.lognormal(0, 2, (4000, 2))
    outline = shapely.Polygon(one_row.regions.query("component == 0 and ring == 0")[["x", "y"]])
    inside = one_row.contains(points)
    assert inside.mean() > 0.87 and (shapely.contains_xy(outline, *points.T) != inside).mean() < 0.003


def test_the_volume_of_three_skewed_responses_is_that_of_the_members():
    rng = np.random.default_rng(0)
    one_row = cs.regression_set(rng.normal(size=300), rng.lognormal(0, 1.3, (300, 3))).at([0])
    points = rng.lognormal(1, 2, (40_000, 3))
    volume = (one_row.contains(points) / lognorm.pdf(points, 2, scale=np.e).prod(axis=1)).mean()
    assert one_row.summary["volume"].item() == pytest.approx(volume, rel=0.15)


@both
def test_a_level_that_needs_every_row_does_not_spoil_another(function):
    X, y = line(100)
    new = pd.DataFrame({"x": [9.0]})
    with warnings.catch_warnings(action="error"):
        assert lengths(function(X, y, alpha=[0.01, 0.1]), new).item() < 15
    with pytest.warns(cs.SmallSampleWarning, match="alpha=0.01 needs at least 99 ranked rows"):
        several = function(X, y, alpha=[0.01, 0.1], model=LinearRegression())
    assert several.predict(new).iloc[1:].equals(function(X, y, model=LinearRegression()).predict(new))
    with pytest.warns(cs.SmallSampleWarning, match="model was not used"):
        function(X, y, alpha=0.01, model=LinearRegression())


@both
def test_gaps_are_passed_on_to_a_model_that_takes_them(function):
    X, y = line(200)
    X["site"] = pd.Categorical.from_codes(np.arange(200) % 3 - 1, ["a", "b"])
    model = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.6, min_samples_leaf=5)
    result = function(X, y + 50 * X["site"].isna(), model=model)
    new = pd.DataFrame({"x": [5, 5, np.nan], "site": [None, "a", "b"]})
    assert result.contains(new[:2], [50, 0]).all() and np.isfinite(lengths(result, new)).all()


@both
@pytest.mark.parametrize("n", [50, 300])
def test_a_fit_far_outside_the_bounds_leaves_the_nearest_bound_and_says_so(function, n):
    X, y = line(n)
    result = function(X + 20, y + 30 - X["x"], fitted=first_column, bounds=(0, None))
    new = pd.DataFrame({"x": [-50.0]})
    with pytest.warns(cs.ConfsetsWarning, match="so far outside bounds"):
        assert result.predict(new)[["lower", "upper"]].values.tolist() == [[0, 0]]
    assert result.contains(new, [0]).item() and result.pvalues(new, [0]).item() == 1


@both
def test_the_warning_about_weights_says_which_rows_get_the_whole_line(function):
    X, y = line(100)

    def weights(X):
        return np.where(X["x"].isin(heavy), 1000.0, 1.0)

    heavy = X["x"].nlargest(5)
    with pytest.warns(cs.SmallSampleWarning, match="a row of large weight gets the whole line, as 5% of"):
        result = function(X, y, fitted=first_column, weights=weights)
    with pytest.warns(cs.UnboundedSetWarning, match="at 5 of 100"):
        assert np.isfinite(lengths(result, X)).mean() == 0.95


@both
def test_a_result_shows_only_what_is_documented(function):
    result = function(*line(50), model="lasso")
    public = [name for name in dir(result) if not name.startswith("_") and name != "levels"]
    assert all(getattr(type(result), name).__doc__ for name in public)


def test_a_wild_cell_in_a_new_row_does_not_carry_the_default_interval_off():
    r = cs.prediction_intervals(*line(600))
    assert r.contains({"x": [999.0, 999.0]}, [10, r.predict({"x": [999.0]})["fit"].item()]).all()
