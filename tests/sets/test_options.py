"""Options that are wrong get an error that names the cause; options by name follow the names."""

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from tests.samples import A, sample

FRAME = pd.DataFrame(sample("continuous", 40, 2), columns=["a", "b"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 90}, "alpha=0.1"),
        ({"alpha": 0}, "between 0 and 1"),
        ({"alpha": []}, "at least one level"),
        ({"alpha": "0.1"}, "alpha must be a number"),
        ({"alpha": np.nan}, "between 0 and 1"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": "scott"}, "'likelihood'"),
        ({"bandwidth": [1, 2, 3]}, "3 column"),
        ({"bandwidth": [[1, 2], [2, 1]]}, "positive definite"),
        ({"bandwidth": {"a": 1, "c": 1}}, "column 'b'"),
        ({"kernel": "box"}, "kernel must be one of"),
        ({"method": "fast"}, "method must be one of"),
        ({"confidence": 95}, "confidence=0.95"),
        ({"confidence": 0.9, "method": "plugin"}, "split set"),
        ({"bounds": (3, None)}, "outside bounds"),
        ({"bounds": (9, -9)}, "below its upper"),
        ({"bounds": {"c": (0, 1)}}, "column 'c'"),
        ({"bounds": 0}, "pair"),
        ({"rng": "seed"}, "rng must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cs.kde_prediction_set(FRAME, **options)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("kernel", "score must be one of"),
        ("forest", "labelled"),
        (3, "score must be"),
        (lambda points: points.sum(), "one number for each"),
        (lambda points: np.full(len(points), np.nan), "NaN"),
        (lambda points: np.abs(points - points[:-1].mean(axis=0)).sum(axis=1), "shuffled"),
        (cs.scores.fitted(lambda pilot: 3), "must return a function"),
        (cs.scores.fitted(lambda pilot: lambda points: points[:, 0] - points[:, 0].mean()), "any batch"),
    ],
)
def test_bad_scores(score, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_set(FRAME, score=score)


def test_the_likelihood_rule_refuses_more_rows_than_it_can_refit():
    with pytest.raises(ValueError, match="at most 5,000 rows"):
        cs.kde_prediction_set(np.arange(5001), bandwidth="likelihood")
    with pytest.warns(cs.SmallSampleWarning, match="at least 10499 rows"):
        cs.kde_prediction_set(np.arange(10_000), alpha=1e-4)


def test_a_question_about_several_levels_names_one():
    s = cs.kde_prediction_set(A, alpha=[0.2, 0.3])
    with pytest.raises(ValueError, match="choose one"):
        s.contains([1])
    with pytest.raises(ValueError, match="not among"):
        s.contains([1], 0.5)


def test_bandwidths_are_matched_by_name():
    def p_values(bandwidth):
        return cs.kde_prediction_set(FRAME, bandwidth=bandwidth).pvalues(FRAME + 0.3).tolist()

    assert p_values({"b": 2, "a": 0.3}) == p_values(pd.Series({"b": 2, "a": 0.3})) == p_values([0.3, 2])
    assert p_values([0.3, 2]) == p_values(np.diag([0.09, 4])) != p_values([2, 0.3])
    scaled = FRAME * [1, 3]
    assert p_values(scaled[["b", "a"]].cov()) == p_values(scaled.cov().to_numpy())


def test_a_function_cannot_change_the_data():
    def careless(points):
        points -= points.mean(axis=0)
        return np.abs(points[:, 0])

    found = cs.conformal_pvalues(A, [1, 6, 30], score=careless)
    pd.testing.assert_frame_equal(found, cs.conformal_pvalues(A, [1, 6, 30], score="mean"))


def test_bounds_in_a_frame_are_matched_by_name_either_way_round():
    rows = pd.DataFrame(np.random.default_rng(0).random((30, 2)) + np.array([0, 5]), columns=["a", "b"])
    ends = {"b": (5, 6), "a": (0, 1)}
    expected = cs.kde_prediction_set(rows, bounds=ends).summary
    for bounds in (pd.DataFrame(ends), pd.DataFrame(ends).T):
        pd.testing.assert_frame_equal(cs.kde_prediction_set(rows, bounds=bounds).summary, expected)
