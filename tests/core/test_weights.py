"""The weighted rank rule, against the textbook's in exact fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import confsets as cs
from confsets.conformal.design import Subjects, read_weights
from confsets.conformal.rank import Calibration, effective_rows
from confsets.conformal.split import shuffle_subjects

LEVELS = st.fractions(Fraction(1, 20), Fraction(19, 20), max_denominator=20)
ROWS = st.lists(st.tuples(st.integers(1, 6), st.sampled_from([0, 1, 2, 4, 8])), min_size=1, max_size=25)


@given(ROWS, st.sampled_from([1, 2, 16]), LEVELS)
def test_p_values_and_thresholds_are_the_textbooks(rows, own, alpha):
    scores, weights = np.array(rows, float).T
    calibration, candidates = Calibration.of(scores, weights), np.arange(0.5, 7, 0.5)
    total = int(weights.sum()) + own
    expected = [Fraction(int(weights[scores >= c].sum()) + own, total) for c in candidates]
    np.testing.assert_allclose(
        calibration.pvalues(candidates, candidate_weight=own), np.array(expected, float)
    )
    assert (candidates <= calibration.threshold(alpha, own)).tolist() == [p > alpha for p in expected]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=60), st.floats(1e-200, 1e200), LEVELS)
def test_equal_weights_give_exactly_the_plain_rule(scores, weight, alpha):
    scores, candidates = np.array(scores, float), np.arange(0.5, 10, 0.5)
    plain, weighted = Calibration.of(scores), Calibration.of(scores, np.full(len(scores), weight))
    assert (
        weighted.pvalues(candidates, 0.3, candidate_weight=weight).tolist()
        == plain.pvalues(candidates, 0.3).tolist()
    )
    assert weighted.threshold(alpha, weight) == plain.threshold(alpha)
    assert effective_rows(weighted.weights) == len(scores)


@given(st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=7), min_size=2, max_size=12), LEVELS)
def test_holding_out_each_subject_misses_at_most_alpha_of_its_rows(bag, alpha):
    missed = Fraction(0)
    for held, rows in enumerate(bag):
        others = pd.Series(bag).drop(held).explode()
        weights = Subjects.of(others.index.to_series()).weights
        threshold = Calibration.of(others.to_numpy(float), weights).threshold(alpha)
        missed += Fraction(sum(row > threshold for row in rows), len(rows) * len(bag))
    assert missed <= alpha


def test_a_pilot_takes_whole_subjects_and_starts_with_a_row_of_each():
    rng = np.random.default_rng(0)
    subjects = Subjects.of(pd.Series(rng.integers(12, size=90)))
    codes = subjects.codes[shuffle_subjects(rng.normal(size=(90, 2)), subjects, 5, 0)]
    assert len(set(codes[:5])) == 5
    assert len(codes) == np.isin(subjects.codes, codes[:5]).sum()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2, 3], "must be a function of X"),
        (lambda X: [1, 2], "one number for each of the 3"),
        (lambda X: ["a", "b", "c"], "one number for each"),
        (lambda X: [1, -2, 3], "-2 for row 1"),
        (lambda X: [1, 2, np.nan], "nan for row 2"),
        (lambda X: [np.inf, 2, 3], "inf for row 0"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, np.zeros((3, 1)), 3)


def test_a_bad_weights_row_is_counted_with_the_incomplete_rows():
    X = pd.DataFrame({"x": [np.nan, *range(39)]})
    with pytest.raises(ValueError, match="-1 for row 30 "):
        cs.classify(X, [0, 1] * 20, X[1:2], weights=lambda X: 1 - 2.0 * (X["x"] == 29), nan_policy="omit")
