"""Data as people hold it gives the clean answer, or an error that names the cause."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import confsets as cs
from tests.labels.data import labelled

X, Y = labelled("tied", 140, classes=3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
predict = cs.conjugate_predict_stream


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "held",
    [
        X.tolist(),
        X.astype(int),
        X.astype(np.float32),
        np.ma.masked_array(X),
        read_only(X),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        FRAME.astype("Int64"),
        FRAME.astype("double[pyarrow]"),
        pl.from_pandas(FRAME),
        FRAME.set_axis(["a", "a", 7], axis=1),
        FRAME.set_axis(pd.MultiIndex.from_arrays([Y, Y])),
        FRAME.assign(constant=4.2),
        X * 1e300,
        X * 1e-300,
        X * [1e-3, 1, 1e5] + [7, -1e4, 0],
    ],
    ids=lambda held: type(held).__name__,
)
def test_features(held):
    assert (predict(held, Y).p == predict(X, Y).p).all()


@pytest.mark.parametrize(
    "rename",
    [
        lambda y: np.array([7, 3, 12])[y],
        lambda y: [["é", "b", "猫"][c] for c in y],
        lambda y: pd.Categorical.from_codes(y, ["z", "m", "a"]),
        lambda y: pd.Series(y, index=np.arange(len(y))[::-1], dtype="Int64"),
        lambda y: pl.Series([str(c) for c in y]),
        lambda y: pd.DataFrame({"label": y + 0.5}),
        lambda y: [["one", 2, 3.5][c] for c in y],
    ],
)
def test_any_naming_of_the_labels(rename):
    result = predict(X, rename(Y))
    names = np.ravel(np.array(rename(np.arange(3)), dtype=object)).tolist()
    assert (result.pvalues[names].to_numpy() == predict(X, Y).p).all()
    assert result.steps["label"].tolist() == [names[c] for c in Y]


def test_boolean_labels_and_an_absent_class():
    assert predict(X, Y > 0).pvalues.columns.tolist() == [False, True]
    assert (predict(X, Y > 0).p == predict(X, np.minimum(Y, 1)).p).all()
    seen = np.where(Y > 0, "a", "b")
    assert predict(X, seen, classes=["a", "b", "c"]).pvalues.columns.tolist() == ["a", "b", "c"]
    assert predict(X, pd.Categorical(seen, ["c", "b", "a"])).pvalues.columns.tolist() == ["c", "b", "a"]


def test_the_callers_index_is_kept_and_inputs_are_not_changed():
    series, labels = pd.Series(X[:, 0], index=np.arange(140)[::-1] * 10, copy=True), Y.copy()
    result = predict(series, labels, alpha=[0.1, 0.2])
    assert result.pvalues.index.equals(series.index)
    assert result.steps.index.equals(series.index.repeat(2))
    assert (result.p == predict(X[:, 0], Y).p).all()
    series[:], labels[:] = 0, 0
    assert (result.state.X[:, 0] == X[:, 0]).all()
    assert (result.labels == Y).all()


def test_boolean_and_categorical_columns():
    kinds = np.array(["u", "v", "w"])[np.abs(X[:, 1]).astype(int) % 3]
    frame = pd.DataFrame({"x": X[:, 0], "flag": X[:, 2] > 0, "kind": pd.Categorical(kinds)})
    expected = predict(pd.get_dummies(frame).to_numpy(float), Y).p
    assert (predict(frame, Y).p == expected).all()
    state, later = cs.learn(frame[:100], Y[:100]), frame[100:]
    reordered = later.assign(kind=pd.Categorical(later["kind"], ["w", "v", "u", "unused"]), extra="text")
    for rows in (reordered.iloc[:, ::-1], later.astype({"kind": str})):
        assert (predict(rows, Y[100:], state=state).p == expected[100:]).all()
    for row in (frame.iloc[100], frame.iloc[100].to_dict()):
        assert (predict(row, Y[100], state=state).p == expected[100]).all()
    with pytest.raises(ValueError, match=r"column 'kind', row 0 .*'x', which is not among the categories"):
        predict(later.assign(kind="x"), None, state=state)
    with pytest.raises(ValueError, match=r"column 'kind', row 0 .*is missing"):
        predict(later.assign(kind=None), None, state=state)


def test_degenerate_shapes():
    assert (predict(np.ones((140, 2)), Y, score="knn").p[20:] == 1).all()
    assert predict(np.random.default_rng(0).normal(size=(20, 300)), Y[:20]).p.shape == (20, 3)
    state = cs.learn(X, Y)
    assert predict(X[0], None, state=state).p.shape == (1, 3)
    for labels in (None, []):
        nothing = predict(X[:0], labels, state=state)
        assert nothing.steps.empty
        assert nothing.state.n == 140
        assert "0 " in repr(nothing)


def test_an_outlier_beyond_any_scale():
    rows = X * 1e-10
    rows[135] = 1e305
    assert cs.conformal_predict_stream(rows, Y, score="knn").p[135].max() == 1 / 104
    assert predict(rows, Y).steps["novel"][135]


def test_too_few_rows_for_the_level():
    with pytest.warns(cs.SmallSampleWarning, match="at least 19"):
        assert predict(
            [[99, 99, 99]], None, state=cs.learn(X[:18], Y[:18], classes=range(3)), alpha=0.05
        ).kept.all()
    with pytest.warns(cs.SmallSampleWarning, match="class 2 has"):
        cs.classify(X[:40], Y[:40], X[:1])
    with warnings.catch_warnings(action="error"):
        state = cs.learn(X[:19], Y[:19], classes=range(3), score="knn")
        assert not cs.conformal_predict_stream([[99, 99, 99]], None, state=state, alpha=0.05).kept.any()
        predict(X, Y, alpha=0.05)


def test_an_inferred_class_with_one_row():
    with pytest.warns(cs.ConfsetsWarning, match="class 9 has a single row"):
        predict(X, np.append(Y[1:], 9))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": FRAME.assign(b=np.where(np.arange(140) == 2, np.nan, 1))}, "X: column 'b', row 2 is missing"),
        ({"X": np.where(np.arange(140)[:, None] == 3, np.inf, X)}, "X: column 0, row 3 is infinite"),
        ({"X": FRAME.assign(b="1,5")}, "column 'b', row 0 holds the text '1,5'"),
        ({"X": FRAME.assign(b=pd.Timestamp("2020"))}, "column 'b', row 0 holds the Timestamp"),
        ({"X": X[:0], "y": []}, "X has no rows"),
        ({"X": X * 1e300, "scale": None, "score": "knn"}, "too extreme"),
        ({"X": X * 1e-300, "scale": None, "score": "knn"}, "too extreme"),
        ({"y": Y[1:]}, "y has 139 label.* X has 140"),
        ({"y": [*Y[1:], None]}, "row 139 is missing"),
        ({"y": np.eye(3)[Y]}, "one column of labels"),
        ({"y": np.zeros(140)}, "at least two classes"),
        ({"y": None}, "needs state="),
        ({"X": np.arange(2000), "y": np.arange(2000)}, "2,000 classes"),
        ({"X": np.arange(2000), "y": np.arange(2000) / 7}, "measurements, not labels"),
        ({"classes": [0, 1]}, "the label 2, which is not among the classes"),
        ({"classes": [0, 1, 2, 2]}, "each label once"),
        ({"alpha": 90}, "pass alpha=0.1"),
        ({"alpha": {0: 0.1, 1: 0.2, 2: 0.1}}, "needs by_class=True"),
        ({"alpha": {0: 0.1}, "by_class": True}, "a level for each of the classes"),
        ({"score": "kde"}, "'kde' is for unlabelled points"),
        ({"score": "svm"}, "score must be one of"),
        ({"score": "estimator"}, "needs arguments"),
        ({"score": cs.scores.knn(10**9)}, "k=1000000000 would take about .* GB of memory"),
        ({"score": lambda X, y: np.cumsum(np.abs(X), axis=0)}, "shuffled"),
        ({"score": lambda X, y: np.random.default_rng().random(X.shape)}, "shuffled"),
        ({"score": lambda X, y: X[:, 0]}, "must score each row and class"),
        ({"score": lambda X, y: X * np.nan}, "returned NaN"),
        ({"scale": True}, "scale must be one of"),
        ({"tau": 2}, "tau must hold numbers"),
        ({"state": "saved"}, "state must come from"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        predict(**{"X": X, "y": Y} | arguments)


def test_an_order_dependent_function_is_refused_one_row_at_a_time():
    state = cs.learn(X[:1], Y[:1], classes=range(3), score=lambda X, y: np.cumsum(np.abs(X), axis=0))
    with pytest.raises(ValueError, match="shuffled"):
        predict(X[1:2], Y[1:2], state=state)


def test_a_series_of_levels_indexed_by_the_classes_is_a_mapping():
    levels = {0: 0.1, 1: 0.3, 2: 0.2}
    expected = predict(X, Y, by_class=True, alpha=levels).class_summary
    for alpha in (pd.Series(levels), pd.Series([0.1, 0.3, 0.2]), pd.Series(levels).iloc[::-1]):
        assert predict(X, Y, by_class=True, alpha=alpha).class_summary.equals(expected)
    assert predict(X, Y, alpha=pd.Series([0.1, 0.3, 0.2])).summary["alpha"].tolist() == [0.1, 0.3, 0.2]


def test_rows_that_carry_names_are_matched_by_name():
    state, new = cs.learn(FRAME, Y), FRAME[:9][["c", "a", "b"]]
    expected = predict(FRAME[:9], None, state=state).p
    series = [row for _, row in new.iterrows()]
    for rows in (list(new.itertuples(index=False)), list(new.itertuples()), new.to_dict("records"), series):
        assert (predict(rows, None, state=state).p == expected).all()
        assert (np.vstack([predict(row, None, state=state).p for row in rows]) == expected).all()


def test_labels_that_differ_by_a_stray_space_are_refused():
    with pytest.raises(ValueError, match="'u' and 'u ' differ only by spaces"):
        cs.learn(range(4), ["u", "v", "u ", "v"])
