"""Incomplete rows are left out, counted, and given missing answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import confsets as cs
from confsets.core.features import read_features
from confsets.core.gaps import find_gaps
from confsets.core.inputs import read_table

X = pd.DataFrame({"a": [1, np.nan, 3, 4, 5], "b": [6.0, 7, 8, 9, 10]}, index=list("uuvwx"))
Y = ["p", "q", "p", None, "q"]


@pytest.mark.parametrize(
    "data",
    [
        X,
        X.astype("Int64"),
        X.to_numpy(),
        X.astype(object).where(X.notna(), None).to_numpy().tolist(),
        np.ma.masked_equal(X.fillna(-9).to_numpy(int), -9),
        pl.from_pandas(X),
    ],
)
def test_a_gap_in_any_argument_drops_the_row(data):
    gaps = find_gaps("omit", X=data, y=Y, by=None)
    table = read_table(gaps.drop(data), "X")
    assert table.values.tolist() == [[1, 6], [3, 8], [5, 10]] and gaps.count == 2
    assert table.index.tolist() == (list("uvx") if isinstance(data, pd.DataFrame) else [0, 2, 4])
    assert table.named == hasattr(data, "columns")
    assert gaps.drop(Y).tolist() == ["p", "p", "q"] and gaps.drop(None) is None


def test_answers_go_back_to_their_rows():
    gaps = find_gaps("omit", X=X, y=Y)
    answers = gaps.restore(
        pd.DataFrame({"p": [0.1, 0.2, 0.3], "inside": [True, False, True], "k": [1, 2, 3]})
    )
    assert answers.index.equals(X.index) and answers.dtypes.tolist() == [float, "boolean", "Int64"]
    assert answers.isna().all(axis=1).tolist() == [False, True, False, True, False]
    assert answers.dropna()["k"].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(gaps.restore(np.arange(3)), [0, np.nan, 1, np.nan, 2])
    assert find_gaps("omit", X=X[2:]).restore(pd.Series([True] * 3)).dtype == "boolean"


def test_the_default_changes_nothing():
    gaps, answers = find_gaps("raise", X=X, y=Y), pd.Series([True])
    assert gaps.drop(X) is X and gaps.restore(answers) is answers and gaps.count == 0


@pytest.mark.parametrize("read", [read_table, read_features])
def test_errors_count_the_callers_rows(read):
    for data, message in (
        (X.replace(9, np.inf), r"column 'b', row 3 \(index 'w'\) is infinite"),
        (X.replace(9, np.inf).to_numpy(), "column 1, row 3 is infinite"),
        (X.assign(b=np.nan), "X has no complete rows"),
    ):
        with pytest.raises(ValueError, match=message):
            read(find_gaps("omit", X=data).drop(data), "X")


def test_later_checks_count_the_callers_rows_too():
    values = [1, np.nan, 2, -1, 3]
    with pytest.raises(ValueError, match="row 3 is -1, outside bounds"):
        cs.kde_prediction_set(values, bounds=(0, None), nan_policy="omit")
    with pytest.raises(ValueError, match="row 3 is -1, outside bounds"):
        cs.regression_set(range(5), values, bounds=(0, None), nan_policy="omit")
    with pytest.raises(ValueError, match="row 3 has the label 'c'"):
        cs.learn(values, list("abaca"), classes=["a", "b"], nan_policy="omit")


@pytest.mark.parametrize(
    ("policy", "y", "message"),
    [
        ("propagate", Y, "nan_policy must be one of 'raise', 'omit'"),
        ("omit", Y[1:], r"y has 4 value\(s\) but X has 5"),
        ("omit", X["b"][::-1], "another order"),
        ("raise", X["b"][::-1], "another order"),
    ],
)
def test_refused(policy, y, message):
    with pytest.raises(ValueError, match=message):
        find_gaps(policy, X=X, y=y)
