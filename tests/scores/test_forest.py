import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from confsets.scores import forest
from confsets.scores.labels.forest.out_of_bag import draw_samples
from confsets.scores.labels.hashing import row_keys
from tests import naive_learners as naive
from tests.labelled_samples import KINDS, labelled


def grown(score, X, y, classes, first=0):
    learner = score.start(X[:first], y[:first], classes, 7)
    for x, label in zip(X[first:], y[first:], strict=True):
        learner.add(learner.propose(x), label)
    return learner


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "classes"), [(1, 2), (5, 3), (10, 6)])
def test_equals_the_naive_forest(kind, d, classes):
    X, y = labelled(kind, 50, d, classes)
    expected = naive.forest_scores(X, y, classes, 7, trees=8)
    np.testing.assert_array_equal(grown(forest(trees=8), X, y, classes).scores, expected)


@pytest.mark.parametrize(
    ("kind", "n", "first", "d"),
    [
        ("continuous", 500, 0, 30),
        ("rounded", 1500, 0, 3),
        ("rounded", 900, 0, 4),
        ("heavy-tailed", 4300, 4000, 4),
    ],
)
def test_long_streams_equal_a_refit(kind, n, first, d):
    X, y = labelled(kind, n, d, 2)
    score = forest(trees=10)
    np.testing.assert_array_equal(grown(score, X, y, 2, first).scores, score.start(X, y, 2, 7).scores)


def test_ranks_beyond_one_summary_word_are_sorted():
    X = np.random.default_rng(0).permutation(10_000)[:, None] / 1.0
    y = (X[:, 0] // 2500).astype(np.int64) % 2
    wrong = forest(trees=30).start(X, y, 2, 0).scores[np.arange(len(y)), y] > 0
    assert set(X[wrong, 0]) <= {edge + step for edge in (2500, 5000, 7500) for step in range(-6, 6)}


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**1020])
def test_extreme_values_split_cleanly(unit):
    y = np.arange(60) % 2
    X = (2 * y[:, None] - 1) * np.linspace(8, 15, 60)[:, None] * unit
    np.testing.assert_array_equal(grown(forest(), X, y, 2).scores, 1 - np.eye(2)[y])


def test_neighbouring_floats_split_cleanly():
    y = np.arange(60) % 2
    X = 1 + np.finfo(float).eps * (1.0 + y[:, None])
    np.testing.assert_array_equal(grown(forest(), X, y, 2).scores, 1 - np.eye(2)[y])


def test_constant_columns_do_no_harm():
    y = np.arange(60) % 2
    X = np.column_stack([np.ones((60, 30)), y + np.linspace(0, 0.1, 60)])
    np.testing.assert_array_equal(grown(forest(), X, y, 2).scores, 1 - np.eye(2)[y])


def test_bootstrap_weights_are_poisson():
    keys = row_keys(np.arange(2000.0)[:, None], 0)
    weights, left_out = draw_samples(keys, np.ones(2000, np.int64), 100)
    np.testing.assert_array_equal(left_out, weights == 0)
    np.testing.assert_allclose(
        np.bincount(weights.ravel())[:4] / weights.size, [1, 1, 1 / 2, 1 / 6] / np.exp(1), atol=0.004
    )
    weights, left_out = draw_samples(keys, np.full(2000, 20), 100)
    np.testing.assert_allclose(
        [weights.mean(), weights.var(), left_out.mean()], [20, 20, 20 / np.e], rtol=0.015
    )


def test_a_close_majority_among_repeated_rows_is_not_unanimous():
    y = np.repeat([0, 1], [52, 48])
    assert 0.2 < forest().start(np.zeros((100, 1)), y, 2, 0).scores[0, 0] < 0.5


def test_a_new_row_scores_the_same_under_every_label():
    """The paper's Theorem 4.1 rests on this: the row's own label never reaches the trees that judge it."""
    X, y = labelled("continuous", 80, 4, 3)
    first, *others = forest().start(X[1:], y[1:], 3, 0).propose(X[0]).changes
    for change in others:
        np.testing.assert_array_equal(change.candidate, first.candidate)


def test_votes_agree_with_scikit_learn():
    X, y = labelled("continuous", 200, 5, 3)
    theirs = RandomForestClassifier(300, oob_score=True, random_state=0).fit(X, y).oob_decision_function_
    # Two forests differ by chance: about 110 votes a row give a mean gap of at most 0.054.
    assert np.abs(1 - forest(trees=300).start(X, y, 3, 0).scores - theirs).mean() < 0.054


def test_the_seed_matters():
    X, y = labelled("continuous", 50, 2, 2)
    assert not np.array_equal(forest().start(X, y, 2, 0).scores, forest().start(X, y, 2, 1).scores)


@pytest.mark.parametrize("trees", [0, -1, 2.5, "100", None, True])
def test_bad_trees(trees):
    with pytest.raises(ValueError, match="trees must be a whole number"):
        forest(trees=trees)
