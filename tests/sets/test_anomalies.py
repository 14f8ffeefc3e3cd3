"""Anomaly detection with control of the false discovery rate."""

import itertools
import math
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree, distance
from scipy.stats import chi2, false_discovery_control

import confsets as cs
from confsets.scores.points.remoteness import Remoteness
from confsets.sets import anomalies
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
    "remoteness",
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
        assert (
            cs.detect_anomalies(range(49), new, score="precomputed")["anomaly"].tolist()
            == [True] + [False] * 4
        )
    with pytest.warns(cs.SmallSampleWarning, match="needs 49 ranked rows.* 48.* at least 2"):
        assert not cs.detect_anomalies(range(48), new, score="precomputed")["anomaly"].any()
    with pytest.warns(cs.SmallSampleWarning, match="nothing can be flagged"):
        cs.detect_anomalies([1.0], new)
    with pytest.warns(
        cs.SmallSampleWarning, match="25 of the data's 49 are ranked.*method='full' ranks them all"
    ):
        cs.detect_anomalies(range(49), new)
    assert cs.detect_anomalies(range(49), new, method="full")["anomaly"].tolist() == [True] + [False] * 4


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


@pytest.mark.parametrize(("n", "stuck"), [(1500, 20), (400, 30), (400, 100), (420, 1)])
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


@pytest.mark.parametrize(("n", "m"), [(58, 3), (149, 10), (266, 20), (532, 40), (2100, 118), (6400, 400)])
def test_a_lone_anomaly_is_found_whenever_the_rows_beside_a_pilot_allow(n, m):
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
    rows = pd.DataFrame({"x": rng.normal(size=160), "kind": pd.Categorical(rng.geometric(0.2, 160))})
    rows.loc[159, "x"] = 15
    rows = pd.get_dummies(rows) if dummies else rows
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert cs.detect_anomalies(rows[:150], rows[150:])["anomaly"].iloc[-1]


def test_the_warning_counts_the_flags_that_a_large_batch_needs():
    new = np.append(np.full(53, 500), np.zeros(7))
    # The share of ordinary rows is put at (1 + 7) / (60 * 14 / 30), and 60 * (2 / 7) / (0.1 * 30) is 5.7.
    with pytest.warns(cs.SmallSampleWarning, match="none is flagged unless at least 6 are"):
        found = cs.detect_anomalies(range(29), new, score="precomputed")
    assert found["anomaly"].sum() == 53


def exact_rate_beside_gross_anomalies(n, ordinary, gross, fdr):
    """The false discovery rate, summed over the orders of n ranked rows and `ordinary` new ones.

    The outcome depends only on how many ordinary rows have p-values over a
    half, on the last rank flagged, and on how many are up to it. So this walks down the ranks with the ways
    to have placed each number of ordinary rows.
    """
    m = ordinary + gross
    middle = (n + 1) // 2
    total = Fraction(0)
    for above in range(ordinary + 1):
        share = anomalies._ordinary_share(np.where(np.arange(m) < above, 1.0, 0.0), n)[0]
        # For each count of ordinary rows up to this rank, the orders in which no later rank was flagged.
        ways = {ordinary - above: math.comb(above + n - middle, above)}
        for rank in range(middle, 0, -1):
            fewest_flagged = share * m * Fraction(rank, n + 1) / fdr
            for false in [count for count in ways if count + gross >= fewest_flagged]:
                orders = ways.pop(false) * math.comb(false + rank - 1, false)
                total += orders * Fraction(false, false + gross)
            counts = range(max(ways, default=-1), -1, -1)
            ways = dict(
                zip(counts, itertools.accumulate(ways.get(count, 0) for count in counts), strict=True)
            )
    return total / math.comb(n + ordinary, n)


def test_the_exact_count_agrees_with_every_order_of_a_small_case():
    shares = []
    for places in itertools.combinations(range(9), 3):
        new = np.append(places, np.full(47, 99))
        found = cs.detect_anomalies(np.delete(np.arange(9), places), new, fdr=0.04, score="precomputed")
        shares.append(found["anomaly"][:3].sum() / max(found["anomaly"].sum(), 1))
    exact = exact_rate_beside_gross_anomalies(6, 3, 47, Fraction(1, 25))
    assert 0 < exact == pytest.approx(np.mean(shares))


@pytest.mark.parametrize(
    ("n", "ordinary", "gross"), [(29, 500, 1500), (9, 100, 400), (10, 60, 200), (4, 40, 200)]
)
def test_storeys_correction_keeps_the_rate_exactly(n, ordinary, gross):
    assert 0.05 < exact_rate_beside_gross_anomalies(n, ordinary, gross, Fraction(1, 10)) <= Fraction(1, 10)


def test_the_divisor_for_independent_p_values_would_not(monkeypatch):
    def independent(pvalues, n):
        return Fraction(2 * (1 + int((pvalues > 0.5).sum())), len(pvalues)), 0.5

    monkeypatch.setattr(anomalies, "_ordinary_share", independent)
    assert exact_rate_beside_gross_anomalies(29, 500, 1500, Fraction(1, 10)) == pytest.approx(
        0.1013, abs=3e-4
    )


@pytest.mark.parametrize("n", [500, 998, 1000, 1100, 1300, 3000])
def test_gross_anomalies_among_skewed_columns_are_found_at_every_size(n):
    found = []
    for seed in range(5):
        rows = np.random.default_rng(seed).normal(size=(n + 100, 4))
        rows[:, 1:] = np.exp(rows[:, 1:])
        rows[:5, 0] = 8
        found.append(cs.detect_anomalies(rows[100:], rows[:100])["anomaly"][:5].mean())
    assert np.mean(found) >= 0.8


@pytest.mark.parametrize("score", [Remoteness(), cs.scores.kde()])
@pytest.mark.parametrize("m", [1, 14, 100, 2000])
def test_more_data_never_means_a_smaller_pilot_or_fewer_ranked_rows(score, m):
    sizes = np.arange(20, 3000)
    pilots = np.array([anomalies._pilot_size(n, score, Fraction(1, 10), m) for n in sizes.tolist()])
    assert set(np.diff(pilots)) == {0, 1}


def with_codes(rows, rng):
    rows[5:][rng.random(rows[5:].shape) < 0.01] = -9999
    rows[:5, 0] = 8


def with_a_broken_relation(rows, rng):
    rows[:, 1] = rows[:, 0] + 0.02 * rows[:, 1]
    rows[:5, 1] += 0.2


def with_a_tight_cluster(rows, rng):
    rows[::2] = 10 + 0.03 * rows[::2]
    rows[:5] = [10.4, 10, 10]


def with_counts(rows, rng):
    rows[:] = rng.poisson(2, rows.shape)
    rows[:5] = 9


def with_a_constant_column(rows, rng):
    rows[5:, 2] = 7


def with_heavy_tails(rows, rng):
    rows[:] = rng.standard_t(3, rows.shape)
    rows[:5, 0] = 60


AWKWARD = [
    with_codes,
    with_a_broken_relation,
    with_a_tight_cluster,
    with_counts,
    with_a_constant_column,
    with_heavy_tails,
]


def awkward(change, n):
    """Rows of three columns, of which the first five are anomalies."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, 3))
    change(rows, rng)
    return rows


@pytest.mark.parametrize("change", AWKWARD)
def test_the_default_finds_anomalies_in_awkward_tables(change):
    rows = awkward(change, 2040)
    assert cs.detect_anomalies(rows[40:], rows[:40])["anomaly"][:5].all()


@pytest.mark.parametrize("change", AWKWARD)
@pytest.mark.parametrize("by", [None, "site"])
def test_neither_order_nor_units_matter(change, by):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(awkward(change, 460), columns=["a", "b", "c"])
    rows["site"] = pd.Categorical(rng.choice(["north", "south"], 460))
    found = cs.detect_anomalies(rows[60:], rows[:60], by=by)
    moved = rows.assign(a=1000 * rows["a"] + 5, b=rows["b"] / 7)
    data = moved[60:].sample(frac=1, random_state=0)
    new = moved[:60].sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(cs.detect_anomalies(data, new, by=by).sort_index(), found)


def test_remoteness_is_what_the_manual_defines():
    pilot, new = np.split(np.exp(sample("continuous", 130, 3) / 2), [100])
    fit = Remoteness().fit(pilot, 100, 0)
    sizes = []
    for reference, points in zip(fit.coordinates.both(pilot), fit.coordinates.both(new), strict=True):
        own = np.sort(distance.cdist(reference, reference))[:, 1:4].mean(axis=1)
        theirs = np.sort(distance.cdist(points, reference))[:, :3].mean(axis=1)
        own_logs, logs = (
            np.log(r + 0.1 * own.mean() * (1 + np.arctan(np.linalg.norm(x, axis=1) / np.sqrt(3))))
            for r, x in ((own, reference), (theirs, points))
        )
        typical, extreme = np.quantile(own_logs, [0.5, 0.995])
        sizes.append((logs - typical) / max(extreme - typical, 0.25))
    size = np.log(np.exp(6 * sizes[0]) + np.exp(6 * sizes[1])) / 6
    typical, extreme = chi2.ppf([0.5, 0.995], 3) / 2
    np.testing.assert_allclose(fit.scores(new), typical * (extreme / typical) ** size)
    np.testing.assert_allclose(np.cov(fit.coordinates.both(pilot)[1].T), np.eye(3), atol=0.05)


def test_one_table_is_sent_to_conformal_pvalues():
    rows = pd.DataFrame(sample("continuous", 50, 2))
    for new in (rows, rows.copy(), rows.to_numpy()[::-1], None):
        with pytest.raises(ValueError, match=r"no false discovery rate.*conformal_pvalues\(data\)"):
            cs.detect_anomalies(rows, new)
    # Two samples of a coin may well have the same counts.
    assert not cs.detect_anomalies([0, 1] * 20, [1, 0] * 20)["anomaly"].any()


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
def test_a_batch_that_was_taken_from_the_data_is_refused():
    rows = sample("continuous", 200, 2)
    for new in (rows[:10], rows[::-2], rows[1:]):
        with pytest.raises(ValueError, match=r"every row of new is also in data.*conformal_pvalues\(data\)"):
            cs.detect_anomalies(rows, new)
    with pytest.raises(ValueError, match="every row of new is also in data"):
        cs.detect_anomalies(rows, rows[:30], by=np.arange(200) % 2, by_new=np.arange(30) % 2)


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
def test_a_batch_that_overlaps_the_data_warns():
    rows = sample("continuous", 200, 2)
    for data, new in ((rows[:150], rows[120:]), (rows[:30], rows)):
        with pytest.warns(cs.ConfsetsWarning, match="30 rows of new are also in data"):
            cs.detect_anomalies(data, new)


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
@pytest.mark.parametrize("n_values", [2, 30, 300, 3000])
@pytest.mark.parametrize(("n", "m", "n_anomalies"), [(500, 20, 0), (200, 200, 0), (200, 200, 5000)])
def test_rows_that_coincide_by_chance_are_accepted(n_values, n, m, n_anomalies):
    rng = np.random.default_rng(0)
    for _ in range(30):
        new = np.append(rng.integers(n_values, size=m), n_values + rng.random(n_anomalies))
        cs.detect_anomalies(rng.integers(n_values, size=n), new, score="precomputed")


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
def test_chance_coincidences_in_a_small_group_are_accepted():
    rng = np.random.default_rng(0)
    data = np.append(rng.integers(300, size=200), rng.random(20_000))
    by = np.arange(len(data)) < 200
    cs.detect_anomalies(data, rng.integers(300, size=200), score="precomputed", by=by, by_new=True)
