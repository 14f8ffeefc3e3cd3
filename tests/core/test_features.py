"""Features and labels are read alike, whether a call brings one row or many."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from confsets.core.classes import classes_of, label_codes, read_labels
from confsets.core.features import read_features

SIZES = [1, 600]


def mixed(n):
    columns = {
        "x": [0.5, -2.0, 3.0],
        "kind": pd.Categorical(["c", "a", "c"], ["c", "b", "a"]),
        "flag": [True, False, True],
        "count": pd.array([4, 5, 6], dtype="Int64"),
        "grade": pd.Categorical([7, 7, 2**60 + 1], [2**60, 2**60 + 1, 7]),
    }
    return pd.DataFrame(columns).iloc[np.arange(n) % 3]


@pytest.mark.parametrize("n", [0, 3, 600])
def test_later_rows_are_encoded_like_the_first(n):
    first, _, encoding = read_features(mixed(3))
    expected = [[0.5, 1, 0, 0, 1, 4, 0, 0, 1], [-2, 0, 0, 1, 0, 5, 0, 0, 1], [3, 1, 0, 0, 1, 6, 0, 1, 0]]
    assert first.tolist() == expected
    frame = mixed(n)
    for held in (frame, frame.iloc[:, ::-1], frame.astype(object)):
        rows, index = encoding.encode(held, "X")
        assert np.array_equal(rows, first[np.arange(n) % 3])
        assert index.equals(frame.index)
    assert frame.equals(mixed(n))


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("x", "1.5", "the text"),
        ("x", pd.Timestamp("2020-01-01"), "the Timestamp"),
        ("x", pd.Timedelta(1), "the Timedelta"),
        ("x", np.inf, "infinite"),
        ("count", pd.NA, "missing"),
        ("kind", None, "missing"),
        ("kind", "z", "not among the categories"),
    ],
)
def test_a_bad_cell_is_named(n, column, cell, cause):
    for columns in ([column], list(mixed(1))):
        encoding = read_features(mixed(3)[columns])[2]
        with pytest.raises(ValueError, match=f"column '{column}', row 0.*{cause}"):
            encoding.encode(mixed(n).assign(**{column: cell})[columns], "X")


def test_more_categories_than_memory_holds():
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(500_000))})
    with pytest.raises(ValueError, match=r"500,000 categories of column 'id'.*GB of memory"):
        read_features(frame)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("dtype", [int, float, bool, object, "Int64", "category"])
def test_labels_match_by_equality(n, dtype):
    values = np.arange(1, n + 1) % 2
    labels = pd.Series(values).astype(dtype)
    for held in (labels, labels.to_numpy()):
        assert np.array_equal(label_codes(read_labels(held, n), pd.Index([1, 0])), 1 - values)
        with pytest.raises(ValueError, match="row 0 has the label"):
            label_codes(read_labels(held, n), pd.Index([0, 2]))


@pytest.mark.parametrize("levels", [["1", "2", "1,2"], ["500", "1,000", "2,000"], ["#N/A", "1.5", "2.5"]])
def test_categories_may_have_any_names(levels):
    assert (
        read_features(pd.DataFrame({"k": pd.Categorical(levels, levels)}))[0].tolist() == np.eye(3).tolist()
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_arrow_dictionaries_are_categories(ordered):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "k": pd.Categorical(["z", "a", "z"], ["z", "q", "a"], ordered)})
    arrow = pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype)
    expected = read_features(frame)[0]
    rows, _, encoding = read_features(arrow)
    assert np.array_equal(rows, expected) and np.array_equal(encoding.encode(arrow, "X")[0], expected)
    assert classes_of(read_labels(arrow["k"], 3)).tolist() == ["z", "q", "a"]
    assert isinstance(arrow["k"].dtype, pd.ArrowDtype)
