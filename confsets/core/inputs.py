"""The one input check: whatever users hold in, finite float arrays and their labels out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.exports import check_export, text_hint
from confsets.core.memory import check_memory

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


@dataclass(frozen=True, eq=False)
class Table:
    """Checked rows. `values` is a private, writable, C-ordered copy, so each kernel compiles once."""

    values: Floats
    index: pd.Index
    columns: pd.Index
    named: bool


def column_name(columns: pd.Index, at: int, named: bool) -> str:
    return f"column {columns.tolist()[at]!r}" if named else f"column {position(at)}"


def cell_error(name: str, frame: pd.DataFrame, column: int, row: int, problem: str) -> ValueError:
    """An error that names the argument, the column and the row."""
    where = column_name(frame.columns, column, has_names(frame))
    label = "" if frame.index.equals(pd.RangeIndex(len(frame))) else f" (index {frame.index.tolist()[row]!r})"
    return ValueError(f"{name}: {where}, row {position(row)}{label} {problem}")


def has_names(frame: pd.DataFrame) -> bool:
    columns = frame.columns
    return not (isinstance(columns, pd.RangeIndex) and (columns.start, columns.step) == (0, 1))


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """Any table or vector as a frame, unchecked; unnamed columns get a RangeIndex."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(data).to_frame()
    if type(data).__module__.startswith("polars"):
        data = data.collect() if hasattr(data, "collect") else data
        columns = data.get_columns() if hasattr(data, "get_columns") else [data]
        return pd.DataFrame({column.name or 0: _from_polars(column) for column in columns})
    if hasattr(data, "to_pandas"):
        return as_frame(data.to_pandas(), name)
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame({key: [v] if np.isscalar(v) else v for key, v in data.items()})
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    if isinstance(data, list) and data and isinstance(data[0], Mapping | pd.Series):
        return pd.DataFrame(data)
    return pd.DataFrame(_as_array(data, name), copy=False)


def _from_polars(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind in ("Categorical", "Enum"):
        return pd.Categorical(column.to_list(), list(column.dtype.categories) if kind == "Enum" else None)
    return column.to_numpy()


def _check_size(rows: int, columns: int, name: str) -> None:
    # The checked copy, and the two that even the lightest method makes of it.
    if rows * columns > 10_000:  # wording the cause would slow the smallest calls
        check_memory(3 * rows * columns, f"{name}: {rows:,} rows of {columns:,} column(s)")


def _as_array(data: Any, name: str) -> Any:
    if hasattr(data, "toarray"):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(data, range):
        _check_size(len(data), 1, name)
    elif isinstance(data, np.ndarray) and data.ndim:  # a view may be far larger than what it holds
        _check_size(len(data), data[:1].size, name)
    try:
        masked_rows = isinstance(data, list | tuple) and np.ma.MaskedArray in set(map(type, data))
        array = np.ma.array(data) if masked_rows else np.asanyarray(data)
    except ValueError:
        raise ValueError(f"{name}: the rows have different lengths") from None
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, dtype=object)  # one text cell must not turn the numbers into text
    if array.ndim == 0 and not isinstance(array.item(), Real | str):
        raise ValueError(f"{name} must be a list, an array or a frame, not {type(data).__name__}")
    if array.ndim > 2:
        raise ValueError(f"{name} has {array.ndim} dimensions; give one row a point")
    return np.atleast_1d(array)


def numeric_column(frame: pd.DataFrame, at: int, name: str) -> Floats:
    """One column as floats, missing cells as NaN. Text, dates and categories are errors."""
    column = frame.iloc[:, at]
    if at == 0:
        check_export(frame, column.dtype.kind, name)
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
            hint = text_hint(cell) if isinstance(cell, str) else ""
            raise cell_error(name, frame, at, row, f"holds {kind} {cell!r}, not a number{hint}")
    return column.to_numpy(dtype=float, na_value=np.nan)


def check_finite(values: Floats, frame: pd.DataFrame, name: str, allow_infinite: bool = False) -> None:
    good = ~np.isnan(values) if allow_infinite else np.isfinite(values)
    if not good.all():
        row, column = np.unravel_index(good.argmin(), good.shape)
        missing = np.isnan(values)
        problem = "is missing" if missing[row, column] else "is infinite"
        if len(values) > 1 and missing[:, column].all():
            problem += ", as is the whole column; "
            if 0 < column == values.shape[1] - 1 and not str(frame.columns[-1]).startswith("Unnamed"):
                problem += "if a file's rows end in a comma and its header does not, the names have shifted: "
                problem += "remove those commas, or else "
            problem += "drop it"
        elif values.shape[1] > 1 and missing[row].all():
            problem += ", as is the whole row; drop the blank rows"
        raise cell_error(name, frame, int(column), int(row), problem)


def check_whole_numbers(values: Floats, frame: pd.DataFrame, name: str) -> None:
    """Refuse integers so large, and so close together, that rounding them to floats has blurred them."""
    for at in np.flatnonzero(np.abs(values[0]) >= 2**52).tolist():
        column = frame.iloc[:, at]
        if isinstance(column.iloc[0], Integral) and np.abs(values[:, at]).max() >= 2**53:
            low, high = int(column.min()), int(column.max())
            if low < high < low + 1000 * int(np.spacing(abs(values[0, at]))):
                raise ValueError(
                    f"{name}: {column_name(frame.columns, at, has_names(frame))} holds whole numbers too "
                    f"large for floating point to tell apart; subtract {low} from it"
                )


def read_table(data: Any, name: str, *, allow_empty: bool = False, allow_infinite: bool = False) -> Table:
    """Numeric rows; a 1-D input is n points on the line."""
    frame = as_frame(data, name)
    table = _numeric_table(frame, name, allow_empty, allow_infinite)
    if len(table.values) > 1:
        check_whole_numbers(table.values, frame, name)
    return table


def _numeric_table(frame: pd.DataFrame, name: str, allow_empty: bool, allow_infinite: bool = False) -> Table:
    rows, columns = frame.shape
    if columns == 0:
        raise ValueError(f"{name} has no columns")
    if rows == 0 and not allow_empty:
        raise ValueError(f"{name} has no rows")
    _check_size(rows, columns, name)
    dtypes, named = frame.dtypes.tolist(), has_names(frame)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        if named:
            check_export(frame, dtypes[0].kind, name)
        values = np.array(frame.to_numpy(float), dtype=float, order="C")
    else:
        values = np.column_stack([numeric_column(frame, at, name) for at in range(columns)])
    check_finite(values, frame, name, allow_infinite)
    return Table(values, frame.index, frame.columns, named)


def _records_named(data: Any, columns: pd.Index) -> Any:
    """Named tuples, dicts or Series, one for each row, as a frame if they name every column."""
    rows = [data] if hasattr(data, "_asdict") else data
    if not isinstance(rows, list | tuple) or not rows:
        return data
    records = []
    for row in rows:
        record = row._asdict() if hasattr(row, "_asdict") else row
        if not isinstance(record, Mapping | pd.Series) or any(key not in record for key in columns):
            return data
        records.append(dict(record))
    return pd.DataFrame(records)


def match_columns(new: Any, columns: pd.Index, named: bool, name: str = "new") -> pd.DataFrame:
    """`new` with the data's columns: by name when both have names, else by position."""
    new = _records_named(new, columns) if named else new
    frame = as_frame(new, name)
    is_vector = frame.shape[1] == 1 and np.ndim(new) == 1
    if is_vector and not frame.empty:
        if len(columns) == 1:
            return frame
        # One point, such as a row of a frame.
        if named and (frame.index.dtype.kind not in "iu" or set(columns) <= set(frame.index)):
            frame = frame.T.infer_objects()
        elif len(frame) == len(columns):
            frame = frame.reset_index(drop=True).T.infer_objects()
    elif is_vector:
        return pd.DataFrame(np.empty((0, len(columns))))
    labelled = has_names(frame) or isinstance(new, pd.DataFrame)
    if (named and has_names(frame)) or (labelled and set(columns) <= set(frame.columns)):
        if frame.columns.equals(columns):
            return frame
        absent = [column for column in columns.tolist() if column not in frame.columns]
        if absent:
            raise ValueError(f"{name} lacks the data's column {absent[0]!r}; it has {frame.columns.tolist()}")
        frame = frame.loc[:, frame.columns.isin(columns)]
        for names in (columns, frame.columns):
            if names.has_duplicates:
                repeated = names[names.duplicated()].tolist()[0]
                raise ValueError(f"{name} cannot be matched by name: column {repeated!r} appears twice")
        return frame.iloc[:, frame.columns.get_indexer(columns)]
    if frame.shape[1] != len(columns):
        raise ValueError(f"{name} has {frame.shape[1]} column(s) but the data has {len(columns)}")
    return frame


def read_new(new: Any, like: Table, name: str = "new") -> Table:
    """Rows to ask about, in the columns of `like`."""
    return _numeric_table(match_columns(new, like.columns, like.named, name), name, allow_empty=True)
