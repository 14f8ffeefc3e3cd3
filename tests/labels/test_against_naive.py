"""Every path of the engine gives the numbers of the paper's definitions."""

from fractions import Fraction

import numpy as np
import pytest

import confsets as cs
from confsets.scores.labels.knn import incremental
from tests import naive
from tests.labels.data import KNN, SHAPES, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", ["online", "all", None])
@pytest.mark.parametrize(("rule", "classes", "by_class"), [("conjugate", 3, False), ("conformal", 2, True)])
def test_pvalues(shape, scale, rule, classes, by_class):
    X, y = labelled(shape, 280, classes=classes)
    tau = np.random.default_rng(1).random(len(y))
    steps = [*range(24), *range(24, 280, 23), 127, 128, 129, 255, 256, 257]
    options = {"scale": scale, "by_class": by_class}
    expected = naive.stream_pvalues(X, y, classes, rule, tau=tau, steps=steps, **options)
    np.testing.assert_allclose(KNN[rule](X, y, tau=tau, **options).pvalues.iloc[steps], expected, rtol=1e-12)


@pytest.mark.parametrize("seed", range(24))
def test_any_k_with_rare_and_absent_classes(seed):
    k, classes, by_class = [1, 2, 9][seed % 3], 3 + seed % 4, seed % 5 == 0
    X, y = labelled(SHAPES[seed // 4], 45, d=1 + seed % 7, classes=classes - 1, seed=seed)
    options = {"scale": None, "by_class": by_class}
    result = KNN["conjugate"](X, y, score=cs.scores.knn(k), classes=range(classes), **options)
    expected = naive.stream_pvalues(
        X, y, classes, "conjugate", table=lambda *bag: naive.knn_table(*bag, k=k), **options
    )
    np.testing.assert_allclose(result.pvalues, expected, rtol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_long_stream_on_threads(shape, monkeypatch):
    X, y = labelled(shape, 1100, d=2)
    alone = KNN["conjugate"](X, y).pvalues
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(incremental, "_THREADED_BLOCK", 1)
    assert KNN["conjugate"](X, y).pvalues.equals(alone)
    steps = [700, 1023, 1024, 1099]
    np.testing.assert_allclose(alone.iloc[steps], naive.stream_pvalues(X, y, 2, "conjugate", steps=steps))


@pytest.mark.parametrize("size", [1e-140, 1e-30, 1e-20, 1e17, 1e25, 1e140])
def test_single_precision_screen_loses_no_neighbour(size):
    X, y = labelled("heavy-tailed", 150)
    X[::7] += 1e5  # near neighbours far from any centre
    expected = naive.stream_pvalues(X, y, 2, "conjugate", scale=None, steps=range(120, 150))
    np.testing.assert_allclose(KNN["conjugate"](X * size, y, scale=None).pvalues[120:], expected)


@pytest.mark.parametrize(
    ("alpha", "by_class"),
    [(Fraction(1, 125), False), (Fraction(1, 200), False), (Fraction(1, 40), True), (Fraction(1, 64), True)],
)
def test_pilots_shrink_or_wait(alpha, by_class):
    X, y = labelled("continuous", 290)
    steps = range(120, 290, 5)
    assert any(naive.pilot_rows(y[:t], alpha, by_class) != naive.pilot_rows(y[:t], 0.5, False) for t in steps)
    expected = naive.stream_pvalues(X, y, 2, "conformal", steps=steps, alpha=alpha, by_class=by_class)
    result = KNN["conformal"](X, y, alpha=[0.3, alpha], by_class=by_class)
    np.testing.assert_allclose(result.pvalues.iloc[steps], expected)


@pytest.mark.parametrize("shape", ["continuous", "tied", "duplicates"])
@pytest.mark.parametrize("rule", KNN)
def test_sets_are_the_papers_acceptance_sets(shape, rule):
    X, y = labelled(shape, 45)
    levels = [Fraction(1, 10), Fraction(1, 4)]
    for tau in (np.random.default_rng(2).random(45), np.ones(45)):
        result = KNN[rule](X, y, alpha=levels, tau=tau, scale="all")
        for t, label, level in np.ndindex(45, 2, 2):
            pairs, epsilon = naive.vectors(X, y, t, label, 2, scale="all"), levels[level]
            paper = naive.algorithm_2(
                naive.acceptance_codes(pairs, epsilon, rule == "conjugate"), epsilon, tau[t]
            )
            if result.kept[level, t, label] != paper:  # the paper also keeps p = alpha
                assert paper
                assert result.p[t, label] == float(epsilon)


@pytest.mark.parametrize("n", [3, 60, 200])
@pytest.mark.parametrize("shape", ["continuous", "tied"])
def test_rows_predicted_without_learning(n, shape):
    X, y = labelled(shape, n + 12, classes=3)
    result = KNN["conjugate"](X[n:], None, state=cs.learn(X[:n], y[:n], classes=range(3)))
    expected = [naive.stream_pvalues(np.vstack([X[:n], x]), y, 3, "conjugate", steps=[n])[0] for x in X[n:]]
    np.testing.assert_allclose(result.pvalues, expected)
    assert result.state.n == n
    assert (result.steps["t"] == n + 1).all()


@pytest.mark.parametrize("rule", KNN)
@pytest.mark.parametrize("by_class", [False, True])
def test_a_function_as_score(rule, by_class):
    X, y = labelled("tied", 150, classes=3)
    built_in = KNN[rule](X, y, by_class=by_class)
    written = KNN[rule](X, y, by_class=by_class, score=lambda X, y: naive.knn_table(X, y, 3))
    assert written.pvalues.equals(built_in.pvalues)
    assert written.steps.equals(built_in.steps)


def test_credibility_is_the_largest_classical_pvalue():
    X, y = labelled("continuous", 40)
    expected = naive.stream_pvalues(X, y, 2, "conformal").max(axis=1)
    np.testing.assert_allclose(KNN["conjugate"](X, y).steps["credibility"], expected)


@pytest.mark.parametrize("shape", ["continuous", "tied"])
@pytest.mark.parametrize("by_class", [False, True])
def test_many_classes_some_with_fewer_than_k_rows(shape, by_class):
    X, y = labelled(shape, 200, classes=20)
    steps, options = [15, 16, 17, 70, 127, 150, 199], {"by_class": by_class}
    expected = naive.stream_pvalues(X, y, 20, "conjugate", steps=steps, **options)
    result = KNN["conjugate"](X, y, classes=range(20), **options)
    np.testing.assert_allclose(result.pvalues.iloc[steps], expected, rtol=1e-12)


@pytest.mark.parametrize("rule", KNN)
def test_infinite_scores_of_either_sign_tie(rule):
    def table(X, y, classes=2):
        return np.array([-np.inf, -1, 2, np.inf])[(X[:, :classes] % 4).astype(int)]

    X, y = labelled("tied", 60)
    expected = naive.stream_pvalues(X, y, 2, rule, table=table, scale=None, tau=np.full(60, 0.3))
    np.testing.assert_allclose(KNN[rule](X, y, score=table, scale=None, tau=0.3).pvalues, expected)


@pytest.mark.parametrize("scale", ["online", "all"])
def test_columns_that_are_constant_for_a_while_or_for_ever(scale):
    X, y = labelled("continuous", 270, d=5)
    X[:, 1], X[:40, 2], X[:100, 3], X[:3] = 7, 0, 1, X[0]
    steps = [1, 2, 3, 39, 40, 41, 100, 127, 128, 255, 256, 269]
    expected = naive.stream_pvalues(X, y, 2, "conjugate", scale=scale, steps=steps)
    np.testing.assert_allclose(KNN["conjugate"](X, y, scale=scale).pvalues.iloc[steps], expected)

    def by_position(X, y):
        assert X.shape[1] == 5
        return X[:, 3:]

    KNN["conjugate"](X, y, scale=scale, score=by_position)
