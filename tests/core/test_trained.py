"""Models given as `fitted=`: copies that a refit cannot reach, and signs of having seen the rows."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import confsets as cs
from confsets.core.snapshots import private_copy
from confsets.core.trained import refuse_if_trained_on

FOREST = ensemble.RandomForestClassifier(3, random_state=0)
MODELS = [
    FOREST,
    ensemble.RandomForestRegressor(3, random_state=0),
    ensemble.RandomForestRegressor(3, max_depth=4, random_state=0),
    ensemble.ExtraTreesClassifier(3, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=3),
    ensemble.HistGradientBoostingClassifier(max_iter=2),
    ensemble.HistGradientBoostingRegressor(max_iter=2),
    tree.DecisionTreeRegressor(),
    neighbors.KNeighborsClassifier(),
    svm.SVR(),
    linear_model.Ridge(),
    make_pipeline(StandardScaler(), FOREST),
    GridSearchCV(neighbors.KNeighborsRegressor(), {"n_neighbors": [2]}, cv=2),
]
KINDS = {
    "continuous": lambda rng: rng.normal(size=(600, 3)),
    "rounded": lambda rng: rng.normal(size=(600, 3)).round(1),
    "few patterns": lambda rng: rng.integers(2, size=(600, 4)).astype(float),
    "many patterns": lambda rng: rng.integers(2, size=(600, 10)).astype(float),
    "evenly spaced": lambda rng: np.arange(600.0)[:, None],
}


def table(kind, model):
    rng = np.random.default_rng(0)
    X = KINDS[kind](rng)
    y = np.sin(X[:, 0]) + rng.normal(size=len(X))
    return X, np.where(y > 0.3, "high", "low") if is_classifier(model) else y


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_model_is_refused_on_its_own_rows_and_on_no_others(model):
    for kind in KINDS:
        X, y = table(kind, model)
        trained = clone(model).fit(X[::2], y[::2])
        refuse_if_trained_on(trained, X[1::2], y[1::2])
        if kind == "continuous":
            with pytest.raises(ValueError, match="trained on these very rows"):
                refuse_if_trained_on(FrozenEstimator(trained), X[::2], y[::2])


def test_a_forests_rows_are_known_in_any_order_and_among_others():
    model = ensemble.RandomForestRegressor(3, random_state=0)
    X, y = table("continuous", model)
    with pytest.raises(ValueError, match="leaves"):
        refuse_if_trained_on(model.fit(X[:400], y[:400]).predict, X[::-1], y[::-1])


def test_a_statsmodels_fit_holds_its_rows():
    from statsmodels.formula.api import ols

    X, y = table("continuous", svm.SVR())
    data = pd.DataFrame({"x": X[:, 0], "y": y})
    fit = ols("y ~ x", data[:300]).fit()
    refuse_if_trained_on(fit, data[300:], y[300:])
    with pytest.raises(ValueError, match="holds them"):
        refuse_if_trained_on(fit, data[250:], y[250:])


def test_a_refit_reaches_no_copy():
    X, y = table("continuous", svm.SVR())
    model = linear_model.Ridge().fit(X, y)
    named_globally = eval("lambda rows: line.predict(rows)", {"line": model})
    calls = [private_copy(each) for each in (model.predict, lambda rows: model.predict(rows), named_globally)]
    calls += [private_copy(each).predict for each in (model, FrozenEstimator(model))]
    before = model.predict(X)
    model.fit(X, -y)
    for call in calls:
        np.testing.assert_array_equal(call(X), before)


def test_a_model_that_cannot_be_copied_says_so():
    model = linear_model.Ridge()
    model.lock = threading.Lock()
    with pytest.warns(cs.ConfsetsWarning, match="cannot be copied"):
        assert private_copy(model) is model
