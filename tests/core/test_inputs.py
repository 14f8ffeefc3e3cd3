"""Data as people hold it gives the clean answer, or an error that names the cause."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from confsets.core.frames import as_frame
from confsets.core.inputs import check_paired, counting_from, read_new, read_table
from confsets.core.wording import columns_text, intervals_text

CLEAN = np.array([[1.0, 4], [2, 5], [3, 7]])
FRAME = pd.DataFrame(CLEAN, columns=["a", "b"])


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.tolist(),
        CLEAN.astype(np.uint8),
        CLEAN.astype(np.float32),
        CLEAN.astype(">f8"),
        CLEAN.astype(object),
        np.asfortranarray(CLEAN),
        np.broadcast_to(CLEAN, CLEAN.shape),
        CLEAN.repeat(2, axis=0)[::2],
        np.ma.masked_array(CLEAN),
        FRAME.to_records(index=False),
        FRAME.astype("Int64"),
        FRAME.astype("float64[pyarrow]"),
        FRAME.map(Decimal),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        pl.from_pandas(FRAME).lazy(),
        FRAME.set_axis(["a", "a"], axis=1),
        FRAME.set_axis(pd.MultiIndex.from_tuples([(1, 2), (1, 2), (3, 4)])),
        pl.from_pandas(FRAME),
        pa.table(FRAME),
    ],
)
def test_every_container_gives_the_same_plain_array(data):
    table = read_table(data, "data")
    for values in (table.values, read_new(data, table).values):
        np.testing.assert_array_equal(values, CLEAN)
        assert values.dtype == float and values.flags.c_contiguous and values.flags.writeable


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, np.nan, 4], "data: column 0, row 2 is missing"),
        ([1, None], "row 1 is missing"),
        (
            pd.Series([1, pd.NA], dtype="Int64", index=[7, 8], name="x"),
            r"column 'x', row 1 \(index 8\) is missing",
        ),
        (np.ma.masked_array([1, 2], [False, True]), "row 1 is missing"),
        ([np.ma.masked_array([1, -999], [False, True])], "column 1, row 0 is missing"),
        (pl.DataFrame({"x": [1, None]}), "column 'x', row 1 is missing"),
        ([[1, 2], [3, np.inf]], "column 1, row 1 is infinite"),
        (pd.read_csv(io.StringIO("x;y\n1;2\n2;1,5"), sep=";"), "column 'y', row 1 holds the text '1,5'"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=2)}), "column 'day', row 0 holds the Timestamp"),
        (pd.Series([1, 2], dtype="category", name="x"), "column 'x' holds categories"),
        ([1 + 2j], "complex"),
        ([[1, 2], [3]], "different lengths"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ([], "no rows"),
        (None, "must be a list"),
    ],
)
def test_errors_name_the_cause(data, message):
    with pytest.raises(ValueError, match=message):
        read_table(data, "data")


def test_rows_are_counted_as_the_caller_counts():
    with counting_from(1), pytest.raises(ValueError, match="column 1, row 3"):
        read_table([1, 2, np.nan], "data")


@pytest.mark.parametrize("names", [["a", "b"], [1, 0], [("x", 1), ("x", 2)]])
def test_new_is_matched_by_name(names):
    frame = FRAME.set_axis(pd.Index(names), axis=1)
    new = frame.iloc[:, ::-1].copy()
    new[("note", 1) if isinstance(names[0], tuple) else "note"] = "text"
    np.testing.assert_array_equal(read_new(new, read_table(frame, "data")).values, CLEAN)


@pytest.mark.parametrize(
    "new", [[1, 4], FRAME.iloc[0][::-1], {"b": 4, "a": 1}, next(FRAME[["b", "a"]].itertuples())]
)
def test_one_point(new):
    assert read_new(new, read_table(FRAME, "data")).values.tolist() == [[1, 4]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.rename(columns={"b": "c"}), "lacks the data's column 'b'"),
        (pd.Series({"a": 1, "c": 2}), "lacks the data's column 'b'"),
        (np.zeros((2, 3)), "3 column"),
        (FRAME[["a", "b", "b"]], "appears twice"),
    ],
)
def test_new_that_does_not_match(new, message):
    with pytest.raises(ValueError, match=message):
        read_new(new, read_table(FRAME, "data"))


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"Unnamed: 0": [1.5, 2.5]}),
        pd.DataFrame({"weight; kg": [70, 80]}, index=["first", "second"]),
    ],
)
def test_measurements_with_odd_names_are_not_taken_for_a_misread_file(data):
    assert read_table(data, "data").values.tolist() == data.to_numpy().tolist()


@pytest.mark.parametrize("origin", [2**53, 2**60, -(2**62), 2**63 + 5, 10**30])
def test_whole_numbers_that_floats_would_blur_are_refused(origin):
    rows = [origin + step for step in range(50)]
    with pytest.raises(ValueError, match=f"column 0 holds whole numbers too large.*subtract {origin} from"):
        read_table(rows, "data")


def test_nanosecond_clocks_and_constant_identifiers_are_not_refused():
    clock = 1_700_000_000 * 10**9 + np.arange(50) * 10**6
    table = read_table(pd.DataFrame({"clock": clock, "batch": 2**60 + 1}), "data")
    np.testing.assert_allclose(np.diff(table.values[:, 0]), 1e6, rtol=1e-3)


@pytest.mark.parametrize("name", ["a", ("x", 1)])
def test_a_row_is_one_point_for_data_of_one_column(name):
    frame = pd.DataFrame({"note": ["u", "v", "w"], name: [1.0, 2, 3], "other": [7, 8, 9]}, index=[5, 6, 7])
    like = read_table(frame[[name]], "data")
    for row in (frame.iloc[1], frame[[name]].iloc[1], frame.iloc[1].to_dict()):
        assert read_new(row, like).values.tolist() == [[2]]
    assert read_new(frame.iloc[1], like).index.tolist() == [6]
    for column in (frame[name], frame[name].rename(None), frame[name].set_axis(pd.Index(["a", "b", "c"]))):
        assert read_new(column, like).values.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(4),
        pd.Index(["u", "v", "v", None]),
        pd.Index([1, "v", 2.5, None]),
        pd.date_range("2020", periods=4, tz="UTC"),
        pd.period_range("2020", periods=4),
        pd.MultiIndex.from_product([["v", "u"], [1, 2]]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_the_same_labels_in_another_order_are_refused(index):
    X, y = pd.DataFrame({"a": range(4)}, index), pd.Series(range(4), index)
    for first in (X, X.index):
        with pytest.raises(ValueError, match="y has the index labels of X in another order"):
            check_paired(first, y[::-1], "X", "y")
    # Without labels, or with other labels, as when y is X's next row, positions are all there is.
    for pair in (
        (X, y),
        (X.to_numpy(), y[::-1]),
        (X, y.tolist()),
        (X[:-1], y[1:]),
        (X, y.set_axis(range(1, 5))),
    ):
        assert check_paired(*pair, "X", "y") is None


def test_polars_needs_no_pyarrow(monkeypatch):
    frame = pl.DataFrame({"x": [1, 2], "k": pl.Series(["z", "a"], dtype=pl.Enum(["z", "q", "a"]))})
    for held in (pl.DataFrame, pl.Series):
        monkeypatch.setattr(held, "to_pandas", pytest.fail)
        monkeypatch.setattr(held, "to_arrow", pytest.fail)
    assert as_frame(frame, "X")["k"].dtype == pd.CategoricalDtype(["z", "q", "a"], ordered=True)
    assert as_frame(frame["x"], "X").to_dict("list") == {"x": [1, 2]}


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ([-1.6448536, 1.6448536], "[-1.64485, 1.64485]"),
        ([1.7e9 - 164.3, 1.7e9 + 164.6], "[1699999836, 1700000165]"),
        ([1 + 1e-9, 1 + 3e-9, 5, np.inf], "[1.000000001, 1.000000003] and [5, inf]"),
        ([-1.5e308, 1.5e308], "[-1.5e+308, 1.5e+308]"),
        ([0, 0], "[0, 0]"),
        ([1, 1 + 2**-52], "[1, 1.0000000000000002]"),
    ],
)
def test_ends_are_told_apart(ends, text):
    assert intervals_text(np.reshape(ends, (-1, 2))) == text


def test_columns_are_named():
    assert columns_text(["a"], True) == "1 column (a)" and columns_text(range(3), False) == "3 columns"
    assert columns_text(range(1000), True) == "1,000 columns (0, 1, 2, 3, 4, 5, 6, ..., 998, 999)"


def test_row_numbers_are_refused_as_polars_reads_them():
    shuffled = FRAME.iloc[[2, 0, 1]]
    for read in (pl.read_csv(io.StringIO(shuffled.to_csv())), pl.from_arrow(pa.table(shuffled))):
        with pytest.raises(ValueError, match="looks like the file's row numbers; drop it"):
            read_table(read, "data")


def test_a_nested_column_is_named():
    with pytest.raises(ValueError, match=r"^data: column 'a', row 0 holds the dict"):
        read_table(pl.from_pandas(FRAME).select(pl.struct("a", "b")), "data")


def test_dask_rows_are_paired_as_pandas_rows_are():
    import dask.dataframe as dd

    y = dd.from_pandas(FRAME["a"][::-1], 2)  # which sorts them
    check_paired(FRAME, y, "X", "y")
    with pytest.raises(ValueError, match="another order"):
        check_paired(FRAME[::-1], y, "X", "y")
