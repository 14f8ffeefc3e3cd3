"""Small inputs whose answers come from the definitions."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from tests.samples import A


def precomputed(scores, new, **options):
    return cs.conformal_pvalues(scores, new, score="precomputed", **options).p_value.tolist()


def ends(s):
    return s.regions[["lower", "upper"]].to_numpy()


def as_they_are(points):
    return points[:, 0]


@pytest.mark.parametrize(
    ("alpha", "new", "p_values"),
    [
        (0.2, [8, 8.5], [3 / 10, 1 / 5]),
        (0.7, [3, 3.5], [4 / 5, 7 / 10]),
        (1 - 0.9, [9, 9.5], [1 / 5, 1 / 10]),
    ],
)
def test_a_p_value_equal_to_alpha_is_outside(alpha, new, p_values):
    assert precomputed(range(1, 10), new) == p_values
    assert cs.prediction_set(range(1, 10), score=as_they_are, alpha=alpha).contains(new).tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize("options", [{"score": "kde"}, {"score": cs.scores.kde("volume")}, {"score": "knn"}])
def test_too_few_rows(options):
    rows = np.random.default_rng(0).normal(size=19)
    with pytest.warns(cs.SmallSampleWarning, match="at least 19 rows") as caught:
        s = cs.prediction_set(rows[:18], alpha=0.05, **options)
    assert caught[0].filename == __file__
    assert ends(s).tolist() == [[-np.inf, np.inf]]
    assert s.summary.volume.item() == np.inf
    assert s.contains([1e300]).item()
    with warnings.catch_warnings(action="error"):
        assert cs.prediction_set(rows, alpha=0.05, **options).summary.volume.item() < 50


def test_a_pilot_shrinks_to_leave_enough_to_rank():
    s = cs.kde_prediction_set(np.random.default_rng(0).normal(size=520), alpha=[0.1, 0.003])
    assert (len(s.pilot), s.summary.n_ranked[0]) == (187, 333)
    assert np.isfinite(s.summary.volume).all()


def test_ties_and_smoothing():
    assert precomputed([1, 2, 2, 3], [2]) == [4 / 5]
    assert precomputed([1, 2, 2, 3], [2], tau=0.5) == [1 / 2]
    assert precomputed([1, 2, 3], [2.5], tau=0.25) == [5 / 16]
    assert precomputed([0] * 9, [0, 1, 1]) == [1, 1 / 10, 1 / 10]


def test_smoothing_is_fresh_unless_seeded_and_reports_its_draws():
    def draw(rng):
        return cs.conformal_pvalues([1, 2, 2, 3], [2] * 5, score="precomputed", smooth=True, rng=rng)

    assert not draw(None).equals(draw(None))
    assert draw(1).equals(draw(1))
    np.testing.assert_allclose(draw(1).p_value, (1 + 3 * draw(1).tau) / 5)


def test_precomputed_scores_by_class():
    new = pd.DataFrame({"cat": [0.5, 9], "dog": [2.5, 1]}, index=["x", "y"])
    found = cs.conformal_pvalues([1, 2, 3], new, score="precomputed")
    pd.testing.assert_frame_equal(found, pd.DataFrame({"cat": [1, 0.25], "dog": [0.5, 1]}, index=["x", "y"]))


def test_many_scores_take_little_memory():
    scores = np.arange(1, 100_001)
    tracemalloc.start()
    found = cs.conformal_pvalues(scores, scores, score="precomputed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.p_value[50_000] == 50_001 / 100_001
    assert peak < 12e6


@pytest.mark.parametrize("index", [[2, 0, 1], [10, 20, 30], ["a", "a", "b"]])
@pytest.mark.parametrize("score", ["precomputed", "kde", "mean", "knn"])
def test_an_index_is_a_label(index, score):
    new = [1.0, 6.0, 30.0]
    found = cs.conformal_pvalues(
        pd.Series(A, index=range(9, 0, -1)), pd.Series(new, index=index), score=score
    )
    assert found.index.tolist() == index
    assert found.p_value.tolist() == cs.conformal_pvalues(A, new, score=score).p_value.tolist()


def test_intervals():
    s = cs.kde_prediction_set(A, alpha=[0.2, 0.25], bandwidth=1)
    np.testing.assert_allclose(ends(s), [[-0.773744, 2.749350], [9.556287, 12.417365]] * 2, atol=1e-6)
    assert s.regions.alpha.tolist() == [0.2, 0.2, 0.25, 0.25]
    assert s.pvalues([6, 1]).tolist() == [1 / 10, 1]
    assert s.contains(ends(s).ravel(), 0.2).all()
    assert s.cluster([1, 6, 11], 0.25).tolist() == [0, -1, 1]


@pytest.mark.parametrize("factor", [0.001, 1e-300, 1e300])
@pytest.mark.parametrize("fixed", [True, False])
def test_units(factor, fixed):
    def intervals(factor):
        return ends(
            cs.kde_prediction_set(np.array(A) * factor, alpha=0.2, bandwidth=factor if fixed else "auto")
        )

    np.testing.assert_allclose(intervals(factor) / factor, intervals(1.0), rtol=1e-8)


def test_an_outlier():
    s = cs.kde_prediction_set([*A, 1e6], alpha=[0.2, 0.1], bandwidth=1)
    np.testing.assert_allclose(ends(s)[:2], [[-0.8, 2.878452], [9.329377, 12.483002]], atol=1e-6)
    np.testing.assert_allclose(ends(s)[2:], [[-999988.3, 1e6]], rtol=1e-10)


def test_underflow_makes_no_ties():
    assert cs.kde_prediction_set([0] * 16 + [1, 2, 3, 4], bandwidth=0.1).pvalues([10, 4.05]).tolist() == [
        1 / 21,
        4 / 21,
    ]


def test_no_spread_between_the_quartiles():
    rows = [5] * 7 + [6, 9]
    assert cs.kde_prediction_set(rows, bandwidth=1).pvalues([5, 6, 20]).tolist() == [1, 3 / 10, 1 / 10]
    s = cs.kde_prediction_set(rows)
    assert s.pvalues([5, 20]).tolist() == [1, 1 / 10]
    assert 0 < s.summary.volume.item() < 20


def test_singular_covariance():
    rows, new = [(0, 0), (1, 2), (2, 4), (3, 6)], [(1.5, 3), (1.5, -3)]
    assert cs.conformal_pvalues(rows, new, score=cs.scores.kde(1)).p_value.tolist() == [1, 1 / 5]


@pytest.mark.parametrize("score", ["kde", "mean", "knn"])
@pytest.mark.parametrize("n", [100, 1000])
def test_a_constant_column(score, n):
    data = pd.DataFrame({"site": 7.0, "x": np.random.default_rng(0).normal(size=n)})
    s = cs.prediction_set(data, score=score)
    assert s.pvalues([[1e9, 0]]).item() == 1 / (n - len(s.pilot) + 1)
    assert s.contains([[7, 0], [7, 9]]).tolist() == [True, False]
    with pytest.raises(ValueError, match="column 'site'"):
        _ = s.summary
    assert "column 'site'" in repr(s)


@pytest.mark.parametrize("n", [30, 3000])
def test_all_rows_equal(n):
    s = cs.kde_prediction_set([2.5] * n)
    assert s.contains([2.5, 2.5001]).tolist() == [True, False]
    with pytest.warns(cs.ConfsetsWarning, match="column 0"):
        assert ends(s).tolist() == [[2.5, 2.5]]


@pytest.mark.parametrize("score", ["kde", "mean", "knn"])
@pytest.mark.parametrize("n", [40, 400])
def test_the_largest_floats_are_the_strangest_points(score, n):
    s = cs.prediction_set(np.random.default_rng(0).normal(size=(n, 2)), score=score)
    assert s.pvalues([[1e160, 0], [1e308, -1e308]]).tolist() == [1 / (n - len(s.pilot) + 1)] * 2


def test_coinciding_rows_are_named_as_the_cause_of_a_flat_set():
    with pytest.warns(cs.ConfsetsWarning, match="coincide"):
        assert ends(cs.prediction_set(np.repeat([1, 2, 3], 20), score="knn")).tolist() == [
            [1, 1],
            [2, 2],
            [3, 3],
        ]
