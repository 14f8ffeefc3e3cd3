"""A model trained elsewhere, as `fitted=` or through its probabilities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import confsets as cs
from confsets.labels import ranks
from tests.labels.data import RULES, labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")
NAMES = np.array(["ant", "bee", "cat"])
X, CODES = labelled("tied", 700, classes=3)
Y = NAMES[CODES]
MODEL = GaussianNB().fit(X[400:], Y[400:])
P = MODEL.predict_proba(X)
OLD, NEW = slice(300), slice(300, 400)


def textbook(earlier, labels, row, rule, by_class):
    """Split conformal p-values, straight from the probabilities."""
    found = []
    for c in range(len(row)):
        table, y = np.vstack([earlier, row]), np.append(labels, c)
        own = table[np.arange(len(y)), y]
        contested = own <= np.where(np.arange(len(row)) == y[:, None], -1, table).max(axis=1)
        pool = (y == c) | (not by_class)
        counted = pool & (own <= own[-1]) & (contested | (rule == "conformal"))
        found.append(counted.sum() / pool.sum() if contested[-1] or rule == "conformal" else 1)
    return found


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_every_row_calibrates(rule, by_class):
    options = {"by_class": by_class, "alpha": [0.1, 0.3]}
    result = cs.classify(X[OLD], Y[OLD], X[NEW], fitted=MODEL, rule=rule, **options)
    expected = [textbook(P[OLD], CODES[OLD], row, rule, by_class) for row in P[NEW]]
    np.testing.assert_allclose(result.pvalues, expected)
    given = cs.classify(P[OLD], Y[OLD], P[NEW], score="probabilities", rule=rule, **options)
    assert given.steps.equals(result.steps)
    stream = RULES[rule](P[OLD], Y[OLD], score="probabilities", **options)
    expected = [textbook(P[:t], CODES[:t], P[t], rule, by_class) for t in range(300)]
    np.testing.assert_allclose(stream.pvalues, expected)


def test_a_state_carries_the_model_through_any_cut():
    whole = cs.conjugate_predict_stream(X[:400], Y[:400], fitted=MODEL)
    state = pickle.loads(pickle.dumps(cs.learn(X[OLD], Y[OLD], fitted=MODEL)))
    later = cs.conjugate_predict_stream(X[NEW], Y[NEW], state=state)
    assert (later.p == whole.p[NEW]).all()
    assert later.vectors().equals(whole.vectors())
    assert cs.conjugate_predict_stream(X[:0], state=state).steps.empty
    assert "the fitted GaussianNB" in repr(later)
    assert "trained on other rows" in repr(later)


@pytest.mark.parametrize("by_class", [False, True])
def test_short_calls_agree_whichever_rows_are_already_sorted(by_class, monkeypatch):
    monkeypatch.setattr(ranks, "_MOST_UNSORTED", 20)
    options = {"score": "probabilities", "by_class": by_class, "classes": NAMES}
    whole, state = cs.conjugate_predict_stream(P[OLD], Y[OLD], **options), None
    for start in range(0, 294, 7):
        part = cs.conjugate_predict_stream(P[start:][:7], Y[start:][:7], state=state, **options)
        assert (part.p == whole.p[start:][:7]).all()
        state = part.state


def test_columns_are_matched_to_classes_by_name():
    expected = cs.classify(P[OLD], Y[OLD], P[NEW], score="probabilities").pvalues
    for prefix in ("", "p_", ".pred_"):
        frame = pd.DataFrame(P, columns=np.char.add(prefix, NAMES)).iloc[:, [2, 0, 1]]
        found = cs.classify(frame[OLD], Y[OLD], frame[NEW].iloc[:, ::-1], score="probabilities").pvalues
        assert found.columns.tolist() == ["cat", "ant", "bee"]
        assert (found[NAMES].to_numpy() == expected.to_numpy()).all()
    backwards = cs.classify(P[OLD, ::-1], Y[OLD], P[NEW, ::-1], score="probabilities", classes=NAMES[::-1])
    assert backwards.pvalues[NAMES].equals(expected)


def test_columns_follow_the_model_whatever_labels_are_present():
    rows = np.flatnonzero(Y[OLD] != "ant")
    result = cs.classify(X[rows], pd.Categorical(Y[rows], ["cat", "bee"]), X[NEW], fitted=MODEL)
    assert result.sets().columns.tolist() == NAMES.tolist()
    assert result.sets()["ant"].all()  # no row says how often it is missed
    unknown = cs.classify(X[OLD], [*Y[:280], *["dog"] * 20], X[NEW], fitted=MODEL, classes=["dog", *NAMES])
    assert unknown.sets().columns.tolist() == [*NAMES, "dog"]
    assert unknown.sets()["dog"].all()


def test_any_kind_of_model():
    expected = cs.classify(X[OLD], Y[OLD], X[NEW], fitted=MODEL).pvalues
    frozen = FrozenEstimator(MODEL)
    kinds = [{"fitted": MODEL.predict_proba}, {"fitted": frozen}, {"score": frozen}]
    for kind in [*kinds, {"score": cs.scores.estimator(frozen)}]:
        assert cs.classify(X[OLD], Y[OLD], X[NEW], **kind).pvalues.equals(expected)
    for y in (Y, Y == "ant"):
        margins = RidgeClassifier().fit(X[400:], y[400:])
        steps = cs.classify(X[OLD], y[OLD], X[NEW], fitted=margins, by_class=False).steps
        assert steps["prediction"].tolist() == margins.predict(X[NEW]).tolist()
    both = np.column_stack([1 - P[:, 0], P[:, 0]])
    one, two = (cs.classify(p[OLD], Y[OLD] == "ant", p[NEW], score="probabilities") for p in (P[:, 0], both))
    assert one.pvalues.equals(two.pvalues)


def test_later_frames_reach_the_model_in_the_first_ones_columns():
    frame, options = (
        pd.DataFrame(X, columns=["a", "b", "c"]),
        {"fitted": lambda rows: MODEL.predict_proba(rows.to_numpy())},
    )
    expected = cs.classify(frame[OLD], Y[OLD], frame[NEW], **options).p
    for new in (frame[NEW].iloc[:, ::-1], frame[NEW].assign(note="text"), frame.iloc[300, ::-1]):
        result = cs.classify(frame[OLD], Y[OLD], new, **options)
        assert (result.p == expected[: len(result.p)]).all()


def test_an_array_with_gaps_reaches_the_users_functions_as_an_array():
    rows = np.where(np.isin(np.arange(700), [3, 301])[:, None], np.nan, X)
    options = {"fitted": lambda X: MODEL.predict_proba(X[:, :3]), "weights": lambda X: np.exp(X[:, 0] / 9)}
    found = cs.classify(rows[OLD], Y[OLD], rows[NEW], nan_policy="omit", **options)
    old, new = np.delete(np.arange(300), 3), np.delete(np.arange(300, 400), 1)
    assert (found.p == cs.classify(X[old], Y[old], X[new], **options).p).all()
    assert found.running.index.tolist() == (new - 300).tolist()


def test_the_model_gets_text_gaps_and_sparse_rows_as_they_are():
    words = [f"{'red ' * int(a > 0)}{'big ' * int(b > 0)}thing" for a, b in X[:, :2]]
    frame = pd.DataFrame(
        {"word": words, "x": np.where(np.arange(700) % 7, X[:, 2], np.nan)}, np.arange(700) * 2
    )
    mixed = make_column_transformer((OneHotEncoder(), ["word"]), (SimpleImputer(), ["x"]))
    for rows, model in [
        (frame, make_pipeline(mixed, LogisticRegression(max_iter=500))),
        (words, make_pipeline(CountVectorizer(), MultinomialNB())),
        (sparse.csr_array(np.abs(X)), MultinomialNB()),
    ]:
        chances = model.fit(rows[400:], Y[400:]).predict_proba(rows)
        expected = cs.classify(chances[OLD], Y[OLD], chances[NEW], score="probabilities")
        result = cs.classify(rows[OLD], Y[OLD], rows[NEW], fitted=model)
        np.testing.assert_allclose(result.p, expected.p)
        assert result.index.equals(frame.index[NEW] if rows is frame else pd.RangeIndex(100))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[OLD]}, "X: column 0, row .* not a probability"),
        ({"X_new": P[NEW] * 100}, "X_new: .* not a probability"),
        ({"X": P[OLD, :2], "X_new": P[NEW, :2]}, "probabilities for 2 classes"),
        ({"X": pd.DataFrame(P[OLD], columns=["ant", "bee", "cow"])}, "no column for the class 'cat'"),
        ({"fitted": MODEL}, "score= or fitted=, not both"),
    ],
)
def test_bad_probabilities(arguments, message):
    with pytest.raises(ValueError, match=message):
        cs.classify(**{"X": P[OLD], "y": Y[OLD], "X_new": P[NEW], "score": "probabilities"} | arguments)


@pytest.mark.parametrize(
    ("fitted", "y", "message"),
    [
        (GaussianNB(), Y, "not fitted"),
        ("forest", Y, "fitted must be a trained classifier"),
        (lambda rows: P[:5], Y, "5 row.* for the 300 of X"),
        (MODEL.predict, Y, "fitted's answer for X: .* not a number"),
        (MODEL, CODES, "not among the classes"),
    ],
)
def test_bad_models(fitted, y, message):
    with pytest.raises(ValueError, match=message):
        cs.classify(X[OLD], y[OLD], X[NEW], fitted=fitted)


def test_a_stream_of_features_cannot_become_one_of_probabilities():
    state = cs.learn(P[OLD], Y[OLD])
    with pytest.raises(ValueError, match="in the first call"):
        cs.conjugate_predict_stream(P[NEW], state=state, score="probabilities")
    with pytest.raises(ValueError, match="when a stream starts"):
        cs.conjugate_predict_stream(P[NEW], state=state, fitted=MODEL)


@pytest.mark.parametrize("spelling", ["{}_prob", "P({})", "Pr({} | x)"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_columns_find_their_classes_whatever_the_case_and_punctuation(spelling, case):
    table = pd.DataFrame(P, columns=[spelling.format(case(name)) for name in NAMES]).iloc[:, ::-1]
    named, plain = (cs.classify(p[OLD], Y[OLD], p[NEW], score="probabilities") for p in (table, P))
    np.testing.assert_array_equal(named.pvalues[NAMES], plain.pvalues)


@pytest.mark.parametrize(
    ("column", "of"),
    [("ant", "ant"), ("p_ant", "ant"), ("P(Ant)", "ant"), ("rest", "rest"), ("not_ant", "rest")],
)
def test_a_single_column_is_the_probability_of_the_class_it_names(column, of):
    y, both = np.where(Y == "ant", "ant", "rest"), pd.DataFrame({"ant": P[:, 0], "rest": 1 - P[:, 0]})
    single = both[of].rename(column)
    named, plain = (cs.classify(p[OLD], y[OLD], p[NEW], score="probabilities") for p in (single, both))
    np.testing.assert_array_equal(named.sets()[["ant", "rest"]], plain.sets())


def test_a_model_is_not_asked_about_no_rows():
    with pytest.raises(ValueError, match="X has no complete rows"):
        cs.learn(pd.DataFrame(X[:1] * np.nan), Y[:1], fitted=MODEL, nan_policy="omit")
