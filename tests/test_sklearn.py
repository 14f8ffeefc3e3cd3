"""The scikit-learn estimators, and scikit-learn's detectors as scores."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

import confsets as cs
from confsets.sklearn import ConformalClassifier, ConformalOutlierDetector, ConformalRegressor
from tests.test_inputs_everywhere import DATA, LABELS, NEW, REFUSED, SAME, SAME_FILES

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    X["kind"] = pd.Categorical(rng.choice(["u", "v"], n))
    response = X["a"] + (X["kind"] == "v") + 0.5 * rng.normal(size=n)
    return X, response, pd.Series(np.where(response > 0.5, "high", "low"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        ConformalClassifier(),
        ConformalClassifier(LogisticRegression()),
        ConformalRegressor(),
        ConformalOutlierDetector(),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(model):
    failed = [result for result in check_estimator(model, on_fail=None) if result["status"] == "failed"]
    assert [(result["check_name"], result["exception"]) for result in failed] == []


@pytest.mark.parametrize("rule", ["conjugate", "conformal"])
def test_the_classifier_is_classify(rule):
    (X, _, y), new = table(200), table(30, 1)[0]
    options = {"alpha": {"high": 0.05, "low": 0.2}, "rule": rule}
    model, expected = ConformalClassifier(**options).fit(X, y), cs.classify(X, y, new, **options)
    np.testing.assert_array_equal(model.predict_set(new), expected.sets())
    assert model.predict(new).tolist() == expected.steps["prediction"].tolist()


def test_the_regressor_is_prediction_intervals():
    (X, y, _), new = table(200), table(30, 1)[0]
    model, expected = (
        ConformalRegressor().fit(X, y),
        cs.prediction_intervals(X, y, new, model="auto").intervals,
    )
    np.testing.assert_array_equal(model.predict_interval(new), expected[["lower", "upper"]])
    np.testing.assert_array_equal(model.predict(new), expected["fit"])


def test_the_detector_flags_what_the_set_lacks():
    X, new = (table(n, n)[0][["a", "b"]] for n in (119, 500))
    inside = cs.prediction_set(X, score="mean").contains(new)
    np.testing.assert_array_equal(ConformalOutlierDetector("mean").fit(X).predict(new) == 1, inside)


def test_a_frozen_model_is_calibrated_on_every_row():
    (X, _, y), (other, _, labels), new = table(100), table(300, 1), table(30, 2)[0]
    trained = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    model = ConformalClassifier(FrozenEstimator(trained.fit(other, labels))).fit(X, y)
    np.testing.assert_array_equal(model.predict_set(new), cs.classify(X, y, new, fitted=trained).sets())


def test_a_pipeline_inside_gets_text_and_gaps_and_covers_from_a_sorted_table():
    columns = make_column_transformer((SimpleImputer(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
    (X, response, y), (new, _, truth) = table(2000), table(2000, 1)
    X, order = X.astype({"kind": str}).assign(b=X["b"].where(X["b"] < 1)), np.argsort(response)
    model = ConformalClassifier(make_pipeline(columns, LogisticRegression())).fit(
        X.iloc[order], y.iloc[order]
    )
    sets = model.predict_set(new.astype({"kind": str}))
    assert sets[np.arange(2000), model.classes_.searchsorted(truth)].mean() == pytest.approx(0.9, abs=0.035)


def test_a_class_that_the_trained_half_lacks_is_kept():
    X, _, y = table(60)
    X, y = X[["a", "b"]], pd.Categorical([*y[:-4], "w", "x", "y", "z"])
    model = ConformalClassifier(LogisticRegression()).fit(X, y)
    assert model.classes_.tolist() == ["high", "low", "w", "x", "y", "z"]
    assert model.predict_set(X)[:, 2:].all()
    assert model.score(X[:-4], y[:-4]) > 0.7


def test_they_are_steps_of_pipelines_and_searches():
    X, response, y = table(150)
    X = X[["a", "b"]]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), ConformalClassifier()),
        cv=2,
        param_grid={"conformalclassifier__estimator": ["knn", "auto"]},
    )
    assert search.fit(X, y).best_score_ > 0.7
    assert (
        make_pipeline(StandardScaler(), ConformalRegressor(LinearRegression()))
        .fit(X, response)
        .score(X, response)
        > 0.5
    )
    detector = make_pipeline(StandardScaler(), ConformalOutlierDetector(LocalOutlierFactor())).fit(X)
    assert detector.predict(pd.DataFrame({"a": [0, 9], "b": [0, 9]})).tolist() == [1, -1]


ESTIMATORS = [
    (ConformalClassifier(), lambda model, new: model.predict_result(new).pvalues),
    (ConformalClassifier(GaussianNB()), ConformalClassifier.predict_set),
    (ConformalRegressor("lasso"), ConformalRegressor.predict_interval),
    (ConformalRegressor(LinearRegression()), ConformalRegressor.predict_interval),
    (ConformalOutlierDetector("mean"), ConformalOutlierDetector.score_samples),
]
each_estimator = pytest.mark.parametrize(("model", "ask"), ESTIMATORS, ids=[repr(m) for m, _ in ESTIMATORS])


@each_estimator
def test_tables_and_responses_as_people_hold_them(model, ask):
    y = pd.Series(LABELS, name="y")
    expected = ask(model.fit(DATA, y), NEW)
    for form, held in (SAME | SAME_FILES | {"lazy": lambda f: pl.from_pandas(f).lazy()}).items():
        found = ask(model.fit(held(DATA), SAME.get(form, np.asarray)(y)), held(NEW))
        # The user's model gets single precision as it is.
        np.testing.assert_allclose(found, expected, atol=1e-5 * (form == "float32"), err_msg=form)


@pytest.mark.filterwarnings("ignore:A column-vector y", "ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("form", REFUSED)
@each_estimator
def test_gaps_are_refused(model, ask, form):
    held, cause = REFUSED[form][0], "row 3 is missing|contains NaN"
    with pytest.raises(ValueError, match=cause):
        model.fit(held(DATA), LABELS)
    model.fit(DATA, LABELS)
    with pytest.raises(ValueError, match=cause):
        ask(model, held(NEW))
    if not isinstance(model, ConformalOutlierDetector):
        with pytest.raises(ValueError, match=r"^y.*row 3 is missing"):
            model.fit(DATA, held(pd.DataFrame({"y": LABELS})))


def test_labels_keep_their_type_and_a_missing_one_is_named():
    for dtype, kind in (("Int64", "i"), ("boolean", "b")):
        assert ConformalClassifier().fit(DATA, pd.array(LABELS).astype(dtype)).predict(NEW).dtype.kind == kind
    with pytest.raises(ValueError, match="y: the label in row 59 is missing"):
        ConformalClassifier().fit(DATA, pd.Series(["u", "v"] * 29 + ["u", None]))


@pytest.mark.parametrize("held", [list, np.array, pd.Series])
def test_a_pipeline_inside_gets_documents(held):
    X, new, y = held(["good film", "bad film"] * 30), held(["bad", "good"]), np.tile([1, 0], 30)
    classifier = ConformalClassifier(make_pipeline(CountVectorizer(), LogisticRegression()))
    assert classifier.fit(X, y).predict(new).tolist() == [0, 1]
    regressor = ConformalRegressor(make_pipeline(CountVectorizer(), LinearRegression()))
    np.testing.assert_allclose(regressor.fit(X, y).predict(new), [0, 1], atol=1e-6)


def test_a_model_of_something_else_is_refused():
    with pytest.raises(ValueError, match="must be a classifier, not the regressor"):
        ConformalClassifier(LinearRegression()).fit(DATA, LABELS)
    trained = FrozenEstimator(GaussianNB().fit(DATA, np.where(LABELS, "u", "v")))
    with pytest.raises(ValueError, match=r"y has none of the model's classes, \['u', 'v'\]"):
        ConformalClassifier(trained).fit(DATA, LABELS)


def test_a_frozen_detector_is_not_refitted():
    X, new = (table(n, n)[0][["a", "b"]] for n in (99, 20))
    trained = GaussianMixture().fit(X + 5)
    model = ConformalOutlierDetector(FrozenEstimator(trained)).fit(X)
    ranked = trained.score_samples(X.drop(model.result_.pilot.index))
    expected = (1 + (trained.score_samples(new)[:, None] >= ranked).sum(axis=1)) / (len(ranked) + 1)
    np.testing.assert_allclose(model.score_samples(new), expected)


def test_several_levels_are_refused():
    X, _, y = table(50)
    with pytest.raises(ValueError, match="alpha must be one level"):
        ConformalClassifier(alpha=[0.1, 0.2]).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        IsolationForest(n_estimators=20),
        LocalOutlierFactor(),
        GaussianMixture(2),
        make_pipeline(make_column_transformer((StandardScaler(), ["b", "a"])), OneClassSVM()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_detector_is_a_score_for_points(model, recwarn):
    X, before = table(199)[0][["a", "b"]], pickle.dumps(model)
    new, result = pd.DataFrame({"a": [0, 9], "b": [0, 9]}), cs.prediction_set(X, score=model)
    assert result.contains(new).tolist() == [True, False]
    assert cs.detect_anomalies(X, new, score=model, fdr=0.2)["anomaly"].tolist() == [False, True]
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(result)).pvalues(X), result.pvalues(X))
    assert not [found for found in recwarn if "feature names" in str(found.message)]
    # The ranked rows, taken as candidates, have the ranks that the model's own scores give them.
    ranked, clone = X.drop(result.pilot.index), pickle.loads(before)
    clone.set_params(
        **{k: v for k, v in {"random_state": 0, "novelty": True}.items() if k in clone.get_params()}
    )
    conformity = clone.fit(X.iloc[result._ranking.pilot]).score_samples(ranked)
    expected = (1 + (conformity[:, None] + 1e-10 >= conformity).sum(axis=1)) / (len(ranked) + 1)
    np.testing.assert_allclose(result.pvalues(ranked), expected)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("model", [LogisticRegression(), LinearRegression(), StandardScaler()])
def test_other_models_are_not_scores_for_points(model):
    with pytest.raises(ValueError, match="not an outlier detector"):
        cs.prediction_set(np.arange(30), score=model)
