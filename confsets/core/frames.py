"""Whatever users hold, as a pandas frame."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.memory import check_memory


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


def check_size(rows: int, columns: int, name: str) -> None:
    # The checked copy, and the two that even the lightest method makes of it.
    if rows * columns > 10_000:  # wording the cause would slow the smallest calls
        check_memory(3 * rows * columns, f"{name}: {rows:,} rows of {columns:,} column(s)")


def _as_array(data: Any, name: str) -> Any:
    if hasattr(data, "toarray"):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(data, range):
        check_size(len(data), 1, name)
    elif isinstance(data, np.ndarray) and data.ndim:  # a view may be far larger than what it holds
        check_size(len(data), data[:1].size, name)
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
