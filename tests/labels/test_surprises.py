"""What the guarantee does not foresee: sorted streams, novel rows, new classes and labels that never came."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import confsets as cs
from tests.labels.data import RULES, SHAPES, labelled

predict = cs.conjugate_predict_stream


def test_a_stream_sorted_by_class_says_that_its_promise_fails():
    X, y = labelled("continuous", 208, d=8)
    order = np.argsort(y, kind="stable")
    with pytest.warns(cs.ConfsetsWarning, match="not exchangeable.*Shuffle"):
        result = predict(X[order], y[order])
    assert "DOES NOT HOLD" in repr(result)
    assert "at least" not in repr(result)
    with warnings.catch_warnings(action="error"):
        assert "at least 90%" in repr(predict(X, y))


def test_late_labels_can_contradict_the_promise_of_one_class():
    X, y = labelled("continuous", 900)
    result = cs.classify(X[:500], y[:500], X[500:] + 2 * X.std(axis=0) * (y[500:, None] == 0), score="knn")
    with pytest.warns(cs.ConfsetsWarning, match="rows of class 0 are errors"):
        assert "DOES NOT HOLD" in repr(cs.evaluate(result, y[500:]))


def test_chance_is_not_taken_for_a_contradiction():
    # The smoothed classical rule uses all of its allowance, and 30 rows give one state very uneven luck.
    options = {"score": "probabilities", "smooth": True, "alpha": [0.1, 0.3], "classes": [0, 1]}
    with warnings.catch_warnings(action="error"):
        for seed in range(100):
            rng = np.random.default_rng(seed)
            p, y = rng.random(1000), rng.integers(2, size=1000)
            cs.conformal_predict_stream(p, y, rng=seed, **options)
            order = np.argsort(p[30:]) + 30
            cs.evaluate(
                cs.classify(p[:30], y[:30], p[order], rule="conformal", rng=seed, **options), y[order]
            )


@pytest.mark.parametrize("rule", RULES)
def test_a_row_far_from_iris_is_novel(rule):
    X, y = load_iris(return_X_y=True)
    new = [[1e6] * 4, [5, 3.4, -9999, 0.2], X[0]]
    for options in ({"fitted": GaussianNB().fit(X[::2], y[::2])}, {}):
        result = cs.classify(X[1::2], y[1::2], new, rule=rule, **options)
        assert result.steps["novel"].tolist() == [True, True, False]
        assert result.steps["size"].tolist() == [3, 3, 1]
        assert result.sets().equals(result.pvalues > 0.1)
        assert "Novel rows, unlike all earlier ones and so given wider sets: 2" in repr(result)
    named = cs.classify(X, y, new, rule=rule, score="knn").steps
    assert named["novel"].tolist() == [True, True, False]
    assert named["size"][0] == (rule == "conjugate")


@pytest.mark.parametrize("shape", SHAPES)
def test_ordinary_rows_are_seldom_novel(shape):
    X, y = labelled(shape, 2000)
    X[5, 0] = -9999
    X[[1000, 1500]] = X[6:].max(axis=0) + 50 * np.ptp(X[6:], axis=0)
    novel = predict(X, y, score="knn").steps["novel"]
    assert novel[1000]
    assert not novel[1500]  # by then there is a row like it
    assert novel.mean() < (0.02 if shape == "heavy-tailed" else 0.002)


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
@pytest.mark.parametrize("options", [{}, {"by_class": True, "alpha": {0: 0.2, 1: 0.1}}, {"adapt": True}])
def test_a_class_that_first_appears_late(options):
    X, y = labelled("separated", 400, classes=3)
    early = np.flatnonzero(y[:200] < 2)
    state = predict(X[early], y[early], score="knn", **options).state
    with pytest.raises(ValueError, match="to add a class"):
        predict(X[200:], y[200:], state=state)
    with warnings.catch_warnings(action="ignore"):  # such rows are not exchangeable
        later = predict(X[200:], y[200:], state=state, classes=[2, 1, 0])
        blind = cs.evaluate(predict(X[200:], state=state), y[200:], classes=range(3))
        if not options.get("adapt"):
            named = options | ({"alpha": {0: 0.2, 1: 0.1, 2: 0.1}} if options else {})
            rows = np.r_[early, 200:400]
            assert (later.p == predict(X[rows], y[rows], score="knn", **named).p[-200:]).all()
    assert later.sets().columns.tolist() == [0, 1, 2]
    assert (later.steps["prediction"][100:] == y[300:]).all()
    assert blind.steps["error"][y[200:] == 2].all()
    assert predict(X[:1], state=later.state, classes=[2, 1, 0]).state.classes.tolist() == [0, 1, 2]
    assert len(state.classes) == 2


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_labels_that_have_only_partly_arrived(gap):
    X, y = labelled("continuous", 300)
    come = np.arange(300) % 3 > 0
    names = np.array(["no", "yes"], dtype=object)[y]
    partial = np.where(come, names, np.array(gap))
    state = cs.learn(X[:150], partial[:150], score="knn")
    assert (X[:150][come[:150]] == state.X).all()
    assert cs.learn(X[:2], [gap, gap], state=state).n == 100
    result = cs.evaluate(predict(X[150:], state=state), partial[150:])
    known = cs.evaluate(predict(X[150:][come[150:]], state=state), names[150:][come[150:]])
    assert result.steps["error"].isna().tolist() == (~come[150:]).tolist()
    assert result.class_summary.equals(known.class_summary)
    assert result.running["error_rate"].iloc[-1] == known.summary["error_rate"][0]
    assert cs.coverage_check(result).equals(cs.coverage_check(known))
    assert result.plot()[0].lines[0].get_ydata()[-1] == result.summary["error_rate"][0]
    assert "left out of the errors: 50" in repr(result)


@pytest.mark.parametrize("fitted", [None, lambda rows: 1 / (1 + np.exp(0.4 - np.asarray(rows["a"])))])
def test_incomplete_rows_are_left_out_and_get_missing_answers(fitted):
    X, y = labelled("continuous", 200)
    X, y = pd.DataFrame(X, np.arange(200) * 3, ["a", "b", "c"]), y.astype(float)
    X.iloc[[4, 151, 190], 1], y[9] = np.nan, np.nan
    complete = X.notna().all(axis=1).to_numpy() & ~np.isnan(y)
    options, old, new = {"alpha": [0.1, 0.2], "fitted": fitted}, complete[:150], complete[150:]
    wider = X[150:].assign(unused=np.nan)
    for found, expected in [
        (predict(X, y, nan_policy="omit", **options), predict(X[complete], y[complete], **options)),
        (
            cs.evaluate(
                cs.classify(X[:150], y[:150], wider, nan_policy="omit", **options),
                y[150:],
            ),
            cs.evaluate(cs.classify(X[:150][old], y[:150][old], X[150:][new], **options), y[150:][new]),
        ),
    ]:
        assert found.pvalues.dropna().equals(expected.pvalues)
        assert found.sets(0.1).loc[190 * 3].isna().all()
        assert found.steps.loc[190 * 3, "alpha"].tolist() == [0.1, 0.2]
        assert found.steps["size"].dropna().tolist() == expected.steps["size"].tolist()
        assert found.summary.equals(expected.summary)
        assert found.vectors().equals(expected.vectors())
        assert "4 incomplete rows left out" in repr(found)


def test_a_state_carries_its_nan_policy_until_told_otherwise():
    X, y = labelled("continuous", 100)
    X[[3, 90], 0] = np.nan
    state = cs.learn(X[:80], y[:80], nan_policy="omit", adapt=True)
    assert predict(X[90], state=state).pvalues.isna().all(axis=None)
    issued = predict(X[80:], state=state, tau=np.ones(20))
    assert cs.learn(X[80:], [None, *y[81:]], state=state, issued=issued).long_run["n"][0] == 18
    with pytest.raises(ValueError, match="row 10 is missing"):
        predict(X[80:], state=state, nan_policy="raise")


def test_every_class_with_too_few_rows_is_named_with_the_way_out():
    X, y = labelled("continuous", 200)
    y[:8] = [2, 2, 3, 3, 3, 4, 4, 4]
    with pytest.warns(
        cs.SmallSampleWarning, match="class 2 has 2, class 3 has 3, class 4 has 3.*by_class=False"
    ):
        cs.classify(X, y, X[:5])


def test_labels_in_another_order_than_the_rows_are_refused():
    X, y = labelled("continuous", 60)
    X, y = pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(y)
    result = cs.classify(X, y, X)
    assert "3 columns (a, b, c)" in repr(result)
    for call in (
        *RULES.values(),
        cs.learn,
        lambda X, y: cs.classify(X, y, X),
        lambda X, y: cs.evaluate(result, y),
    ):
        with pytest.raises(ValueError, match="in another order"):
            call(X, y.sort_values())
