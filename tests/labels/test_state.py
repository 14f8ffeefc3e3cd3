"""Streams in pieces: cuts, late labels, branches, saved states and concurrent callers."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

import confsets as cs
from tests.labels.data import RULES, SHAPES, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
predict = cs.conjugate_predict_stream


@given(
    st.sampled_from(SHAPES),
    st.sets(st.integers(1, 299) | st.sampled_from([127, 128, 129, 255, 256, 257]), max_size=6),
    st.sampled_from(list(RULES)),
    st.sampled_from([{}, {"by_class": True, "alpha": 0.03}, {"scale": None}, {"alpha": [0.005, 0.2]}]),
    st.sampled_from(["knn", "auto"]),
    st.randoms(),
)
@settings(max_examples=30)
def test_any_cut_gives_the_same_numbers(shape, cuts, rule, options, score, random):
    X, y = labelled(shape, 300, classes=3)
    X, options = pd.DataFrame(X), options | {"classes": range(3), "smooth": True, "rng": 5, "score": score}
    whole, state = RULES[rule](X, y, **options), None
    for start, stop in pairwise([0, *sorted(cuts), 300]):
        if random.random() < 0.3:
            state = cs.learn(X[start:stop], y[start:stop], state=state, **options)
        else:
            part = RULES[rule](X[start:stop], y[start:stop], state=state, **options)
            assert part.pvalues.equals(whole.pvalues[start:stop])
            pd.testing.assert_frame_equal(part.steps, whole.steps.loc[start : stop - 1])
            state = part.state
        state, options = pickle.loads(pickle.dumps(state)) if random.random() < 0.3 else state, {}


@pytest.mark.parametrize("shape", SHAPES)
def test_one_row_at_a_time_with_labels_after_predictions(shape):
    X, y = labelled(shape, 270, classes=3)
    whole = predict(X, y, smooth=True, rng=1)
    late = prompt = cs.learn(X[:240], y[:240], smooth=True, rng=1)
    for t in range(240, 270):
        assert (predict(X[[t]], None, state=late).p == whole.p[t]).all()
        late, result = cs.learn(X[[t]], y[[t]], state=late), predict(X[[t]], y[[t]], state=prompt)
        assert (result.p == whole.p[t]).all()
        prompt = result.state


@pytest.mark.filterwarnings("ignore:.*not exchangeable")
@pytest.mark.parametrize("t", [1, 2, 50, 128, 129, 260])
def test_no_prediction_depends_on_later_rows_or_its_own_label(t):
    X, y = labelled("continuous", 300)
    frame = pd.DataFrame(X).assign(kind=np.where(np.arange(300) % 3, "b", "c"))
    other, labels = frame.copy(), np.append(y[: t - 1], 1 - y[t - 1 :])
    other.loc[t:, [0, "kind"]] = [1e6, "a"]
    first, second, alone = (
        predict(rows.astype({"kind": "category"}), labels[: len(rows)], classes=[0, 1], by_class=True).p[:t]
        for rows, labels in ((frame, y), (other, labels), (frame[:t], y))
    )
    assert (first == second).all()
    assert (first == alone).all()


def test_a_state_can_be_continued_in_several_ways():
    X, y = labelled("continuous", 200)
    state = predict(X[:150], y[:150]).state
    one, two = predict(X[150:155], y[150:155], state=state), predict(X[155:160], y[155:160], state=state)
    for branch, rows in ((one, np.r_[:155, 160:200]), (two, np.r_[:150, 155:200])):
        assert (predict(X[160:], y[160:], state=branch.state).p == predict(X[rows], y[rows]).p[-40:]).all()
    assert state.n == 150


def _continued(state):
    X, y = labelled("continuous", 3000, seed=1)
    return predict(X[:600], y[:600], state=state).p, predict(X, None, state=state).p


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_forked_workers_agree():
    state = predict(*labelled("continuous", 3000)).state
    expected = _continued(state)
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(_continued, [state] * 3))
    with multiprocessing.get_context("fork").Pool(2) as workers:
        answers += workers.map_async(_continued, [state] * 2).get(120)
    np.testing.assert_equal(answers, [expected] * 5)


@pytest.mark.parametrize(
    "option",
    [
        {"alpha": 0.1},
        {"score": "knn"},
        {"scale": "online"},
        {"by_class": False},
        {"smooth": False},
        {"classes": [1, 2]},
        {"adapt": True},
    ],
)
def test_an_option_that_contradicts_the_state_is_an_error(option):
    X, y = labelled("continuous", 30)
    chosen = {"alpha": 0.2, "score": cs.scores.knn(3), "scale": None, "by_class": True, "smooth": True}
    state = predict(X, y, **chosen).state
    assert predict(X, y, state=state, classes=[0, 1], **chosen).state.n == 60
    with pytest.raises(ValueError, match=f"{next(iter(option))}.* contradicts the state"):
        predict(X, y, state=state, **option)


def test_options_left_open_by_learn_are_set_by_the_first_prediction():
    X, y = labelled("continuous", 200)
    state = cs.learn(X[:150], y[:150])
    for options in ({"alpha": 0.2}, {"score": cs.scores.knn(2)}, {"scale": None}, {"smooth": True, "rng": 3}):
        assert (predict(X[150:], y[150:], state=state, **options).p == predict(X, y, **options).p[150:]).all()


def test_scale_all_cannot_be_resumed():
    X, y = labelled("continuous", 30)
    with pytest.raises(ValueError, match="cannot be resumed"):
        predict(X, y, state=predict(X, y, scale="all").state)
    with pytest.raises(ValueError, match="cannot be used with learn"):
        cs.learn(X, y, scale="all")


def test_smoothing_is_fresh_unless_seeded():
    X, y = labelled("continuous", 30)
    assert (predict(X, y, smooth=True).tau != predict(X, y, smooth=True).tau).all()
    state = cs.learn(X, y, smooth=True)
    assert (predict(X, None, state=state).tau != predict(X, None, state=state).tau).all()
    assert (predict(X, None, state=state, rng=1).tau == predict(X, None, state=state, rng=1).tau).all()
    assert "tau" not in predict(X, y).steps


def test_one_tau_is_carried():
    X, y = labelled("tied", 60)
    assert (
        predict(X[30:], y[30:], state=predict(X[:30], y[:30], tau=0.5).state).p
        == predict(X, y, tau=0.5).p[30:]
    ).all()


def test_evaluate_changes_only_the_labels():
    X, y = labelled("continuous", 120)
    blind = predict(X[60:], None, state=cs.learn(X[:60], y[:60]))
    assert blind.steps[["label", "error"]].isna().all(axis=None)
    assert blind.summary["error_rate"].isna().all()
    scored = cs.evaluate(blind, y[60:])
    assert scored.pvalues.equals(blind.pvalues)
    assert scored.state.n == 60
    assert (scored.steps["error"] == (blind.p[np.arange(60), y[60:]] <= 0.1)).all()
    with pytest.raises(ValueError, match=r"y has 120 label.* the result has 60"):
        cs.evaluate(blind, y)


def test_results_are_saved_as_plain_values():
    X, y = labelled("tied", 150)
    frame = pd.DataFrame(
        {"x": X[:, 0], "kind": pd.Categorical(X[:, 1] > 0)}, index=[f"r{i}" for i in range(150)]
    )
    names = np.array(["né", "ja"])[y]
    for result in (
        predict(frame, names, alpha=[0.1, 0.2], smooth=True),
        cs.classify(frame, names, frame[:9]),
    ):
        saved = pickle.dumps(result)
        assert b"confsets.labels" not in saved
        assert b"confsets.scores" not in saved
        opened = pickle.loads(saved)
        assert opened.steps.equals(result.steps)
        assert repr(opened) == repr(result)
        assert opened.vectors().equals(result.vectors())


@pytest.mark.parametrize("labels_known", [True, False])
def test_options_given_after_learn_are_checked_against_the_rows_already_learnt(labels_known):
    def by_arrival(X, y):
        return np.arange(2.0 * len(X)).reshape(-1, 2) // 2

    X, y = labelled("continuous", 110)
    new = X[100:], y[100:] if labels_known else None
    with pytest.raises(ValueError, match="shuffled"):
        predict(*new, state=cs.learn(X[:100], y[:100]), score=by_arrival)
    with pytest.raises(ValueError, match="shuffled"):
        cs.learn(X[100:], y[100:], state=cs.learn(X[:100], y[:100]), score=by_arrival)
    with pytest.raises(ValueError, match="too extreme"):
        predict(*new, state=cs.learn(X[:100] * 1e300, y[:100]), scale=None, score="knn")


@pytest.mark.parametrize("score", [cs.scores.forest(10), cs.scores.estimator(GaussianNB(), folds=2)])
def test_an_rng_given_after_learn_seeds_the_score(score):
    X, y = labelled("continuous", 66)
    state = cs.learn(X[:60], y[:60], score=score)
    for rng in (None, 1, 2, None):
        seeded = cs.learn(X[:60], y[:60], score=score, rng=rng)
        expected = predict(X[60:], None, state=seeded)
        assert (predict(X[60:], None, state=state, rng=rng).label_scores == expected.label_scores).all()


def test_an_rng_given_after_learn_keeps_a_fit_that_draws_nothing(monkeypatch):
    X, y = labelled("continuous", 200)
    starts, start = [], cs.scores.knn.start
    monkeypatch.setattr(cs.scores.knn, "start", lambda *arguments: starts.append(1) or start(*arguments))
    state = cs.learn(X, y, smooth=True, score="knn")
    for rng in (1, 2):
        predict(X[:1], None, state=state, rng=rng)
    assert len(starts) == 1


@pytest.mark.parametrize("n", [300, 1700])
def test_a_saved_state_is_not_tuned_again_and_no_call_changes_it(n, monkeypatch):
    X, y = labelled("continuous", n + 20)
    states = [cs.learn(X[:n], y[:n]), cs.classify(X[:n], y[:n], X[:0]).state]
    expected, saved = [predict(X[n:], y[n:], state=state).p for state in states], pickle.dumps(states)
    monkeypatch.setattr(cs.scores.auto, "fit", None)
    monkeypatch.setattr(cs.scores.auto, "pilot_sizes", None)
    for state, p in zip(pickle.loads(saved), expected, strict=True):
        fields, record = dict(vars(state)), cs.to_record(state)
        assert (predict(X[n:], y[n:], state=state).p == p).all()
        assert vars(state).keys() == fields.keys()
        assert cs.to_record(state) == record


@pytest.mark.parametrize("adapt", [False, True])
def test_the_progress_bar_counts_every_row_once(adapt, capsys):
    rng = np.random.default_rng(0)
    predict(
        rng.random(20_000), rng.integers(2, size=20_000), score="probabilities", adapt=adapt, progress=True
    )
    assert "20000/20000" in capsys.readouterr().err.splitlines()[-1]


def test_futures_of_one_state_take_scales_from_their_own_pilots():
    X, y = labelled("continuous", 200)
    state = predict(X[:20], y[:20]).state
    for stretch in (1, [100, 1, 0.01]):
        rows = np.vstack([X[:20], X[20:] * stretch])
        assert (predict(rows[20:], y[20:], state=state).p == predict(rows, y).p[20:]).all()
