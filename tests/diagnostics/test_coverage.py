from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confsets as cs
from confsets import distributions as ds
from tests.diagnostics.truth import normal_oracle
from validation import coverage_check as study


def labelled(n, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    return rng.normal(size=(n, 2)) + y[:, None], y


def test_a_split_sets_p_value_counts_orderings():
    s = cs.kde_prediction_set(ds.bimodal.rvs(60, 0), alpha=[0.1, 0.3], method="split", bandwidth=1)
    new = ds.bimodal.rvs(40, 1) * 1.2
    frame, n, m = cs.coverage_check(s, new), s.summary.n_ranked[0], len(new)
    assert frame.columns.tolist() == ["alpha", "n", "coverage", "lower", "upper", "p_value"]
    for row in frame.itertuples():
        rank, covered = int(Fraction(str(row.alpha)) * (n + 1)), s.contains(new, row.alpha).sum()
        # All interleavings of ranked and new points are equally likely; k new ones precede the rank-th.
        ways = sum(comb(rank - 1 + k, k) * comb(n - rank + m - k, m - k) for k in range(m - covered, m + 1))
        assert (row.n, row.coverage) == (m, covered / m)
        assert row.p_value == pytest.approx(ways / comb(n + m, m))
        assert (row.lower, row.upper) == pytest.approx(stats.binomtest(covered, m).proportion_ci())


def test_an_oracle_is_binomial():
    new = np.repeat([0, 9], [85, 15])
    frame = cs.coverage_check(normal_oracle(1), new)
    np.testing.assert_allclose(frame.p_value, stats.binom.sf(14, 100, frame.alpha))


def test_one_sets_luck_is_allowed_for():
    s = cs.kde_prediction_set(np.arange(39.0), bandwidth=3)
    assert cs.coverage_check(s, np.repeat([20, 1e3], [8500, 1500])).p_value[0] > 0.1
    assert cs.coverage_check(s, np.repeat([20, 1e3], [6000, 4000])).p_value[0] < 0.01


def test_the_whole_space_passes():
    with pytest.warns(cs.SmallSampleWarning):
        s = cs.kde_prediction_set([1, 2, 3])
    assert cs.coverage_check(s, [1e9]).iloc[0][["coverage", "upper", "p_value"]].tolist() == [1, 1, 1]


def test_new_is_matched_by_name():
    data, new = (pd.DataFrame(ds.banana.rvs(80, seed), columns=["a", "b"]) for seed in (0, 1))
    s = cs.kde_prediction_set(data, bandwidth=0.5)
    pd.testing.assert_frame_equal(
        cs.coverage_check(s, new[["b", "a"]].assign(c="x")), cs.coverage_check(s, new)
    )
    with pytest.warns(cs.ConfsetsWarning, match="overstated"):
        cs.coverage_check(s, data)


def test_a_learning_stream_is_binomial():
    result = cs.conformal_predict_stream(*labelled(300, 0), alpha=[0.1, 0.2])
    frame = cs.coverage_check(result)
    np.testing.assert_allclose(frame.coverage, 1 - result.summary.error_rate)
    np.testing.assert_allclose(
        frame.p_value, stats.binom.sf(np.rint(300 * (1 - frame.coverage)) - 1, 300, frame.alpha)
    )


def test_each_class_is_held_to_its_own_level():
    X, y = labelled(300, 0)
    result = cs.conformal_predict_stream(X, y, alpha={0: 0.02, 1: 0.3}, by_class=True)
    chances = np.convolve(
        *(stats.binom.pmf(range(301), (y == c).sum(), a) for c, a in enumerate([0.02, 0.3]))
    )
    assert cs.coverage_check(result).p_value[0] == pytest.approx(chances[result.steps.error.sum() :].sum())


@pytest.mark.parametrize("by_class", [False, True])
def test_rows_predicted_from_one_state_share_its_luck(by_class):
    X, _ = labelled(2000, 1)
    result = cs.conformal_predict_stream(X, None, state=cs.learn(*labelled(60, 0), by_class=by_class))
    with pytest.raises(ValueError, match="no labels"):
        cs.coverage_check(result)
    labels = result.sets().to_numpy().argmax(axis=1)
    labels[np.flatnonzero(result.steps["size"] == 1)[:260]] ^= 1
    row = cs.coverage_check(cs.evaluate(result, labels)).iloc[0]
    assert stats.binom.cdf(round(2000 * row.coverage), 2000, 0.9) < 0.001
    assert row.p_value > 0.05
    ranked = np.bincount(labelled(60, 0)[1]) if by_class else [60]
    sizes = np.bincount(labels) if by_class else [2000]
    chances = np.ones(1)
    for size, n in zip(sizes, ranked, strict=True):
        weight = 0.1 * 0.9 / (1.5**2 * stats.beta.var(0.1 * (n + 1), 0.9 * (n + 1))) - 1
        chances = np.convolve(chances, stats.betabinom.pmf(range(size + 1), size, 0.1 * weight, 0.9 * weight))
    assert row.p_value == pytest.approx(chances[round(2000 * (1 - row.coverage)) :].sum())


def test_refused():
    stream = cs.conformal_predict_stream(*labelled(30, 0))
    for arguments, message in [
        ((normal_oracle(1),), "new is needed"),
        ((normal_oracle(1), []), "no rows"),
        ((normal_oracle(1), [1, np.nan]), "row 1 is missing"),
        ((stream, [1]), "takes no new"),
        ((stream.state,), "result must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            cs.coverage_check(*arguments)


def test_the_checks_own_error_rates():
    assert all(table.holds.all() for table in study.run(quick=True))


def widening(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(size=n)})
    return X, X["x"] + np.exp(3 * X["x"]) * rng.normal(size=n)


@pytest.mark.parametrize("function", [cs.regression_set, cs.prediction_intervals, cs.prediction_band])
def test_a_regression_is_checked_overall_and_by_group(function):
    known, (X, y) = widening(600, 0), widening(500, 1)
    result, X = function(*known, alpha=[0.1, 0.3]), X.assign(side=np.where(X["x"] > 0.5, "right", "left"))
    pieces = result.predict(X).query("alpha == 0.3")
    inside = (
        ((pieces["lower"] <= y[pieces.index]) & (y[pieces.index] <= pieces["upper"])).groupby(level=0).any()
    )
    assert cs.coverage_check(result, X, y)["coverage"][1] == inside.mean()
    check = cs.coverage_check(result, X, y, by="side")
    assert check[["side", "alpha"]].values.tolist() == [[s, a] for a in (0.1, 0.3) for s in ("left", "right")]
    assert check["coverage"][2:].tolist() == inside.groupby(X["side"]).mean().tolist()
    pd.testing.assert_frame_equal(cs.coverage_check(result, X, y, by=X["side"]), check)
    with pytest.warns(cs.ConfsetsWarning, match="overstated"):
        cs.coverage_check(result, *known)
    with pytest.raises(ValueError, match="X_new, y_new"):
        cs.coverage_check(result, X)


def test_slices_show_where_one_width_fails_and_the_chart_marks_them():
    known, (X, y) = widening(1000, 0), widening(1000, 1)
    constant, adaptive = (
        cs.coverage_check(cs.prediction_intervals(*known, width=width), X, y, by="x")
        for width in ("constant", "adaptive")
    )
    assert constant["n"].tolist() == [200] * 5 and constant["x"].iloc[-1].startswith("0.")
    assert constant["p_value"].iloc[-1] < 1e-4 < 0.01 < adaptive["p_value"].min()
    marked = {line.get_label(): line for line in cs.coverage_chart(constant).lines}["Too low to be chance"]
    assert marked.get_xdata().tolist() == constant["coverage"][constant["p_value"] < 0.01].tolist()


def test_points_are_checked_by_group_and_missing_groups_are_kept():
    rows = np.random.default_rng(0).normal(size=300)
    s, by = cs.kde_prediction_set(rows[:100]), np.where(np.abs(rows[100:]) > 2.5, "far", None)
    check = cs.coverage_check(s, rows[100:], by=by)
    assert check["n"].sum() == 200 and check["group"].isna().tolist() == [False, True]
    for bad, message in [("z", "by must be a column"), (by[1:], "by has 199")]:
        with pytest.raises(ValueError, match=message):
            cs.coverage_check(s, rows[100:], by=bad)


def test_forecasts_are_checked_on_the_values_that_had_an_interval():
    result = cs.forecast_intervals(np.random.default_rng(0).normal(size=300).cumsum(), alpha=[0.1, 0.3])
    check = cs.coverage_check(result)
    assert check["n"].tolist() == result.summary["n"].tolist()
    np.testing.assert_allclose(check["coverage"], 1 - result.summary["miss_rate"])


def test_grouped_sets_are_checked_within_their_groups_and_gaps_are_skipped():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"v": rng.normal(size=500), "g": rng.choice(["a", "b"], 500)})
    s, new = cs.prediction_set(rows[:200], score="mean", by="g", nan_policy="omit"), rows[200:].copy()
    new.loc[new["g"] == "b", "v"] += 2
    new.iloc[0, 0] = np.nan
    check = cs.coverage_check(s, new)
    assert check["coverage"].tolist() == s.contains(new).groupby(new["g"]).mean().tolist()
    assert check["n"].sum() == 299 and (check["p_value"] < 0.001).tolist() == [False, True]
    pd.testing.assert_frame_equal(cs.coverage_check(s, new["v"], by=new["g"]), check)


def test_groups_of_a_stream_with_gaps_are_given_for_every_row():
    X, y = labelled(80, 0)
    X[[3, 40], 0] = np.nan
    by, complete = np.arange(80) % 3, ~np.isnan(X[:, 0])
    found = cs.coverage_check(cs.conjugate_predict_stream(X, y, score="knn", nan_policy="omit"), by=by)
    stream = cs.conjugate_predict_stream(X[complete], y[complete], score="knn")
    pd.testing.assert_frame_equal(found, cs.coverage_check(stream, by=by[complete]))
