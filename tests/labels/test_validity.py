"""The guarantee: exactly, by holding out each ranked row of a bag in turn, and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import confsets as cs
from tests.labels.data import KNN, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def held_out(predict, X, y, rows, **options):
    """The last step of the stream after each of `rows` has changed places with the last row."""
    for row in rows:
        order = np.arange(len(y))
        order[[row, -1]] = order[[-1, row]]
        state = cs.learn(X[order[:-1]], y[order[:-1]], classes=range(y.max() + 1), score="knn")
        yield predict(X[[row]], y[[row]], state=state, **options)


@pytest.mark.parametrize("shape", ["continuous", "tied", "heavy-tailed", "duplicates"])
@pytest.mark.parametrize(("n", "pilot"), [(10, 0), (41, 0), (128, 0), (129, 32), (257, 64)])
def test_at_most_alpha_of_a_bag_is_missed(shape, n, pilot):
    X, y = labelled(shape, n, classes=3, seed=n)
    levels = [0.05, 0.1, 0.3]
    results = held_out(KNN["conjugate"], X, y, range(pilot, n), alpha=levels)
    missed = sum(~result.kept[:, 0, result.labels[0]] for result in results)
    assert (missed <= np.floor(np.multiply(levels, n - pilot) + 1e-9)).all()


@pytest.mark.parametrize("shape", ["continuous", "tied", "duplicates"])
@pytest.mark.parametrize(
    ("n", "pilot", "by_class"), [(30, 0, False), (140, 32, False), (50, 0, True), (150, 32, True)]
)
def test_smoothed_classical_error_is_exactly_alpha(shape, n, pilot, by_class):
    X, y = labelled(shape, n, seed=n)
    rows = [row for row in range(pilot, n) if y[row] == y[-1] or not by_class]
    low, high = (
        np.array(
            [r.p[0, r.labels[0]] for r in held_out(KNN["conformal"], X, y, rows, tau=tau, by_class=by_class)]
        )
        for tau in (0, 1)
    )
    for alpha in (0.1, 0.37):
        assert np.clip((alpha - low) / (high - low), 0, 1).mean() == pytest.approx(alpha)


@pytest.mark.parametrize("n", [60, 200])
def test_each_class_keeps_its_own_level(n):
    X, y = labelled("tied", n, d=1)
    levels, pilot = {0: 0.3, 1: 0.1}, 32 * (n > 128)
    for label, alpha in levels.items():
        y[-1] = label
        rows = np.flatnonzero((y == label) & (np.arange(n) >= pilot))
        results = held_out(KNN["conjugate"], X, y, rows, alpha=levels, by_class=True)
        assert sum(not result.kept[0, 0, label] for result in results) <= alpha * len(rows)


def test_rare_categories_do_not_favour_earlier_rows():
    X, y = labelled("continuous", 30, d=1)
    kinds = pd.Categorical([f"rare {i}" if i % 2 else "common" for i in range(30)])
    frame = pd.DataFrame({"x": X[:, 0], "kind": kinds})
    p = [
        KNN["conformal"](frame[i : i + 1], y[[i]], state=cs.learn(frame.drop(i), np.delete(y, i)), tau=0.5)
        for i in range(30)
    ]
    assert np.mean([r.p[0, r.labels[0]] for r in p]) == pytest.approx(0.5)


@pytest.mark.parametrize("rule", KNN)
def test_the_first_pvalue_is_tau(rule):
    assert KNN[rule]([1.0], ["a"], classes=["a", "b"]).p.tolist() == [[1, 1]]
    assert KNN[rule]([1.0], ["a"], classes=["a", "b"], tau=0.25).p.tolist() == [[0.25, 0.25]]


@pytest.mark.parametrize("shape", ["continuous", "duplicates"])
def test_simulated_error_in_every_epoch(shape):
    errors = {rule: [] for rule in KNN}
    for seed in range(60):
        X, y = labelled(shape, 400, seed=seed)
        for rule, predict in KNN.items():
            errors[rule].append(predict(X, y, smooth=True, rng=seed).steps["error"])
    for epoch in (slice(0, 16), slice(16, 128), slice(128, 256), slice(256, 400)):
        classical, conjugate = (np.array(errors[rule])[:, epoch] for rule in ("conformal", "conjugate"))
        slack = 3.5 * np.sqrt(0.09 / classical.size)
        assert abs(classical.mean() - 0.1) < slack
        assert 0.05 < conjugate.mean() < 0.1 + slack


def test_by_class_protects_a_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(6000) < 0.08).astype(int)
    X = rng.normal(size=(6000, 2)) + 0.7 * y[:, None]
    overall, each = (KNN["conjugate"](X, y, by_class=flag).class_summary for flag in (False, True))
    assert overall["error_rate"][1] > 0.4
    slack = 3.5 * np.sqrt(0.09 / each["n"])
    assert (each["error_rate"] < 0.1 + slack).all()
    assert each["error_rate"][1] > 0.1 - slack[1]  # the common class is nearly always best, so it errs less


@pytest.mark.parametrize(
    ("n", "by_class", "rng"), [(49, False, None), (130, True, 3), (130, False, None), (260, True, None)]
)
def test_classify_covers_after_a_sorted_table(n, by_class, rng):
    errors = []
    for seed in range(60):
        X, y = labelled("continuous", n + 100, d=2, seed=seed)
        keys = [X[:n, 0], X[:n, 1], y[:n], np.abs(X[:n] / [1, 10]).sum(axis=1)]
        order = np.argsort((-1) ** seed * keys[seed // 2 % 4], kind="stable")
        result = cs.classify(X[order], y[order], X[n:], rule="conformal", by_class=by_class, rng=rng)
        errors.append(cs.evaluate(result, y[n:]).summary["error_rate"][0])
    assert 0.06 < np.mean(errors) < 0.1 + 3 * np.std(errors) / np.sqrt(60)


@pytest.mark.parametrize("rng", [None, 7])
@pytest.mark.parametrize("n", [40, 130, 200, 520])
def test_the_pilot_of_a_sorted_table_is_a_random_sample(n, rng):
    # Ranks are exact given a random pilot, so each place in the table must be as likely as any to lead.
    for key, sign in [(0, 1), (0, -1), (1, 1), (1, -1), ("label", 1), ("label", -1)]:
        firsts = []
        for seed in range(40):
            X, y = labelled("continuous", n, d=2, seed=seed)
            order = np.argsort(sign * (y if key == "label" else X[:, key]), kind="stable")
            learnt = cs.classify(X[order], y[order], X[:0], score="knn", rng=rng).state.X
            firsts += [np.flatnonzero(X[order, 0] == row[0])[0] / n for row in learnt[:4]]
        assert kstest(firsts, "uniform").pvalue > 1e-4
        assert len(set(firsts)) > min(n, 160) / 2


def test_a_class_keeps_the_rows_it_needs_from_the_pilot():
    X, y = labelled("continuous", 300)[0], (np.arange(300) % 25 == 24).astype(int)
    rare = np.flatnonzero(y)  # twelve rows, of which two are among the first 64
    options = {"by_class": True, "alpha": 1 / 12, "tau": 0.5}
    p = [result.p[0, 1] for result in held_out(KNN["conformal"], X, y, rare, **options)]
    assert np.mean(p) == pytest.approx(0.5)
    assert min(p) < 1 / 12
