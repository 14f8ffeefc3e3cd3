import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from confsets import ConfsetsWarning
from confsets.scores import estimator
from tests import naive_learners as naive
from tests.labelled_samples import labelled
from tests.naive import standardise


class Resistant(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.reference_ = X
        return self

    def transform(self, X):
        return standardise(X, self.reference_, resistant=True)


@pytest.mark.parametrize("kind", ["continuous", "rounded", "repeated", "heavy-tailed"])
@pytest.mark.parametrize("standardise", [False, True])
def test_equals_naive_cross_fitting(kind, standardise):
    X, y = labelled(kind, 36, 2, 3)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    steps = [Resistant(), model] if standardise else [model]
    expected = naive.estimator_scores(X, y, 4, 3, 4, lambda: make_pipeline(*steps))
    ours = estimator(model, folds=4, standardise=standardise).start(X, y, 4, 3).scores
    np.testing.assert_allclose(ours, expected, atol=1e-8)


MODELS = [
    KNeighborsClassifier(),
    QuadraticDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(),
    GaussianNB(),
    MultinomialNB(),
    CategoricalNB(),
    RidgeClassifier(),
    SVC(decision_function_shape="ovo"),
    CalibratedClassifierCV(GaussianNB(), cv=2),
    OutputCodeClassifier(GaussianNB(), code_size=4),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_any_classifier_is_quiet_on_few_rows_and_learns_from_more(model):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=120)
    X = rng.integers(3, size=(120, 4)) + 9.0 * np.eye(4)[y]
    score = estimator(model, folds=2)
    with warnings.catch_warnings(action="error"):
        for n in (0, 1, 2, 3, 5, 8, 13):
            table = score.start(X[:n], y[:n], 4, 0).scores
            assert table.shape == (n, 4)
            assert ((table >= 0) & (table <= 1)).all()
    assert (score.start(X, y, 4, 0).scores.argmin(axis=1) == y).mean() > 0.9


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        BaggingClassifier(DecisionTreeClassifier(max_features=1), 3, random_state=np.random.RandomState(0)),
        make_pipeline(GaussianRandomProjection(2), SGDClassifier()),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=KFold(2, shuffle=True)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_random_models_repeat_and_nothing_outside_changes(model):
    X, y = labelled("rounded", 50, 3, 2)
    order = np.random.default_rng(0).permutation(50)
    before = pickle.dumps((model, np.random.get_state()))  # noqa: NPY002
    score = estimator(model, folds=2)
    np.testing.assert_array_equal(
        score.start(X, y, 2, 0).scores[order], score.start(X[order], y[order], 2, 0).scores
    )
    assert pickle.dumps((model, np.random.get_state())) == before  # noqa: NPY002
    assert score == estimator(model, folds=2)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(MultinomialNB()),
        make_pipeline(SelectKBest(chi2, k=2), GaussianNB()),
        GridSearchCV(make_pipeline(MultinomialNB()), {"multinomialnb__alpha": [1, 2]}, cv=2),
        GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [MultinomialNB()]}, cv=2),
        make_pipeline(FrozenEstimator(StandardScaler().fit([[0, 0, 0], [9, 1, 4]])), LogisticRegression()),
    ],
    ids=["pipeline", "chi2", "search", "candidate", "frozen step"],
)
def test_a_part_that_takes_counts_or_is_frozen_gets_the_raw_columns(model):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).poisson(2 + 9 * np.eye(3)[y]).astype(float)
    table = estimator(model, folds=2).start(X, y, 2, 0).scores
    np.testing.assert_array_equal(table, estimator(model, 2, standardise=False).start(X, y, 2, 0).scores)
    assert (table.argmin(axis=1) == y).mean() > 0.9


def test_later_changes_to_the_model_do_not_reach_the_score():
    model = LogisticRegression()
    score = estimator(model)
    model.set_params(C=7)
    assert score == estimator(LogisticRegression())
    assert score != estimator(model)
    assert score != estimator(LogisticRegression(), folds=3)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_units_do_no_harm(unit):
    y = np.arange(40) % 2
    X = np.column_stack([y + np.linspace(0, 0.1, 40), np.ones(40)]) * unit
    assert (estimator(LogisticRegression()).start(X, y, 2, 0).scores[np.arange(40), y] < 0.2).all()


@pytest.mark.parametrize(
    ("model", "shift", "cause"),
    [
        (LogisticRegression(C=-1), 0, "'C' parameter"),
        (make_pipeline(MultinomialNB()), -50, "Negative values"),
        (MultinomialNB(), -50, "no negative features"),
    ],
)
def test_a_model_that_more_rows_cannot_help_is_refused(model, shift, cause):
    X, y = labelled("continuous", 12, 2, 2)
    with pytest.raises(ValueError, match=cause):
        _ = estimator(model).start(X + shift, y, 2, 0).scores


def test_a_failure_on_ample_rows_is_an_error():
    X, y = labelled("continuous", 400, 1, 2)
    model = make_pipeline(FunctionTransformer(lambda X: np.where(X < 50, X, np.nan)), GaussianNB())
    with pytest.raises(ValueError, match=r"Pipeline failed on \d+ rows: .*NaN"):
        _ = estimator(model, standardise=False).start(X + 100, y, 2, 0).scores


def test_a_rare_class_that_stops_the_model_is_reported():
    X, y = labelled("continuous", 200, 2, 2)
    y[0] = 2
    with pytest.warns(ConfsetsWarning, match="shares stand in"):
        _ = estimator(QuadraticDiscriminantAnalysis()).start(X, y, 3, 0).scores


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression, "logistic", None])
def test_only_classifiers(model):
    with pytest.raises(ValueError, match="model must be a scikit-learn classifier"):
        estimator(model)


def test_one_fold_is_too_few():
    with pytest.raises(ValueError, match="folds must be a whole number of at least 2"):
        estimator(GaussianNB(), folds=1)
