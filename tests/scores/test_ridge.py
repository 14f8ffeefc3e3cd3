import numpy as np
import pytest

from confsets.conformal.rank import TIE
from confsets.scores import ridge
from tests import naive_learners as naive
from tests.labelled_samples import KINDS, labelled


def grown(score, X, y, classes, first=0):
    learner = score.start(X[:first], y[:first], classes, 0)
    for x, label in zip(X[first:], y[first:], strict=True):
        learner.add(learner.propose(x), label)
    return learner


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "classes", "penalty"), [(1, 2, 5), (5, 4, 0.5), (70, 3, 1e-9)])
def test_equals_leave_one_out_refits(kind, d, classes, penalty):
    X, y = labelled(kind, 45, d, classes)
    expected = naive.ridge_scores(X, y, classes, penalty)
    np.testing.assert_allclose(grown(ridge(penalty), X, y, classes).scores, expected, rtol=TIE / 10)


@pytest.mark.parametrize("first", [1, 127, 128, 129, 256, 270])
def test_starting_on_either_side_of_a_panel(first):
    X, y = labelled("continuous", 270, 3, 2)
    np.testing.assert_allclose(
        grown(ridge(), X, y, 2, first).scores, grown(ridge(), X, y, 2).scores, rtol=TIE / 100
    )


@pytest.mark.parametrize("penalty", [5, 1e-12])
def test_true_ties_survive_thousands_of_steps(penalty):
    """The bag is its own mirror image with the labels swapped, and is full of repeats."""
    rng = np.random.default_rng(0)
    half, labels = rng.integers(-10, 11, size=1000) / 4, rng.integers(2, size=1000)
    order = rng.permutation(2000)
    X, y = np.concatenate([half, -half])[order, None], np.concatenate([labels, 1 - labels])[order]
    stepwise, at_once = grown(ridge(penalty), X, y, 2).scores, ridge(penalty).start(X, y, 2, 0).scores
    np.testing.assert_allclose(stepwise, at_once, rtol=TIE / 10)
    _, first, alike = np.unique(X[:, 0] * (2 * y - 1), return_index=True, return_inverse=True)
    for table in (stepwise, at_once):
        own = table[np.arange(2000), y]
        np.testing.assert_allclose(own, own[first][alike], rtol=TIE / 10)


def test_a_margin_of_zero_is_a_tie():
    X, y = np.array([[-0.3], [0.3], [-1.7], [1.7]]), np.array([0, 1, 0, 1])
    for change in ridge().start(X, y, 2, 0).propose(np.zeros(1)).changes:
        assert change.candidate[0] == pytest.approx(change.candidate[1], rel=TIE / 100, abs=0)


@pytest.mark.parametrize("penalty", [0, -1, np.inf, np.nan, "1", None])
def test_bad_penalty(penalty):
    with pytest.raises(ValueError, match="penalty must be a positive"):
        ridge(penalty=penalty)
