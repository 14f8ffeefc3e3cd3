"""What must not matter (units, order, threads), and how the methods relate."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import confsets as cs
from tests import naive_points as naive
from tests.samples import A, sample


@pytest.mark.parametrize("score", ["kde", "mean", "knn"])
@pytest.mark.parametrize("n", [40, 500])
@pytest.mark.parametrize("units", [(1000, 0.001), (1e300, 1e-300), (-3, 7)])
def test_units_and_origin_do_not_matter(score, n, units):
    data, new = sample("continuous", n, 2), sample("continuous", 30, 2, seed=1)
    moved = cs.conformal_pvalues((data + 50) * np.abs(units), (new + 50) * np.abs(units), score=score)
    pd.testing.assert_frame_equal(moved, cs.conformal_pvalues(data, new, score=score))


@given(
    st.integers(0, 10**6),
    st.sampled_from([cs.scores.kde("diagonal"), "mean", "knn"]),
    st.sampled_from(["tied", "heavy"]),
)
def test_row_order_does_not_matter_without_a_pilot(seed, score, kind):
    data, new = sample(kind, 25, 2, seed), sample(kind, 8, 2, seed)
    shuffled = np.random.default_rng(seed).permutation(data)
    pd.testing.assert_frame_equal(
        *(cs.conformal_pvalues(rows, new, score=score) for rows in (data, shuffled))
    )


@pytest.mark.parametrize("n", [50, 800])
def test_sets_are_nested_and_agree_with_p_values(n):
    data, new = sample("continuous", n, 2), sample("continuous", 300, 2, seed=1)
    s = cs.kde_prediction_set(data, alpha=[0.5, 0.05, 0.2])
    p_values = cs.conformal_pvalues(data, new).p_value
    pd.testing.assert_series_equal(s.pvalues(new), p_values)
    for alpha in s.summary.alpha:
        assert s.contains(new, alpha).tolist() == (p_values > alpha).tolist()
    assert s.summary.sort_values("alpha").volume.is_monotonic_decreasing


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("bandwidth", [0.6, "volume", [[0.5, 0.2], [0.2, 0.3]]])
def test_the_sandwich(kernel, bandwidth):
    data, new = sample("continuous", 90, 2), sample("continuous", 2000, 2, seed=1)
    inner, full, outer = (
        cs.kde_prediction_set(data, alpha=0.2, bandwidth=bandwidth, kernel=kernel, method=method).contains(
            new
        )
        for method in ("inner", "full", "outer")
    )
    assert (inner <= full).all() and (full <= outer).all()
    assert inner.sum() < full.sum() <= outer.sum() < len(new)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("method", ["split", "outer", "inner", "plugin"])
def test_level_sets_equal_their_definitions(method, kernel):
    data, new = sample("continuous", 80, 2), sample("continuous", 500, 2, seed=1)
    s = cs.kde_prediction_set(data, alpha=0.2, bandwidth=0.6, kernel=kernel, method=method)
    mass, ranked = s.pilot.to_numpy() if method == "split" else data, np.delete(data, s.pilot.index, axis=0)
    threshold = np.sort(naive.kernel_sums(mass, ranked, 0.6, kernel))[(len(ranked) + 1) // 5 - 1] - (
        method == "outer"
    )
    assert s.contains(new).tolist() == (naive.kernel_sums(mass, new, 0.6, kernel) >= threshold).tolist()
    assert s.summary.valid.item() == (method in ("split", "outer")) == ("NO coverage" not in repr(s))


@pytest.mark.parametrize("n", [200, 2000])
def test_rounded_data_gets_no_comb(n):
    s = cs.kde_prediction_set(np.random.default_rng(0).normal(scale=2, size=n).round())
    assert s.bandwidth.item() >= 1
    assert s.summary.components.item() == 1


def test_the_printed_form_makes_the_coverage_plain():
    assert "alpha = 0.9 covers at least 10%" in repr(cs.kde_prediction_set(A, alpha=0.9))


def test_results_are_frozen_and_inputs_untouched():
    data = sample("continuous", 400, 1)
    before, state = data.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    s = cs.kde_prediction_set(data)
    inside = s.contains(before)
    np.testing.assert_array_equal(data, before)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    data += 100
    for name in ("summary", "regions", "pilot", "tuning", "bandwidth"):
        frame, original = getattr(s, name), getattr(s, name).copy()
        frame.iloc[(0,) * frame.ndim] = 99.0
        assert getattr(s, name).equals(original)
    assert s.contains(before).equals(inside)
    with pytest.raises(AttributeError):
        s.levels = ()


def answers(_=None):
    data = sample("heavy", 30_000, 2)
    s = cs.kde_prediction_set(data)
    return s.summary.volume.item(), s.pvalues(data[:5000] + 0.1).tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_give_the_same_answers(monkeypatch):
    expected = answers()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(answers, range(2)).get(timeout=120) == [expected] * 2
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(answers, range(3))) == [expected] * 3
    for count in ("1", "5"):
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        assert answers() == expected
