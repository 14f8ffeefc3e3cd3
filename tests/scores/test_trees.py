"""Trees as arrays, and their boosting, against scikit-learn's own predictions."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from confsets.scores.labels.auto import class_trees
from confsets.scores.trees import Bins, Boosting, Fold, Loss, Trees, _Booster, boost
from tests.regression.data import sample

SQUARED = Boosting(
    loss=Loss(lambda y, fits: (y - fits) ** 2, lambda y, fits: (fits - y, np.ones(1))),
    learning_rate=0.1,
    most_leaves=9,
    fewest_in_leaf=7,
    penalty=2,
    most_trees=20,
    least_gain=0,
)
AS_SKLEARN = {"max_iter": 20, "max_leaf_nodes": 9, "min_samples_leaf": 7, "l2_regularization": 2}
ALL_ROWS = Fold(training=np.arange(900), held_out=np.arange(900))


@pytest.fixture(scope="module")
def binned():
    X, y = sample("branches", 900, 3)
    X[:, 1] = X[:, 1].round()
    return Bins.of(X).codes(X), y


def test_a_code_counts_the_edges_below():
    X, _ = sample("branches", 900, 3)
    bins = Bins.of(X[:600])
    expected = [edges.searchsorted(column) for edges, column in zip(bins.edges, X.T, strict=True)]
    np.testing.assert_array_equal(bins.codes(X).T, expected)
    assert bins.codes(X).max() == 254


def test_boosted_regression_is_scikit_learns(binned):
    codes, y = binned
    for target in (y, 0 * y + 3):  # a constant gives trees of one leaf
        (trees,) = boost(codes, target, [ALL_ROWS], SQUARED, seed=0, start=target.mean())
        expected = HistGradientBoostingRegressor(**AS_SKLEARN).fit(codes, target).predict(codes)
        np.testing.assert_allclose(trees.sums(codes), expected, atol=1e-6)


def test_boosted_log_odds_are_scikit_learns(binned):
    codes, y = binned
    options = replace(SQUARED, loss=Loss(class_trees._log_loss, class_trees._log_loss_derivatives))
    (trees,) = boost(codes, 1.0 * (y > 1), [ALL_ROWS], options, seed=0, start=logit((y > 1).mean()))
    expected = HistGradientBoostingClassifier(**AS_SKLEARN).fit(codes, y > 1).decision_function(codes)
    np.testing.assert_allclose(trees.sums(codes), expected, atol=1e-6)


def test_random_cuts_send_rows_to_the_leaves_that_they_trained(binned):
    codes, y = binned
    booster = _Booster(codes, y, ALL_ROWS, replace(SQUARED, random_cuts=3), 0.0, np.random.default_rng(0))
    assert booster.advance() < 0.8 * np.mean(y**2)
    np.testing.assert_allclose(booster.batches[0].sums(codes), booster._fits, atol=1e-12)


def test_columns_that_never_vary_give_a_constant(binned):
    codes, y = binned
    for cuts in (None, 2):
        (trees,) = boost(0 * codes, y, [ALL_ROWS], replace(SQUARED, random_cuts=cuts), seed=0, start=1.0)
        assert (trees.sums(codes) == 1).all()


def test_a_forest_has_scikit_learns_leaves(binned):
    codes, y = binned
    forest = ExtraTreesRegressor(3, random_state=0).fit(codes[:600], y[:600])
    trees = Trees.of_sklearn([tree.tree_ for tree in forest])
    np.testing.assert_array_equal(trees.leaves(codes) - trees.roots, forest.apply(codes))


FORKED = """
import os
import numpy as np
from confsets.scores.trees import Fold, boost
from tests.scores.test_trees import SQUARED

rng = np.random.default_rng(0)
codes = rng.integers(255, size=(60_000, 8), dtype=np.uint8)
y = np.sin(codes[:, 0] / 40) + rng.normal(size=len(codes))
folds = [Fold(*np.arange(len(y)).reshape(2, -1)[::step]) for step in (1, -1)]

def values():
    return np.concatenate([trees.values for trees in boost(codes, y, folds, SQUARED, 0)])

several = values()
if os.fork() == 0:
    import signal

    signal.alarm(60)
    same = np.array_equal(values(), several)
    os.environ["OMP_NUM_THREADS"] = "1"
    os._exit(0 if same and np.array_equal(values(), several) else 1)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_trees_are_the_same_after_a_fork_and_on_one_thread():
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", FORKED], env=environment, check=True, timeout=120)
