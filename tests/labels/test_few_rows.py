"""A classifier says once that it has too few rows."""

import numpy as np
import pytest

import confsets as cs
from confsets.sklearn import ConformalClassifier

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(45, 2))
Y = np.repeat([0, 1], [40, 5])


@pytest.mark.parametrize("X_new", [None, X[:2]])
@pytest.mark.parametrize(
    "options", [{}, {"subjects": np.arange(45) // 2}, {"weights": lambda rows: 1 + rows[:, 0] ** 2}]
)
def test_a_classifier_warns_when_it_is_made_and_not_when_it_predicts(X_new, options):
    with pytest.warns(cs.SmallSampleWarning) as caught:
        classifier = cs.classify(X, Y, X_new, score="knn", **options)
    assert sum("of each class" in str(warning.message) for warning in caught) == 1
    classifier.predict(X[:2]).predict(X[2:4])
    cs.conjugate_predict_stream(X[:2], state=classifier.state)


def test_the_estimator_warns_when_it_is_fitted_and_not_when_it_predicts():
    with pytest.warns(cs.SmallSampleWarning):
        estimator = ConformalClassifier("knn").fit(X, Y)
    estimator.predict_set(X[:2])


def test_a_state_that_has_not_warned_does_so_when_it_predicts():
    with pytest.warns(cs.SmallSampleWarning, match="class 1 has 5"):
        cs.conjugate_predict_stream(X[:2], state=cs.learn(X, Y, score="knn", by_class=True))
    classifier = cs.classify(X[:40], np.arange(40) % 2, score="knn")
    with pytest.warns(cs.SmallSampleWarning, match="class 2 has 0"):
        cs.conjugate_predict_stream(X[:2], state=classifier.state, classes=[0, 1, 2])
