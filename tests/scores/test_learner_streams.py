"""forest, ridge and estimator through the public functions."""

import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import confsets as cs
from tests import naive
from tests.labelled_samples import KINDS, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")

RULES = {"conjugate": cs.conjugate_predict_stream, "conformal": cs.conformal_predict_stream}
SCORES = {
    "forest": cs.scores.forest(trees=12),
    "ridge": cs.scores.ridge(),
    "estimator": cs.scores.estimator(DecisionTreeClassifier(max_features=1, max_depth=3), folds=2),
}
every_score = pytest.mark.parametrize("name", SCORES)
compiled_scores = pytest.mark.parametrize("name", ["forest", "ridge"])


def refitted(score, X, y, rule, steps, **options):
    """P-values from the textbook rule, with the score fitted afresh for each step and label."""
    options |= {} if score.needs_scaling else {"scale": None}

    def table(rows, labels, classes):
        return score.start(np.array(rows, order="C"), labels, classes, 0).scores

    return naive.stream_pvalues(X, y, 3, rule, steps=steps, table=table, tau=np.full(len(y), 0.25), **options)


def sparse(n):
    """Columns that start to vary at different times, some in the middle of a block."""
    X, y = labelled("rounded", n, 6, 3)
    for column, first in enumerate([0, 2, 40, 41, 64, n]):
        X[:first, column] = 7
    return X, y


@compiled_scores
@pytest.mark.parametrize("kind", [*KINDS[:4], "sparse"])
@pytest.mark.parametrize(
    ("rule", "options"),
    [("conjugate", {"scale": None}), ("conformal", {"scale": "all"}), ("conjugate", {"by_class": True})],
)
def test_a_stream_equals_refits(name, kind, rule, options):
    X, y = sparse(200) if kind == "sparse" else labelled(kind, 200, 3, 3)
    steps = [*range(8), 40, 41, 42, 63, 64, 65, *range(70, 200, 13), 199]
    ours = RULES[rule](X, y, score=SCORES[name], tau=0.25, **options).pvalues.to_numpy()
    np.testing.assert_allclose(ours[steps], refitted(SCORES[name], X, y, rule, steps, **options), rtol=1e-12)


@pytest.mark.parametrize("score", [SCORES["forest"], SCORES["ridge"], cs.scores.knn(3)], ids=repr)
@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_stream_of_many_classes_equals_refits(score, kind):
    X, y = labelled(kind, 150, 5, 14)
    steps, tau = [0, 1, 5, *range(20, 150, 16)], np.full(150, 0.25)

    def table(rows, labels, classes):
        return score.start(np.array(rows, order="C"), labels, classes, 0).scores

    ours = cs.conjugate_predict_stream(X, y, score=score, scale=None, tau=tau, classes=range(15)).p
    expected = naive.stream_pvalues(X, y, 15, "conjugate", steps=steps, table=table, tau=tau, scale=None)
    np.testing.assert_allclose(ours[steps], expected, rtol=1e-12)


@pytest.mark.parametrize("kind", ["continuous", "repeated"])
def test_an_estimator_stream_equals_refits(kind):
    X, y = labelled(kind, 20, 2, 3)
    ours = cs.conjugate_predict_stream(X, y, score=SCORES["estimator"], tau=0.25).pvalues
    np.testing.assert_allclose(ours, refitted(SCORES["estimator"], X, y, "conjugate", None), rtol=1e-12)


@compiled_scores
@pytest.mark.parametrize("held", [30, 64])
def test_rows_that_are_not_learnt_are_each_a_last_step(name, held):
    X, y = sparse(110)
    X[80:90] = X[:10]
    options = {"score": SCORES[name], "scale": None, "tau": 0.25}
    state = cs.learn(X[:held], y[:held], score=SCORES[name], scale=None)
    ours = cs.conjugate_predict_stream(X[held:], None, state=state, **options).pvalues.to_numpy()
    for row in range(held, 110, 3):
        rows = [*range(held), row]
        (expected,) = refitted(SCORES[name], X[rows], y[rows], "conjugate", [held], scale=None)
        np.testing.assert_allclose(ours[row - held], expected, rtol=1e-12)


@every_score
@pytest.mark.parametrize("kind", ["continuous", "repeated"])
def test_cuts_and_pickles_change_nothing(name, kind):
    cuts = [0, 1, 2, 9, 10, 20] if name == "estimator" else [0, 1, 2, 63, 64, 130, 131, 135, 190, 257, 300]
    X, y = labelled(kind, cuts[-1], 3, 3)
    options = {"score": SCORES[name], "classes": [0, 1, 2], "smooth": True, "rng": 4}
    whole, state = cs.conjugate_predict_stream(X, y, **options).pvalues.to_numpy(), None
    for turn, (start, stop) in enumerate(zip(cuts, cuts[1:], strict=False)):  # noqa: RUF007
        if turn % 4 == 3:
            state = cs.learn(X[start:stop], y[start:stop], state=state)
            continue
        if state is not None:  # a branch that is dropped must leave no trace
            cs.conjugate_predict_stream(-X[:3], y[:3], state=state)
        part = cs.conjugate_predict_stream(X[start:stop], y[start:stop], state=state, **options)
        np.testing.assert_array_equal(part.pvalues, whole[start:stop])
        state = pickle.loads(pickle.dumps(part.state)) if turn % 3 == 1 else part.state


@every_score
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", ["continuous", "rounded", "repeated"])
def test_held_out_rows_are_missed_no_more_than_the_level_allows(name, rule, kind):
    n = 14 if name == "estimator" else 31
    X, y = labelled(kind, n, 2, 2, seed=1)
    rng, p = np.random.default_rng(0), []
    for row in range(n):
        others = rng.permutation(np.delete(np.arange(n), row))
        state = cs.learn(X[others], y[others], score=SCORES[name], classes=[0, 1])
        p.append(RULES[rule](X[[row]], None, state=state).pvalues.iloc[0, y[row]])
    for alpha in (Fraction(k, 20) for k in range(1, 20)):
        assert sum(value <= alpha for value in p) <= math.floor(alpha * n)
    assert min(p) < 0.5
    if name == "ridge" and (rule, kind) == ("conformal", "continuous"):
        np.testing.assert_allclose(sorted(p), np.arange(1, n + 1) / n)


def test_duplicates_are_not_out_of_bag_together():
    y = np.random.default_rng(0).integers(2, size=100)
    steps = cs.conjugate_predict_stream(y[:, None], y, score="forest").steps.tail(70)
    assert steps["decision"].tolist() == y[-70:].tolist()


@compiled_scores
def test_names_of_labels_change_nothing(name):
    X, y = labelled("rounded", 90, 2, 3)
    plain = cs.conjugate_predict_stream(X, y, score=SCORES[name]).pvalues
    for names in ([7, 3, 12], ["c", "a", "b"]):
        renamed = cs.conjugate_predict_stream(X, np.array(names)[y], score=SCORES[name]).pvalues
        np.testing.assert_array_equal(renamed[names], plain)


def test_ridge_ignores_units_and_constant_columns():
    X, y = labelled("continuous", 200, 3, 2)
    other = np.column_stack([X * [1e-9, 1, 1e9] + [0, 1000, 0], np.full((200, 4), 3.0)])
    pd.testing.assert_frame_equal(
        *(cs.conjugate_predict_stream(rows, y, score="ridge").pvalues for rows in (X, other))
    )


def test_a_class_absent_so_far_has_its_column():
    X, y = labelled("continuous", 16, 2, 2)
    for score in [*SCORES.values(), cs.scores.estimator(KNeighborsClassifier(), folds=2)]:
        p = cs.conjugate_predict_stream(X, y, score=score, classes=[0, 1, 2]).pvalues
        assert p.shape == (16, 3)
        assert p[2].iloc[-1] < 1


@pytest.mark.parametrize(
    ("score", "limit"), [("ridge", 10_000), ("forest", 1_000_000), (cs.scores.forest(trees=10**7), 10)]
)
def test_rows_past_the_limit_are_refused(score, limit):
    with pytest.raises(ValueError, match=f"at most {limit:,} rows"):
        cs.learn(np.zeros(limit + 1), np.arange(limit + 1) % 2, score=score)


def p_values(name):
    return cs.conjugate_predict_stream(
        *labelled("continuous", 400, 3, 2), score=SCORES[name]
    ).pvalues.to_numpy()


@compiled_scores
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_give_the_same_answers(name):
    expected = p_values(name)
    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(p_values, [name] * 2))
    with multiprocessing.get_context("fork").Pool(1) as workers:
        answers.append(workers.apply_async(p_values, [name]).get(60))
    for answer in answers:
        np.testing.assert_array_equal(answer, expected)
