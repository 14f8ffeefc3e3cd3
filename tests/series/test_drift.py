"""The drift check: its p-values, its martingale and its alarms."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from statsmodels.datasets import nile

import confsets as cs
from confsets.conformal import frozen, running
from confsets.conformal.martingale import Watch, watch
from confsets.series.extremes import Extremes
from tests import naive
from tests.core.saved.write import FOLDER
from tests.labels.data import labelled


@pytest.mark.parametrize("shape", ["continuous", "tied"])
@pytest.mark.parametrize("classes", [1, 3])
def test_pvalues_come_from_one_fixed_pilot(shape, classes):
    X, y = labelled(shape, 300, classes=classes)
    steps = cs.drift_check(X, y if classes > 1 else None, rng=0).steps
    for t in [0, 1, 2, 20, 31, 32, 33, 140, 299]:
        pilot = 32 * (t >= 32)
        table = naive.knn_table(naive.standardise(X[: t + 1], X[: pilot or t + 1]), y[: t + 1], classes)
        pairs = [(table[i, y[i]], None) for i in range(pilot, t + 1)]
        assert steps["p_value"][t] == pytest.approx(naive.conformal_p(pairs, steps["tau"][t]))


def test_the_martingale_is_a_fair_game():
    start = Watch.start(0.3)
    for before in (start, watch(np.array([0.02, 0.4, 0.01, 0.97]), start).watch):

        def weighted(z, before=before):
            return watch(stats.norm.sf([z]), before).martingale[0] * stats.norm.pdf(z)

        assert integrate.quad(weighted, -8, 8)[0] == pytest.approx(before.martingale[0], rel=1e-6)
    assert np.isfinite(watch(np.zeros(5000), start).martingale).all()


def naive_martingale(p):
    """The reserve, and for each starting row and bet, its stake times the later rows' likelihood ratios."""
    z, reserve = stats.norm.isf(p)[:, None], (1 + np.arange(len(p) + 1) / 30) ** -0.5
    ratios = stats.norm.pdf(z, frozen.BET_MEANS, frozen.BET_SPREADS) / stats.norm.pdf(z)
    return reserve[-1] + sum(-np.diff(reserve)[k] * ratios[k:].prod(axis=0).mean() for k in range(len(p)))


def naive_extremes(p):
    """For each tail and rate, a hidden Markov chain over the number of extreme cells, entered at any row."""
    counts = np.unique(np.round(1.3 ** np.arange(31)))
    prior = np.diff(counts, prepend=0) / counts**2
    onward = np.diag(1 / np.diff(counts), 1)
    after_a_hit = onward + np.diag(1 - onward.sum(axis=1))
    reserve = (1 + np.arange(len(p) + 1) / 250) ** -0.5
    total = reserve[-1]
    for tail in (p, 1 - p):
        for rate, share in ((0.05, 0.8), (0.012, 0.2)):
            capital = np.zeros(len(counts))
            for t, value in enumerate(tail, 1):
                capital += (reserve[t - 1] - reserve[t]) * share / 2 * prior / prior.sum()
                hits = rate * stats.uniform.pdf(value, 0, np.minimum(counts / t, 1))
                capital = (1 - rate) * capital + (capital * hits) @ after_a_hit
            total += capital.sum()
    return total


def test_the_bets_on_extremes_are_a_fair_game():
    p = np.random.default_rng(0).random((99, 1)) ** 3
    largest, before = Extremes.start(np.array([0.3])).after(p)
    assert largest[-1] == pytest.approx(0.3 * naive_extremes(p[:, 0])) and largest[-1] > 10
    # The hundredth row's payoff is constant between hundredths.
    payoffs = [before.after(np.array([[(at + 0.5) / 100]]))[0] for at in range(100)]
    assert np.mean(payoffs) == pytest.approx(largest[-1], rel=1e-12)


@pytest.mark.parametrize("kind", ["codes", "flag", "class"])
def test_rare_but_gross_changes_are_found(kind):
    checks, late = [], np.arange(1000) >= 500
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, rare = rng.normal(size=(1000, 3)), rng.random(1000) < np.where(late, 0.1, 0.01)
        if kind == "codes":
            X[late[:, None] & (rng.random(X.shape) < 0.05)] = -9999
        elif kind == "flag":
            X[:, 2] = rare
        checks.append(cs.drift_check(X, rare if kind == "class" else None, rng=seed))
    found = [check for check in checks if (check.alarm_at or 0) > 500]
    cause = {"codes": "had more of its lowest values", "flag": "column 2 ", "class": "the share of class"}[
        kind
    ]
    assert len(found) >= 18 and sum(cause in repr(check) for check in found) >= 14
    assert np.median([abs(check.change_at - 501) for check in found]) < 60
    with pytest.raises(ValueError, match="cannot do without them"):
        cs.without_rows(checks[0])


@pytest.mark.parametrize("classes", [1, 2])
def test_the_evidence_is_the_largest_weighted_martingale(classes):
    X, y = labelled("tied", 70, classes=classes)
    X[35:, 0] += 3 * (1 - 2 * y[35:])
    steps, d = cs.drift_check(X, y if classes > 1 else None, rng=0).steps, X.shape[1]
    tau = steps["tau"].to_numpy()

    def of_column(cells, rows, bets=naive_martingale):
        cells = cells[rows]
        p = [
            ((cells[:i] > c).sum() + tau[rows[i]] * (cells[: i + 1] == c).sum()) / (i + 1)
            for i, c in enumerate(cells)
        ]
        return bets(np.array(p))

    for n in (1, 20, 45, 70):
        found = [(1 / 2, naive_martingale(steps["p_value"][:n].to_numpy()))]
        if classes == 1:
            found += [(1 / 2 / d, of_column(cells, np.arange(n))) for cells in X.T]
        else:
            found += [(1 / 4 / (d + 2), of_column(cells, np.arange(n))) for cells in (*X.T, 1 - y, y)]
            found += [
                (1 / 8 / d, of_column(cells, np.flatnonzero(y[:n] == c))) for cells in X.T for c in (0, 1)
            ]
        terms = X.T if classes == 1 else (*X.T, 1 - y, y)
        found += [(1 / len(terms), of_column(cells, np.arange(n), naive_extremes)) for cells in terms]
        found = [(weight / 2, value) for weight, value in found]
        assert sum(weight for weight, _ in found) == pytest.approx(1)
        assert steps["martingale"][n - 1] == pytest.approx(max(weight * value for weight, value in found))


def test_copies_of_a_column_and_a_far_origin_raise_no_more_false_alarms():
    draws = np.random.default_rng(0).normal(size=(100, 150, 1)).repeat(4, axis=2) / 5 + 1.7e9
    alarms = sum(cs.drift_check(X, alpha=0.1, rng=seed).alarm_at is not None for seed, X in enumerate(draws))
    assert alarms <= 10


@pytest.mark.parametrize("seed", range(5))
def test_the_nile(seed):
    flow = nile.load_pandas().data.astype(int).set_index("year")
    check = cs.drift_check(flow, rng=seed)
    assert check.alarm_at <= 50 and (check.change_at, check.column, check.direction) == (29, "volume", "down")
    assert f"ALARM at {1870 + check.alarm_at} (t = {check.alarm_at})" in repr(check)
    assert "near 1899 (t = 29): column 'volume' went down" in repr(check)
    assert [line.get_xdata()[0] for line in check.plot().lines[-2:]] == [1899, 1870 + check.alarm_at]


@pytest.mark.parametrize("d", [1, 5])
@pytest.mark.parametrize("first", [20, 32, 40, 100])
def test_an_early_jump_is_found(first, d):
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(200, d))
        X[first - 1 :, -1] += 10
        check = cs.drift_check(X, rng=seed)
        assert first <= check.alarm_at <= (first + 15 if first >= 40 else 70)
        assert abs(check.change_at - first) <= 3 and (check.column, check.direction) == (d - 1, "up")


def changed_at_501(seed):
    rng, late = np.random.default_rng(seed), np.arange(900) >= 500
    a, b, y = rng.normal(size=900), rng.normal(size=900), rng.choice(["u", "v"], 900)
    kind = pd.Categorical(np.where(rng.random(900) < 0.05 + 0.5 * late, "new", rng.choice(list("pqr"), 900)))
    return {
        "column 'b' spread out": ({"a": a, "b": b * np.where(late, 3, 1)}, None),
        "column 'a' narrowed": ({"a": a * np.where(late, 0.2, 1), "b": b}, None),
        "the share of 'new' in column 'kind' went up": ({"a": a, "kind": kind}, None),
        "no one column stood out": ({"a": a, "b": np.where(late, -a, a) + b / 20}, None),
        "the share of class 'new' went up": ({"a": a}, kind),
        "column 'a' went up within class 'v'": ({"a": a + 1.5 * (late & (y == "v")), "b": b}, y),
    }


@pytest.mark.parametrize("cause", changed_at_501(0))
def test_the_cause_is_usually_named(cause):
    checks = [cs.drift_check(*changed_at_501(seed)[cause], rng=seed) for seed in range(12)]
    assert sum(cause in repr(check) and abs(check.change_at - 501) < 15 for check in checks) >= 8


def test_labels_that_swap_early_are_found():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = rng.normal(size=(200, 2)) + 4 * y[:, None]
    check = cs.drift_check(X, np.where(np.arange(200) < 40, y, 1 - y), rng=0)
    assert 40 < check.alarm_at < 100 and abs(check.change_at - 41) < 6


def test_gaps_are_stepped_over():
    days = pd.date_range("2024", periods=120)
    data = pd.Series(np.random.default_rng(0).normal(size=120) + 9 * (np.arange(120) >= 60), days)
    data.iloc[[3, 4, 61, 119]] = np.nan
    first = cs.drift_check(data[:62], nan_policy="omit", rng=0)
    check, clean = cs.drift_check(data[62:], state=first.state), cs.drift_check(data.dropna(), rng=0)
    steps = pd.concat([first.steps, check.steps])
    assert steps.index.equals(days) and steps["t"].tolist() == list(range(1, 121))
    pd.testing.assert_frame_equal(
        steps.dropna().drop(columns="t"), clean.steps.drop(columns="t"), check_freq=False
    )
    assert check.alarm_at == clean.alarm_at + 3 and "near 2024-03-01 (t = 61)" in repr(check)
    assert "4 incomplete rows left out" in repr(check)


@pytest.mark.parametrize("shape", ["continuous", "duplicates"])
@pytest.mark.parametrize("score", ["knn", "mean"])
def test_no_drift(shape, score):
    results = [
        cs.drift_check(labelled(shape, 250, seed=s)[0], alpha=0.2, score=score, rng=s) for s in range(60)
    ]
    p = np.array([result.p for result in results])
    assert stats.kstest(p.ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(p[:, 1:].ravel(), p[:, :-1].ravel())[0, 1]) < 3.5 / np.sqrt(p.size)
    assert sum(result.alarm_at is not None for result in results) <= stats.binom.ppf(0.999, 60, 0.2)


def test_changes_are_found():
    X, y = labelled("separated", 900)
    shifted, stuck = X.copy(), np.column_stack([X, 1e-9 * (np.arange(900) >= 600)])
    shifted[600:, 0] += 40
    flipped = np.append(y[:600], 1 - y[600:])
    for data, labels, score in (
        (shifted, None, "knn"),
        (shifted, None, "kde"),
        (X, flipped, "knn"),
        (stuck, None, "knn"),
    ):
        result = cs.drift_check(data, labels, score=score, rng=0)
        assert 600 < result.alarm_at < 700
        assert (result.steps["alarm"] == (result.steps["martingale"].cummax() >= 100)).all()
        assert f"ALARM at t = {result.alarm_at}" in repr(result)
    assert result.plot().lines[-1].get_xdata()[0] == result.alarm_at


@pytest.mark.parametrize(("score", "labels"), [("knn", True), ("knn", False), ("mean", False)])
def test_any_cut_gives_the_same_numbers(score, labels):
    X, y = labelled("tied", 400)
    X[250:] += 5
    options = {"score": score, "alpha": 0.05, "rng": 4, "classes": [0, 1] if labels else None}
    whole, state, parts = cs.drift_check(X, y if labels else None, **options), None, []
    for a, b in pairwise([0, 1, 31, 32, 33, 101, 101, 350, 400]):
        part = pickle.loads(
            pickle.dumps(cs.drift_check(X[a:b], y[a:b] if labels else None, state=state, **options))
        )
        state, options = part.state, {}
        parts.append(part.steps)
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole.steps, rtol=1e-9)
    assert part.alarm_at == whole.alarm_at is not None
    assert repr(part) == repr(whole)


def test_a_version_1_check_goes_on_from_the_wealth_that_it_had():
    result = pickle.loads((FOLDER / "v1" / "drift.pickle").read_bytes())
    evidence = result.state.evidence
    wealth = sum(held.martingale.sum() for held in (evidence.whole_rows, *evidence.columns))
    assert wealth == pytest.approx(result.steps["martingale"].iloc[-1]) and wealth != 1
    later = cs.drift_check(result.state.rows.X + np.array([50, 0]), state=result.state)
    assert (later.change_at, later.column, later.direction) == (41, "a", "up")


def test_a_function_of_points():
    X = labelled("continuous", 60)[0]
    written = cs.drift_check(
        X, score=lambda points: naive.knn_table(points, np.zeros(len(points)), 1)[:, 0], rng=0
    )
    assert written.steps.equals(cs.drift_check(X, rng=0).steps)


def test_bad_input():
    X, y = labelled("continuous", 40)
    state = cs.drift_check(X, alpha=0.05).state
    for options, message in [
        ({"y": y, "state": state}, "in every call"),
        ({"alpha": 0.01, "state": state}, "contradicts"),
        ({"state": cs.learn(X, y)}, "an earlier drift check"),
        ({"score": "forest"}, "needs labels"),
        ({"score": "kde", "y": y}, "for unlabelled points"),
        ({"score": lambda points: np.arange(len(points))}, "shuffled"),
        ({"scale": "all"}, "scale must be one of"),
    ]:
        with pytest.raises(ValueError, match=message):
            cs.drift_check(X, **options)


def test_a_trained_score_ranks_each_row_among_those_after_the_training(monkeypatch):
    monkeypatch.setattr(running, "_BLOCK", 70)
    X = labelled("tied", 300)[0]
    score = cs.scores.fitted(lambda pilot: lambda points: np.abs(points - pilot[0]).sum(axis=1))
    steps, scores = cs.drift_check(X, score=score, rng=0).steps, np.abs(X - X[0]).sum(axis=1)
    for t in range(300):
        pairs = [(value, None) for value in scores[min(t, 100) : t + 1]]
        assert steps["p_value"][t] == pytest.approx(naive.conformal_p(pairs, steps["tau"][t]))


DAYS = pd.Series(np.random.default_rng(0).normal(size=60), pd.date_range("2020", periods=60))


def test_rows_that_run_backwards_or_come_twice_are_refused():
    with pytest.raises(ValueError, match="oldest first"):
        cs.drift_check(DAYS[::-1])
    state = cs.drift_check(DAYS[:40]).state
    for again in (DAYS, DAYS[35:], DAYS[5:10]):
        with pytest.raises(ValueError, match="has reached 2020-02-09"):
            cs.drift_check(again, state=state)


def test_shuffled_and_late_rows_are_checked_in_the_order_given():
    for rows in (DAYS.sample(frac=1, random_state=0), DAYS.set_axis(DAYS.index[np.arange(60) // 7])):
        late = cs.drift_check(rows[40:], state=cs.drift_check(rows[:40], rng=0).state)
        np.testing.assert_allclose(late.martingale, cs.drift_check(rows.to_numpy(), rng=0).martingale[40:])


def test_a_stuck_reading_in_the_only_column_is_not_blamed_on_other_columns():
    check = cs.drift_check(np.append(np.random.default_rng(0).normal(size=200), np.zeros(30)), rng=0)
    assert 200 < check.alarm_at < 215 and "whole rows" not in repr(check)


def test_a_measured_response_is_not_taken_for_classes():
    with pytest.raises(ValueError, match="y holds measurements, not labels: 60 different"):
        cs.drift_check(DAYS, 2 * DAYS)
    assert cs.drift_check(DAYS, (DAYS > 0) + 0.5).state.rows.classes.tolist() == [0.5, 1.5]


def test_a_column_of_dates_names_the_rows():
    flow = nile.load_pandas().data["volume"]
    table = pd.DataFrame({"day": pd.date_range("2020", periods=100), "volume": flow})
    expected = cs.drift_check(table.set_index("day"), rng=0)
    assert cs.drift_check(table, rng=0).steps.equals(expected.steps)
    later = cs.drift_check(table[40:], state=cs.drift_check(table[:40], rng=0).state)
    assert repr(later) == repr(expected)
    with pytest.raises(ValueError, match="another order"):
        cs.drift_check(table, (flow > 900)[::-1])
