"""The pseudo-density score, and sets of curves."""

import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

import confsets as cs
from tests import naive_extensions as naive
from tests.holding_out import assert_valid, held_out_counts, pilot_of_first_rows
from tests.samples import KINDS, sample
from validation.other_scores import curves as draw_curves

pseudo_density = cs.scores.pseudo_density


def curves(n, seed=0):
    return draw_curves(n, np.random.default_rng(seed), 12)


def uphill(u, v):
    return np.sum(np.maximum(u - v, 0) + 0.2 * np.abs(u - v))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine", "correlation", uphill])
@pytest.mark.parametrize("bandwidth", [0.01, 0.7])
def test_full_pvalues_equal_the_naive_ones(metric, bandwidth):
    data = curves(15)
    new = np.vstack([curves(5, seed=1), data[:1], data[:1] + 40])
    function = metric if callable(metric) else getattr(distance, metric)
    # Sums that differ by less than round-off are ties, but Euclidean ones are told apart even then.
    twin = naive.cancelled_pvalue if metric == "euclidean" else naive.pseudo_density_pvalue
    expected = [twin(data, x, function, bandwidth) for x in new]
    np.testing.assert_allclose(
        cs.conformal_pvalues(data, new, score=pseudo_density(metric, bandwidth)).p_value, expected
    )


@pytest.mark.parametrize("metric", ["seuclidean", "cityblock"])
def test_tuned_pvalues_equal_the_naive_ones_at_the_reported_bandwidth(metric):
    data, new = curves(44), curves(4, seed=1)
    s = cs.prediction_set(data, score=pseudo_density(metric))
    widths, order = s.bandwidth.to_numpy(), 2 if metric == "seuclidean" else 1
    ranked = np.delete(np.arange(44), s.pilot.index)

    def scaled(u, v):
        return np.linalg.norm((u - v) / widths, order)

    expected = [naive.pseudo_density_pvalue(data, x, scaled, 1, ranked) for x in new]
    np.testing.assert_allclose(s.pvalues(new), expected)
    own = naive.pseudo_density_scores(data, scaled, 1)
    np.testing.assert_allclose(s.curve_pvalues, [naive.pvalue(own[ranked], score) for score in own])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "canberra"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "method"), [(14, "full"), (42, "full"), (24, "split")])
def test_each_ranked_row_held_out_in_turn(metric, kind, n, method):
    counts = held_out_counts(sample(kind, n, 5), pseudo_density(metric), method)
    assert_valid(counts)
    assert kind != "continuous" or counts.min() <= 2


@pytest.mark.parametrize("metric", ["se", "MAHAL", distance.seuclidean, distance.mahalanobis])
def test_scipy_never_learns_variances_from_the_batch(metric):
    s, new = cs.prediction_set(curves(80), score=pseudo_density(metric, 2.0)), curves(10, seed=1)
    assert s.pvalues(np.vstack([new, new * 100]))[:10].tolist() == s.pvalues(new).tolist()


def test_mahalanobis_sees_a_broken_correlation():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 1)) + 0.05 * rng.normal(size=(400, 3))
    odd = [[0.4, -0.4, 0]]
    assert cs.conformal_pvalues(data, odd, score=pseudo_density("mahalanobis", 3)).p_value.item() < 0.02
    assert cs.conformal_pvalues(data, odd, score=pseudo_density("seuclidean", 3)).p_value.item() > 0.3


@pytest.mark.parametrize(
    "metric", ["hamming", "jaccard", "dice", "jensenshannon", "braycurtis", "sqeuclidean"]
)
def test_metrics_for_counts_and_flags(metric):
    chance = np.where(np.arange(30) < 15, 0.9, 0.1)
    data = np.random.default_rng(0).random((120, 30)) < chance
    s = cs.prediction_set(data, score=pseudo_density(metric))
    assert s.contains(np.array([chance > 0.5, chance < 0.5])).tolist() == [True, False]


@pytest.mark.parametrize("n", [20, 100])
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "euclidean"])
@pytest.mark.parametrize("size", [1e-290, 3.0, 1e290])
def test_units_and_origin_do_not_matter(n, metric, size):
    data, new, score = curves(n), curves(15, seed=1), pseudo_density(metric)
    unit = size * (1 if metric == "euclidean" else np.geomspace(1e-3, 1e3, 12))
    moved = cs.conformal_pvalues((data + 9) * unit, (new + 9) * unit, score=score)
    pd.testing.assert_frame_equal(moved, cs.conformal_pvalues(data, new, score=score))


@pytest.mark.parametrize("n", [20, 100])
def test_curves_pinned_at_their_start(n):
    data, new = curves(n), curves(20, seed=1)
    data[:, 0] = new[:, 0] = 0
    s = cs.prediction_set(data, score="pseudo_density")
    assert s.contains(new).mean() > 0.6
    new[:, 0] = 1e-9
    assert not s.contains(new).any()


def test_two_wild_values_do_not_silence_a_column():
    data = curves(200)
    odd = np.median(data[data[:, 0] < 1], axis=0) + 30 * np.eye(12)[4]
    data[cs.prediction_set(data, score="pseudo_density").pilot.index[:2], 4] = 1e9
    assert not cs.prediction_set(data, score="pseudo_density").contains([odd]).item()


def test_tuning_separates_two_families():
    # A curve at the rim can be a group of its own, depending on the pilot, so that is fixed.
    pilot = np.random.default_rng(0).choice(400, 101, replace=False)
    data = curves(400)[np.append(pilot, np.delete(np.arange(400), pilot))]
    with pilot_of_first_rows():
        s = cs.prediction_set(data, score="pseudo_density", alpha=[0.1, 0.3])
    first, second = data[data[:, 0] < 1].mean(axis=0), data[data[:, 0] > 1].mean(axis=0)
    assert s.cluster([first, second, (first + second) / 2], 0.1).tolist() == [0, 1, -1]
    assert s.cluster_tree.query("alpha == 0.3")["parent"].tolist() == [0, 1]
    assert "volume" not in s.tuning


def test_a_set_of_curves_has_no_volume_and_prints_without_a_distance():
    calls = []

    def counted(u, v):
        calls.append(threading.get_ident())
        return uphill(u, v)

    s = cs.prediction_set(curves(30), score=pseudo_density(counted, 1.0))
    before = len(calls)
    assert "no volume" in repr(s)
    assert s.summary[["volume", "volume_error", "components"]].isna().all(axis=None)
    assert len(calls) == before
    s.pvalues(curves(300))
    assert set(calls) == {threading.get_ident()}


def test_on_the_line_it_is_the_kernel_density_set():
    data = sample("continuous", 40, 1)
    s = cs.prediction_set(data, score=pseudo_density("cityblock", 0.5))
    np.testing.assert_allclose(s.regions, cs.kde_prediction_set(data, bandwidth=0.5).regions, atol=1e-6)


@pytest.mark.parametrize("n", [4000, 20_000])
def test_memory_is_linear(n):
    data, score = sample("continuous", n, 3), pseudo_density("cityblock", 1.0)
    tracemalloc.start()
    pvalues = cs.conformal_pvalues(data, sample("continuous", 500, 3), score=score).p_value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert pvalues.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("method", ["full", "split"])
def test_the_plot_shows_the_outlying_curves(method):
    data = pd.DataFrame(curves(100), index=np.arange(100)[::-1])
    data.loc[7] += 5
    s = cs.prediction_set(data, score="pseudo_density", method=method)
    assert s.curve_pvalues[7] == s.curve_pvalues.min()
    drawn = {
        lines.get_label().split(" (")[0]: lines.get_segments()
        for lines in s.plot(new=data[:1] - 9).collections
    }
    assert len(drawn["Outlying"]) == (s.curve_pvalues <= 0.1).sum()
    assert any((line[:, 1] == data.loc[7]).all() for line in drawn["Outlying"])
    assert len(drawn["New, outside"]) == 1
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(s)).curve_pvalues, s.curve_pvalues)


def test_a_flat_curve_is_outlying_under_correlation():
    assert (
        not cs.prediction_set(curves(60), score=pseudo_density("correlation")).contains([np.ones(12)]).item()
    )


def test_bad_options_are_named():
    for metric in ("nearness", 3, None):
        with pytest.raises(ValueError, match="metric"):
            pseudo_density(metric)
    for bandwidth in (0, "wide", [1, 2]):
        with pytest.raises(ValueError, match="bandwidth"):
            pseudo_density(bandwidth=bandwidth)
    with pytest.raises(ValueError, match="no finite distance"):
        cs.prediction_set(
            np.random.default_rng(0).normal(size=(40, 30)), score=pseudo_density("jensenshannon")
        )


def test_a_wild_reading_does_not_flatten_the_plot():
    curves = np.random.default_rng(0).normal(size=(60, 10))
    low, curves[3, 4] = curves.min(), -9999
    assert -10 < cs.prediction_set(curves, score="pseudo_density").plot().get_ylim()[0] < low
