"""Data as people hold it gives the clean answer, or an error that names the cause."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from confsets.core.inputs import counting_from, read_new, read_table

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
        pd.DataFrame({"Unnamed: 0": [3, 3]}),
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


def test_rows_that_end_in_a_comma_are_named_as_the_cause():
    shifted = pd.read_csv(io.StringIO("a,b\n0.5,100,\n0.7,101,\n"))
    with pytest.raises(ValueError, match="the names have shifted"):
        read_table(shifted, "data")
