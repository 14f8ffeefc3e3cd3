"""The default score for labels: against textbook fits, counted across epochs, and on awkward tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

import confsets as cs
from confsets.scores.labels.auto import class_trees, kernel_choice
from confsets.scores.labels.auto import epochs as auto
from confsets.scores.labels.auto.discriminant import Discriminant
from tests import naive
from tests.labelled_samples import KINDS, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


@pytest.fixture
def early_epochs(monkeypatch):
    """Every kind of fit within 300 rows: several cells, and trees that are always kept."""
    for name, value in {
        "_MANY_ROWS": 256,
        "_SMALLEST_CELL": 40,
        "_CELL_STEPS": 1,
        "_LEAST_WEIGHT": -9,
    }.items():
        monkeypatch.setattr(auto, name, value)
    monkeypatch.setattr(class_trees, "_FEWEST_HELD_OUT", 8)
    monkeypatch.setattr(class_trees, "_MOST_TREES", 10)


def kernel_matrix(A, B, shape):
    a, b, c, r, s = shape
    squares = cdist(A, B, "sqeuclidean")
    return (
        1
        + a * np.exp(-r * cdist(A, B, "cityblock"))
        + b * np.exp(-s * squares)
        + c * np.exp(-8 * s * squares)
    )


def ridge_fit(rows, y, new, classes, shape, penalty):
    system = kernel_matrix(rows, rows, shape) + penalty * np.eye(len(rows))
    return kernel_matrix(new, rows, shape) @ np.linalg.solve(system, np.eye(classes)[y])


def left_out_fits(rows, y, classes, shape, penalty):
    others = ~np.eye(len(y), dtype=bool)
    return np.vstack([ridge_fit(rows[o], y[o], rows[~o], classes, shape, penalty) for o in others])


def margins(fits):
    return np.array([[10 - row[c] + np.delete(row, c).max() for c in range(len(row))] for row in fits])


def fit_of(X, y, start):
    return cs.scores.auto().fit(X, y, y.max() + 1, start, 0)


def test_epochs_begin_at_powers_of_two_and_halfway_between():
    history = np.array([0, 127, 128, 191, 192, 255, 256, 1535, 1536, 10**6])
    assert cs.scores.auto().epoch_start(history).tolist() == [
        0,
        0,
        128,
        128,
        192,
        192,
        256,
        1024,
        1536,
        786432,
    ]


@pytest.mark.parametrize("n", [60, 128, 1000, 5000, 10**6])
def test_a_pilot_leaves_each_class_the_rows_that_its_level_needs(n):
    counts, needed = np.array([n - 40, 25, 12, 3]), np.array([19, 9, 9, 9])
    ranked = counts - cs.scores.auto().pilot_sizes(counts, needed)
    assert (ranked >= np.minimum(counts, needed)).all()
    assert n < 128 or ranked.sum() < 0.75 * n


def test_the_tuned_error_and_its_gradient_are_the_textbooks():
    samples = [labelled("continuous", n, 3, 3, seed=n) for n in (17, 33)]
    logs = np.random.default_rng(0).normal(scale=0.5, size=8)

    def error(logs):
        kernel, weights = kernel_choice.kernel_at(logs)
        fits = [
            left_out_fits(X * weights, y, 3, kernel.shape, kernel.penalty) - np.eye(3)[y] for X, y in samples
        ]
        return np.square(np.vstack(fits)).sum()

    value, gradient = kernel_choice.left_out_error(samples, logs)
    assert value == pytest.approx(error(logs), rel=1e-10)
    differences = [(error(logs + step) - error(logs - step)) / 2e-5 for step in 1e-5 * np.eye(8)]
    np.testing.assert_allclose(gradient, differences, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tuned_score_equals_leave_one_out_refits(kind):
    X, y = labelled(kind, 70, 3, 4)
    fit = fit_of(X[:40], y[:40], 70)
    placed = fit.coordinates(X)
    expected = margins(
        left_out_fits(placed, y, 4, fit.shape, fit.penalty) + fit.discriminant.evidence(placed, 4)
    )
    np.testing.assert_allclose(fit.start(X, y, 4, 0).scores, expected, rtol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_each_cell_is_a_ridge_fit_and_a_row_scores_alike_in_any_batch(kind, early_epochs):
    X, y = labelled(kind, 360, 3, 3)
    model, penalty = fit_of(X[:300], y[:300], 300), fit_of(X[:300], y[:300], 0).penalty
    placed = model.coordinates(X)
    expected = model.tree_weight * model.trees.log_chances(model.coordinates.with_differences(X[300:]), 3)
    expected += model.discriminant.evidence(placed[300:], 3)
    for cells in model.partitions:
        cell = cells.partition.cells(placed)
        assert len(cells.starts) > 3
        for row in range(300, 360):
            mates = np.flatnonzero(cell[:300] == cell[row])[:40]
            fit = ridge_fit(placed[mates], y[mates], placed[[row]], 3, model.shape, penalty)[0]
            expected[row - 300] += fit / len(model.partitions)
    table = model.table(X[300:], 3)
    np.testing.assert_allclose(table, margins(expected), rtol=1e-10)
    np.testing.assert_array_equal(np.vstack([model.table(row[None], 3) for row in X[300:]]), table)


@pytest.mark.parametrize("kind", ["continuous", "repeated"])
def test_the_first_steps_equal_refits_in_each_augmented_samples_units(kind):
    def table(rows, labels, classes):
        coordinates = kernel_choice.KernelCoordinates.of(rows, kernel_choice.LEAST_CORRELATION)
        kernel = kernel_choice.starting_kernel(len(coordinates.columns), kernel_choice.START)
        return margins(left_out_fits(coordinates(rows), labels, classes, kernel.shape, kernel.penalty))

    X, y = labelled(kind, 16, 2, 3)
    expected = naive.stream_pvalues(X, y, 3, "conjugate", table=table, scale=None)
    np.testing.assert_allclose(cs.conjugate_predict_stream(X, y).pvalues, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("history", "by_class"),
    [(40, False), (127, True), (128, False), (192, True), (255, True), (256, False), (257, True)],
)
def test_each_ranked_row_as_the_candidate_has_its_own_rank(history, by_class, early_epochs):
    """On either side of each kind of change of epoch. With no ties, the ranks are a permutation."""
    rng = np.random.default_rng(history)
    X = rng.uniform(size=(history + 1, 2))
    y = (3 * X[:, 0] + rng.normal(scale=0.5, size=history + 1)).clip(0, 2).astype(int)
    options = {"alpha": 0.2, "by_class": by_class, "classes": range(3)}
    group = np.flatnonzero((y == y[-1]) | (not by_class))
    ranked = group[cs.learn(X[:-1], y[:-1], **options).epochs[0].pilot[y[-1] * by_class] :]
    classical, conjugate = [], []
    for row in ranked:
        order = np.arange(history + 1)
        order[[row, -1]] = history, row
        state = cs.learn(X[order[:-1]], y[order[:-1]], **options)
        classical.append(cs.conformal_predict_stream(X[[row]], state=state).p[0, y[row]])
        conjugate.append(cs.conjugate_predict_stream(X[[row]], state=state).p[0, y[row]])
    ranks = np.arange(1, len(ranked) + 1)
    assert len(ranked) >= 15
    np.testing.assert_allclose(np.sort(classical) * len(ranked), ranks)
    assert (np.sort(conjugate) * len(ranked) >= ranks - 1e-9).all()


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("kind", ["continuous", "rounded"])
def test_cuts_and_pickles_change_nothing(kind, by_class, early_epochs):
    X, y = labelled(kind, 420, 3, 3)
    options = {"by_class": by_class, "classes": range(3), "smooth": True, "rng": 1}
    whole, state = cs.conjugate_predict_stream(X, y, **options).p, None
    cuts = [0, 1, 127, 128, 129, 200, 255, 256, 300, 383, 385, 420]
    for turn, (start, stop) in enumerate(zip(cuts, cuts[1:], strict=False)):  # noqa: RUF007
        if turn % 4 == 0:
            state = cs.learn(X[start:stop], y[start:stop], state=state, **options)
            continue
        part = cs.conjugate_predict_stream(X[start:stop], y[start:stop], state=state)
        np.testing.assert_array_equal(part.p, whole[start:stop])
        state = pickle.loads(pickle.dumps(part.state)) if turn % 2 else part.state


@pytest.mark.parametrize("n", [40, 200, 300])
def test_later_tuning_cannot_change_a_saved_states_answers(n, early_epochs, monkeypatch):
    X, y = labelled("continuous", n + 20, 3, 2)

    def answers(state):
        return cs.conformal_predict_stream(X[n:], y[n:], state=state).p

    state = cs.learn(X[:n], y[:n])
    saved, before = pickle.dumps(state), answers(state)
    for module in (auto, kernel_choice):
        monkeypatch.setattr(module, "START", (0.5, 2.0, 0.5, 1.0, 5.0, 1.0))
    monkeypatch.setattr(kernel_choice, "_COLUMN_SCALE", 1.0)
    np.testing.assert_array_equal(answers(pickle.loads(saved)), before)
    assert not np.array_equal(answers(cs.learn(X[:n], y[:n])), before)


def test_units_constant_columns_and_threads_change_nothing(monkeypatch):
    X, y = labelled("continuous", 1700, 3, 3)
    other = np.column_stack([X * [1e-9, 1, 1e9] + [0, 1000, 0], np.full((1700, 2), 3.0)])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = cs.conjugate_predict_stream(X, y).pvalues
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    pd.testing.assert_frame_equal(cs.conjugate_predict_stream(other, y).pvalues, expected)


@pytest.mark.parametrize("n", [600, 3000])
def test_it_finds_an_interaction_among_idle_skewed_and_wild_columns(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 1000, 12))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0.3)
    X[:, 1::2] = np.exp(X[:, 1::2])
    X[rng.integers(n, size=8), rng.integers(2, size=8)] = -9999
    assert cs.classify(X[:n], y[:n], X[n:], by_class=False).summary["refusal_rate"][0] < 0.05


AWKWARD = {
    "constant": lambda rng, y: np.ones((len(y), 2)),
    "two points": lambda rng, y: (y == 0)[:, None] * 1.0,
    "huge": lambda rng, y: 1e300 * (rng.normal(size=(len(y), 2)) + y[:, None]),
    "tiny": lambda rng, y: 1e-300 * (rng.normal(size=(len(y), 2)) + y[:, None]),
    "wide": lambda rng, y: rng.normal(size=(len(y), 300)),
    "one row apart": lambda rng, y: np.eye(len(y), 1),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_tables_are_covered(kind, early_epochs):
    rng = np.random.default_rng(0)
    y = rng.choice(3, size=500, p=[0.6, 0.39, 0.01])
    result = cs.conjugate_predict_stream(AWKWARD[kind](rng, y), y, classes=range(4))
    assert np.isfinite(result.label_scores).all()
    assert result.summary["error_rate"][0] < 0.1 + 3 * np.sqrt(0.09 / 500)


@pytest.mark.filterwarnings("ignore:.*DOES NOT HOLD")
def test_a_pilot_of_one_class_and_a_class_added_later(early_epochs):
    X, y = labelled("continuous", 400, 2, 3)
    X[:, 0] += 9 * y
    X[:300, 0] -= 10.5 * y[:300]
    state = cs.learn(X[:300], np.zeros(300, int), classes=[0, 1])
    state = cs.conjugate_predict_stream(X[300:], y[300:], state=state, classes=[0, 1, 2]).state
    assert cs.conjugate_predict_stream(X[:5], state=state).steps["prediction"].tolist() == [0] * 5


def test_hundreds_of_classes():
    rng = np.random.default_rng(0)
    y = np.arange(2400) % 200
    X = 3 * rng.normal(size=(200, 12))[y] + rng.normal(size=(2400, 12))
    for n in (1000, 2200):
        result = cs.evaluate(cs.classify(X[:n], y[:n], X[2200:], by_class=False), y[2200:])
        assert result.summary[["error_rate", "refusal_rate"]].to_numpy().max() < 0.1


@pytest.mark.parametrize("d", [3, 50])
def test_the_discriminant_is_the_textbooks(d):
    X, y = labelled("continuous", 40, d, 3)
    X = X / X.std(axis=0)
    means = np.array([X[y == c].mean(axis=0) for c in range(3)])
    residuals = X - means[y]
    variance = np.square(residuals).mean() + 0.01 * means.var(axis=0).mean()
    covariance = (residuals.T @ residuals + d * variance * np.eye(d)) / 40
    distances = cdist(X, means, "mahalanobis", VI=np.linalg.inv(covariance))
    expected = log_softmax(np.log(np.bincount(y)) - distances**2 / 2, axis=1)
    np.testing.assert_allclose(Discriminant.of(X, y).evidence(X, 3), expected.clip(-30), atol=1e-9)


def test_a_batch_under_a_discriminant_equals_a_refit_for_each_row():
    """The discriminant joins the leave-one-out fits, whose changes are counted and not recomputed."""
    rng = np.random.default_rng(0)
    y = (np.arange(130) % 12 == 0).astype(int)
    X = rng.normal(size=(130, 2)) + 1.5 * y[:, None]
    result = cs.classify(X[:120], y[:120], X[120:], rule="conformal", by_class=False)
    state, (epoch,) = result.state, result.state.epochs
    assert epoch.fit.discriminant.weight > 0
    for row, label in np.ndindex(10, 2):
        labels = np.append(state.y, label)
        table = epoch.fit.start(np.vstack([state.X, X[120 + row]]), labels, 2, 0).scores
        scores = table[np.arange(121), labels][epoch.pilot[0] :]
        assert result.p[row, label] == pytest.approx((scores >= scores[-1]).mean())
