"""The drift check: its p-values, its martingale and its alarms."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import confsets as cs
from confsets.conformal import running
from confsets.stream.martingale import NO_CAPITAL, bet
from tests import naive
from tests.stream.data import labelled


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
    assert bet(np.empty(0), 0, NO_CAPITAL)[0].size == 0
    values, capital = bet(np.array([0.02, 0.4, 0.01, 0.97]), 0, NO_CAPITAL)
    for done, before, held in ((0, 1, NO_CAPITAL), (4, values[-1], capital)):
        mean = integrate.quad(lambda p, done=done, held=held: bet(np.array([p]), done, held)[0][0], 0, 1)[0]
        assert mean == pytest.approx(before, rel=1e-6)
    assert np.isfinite(bet(np.zeros(5000), 0, NO_CAPITAL)[0]).all()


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
