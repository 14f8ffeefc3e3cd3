"""Anomaly detection with control of the false discovery rate."""

import itertools
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree, distance
from scipy.stats import false_discovery_control

import confsets as cs
from tests import naive_extensions as naive
from tests.holding_out import pilot_of_first_rows
from tests.samples import sample
from validation.anomalies import exact_rates

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def nearest_row(pilot):
    return lambda points: KDTree(pilot).query(points)[0]


def from_median(points):
    return np.abs(points - np.median(points, axis=0)).sum(axis=1)


SCORES = [
    "kde",
    "mean",
    "knn",
    "mixture",
    "kmeans",
    "pseudo_density",
    cs.scores.fitted(nearest_row),
    from_median,
]


@pytest.mark.parametrize("score", [cs.scores.kde(0.8), cs.scores.pseudo_density("euclidean", 0.8)])
@pytest.mark.parametrize("kind", ["continuous", "tied", "heavy", "duplicates"])
def test_equals_the_naive_procedure(score, kind):
    data, new = np.split(sample(kind, 50, 2), [40])
    new[:3] += [[20, 0], [0, -30], [40, 40]]
    pvalues, flags = naive.anomalies(
        data, new, lambda rows: naive.pseudo_density_scores(rows, distance.euclidean, 0.8), Fraction(3, 10)
    )
    found = cs.detect_anomalies(data, new, fdr=0.3, score=score, method="full")
    assert found["p_value"].tolist() == [float(p) for p in pvalues]
    assert found["anomaly"].tolist() == flags
    np.testing.assert_allclose(found["q_value"], false_discovery_control(found["p_value"]))


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("kind", ["continuous", "duplicates"])
@pytest.mark.parametrize("planted", [0, 1])
def test_the_pooled_rate_over_every_division_of_a_bag(score, kind, planted):
    bag, shares = sample(kind, 10, 2), []
    for pair in itertools.combinations(range(10), 2):
        new = np.vstack([bag[list(pair)], np.full((planted, 2), 30.0)])
        data = np.delete(bag, pair, axis=0)
        flags = cs.detect_anomalies(data, new, fdr=0.35, score=score, method="full")["anomaly"]
        shares.append(flags[:2].sum() / max(flags.sum(), 1))
    assert np.mean(shares) <= 0.35 * 2 / (2 + planted) + 1e-12


@pytest.mark.parametrize("planted", [0, 1])
def test_the_rate_over_every_division_of_a_bag_in_which_one_row_stands_apart(planted):
    bag, shares = sample("continuous", 10, 2), []
    bag[0] = 40
    for pair in itertools.combinations(range(10), 2):
        new = np.vstack([bag[list(pair)], np.full((planted, 2), -300.0)])
        found = cs.detect_anomalies(np.delete(bag, pair, axis=0), new, fdr=0.35)
        np.testing.assert_allclose(found["p_value"] * 9, (found["p_value"] * 9).round())  # all are ranked
        shares.append(found["anomaly"][:2].sum() / max(found["anomaly"].sum(), 1))
    assert 0 < np.mean(shares) <= 0.35 * 2 / (2 + planted) + 1e-12


@pytest.mark.parametrize("score", SCORES)
def test_the_default_rate_over_every_division_of_the_rows_beside_a_pilot(score):
    pilot, bag, shares = *np.split(sample("continuous", 17, 2), [7]), []
    for pair in itertools.combinations(range(10), 2):
        data = np.vstack([pilot, np.delete(bag, pair, axis=0)])
        with pilot_of_first_rows():
            found = cs.detect_anomalies(data, bag[list(pair)], fdr=0.35, score=score)
        shares.append(found["anomaly"].any())
    assert 0 < np.mean(shares) <= 0.35


def test_the_naive_procedure_fails_where_ours_holds():
    assert exact_rates()["fdr"].tolist() == [15 / 55, 11 / 55]


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("kind", ["continuous", "tied"])
def test_row_order_does_not_matter_when_pooled(score, kind):
    data, new = np.split(sample(kind, 400, 2), [350])
    found = cs.detect_anomalies(data, new, score=score, method="full").to_numpy()
    assert (
        cs.detect_anomalies(data[::-1], new[::-1], score=score, method="full").to_numpy()[::-1] == found
    ).all()


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("method", ["full", "split"])
def test_scattered_anomalies_are_found(score, method):
    data, new = np.split(sample("continuous", 420, 2), [400])
    new[:4] = [[20, 0], [0, -20], [-15, 15], [30, 30]]
    flags = cs.detect_anomalies(data, new, score=score, method=method)["anomaly"]
    assert flags[:4].all()
    assert flags[4:].sum() <= 3


def test_split_finds_a_stuck_sensor():
    data, new = np.split(sample("continuous", 560, 2), [500])
    new[:30] = [12, -12]
    assert cs.detect_anomalies(data, new, method="split")["anomaly"][:30].all()


def test_a_q_value_equal_to_the_rate_is_flagged():
    found = cs.detect_anomalies(range(29), [50, 1, 1], fdr=1 - 0.9, score="precomputed")
    assert found.iloc[0].tolist() == [1 / 30, 0.1, True]


def test_it_warns_exactly_when_a_lone_anomaly_cannot_be_flagged():
    new = [500, 20, 21, 22, 23]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert cs.detect_anomalies(range(49), new)["anomaly"].tolist() == [True] + [False] * 4
    with pytest.warns(cs.SmallSampleWarning, match="needs 49 ranked rows.* 48.* at least 2"):
        assert not cs.detect_anomalies(range(48), new)["anomaly"].any()
    with pytest.warns(cs.SmallSampleWarning, match="nothing can be flagged"):
        cs.detect_anomalies([1.0], new)


def test_labels_are_kept_and_inputs_unchanged():
    data = pd.DataFrame(sample("continuous", 100, 2), columns=["a", "b"])
    new = pd.DataFrame({"note": ["x", "y"], "b": [0.0, 0.0], "a": [40.0, 0.0]}, index=[7, 7])
    before = data.copy()
    found = cs.detect_anomalies(data, new)
    assert found.index.tolist() == [7, 7]
    assert found["anomaly"].tolist() == [True, False]
    pd.testing.assert_frame_equal(data, before)
    assert cs.detect_anomalies(data, new[:0]).dtypes.tolist() == found.dtypes.tolist() == [float, float, bool]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 10}, "fdr=0.1"),
        ({"fdr": [0.1]}, "fdr"),
        ({"method": "plugin"}, "method"),
        ({"score": "forest"}, "labelled"),
        ({"score": "precomputed"}, "one column"),
        ({"score": lambda points: np.arange(len(points))}, "shuffled"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cs.detect_anomalies(sample("continuous", 30, 2), [[0, 0]], **options)


@pytest.mark.parametrize(("n", "stuck"), [(1500, 20), (400, 30), (400, 100), (320, 1)])
@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
def test_the_default_finds_a_stuck_sensor_and_a_lone_anomaly(n, stuck):
    ordinary = sample("continuous", 30 * (stuck == 1), 2, seed=1)
    found = cs.detect_anomalies(sample("continuous", n, 2), np.vstack([np.full((stuck, 2), 25.0), ordinary]))
    assert found["anomaly"][:stuck].all()


@pytest.mark.parametrize("score", ["kmeans", "mixture"])
@pytest.mark.parametrize("values", [1, 2, 5])
def test_an_anomaly_among_tied_rows_cannot_hide_in_its_own_cluster(score, values):
    data = np.random.default_rng(0).integers(values, size=(199, 2))
    assert cs.detect_anomalies(data, [[0, 50]], score=score, method="full").p_value.item() == 1 / 200


SIZES = [(30, 3), (99, 10), (200, 10), (200, 20), (200, 100), (500, 40), (500, 50), (1200, 118), (5000, 400)]


@pytest.mark.parametrize(("n", "m"), SIZES)
@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("wild", [False, True])
def test_copies_of_a_stuck_reading_are_all_found(n, m, noise, wild):
    rng = np.random.default_rng(n + m)
    data, new, stuck = rng.normal(size=(n, 2)), rng.normal(size=(m, 2)), max(m // 4, min(m, 10))
    new[:stuck] = 25 + noise * new[:stuck]
    if wild:
        new[0] = -9999
    assert cs.detect_anomalies(data, new)["anomaly"][:stuck].all()


@pytest.mark.parametrize(("n", "m"), [(n, m) for n, m in SIZES if n >= 10 * m - 1])
def test_a_lone_anomaly_is_found_whenever_the_rows_allow(n, m):
    rng = np.random.default_rng(n + m)
    # It lies between two clusters, one of them rare, and within the range of each column.
    rows = rng.normal(size=(n + m, 2)) + 60 * (np.arange(n + m) % 8 == 3)[:, None]
    rows[-1] = [10, 45]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert cs.detect_anomalies(rows[:n], rows[n:])["anomaly"].iloc[-1]


@pytest.mark.parametrize("n", [139, 200, 2000])
def test_wilder_rows_do_not_hide_wild_ones(n):
    rng = np.random.default_rng(0)
    data, new = rng.normal(size=n), np.append([8, -10, -9999, -99999], rng.normal(size=10))
    assert cs.detect_anomalies(data, new)["anomaly"][:4].all()


@pytest.mark.parametrize("score", SCORES)
def test_a_rows_p_value_does_not_depend_on_the_rest_of_the_batch(score):
    data, new = np.split(sample("continuous", 205, 2), [200])
    alone = cs.detect_anomalies(data, new, score=score)["p_value"][0]
    assert cs.detect_anomalies(data, new[[0] * 5], score=score)["p_value"].tolist() == [alone] * 5


@pytest.mark.parametrize("shifted", [0, 20, 60])
@pytest.mark.parametrize("decimals", [0, 9])
def test_a_large_batch_keeps_the_rate_and_gains_from_its_share_of_anomalies(shifted, decimals):
    rng, false, gained = np.random.default_rng(shifted), [], []
    for _ in range(300):
        data, new = rng.normal(size=60), rng.normal(size=80) + 2.5 * (np.arange(80) < shifted)
        found = cs.detect_anomalies(data.round(decimals), new.round(decimals), fdr=0.2, score="precomputed")
        flags = found["anomaly"].to_numpy()
        false.append(flags[shifted:].sum() / max(flags.sum(), 1))
        gained.append(flags.sum() - (false_discovery_control(found["p_value"]) <= 0.2).sum())
    assert np.mean(false) <= 0.2 + 3 * np.std(false) / np.sqrt(300)
    assert np.mean(gained) > 2 or shifted < 60


@pytest.mark.parametrize("dummies", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_lone_anomaly_is_found_beside_rare_categories(dummies, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.normal(size=110), "kind": pd.Categorical(rng.geometric(0.2, 110))})
    rows.loc[109, "x"] = 15
    rows = pd.get_dummies(rows) if dummies else rows
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert cs.detect_anomalies(rows[:100], rows[100:])["anomaly"].iloc[-1]


def test_the_warning_does_not_deny_what_a_large_batch_flags():
    with pytest.warns(cs.SmallSampleWarning, match="only several together can be flagged"):
        assert cs.detect_anomalies(range(8), np.full(60, 500))["anomaly"].all()
