"""`classify` for repeated measures of subjects, and under a known shift."""

import pickle

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from tests.labels.data import RULES, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def patients(seed, subjects, most=25):
    """Each subject's rows are nearly copies, and those with more rows are easier."""
    rng = np.random.default_rng(seed)
    sizes, y = rng.integers(1, most + 1, subjects), rng.integers(2, size=subjects)
    centres = rng.normal(size=(subjects, 3)) + (y * sizes / most)[:, None]
    who = np.repeat(np.arange(subjects), sizes)
    return centres[who] + 0.05 * rng.normal(size=(len(who), 3)), y[who], who


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_weighted_pvalues_are_the_textbook_ones(rule, by_class):
    rng = np.random.default_rng(0)
    P, y, who = rng.dirichlet([1, 1, 1], 90).round(1), rng.integers(3, size=80), rng.integers(30, size=80)
    options = {"score": "probabilities", "rule": rule, "by_class": by_class}
    for design, weights in [
        ({"subjects": who}, np.append(1 / np.bincount(who)[who], np.ones(10))),
        ({"weights": lambda P: 0.1 + P[:, 0]}, 0.1 + P[:, 0]),
    ]:
        result = cs.classify(P[:80], y, P[80:], **options, **design)
        for new, c in np.ndindex(10, 3):
            rows, labels = np.append(np.arange(80), 80 + new), np.append(y, c)
            own, w = P[rows, labels], weights[rows] * ((labels == c) | (not by_class))
            counted = (own <= np.where(np.eye(3)[labels], -1, P[rows]).max(axis=1)) | (rule == "conformal")
            expected = w[counted & (own <= own[-1])].sum() / w.sum() if counted[-1] else 1
            assert result.p[new, c] == pytest.approx(expected)
    plain = cs.classify(P[:80], y, P[80:], **options)
    for design in ({"subjects": np.arange(80)}, {"weights": lambda P: np.full(len(P), 0.3)}):
        assert cs.classify(P[:80], y, P[80:], **options, **design).steps.equals(plain.steps)


@pytest.mark.parametrize("options", [{}, {"score": "knn"}, {"score": cs.scores.forest(10)}])
def test_ranked_rows_do_not_shape_the_score(options):
    X, y, who = patients(0, 40, most=6)
    result = cs.classify(X, y, X, subjects=who, by_class=False, **options)
    pilot = np.isin(X[:, 0], result.state.X[: result.state.weighting.pilot, 0])
    assert len(set(who[pilot])) == 20
    assert not set(who[pilot]) & set(who[~pilot])
    # Asked about as new rows, the ranked ones get the very scores that they are ranked by.
    calibration = result.state.weighting.groups[0][0]
    np.testing.assert_allclose(np.sort(result.label_scores[~pilot, y[~pilot]]), calibration.scores)
    reseeded = cs.conjugate_predict_stream(X, state=pickle.loads(pickle.dumps(result.state)), rng=1)
    np.testing.assert_allclose(reseeded.label_scores, result.label_scores)


@pytest.mark.filterwarnings("ignore:.*not exchangeable")
def test_new_subjects_are_covered_where_the_plain_call_fails():
    errors = []
    for seed in range(20):
        (X, y, who), (X_new, y_new, new) = patients(seed, 60), patients(seed + 100, 100)
        one_each = np.unique(new, return_index=True)[1]
        results = (cs.classify(X, y, X_new[one_each], score="knn", subjects=keys) for keys in (None, who))
        errors.append([cs.evaluate(result, y_new[one_each]).summary["error_rate"][0] for result in results])
    plain, by_subject = np.mean(errors, axis=0)
    assert plain > 0.25
    assert 0.03 < by_subject < 0.1 + 3 * np.std(errors, axis=0)[1] / np.sqrt(20)


def test_a_saved_state_goes_on_predicting_but_cannot_learn():
    X, y, who = patients(0, 60)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(patient=[f"p{at}" for at in who])
    for rows, design, words in [
        (frame, {"subjects": "patient"}, "a row of a new subject, ranked among 30.0 subjects"),
        (frame[["a", "b", "c"]], {"weights": tilt}, "weights to be the true ratio"),
    ]:
        result = pickle.loads(pickle.dumps(cs.classify(rows, y, rows[:9], **design)))
        assert cs.conjugate_predict_stream(frame[:9], state=result.state).steps.equals(result.steps)
        assert words in repr(result)
        assert result.summary["n_effective"][0] < len(y) / 2
        with pytest.raises(ValueError, match="only predicts"):
            cs.learn(rows, y, state=result.state)


def tilt(rows):
    return np.exp(rows["a"] / 2)


def test_rows_without_a_subject_can_be_omitted():
    X, y, who = patients(0, 60)
    known = np.arange(len(y)) % 50 > 0
    keys = np.where(known, who, np.nan)
    with pytest.raises(ValueError, match=r"subjects: .* is missing"):
        cs.classify(X, y, X[:9], subjects=keys)
    expected = cs.classify(X[known], y[known], X[:9], subjects=who[known])
    assert (cs.classify(X, y, X[:9], subjects=keys, nan_policy="omit").p == expected.p).all()


def test_what_cannot_be_weighted_is_refused():
    X, y = labelled("continuous", 60)
    for options, message in [
        ({"subjects": np.arange(60), "weights": tilt}, "cannot be combined"),
        ({"subjects": np.arange(60), "scale": "all"}, "only pilot rows"),
        ({"subjects": np.arange(6)}, "subjects has 6"),
        ({"weights": np.ones(60)}, "weights must be a function"),
        ({"weights": lambda rows: rows[:, 0]}, "not negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            cs.classify(X, y, X, **options)
    with pytest.warns(cs.SmallSampleWarning, match="9 subjects outside the pilot"):
        assert cs.classify(X, y, X, subjects=np.arange(60) // 10).kept.all()


def test_few_effective_rows_are_not_said_to_fill_the_sets_of_light_rows():
    X, y = labelled("tied", 200)
    with pytest.warns(cs.SmallSampleWarning, match="a set may have to hold"):
        result = cs.classify(X, y, X, score="knn", weights=lambda X: np.exp(20 * X[:, 1]))
    assert not result.sets().all(axis=None)
