"""Users' own models: trained here, or already fitted."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import confsets as cs
from tests import naive_regression

FUNCTIONS = [cs.prediction_intervals, cs.regression_set]


def ends(result, X):
    return result.predict(X)[["lower", "upper"]].to_numpy()


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(5300, noise=1, random_state=0)
    return HistGradientBoostingRegressor(random_state=0).fit(X[:5000], y[:5000]), X[5000:], y[5000:]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_fitted_model_is_not_refitted_and_every_row_calibrates(friedman, function):
    model, X, y = friedman
    radius = naive_regression.radius(np.abs(y[:100] - model.predict(X[:100])), 0.1)
    for options in ({"fitted": model}, {"fitted": model.predict}, {"model": FrozenEstimator(model)}):
        result = function(X[:100], y[:100], **options)
        np.testing.assert_allclose(ends(result, X), model.predict(X)[:, None] + [-radius, radius])
        assert result.summary["n_ranked"].item() == 100 and "has never seen these rows" in repr(result)
    assert 2 * radius < 4.5  # refitted on these rows, it gives over 10
    np.testing.assert_array_equal(ends(pickle.loads(pickle.dumps(result)), X), ends(result, X))
    with pytest.warns(cs.ConfsetsWarning, match="already fitted.*fitted="):
        function(X[:30], y[:30], model=model)


@pytest.fixture(scope="module")
def messy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(["Åre", "Köln", "Nice"], 1500), "size": rng.normal(size=1500)})
    y = X["size"] + 10 * (X["town"] == "Nice") + np.where(X["town"] == "Köln", 4, 0.5) * rng.normal(size=1500)
    return X.assign(size=X["size"].mask(rng.random(1500) < 0.05), day=pd.Timestamp("2020-01-01")), y


def pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (SimpleImputer(), ["size"]))
    return make_pipeline(columns, Ridge())


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("argument", ["model", "fitted"])
def test_a_pipeline_gets_text_and_gaps_and_widths_follow_the_text(messy, function, argument):
    X, y = messy
    model = pipeline() if argument == "model" else pipeline().fit(X[1000:], y[1000:])
    result = pickle.loads(pickle.dumps(function(X[:1000], y[:1000], **{argument: model})))
    new = pd.DataFrame({"size": [0, np.nan], "day": X["day"][:2], "town": ["Nice", "Köln"], "other": 1})
    narrow, wide = np.diff(ends(result, new))[:, 0]
    assert narrow < 3 and wide > 9
    assert result.plot(along="size") if function is cs.regression_set else result.plot(X_new=X)


def test_a_model_that_fills_gaps_gets_them_in_new_rows_too():
    x = np.arange(30.0)
    for model in (make_pipeline(SimpleImputer(), Ridge()), HistGradientBoostingRegressor(max_iter=2)):
        for X in (x, x[:, None], list(x), pd.Series(x, name="a")):
            assert np.isfinite(ends(cs.prediction_intervals(X, x, model=model), [np.nan, 1])).all()


def test_a_plain_pipeline_gets_an_array_of_numbers():
    X, model = (
        pd.DataFrame({"a": range(30), "b": 1}),
        make_pipeline(FunctionTransformer(lambda X: X[:, :1]), Ridge()),
    )
    assert cs.prediction_intervals(X, X["a"], X[9:10], model=model).intervals["fit"].item() == pytest.approx(
        9, abs=0.1
    )


@pytest.mark.parametrize("function", FUNCTIONS)
def test_statsmodels_results_and_a_function_that_trains(messy, function):
    from statsmodels.formula.api import ols

    X, y = messy[0].dropna(), messy[1][messy[0]["size"].notna()]
    seen = []

    def train(X, y):
        seen.append(X.index)
        return ols("y ~ town + size", X.assign(y=y)).fit()

    around = function(X[:99], y[:99], fitted=train(X[99:], y[99:]))
    trained = function(X[:300], y[:300], model=train)
    assert seen[1].sort_values().equals(trained.pilot) and all(
        rows.isin(trained.pilot).all() for rows in seen[1:]
    )
    for result in (around, trained):
        assert ends(result, X[X["town"] == "Nice"]).mean() == pytest.approx(10, abs=1)


HOLDERS = {
    "array": lambda x: x,
    "vector": lambda x: x[:, 0],
    "list": lambda x: x.tolist(),
    "series": lambda x: pd.Series(x[:, 0], name="a"),
    "frame": lambda x: pd.DataFrame(x, columns=["a", "b"]),
    "polars": lambda x: pl.DataFrame(x, schema=["a", "b"]),
    "sparse": sparse.csr_array,
    "images": lambda x: x[:, :, None],
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("argument", ["model", "fitted"])
def test_a_function_gets_covariates_as_they_were_given(holder, argument):
    x, hold = np.random.default_rng(0).normal(size=(200, 2)), HOLDERS[holder]

    def first(X):
        assert type(X) is type(hold(x)) and np.ndim(X) == np.ndim(hold(x))
        cells = np.array(X.toarray() if sparse.issparse(X) else X)
        return cells.reshape(len(cells), -1)[:, 0]

    model = first if argument == "fitted" else lambda X, y: first
    r = cs.prediction_intervals(
        hold(x), x[:, 0] + 0.1 * np.sin(np.arange(200)), hold(x[:3]), **{argument: model}
    )
    np.testing.assert_array_equal(r.intervals["fit"], x[:3, 0])
    assert r.summary["length"].item() < 0.3


def test_a_pipeline_of_documents():
    rng = np.random.default_rng(0)
    good = rng.integers(5, size=200)
    texts = ["good " * count + "film" for count in good]
    model = make_pipeline(CountVectorizer(), LinearRegression())
    r = cs.prediction_intervals(texts, good + 0.1 * rng.normal(size=200), ["good good film"], model=model)
    assert r.intervals["fit"].item() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("model", [Ridge(), BayesianRidge()])
def test_any_regressor_serves_several_responses(model):
    X, noise = np.random.default_rng(0).normal(size=(2, 100, 2))
    s = cs.regression_set(X, 10 * X + noise, model=model)
    assert s.contains([[1, -1]] * 2, [[10, -10], [-10, 10]]).tolist() == [True, False]


def test_a_model_that_needs_the_whole_pilot_still_runs():
    x = np.random.default_rng(0).normal(size=(100, 1))
    assert np.isfinite(cs.prediction_intervals(x, x, x, model=KNeighborsRegressor(55)).intervals).all(
        axis=None
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fitted": Ridge()}, "fitted: Ridge failed to predict.*not fitted"),
        ({"fitted": Ridge}, "fitted must be"),
        ({"fitted": np.zeros(20)}, "fitted must be a function"),
        ({"fitted": np.sum, "model": Ridge()}, "not both"),
        ({"fitted": lambda X: X[1:]}, r"shape \(19,\) for 20 row"),
        ({"fitted": lambda X: np.where(X == 3, np.nan, X)}, "missing or infinite value, for row 3"),
        ({"model": lambda X, y: 3}, "must return a function"),
        ({"width": "wide"}, "width must be one of"),
    ],
)
def test_bad_models(options, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(np.arange(20), np.arange(20), **options)
