"""A sorted table is treated as a shuffled one."""

import numpy as np
import pytest
from scipy import stats

import confsets as cs

ORDERS = {"ascending": 1, "descending": -1}


@pytest.mark.parametrize("step", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("n", [40, 57, 84])
def test_a_tolerance_region_has_its_confidence(n, seed, step):
    rng, reached, grid = np.random.default_rng(n), [], stats.expon.ppf((np.arange(500) + 0.5) / 500)
    for _ in range(100):
        rows = np.sort(rng.exponential(size=n))[::step]
        reached.append(cs.kde_prediction_set(rows, confidence=0.95, rng=seed).contains(grid).mean() >= 0.9)
    assert stats.binomtest(sum(reached), 100, 0.95, "less").pvalue > 1e-3


@pytest.mark.parametrize("step", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize(
    ("n", "column", "options"),
    [
        (30, 0, {"score": "kde", "method": "split"}),
        (50, 1, {"score": "mean", "method": "split", "rng": 3}),
        (64, 1, {"score": "kde"}),
        (120, 0, {"score": "knn", "method": "split"}),
        (350, 1, {"score": "mean"}),
    ],
)
def test_a_set_covers(n, column, options, step):
    rng, covered = np.random.default_rng(n), []
    for _ in range(100):
        rows, new = np.split(rng.exponential(size=(n + 50, 2)).cumsum(axis=1), [n])
        s = cs.prediction_set(rows[rows[:, column].argsort()[::step]], **options)
        covered.append(s.contains(new).mean())
    assert np.mean(covered) >= 0.9 - 3.5 * stats.sem(covered)


def test_epoch_seconds_print_with_digits_enough_and_the_columns_name():
    seconds = 1.7e9 + 100 * np.random.default_rng(0).normal(size=200)
    s = cs.kde_prediction_set({"arrival": seconds})
    ends = [float(end) for end in repr(s).rpartition("[")[2].partition("]")[0].split(", ")]
    np.testing.assert_allclose(ends, s.regions[["lower", "upper"]].iloc[-1], rtol=0, atol=1)
    assert "(arrival)" in repr(s)
