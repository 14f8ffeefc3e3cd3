"""Levels that follow a stream's errors: the bound on any sequence, forgetting, and late labels."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from tests.labels.data import RULES, labelled

predict = cs.conjugate_predict_stream


def flipping(n, every, seed=0):
    rng = np.random.default_rng(seed)
    side = rng.integers(2, size=n)
    return rng.normal(size=(n, 2)) + 3 * side[:, None], side ^ (np.arange(n) // every % 2)


def ever_stranger(n):
    """The model is surer of the wrong label at every row, so each row is the strangest so far."""
    y = np.arange(n) % 3 // 2
    wrong = np.linspace(0.6, 0.99, n)
    return np.column_stack([np.where(y, wrong, 1 - wrong), np.where(y, 1 - wrong, wrong)]), y


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_the_bound_holds_at_every_step_of_hostile_sequences(rule, by_class):
    cases = [(*ever_stranger(900), "probabilities"), *((*flipping(900, k), "knn") for k in (7, 60, 300))]
    for X, y, score in cases:
        result = RULES[rule](X, y, score=score, adapt=True, by_class=by_class, alpha=[0.05, 0.6, 0.06])
        for (alpha, _), steps in result.steps.groupby(["alpha", np.repeat(y * by_class, 3)]):
            assert (steps["error"].cumsum() <= alpha * np.arange(1, len(steps) + 1) + 11).all()
        assert (result.sets(0.05) >= result.sets(0.06)).all(axis=None)
        rates = result.class_summary if by_class else result.summary
        np.testing.assert_allclose(result.state.long_run["error_rate"], rates["error_rate"])
        np.testing.assert_allclose(result.state.long_run["bound"], rates["alpha"] + 11 / rates["n"])


def test_the_plain_stream_breaks_that_bound():
    with pytest.warns(cs.ConfsetsWarning, match="not exchangeable"):
        assert predict(*ever_stranger(900), score="probabilities").summary["error_rate"][0] > 0.9


@pytest.mark.parametrize(("batch", "lag"), [(1, 0), (5, 3), (40, 1)])
def test_an_adversary_who_sees_each_set_gains_only_the_delay(batch, lag):
    rng, waiting, errors = np.random.default_rng(0), [], []
    state = cs.learn(rng.random(50), rng.integers(2, size=50), score="probabilities", adapt=True, alpha=0.2)
    for _ in range(max(12, 150 // batch)):
        X = rng.random(batch)
        result = cs.conformal_predict_stream(X, state=state)
        waiting.append((X, result.sets().to_numpy().argmin(axis=1), result))  # a label left out, if any is
        if len(waiting) > lag:
            X, y, result = waiting.pop(0)
            errors += cs.evaluate(result, y).steps["error"].tolist()
            state = cs.learn(X, y, state=state, issued=result)
    n, delay = len(errors), batch * (lag + 1)
    slack = max(10, 0.4 * delay) + delay
    assert (np.cumsum(errors) <= 0.2 * np.arange(1, n + 1) + slack).all()
    assert sum(errors) > 0.2 * n
    found = state.long_run.loc[0, ["n", "error_rate", "bound"]].tolist()
    assert found == pytest.approx([n, np.mean(errors), 0.2 + slack / n])


def test_the_level_is_that_of_the_paper_with_a_cap():
    X, y = labelled("continuous", 500)
    X[:250, 0] += 20 * y[:250]  # so that the level first climbs to its cap
    result = predict(X, y, score="knn", adapt=True, alpha=0.25)
    level, levels = 0.25, []
    for p in result.p[np.arange(500), y]:
        levels.append(level)
        # Among under 50 rows, even the tie of a row with itself is a heavy one.
        error = p <= (min(level, 0.25) if len(levels) < 50 else level)
        level = min(level + 0.025 * (0.25 - error), 0.5)
    assert max(levels) == 0.5
    np.testing.assert_allclose(result.steps["level"], levels)
    assert (result.sets() == (result.p > np.array(levels)[:, None]))[50:].all(axis=None)


def test_it_recovers_from_flipped_labels_by_forgetting():
    X, y = flipping(2000, 1000)
    result = predict(X, y, adapt=True)
    steps, state = result.steps, result.state
    assert steps["error"][1000:1200].mean() <= 0.15
    assert steps["refused"][1500:].mean() <= 0.05
    assert not steps["forgotten"][:1001].any()
    assert 995 <= state.forgotten == steps["forgotten"][1030] <= 1005
    assert (X[state.forgotten :] == state.X).all()
    assert steps["t"].tolist() == list(range(1, 2001))
    assert f"first {state.forgotten:,} rows came before a change" in repr(result)
    assert "at most alpha + 11 / T" in repr(result)
    assert len(result.vectors()) <= state.n
    with pytest.raises(ValueError, match="since been forgotten"):
        result.vectors(900)
    marks = result.plot(kind="refusal").collections[0].get_segments()
    assert [mark[0, 0] for mark in marks] == [steps["forgotten"].argmax() + 1]


@pytest.mark.parametrize("options", [{}, {"by_class": True, "alpha": [0.1, 0.2], "smooth": True, "rng": 1}])
def test_any_cut_gives_the_same_numbers(options):
    X, y = flipping(500, 200)
    X, options = pd.DataFrame(X.round()), options | {"adapt": True, "classes": [0, 1], "score": "knn"}
    whole, state = predict(X, y, **options), None
    assert whole.steps["forgotten"].nunique() == 3
    for start, stop in pairwise([0, 1, 130, *range(200, 216), 405, 405, 500]):
        part = predict(X[start:stop], y[start:stop], state=state, **options)
        pd.testing.assert_frame_equal(part.steps, whole.steps.loc[start : stop - 1])
        state, options = pickle.loads(pickle.dumps(part.state)), {}


def test_a_label_that_comes_right_after_its_set_is_a_prompt_one():
    X, y = flipping(240, 200)
    whole = predict(X, y, adapt=True, score="knn")
    state = predict(X[:190], y[:190], adapt=True, score="knn").state
    for t in range(190, 240):
        result = predict(X[[t]], state=state)
        assert (result.kept[:, 0] == whole.kept[:, t]).all()
        state = cs.learn(X[[t]], y[[t]], state=state, issued=result)
    assert state.forgotten == whole.state.forgotten > 0
    assert state.long_run.equals(whole.state.long_run)


def test_late_batches_forget_once_and_recover():
    X, y = flipping(1200, 600)
    state, waiting = cs.learn(X[:200], y[:200], score="knn"), []
    for start in range(200, 1200, 20):
        rows = slice(start, start + 20)
        waiting.append((rows, predict(X[rows], state=state, adapt=True)))
        if len(waiting) > 2:
            rows, result = waiting.pop(0)
            labels = np.where(np.arange(20) % 4, y[rows], np.nan)
            state = cs.learn(X[rows], labels, state=state, issued=result)
    assert 495 <= state.forgotten <= 505  # 200 rows, and three quarters of the next 400
    assert state.long_run["n"][0] == 48 * 15
    assert state.long_run["error_rate"][0] <= state.long_run["bound"][0]


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
def test_a_set_does_not_answer_for_a_class_named_after_it():
    X, y = labelled("continuous", 150, classes=3)
    state = cs.learn(X[:100][y[:100] < 2], y[:100][y[:100] < 2], adapt=True, by_class=True, score="knn")
    issued = predict(X[100:], state=state)
    for result in (issued, cs.evaluate(issued, y[100:], classes=range(3))):
        later = cs.learn(X[100:], y[100:], state=state, issued=result, classes=range(3))
        assert later.long_run["n"].tolist() == [*np.bincount(y[100:])[:2], 0]
        assert later.n == state.n + 50


def test_without_issued_nothing_is_claimed():
    X, y = labelled("continuous", 120)
    state = predict(X[:100], y[:100], adapt=True, score="knn").state
    assert "No bound covers these sets" in repr(predict(X[100:], state=state))
    assert cs.learn(X[100:], y[100:], state=state).long_run.equals(state.long_run)


@pytest.mark.parametrize("shape", ["continuous", "separated", "tied", "duplicates"])
def test_exchangeable_rows_cost_little(shape):
    X, y = labelled(shape, 4000, classes=3)
    plain, adapting = (predict(X, y, adapt=flag, score="knn") for flag in (False, True))
    assert adapting.state.forgotten == 0
    assert ((adapting.summary - plain.summary).loc[0, ["error_rate", "refusal_rate"]] <= 0.02).all()


def test_large_late_batches_do_not_make_the_level_swing():
    rng = np.random.default_rng(0)
    p = rng.random(21_000)
    y, rates = rng.random(21_000) < p, []
    for adapt in (False, True):
        state, found = cs.learn(p[:1000], y[:1000], score="probabilities", adapt=adapt), []
        for X, labels in zip(p[1000:].reshape(20, -1), y[1000:].reshape(20, -1), strict=True):
            result = predict(X, state=state)
            state = cs.learn(X, labels, state=state, issued=result if adapt else None)
            found.append(cs.evaluate(result, labels).summary.loc[0, ["error_rate", "refusal_rate"]])
        rates.append(np.mean(found, axis=0))
    assert (rates[1] - rates[0] <= 0.02).all()


def test_a_high_level_does_not_cut_through_heavy_ties():
    rng = np.random.default_rng(0)
    said = rng.integers(2, size=3000)
    p, y = 0.15 + 0.7 * said, said ^ (rng.random(3000) < 0.15)
    plain, adapting = (predict(p, y, score="probabilities", adapt=flag) for flag in (False, True))
    assert adapting.steps["level"].max() == 0.2
    assert adapting.summary["error_rate"][0] <= plain.summary["error_rate"][0] < 0.02


def test_what_cannot_adapt_is_refused():
    X, y = labelled("continuous", 60)
    start = cs.learn(X[:40], y[:40], adapt=True, score="knn")
    issued = predict(X[40:], state=start)
    later = cs.learn(X[40:], y[40:], state=start, issued=issued)
    for message, rows, state, result in [
        ("needs state=", X[40:], None, issued),
        ("the rows that issued predicted", X[:39:-1], start, issued),
        ("already learnt", X[40:], start, predict(X[40:], y[40:], state=start)),
        ("this result has none", X[40:], start, cs.classify(X, y, X[40:], score="knn")),
        ("from this state", X[40:], start, predict(X[40:], state=later)),
        ("from this state", X[40:], cs.learn(X, y, adapt=True, alpha=0.2, score="knn"), issued),
    ]:
        with pytest.raises(ValueError, match=message):
            cs.learn(rows, y[40:], state=state, issued=result)
    with pytest.raises(ValueError, match="looks ahead"):
        predict(X, y, adapt=True, scale="all")
    with pytest.raises(ValueError, match="acceptance= gives none"):
        cs.conformal_predict_stream(X, y, adapt=True, acceptance=lambda vectors, alpha: 0)


def test_sets_issued_by_another_stream_are_refused():
    X, y = flipping(200, 1000)
    ours, shorter, longer = (
        cs.learn(X[a : a + n], y[a : a + n], adapt=True, score="knn") for a, n in ((0, 50), (60, 40), (0, 60))
    )
    for other in (shorter, longer):
        with pytest.raises(ValueError, match="from this state"):
            cs.learn(X[190:], y[190:], state=ours, issued=predict(X[190:], state=other))


@pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
@pytest.mark.parametrize("adapt", [False, True])
def test_a_stream_may_begin_with_an_incomplete_row(adapt):
    X, y = flipping(60, 1000)
    X[0, 1], options = np.nan, {"score": "knn", "nan_policy": "omit", "classes": [0, 1], "adapt": adapt}
    first = predict(X[:1], y[:1], **options)
    assert first.pvalues.isna().all(axis=None)
    rest = predict(X[1:], y[1:], state=first.state)
    np.testing.assert_array_equal(rest.pvalues, predict(X, y, **options).pvalues[1:])
    with pytest.raises(ValueError, match="X has no complete rows"):
        cs.classify(X[:1], y[:1], X[1:], nan_policy="omit", classes=[0, 1])
