"""Column scales and encodings for labelled rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import confsets as cs
from confsets.conformal.units import standardised
from confsets.core.features import read_features
from tests import naive


def awkward(n, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 7))
    X = np.column_stack([z[:, 0], np.exp(3 * z[:, 1]), z[:, 2].round(), z[:, 3] > 1.5, z[:, 4].clip(min=1)])
    return np.where(rng.random(X.shape) < 0.03, -9999, X)


@pytest.mark.parametrize("n", [1, 2, 3, 10, 11, 200])
def test_resistant_units_equal_their_twin_in_any_order_and_units(n):
    for seed in range(10):
        X = awkward(n, seed)
        expected = naive.standardise(X, X, resistant=True)
        np.testing.assert_allclose(standardised(X, X[::-1], resistant=True), expected, atol=1e-9)
        other = 7 - 0.3 * X
        np.testing.assert_allclose(standardised(other, other, resistant=True), -expected, atol=1e-7)


def test_clean_columns_keep_their_standard_deviation_and_a_rare_value_counts_as_a_common_one():
    X = np.column_stack([np.random.default_rng(0).normal(size=500), np.arange(500) < 2, np.arange(500) % 2])
    scaled = standardised(X, X, resistant=True)
    np.testing.assert_allclose([scaled[:, 0].std(), *np.ptp(scaled[:, 1:], axis=0)], [1, 2, 2])


@pytest.mark.parametrize("score", ["knn", "ridge"])
@pytest.mark.parametrize("wild", [[5], [5, 90, 200, 700]])
def test_a_few_wild_cells_do_not_silence_their_column(score, wild):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 3)) + np.outer(y, [4, 0, 0])
    X[wild, 0] = -9999
    assert cs.conjugate_predict_stream(X, y, score=score).summary["refusal_rate"][0] < 0.02


def test_a_wild_cell_does_not_silence_a_column_for_an_estimator():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 2)) + np.outer(y, [6, 0])
    X[4, 0] = -9999
    table = cs.scores.estimator(LogisticRegression()).start(X, y, 2, 0).scores
    assert (table.argmin(axis=1) == y).mean() > 0.95


@pytest.mark.parametrize("scale", ["online", "all"])
def test_rare_categories_do_not_dominate_distances(scale):
    """Grades from 1 to 10, as in the Wisconsin breast cancer table: mostly 1 if benign, else any."""
    rng = np.random.default_rng(0)
    y = rng.random(900) < 0.35
    grades = np.where(
        y[:, None], rng.integers(1, 10, (900, 9)), (rng.geometric(0.7, (900, 9)) - 1).clip(max=9)
    )
    X = pd.DataFrame({at: pd.Categorical(grades[:, at], range(10), ordered=at < 5) for at in range(9)})
    result = cs.classify(X[:600], y[:600], X[600:], score="knn", scale=scale)
    assert result.summary["refusal_rate"][0] < 0.05


def test_ordered_categories_are_their_positions():
    size = pd.Categorical(["large", "small", "large"], ["small", "medium", "large"], ordered=True)
    rows, _, encoding = read_features(pd.DataFrame({"size": size, "kind": pd.Categorical(list("aba"))}))
    assert rows.tolist() == [[2, 1, 0], [0, 0, 1], [2, 1, 0]]
    assert encoding.encode(pd.DataFrame({"kind": ["b"], "size": ["medium"]}), "X")[0].tolist() == [[1, 0, 1]]
