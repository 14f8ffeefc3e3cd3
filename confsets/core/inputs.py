"""The one input check: whatever users hold in, finite float arrays and their labels out."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.frames import as_frame, as_pandas, check_size, has_names, match_columns

# Where a frame that has lost its incomplete rows keeps the others' positions, for messages.
KEPT_ROWS = "confsets_kept_rows"

_first_row: ContextVar[int] = ContextVar("first_row", default=0)


@contextmanager
def counting_from(first: int) -> Iterator[None]:
    """Number rows and columns in messages as the calling language does."""
    token = _first_row.set(first)
    try:
        yield
    finally:
        _first_row.reset(token)


def position(at: int) -> int:
    """A 0-based position as the caller counts it."""
    return int(at) + _first_row.get()


def column_keys(frame: pd.DataFrame) -> list[Any]:
    """What a user calls each column: its name, or else its position."""
    return frame.columns.tolist() if has_names(frame) else [position(at) for at in range(frame.shape[1])]


@dataclass(frozen=True, eq=False)
class Table:
    """Checked rows. `values` is a private, writable, C-ordered copy, so each kernel compiles once."""

    values: Floats
    index: pd.Index
    columns: pd.Index
    named: bool

    def take(self, rows: Ints) -> "Table":
        return replace(self, values=self.values[rows], index=self.index[rows])


def column_name(columns: pd.Index, at: int, named: bool) -> str:
    return f"column {columns.tolist()[at]!r}" if named else f"column {position(at)}"


def cell_error(name: str, frame: pd.DataFrame, column: int, row: int, problem: str) -> ValueError:
    """An error that names the argument, the column and the row."""
    where = column_name(frame.columns, column, has_names(frame))
    given = given_row(frame, row)
    numbered = frame.index.dtype.kind == "i" and position(frame.index[row]) == given
    label = "" if numbered else f" (index {frame.index.tolist()[row]!r})"
    return ValueError(f"{name}: {where}, row {given}{label} {problem}")


def given_row(data: Any, row: int) -> int:
    """A row's position as the caller counts it, with any incomplete rows that were left out."""
    kept = np.frombuffer(getattr(data, "attrs", {}).get(KEPT_ROWS, b""), np.int64)
    return position(kept[row] if row < len(kept) else row)


def no_rows(frame: pd.DataFrame, name: str) -> ValueError:
    return ValueError(f"{name} has no {'complete ' * (KEPT_ROWS in frame.attrs)}rows")


def check_paired(first: Any, second: Any, first_name: str, second_name: str) -> None:
    """Rows are paired by position, so refuse arguments whose labels say that they pair otherwise.

    Each is an argument as the caller gave it; `first` may also be the index of rows given earlier.
    """
    ours = first if isinstance(first, pd.Index) else _index_of(first)
    theirs = _index_of(second)
    if ours is None or theirs is None or ours.nlevels != theirs.nlevels:
        return
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    codes = pd.factorize(ours.append(theirs), use_na_sentinel=False)[0].reshape(2, -1)
    if np.array_equal(*np.sort(codes)) and not np.array_equal(*codes):
        raise ValueError(
            f"{second_name} has the index labels of {first_name} in another order, and rows are paired by "
            f"position; pass {second_name}.loc[{first_name}.index] to pair them by label, or "
            f"{second_name}.to_numpy() to keep this order"
        )


def _index_of(rows: Any) -> pd.Index | None:
    index = getattr(rows, "index", None)
    index = as_pandas(index) if hasattr(index, "__dask_graph__") else index
    return index if isinstance(index, pd.Index) else None


def one_number_each(answer: Any, rows: int, demand: str) -> Floats:
    """What a user's function returned for so many rows. `demand` begins the error if it is anything else."""
    values = np.asarray(answer)
    if values.dtype.kind not in "biuf" or values.size != rows or np.squeeze(values).ndim > 1:
        raise ValueError(
            f"{demand}, but returned {type(answer).__name__} of shape {values.shape} and type {values.dtype}"
        )
    return values.astype(float).ravel()


def check_export(frame: pd.DataFrame, name: str) -> None:
    """Refuse the two misreadings of a file that leave only numbers, and so would raise no other error."""
    column = frame.columns[0]
    if column == "Unnamed: 0" and frame.dtypes.iloc[0].kind in "iu":
        raise ValueError(
            f"{name}: column 'Unnamed: 0' looks like the file's row numbers; "
            "read it with index_col=0, or rename the column if it is a measurement"
        )
    # polars and Arrow leave a CSV's row numbers unnamed; those of a Parquet file keep pandas' name for them.
    for at, label in enumerate(frame.columns.tolist()):
        unnamed = at == 0 and label == "" and frame.iloc[:, 0].is_unique
        if (unnamed or label == "__index_level_0__") and frame.dtypes.iloc[at].kind in "iu":
            raise ValueError(
                f"{name}: column {label!r} looks like the file's row numbers; "
                "drop it, or rename it if it is a measurement"
            )
    # Cut at its decimal commas, the line 1,5;2,25 becomes the number 25 under the index (1, "5;2").
    if frame.shape[1] == 1 and frame.index.dtype.kind == "O" and len(frame):
        parts = frame.index[0] if isinstance(frame.index[0], tuple) else [frame.index[0]]
        for separator in ";\t":
            if separator in str(column) and any(separator in str(part) for part in parts):
                raise ValueError(
                    f"{name}: column {column!r} is several columns cut at their decimal commas; "
                    f"read the file with sep={separator!r} and decimal=','"
                )


def numeric_column(frame: pd.DataFrame, at: int, name: str) -> Floats:
    """One column as floats, missing cells as NaN. Text, dates and categories are errors."""
    column = frame.iloc[:, at]
    if isinstance(column.dtype, pd.CategoricalDtype):
        where = column_name(frame.columns, at, has_names(frame))
        raise ValueError(f"{name}: {where} holds categories, not measurements; drop it or convert it")
    if column.dtype.kind not in "biuf":
        column = column.astype(object).where(column.notna(), np.nan)
        strays = [row for row, cell in enumerate(column) if not isinstance(cell, Real | Decimal | np.bool_)]
        if strays:
            # In a file's column of numbers read as text, the culprit is the cell that is no number.
            unreadable = pd.to_numeric(column.iloc[strays].astype(str), errors="coerce").isna().to_numpy()
            row = strays[int(unreadable.argmax())]
            cell = column.iloc[row]
            kind = "the text" if isinstance(cell, str) else f"the {type(cell).__name__}"
            raise cell_error(name, frame, at, row, f"holds {kind} {cell!r}, not a number")
    return column.to_numpy(dtype=float, na_value=np.nan)


def check_finite(
    values: Floats,
    frame: pd.DataFrame,
    name: str,
    *,
    allow_infinite: bool = False,
    allow_missing: bool = False,
) -> None:
    good = np.isfinite(values)
    if allow_infinite:
        good |= np.isinf(values)
    if allow_missing:
        good |= np.isnan(values)
    if not good.all():
        row, column = np.unravel_index(good.argmin(), good.shape)
        missing = np.isnan(values)
        problem = "is missing" if missing[row, column] else "is infinite"
        if len(values) > 1 and missing[:, column].all():
            problem += ", as is the whole column"
        elif values.shape[1] > 1 and missing[row].all():
            problem += ", as is the whole row"
        raise cell_error(name, frame, int(column), int(row), problem)


def check_whole_numbers(values: Floats, frame: pd.DataFrame, name: str) -> None:
    """Refuse integers so large, and so close together, that rounding them to floats has blurred them."""
    for at in np.flatnonzero(np.abs(values[0]) >= 2**52).tolist():
        column = frame.iloc[:, at]
        if isinstance(column.iloc[0], Integral) and np.abs(values[:, at]).max() >= 2**53:
            low = int(column.min())
            high = int(column.max())
            if low < high < low + 1000 * int(np.spacing(abs(values[0, at]))):
                raise ValueError(
                    f"{name}: {column_name(frame.columns, at, has_names(frame))} holds whole numbers too "
                    f"large for floating point to tell apart; subtract {low} from it"
                )


def read_table(data: Any, name: str, *, allow_empty: bool = False, **allowed: bool) -> Table:
    """Numeric rows; a 1-D input is n points on the line. `allowed` is as in `check_finite`."""
    frame = as_frame(data, name)
    table = _numeric_table(frame, name, allow_empty, **allowed)
    if len(table.values) > 1:
        check_whole_numbers(table.values, frame, name)
    return table


def _numeric_table(frame: pd.DataFrame, name: str, allow_empty: bool, **allowed: bool) -> Table:
    rows, columns = frame.shape
    if columns == 0:
        raise ValueError(
            f"{name} has no columns; if it was read from a file, is its separator a semicolon or a tab?"
        )
    if rows == 0 and not allow_empty:
        raise no_rows(frame, name)
    check_size(rows, columns, name)
    check_export(frame, name)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes.tolist()):
        values = np.array(frame.to_numpy(float), dtype=float, order="C")
    else:
        values = np.column_stack([numeric_column(frame, at, name) for at in range(columns)])
    check_finite(values, frame, name, **allowed)
    return Table(values, frame.index, frame.columns, has_names(frame))


def read_new(new: Any, like: Table, name: str = "new") -> Table:
    """Rows to ask about, in the columns of `like`."""
    return _numeric_table(match_columns(new, like.columns, like.named, name), name, allow_empty=True)
