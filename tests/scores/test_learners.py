"""What forest, ridge and estimator each owe the stream engine."""

import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from confsets.conformal.rank import TIE
from confsets.scores import estimator, forest, ridge
from confsets.scores.labels.hashing import distinct_rows
from confsets.scores.labels.learner import LabelScore
from tests.labelled_samples import KINDS, labelled

# A tree on one random feature a node reacts to any change in its seed or in the order of its rows.
SCORES = {
    "forest": forest(trees=15),
    "ridge": ridge(),
    "estimator": estimator(DecisionTreeClassifier(max_features=1, max_depth=3), folds=2),
}
every_score = pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)


def assert_same(score, ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=TIE / 100 if isinstance(score, ridge) else 0)


@every_score
@pytest.mark.parametrize("kind", KINDS)
def test_every_proposal_equals_a_refit_on_shuffled_rows(score, kind):
    X, y = labelled(kind, 14 if isinstance(score, estimator) else 70, 4, 3)
    rng = np.random.default_rng(0)
    learner = score.start(X[:0], y[:0], 3, 5)
    for t, x in enumerate(X):
        before = learner.scores.copy()
        proposal = learner.propose(x)
        np.testing.assert_array_equal(learner.scores, before)
        for label, change in enumerate(proposal.changes):
            assert len(set(change.rows.tolist())) == len(change.rows)
            table = np.vstack([before, change.candidate])
            table[change.rows] = change.scores
            order = rng.permutation(t + 1)
            refit = score.start(X[order], np.append(y[:t], label)[order], 3, 5)
            assert_same(score, table[order], refit.scores)
        learner.add(proposal, y[t])
    assert_same(score, learner.scores, score.start(X, y, 3, 5).scores)


@every_score
def test_a_copy_and_its_original_grow_apart(score):
    X, y = labelled("repeated", 40, 2, 2)
    X[34:37] += 0.5
    original = score.start(X[:30], y[:30], 2, 0)
    original.add(original.propose(X[30]), y[30])
    twin = original.copy()
    for t in range(31, 40):
        original.add(original.propose(X[t]), y[t])
        twin.add(twin.propose(-X[t]), 1 - y[t])
    assert_same(score, original.scores, score.start(X, y, 2, 0).scores)
    X[31:], y[31:] = -X[31:], 1 - y[31:]
    assert_same(score, twin.scores, score.start(X, y, 2, 0).scores)


@every_score
def test_the_sign_of_zero_is_no_difference(score):
    X, y = labelled("repeated", 40, 2, 2)
    signed = np.where((X == 0) & (np.arange(40) % 2 == 0)[:, None], -0.0, X)
    assert_same(score, score.start(signed, y, 2, 0).scores, score.start(X, y, 2, 0).scores)


@pytest.mark.parametrize("name", ["forest", "ridge"])
@pytest.mark.parametrize("kind", ["continuous", "repeated"])
def test_renaming_the_labels_only_moves_the_columns(name, kind):
    X, y = labelled(kind, 90, 2, 4)
    score, names = SCORES[name], np.array([2, 0, 3, 1])
    assert_same(score, score.start(X, names[y], 4, 0).scores[:, names], score.start(X, y, 4, 0).scores)


@every_score
@pytest.mark.parametrize("classes", [1, 3])
def test_equal_rows_of_one_class(score, classes):
    learner = score.start(np.ones((9, 2)), np.zeros(9, np.int64), classes, 0)
    learner.add(learner.propose(np.ones(2)), 0)
    assert learner.scores.shape == (10, classes)
    assert np.isfinite(learner.scores).all()
    assert (learner.scores[:, :1] < learner.scores[:, 1:]).all()


@every_score
def test_a_score_is_saved_as_its_options(score):
    assert isinstance(score, LabelScore)
    assert pickle.loads(pickle.dumps(score)) == score


@pytest.mark.parametrize(("name", "n"), [("forest", 3000), ("ridge", 2600)])
def test_threads_change_nothing(name, n, monkeypatch):
    X, y = labelled("continuous", n + 1, 5, 2)
    tables = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        learner = SCORES[name].start(X[:n], y[:n], 2, 0)
        learner.add(learner.propose(X[n]), y[n])
        tables.append(learner.scores)
    np.testing.assert_array_equal(*tables)
    assert_same(SCORES[name], tables[0], SCORES[name].start(X, y, 2, 0).scores)


def test_rows_that_share_a_hash_stay_distinct():
    X, y = np.array([[2.0], [1.0], [2.0], [1.0], [2.0]]), np.array([0, 0, 0, 0, 1])
    first, which, copies = distinct_rows(np.zeros(5, np.uint64), X, y)
    assert X[first].ravel().tolist() == [1, 2, 2]
    assert which.tolist() == [1, 0, 1, 0, 2]
    assert copies.tolist() == [2, 2, 1]
