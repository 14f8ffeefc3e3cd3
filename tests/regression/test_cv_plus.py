"""CV+ against MAPIE, and against its definition where rows are nested in subjects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.tree import DecisionTreeRegressor

import confsets as cs
from confsets.sklearn import ConformalRegressor


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, (X[:, 0] + rng.standard_t(3, n)).round(1)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor(max_depth=2, random_state=0)])
@pytest.mark.parametrize(("n", "folds"), [(53, 5), (24, 24)])
def test_it_agrees_with_mapie_on_the_same_folds(model, n, folds):
    from mapie.regression import CrossConformalRegressor

    X, y = table(n)
    new = table(20, 1)[0]
    r = cs.prediction_intervals(X, y, new, model=model, method="cv+", folds=folds)
    peer = CrossConformalRegressor(model, confidence_level=0.9, cv=PredefinedSplit(r.folds)).fit_conformalize(
        X, y
    )
    np.testing.assert_allclose(r.intervals[["lower", "upper"]], peer.predict_interval(new)[1][:, :, 0])
    estimator = ConformalRegressor(model, method="cv+", folds=folds).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(estimator.predict_interval(new), r.intervals[["lower", "upper"]])


@pytest.mark.parametrize("side", ["both", "upper"])
def test_subjects_stay_whole_and_each_counts_once(side):
    X, y = table(120)
    subjects = np.random.default_rng(0).integers(30, size=120)
    new, y_new = table(200, 1)
    r = cs.prediction_intervals(
        X, y, model=LinearRegression(), method="cv+", folds=4, subjects=subjects, side=side
    )
    r = pickle.loads(pickle.dumps(r))
    folds = r.folds.to_numpy()
    assert (r.folds.groupby(subjects).nunique() == 1).all()
    models = [LinearRegression().fit(X[folds != fold], y[folds != fold]) for fold in range(4)]
    residuals = y - np.choose(folds, [model.predict(X) for model in models])
    weights = 1 / np.bincount(subjects)[subjects]
    values = np.array([model.predict(new) for model in models]).T[:, folds]
    values += np.abs(residuals) if side == "both" else residuals
    order = values.argsort(axis=1)
    place = (weights[order].cumsum(axis=1) >= 0.9 * (weights.sum() + 1) - 1e-9).argmax(axis=1)
    np.testing.assert_allclose(r.predict(new)["upper"], np.sort(values)[np.arange(200), place])
    pd.testing.assert_series_equal(
        r.pvalues(new, y_new) > 0.1 + 1e-9, r.contains(new, y_new), check_names=False
    )


def test_it_prints_the_bound_that_is_proven():
    r = cs.prediction_intervals(*table(100), model=LinearRegression(), method="cv+")
    assert 0.8 - min(2 * 0.9 / 11, 0.9 / 11) == pytest.approx(0.718, abs=5e-4)
    assert "provably at least 71.8%" in repr(r) and "equal size" not in repr(r)
    assert "equal size" in repr(cs.prediction_intervals(*table(101), model=LinearRegression(), method="cv+"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "auto"}, "needs a regressor or a function"),
        ({"by": np.arange(40) % 2}, "cannot go with by="),
        ({"confidence": 0.9}, "cannot go with confidence="),
        ({"folds": 1}, "folds must be a whole number of at least 2"),
        ({"folds": np.arange(40) % 2, "subjects": np.arange(40) // 2}, "divides a subject"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(*table(40), **{"model": LinearRegression(), "method": "cv+"} | options)


@pytest.mark.parametrize("method", ["auto", "split"])
@pytest.mark.parametrize("folds", [5, 10, np.arange(40) % 2])
def test_folds_without_cv_plus_are_refused(method, folds):
    message = r"folds= is for method='cv\+'"
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(*table(40), model=LinearRegression(), method=method, folds=folds)
    with pytest.raises(ValueError, match=message):
        ConformalRegressor(LinearRegression(), method=method, folds=folds).fit(*table(40))


def test_there_are_ten_folds_by_default():
    assert cs.prediction_intervals(*table(40), model=LinearRegression(), method="cv+").folds.nunique() == 10
